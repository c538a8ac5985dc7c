//===- LaneOps.td - Operations of ck_lane ------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_LANE_IR_LANEOPS_TD
#define CK_DIALECT_LANE_IR_LANEOPS_TD

include "CK/Dialect/Lane/IR/LaneDialect.td"
include "CK/Dialect/Wave/IR/WaveBase.td"

class Lane_Op<string mnemonic, list<Trait> traits = []>
    : Op<Lane_Dialect, mnemonic, traits>;

def Lane_Packed : AnyTypeOf<[I8, I16, I32, I64, F32, F64,
  FixedVectorOfLengthAndType<[2, 4, 8, 16], [I32, F32]>,
  FixedVectorOfLengthAndType<[2, 4, 8], [I64, F64]>]>;
// What one access can move: up to 16 bytes.
def Lane_Accessed : AnyTypeOf<[I8, I16, I32, I64, F32, F64,
  FixedVectorOfLengthAndType<[2, 4], [I32, F32]>,
  FixedVectorOfLengthAndType<[2], [I64, F64]>]>;

//===----------------------------------------------------------------------===//
// Global memory
//===----------------------------------------------------------------------===//

// `base` is the same in all lanes, and both it and `offset` count bytes. A lane
// whose offset is negative accesses nothing.
class Lane_AccessOp<string mnemonic, MemoryEffect effect, dag others,
                    string format>
    : Lane_Op<mnemonic> {
  let arguments = !con((ins Arg<Kernel_Buffer, "", [effect]>:$buffer, I64:$base,
                            Wave_Position:$offset), others);
  let assemblyFormat = "$buffer `[` $base `+` $offset `]`" # format # [{
    attr-dict `:` qualified(type($buffer)) `,` type($offset) `,` type($value)
  }];
}

def Lane_LoadOp
    : Lane_AccessOp<"load", MemRead, (ins I1:$enabled), "`if` $enabled"> {
  let summary = "Loads up to 16 bytes, or gives zero";
  let description = [{
    ```mlir
    %x = ck_lane.load %a[%base + %offset] if %true
       : !ck_plan.buffer<f16>, i32, vector<4xi32>
    ```
  }];
  let results = (outs Lane_Accessed:$value);
}

def Lane_StoreOp : Lane_AccessOp<"store", MemWrite,
    (ins Lane_Accessed:$value, OptionalAttr<Kernel_FoldKind>:$atomic),
    "`=` $value"> {
  let summary = "Stores up to 16 bytes, or atomically merges one number or some f32";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

def Lane_AsyncCopyOp : Lane_Op<"async_copy"> {
  let summary = "Starts to copy 4, 8 or 16 bytes, or zeros, to shared memory";
  let description = [{
    They go to `place + shift`, of which `shift` is the same in all lanes. If
    each lane's bytes follow its neighbour's, `place` may be the first lane's.
  }];
  let arguments = (ins Arg<Kernel_Buffer, "", [MemRead]>:$buffer, I64:$base,
    Wave_Position:$offset, I1:$enabled, Arg<Wave_Shared, "", [MemWrite]>:$shared,
    I32:$place, I32:$shift,
    ConfinedAttr<I32Attr, [IntPowerOf2, IntMinValue<4>, IntMaxValue<16>]>:$bytes);
  let assemblyFormat = [{
    $bytes `from` $buffer `[` $base `+` $offset `]` `if` $enabled
    `to` $shared `[` $place `+` $shift `]` attr-dict `:`
    qualified(type($buffer)) `,` type($offset) `,` qualified(type($shared))
  }];
}

def Lane_TensorLoadOp : Lane_Op<"tensor_load"> {
  let summary = "Starts tensor DMA of `lines` lines of a panel to shared memory";
  let description = [{
    All operands are the same in all lanes. The box starts `base` bytes into the
    buffer, its lines are `stride` elements apart, and it goes to byte `offset`.
    Beyond the first `height` lines and `width` elements, it has zeros. `multicast`
    has a bit for each workgroup of the cluster that asks for the same box.

    ```mlir
    ck_lane.tensor_load 64 from %a[%base] stride %stride within %height by %width
        to %shared[%offset] : !ck_plan.buffer<f16>, !shared
    ```
  }];
  let arguments = (ins Arg<Kernel_Buffer, "", [MemRead]>:$buffer, I64:$base,
    I64:$stride, I32:$height, I32:$width,
    Arg<Wave_Shared, "", [MemWrite]>:$shared, I32:$offset,
    Optional<I32>:$multicast,
    ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<65535>]>:$lines);
  let assemblyFormat = [{
    $lines `from` $buffer `[` $base `]` `stride` $stride `within` $height `by` $width
    `to` $shared `[` $offset `]` (`multicast` $multicast^)? attr-dict `:`
    qualified(type($buffer)) `,` qualified(type($shared))
  }];
  let hasVerifier = 1;
}

def Lane_LoadSharedOp : Lane_Op<"load_shared"> {
  let summary = "Loads up to 16 aligned bytes of shared memory";
  let arguments = (ins Wave_ReadKind:$kind,
                       Arg<Wave_Shared, "", [MemRead]>:$shared, I32:$offset);
  let results = (outs Lane_Accessed:$value);
  let assemblyFormat = [{
    $kind $shared `[` $offset `]` attr-dict `:` qualified(type($shared)) `,`
    type($value)
  }];
  let hasVerifier = 1;
}

def Lane_StoreSharedOp : Lane_Op<"store_shared"> {
  let summary = "Stores up to 16 aligned bytes to shared memory";
  let arguments = (ins Arg<Wave_Shared, "", [MemWrite]>:$shared, I32:$offset,
                       Lane_Accessed:$value);
  let assemblyFormat = [{
    $shared `[` $offset `]` `=` $value attr-dict `:` qualified(type($shared)) `,`
    type($value)
  }];
}

//===----------------------------------------------------------------------===//
// MMA
//===----------------------------------------------------------------------===//

def Lane_MmaOp : Lane_Op<"mma", [Pure, AllTypesMatch<["acc", "result"]>]> {
  let summary = "One MFMA, WMMA, mma.sync, dot or FMA on a lane's fragments";
  let description = [{
    ```mlir
    %d = ck_lane.mma "mfma_f32_16x16x16_f16"(f16, f16) %a, %b, %acc
       : vector<2xi32>, vector<2xi32>, vector<4xf32>
    ```
  }];
  let arguments = !con(kInstruction, (ins Lane_Packed:$a, Lane_Packed:$b,
    Lane_Packed:$acc, Variadic<AnyTypeOf<[I8, I32]>>:$scales));
  let results = (outs Lane_Packed:$result);
  let assemblyFormat = kMmaFormat;
}

def Lane_PassesAccumulators : RangedTypesMatchWith<
    "results are the accumulators", "accs", "results", "$_self">;

def Lane_WgmmaOp : Lane_Op<"wgmma", [Lane_PassesAccumulators]> {
  let summary = "One wgmma instruction on operands at byte offsets";
  let description = [{
    `a` has as many rows as the accumulators need, and `b` may be a fragment
    instead of shared memory. The instructions of one `ck_wave.wgmma` run from a
    `first`, which has the fence before it, to a `last`, which commits the group.
  }];
  let arguments = !con(kInstruction, (ins Wave_Shared:$a, I32:$a_offset,
    AnyTypeOf<[Wave_Shared, Lane_Packed]>:$b, I32:$b_offset,
    Variadic<Lane_Packed>:$accs, UnitAttr:$first, UnitAttr:$last,
    UnitAttr:$overwrites));
  let results = (outs Variadic<Lane_Packed>:$results);
  let assemblyFormat = !strconcat(kInstructionFormat, [{
    $a `[` $a_offset `]` `,` $b `[` $b_offset `]` `(` $accs `)` attr-dict `:`
    qualified(type($a)) `,` type($b) `,` type($accs)
  }]);
  let hasVerifier = 1;
}

def Lane_WgmmaWaitOp : Lane_Op<"wgmma_wait", [Lane_PassesAccumulators]> {
  let summary = "`ck_wave.wgmma_wait` on a lane's fragments";
  let arguments = (ins I32Attr:$pending, Variadic<Lane_Packed>:$accs);
  let results = (outs Variadic<Lane_Packed>:$results);
  let assemblyFormat = [{
    `leaving` $pending (`(` $accs^ `:` type($accs) `)`)? attr-dict
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// What the back end should know, and should not
//===----------------------------------------------------------------------===//

def Lane_OptBarrierOp : Lane_Op<"opt_barrier", [Pure]> {
  let summary = "`word`, in a way that optimizers take to depend on `after`";
  let arguments = (ins I32:$word, I32:$after);
  let results = (outs I32:$result);
  let assemblyFormat = "$word `after` $after attr-dict";
}

def Lane_ReadFirstLaneOp : Lane_Op<"readfirstlane", [Pure]> {
  let summary = "The first lane's value, in all lanes of the wave";
  let description = "The back end may then keep it in a scalar register.";
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

#endif // CK_DIALECT_LANE_IR_LANEOPS_TD

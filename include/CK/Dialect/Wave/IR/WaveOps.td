//===- WaveOps.td - Shared memory and synchronization ------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_WAVEOPS_TD
#define CK_DIALECT_WAVE_IR_WAVEOPS_TD

include "CK/Dialect/Wave/IR/RegisterOps.td"

class Wave_Op<string mnemonic, list<Trait> traits = []>
    : Op<Wave_Dialect, mnemonic, traits>;

def Wave_TensorMap
    : Type<CPred<"isa<::mlir::ck::plan::TensorMapType>($_self)">, "tensor map",
           "::mlir::ck::plan::TensorMapType">,
      BuildableType<"$_builder.getType<::mlir::ck::plan::TensorMapType>()">;

def Wave_Mbarriers : Type<And<[Wave_Shared.predicate, CPred<
    "cast<::mlir::ck::wave::SharedType>($_self).getElementType().isInteger(64)">]>,
    "shared memory of i64", "::mlir::ck::wave::SharedType">;

defvar kCount = ConfinedAttr<I32Attr, [IntNonNegative]>;

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

def Wave_AllocSharedOp : Wave_Op<"alloc_shared"> {
  let summary = "Reserves shared memory for the whole kernel";
  let description = [{
    Where the launch provides the memory, `ck-allocate-shared-memory` adds the
    `offset`.

    ```mlir
    %a = ck_wave.alloc_shared align 256
       : !ck_wave.shared<64 by 32, f16, buffers 2, fast 1, panel 32>
    ```
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntPowerOf2]>:$alignment,
                       OptionalAttr<kCount>:$offset);
  let results = (outs Res<Wave_Shared, "", [MemAlloc]>:$shared);
  let assemblyFormat = [{
    `align` $alignment (`at` $offset^)? attr-dict `:` qualified(type($shared))
  }];
}

def Wave_TransposeSharedOp : Wave_Op<"transpose_shared", [Pure]> {
  let summary = "The same buffers with rows and columns swapped, which moves nothing";
  let description = "It lets two MMAs read one tile, each along another side.";
  let arguments = (ins Wave_Shared:$shared);
  let results = (outs Wave_Shared:$result);
  let assemblyFormat = [{
    $shared attr-dict `:` qualified(type($shared)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Wave_StoreSharedOp : Wave_Op<"store_shared"> {
  let summary = "Stores a whole tile to buffer `number`";
  let arguments = (ins Wave_Tile:$tile,
                       Arg<Wave_Shared, "", [MemWrite]>:$shared, I32:$number);
  let assemblyFormat = [{
    $tile `,` $shared `[` $number `]` attr-dict `:` type($tile) `,`
    qualified(type($shared))
  }];
  let hasVerifier = 1;
}

def Wave_LoadSharedOp : Wave_Op<"load_shared", [Wave_FitsKernel]> {
  let summary = "Loads the rows of buffer `number` from a column on, in any layout";
  let description = [{
    ```mlir
    %x = ck_wave.load_shared plain %a[%c0, 16] : !shared -> tensor<64x16xf16, #l>
    ```
  }];
  let arguments = (ins Wave_ReadKind:$kind,
                       Arg<Wave_Shared, "", [MemRead]>:$shared, I32:$number,
                       kCount:$column);
  let results = (outs Wave_Tile:$tile);
  let assemblyFormat = [{
    $kind $shared `[` $number `,` $column `]` attr-dict `:`
    qualified(type($shared)) `->` type($tile)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Asynchronous copies
//===----------------------------------------------------------------------===//

def Wave_ProduceOp : Wave_Op<"produce", [NoRegionArguments, NoTerminator,
                                         SingleBlock]> {
  let summary = "Fills shared memory that the rest of its block reads";
  let description = [{
    The body loads tiles and stores them to shared memory, or starts copies to
    it. It and the readers name buffer 0, and neither waits for the other:
    `ck-pipeline-loops` adds the waits and the buffers' turns. In a pipelined loop,
    one such op may run `ahead` of its iteration, or with mbarriers several.

    ```mlir
    ck_wave.produce attributes {ahead} {
      %x = ck_wave.load ...
      ck_wave.store_shared %x, %a[%c0] : ...
    }
    ```
  }];
  let arguments = (ins UnitAttr:$ahead);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "attr-dict-with-keyword $bodyRegion";
  let hasRegionVerifier = 1;
}

def Wave_AsyncCopyOp : Wave_Op<"async_copy", [AttrSizedOperandSegments]> {
  let summary = "Starts to copy a tile from global to shared memory";
  let description = [{
    Threads share the work as in the layout of `tile_type`. With `lanes`, each
    copies its own fragments. With `packed`, they trade places so that a wave
    writes consecutive bytes. With `boxes`, the window is a plain matrix, and each
    wave has tensor DMA copy its lines of each panel. `multicast` then has a bit for
    each workgroup of the cluster that makes the same copy.
  }];
  let arguments = !con((ins Arg<Kernel_Buffer, "", [MemRead]>:$buffer,
    I1:$enabled, Arg<Wave_Shared, "", [MemWrite]>:$shared, I32:$number,
    TypeAttrOf<Wave_Tile>:$tile_type, Wave_CopyMode:$mode,
    Optional<I32>:$multicast), kAddress);
  let assemblyFormat = !strconcat([{
    $mode $buffer `:` qualified(type($buffer)) `if` $enabled
    `to` $shared `[` $number `]` `:` qualified(type($shared))
    (`multicast` $multicast^)?
  }], kAddressFormat, "$tile_type");
  let hasVerifier = 1;
}

def Wave_AsyncWaitOp : Wave_Op<"async_wait"> {
  let summary = "Ends a group of a lane's copies, and waits for the older groups";
  let description = [{
    The last `batches` groups may stay in flight. Each has `size` copies of a lane,
    and `boxes` of the wave.

    ```mlir
    ck_wave.async_wait leaving 1 of 4
    ```
  }];
  let arguments = (ins kCount:$batches, kCount:$size,
                       DefaultValuedAttr<kCount, "0">:$boxes);
  let assemblyFormat = "`leaving` $batches `of` $size attr-dict";
}

def Wave_TmaLoadOp : Wave_Op<"tma_load", [AttrSizedOperandSegments]> {
  let summary = "Starts a TMA copy of a box to shared memory";
  let description = [{
    The box starts at `coordinates`, moved by `taps` in im2col mode, and goes to a
    byte `offset` of buffer `number`. The phase of the mbarrier of that number
    lasts until all of its `bytes` have arrived. `ck-pipeline-loops` adds the
    mbarriers.

    With `multicast`, the box is this workgroup's part of those bytes. It goes
    `shift` bytes further, in each workgroup of the cluster that has a bit there.
  }];
  let arguments = (ins Wave_TensorMap:$map, Variadic<I32>:$coordinates,
    Variadic<I16>:$taps, Wave_Shared:$shared, I32:$number, kCount:$offset,
    kCount:$bytes, Optional<Wave_Mbarriers>:$mbarriers,
    Optional<I32>:$multicast, Optional<I32>:$shift);
  let assemblyFormat = [{
    $map `[` $coordinates `]` (`taps` `[` $taps^ `]`)? `to` $shared
    `[` $number `,` $offset `]` attr-dict `:` qualified(type($shared))
    (`mbarriers` $mbarriers^ `:` qualified(type($mbarriers)))?
    (`multicast` $multicast^)? (`shift` $shift^)?
  }];
  let hasVerifier = 1;
}

def Wave_TmaStoreOp : Wave_Op<"tma_store"> {
  let summary = "Starts a TMA copy of a box that the wave has stored to shared memory";
  let description = [{
    Each wave copies a box of its own, from byte `offset` to `coordinates`, or if
    it `adds`, adds its f32 atomically.

    ```mlir
    ck_wave.tma_store %results[%offset] to %map[%x, %y] : !shared
    ```
  }];
  let arguments = (ins Wave_Shared:$shared, I32:$offset, Wave_TensorMap:$map,
                       Variadic<I32>:$coordinates, UnitAttr:$adds);
  let assemblyFormat = [{
    $shared `[` $offset `]` `to` $map `[` $coordinates `]` attr-dict `:`
    qualified(type($shared))
  }];
  let hasVerifier = 1;
}

def Wave_TmaStoreWaitOp : Wave_Op<"tma_store_wait"> {
  let summary = "Waits until all but a wave's last `pending` boxes have left shared memory";
  let arguments = (ins kCount:$pending);
  let assemblyFormat = "`leaving` $pending attr-dict";
}

//===----------------------------------------------------------------------===//
// Synchronization and hints
//===----------------------------------------------------------------------===//

def Wave_BarrierOp : Wave_Op<"barrier"> {
  let summary = "Waits for all waves, and for their accesses to shared memory";
  let description = [{
    Loads from global memory stay in flight. No instruction is scheduled across
    a barrier, so barriers also delimit the stages of a pipeline.

    With `threads`, only the first so many meet, at one of NVIDIA's named
    barriers. `proxy_fence` lets wgmma see what lanes wrote before.
  }];
  let arguments = (ins OptionalAttr<ConfinedAttr<I32Attr, [IntPositive]>>:$threads,
                       UnitAttr:$proxy_fence);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, IntegerAttr(), false); }]>];
  let assemblyFormat = "attr-dict";
}

def Wave_NamedBarrierOp : Wave_Op<"named_barrier"> {
  let summary = "Waits at one of NVIDIA's named barriers, or only `arrives` there";
  let description = [{
    The barrier opens when so many `threads` are there. Numbers 0 and 1 belong to
    `ck_wave.barrier`.
  }];
  let arguments = (ins I32:$number, ConfinedAttr<I32Attr, [IntPositive]>:$threads,
                       UnitAttr:$arrives);
  let assemblyFormat = "$number `of` $threads attr-dict";
}

def Wave_ClusterBarrierOp : Wave_Op<"cluster_barrier"> {
  let summary = "Waits for all threads of the cluster that have not ended";
  let assemblyFormat = "attr-dict";
}

// An mbarrier is an i64 in shared memory. It counts arrivals, and goes on to its
// next phase when all are there.
class Wave_MbarrierOp<string mnemonic, dag others, string format>
    : Wave_Op<"mbarrier_" # mnemonic> {
  let arguments = !con((ins Wave_Mbarriers:$mbarriers, I32:$number), others);
  let assemblyFormat = "$mbarriers `[` $number `]`" # format #
                       " attr-dict `:` qualified(type($mbarriers))";
}

def Wave_MbarrierInitOp : Wave_MbarrierOp<"init",
    (ins ConfinedAttr<I32Attr, [IntPositive]>:$arrivals), "`=` $arrivals"> {
  let summary = "Says how many arrivals end each phase of an mbarrier";
}

def Wave_MbarrierArriveOp : Wave_MbarrierOp<"arrive",
    (ins I1:$enabled, UnitAttr:$after_copies, Optional<I32>:$rank),
    "`if` $enabled (`of` $rank^)?"> {
  let summary = "Arrives now, or `after_copies` of this lane have landed";
  let description = "With a `rank`, the mbarrier is that workgroup's of the cluster.";
  let hasVerifier = 1;
}

def Wave_MbarrierWaitOp : Wave_MbarrierOp<"wait",
    (ins I32:$parity, UnitAttr:$after_copies), "`phase` $parity"> {
  let summary = "Waits until a phase of that parity is the last to have ended";
  let description = [{
    `after_copies` adds the proxy fence by which wgmma sees what lanes wrote in
    that phase.
  }];
}

def Wave_SchedBarrierOp : Wave_Op<"sched_barrier"> {
  let summary = "Keeps the back end from moving instructions across";
  let description = "It orders no memory, and waits for nothing.";
  let assemblyFormat = "attr-dict";
}

def Wave_OptBarrierOp : Wave_Op<"opt_barrier",
    [Pure, AllTypesMatch<["tile", "result"]>]> {
  let summary = "The same tile, as if it were loaded anew once `after` is known";
  let description = [{
    An optimization barrier. Work on the result is neither shared with earlier
    work on `tile` nor begun early, either of which would fill the registers with
    widened elements.
  }];
  let arguments = (ins Wave_Tile:$tile, Wave_Tile:$after);
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = [{
    $tile `after` $after attr-dict `:` type($tile) `,` type($after)
  }];
}

def Wave_SetPriorityOp : Wave_Op<"set_priority"> {
  let summary = "Ranks the wave among those that share its SIMD, as `s_setprio`";
  let arguments = (ins
    ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<3>]>:$level);
  let assemblyFormat = "$level attr-dict";
}

def Wave_SetMaxRegistersOp : Wave_Op<"set_max_registers"> {
  let summary = "Gives up registers to other waves or `takes` theirs, as `setmaxnreg`";
  let arguments = (ins kCount:$count, UnitAttr:$takes);
  let assemblyFormat = "$count attr-dict";
}

//===----------------------------------------------------------------------===//
// Across lanes
//===----------------------------------------------------------------------===//

def Wave_ReduceOp : Wave_Op<"reduce", [AttrSizedOperandSegments]> {
  let summary = "Reduces tiles of states along their `sides`";
  let description = [{
    Each thread reduces its own elements, and the states in `onto`. With `lanes`,
    each wave then reduces what its threads have. With `shared`, which has room
    for each wave's results, so does the workgroup, behind a barrier. A `quiet`
    extreme may lose NaN.

    The result's type says how far that went. A side that is reduced whole has
    the extent 1. One with a partial result in each wave has an element for each
    wave. One with a partial result in each thread keeps its threads, and its
    registers repeat; that is also the type of `onto`.

    ```mlir
    %max = ck_wave.reduce max %x sides [false, true] {lanes}
         : (tensor<16x16xf32, #l>) -> tensor<16x1xf32, #rows>
    ```
  }];
  let arguments = (ins Kernel_FoldKind:$kind, Variadic<Wave_Tile>:$states,
    Variadic<Wave_Tile>:$onto, Variadic<Wave_Shared>:$shared,
    ConfinedAttr<DenseBoolArrayAttr, [DenseArrayCount<2>]>:$sides,
    UnitAttr:$lanes, UnitAttr:$quiet);
  let results = (outs Variadic<Wave_Tile>:$results);
  let assemblyFormat = [{
    $kind $states (`onto` `(` $onto^ `:` type($onto) `)`)?
    (`shared` `(` $shared^ `:` type($shared) `)`)? `sides` $sides attr-dict `:`
    functional-type($states, $results)
  }];
  let hasVerifier = 1;
}

def Wave_ScanOp : Wave_Op<"scan", [AllTypesMatch<["tile", "result"]>]> {
  let summary = "The running sum or extreme along the rows of a tile";
  let description = [{
    Where several waves share a row, they trade their totals through `scratch`,
    between barriers. It needs room for an element from each thread.
  }];
  let arguments = (ins Kernel_FoldKind:$kind, Wave_Tile:$tile,
                       Optional<Wave_Shared>:$scratch);
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = [{
    $kind $tile (`through` $scratch^ `:` qualified(type($scratch)))? attr-dict `:`
    type($tile)
  }];
  let hasVerifier = 1;
}

def Wave_ConvertLayoutOp : Wave_Op<"convert_layout", [Wave_FitsKernel]> {
  let summary = "The same tile in any other layout";
  let description = [{
    Unless each thread already holds its new elements, they go through `scratch`
    between barriers, in as many parts as its size calls for. The shapes may
    differ: what the source lacks has no defined value.

    ```mlir
    %y = ck_wave.convert_layout %x through %scratch : !shared
       : tensor<64x64xf16, #a> -> tensor<64x64xf16, #b>
    ```
  }];
  let arguments = (ins Wave_Tile:$tile, Optional<Wave_Shared>:$scratch);
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = [{
    $tile (`through` $scratch^ `:` qualified(type($scratch)))? attr-dict `:`
    type($tile) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Wave_ButterflyShuffleOp : Wave_Op<"butterfly_shuffle", [Pure]> {
  let summary = "Changes the layout by trading elements between pairs of lanes";
  let description = [{
    The layouts differ in that the bit `lanes` of the thread's number and a bit
    of the register's have changed places.
  }];
  let arguments = (ins Wave_Tile:$tile,
    ConfinedAttr<I32Attr, [IntPowerOf2, IntMaxValue<16>]>:$lanes);
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = [{
    $tile `across` $lanes attr-dict `:` type($tile) `->` type($result)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// MMA from shared memory
//===----------------------------------------------------------------------===//

def Wave_WgmmaOp : Wave_Op<"wgmma", [AllTypesMatch<["acc", "result"]>]> {
  let summary = "Starts to add a product of tiles that stay in shared memory";
  let description = [{
    Takes buffer `number` of both operands, unless `b` is a tile in registers for
    each slice of k. Only this op and `ck_wave.wgmma_wait` may use the result. If
    the op `overwrites`, the accumulator counts as zero.
  }];
  let arguments = !con(kInstruction, (ins Wave_Shared:$a, I32:$number,
    Wave_Tile:$acc, Variadic<AnyTypeOf<[Wave_Shared, Wave_Tile]>>:$b,
    UnitAttr:$transposed, UnitAttr:$overwrites));
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = !strconcat(kInstructionFormat, [{
    $a `,` `(` $b `)` `[` $number `]` `,` $acc attr-dict `:` qualified(type($a))
    `,` `(` type($b) `)` `,` type($acc)
  }]);
  let hasVerifier = 1;
}

def Wave_WgmmaWaitOp : Wave_Op<"wgmma_wait"> {
  let summary = "Waits for all but the last `pending` wgmma ops";
  let description = "Hands on an accumulator, so that no use of it comes too soon.";
  let arguments = (ins kCount:$pending, Optional<Wave_Tile>:$acc);
  let results = (outs Optional<Wave_Tile>:$result);
  let assemblyFormat = [{
    `leaving` $pending (`(` $acc^ `:` type($acc) `)` `->` type($result))? attr-dict
  }];
  let hasVerifier = 1;
}

#endif // CK_DIALECT_WAVE_IR_WAVEOPS_TD

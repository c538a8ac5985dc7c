//===- RegisterOps.td - Ops on tiles in registers ----------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_REGISTEROPS_TD
#define CK_DIALECT_WAVE_IR_REGISTEROPS_TD

include "CK/Dialect/Wave/IR/WaveBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

class Wave_TileOp<string mnemonic, list<Trait> traits = []>
    : Op<Wave_Dialect, mnemonic, traits # [Wave_FitsKernel]>;

//===----------------------------------------------------------------------===//
// Tiles in global memory
//===----------------------------------------------------------------------===//

class Wave_WindowOp<string mnemonic, dag others, string format,
                    list<Trait> traits = []>
    : Wave_TileOp<mnemonic, traits # [AttrSizedOperandSegments]> {
  let arguments = !con(others, kAddress);
  let assemblyFormat = !strconcat(format, kAddressFormat, "type($tile)");
  let hasVerifier = 1;
}

def Wave_LoadOp : Wave_WindowOp<"load",
    (ins Arg<Kernel_Buffer, "", [MemRead]>:$buffer, I1:$enabled, UnitAttr:$ahead),
    "$buffer `:` qualified(type($buffer)) `if` $enabled"> {
  let summary = "Loads a tile from global memory";
  let description = [{
    Gives zero where no element exists, and everywhere unless it is `enabled`.
    In a pipelined loop, a load that is `ahead` starts one iteration early.

    ```mlir
    %x = ck_wave.load %a : !ck_plan.buffer<f16> if %true through #window[]
         at(%row, %k : i32, i32) in_bounds [true, false]
         : tensor<64x32xf16, #layout>
    ```
  }];
  let results = (outs Wave_Tile:$tile);
}

def Wave_IotaOp : Wave_WindowOp<"iota", (ins), "", [Pure]> {
  let summary = "The offset of each element in the window's view";
  let description = "This is what a load from a `ck_kernel.iota_buffer` gives.";
  let results = (outs Wave_Tile:$tile);
}

def Wave_StoreOp : Wave_WindowOp<"store",
    (ins Wave_Tile:$tile, Arg<Kernel_Buffer, "", [MemWrite]>:$buffer,
         OptionalAttr<Kernel_FoldKind>:$atomic),
    "$tile `,` $buffer `:` qualified(type($buffer))"> {
  let summary = "Stores the elements of a tile that exist";
  let description = [{
    With `atomic`, each is added to memory, or raises an integer there.

    ```mlir
    ck_wave.store %acc, %c : !ck_plan.buffer<f32> through #window[]
        at(%row, %column : i32, i32) in_bounds [true, true]
        {atomic = #ck<fold sum>} : tensor<64x64xf32, #layout>
    ```
  }];
}

def Wave_FillOp : Wave_WindowOp<"fill", (ins Wave_Tile:$tile, AnyType:$value),
    "$tile `,` $value `:` type($value)",
    [Pure, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Puts a scalar wherever a load would find no element";
  let description = [{
    It is apart from the load, so that the load need not be waited for. With a
    view whose strides are 0, it is a mask, such as attention's causal one.
  }];
  let results = (outs Wave_Tile:$result);
  let hasFolder = 1;
}

//===----------------------------------------------------------------------===//
// Tiles in registers
//===----------------------------------------------------------------------===//

def Wave_MapOp : Wave_TileOp<"map", [Pure, SingleBlock]> {
  let summary = "Scalar code on every element of tiles";
  let description = [{
    Each thread must hold the same places of all inputs and of the result.

    ```mlir
    %y = ck_wave.map(%x) : (tensor<64x64xf32, #l>) -> tensor<64x64xf16, #l> {
    ^bb0(%element: f32):
      %0 = arith.truncf %element : f32 to f16
      ck_wave.yield %0 : f16
    }
    ```
  }];
  let arguments = (ins Variadic<Wave_Tile>:$inputs);
  let results = (outs Wave_Tile:$result);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    `(` $inputs `)` attr-dict `:` functional-type($inputs, $result) $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def Wave_YieldOp : Op<Wave_Dialect, "yield",
                      [Pure, ReturnLike, Terminator, HasParent<"MapOp">]> {
  let summary = "The element that a map computes";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Wave_RescaleOp : Wave_TileOp<"rescale",
    [Pure, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Multiplies a tile by `factors` that repeat, and are mostly 1";
  let description = [{
    A lane whose factors are all 1 branches around the multiplications, as when
    the maximum of an online softmax has not grown.
  }];
  let arguments = (ins Wave_Tile:$tile, Wave_Tile:$factors);
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = [{
    $tile `,` $factors attr-dict `:` type($tile) `,` type($factors)
  }];
  let hasVerifier = 1;
}

def Wave_FlipSignOp : Wave_TileOp<"flip_sign", [Pure, SameOperandsAndResultType]> {
  let summary = "Turns unsigned bytes into signed ones that are 128 less";
  let description = "Unlike a map, it takes four bytes in one instruction.";
  let arguments = (ins Wave_Tile:$tile);
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile)";
  let hasVerifier = 1;
}

def Wave_SliceOp : Wave_TileOp<"slice", [Pure]> {
  let summary = "A part of a tile that each thread already holds its share of";
  let description = [{
    Starts at `origin`, and takes one column in `every`.

    ```mlir
    %y = ck_wave.slice %x[0, 16] : tensor<16x32xf16, #a> -> tensor<16x16xf16, #b>
    ```
  }];
  let arguments = (ins Wave_Tile:$tile,
    ConfinedAttr<DenseI32ArrayAttr, [DenseArrayCount<2>]>:$origin,
    DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$every);
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = [{
    $tile `` $origin attr-dict `:` type($tile) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Wave_TransposeOp : Wave_TileOp<"transpose", [Pure]> {
  let summary = "Swaps the sides of a tile and of its layout, which moves nothing";
  let arguments = (ins Wave_Tile:$tile);
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile) `->` type($result)";
  let hasVerifier = 1;
}

def Wave_ExtractOp : Wave_TileOp<"extract", [Pure, TypesMatchWith<
    "result is an element", "tile", "result", "getElementTypeOrSelf($_self)">]> {
  let summary = "The element of a tile of 1 by 1, which all threads hold";
  let arguments = (ins Wave_Tile:$tile);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile)";
  let hasVerifier = 1;
}

def Wave_BroadcastOp : Wave_TileOp<"broadcast", [Pure]> {
  let summary = "Repeats a tile along its sides of extent 1";
  let description = [{
    Along any other side, each element must stay with its threads. So must a
    thread's partial result, along a side that has no registers.
  }];
  let arguments = (ins Wave_Tile:$tile);
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile) `->` type($result)";
  let hasVerifier = 1;
}

def Wave_MmaOp : Wave_TileOp<"mma", [Pure, AllTypesMatch<["acc", "result"]>]> {
  let summary = "Adds a product of two tiles to an accumulator";
  let description = [{
    `a` and `b` are the instruction's operands, both with k along their columns.
    The rows of `a` are the rows of the accumulator, or its columns if the op is
    `transposed`. All three layouts must suit the instruction. Both operands or
    neither have MX `scales`, of which a lane holds one for each of its fragments.

    ```mlir
    %d = ck_wave.mma "mfma_f32_16x16x16_f16"(f16, f16) %a, %b, %acc {transposed}
       : tensor<16x16xf16, #l>, tensor<16x16xf16, #l>, tensor<16x16xf32, #l>
    ```
  }];
  let arguments = !con(kInstruction, (ins Wave_Tile:$a, Wave_Tile:$b,
    Wave_Tile:$acc, Variadic<Wave_Tile>:$scales, UnitAttr:$transposed));
  let results = (outs Wave_Tile:$result);
  let assemblyFormat = kMmaFormat;
  let hasVerifier = 1;
}

#endif // CK_DIALECT_WAVE_IR_REGISTEROPS_TD

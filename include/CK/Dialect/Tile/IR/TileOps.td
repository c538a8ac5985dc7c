//===- TileOps.td - Operations of ck_tile ------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_IR_TILEOPS_TD
#define CK_DIALECT_TILE_IR_TILEOPS_TD

include "CK/Dialect/Tile/IR/TileAttrs.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Buffer : Type<CPred<"isa<::mlir::ck::plan::BufferType>($_self)">,
                       "buffer", "::mlir::ck::plan::BufferType">;
def Tile_Schedule : Attr<CPred<"isa<::mlir::ck::ScheduleAttr>($_self)">,
                         "schedule"> {
  let storageType = "::mlir::ck::ScheduleAttr";
  let returnType = storageType;
  let convertFromStorage = "$_self";
}
def Tile_Tile : Type<CPred<"::mlir::ck::tile::isTile($_self)">,
                     "matrix with a layout of its shape",
                     "::mlir::RankedTensorType">;
def Tile_Position : AnyTypeOf<[I32, I64]>;
def Tile_Packed : AnyTypeOf<[I8, I16, I32, I64, F32, F64,
  FixedVectorOfLengthAndType<[2, 4, 8], [I32, F32]>,
  FixedVectorOfLengthAndType<[2, 4], [I64, F64]>]>;

//===----------------------------------------------------------------------===//
// A whole kernel
//===----------------------------------------------------------------------===//

def Tile_ContractionOp
    : Tile_Op<"contraction", [AttrSizedOperandSegments, SingleBlock]> {
  let summary = "A sum of products over views, and an epilogue";
  let description = [{
    At each point of the batch, m and n axes, sums the product of the `factors`
    over the other axes, and stores what the body makes of the sum and of the
    `inputs`. Without factors, the body takes the inputs alone. `views` has an
    entry for each buffer among the operands, in order.

    `types` is the type of the sum, and then the type that each factor is rounded
    to. Zero points are scalars or buffers, one for each factor.

    With `k` axes, two factors are multiplied as tiles. Without any, each lane
    reads what its own results need.

    Lanes compute offsets in 32 bits unless the op is `far`. An `atomic` op adds
    to its output.
  }];

  let arguments = (ins
    I1:$condition,
    Variadic<Index>:$symbols,
    Variadic<Tile_Buffer>:$factors,
    Variadic<AnyTypeOf<[I32, Tile_Buffer]>>:$zero_points,
    Variadic<Tile_Buffer>:$inputs,
    Tile_Buffer:$output,
    Tile_AxesAttr:$axes,
    TypedArrayAttrBase<Tile_ViewAttr, "views">:$views,
    TypeArrayAttr:$types,
    OptionalAttr<Tile_Schedule>:$schedule,
    UnitAttr:$far,
    UnitAttr:$atomic);
  let regions = (region SizedRegion<1>:$bodyRegion);

  let assemblyFormat = [{
    qualified($axes) (`[` $symbols^ `]`)? `when` $condition
    (`factors` `(` $factors^ `:` type($factors) `)`)?
    (`zero_points` `(` $zero_points^ `:` type($zero_points) `)`)?
    (`inputs` `(` $inputs^ `:` type($inputs) `)`)?
    `output` `(` $output `:` qualified(type($output)) `)` `views` $views
    attr-dict-with-keyword $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, ReturnLike, Terminator,
                                     ParentOneOf<["ContractionOp", "MapOp"]>]> {
  let summary = "The element that scalar code computes";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

//===----------------------------------------------------------------------===//
// Tiles in global memory
//===----------------------------------------------------------------------===//

// `position` has the coordinate of each batch, split and step axis, and then
// the tile's first row and column. `in_bounds` promises that all of the tile's
// rows, or columns, exist.
class Tile_WindowOp<string mnemonic, dag others, string format,
                    list<Trait> traits>
    : Tile_Op<mnemonic, traits> {
  let arguments = !con(others, (ins
    Tile_WindowAttr:$window,
    Variadic<Index>:$symbols,
    Variadic<Tile_Position>:$position,
    ConfinedAttr<DenseBoolArrayAttr, [DenseArrayCount<2>]>:$in_bounds));
  let assemblyFormat = format # [{
    `through` qualified($window) `[` $symbols `]`
    `at` `(` $position `:` type($position) `)`
    `in_bounds` $in_bounds attr-dict `:` type($tile)
  }];
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_WindowOp<"load",
    (ins Arg<Tile_Buffer, "", [MemRead]>:$buffer, I1:$enabled),
    "$buffer `:` qualified(type($buffer)) `if` $enabled",
    [AttrSizedOperandSegments]> {
  let summary = "Reads a tile, with zeros where no element is or if not enabled";
  let results = (outs Tile_Tile:$tile);
}

def Tile_StoreOp : Tile_WindowOp<"store",
    (ins Tile_Tile:$tile, Arg<Tile_Buffer, "", [MemWrite]>:$buffer,
         UnitAttr:$atomic),
    "$tile `,` $buffer `:` qualified(type($buffer))",
    [AttrSizedOperandSegments]> {
  let summary = "Writes, or atomically adds, the elements of a tile that exist";
}

def Tile_FillOp : Tile_WindowOp<"fill",
    (ins Tile_Tile:$tile, AnyType:$value),
    "$tile `,` $value `:` type($value)",
    [AttrSizedOperandSegments, Pure, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Puts a scalar wherever a load would find no element";
  let description = "Apart from the load, so that it need not wait for memory.";
  let results = (outs Tile_Tile:$result);
}

//===----------------------------------------------------------------------===//
// Tiles in workgroup memory
//===----------------------------------------------------------------------===//

def Tile_AllocSharedOp : Tile_Op<"alloc_shared"> {
  let summary = "Reserves workgroup memory for the whole kernel";
  let results = (outs Res<Tile_Shared, "", [MemAlloc]>:$shared);
  let assemblyFormat = "attr-dict `:` qualified(type($shared))";
}

def Tile_WriteSharedOp : Tile_Op<"write_shared"> {
  let summary = "Writes a whole tile to workgroup memory";
  let arguments = (ins Tile_Tile:$tile,
                       Arg<Tile_Shared, "", [MemWrite]>:$shared);
  let assemblyFormat = [{
    $tile `,` $shared attr-dict `:` type($tile) `,` qualified(type($shared))
  }];
  let hasVerifier = 1;
}

def Tile_ReadSharedOp : Tile_Op<"read_shared"> {
  let summary = "Reads all rows, from a column on, in another layout";
  let arguments = (ins Arg<Tile_Shared, "", [MemRead]>:$shared,
                       ConfinedAttr<I32Attr, [IntNonNegative]>:$column);
  let results = (outs Tile_Tile:$tile);
  let assemblyFormat = [{
    $shared `[` $column `]` attr-dict `:` qualified(type($shared)) `->`
    type($tile)
  }];
  let hasVerifier = 1;
}

def Tile_BarrierOp : Tile_Op<"barrier"> {
  let summary = "Waits for all waves, and for their use of workgroup memory";
  let description = [{
    Loads from global memory stay in flight. No instruction is scheduled across
    a barrier, so barriers also delimit the stages of a pipeline.
  }];
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Tiles in registers
//===----------------------------------------------------------------------===//

def Tile_MapOp : Tile_Op<"map", [Pure, SingleBlock]> {
  let summary = "Scalar code on every element of tiles that threads share alike";
  let arguments = (ins Variadic<Tile_Tile>:$inputs);
  let results = (outs Tile_Tile:$result);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    `(` $inputs `)` attr-dict `:` functional-type($inputs, $result) $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def Tile_FlipSignOp
    : Tile_Op<"flip_sign", [Pure, SameOperandsAndResultType]> {
  let summary = "Turns unsigned bytes into signed ones that are 128 less";
  let arguments = (ins Tile_Tile:$tile);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile)";
  let hasVerifier = 1;
}

def Tile_SliceOp : Tile_Op<"slice", [Pure]> {
  let summary = "A part of a tile that each thread already holds its share of";
  let arguments = (ins Tile_Tile:$tile,
    ConfinedAttr<DenseI32ArrayAttr, [DenseArrayCount<2>]>:$origin);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $tile `` $origin attr-dict `:` type($tile) `->` type($result)
  }];
  let hasVerifier = 1;
}

// An instruction is named by its row of the target's table.
defvar kInstruction = (ins StrAttr:$instruction, TypeAttr:$a_type,
                           TypeAttr:$b_type);
defvar kInstructionFormat = [{
  $instruction `(` $a_type `,` $b_type `)` $a `,` $b `,` $sum attr-dict `:`
  type($a) `,` type($b) `,` type($sum)
}];

def Tile_MultiplyOp
    : Tile_Op<"multiply", [Pure, AllTypesMatch<["sum", "result"]>]> {
  let summary = "Adds a product of two tiles with k along their columns";
  let description = [{
    `a` and `b` are the instruction's operands. The rows of `a` are the rows of
    the sum, or its columns if the op is `transposed`.
  }];
  let arguments = !con(kInstruction, (ins Tile_Tile:$a, Tile_Tile:$b,
                                          Tile_Tile:$sum, UnitAttr:$transposed));
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = kInstructionFormat;
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// One lane
//===----------------------------------------------------------------------===//

// `base` is the same in all lanes, and both it and `offset` count bytes. A lane
// whose offset is negative accesses nothing.
class Tile_LaneAccessOp<string mnemonic, MemoryEffect effect, dag others,
                        string format>
    : Tile_Op<mnemonic> {
  let arguments = !con((ins Arg<Tile_Buffer, "", [effect]>:$buffer, I64:$base,
                            Tile_Position:$offset), others);
  let assemblyFormat = "$buffer `[` $base `+` $offset `]`" # format # [{
    attr-dict `:` qualified(type($buffer)) `,` type($offset) `,` type($value)
  }];
}

def Tile_LaneLoadOp : Tile_LaneAccessOp<"lane_load", MemRead,
                                        (ins I1:$enabled), "`if` $enabled"> {
  let summary = "Reads up to 16 bytes, or gives zero";
  let results = (outs Tile_Packed:$value);
}

def Tile_LaneStoreOp : Tile_LaneAccessOp<"lane_store", MemWrite,
    (ins Tile_Packed:$value, UnitAttr:$atomic), "`=` $value"> {
  let summary = "Writes up to 16 bytes, or atomically adds one number";
}

def Tile_LaneReadOp : Tile_Op<"lane_read"> {
  let summary = "Reads up to 16 aligned bytes of workgroup memory";
  let arguments = (ins Arg<Tile_Shared, "", [MemRead]>:$shared, I32:$offset);
  let results = (outs Tile_Packed:$value);
  let assemblyFormat = [{
    $shared `[` $offset `]` attr-dict `:` qualified(type($shared)) `,`
    type($value)
  }];
}

def Tile_LaneWriteOp : Tile_Op<"lane_write"> {
  let summary = "Writes up to 16 aligned bytes of workgroup memory";
  let arguments = (ins Arg<Tile_Shared, "", [MemWrite]>:$shared, I32:$offset,
                       Tile_Packed:$value);
  let assemblyFormat = [{
    $shared `[` $offset `]` `=` $value attr-dict `:` qualified(type($shared)) `,`
    type($value)
  }];
}

def Tile_InstructionOp
    : Tile_Op<"instruction", [Pure, AllTypesMatch<["sum", "result"]>]> {
  let summary = "One multiply instruction on a lane's fragments";
  let arguments = !con(kInstruction, (ins Tile_Packed:$a, Tile_Packed:$b,
                                          Tile_Packed:$sum));
  let results = (outs Tile_Packed:$result);
  let assemblyFormat = kInstructionFormat;
}

#endif // CK_DIALECT_TILE_IR_TILEOPS_TD

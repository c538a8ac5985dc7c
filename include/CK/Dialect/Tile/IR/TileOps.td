//===- TileOps.td - Operations of ck_tile ------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_IR_TILEOPS_TD
#define CK_DIALECT_TILE_IR_TILEOPS_TD

include "CK/Dialect/Tile/IR/TileBase.td"
include "CK/Dialect/Tile/IR/TileInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

//===----------------------------------------------------------------------===//
// The kernel and its grid
//===----------------------------------------------------------------------===//

def Tile_KernelOp : Tile_Op<"kernel", [
    AttrSizedOperandSegments, IsolatedFromAbove, NoTerminator, Pure, SingleBlock,
    RangedTypesMatchWith<"results have the types of the outputs", "outputs",
                         "results", "$_self">]> {
  let summary = "Runs its body once for each point of a grid";
  let description = [{
    Each grid index runs from 0 up to its extent, by a step that is a number or
    the letter of an open size. The points run in any order, and see nothing of
    each other.

    The body reads the `ins`, which are tensors or scalars, and writes the `outs`,
    which it sees as memrefs. Each result is its output with those writes. An
    element of a `tensor.empty` that nothing writes has no defined value. Two
    writes may meet in one element only if both are atomic, and of one kind.

    A `schedule` changes the speed and at most the rounding. Its `tile` gives the
    open sizes m, n and k, with 1 for those that the kernel does not have. The
    kernel's result must not depend on them, apart from its rounding.

    ```mlir
    %y = ck_tile.kernel (%i) in (%rows) step ("m")
         ins(%X = %x : tensor<?x64xf32>) outs(%Y = %empty : tensor<?x64xf32>) {
      %c0 = arith.constant 0 : index
      %0 = ck_tile.load %X[%i, %c0] : tensor<?x64xf32> -> tensor<?x64xf32, "m">
      %1 = math.exp %0 : tensor<?x64xf32, "m">
      ck_tile.store %1, %Y[%i, %c0] : tensor<?x64xf32, "m"> -> memref<?x64xf32>
    }
    ```
  }];
  let arguments = (ins Variadic<Index>:$extents, DenseI64ArrayAttr:$static_extents,
    ArrayAttr:$steps,
    Variadic<AnyTypeOf<[Tile_Input, Tile_Scalar, Index]>>:$inputs,
    Variadic<Tile_Input>:$outputs, OptionalAttr<CK_ScheduleAttr>:$schedule);
  let results = (outs Variadic<Tile_Input>:$results);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    SmallVector<OpFoldResult> getMixedExtents();
    /// The body's arguments are the grid indices, the inputs and the outputs.
    Block::BlockArgListType getIndices();
    Block::BlockArgListType getInputArguments();
    Block::BlockArgListType getOutputArguments();
  }];
}

def Tile_SizeOp : Tile_Op<"size", [Pure]> {
  let summary = "The extent that an open size is given";
  let description = [{
    ```mlir
    %step = ck_tile.size "k"
    ```
  }];
  let arguments = (ins StrAttr:$letter);
  let results = (outs Index:$result);
  let assemblyFormat = "$letter attr-dict";
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

class Tile_ReadOp<string mnemonic, Type index, Type moved, string types>
    : Tile_Op<mnemonic, [AttrSizedOperandSegments, Pure, Tile_AccessOpInterface]> {
  let arguments = (ins Tile_Input:$memory, Variadic<index>:$position,
    OptionalAttr<DenseI64ArrayAttr>:$along, Optional<Index>:$row_end,
    Optional<Tile_Scalar>:$padding);
  let results = (outs moved:$value);
  let assemblyFormat = [{
    $memory `[` $position `]` (`along` $along^)? (`until` $row_end^)?
    (`pad` $padding^ `:` type($padding))? attr-dict `:` type($memory)
  }] # types # "`->` type($value)";
}

class Tile_WriteOp<string mnemonic, Type index, Type moved, string types>
    : Tile_Op<mnemonic, [AttrSizedOperandSegments, Tile_AccessOpInterface]> {
  let arguments = (ins moved:$value, Arg<Tile_Output, "", [MemWrite]>:$memory,
    Variadic<index>:$position, OptionalAttr<DenseI64ArrayAttr>:$along,
    Optional<Index>:$row_end, OptionalAttr<CK_FoldKindAttr>:$atomic);
  let assemblyFormat = [{
    (`atomic` `` $atomic^)? $value `,` $memory `[` $position `]`
    (`along` $along^)? (`until` $row_end^)? attr-dict `:` type($value) `->`
    type($memory)
  }] # types;
}

defvar kIndexOrColumn = AnyTypeOf<[Index, Tile_Tile]>;
defvar kPositionTypes = "`[` type($position) `]`";

def Tile_LoadOp : Tile_ReadOp<"load", Index, Tile_TileOrScalar, ""> {
  let summary = "Reads a box of an input, or one element";
  let description = [{
    The position is that of the box's first element, and may be anywhere. What
    lies outside the tensor is `pad`, or else zero. Elements of ui8 become i8.

    `along` names the tensor's axes that the tile's rows and columns run along,
    which are the last two unless it is given. It may name just one for a tile
    that is a single row or column. With `until`, the axis of the rows ends at
    that index, as a sequence does among packed ones.

    ```mlir
    %q = ck_tile.load %Q[%b, %i, %h, %c0] along [1, 3]
       : tensor<2x?x8x64xf16> -> tensor<128x64xf16>
    %length = ck_tile.load %L[%b] : tensor<2xi32> -> i32
    ```
  }];
}

def Tile_StoreOp : Tile_WriteOp<"store", Index, Tile_TileOrScalar, ""> {
  let summary = "Writes a box of an output, or one element";
  let description = [{
    The box is placed as for `ck_tile.load`, and what lies outside the tensor is
    dropped. An `atomic sum` of f32, f64, i32 or i64 adds each element to the
    output, in any order. An `atomic max` of i32 or i64 keeps the greater.

    ```mlir
    ck_tile.store %c, %C[%i, %j] : tensor<64x64xf16> -> memref<?x?xf16>
    ck_tile.store atomic sum %s, %S[%j] : tensor<1x64xf32> -> memref<?xf32>
    ```
  }];
}

def Tile_GatherOp
    : Tile_ReadOp<"gather", kIndexOrColumn, Tile_Tile, kPositionTypes> {
  let summary = "Reads rows of an input, each from a position of its own";
  let description = [{
    One or more entries of the position are columns of i32 or i64, with an index
    for each row of the tile. What lies outside the tensor is `pad`, or else zero,
    so an index of -1 masks its row. With a column of i64, a tensor beyond 2 GiB is
    as fast to read as a smaller one.

    `along` names the axis that the tile's columns run along, which is the last
    unless it is given. If the last entry is itself a column, the tile has one
    column and no such axis.

    ```mlir
    %k = ck_tile.gather %K[%pages, %slots, %c0]
       : tensor<?x16x64xf16>[tensor<32x1xi32>, tensor<32x1xi32>, index]
       -> tensor<32x64xf16>
    ```
  }];
}

def Tile_ScatterOp
    : Tile_WriteOp<"scatter", kIndexOrColumn, Tile_Tile, kPositionTypes> {
  let summary = "Writes rows of an output, each to a position of its own";
  let description = [{
    The rows are placed as for `ck_tile.gather`, and what lies outside the tensor
    is dropped. It may be `atomic` as `ck_tile.store` may.

    ```mlir
    ck_tile.scatter %y, %Y[%rows, %j]
        : tensor<32x64xf16> -> memref<?x?xf16>[tensor<32x1xi32>, index]
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Arithmetic across elements
//===----------------------------------------------------------------------===//

def Tile_MmaOp : Tile_Op<"mma", [Pure, AllTypesMatch<["acc", "result"]>]> {
  let summary = "Adds the matrix product of two tiles to an accumulator";
  let description = [{
    The operands are floats, or both are i8, which is signed. The accumulator is
    f64 if an operand is, i32 for integers, and otherwise f32. As in `ck.gemm`,
    the terms are added in any order. Where a loop does nothing with an accumulator
    but add products to it, that holds for the terms of all its iterations.

    ```mlir
    %d = ck_tile.mma %a, %b, %c
       : tensor<128x32xf16>, tensor<32x64xf16> -> tensor<128x64xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$lhs, Tile_Tile:$rhs, Tile_Tile:$acc);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $acc attr-dict `:` type($lhs) `,` type($rhs) `->`
    type($result)
  }];
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure]> {
  let summary = "The `sum`, `max` or `min` along a side of a tile, or of all of it";
  let description = [{
    Along side 1 each row becomes one element, and along side 0 each column.
    Without `along`, the result is a scalar. The elements are f32, f64, i32 or i64,
    and are combined in any order. Integers are signed, and an extreme of floats is
    NaN if any element is. A `quiet` one may pass over NaN, and is then faster.

    ```mlir
    %m = ck_tile.reduce max %s along 1 : tensor<128x64xf32> -> tensor<128x1xf32>
    ```
  }];
  let arguments = (ins CK_FoldKindAttr:$kind, Tile_Tile:$tile,
                       OptionalAttr<Tile_Side>:$side, UnitAttr:$quiet);
  let results = (outs Tile_TileOrScalar:$result);
  let assemblyFormat = [{
    (`quiet` $quiet^)? `` $kind $tile (`along` $side^)? attr-dict `:` type($tile) `->` type($result)
  }];
}

def Tile_ScanOp : Tile_Op<"scan", [Pure, AllTypesMatch<["tile", "result"]>]> {
  let summary = "The running `sum`, `max` or `min` along a side of a tile";
  let description = [{
    Each element becomes what `ck_tile.reduce` gives for itself and those before
    it.

    ```mlir
    %sums = ck_tile.scan sum %x along 1 : tensor<4x1000xf32>
    ```
  }];
  let arguments = (ins CK_FoldKindAttr:$kind, Tile_Tile:$tile, Tile_Side:$side);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "`` $kind $tile `along` $side attr-dict `:` type($tile)";
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "Each element's row (along side 0) or column (along 1), as i32";
  let description = [{
    ```mlir
    %keys = ck_tile.iota along 1 : tensor<1x64xi32>
    ```
  }];
  let arguments = (ins Tile_Side:$side);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "`along` $side attr-dict `:` type($result)";
}

def Tile_BroadcastOp : Tile_Op<"broadcast", [Pure]> {
  let summary = "Repeats a scalar, or a tile along its sides of extent 1";
  let description = [{
    ```mlir
    %zeros = ck_tile.broadcast %zero : f32 -> tensor<?x?xf32, "mn">
    %wide = ck_tile.broadcast %m : tensor<128x1xf32> -> tensor<128x64xf32>
    ```
  }];
  let arguments = (ins Tile_TileOrScalar:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

def Tile_TransposeOp : Tile_Op<"transpose", [Pure]> {
  let summary = "Swaps a tile's rows and columns";
  let description = [{
    ```mlir
    %t = ck_tile.transpose %k : tensor<32x64xf16> -> tensor<64x32xf16>
    ```
  }];
  let arguments = (ins Tile_Tile:$tile);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile) `->` type($result)";
}

#endif // CK_DIALECT_TILE_IR_TILEOPS_TD

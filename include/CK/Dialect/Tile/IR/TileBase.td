//===- TileBase.td - What ops on tiles share ---------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_IR_TILEBASE_TD
#define CK_DIALECT_TILE_IR_TILEBASE_TD

include "CK/Dialect/Kernel/IR/KernelConstraints.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Tile : Type<CPred<"::mlir::ck::tile::isTile($_self)">,
                     "matrix with a layout of its shape",
                     "::mlir::RankedTensorType">;
def Tile_Position : AnyTypeOf<[I32, I64]>;

def Tile_FitsKernel : NativeOpTrait<"FitsKernel"> {
  let cppNamespace = "::mlir::ck::tile";
}

// The operands that say where a tile lies in a buffer. `position` has the
// coordinate of each batch, split and step axis, and then the tile's first row and
// column. `in_bounds` promises that all of the tile's rows, or columns, exist. Rows
// from `rows` on count as missing.
defvar kAddress = (ins
  Kernel_ForeignAttr<"::mlir::ck::tile::WindowAttr", "window">:$window,
  Variadic<Index>:$symbols,
  Variadic<Tile_Position>:$position,
  Optional<Tile_Position>:$row_end,
  Optional<Tile_Position>:$column_end,
  ConfinedAttr<DenseBoolArrayAttr, [DenseArrayCount<2>]>:$in_bounds,
  OptionalAttr<I32Attr>:$rows);
defvar kAddressFormat = [{
  `through` qualified($window) `[` $symbols `]`
  `at` `(` $position `:` type($position) `)`
  (`row_end` `(` $row_end^ `:` type($row_end) `)`)?
  (`column_end` `(` $column_end^ `:` type($column_end) `)`)?
  `in_bounds` $in_bounds attr-dict `:`
}];

// An MMA instruction is named by its row of the target's table.
defvar kInstruction = (ins StrAttr:$instruction, TypeAttr:$a_type,
                           TypeAttr:$b_type);
defvar kInstructionFormat = "$instruction `(` $a_type `,` $b_type `)`";
defvar kMmaFormat = !strconcat(kInstructionFormat, [{
  $a `,` $b `,` $acc attr-dict `:` type($a) `,` type($b) `,` type($acc)
  (`scaled` $scales^ `:` type($scales))?
}]);

#endif // CK_DIALECT_TILE_IR_TILEBASE_TD

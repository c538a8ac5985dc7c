//===- WaveBase.td - What ops on tiles share ---------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_WAVEBASE_TD
#define CK_DIALECT_WAVE_IR_WAVEBASE_TD

include "CK/Dialect/Wave/IR/WaveAttrs.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Wave_Tile : Type<CPred<"::mlir::ck::wave::isTile($_self)">,
                     "matrix with a layout of its shape",
                     "::mlir::RankedTensorType">;
def Wave_Position : AnyTypeOf<[I32, I64]>;

def Wave_FitsKernel : NativeOpTrait<"FitsKernel"> {
  let cppNamespace = "::mlir::ck::wave";
}

// The operands that say where a tile lies in a buffer. `position` has the
// coordinate of each batch, split and step axis, and then the tile's first row and
// column. `in_bounds` promises that all of the tile's rows, or columns, exist. Rows
// from `rows` on count as missing. `row_offsets` is a column with a further offset
// for each row, in elements; a negative one masks its row. It may have 64 bits
// beside a position of 32.
defvar kAddress = (ins
  Kernel_ForeignAttr<"::mlir::ck::wave::WindowAttr", "window">:$window,
  Variadic<Index>:$symbols,
  Variadic<Wave_Position>:$position,
  Optional<Wave_Position>:$row_end,
  Optional<Wave_Position>:$column_end,
  Optional<Wave_Tile>:$row_offsets,
  ConfinedAttr<DenseBoolArrayAttr, [DenseArrayCount<2>]>:$in_bounds,
  OptionalAttr<I32Attr>:$rows);
defvar kAddressFormat = [{
  `through` qualified($window) `[` $symbols `]`
  `at` `(` $position `:` type($position) `)`
  (`row_end` `(` $row_end^ `:` type($row_end) `)`)?
  (`column_end` `(` $column_end^ `:` type($column_end) `)`)?
  (`row_offsets` `(` $row_offsets^ `:` type($row_offsets) `)`)?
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

#endif // CK_DIALECT_WAVE_IR_WAVEBASE_TD

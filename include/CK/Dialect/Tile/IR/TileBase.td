//===- TileBase.td - The ck_tile dialect -------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_IR_TILEBASE_TD
#define CK_DIALECT_TILE_IR_TILEBASE_TD

include "CK/Dialect/CK/IR/CKAttrs.td"

def Tile_Dialect : Dialect {
  let name = "ck_tile";
  let cppNamespace = "::mlir::ck::tile";
  let summary = "Kernels of your own, written on whole tiles";
  let description = [{
    A `ck_tile.kernel` says what one workgroup computes. It names no thread,
    layout, shared memory or instruction: the compiler chooses those.

    A *tile* is a tensor of two axes, with any extents from 1 to 65,536. An extent
    may be left open for the compiler to choose. It is then `?`, and the type's
    encoding has one of the letters m, n and k for each `?`, as in
    `tensor<?x?xf16, "mk">` and `tensor<?x1xf32, "m">`. A letter is one size
    throughout a kernel.

    Upstream's `arith` and `math` ops work on tiles of one shape and on scalars.
    `scf.for` and `scf.if` give the control, and `tensor.dim` an input's extents.
  }];
  let dependentDialects = ["CKDialect"];
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits # [CK_OnlyKnownAttributes]> {
  let hasVerifier = 1;
}

def Tile_Scalar : AnyTypeOf<[I1, I8, I16, I32, I64, CK_Float],
    !strconcat("i1, i8, i16, i32, i64, ", CK_Float.summary)>;
def Tile_Tile : Type<CPred<"::mlir::ck::tile::isTile($_self)">,
    !strconcat("tile (two extents from 1 to 65536, a letter m, n or k for each ",
               "'?', and elements of ", Tile_Scalar.summary, ")"),
    "::mlir::RankedTensorType">;
def Tile_TileOrScalar : AnyTypeOf<[Tile_Tile, Tile_Scalar]>;

def Tile_Input : RankedTensorOf<[CK_Element]>;
def Tile_Output : MemRefOf<[CK_Element]>;
def Tile_Side : ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<1>]>;

#endif // CK_DIALECT_TILE_IR_TILEBASE_TD

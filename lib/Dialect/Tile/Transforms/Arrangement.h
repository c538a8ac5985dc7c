//===- Arrangement.h - The order and kinds of axes --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_TILE_TRANSFORMS_ARRANGEMENT_H
#define CK_LIB_DIALECT_TILE_TRANSFORMS_ARRANGEMENT_H

#include "CK/Dialect/Tile/Utils/Contraction.h"

namespace mlir::ck::tile {

/// The longest side of a tile that the compiler chooses for a product, and for
/// a direct contraction.
constexpr int kMaxChosenTile = 256;
constexpr int kMaxDirectTile = 4096;
/// The same along the k of a reduction.
constexpr int kMaxReductionTile = 1 << 15;

/// Drops unit axes and needless bounds, orders the axes from slow to fast,
/// decides which of them tiles span, and merges what all views allow. With
/// `forceDirect`, no axis remains of kind k.
void arrangeAxes(Contraction &contraction, bool forceDirect);

/// If it pays, makes `product` read copies of its factors that have more
/// channels, and returns the contractions that make those.
SmallVector<Contraction, 2> padChannels(Contraction &product,
                                        ImplicitLocOpBuilder &b);

/// The least and the greatest value of `index`, if they are known.
std::optional<std::pair<double, double>>
getRange(const Contraction &contraction, AffineExpr index);

/// Whether 32 bits hold all coordinates, and the offsets within any tile. Where
/// static sizes say no, first makes slow axes uniform, since a workgroup's own
/// offset has 64 bits.
Int fitNearOffsets(Contraction &contraction, ImplicitLocOpBuilder &b);

/// `contraction` with 64-bit offsets, and with a single axis along each side of
/// its tiles so that no lane has to divide in 64 bits.
Contraction makeFar(Contraction contraction);

/// A reduction as its parts take it. If its rows are interleaved in short runs,
/// each element of a run is a row, so that tiles cover whole cache lines.
Contraction arrangeParts(const Contraction &reduction, const Target &target);
/// Replaces a reduction with a split axis by the kernels of its stages.
void splitFolds(ContractionOp op, const Target &target);
/// Replaces such attention by a kernel for the parts and one that merges them.
void splitKeys(ContractionOp op, const Target &target);

/// A packed view with an element for each point of the batch, m and n axes and
/// of a split axis, and with the same fast side as the output.
View getPartialSumsView(const Contraction &contraction);

} // namespace mlir::ck::tile

#endif // CK_LIB_DIALECT_TILE_TRANSFORMS_ARRANGEMENT_H

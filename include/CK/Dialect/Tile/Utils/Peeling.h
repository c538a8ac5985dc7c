//===- Peeling.h - Wide accesses to rows of odd lengths ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A row whose length no wide access divides may also start anywhere. Its middle
// is the part that lies between two addresses that do suit wide accesses, and
// has one length in all rows. The few elements before and after it are taken
// one by one.
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_UTILS_PEELING_H
#define CK_DIALECT_TILE_UTILS_PEELING_H

#include "CK/Dialect/Tile/Utils/Contraction.h"

namespace mlir::ck::tile {

/// Whether `contraction` reduces rows that are contiguous and have no padding.
bool canPeel(const Contraction &contraction);
/// Whether those are also long, and would take narrow accesses.
bool gainsByPeeling(const Contraction &reduction);
/// Whether the rows of `access` have their middles where the leader's do.
bool isInPhase(const Contraction &reduction, const Access &access);

/// Makes the rows batches, since each has its own middle, or rows again.
void setPeeled(Contraction &reduction, bool isPeeled);

/// The same reduction over the parts of its rows.
struct PeeledRows {
  /// Of a scheduled reduction whose rows are batches. `host` is before it.
  PeeledRows(ImplicitLocOpBuilder &host, const Contraction &reduction);

  /// The elements of one access to the middle.
  static int getWidth(const Contraction &reduction);
  /// The middle's length.
  static Int getLength(ImplicitLocOpBuilder &host,
                       const Contraction &reduction);

  Contraction middle;
  /// The head and the tail, each in one step.
  SmallVector<Contraction, 0> edges;
};

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_UTILS_PEELING_H

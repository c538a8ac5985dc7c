//===- SharedAddresses.h - Offsets in shared memory -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_WAVETOLANE_SHAREDADDRESSES_H
#define CK_LIB_CONVERSION_WAVETOLANE_SHAREDADDRESSES_H

#include "Addresses.h"
#include "CK/Dialect/Wave/IR/SharedLayout.h"

namespace mlir::ck::wave {

/// The byte offsets of a lane's accesses to a shared tile, from `column` on.
class SharedAddresses {
public:
  SharedAddresses(ImplicitLocOpBuilder &b, Operation *op, SharedType type,
                  const Layout &layout, ReadKind kind, int column);

  /// For the access that starts at register `number`, a part that is the lane's
  /// own and a constant. Accesses share the first wherever the swizzle lets
  /// them.
  std::pair<Int, int> getParts(int number);
  Int getBufferOffset(Value buffer) const {
    return Int(b, buffer) * shared.getBytes();
  }
  Value getOffset(Value buffer, int number);

  /// The thread whose elements the swizzle puts where thread `id` writes in a
  /// packed copy.
  Int getPackedId(Int id) const;

  const SharedLayout shared;
  const SharedAccess access;
  ThreadPlace thread;

private:
  ImplicitLocOpBuilder &b;
  int column;
  SmallVector<Point, 0> threadPoints;
  /// The points of registers, with the lane's offset for each.
  SmallVector<std::pair<Point, Int>> bases;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_WAVETOLANE_SHAREDADDRESSES_H

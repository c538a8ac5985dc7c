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

#ifndef CK_DIALECT_KERNEL_IR_PEELING_H
#define CK_DIALECT_KERNEL_IR_PEELING_H

#include "CK/Dialect/Kernel/IR/KernelSpec.h"

namespace mlir::ck::kernel {

/// Whether `spec` reduces rows that are contiguous and have no padding.
bool canPeel(const KernelSpec &spec);
/// Whether `reduction` can be peeled, and has long rows that would take narrow
/// accesses.
bool gainsByPeeling(const KernelSpec &reduction);
/// Whether the rows of `access` have their middles where those of the dominant
/// access do.
bool isInPhase(const KernelSpec &reduction, const Access &access);

/// Makes the rows batches, since each has its own middle, or rows again.
void setPeeled(KernelSpec &reduction, bool isPeeled);

/// The same reduction over the parts of its rows.
struct PeeledRows {
  /// Of a scheduled reduction whose rows are batches. `host` is before it.
  PeeledRows(ImplicitLocOpBuilder &host, const KernelSpec &reduction);

  /// The elements of one access to the middle.
  static int getWidth(const KernelSpec &reduction);
  /// The middle's length.
  static Int getLength(ImplicitLocOpBuilder &host, const KernelSpec &reduction);

  KernelSpec middle;
  /// The head and the tail, each in one step.
  SmallVector<KernelSpec, 0> edges;
};

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_IR_PEELING_H

//===- Peeling.cpp - Wide accesses to rows of odd lengths -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/IR/Peeling.h"

#include "CK/Hardware/Targets.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

bool kernel::canPeel(const KernelSpec &spec) {
  if (!spec.isRowReduction() || spec.getAxes(K).size() != 1 ||
      !spec.getAxes(Step).empty())
    return false;
  for (const Access *access : spec.getAccesses())
    for (const Coordinate &coordinate : access->view)
      if (coordinate.bound || !isa<AffineDimExpr>(coordinate.index))
        return false;
  const Access &dominant = spec.getDominantAccess();
  return llvm::is_contained(llvm::make_pointer_range(spec.inputs), &dominant) &&
         !dominant.isIota() && spec.getSide(dominant, K).isContiguous;
}

static SmallVector<AffineExpr> getRowStrides(const KernelSpec &reduction,
                                             const Access &access) {
  return llvm::map_to_vector(
      llvm::concat<const unsigned>(reduction.getAxes(Batch),
                                   reduction.getAxes(M)),
      [&](unsigned axis) {
        return getStride(access.view, axis, reduction.context);
      });
}

bool kernel::isInPhase(const KernelSpec &reduction, const Access &access) {
  return reduction.getSide(access, K).isContiguous &&
         getRowStrides(reduction, access) ==
             getRowStrides(reduction, reduction.getDominantAccess());
}

bool kernel::gainsByPeeling(const KernelSpec &reduction) {
  // Shorter rows share a workgroup. Narrow accesses to a thread's run cost more
  // than they did before, which only a second reading of the row repays.
  constexpr int64_t kLongRow = 2048, kRereadRow = 16384;
  if (!canPeel(reduction) || reduction.alignment == 1 ||
      2 * reduction.getAccessWidth(reduction.getDominantAccess(), K) >=
          PeeledRows::getWidth(reduction))
    return false;
  bool leavesNarrow =
      reduction.alignment &&
      llvm::any_of(reduction.getAccesses(), [&](const Access *access) {
        return reduction.variesWithinSum(*access) && !access->isIota() &&
               !isInPhase(reduction, *access);
      });
  return getConstant(reduction.getExtent(K)).value_or(INT64_MAX) >=
         (leavesNarrow ? kRereadRow : kLongRow);
}

void kernel::setPeeled(KernelSpec &reduction, bool isPeeled) {
  reduction.isPeeled = isPeeled;
  for (unsigned axis : reduction.getAxes(isPeeled ? M : Batch))
    reduction.axes[axis].kind = isPeeled ? Batch : M;
}

int PeeledRows::getWidth(const KernelSpec &reduction) {
  return Target::kAccessBytes / reduction.getDominantAccess().getElementBytes();
}

Int PeeledRows::getLength(ImplicitLocOpBuilder &host,
                          const KernelSpec &reduction) {
  int width = getWidth(reduction);
  Int length = reduction.evaluate(host, reduction.getExtent(K));
  return max(length - (width - 1), 0) / width * width;
}

/// `reduction` over `extent` elements of each row, from `start` on.
static KernelSpec narrowRows(KernelSpec reduction, AffineExpr start,
                             AffineExpr extent) {
  unsigned axis = reduction.getAxes(K).front();
  AffineExpr k = getAffineDimExpr(axis, reduction.context);
  reduction.transform(
      [&](AffineExpr expr) { return expr.replace(k, k + start); });
  reduction.axes[axis].extent = extent;
  return reduction;
}

PeeledRows::PeeledRows(ImplicitLocOpBuilder &host, const KernelSpec &reduction)
    : middle(reduction) {
  middle.isPeeled = false;
  int width = getWidth(reduction);
  AffineExpr zero = host.getAffineConstantExpr(0);
  // Remainders keep this within 32 bits.
  AffineExpr offset = zero;
  for (auto [axis, stride] :
       llvm::zip_equal(reduction.getAxes(Batch),
                       getRowStrides(reduction, reduction.getDominantAccess())))
    offset = offset + host.getAffineDimExpr(axis) % width * (stride % width);
  AffineExpr head = offset * (width - 1) % width;
  AffineExpr length =
      middle.getExpression(host, getLength(host, reduction) / width) * width;

  AffineExpr k = host.getAffineDimExpr(reduction.getAxes(K).front());
  for (auto [start, extent] :
       {std::pair(head - width, width), std::pair(head + length, 2 * width)}) {
    KernelSpec &edge =
        edges.emplace_back(narrowRows(middle, start, zero + extent));
    for (Access *access : edge.getAccesses())
      if (edge.variesWithinSum(*access))
        access->view.push_back({k + start, reduction.getExtent(K), zero});
  }

  for (Access *access : middle.getAccesses())
    if (isInPhase(reduction, *access))
      access->knownWidth = width;
  middle = narrowRows(middle, head, length);
}

//===- Peeling.cpp - Wide accesses to rows of odd lengths -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Utils/Peeling.h"

#include "CK/Target/Targets.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

bool tile::canPeel(const Contraction &contraction) {
  if (!contraction.isReduction() || contraction.getAxes(K).size() != 1 ||
      !contraction.getAxes(Step).empty())
    return false;
  for (const Access *access : contraction.getAccesses())
    for (const Coordinate &coordinate : access->view)
      if (coordinate.bound || !isa<AffineDimExpr>(coordinate.index))
        return false;
  const Access &leader = contraction.getLeader();
  return llvm::is_contained(llvm::make_pointer_range(contraction.inputs),
                            &leader) &&
         !leader.isCounting() && contraction.getSide(leader, K).isContiguous;
}

static SmallVector<AffineExpr> getRowStrides(const Contraction &reduction,
                                             const Access &access) {
  return llvm::map_to_vector(
      llvm::concat<const unsigned>(reduction.getAxes(Batch),
                                   reduction.getAxes(M)),
      [&](unsigned axis) {
        return getStride(access.view, axis, reduction.context);
      });
}

bool tile::isInPhase(const Contraction &reduction, const Access &access) {
  return reduction.getSide(access, K).isContiguous &&
         getRowStrides(reduction, access) ==
             getRowStrides(reduction, reduction.getLeader());
}

bool tile::gainsByPeeling(const Contraction &reduction) {
  // Shorter rows share a workgroup. Narrow accesses to a thread's run cost more
  // than they did before, which only a second reading of the row repays.
  constexpr int64_t kLongRow = 2048, kRereadRow = 16384;
  if (!canPeel(reduction) || reduction.alignment == 1 ||
      2 * reduction.getAccessWidth(reduction.getLeader(), K) >=
          PeeledRows::getWidth(reduction))
    return false;
  bool leavesNarrow =
      reduction.alignment &&
      llvm::any_of(reduction.getAccesses(), [&](const Access *access) {
        return reduction.variesWithinSum(*access) && !access->isCounting() &&
               !isInPhase(reduction, *access);
      });
  return getConstant(reduction.getExtent(K)).value_or(INT64_MAX) >=
         (leavesNarrow ? kRereadRow : kLongRow);
}

void tile::setPeeled(Contraction &reduction, bool isPeeled) {
  reduction.isPeeled = isPeeled;
  for (unsigned axis : reduction.getAxes(isPeeled ? M : Batch))
    reduction.axes[axis].kind = isPeeled ? Batch : M;
}

int PeeledRows::getWidth(const Contraction &reduction) {
  return Target::kAccessBytes / reduction.getLeader().getElementBytes();
}

Int PeeledRows::getLength(ImplicitLocOpBuilder &host,
                          const Contraction &reduction) {
  int width = getWidth(reduction);
  Int length = reduction.evaluate(host, reduction.getExtent(K));
  return max(length - (width - 1), 0) / width * width;
}

/// `reduction` over `extent` elements of each row, from `start` on.
static Contraction narrowRows(Contraction reduction, AffineExpr start,
                              AffineExpr extent) {
  unsigned axis = reduction.getAxes(K).front();
  AffineExpr k = getAffineDimExpr(axis, reduction.context);
  reduction.transform(
      [&](AffineExpr expr) { return expr.replace(k, k + start); });
  reduction.axes[axis].extent = extent;
  return reduction;
}

PeeledRows::PeeledRows(ImplicitLocOpBuilder &host, const Contraction &reduction)
    : middle(reduction) {
  middle.isPeeled = false;
  int width = getWidth(reduction);
  AffineExpr zero = host.getAffineConstantExpr(0);
  // Remainders keep this within 32 bits.
  AffineExpr offset = zero;
  for (auto [axis, stride] :
       llvm::zip_equal(reduction.getAxes(Batch),
                       getRowStrides(reduction, reduction.getLeader())))
    offset = offset + host.getAffineDimExpr(axis) % width * (stride % width);
  AffineExpr head = offset * (width - 1) % width;
  AffineExpr length =
      middle.getExpression(host, getLength(host, reduction) / width) * width;

  AffineExpr k = host.getAffineDimExpr(reduction.getAxes(K).front());
  for (auto [start, extent] :
       {std::pair(head - width, width), std::pair(head + length, 2 * width)}) {
    Contraction &edge =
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

//===- Arrangement.cpp - The order and kinds of axes ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"

#include "CK/Dialect/Kernel/IR/Peeling.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

double kernel::getDistance(const KernelSpec &spec, const Access &access,
                           unsigned axis) {
  bool isLinear = llvm::all_of(access.view, [&](const Coordinate &coordinate) {
    return bool(getCoefficient(coordinate.index, axis));
  });
  double distance =
      isLinear ? estimate(getStride(access.view, axis, spec.context)) : 0;
  return distance == 0 ? INFINITY : std::abs(distance);
}

/// The axis with the closest neighbours. A tap ties with the position that it
/// is added to, and loses.
static std::optional<unsigned> getFastestAxis(const KernelSpec &spec,
                                              const Access &access) {
  auto getKey = [&](unsigned axis) {
    return std::pair(getDistance(spec, access, axis),
                     -estimate(spec.axes[axis].extent));
  };
  if (spec.axes.empty())
    return std::nullopt;
  return std::ranges::min(
      llvm::to_vector(llvm::seq<unsigned>(spec.axes.size())), {}, getKey);
}

static bool isFastest(const KernelSpec &spec, const Access &access,
                      AxisKind kind) {
  std::optional<unsigned> axis = getFastestAxis(spec, access);
  return axis && spec.axes[*axis].kind == kind;
}

const Access &kernel::getGatheredOperand(const KernelSpec &spec) {
  auto hasWindows = [](const Access &operand) {
    return llvm::any_of(operand.view, [](const Coordinate &coordinate) {
      return coordinate.bound || !isa<AffineDimExpr>(coordinate.index);
    });
  };
  return spec.operands[hasWindows(spec.operands.back()) &&
                       !hasWindows(spec.operands.front())];
}

//===----------------------------------------------------------------------===//
// Simplification
//===----------------------------------------------------------------------===//

static void dropUnitAxes(KernelSpec &spec) {
  // Dropping a batch axis can leave a step with the extent 1.
  for (size_t count = -1; count != spec.axes.size();) {
    count = spec.axes.size();
    spec.keepAxes(
        llvm::filter_to_vector(llvm::seq<unsigned>(count), [&](unsigned axis) {
          return spec.axes[axis].extent != 1;
        }));
  }
}

std::optional<std::pair<double, double>>
kernel::getRange(const KernelSpec &spec, AffineExpr index) {
  std::optional<int64_t> start = getConstant(
      dropAxes(index, spec.axes, [](const Axis &) { return true; }));
  if (!start)
    return std::nullopt;
  double low = *start, high = *start;
  for (auto [position, axis] : llvm::enumerate(spec.axes)) {
    AffineExpr coefficient = getCoefficient(index, position);
    if (coefficient && coefficient == 0)
      continue;
    if (!coefficient || !getConstant(coefficient) || !getConstant(axis.extent))
      return std::nullopt;
    double reach = estimate(coefficient) * (estimate(axis.extent) - 1);
    (reach < 0 ? low : high) += reach;
  }
  return std::pair(low, high);
}

static bool staysWithinBound(const KernelSpec &spec,
                             const Coordinate &coordinate) {
  std::optional<int64_t> bound = getConstant(coordinate.bound);
  auto range = getRange(spec, coordinate.index);
  return bound && range && range->first >= 0 && range->second < *bound;
}

static void dropNeedlessBounds(KernelSpec &spec) {
  for (Access *access : spec.getAccesses())
    for (Coordinate &coordinate : access->view)
      if (coordinate.bound && staysWithinBound(spec, coordinate))
        coordinate.bound = {};
}

void kernel::simplifyAxes(KernelSpec &spec) {
  dropUnitAxes(spec);
  dropNeedlessBounds(spec);
}

static bool canMergeEverywhere(const KernelSpec &spec, unsigned outer,
                               unsigned inner) {
  return llvm::all_of(spec.getAccesses(), [&](const Access *access) {
    return canMerge(spec.axes, access->view, outer, inner);
  });
}

void kernel::mergeAxes(KernelSpec &spec, AxisKind kind) {
  SmallVector<unsigned> axes = spec.getAxes(kind);
  for (auto [outer, inner] :
       llvm::zip(axes, llvm::drop_begin(axes, !axes.empty()))) {
    if (!canMergeEverywhere(spec, outer, inner))
      continue;
    AffineExpr &extent = spec.axes[outer].extent;
    spec.axes[inner].extent = multiply(extent, spec.axes[inner].extent);
    extent = getAffineConstantExpr(1, spec.context);
  }
  dropUnitAxes(spec);
}

/// Moves the axes of `kind` to the end, from the largest key to the smallest.
template <typename GetKey>
static void sortAxes(KernelSpec &spec, AxisKind kind, GetKey getKey) {
  auto order = llvm::filter_to_vector(
      llvm::seq<unsigned>(spec.axes.size()),
      [&](unsigned axis) { return spec.axes[axis].kind != kind; });
  SmallVector<unsigned> ofKind = spec.getAxes(kind);
  llvm::sort(ofKind, [&](unsigned l, unsigned r) {
    return std::pair(getKey(r), l) < std::pair(getKey(l), r);
  });
  order.append(ofKind);
  spec.keepAxes(order);
}

void kernel::sortAxesAs(KernelSpec &spec, AxisKind kind,
                        const Access &dominant) {
  sortAxes(spec, kind, [&](unsigned axis) {
    return std::pair(getDistance(spec, dominant, axis),
                     -estimate(spec.axes[axis].extent));
  });
}

//===----------------------------------------------------------------------===//
// SIMT kernels
//===----------------------------------------------------------------------===//

/// Whether `axis` is a batch axis that could as well run along a tile.
static bool isPlainBatch(const KernelSpec &spec, unsigned axis) {
  return spec.axes[axis].kind == Batch &&
         llvm::none_of(
             spec.axes,
             [&](Axis a) { return a.extent.isFunctionOfDim(axis); }) &&
         llvm::all_of(spec.getAccesses(), [&](const Access *access) {
           return !dependsOn(access->view, axis) ||
                  std::isfinite(getDistance(spec, *access, axis));
         });
}

/// Whether the products are a batch of vectors with nothing contiguous to sum
/// along, as in depthwise convolution. Tiles of those would be all padding.
static bool isDegenerate(const KernelSpec &spec) {
  if (spec.schedule.fixesMatmulTiling() || spec.hasGroups())
    return false;
  constexpr double kLongRun = 8;
  auto sumsAlongMemory = [&](unsigned axis) {
    return estimate(spec.axes[axis].extent) >= kLongRun &&
           llvm::any_of(spec.operands, [&](const Access &operand) {
             return getDistance(spec, operand, axis) == 1;
           });
  };
  return (spec.getAxes(M).empty() || spec.getAxes(N).empty()) &&
         llvm::any_of(spec.getAxes(Batch),
                      [&](unsigned a) { return isPlainBatch(spec, a); }) &&
         llvm::none_of(spec.getAxes(K), sumsAlongMemory);
}

/// Puts the fastest axis along the columns of the tile and the rest of the
/// result along its rows.
static void arrangeSimt(KernelSpec &spec) {
  for (auto [position, axis] : llvm::enumerate(spec.axes)) {
    if (axis.kind == K)
      axis.kind = Step;
    else if (axis.kind == N || isPlainBatch(spec, position))
      axis.kind = M;
  }
  sortAxesAs(spec, M,
             !spec.hasAccumulator() ? spec.getOutput()
                                    : getGatheredOperand(spec));
  mergeAxes(spec, M);
  if (SmallVector<unsigned> axes = spec.getAxes(M); !axes.empty())
    spec.axes[axes.back()].kind = N;
  // An input that runs along another axis has that next.
  if (spec.hasAccumulator() || spec.hasFolds)
    return;
  for (const Access &input : spec.inputs)
    if (!input.isIota() && isFastest(spec, input, M) &&
        !spec.getSide(input, N).isBroadcast)
      return sortAxesAs(spec, M, input);
}

/// An axis of each of `kinds` must remain, if only of extent 1.
static void keepKinds(KernelSpec &spec, ArrayRef<AxisKind> kinds) {
  for (AxisKind kind : kinds)
    if (spec.getAxes(kind).empty())
      spec.addAxis(kind, getAffineConstantExpr(1, spec.context));
}

static void arrangeReduction(KernelSpec &spec) {
  for (AxisKind kind : {M, K}) {
    sortAxesAs(spec, kind, spec.getDominantAccess());
    mergeAxes(spec, kind);
  }
  if (gainsByPeeling(spec))
    setPeeled(spec, true);
}

//===----------------------------------------------------------------------===//
// Matmuls of tiles
//===----------------------------------------------------------------------===//

/// Whether tiles that stay within `axis` waste little of each step.
static bool fillsTiles(const KernelSpec &spec, unsigned axis) {
  AffineExpr extent = spec.axes[axis].extent;
  int bytes = std::min(spec.operands[0].getElementBytes(),
                       spec.operands[1].getElementBytes());
  if (std::optional<int64_t> known = getConstant(extent))
    return *known * bytes % 64 == 0 || *known * bytes >= 256;
  return extent.getLargestKnownDivisor() * bytes >= Target::kAccessBytes;
}

static void arrangeSum(KernelSpec &spec) {
  const Access &gathered = getGatheredOperand(spec);
  const Access &other = spec.operands[&gathered == &spec.operands[0]];
  bool followsOther = !isFastest(spec, gathered, K) &&
                      !isBounded(gathered.view) && isFastest(spec, other, K);
  sortAxesAs(spec, K, followsOther ? other : gathered);

  // If k does not run through the gathered operand's memory anyway, an axis
  // without bounds spares the lanes from following the windows, unless that
  // would cost the other operand its wide loads.
  constexpr int kLongRun = 16;
  bool runsThroughOther =
      spec.getSide(other, K).isContiguous && isFastest(spec, gathered, N) &&
      estimate(spec.getSide(other, K).parts.back().extent) >= kLongRun;
  if (isBounded(gathered.view) && !isFastest(spec, gathered, K) &&
      !runsThroughOther) {
    constexpr double kMaxStrideBytes = 1 << 21;
    sortAxes(spec, K, [&](unsigned axis) {
      return isBounded(gathered.view, axis) || !fillsTiles(spec, axis) ||
             getDistance(spec, gathered, axis) * gathered.getElementBytes() >
                 kMaxStrideBytes;
    });
  }
  mergeAxes(spec, K);

  // Slower axes become steps, unless the fastest alone is too short for a tile.
  SmallVector<unsigned> axes = spec.getAxes(K);
  keepKinds(spec, K);
  // Blocks that only a prologue tells apart are no reason for steps.
  bool isFlat = llvm::all_of(spec.operands, [&](const Access &operand) {
    return spec.getSide(operand, K).parts.size() == 1;
  });
  if (!isFlat && fillsTiles(spec, axes.back()))
    for (unsigned axis : llvm::drop_end(axes))
      spec.axes[axis].kind = Step;
}

void kernel::arrangeAxes(KernelSpec &spec, bool forceSimt) {
  bool isSimt = forceSimt || spec.isSimt();
  simplifyAxes(spec);
  if (spec.isRowReduction())
    return arrangeReduction(spec);
  if (isSimt || !spec.hasAccumulator() || isDegenerate(spec))
    return arrangeSimt(spec);

  for (auto [operand, kind] :
       llvm::zip_equal(spec.operands, std::array{M, N})) {
    sortAxesAs(spec, kind,
               isFastest(spec, operand, kind) ? operand : spec.getOutput());
    mergeAxes(spec, kind);
  }
  arrangeSum(spec);
}

View kernel::getPackedView(const KernelSpec &spec, ArrayRef<unsigned> axes) {
  View view;
  AffineExpr stride = getAffineConstantExpr(1, spec.context);
  for (unsigned axis : llvm::reverse(axes)) {
    view.insert(view.begin(),
                {getAffineDimExpr(axis, spec.context), {}, stride});
    stride = multiply(stride, spec.axes[axis].extent);
  }
  return view;
}

View kernel::getPartialSumsView(const KernelSpec &spec) {
  bool isRowMajor = spec.getFastSide(spec.getOutput()) == 1;
  SmallVector<unsigned> axes;
  for (AxisKind kind : {Split, Batch, isRowMajor ? M : N, isRowMajor ? N : M})
    axes.append(spec.getAxes(kind));
  return getPackedView(spec, axes);
}

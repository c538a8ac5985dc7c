//===- Arrangement.cpp - The order and kinds of axes ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"

#include "CK/Dialect/Tile/Utils/Peeling.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

/// The guessed distance between neighbours along `axis`. An axis that a view
/// ignores counts as its slowest.
static double getDistance(const Contraction &contraction, const Access &access,
                          unsigned axis) {
  bool isLinear = llvm::all_of(access.view, [&](const Coordinate &coordinate) {
    return bool(getCoefficient(coordinate.index, axis));
  });
  double distance =
      isLinear ? estimate(getStride(access.view, axis, contraction.context))
               : 0;
  return distance == 0 ? INFINITY : std::abs(distance);
}

/// The axis with the closest neighbours. A tap ties with the position that it
/// is added to, and loses.
static std::optional<unsigned> getFastestAxis(const Contraction &contraction,
                                              const Access &access) {
  auto getKey = [&](unsigned axis) {
    return std::pair(getDistance(contraction, access, axis),
                     -estimate(contraction.axes[axis].extent));
  };
  if (contraction.axes.empty())
    return std::nullopt;
  return std::ranges::min(
      llvm::to_vector(llvm::seq<unsigned>(contraction.axes.size())), {},
      getKey);
}

static bool isFastest(const Contraction &contraction, const Access &access,
                      AxisKind kind) {
  std::optional<unsigned> axis = getFastestAxis(contraction, access);
  return axis && contraction.axes[*axis].kind == kind;
}

/// The factor that gathers through windows, which is the costlier one to load.
static const Access &getGatheredFactor(const Contraction &contraction) {
  auto hasWindows = [](const Access &factor) {
    return llvm::any_of(factor.view, [](const Coordinate &coordinate) {
      return coordinate.bound || !isa<AffineDimExpr>(coordinate.index);
    });
  };
  return contraction.factors[hasWindows(contraction.factors.back()) &&
                             !hasWindows(contraction.factors.front())];
}

//===----------------------------------------------------------------------===//
// Simplification
//===----------------------------------------------------------------------===//

static void dropUnitAxes(Contraction &contraction) {
  // Dropping a batch axis can leave a step with the extent 1.
  for (size_t count = -1; count != contraction.axes.size();) {
    count = contraction.axes.size();
    contraction.keepAxes(
        llvm::filter_to_vector(llvm::seq<unsigned>(count), [&](unsigned axis) {
          return contraction.axes[axis].extent != 1;
        }));
  }
}

std::optional<std::pair<double, double>>
tile::getRange(const Contraction &contraction, AffineExpr index) {
  std::optional<int64_t> start = getConstant(
      dropAxes(index, contraction.axes, [](const Axis &) { return true; }));
  if (!start)
    return std::nullopt;
  double low = *start, high = *start;
  for (auto [position, axis] : llvm::enumerate(contraction.axes)) {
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

static bool staysWithinBound(const Contraction &contraction,
                             const Coordinate &coordinate) {
  std::optional<int64_t> bound = getConstant(coordinate.bound);
  auto range = getRange(contraction, coordinate.index);
  return bound && range && range->first >= 0 && range->second < *bound;
}

static void dropNeedlessBounds(Contraction &contraction) {
  for (Access *access : contraction.getAccesses())
    for (Coordinate &coordinate : access->view)
      if (coordinate.bound && staysWithinBound(contraction, coordinate))
        coordinate.bound = {};
}

static bool canMergeEverywhere(const Contraction &contraction, unsigned outer,
                               unsigned inner) {
  return llvm::all_of(contraction.getAccesses(), [&](const Access *access) {
    return canMerge(contraction.axes, access->view, outer, inner);
  });
}

static void mergeAxes(Contraction &contraction, AxisKind kind) {
  SmallVector<unsigned> axes = contraction.getAxes(kind);
  for (auto [outer, inner] :
       llvm::zip(axes, llvm::drop_begin(axes, !axes.empty()))) {
    if (!canMergeEverywhere(contraction, outer, inner))
      continue;
    AffineExpr &extent = contraction.axes[outer].extent;
    contraction.axes[inner].extent =
        multiply(extent, contraction.axes[inner].extent);
    extent = getAffineConstantExpr(1, contraction.context);
  }
  dropUnitAxes(contraction);
}

/// Moves the axes of `kind` to the end, from the largest key to the smallest.
template <typename GetKey>
static void sortAxes(Contraction &contraction, AxisKind kind, GetKey getKey) {
  auto order = llvm::filter_to_vector(
      llvm::seq<unsigned>(contraction.axes.size()),
      [&](unsigned axis) { return contraction.axes[axis].kind != kind; });
  SmallVector<unsigned> ofKind = contraction.getAxes(kind);
  llvm::sort(ofKind, [&](unsigned l, unsigned r) {
    return std::pair(getKey(r), l) < std::pair(getKey(l), r);
  });
  order.append(ofKind);
  contraction.keepAxes(order);
}

static void sortAxesAs(Contraction &contraction, AxisKind kind,
                       const Access &leader) {
  sortAxes(contraction, kind, [&](unsigned axis) {
    return std::pair(getDistance(contraction, leader, axis),
                     -estimate(contraction.axes[axis].extent));
  });
}

//===----------------------------------------------------------------------===//
// Direct contractions
//===----------------------------------------------------------------------===//

/// Whether `axis` is a batch axis that could as well run along a tile.
static bool isPlainBatch(const Contraction &contraction, unsigned axis) {
  return contraction.axes[axis].kind == Batch &&
         llvm::none_of(
             contraction.axes,
             [&](Axis a) { return a.extent.isFunctionOfDim(axis); }) &&
         llvm::all_of(contraction.getAccesses(), [&](const Access *access) {
           return !dependsOn(access->view, axis) ||
                  std::isfinite(getDistance(contraction, *access, axis));
         });
}

/// Whether the products are a batch of vectors with nothing contiguous to sum
/// along, as in depthwise convolution. Tiles of those would be all padding.
static bool isDegenerate(const Contraction &contraction) {
  if (contraction.schedule.fixesProduct() || contraction.hasGroups())
    return false;
  constexpr double kLongRun = 8;
  auto sumsAlongMemory = [&](unsigned axis) {
    return estimate(contraction.axes[axis].extent) >= kLongRun &&
           llvm::any_of(contraction.factors, [&](const Access &factor) {
             return getDistance(contraction, factor, axis) == 1;
           });
  };
  return (contraction.getAxes(M).empty() || contraction.getAxes(N).empty()) &&
         llvm::any_of(
             contraction.getAxes(Batch),
             [&](unsigned a) { return isPlainBatch(contraction, a); }) &&
         llvm::none_of(contraction.getAxes(K), sumsAlongMemory);
}

/// Puts the fastest axis along the columns of the tile and the rest of the
/// result along its rows.
static void arrangeDirect(Contraction &contraction) {
  for (auto [position, axis] : llvm::enumerate(contraction.axes)) {
    if (axis.kind == K)
      axis.kind = Step;
    else if (axis.kind == N || isPlainBatch(contraction, position))
      axis.kind = M;
  }
  sortAxesAs(contraction, M,
             contraction.factors.empty() ? contraction.getOutput()
                                         : getGatheredFactor(contraction));
  mergeAxes(contraction, M);
  if (SmallVector<unsigned> axes = contraction.getAxes(M); !axes.empty())
    contraction.axes[axes.back()].kind = N;
  // An input that runs along another axis has that next.
  if (!contraction.factors.empty() || contraction.hasFolds)
    return;
  for (const Access &input : contraction.inputs)
    if (!input.isCounting() && isFastest(contraction, input, M) &&
        !contraction.getSide(input, N).isBroadcast)
      return sortAxesAs(contraction, M, input);
}

/// An axis of each of `kinds` must remain, if only of extent 1.
static void keepKinds(Contraction &contraction, ArrayRef<AxisKind> kinds) {
  for (AxisKind kind : kinds)
    if (contraction.getAxes(kind).empty())
      contraction.addAxis(kind, getAffineConstantExpr(1, contraction.context));
}

static void arrangeReduction(Contraction &contraction) {
  for (AxisKind kind : {M, K}) {
    sortAxesAs(contraction, kind, contraction.getLeader());
    mergeAxes(contraction, kind);
  }
  if (gainsByPeeling(contraction))
    setPeeled(contraction, true);
}

//===----------------------------------------------------------------------===//
// Products of tiles
//===----------------------------------------------------------------------===//

/// Whether tiles that stay within `axis` waste little of each step.
static bool fillsTiles(const Contraction &contraction, unsigned axis) {
  AffineExpr extent = contraction.axes[axis].extent;
  int bytes = std::min(contraction.factors[0].getElementBytes(),
                       contraction.factors[1].getElementBytes());
  if (std::optional<int64_t> known = getConstant(extent))
    return *known * bytes % 64 == 0 || *known * bytes >= 256;
  return extent.getLargestKnownDivisor() * bytes >= Target::kAccessBytes;
}

static void arrangeSum(Contraction &contraction) {
  const Access &gathered = getGatheredFactor(contraction);
  const Access &other =
      contraction.factors[&gathered == &contraction.factors[0]];
  bool followsOther = !isFastest(contraction, gathered, K) &&
                      !isBounded(gathered.view) &&
                      isFastest(contraction, other, K);
  sortAxesAs(contraction, K, followsOther ? other : gathered);

  // If k does not run through the gathered factor's memory anyway, an axis
  // without bounds spares the lanes from following the windows.
  if (isBounded(gathered.view) && !isFastest(contraction, gathered, K)) {
    constexpr double kMaxStrideBytes = 1 << 21;
    sortAxes(contraction, K, [&](unsigned axis) {
      return isBounded(gathered.view, axis) || !fillsTiles(contraction, axis) ||
             getDistance(contraction, gathered, axis) *
                     gathered.getElementBytes() >
                 kMaxStrideBytes;
    });
  }
  mergeAxes(contraction, K);

  // Slower axes become steps, unless the fastest alone is too short for a tile.
  SmallVector<unsigned> axes = contraction.getAxes(K);
  keepKinds(contraction, K);
  // Blocks that only a prologue tells apart are no reason for steps.
  bool isFlat = llvm::all_of(contraction.factors, [&](const Access &factor) {
    return contraction.getSide(factor, K).parts.size() == 1;
  });
  if (!isFlat && fillsTiles(contraction, axes.back()))
    for (unsigned axis : llvm::drop_end(axes))
      contraction.axes[axis].kind = Step;
}

void tile::arrangeAxes(Contraction &contraction, bool forceDirect) {
  bool isDirect = forceDirect || contraction.isDirect();
  dropUnitAxes(contraction);
  dropNeedlessBounds(contraction);
  if (contraction.isReduction())
    return arrangeReduction(contraction);
  if (contraction.isAttention()) {
    sortAxesAs(contraction, M, contraction.factors[0]);
    mergeAxes(contraction, M);
    return keepKinds(contraction, {Step, K});
  }
  if (isDirect || contraction.factors.empty() || isDegenerate(contraction))
    return arrangeDirect(contraction);

  for (auto [factor, kind] :
       llvm::zip_equal(contraction.factors, std::array{M, N})) {
    sortAxesAs(contraction, kind,
               isFastest(contraction, factor, kind) ? factor
                                                    : contraction.getOutput());
    mergeAxes(contraction, kind);
  }
  arrangeSum(contraction);
}

View tile::getPartialSumsView(const Contraction &contraction) {
  bool isRowMajor = contraction.getFastSide(contraction.getOutput()) == 1;
  View view;
  AffineExpr stride = getAffineConstantExpr(1, contraction.context);
  for (AxisKind kind : {isRowMajor ? N : M, isRowMajor ? M : N, Batch, Split}) {
    SmallVector<unsigned> axes = contraction.getAxes(kind);
    for (unsigned axis : llvm::reverse(axes)) {
      view.insert(view.begin(),
                  {getAffineDimExpr(axis, contraction.context), {}, stride});
      stride = multiply(stride, contraction.axes[axis].extent);
    }
  }
  return view;
}

//===- TmaView.cpp - Views that TMA can load ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/TmaView.h"

#include "CK/Hardware/Targets.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

constexpr int kMaxWindowStep = 8;
/// The bits of a corner and of a tap, by the number of windows.
constexpr int kWindowBits[] = {0, 16, 8, 5};

static AffineExpr getUniformPart(const KernelSpec &spec, AffineExpr index) {
  return dropAxes(index, spec.axes,
                  [](const Axis &axis) { return !axis.isUniform(); });
}

static std::optional<TmaView> getMatrix(const KernelSpec &spec,
                                        const Access &operand, int width) {
  int fastSide = spec.getFastSide(operand);
  std::array<AxisKind, 2> sides = spec.getSides(operand);
  if (!isMatrix(spec.axes, operand.view, sides[fastSide], sides[1 - fastSide]))
    return std::nullopt;
  auto constant = [&](int value) {
    return getAffineConstantExpr(value, spec.context);
  };
  TmaView view = {{}, {}, constant(0)};
  for (int position : {fastSide, 1 - fastSide}) {
    Side side = spec.getSide(operand, sides[position]);
    if (side.parts.empty())
      view.dimensions.push_back({constant(1), constant(width)});
    else
      view.dimensions.push_back({side.parts[0].extent, side.parts[0].stride});
  }
  for (const Coordinate &coordinate : operand.view)
    view.offset = view.offset + multiply(getUniformPart(spec, coordinate.index),
                                         coordinate.stride);
  return view;
}

/// Widens `range` by the values of `expr` along the uniform axes from `first`
/// on, given those before at `point`. Fails unless they are few and constant.
static LogicalResult findRange(ArrayRef<Axis> axes, AffineExpr expr,
                               SmallVectorImpl<AffineExpr> &point,
                               std::pair<int64_t, int64_t> &range) {
  constexpr int64_t kMaxExtent = 32;
  std::optional<unsigned> next;
  for (AxisKind kind : {AxisKind::Step, AxisKind::Batch})
    for (auto [position, axis] : llvm::enumerate(axes))
      if (axis.kind == kind && expr.isFunctionOfDim(position))
        next = position;
  if (!next) {
    std::optional<int64_t> value = getConstant(expr);
    if (value)
      range = {std::min(range.first, *value), std::max(range.second, *value)};
    return success(value.has_value());
  }
  std::optional<int64_t> extent =
      getConstant(axes[*next].extent.replaceDims(point));
  if (!extent || *extent > kMaxExtent)
    return failure();
  MLIRContext *context = expr.getContext();
  for (int64_t value = 0; value < *extent; ++value) {
    point[*next] = getAffineConstantExpr(value, context);
    if (failed(findRange(
            axes, expr.replace(getAffineDimExpr(*next, context), point[*next]),
            point, range)))
      return failure();
  }
  point[*next] = getAffineConstantExpr(0, context);
  return success();
}

/// Adds the dimension of `coordinate`, along which `axis` moves a window, and
/// returns the largest tap.
static std::optional<int64_t> addWindow(TmaView &view, const KernelSpec &spec,
                                        const Coordinate &coordinate,
                                        unsigned axis) {
  std::optional<int64_t> count = getConstant(spec.axes[axis].extent);
  int64_t step =
      getConstant(getCoefficient(coordinate.index, axis)).value_or(0);
  AffineExpr shift = getUniformPart(spec, coordinate.index);
  SmallVector<AffineExpr> point(spec.axes.size(),
                                getAffineConstantExpr(0, spec.context));
  std::pair<int64_t, int64_t> range = {INT64_MAX, INT64_MIN};
  if (!count || step < 1 || step > kMaxWindowStep ||
      failed(findRange(spec.axes, shift, point, range)) ||
      range.first > range.second)
    return std::nullopt;
  auto [lower, highest] = range;
  int64_t last = (*count - 1) * step;
  std::optional<int64_t> extent =
      coordinate.bound ? getConstant(coordinate.bound) : last + highest + 1;
  if (!extent || *extent < 1)
    return std::nullopt;
  view.dimensions.push_back(
      {getAffineConstantExpr(*extent, spec.context), coordinate.stride});
  view.windows.push_back({axis, int(step), int(lower),
                          int(lower + last - (*extent - 1)), shift - lower});
  return highest - lower;
}

static std::optional<TmaView> getPixels(const KernelSpec &spec,
                                        const Access &operand, int width) {
  Side channels = spec.getSide(operand, AxisKind::K);
  SmallVector<unsigned> axes = spec.getAxes(spec.getSides(operand)[0]);
  // Each coordinate must belong to one of these axes, or to the channels.
  if (channels.parts.size() != 1 || !channels.isContiguous ||
      operand.view.size() != axes.size() + 1)
    return std::nullopt;
  const Coordinate *taken = nullptr;
  SmallVector<const Coordinate *> coordinates;
  axes.push_back(channels.parts[0].axis);
  for (unsigned axis : axes) {
    taken = llvm::find_if(operand.view, [&](const Coordinate &coordinate) {
      return coordinate.index.isFunctionOfDim(axis);
    });
    if (taken == operand.view.end() || llvm::is_contained(coordinates, taken))
      return std::nullopt;
    coordinates.push_back(taken);
  }
  if (!isa<AffineDimExpr>(taken->index))
    return std::nullopt;

  TmaView view = {{{channels.parts[0].extent, taken->stride}}, {}, {}};
  bool hasImages = axes.size() > 2 && !coordinates.front()->bound &&
                   isa<AffineDimExpr>(coordinates.front()->index);
  int64_t largestTap = 0;
  for (size_t i :
       llvm::reverse(llvm::seq<size_t>(hasImages, axes.size() - 1))) {
    std::optional<int64_t> tap =
        addWindow(view, spec, *coordinates[i], axes[i]);
    if (!tap)
      return std::nullopt;
    largestTap = std::max(largestTap, *tap);
  }
  if (view.windows.empty() || view.windows.size() >= std::size(kWindowBits))
    return std::nullopt;
  int bits = kWindowBits[view.windows.size()];
  if (!llvm::isUIntN(bits, largestTap) ||
      llvm::any_of(view.windows, [&](const TmaView::Window &window) {
        return !llvm::isIntN(bits, window.lower) ||
               !llvm::isIntN(bits, window.upper);
      }))
    return std::nullopt;
  if (hasImages)
    view.dimensions.push_back(
        {spec.axes[axes.front()].extent, coordinates.front()->stride});
  else
    view.dimensions.push_back({getAffineConstantExpr(1, spec.context),
                               getAffineConstantExpr(width, spec.context)});
  return view;
}

std::optional<TmaView> TmaView::get(const KernelSpec &spec,
                                    const Access &operand) {
  int width = spec.getWidest(operand);
  if (spec.has64BitOffsets ||
      width * operand.getElementBytes() != Target::kAccessBytes)
    return std::nullopt;
  if (std::optional<TmaView> view = getMatrix(spec, operand, width))
    return view;
  return getPixels(spec, operand, width);
}

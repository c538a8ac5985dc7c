//===- Repack.cpp - Padding a few channels --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// With three channels no access is wider than an element, and every element is
// read once for each tap. Copying both factors first, with a fourth channel of
// zeros and with their padding written out, leaves long runs without masks.
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

/// The k axis that is the last coordinate of both factors, if it is short and
/// of a length that no wide access divides.
static std::optional<unsigned> findChannels(const Contraction &contraction) {
  AffineExpr channels;
  for (const Access &factor : contraction.factors) {
    if (factor.view.empty() || factor.view.back().stride != 1)
      return std::nullopt;
    auto last = dyn_cast<AffineDimExpr>(factor.view.back().index);
    if (!last || (channels && channels != last))
      return std::nullopt;
    channels = last;
  }
  Axis axis = contraction.axes[cast<AffineDimExpr>(channels).getPosition()];
  int64_t count = getConstant(axis.extent).value_or(0);
  if (axis.kind != K || count < 3 || llvm::isPowerOf2_64(count) ||
      count * contraction.factors[0].getElementBytes() > Target::kAccessBytes)
    return std::nullopt;
  return cast<AffineDimExpr>(channels).getPosition();
}

/// A copy of all that `factor` touches into a packed tensor, with `channels` of
/// them last, and the view by which `product` would read that.
static std::pair<Contraction, View>
planCopy(const Contraction &product, const Access &factor, int64_t channels) {
  Contraction copy(product.context);
  copy.condition = product.condition;
  copy.symbols = product.symbols;
  copy.inputs = {factor};
  copy.outputs.emplace_back();
  View repacked;
  auto constant = [&](int64_t value) {
    return getAffineConstantExpr(value, product.context);
  };
  for (Coordinate &coordinate : copy.inputs.front().view) {
    auto [low, high] =
        std::pair<int64_t, int64_t>(*getRange(product, coordinate.index));
    int64_t extent = high - low + 1;
    if (&coordinate == &copy.inputs.front().view.back())
      coordinate.bound = constant(std::exchange(extent, channels));
    // An even length keeps rows aligned to two pixels.
    else if (&coordinate + 1 == &copy.inputs.front().view.back() &&
             coordinate.bound)
      extent = llvm::alignTo(extent, 2);
    repacked.push_back({coordinate.index - low, {}, constant(1)});
    AffineExpr axis = copy.addAxis(M, constant(extent));
    coordinate.index = axis + low;
    copy.getOutput().view.push_back({axis, {}, constant(1)});
    for (View *view : {&repacked, &copy.getOutput().view})
      for (Coordinate &slower : llvm::drop_end(*view))
        slower.stride = slower.stride * extent;
  }
  return {copy, repacked};
}

SmallVector<Contraction, 2> tile::padChannels(Contraction &product,
                                              ImplicitLocOpBuilder &b) {
  // The copies must be small beside the loads that they widen, and those must
  // be worth two more launches.
  constexpr double kMinReuse = 4, kMinLoads = 1 << 25;
  std::optional<unsigned> axis =
      product.isDirect() || product.factors.size() != 2 ||
              !product.zeroPoints.empty() || product.hasGroups() ||
              product.hasPrologue()
          ? std::nullopt
          : findChannels(product);
  if (!axis || llvm::any_of(product.factors, [&](const Access &factor) {
        return llvm::any_of(factor.view, [&](const Coordinate &coordinate) {
          auto range = getRange(product, coordinate.index);
          return !range || range->second - range->first >= INT32_MAX;
        });
      }))
    return {};

  AffineExpr &extent = product.axes[*axis].extent;
  int64_t channels = llvm::PowerOf2Ceil(*getConstant(extent));
  SmallVector<Contraction, 2> copies;
  SmallVector<View, 2> views;
  double copied = 0;
  for (const Access &factor : product.factors) {
    auto [copy, view] = planCopy(product, factor, channels);
    copied += estimate(copy.getExtent(M));
    copies.push_back(copy);
    views.push_back(view);
  }
  double loads = estimate(product.getExtent(Batch)) *
                 estimate(product.getExtent(M)) *
                 estimate(product.getExtent(K));
  if (loads < std::max(kMinLoads, kMinReuse * copied))
    return {};

  extent = getAffineConstantExpr(channels, product.context);
  for (auto [factor, copy, view] :
       llvm::zip_equal(product.factors, copies, views)) {
    copy.getOutput().source =
        plan::AllocOp::create(b, factor.source.getType(),
                              copy.evaluate(b, copy.getExtent(M)).getIndex(b));
    factor = {copy.getOutput().source, view};
  }
  return copies;
}

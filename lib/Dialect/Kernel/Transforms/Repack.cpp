//===- Repack.cpp - Padding a few channels --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// With three channels no access is wider than an element, and every element is
// read once for each tap. Copying both operands first, with a fourth channel of
// zeros and with their padding written out, leaves long runs without masks.
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

/// The k axis that is the last coordinate of both operands, if it is short and
/// of a length that no wide access divides.
static std::optional<unsigned> findChannels(const KernelSpec &spec) {
  AffineExpr channels;
  for (const Access &operand : spec.operands) {
    if (operand.view.empty() || operand.view.back().stride != 1)
      return std::nullopt;
    auto last = dyn_cast<AffineDimExpr>(operand.view.back().index);
    if (!last || (channels && channels != last))
      return std::nullopt;
    channels = last;
  }
  Axis axis = spec.axes[cast<AffineDimExpr>(channels).getPosition()];
  int64_t count = getConstant(axis.extent).value_or(0);
  if (axis.kind != K || count < 3 || llvm::isPowerOf2_64(count) ||
      count * spec.operands[0].getElementBytes() > Target::kAccessBytes)
    return std::nullopt;
  return cast<AffineDimExpr>(channels).getPosition();
}

/// A copy of all that `operand` touches into a packed tensor, with `channels`
/// of them last, and the view by which `matmul` would read that.
static std::pair<KernelSpec, View>
planCopy(const KernelSpec &matmul, const Access &operand, int64_t channels) {
  KernelSpec copy(matmul.context);
  copy.condition = matmul.condition;
  copy.symbols = matmul.symbols;
  copy.inputs = {operand};
  copy.outputs.emplace_back();
  View repacked;
  auto constant = [&](int64_t value) {
    return getAffineConstantExpr(value, matmul.context);
  };
  for (Coordinate &coordinate : copy.inputs.front().view) {
    auto [low, high] =
        std::pair<int64_t, int64_t>(*getRange(matmul, coordinate.index));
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

SmallVector<KernelSpec, 2> kernel::padChannels(KernelSpec &matmul,
                                               ImplicitLocOpBuilder &b) {
  // The copies must be small beside the loads that they widen, and those must
  // be worth two more launches.
  constexpr double kMinReuse = 4, kMinLoads = 1 << 25;
  std::optional<unsigned> axis =
      matmul.isSimt() || matmul.opKind != OpKind::Matmul ||
              !matmul.zeroPoints.empty() || matmul.hasGroups() ||
              matmul.hasPrologue()
          ? std::nullopt
          : findChannels(matmul);
  if (!axis || llvm::any_of(matmul.operands, [&](const Access &operand) {
        return llvm::any_of(operand.view, [&](const Coordinate &coordinate) {
          auto range = getRange(matmul, coordinate.index);
          return !range || range->second - range->first >= INT32_MAX;
        });
      }))
    return {};

  AffineExpr &extent = matmul.axes[*axis].extent;
  int64_t channels = llvm::PowerOf2Ceil(*getConstant(extent));
  SmallVector<KernelSpec, 2> copies;
  SmallVector<View, 2> views;
  double copied = 0;
  for (const Access &operand : matmul.operands) {
    auto [copy, view] = planCopy(matmul, operand, channels);
    copied += estimate(copy.getExtent(M));
    copies.push_back(copy);
    views.push_back(view);
  }
  double loads = estimate(matmul.getExtent(Batch)) *
                 estimate(matmul.getExtent(M)) * estimate(matmul.getExtent(K));
  if (loads < std::max(kMinLoads, kMinReuse * copied))
    return {};

  extent = getAffineConstantExpr(channels, matmul.context);
  for (auto [operand, copy, view] :
       llvm::zip_equal(matmul.operands, copies, views)) {
    copy.getOutput().source =
        plan::AllocOp::create(b, operand.source.getType(),
                              copy.evaluate(b, copy.getExtent(M)).getIndex(b));
    operand = {copy.getOutput().source, view};
  }
  return copies;
}

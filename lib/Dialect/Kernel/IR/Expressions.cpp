//===- Expressions.cpp - Reasoning about views ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/IR/Expressions.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

std::optional<int64_t> kernel::getConstant(AffineExpr expr) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  return std::nullopt;
}

static void collectFactors(AffineExpr expr, SmallVector<AffineExpr> &factors) {
  if (expr.getKind() != AffineExprKind::Mul)
    return factors.push_back(expr);
  collectFactors(cast<AffineBinaryOpExpr>(expr).getLHS(), factors);
  collectFactors(cast<AffineBinaryOpExpr>(expr).getRHS(), factors);
}

AffineExpr kernel::multiply(AffineExpr lhs, AffineExpr rhs) {
  SmallVector<AffineExpr> factors;
  collectFactors(lhs, factors);
  collectFactors(rhs, factors);
  auto getRank = [](AffineExpr factor) -> int64_t {
    if (auto symbol = dyn_cast<AffineSymbolExpr>(factor))
      return symbol.getPosition();
    return isa<AffineConstantExpr>(factor) ? INT64_MAX : -1;
  };
  std::ranges::sort(factors, {}, getRank);
  return std::accumulate(factors.begin() + 1, factors.end(), factors.front(),
                         std::multiplies<>());
}

double kernel::estimate(AffineExpr expr, double symbol) {
  if (std::optional<int64_t> constant = getConstant(expr))
    return *constant;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return isa<AffineSymbolExpr>(expr) ? symbol : 0;
  double lhs = estimate(binary.getLHS(), symbol);
  double rhs = estimate(binary.getRHS(), symbol);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::Mod:
    return std::fmod(lhs, std::max(rhs, 1.0));
  case AffineExprKind::FloorDiv:
    return std::floor(lhs / std::max(rhs, 1.0));
  default:
    return std::ceil(lhs / std::max(rhs, 1.0));
  }
}

AffineExpr kernel::dropAxes(AffineExpr expr, ArrayRef<Axis> axes,
                            function_ref<bool(const Axis &)> isDropped) {
  SmallVector<AffineExpr> replacements;
  for (auto [position, axis] : llvm::enumerate(axes))
    replacements.push_back(isDropped(axis)
                               ? getAffineConstantExpr(0, expr.getContext())
                               : getAffineDimExpr(position, expr.getContext()));
  return expr.replaceDims(replacements);
}

AffineExpr kernel::getCoefficient(AffineExpr expr, unsigned axis) {
  if (!expr.isFunctionOfDim(axis) || isa<AffineDimExpr>(expr))
    return getAffineConstantExpr(expr.isFunctionOfDim(axis), expr.getContext());
  AffineExpr lhs = cast<AffineBinaryOpExpr>(expr).getLHS();
  AffineExpr rhs = cast<AffineBinaryOpExpr>(expr).getRHS();
  if (!lhs.isFunctionOfDim(axis))
    std::swap(lhs, rhs);
  AffineExpr left = getCoefficient(lhs, axis),
             right = getCoefficient(rhs, axis);
  if (left && right && expr.getKind() == AffineExprKind::Add)
    return left + right;
  if (left && expr.getKind() == AffineExprKind::Mul &&
      rhs.isSymbolicOrConstant())
    return multiply(left, rhs);
  return {};
}

bool kernel::dependsOn(ArrayRef<Coordinate> view, unsigned axis) {
  return llvm::any_of(view, [&](const Coordinate &coordinate) {
    return coordinate.index.isFunctionOfDim(axis);
  });
}

bool kernel::isBounded(ArrayRef<Coordinate> view, unsigned axis) {
  return llvm::any_of(view, [&](const Coordinate &coordinate) {
    return coordinate.bound && coordinate.index.isFunctionOfDim(axis);
  });
}

bool kernel::isBounded(ArrayRef<Coordinate> view) {
  return llvm::any_of(view, [](const Coordinate &c) { return bool(c.bound); });
}

AffineExpr kernel::getStride(ArrayRef<Coordinate> view, unsigned axis,
                             MLIRContext *context) {
  AffineExpr stride = getAffineConstantExpr(0, context);
  for (const Coordinate &coordinate : view)
    stride = stride + multiply(getCoefficient(coordinate.index, axis),
                               coordinate.stride);
  return stride;
}

bool kernel::canMerge(ArrayRef<Axis> axes, ArrayRef<Coordinate> view,
                      unsigned outer, unsigned inner) {
  AffineExpr extent = axes[inner].extent;
  return !isBounded(view, outer) && !isBounded(view, inner) &&
         getStride(view, outer, extent.getContext()) ==
             multiply(getStride(view, inner, extent.getContext()), extent);
}

LogicalResult kernel::verifyView(ArrayRef<Axis> axes, ArrayRef<Coordinate> view,
                                 function_ref<InFlightDiagnostic()> emitError) {
  for (const Coordinate &coordinate : view) {
    std::optional<unsigned> culprit;
    coordinate.index.walk([&](AffineExpr part) {
      auto dim = dyn_cast<AffineDimExpr>(part);
      if (dim && (dim.getPosition() >= axes.size() ||
                  (axes[dim.getPosition()].kind != AxisKind::Batch &&
                   !getCoefficient(coordinate.index, dim.getPosition()))))
        culprit = dim.getPosition();
    });
    if (culprit)
      return emitError() << "d" << *culprit << " must be one of the "
                         << axes.size()
                         << " axes, and unless it is a batch, linear in a view";
  }
  return success();
}

Int kernel::evaluate(AffineExpr expr,
                     function_ref<std::optional<Int>(AffineExpr)> getLeaf) {
  if (std::optional<int64_t> constant = getConstant(expr))
    return *constant;
  if (std::optional<Int> leaf = getLeaf(expr))
    return *leaf;
  Int lhs = evaluate(cast<AffineBinaryOpExpr>(expr).getLHS(), getLeaf);
  Int rhs = evaluate(cast<AffineBinaryOpExpr>(expr).getRHS(), getLeaf);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::Mod:
    return lhs - floorDiv(lhs, rhs) * rhs;
  case AffineExprKind::FloorDiv:
    return floorDiv(lhs, rhs);
  default:
    return floorDiv(lhs + (rhs - 1), rhs);
  }
}

Side::Side(ArrayRef<Axis> axes, ArrayRef<Coordinate> view, AxisKind kind) {
  for (auto [position, axis] : llvm::enumerate(axes)) {
    if (axis.kind != kind)
      continue;
    Part part = {unsigned(position), axis.extent,
                 getStride(view, position, axis.extent.getContext())};
    if (!parts.empty() && canMerge(axes, view, parts.back().axis, position))
      part.extent = multiply(parts.pop_back_val().extent, part.extent);
    parts.push_back(part);
    isBroadcast &= !dependsOn(view, position);
  }
  isContiguous = !parts.empty() && parts.back().stride == 1 &&
                 !isBounded(view, parts.back().axis);
}

int Side::getAccessWidth(int limit, bool inBounds) const {
  if (!isContiguous)
    return 1;
  if (inBounds && parts.size() == 1)
    return limit;
  return std::gcd(limit, parts.back().extent.getLargestKnownDivisor());
}

double Side::estimateStride() const {
  double stride = parts.empty() ? 0 : std::abs(estimate(parts.back().stride));
  return stride == 0 ? INFINITY : stride;
}

bool kernel::isMatrix(ArrayRef<Axis> axes, ArrayRef<Coordinate> view,
                      AxisKind fast, AxisKind slow) {
  Side along(axes, view, fast);
  return !isBounded(view) && along.isContiguous && along.parts.size() == 1 &&
         Side(axes, view, slow).parts.size() <= 1;
}

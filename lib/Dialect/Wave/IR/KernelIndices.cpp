//===- KernelIndices.cpp - Index code in a kernel -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Wave/IR/KernelIndices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

KernelIndices::KernelIndices(ImplicitLocOpBuilder &b, plan::KernelOp kernel,
                             ValueRange symbols, Type type)
    : b(b), type(type), host(b), symbols(symbols) {
  host.setInsertionPoint(kernel);
}

Int KernelIndices::evaluateOnHost(AffineExpr expr) {
  return kernel::evaluate(expr, [&](AffineExpr part) -> std::optional<Int> {
    if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
      return Int(host, symbols[symbol.getPosition()]);
    return std::nullopt;
  });
}

Int KernelIndices::evaluate(AffineExpr expr, ArrayRef<Int> point,
                            Type resultType) {
  return kernel::evaluate(expr, [&](AffineExpr part) -> std::optional<Int> {
    if (part.isSymbolicOrConstant())
      return Int(b, evaluateOnHost(part).get(host, resultType));
    if (auto dim = dyn_cast<AffineDimExpr>(part))
      return point[dim.getPosition()].castTo(resultType);
    return std::nullopt;
  });
}

std::pair<Int, Int> KernelIndices::divide(Int dividend, AffineExpr divisor,
                                          ArrayRef<Int> point) {
  if (dividend.is(0))
    return {0, 0};
  Int value = evaluate(divisor, point);
  if (value.getConstant() || !divisor.isSymbolicOrConstant() ||
      !type.isInteger(32)) {
    value = max(value, 1);
    return {dividend / value, dividend % value};
  }

  auto magic =
      plan::MagicOp::create(host, evaluateOnHost(divisor).getIndex(host));
  Int high(b, arith::MulUIExtendedOp::create(b, dividend.get(b, type),
                                             magic.getMultiplier())
                  .getHigh());
  Int quotient = (high + dividend) >> Int(b, magic.getShift());
  return {quotient, dividend - quotient * value};
}

SmallVector<Int> KernelIndices::split(Int number, ArrayRef<AffineExpr> extents,
                                      ArrayRef<Int> point) {
  SmallVector<Int> digits(extents.size());
  if (digits.empty())
    return digits;
  for (size_t i = extents.size() - 1; i > 0; --i)
    std::tie(number, digits[i]) = divide(number, extents[i], point);
  digits.front() = number;
  return digits;
}

//===- ProblemSize.cpp - The size of a problem ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

constexpr double kLongSum = 8192;

/// The share of `access`'s points that are distinct elements.
static double getDistinctShare(const Contraction &contraction,
                               const Access &access) {
  double share = 1;
  for (const Coordinate &coordinate : access.view) {
    double points = 1, span = 1;
    for (auto [position, axis] : llvm::enumerate(contraction.axes)) {
      if (!coordinate.index.isFunctionOfDim(position))
        continue;
      double extent = std::max(estimate(axis.extent), 1.0);
      points *= extent;
      if (AffineExpr step = getCoefficient(coordinate.index, position))
        span += std::abs(estimate(step)) * (extent - 1);
    }
    share *= std::min(span / points, 1.0);
  }
  for (unsigned axis : contraction.getAxes(Batch))
    if (!dependsOn(access.view, axis))
      share /= std::max(estimate(contraction.axes[axis].extent), 1.0);
  return share;
}

ProblemSize::ProblemSize(const Contraction &contraction, double dynamicSide) {
  isStatic = true;
  auto guess = [&](AxisKind kind, double dynamic) {
    std::optional<int64_t> extent = getConstant(contraction.getExtent(kind));
    isStatic &= extent.has_value();
    return std::max<double>(extent.value_or(dynamic), 1);
  };
  batch = guess(Batch, 1);
  m = guess(M, dynamicSide);
  n = guess(N, dynamicSide);
  steps = guess(Step, 1);
  k = guess(K, kLongSum);
  // An extent that varies by batch is largest in the first, and by 1 at most.
  for (unsigned axis : contraction.getAxes(Step)) {
    AffineExpr extent = contraction.axes[axis].extent;
    if (double most = estimate(extent);
        !extent.isSymbolicOrConstant() && most > 1)
      steps *= (most - 0.5) / most;
  }

  resultBytes = batch * m * n * contraction.getOutput().getElementBytes();
  for (const Access &input : contraction.inputs)
    if (!contraction.getSide(input, M).isBroadcast &&
        !contraction.getSide(input, N).isBroadcast)
      resultBytes += batch * m * n * input.getElementBytes();
  for (auto [i, factor] : llvm::enumerate(contraction.factors))
    factorBytes[i] = batch * (i == 0 ? m : n) * steps * k *
                     factor.getElementBytes() *
                     getDistinctShare(contraction, factor);
}

double ProblemSize::countTiles(int tileM, int tileN) const {
  return batch * std::ceil(m / tileM) * std::ceil(n / tileN);
}

double ProblemSize::countSteps(int tileK) const {
  return steps * std::ceil(k / tileK);
}

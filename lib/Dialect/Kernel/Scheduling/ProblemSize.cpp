//===- ProblemSize.cpp - The size of a problem ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/CostModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

constexpr double kLongSum = 8192;

/// The share of `access`'s points that are distinct elements.
static double getDistinctShare(const KernelSpec &spec, const Access &access) {
  double share = 1;
  for (const Coordinate &coordinate : access.view) {
    double points = 1, span = 1;
    for (auto [position, axis] : llvm::enumerate(spec.axes)) {
      if (!coordinate.index.isFunctionOfDim(position))
        continue;
      double extent = std::max(estimate(axis.extent), 1.0);
      points *= extent;
      if (AffineExpr step = getCoefficient(coordinate.index, position))
        span += std::abs(estimate(step)) * (extent - 1);
    }
    share *= std::min(span / points, 1.0);
  }
  for (unsigned axis : spec.getAxes(Batch))
    if (!dependsOn(access.view, axis))
      share /= std::max(estimate(spec.axes[axis].extent), 1.0);
  return share;
}

ProblemSize::ProblemSize(const KernelSpec &spec, double dynamicSide) {
  isStatic = true;
  auto guess = [&](AxisKind kind, double dynamic) {
    std::optional<int64_t> extent = getConstant(spec.getExtent(kind));
    isStatic &= extent.has_value();
    return std::max<double>(extent.value_or(dynamic), 1);
  };
  batch = guess(Batch, 1);
  m = guess(M, dynamicSide);
  n = guess(N, dynamicSide);
  steps = guess(Step, 1);
  k = guess(K, kLongSum);
  // An extent that varies by batch is largest in the first, and by 1 at most.
  for (unsigned axis : spec.getAxes(Step)) {
    AffineExpr extent = spec.axes[axis].extent;
    if (double most = estimate(extent);
        !extent.isSymbolicOrConstant() && most > 1)
      steps *= (most - 0.5) / most;
  }

  resultBytes = batch * m * n * spec.getOutput().getElementBytes() *
                std::max<double>(spec.outputs.size(), 1);
  for (const Access &input : spec.inputs)
    if (!spec.getSide(input, M).isBroadcast &&
        !spec.getSide(input, N).isBroadcast)
      resultBytes += batch * m * n * input.getElementBytes();
  for (auto [i, operand] : llvm::enumerate(spec.operands))
    operandBytes[i] = batch * (i == 0 ? m : n) * steps * k *
                      operand.getStoredBytes() *
                      getDistinctShare(spec, operand);
  if (std::optional<unsigned> axis = spec.getStackAxis()) {
    double groups = std::clamp(estimate(spec.axes[*axis].extent), 1.0, batch);
    batch /= groups;
    resultBytes /= groups;
    operandBytes[1] /= groups;
    spreadRows(m, groups);
  }
}

void ProblemSize::spreadRows(double rows, double groups) {
  // Few rows leave some groups empty.
  groups *= -std::expm1(-rows / groups);
  operandBytes[0] *= rows / m;
  operandBytes[1] *= groups;
  resultBytes *= rows / m;
  batch *= groups;
  m = rows / groups;
  isRagged = true;
}

double ProblemSize::countTiles(int tileM, int tileN) const {
  // A group's last tile is half empty, on average.
  double rows =
      isRagged ? std::max(m / tileM + 0.5, 1.0) : std::ceil(m / tileM);
  return batch * rows * std::ceil(n / tileN);
}

double ProblemSize::countSteps(int tileK) const {
  return steps * std::ceil(k / tileK);
}

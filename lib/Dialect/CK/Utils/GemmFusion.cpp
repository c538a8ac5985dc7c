//===- GemmFusion.cpp - When GEMMs share a kernel -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/GemmFusion.h"

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

constexpr double kUnknownExtent = 256;

GemmLetters::GemmLetters(GemmOp op) {
  Notation notation = *Notation::parse(op.getLayout());
  StringRef lhs = notation.operands[0], rhs = notation.operands[1];
  batch = getCommonLetters(getCommonLetters(lhs, rhs), notation.result);
  m = getOtherLetters(lhs, rhs);
  n = getCommonLetters(getOtherLetters(rhs, lhs), notation.result);
  k = getOtherLetters(lhs, notation.result);
}

GemmSize::GemmSize(GemmOp op)
    : isStatic(op.getLhs().getType().hasStaticShape() &&
               op.getRhs().getType().hasStaticShape()) {
  Notation notation = *Notation::parse(op.getLayout());
  auto count = [&](unsigned operand, StringRef letters) {
    double total = 1;
    for (char letter : letters) {
      int64_t extent = getShapeOf(
          op->getOperand(operand))[notation.operands[operand].find(letter)];
      total *= ShapedType::isStatic(extent) ? extent : kUnknownExtent;
    }
    return total;
  };
  GemmLetters letters(op);
  batch = count(0, letters.batch);
  m = count(0, letters.m);
  n = count(1, letters.n);
  k = count(0, letters.k);
  // Stacked groups are so many problems, as far as there are rows for them.
  if (op.getGroupSizes()) {
    batch = std::clamp(m, 1.0, std::max(count(1, "g"), 1.0));
    m /= batch;
  }
}

double ck::estimateBytes(Value tensor) {
  double bytes = getElementTypeOrSelf(tensor).getIntOrFloatBitWidth() / 8.0;
  for (int64_t extent : getShapeOf(tensor))
    bytes *= ShapedType::isStatic(extent) ? extent : kUnknownExtent;
  return bytes;
}

bool ck::fitsTileKernel(GemmOp op) {
  Type type = getElementTypeOrSelf(op.getLhs());
  GemmLetters letters(op);
  // A step of the main loop runs along the last of the summed letters alone.
  constexpr int64_t kLeastStep = 64;
  if (letters.k.size() > 1 &&
      getShapeOf(op.getLhs())[op.getLayout().find(letters.k.back())] <
          kLeastStep)
    return false;
  // A map that computes the weights is a prologue, which only our matmul has.
  return (type.isF16() || type.isBF16()) &&
         type == getElementTypeOrSelf(op.getRhs()) && !op.getCompute() &&
         !op.getScheduleAttr() && !op.getRhs().getDefiningOp<MapOp>() &&
         !letters.m.empty() && !letters.n.empty() && !letters.k.empty() &&
         op.getRhs().getType().hasStaticShape() &&
         op.getRhs().getType().getNumElements() != 0 &&
         (!op.getGroupSizes() ||
          (letters.batch.empty() && letters.m.size() == 1 &&
           op.getGroupSizes().getType().getRank() == 1 &&
           !StringRef(Notation::parse(op.getLayout())->result).contains('g')));
}

/// A matrix unit's FLOPs for each lane of the vector ALU.
constexpr double kMatrixFlops = 32;

bool ck::paysToGather(GemmOp op, int count) {
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id) || !id->target->has(Feature::WarpgroupMma))
    return true;
  // wgmma sees gathered rows only after a fence in each step. As an estimate,
  // that costs as much as the step's multiplies.
  const Target &target = *id->target;
  GemmSize size(op);
  double flops = 2 * count * size.batch * size.m * size.n * size.k;
  return flops / (kMatrixFlops * target.getVectorRate()) <
         2 * estimateBytes(op.getLhs()) / target.memoryBytesPerCycle +
             target.speeds.launch;
}

bool ck::paysOnTiles(GemmOp op, const GemmSize &size, int count,
                     Savings savings) {
  // How much longer a tile kernel's main loop takes.
  constexpr double kSlowdown = 0.06;
  // The smallest useful tile, and what a workgroup has in flight from memory.
  constexpr double kRows = 32, kColumns = 16, kBytesInFlight = 24 << 10;
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id))
    return false;
  const Target &target = *id->target;
  double weights = count * size.batch * size.n * size.k;
  double lost = kSlowdown * 2 * size.m * weights /
                (kMatrixFlops * target.getVectorRate());
  // A tile kernel does not split k, and so may leave CUs idle.
  double tiles =
      size.batch * std::ceil(size.m / kRows) * std::ceil(size.n / kColumns);
  double bytes = 2 * weights + 2 * size.batch * size.m * size.k;
  lost +=
      std::max(bytes / (tiles * kBytesInFlight) * target.speeds.memoryLatency -
                   bytes / target.memoryBytesPerCycle,
               0.0);
  return lost < savings.bytes / target.memoryBytesPerCycle +
                    savings.launches * target.speeds.launch;
}

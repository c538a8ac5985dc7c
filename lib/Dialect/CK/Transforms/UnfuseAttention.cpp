//===- UnfuseAttention.cpp - Long heads as two GEMMs ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// With 64 KiB of shared memory, a fused kernel has to find the scores of a long
// head several times. Keeping them in memory is faster, and up to a fixed size
// it is allowed.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Fusion.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::ck;

static bool hasSmallSharedMemory(Operation *op) {
  auto module = op->getParentOfType<ModuleOp>();
  if (!module || !module->hasAttr(CKDialect::kTargetAttrName))
    return false;
  FailureOr<TargetId> id = getTargetId(op);
  return succeeded(id) && id->target->shared.bytesPerWorkgroup <= 64 << 10;
}

static LogicalResult unfuse(AttentionOp op, PatternRewriter &rewriter) {
  constexpr int64_t kLongestFused = 256, kLeastPositions = 256,
                    kMostScores = 1 << 26;
  AttentionClauses clauses(op);
  const AttentionLetters &letters = clauses.letters;
  if (op.getLse() || !clauses.getOtherInputs().empty() ||
      !op.getCode().empty() || clauses.isCausal || !clauses.window.empty() ||
      letters.sequence || clauses.schedule)
    return failure();
  Type element = op.getValue().getType().getElementType();
  llvm::SmallDenseMap<char, int64_t> extents;
  for (const AttentionClauses::Input &input :
       {clauses.query, clauses.key, clauses.value}) {
    auto type = cast<RankedTensorType>(input.value.getType());
    if (!type.hasStaticShape() || type.getElementType() != element ||
        isFloat8(element))
      return failure();
    for (auto [letter, extent] : llvm::zip_equal(input.term, type.getShape()))
      extents[letter] = extent;
  }
  std::string term = letters.getScores();
  auto shape =
      llvm::map_to_vector(term, [&](char letter) { return extents[letter]; });
  if (std::min(extents[letters.head], extents[letters.value]) <=
          kLongestFused ||
      std::min(extents[letters.query], extents[letters.key]) <
          kLeastPositions ||
      llvm::accumulate(shape, 1.0, std::multiplies<>()) > kMostScores ||
      !hasSmallSharedMemory(op))
    return failure();

  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  auto multiply = [&](Type type, const Notation &notation, Value lhs,
                      Value rhs) -> Value {
    return GemmOp::create(b, type, b.getStringAttr(notation.str()), lhs, rhs,
                          ArrayAttr(), ValueRange(), ScheduleAttr(),
                          StringAttr(), ValueRange());
  };
  auto type = RankedTensorType::get(shape, b.getF32Type());
  Value scores = multiply(type, {{clauses.query.term, clauses.key.term}, term},
                          op.getQuery(), op.getKey());
  Value scale = clauses.scale
                    ? clauses.scale
                    : createFloat(b, b.getF32Type(),
                                  1 / std::sqrt(extents[letters.head]));
  scores = MapOp::create(b, type, Notation{{term, ""}, term}, {scores, scale},
                         [](ImplicitLocOpBuilder &b, ValueRange x) -> Value {
                           return arith::MulFOp::create(b, x[0], x[1]);
                         });
  Value weights =
      SoftmaxOp::create(b, type.clone(element), Notation{{term}, term}.str(),
                        StringRef(&letters.key, 1), scores)
          .getResult(0);
  rewriter.replaceOp(op, multiply(op.getResult().getType(),
                                  {{term, clauses.value.term}, clauses.result},
                                  weights, op.getValue()));
  return success();
}

void ck::populateUnfuseAttentionPatterns(RewritePatternSet &patterns) {
  patterns.add(unfuse);
}

//===- Canonicalization.cpp - Simpler forms of ck ops ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/IR/Shapes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::ck;

static bool isValid(Operation *op) {
  // Handlers see the diagnostics of all threads.
  ScopedDiagnosticHandler mute(op->getContext(),
                               [thread = llvm::get_threadid()](Diagnostic &) {
                                 return success(llvm::get_threadid() == thread);
                               });
  return succeeded(verify(op, /*verifyRecursively=*/false));
}

/// Gives the results of `op` the extents that its operands imply.
static void refineResults(Operation *op) {
  Block scratch;
  ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  b.setInsertionPointToEnd(&scratch);
  for (auto [result, extents] :
       llvm::zip_equal(op->getResults(), inferExtents(b, op))) {
    auto type = cast<RankedTensorType>(result.getType());
    SmallVector<int64_t> shape(type.getShape());
    for (auto [stated, extent] : llvm::zip_equal(shape, extents))
      if (int64_t known = getConstantIntValue(extent).value_or(-1);
          known >= 0 && ShapedType::isDynamic(stated))
        stated = known;
    result.setType(type.clone(shape));
  }
}

/// Replaces `op` by a copy that `change` has told more. What turns out to
/// contradict itself stays as it is, so that only a call of it is refused.
static LogicalResult refine(Operation *op, PatternRewriter &rewriter,
                            function_ref<void(Operation *)> change) {
  Operation *copy = OpBuilder(op).clone(*op);
  change(copy);
  refineResults(copy);
  bool isBetter =
      (copy->getOperands() != op->getOperands() ||
       !llvm::equal(copy->getResultTypes(), op->getResultTypes())) &&
      isValid(copy);
  copy->remove();
  if (!isBetter) {
    copy->destroy();
    return failure();
  }
  rewriter.insert(copy);
  SmallVector<Value> results;
  for (auto [result, type] :
       llvm::zip_equal(copy->getResults(), op->getResultTypes()))
    results.push_back(
        rewriter.createOrFold<tensor::CastOp>(op->getLoc(), type, result));
  rewriter.replaceOp(op, results);
  return success();
}

namespace {
/// Reads through casts that forget extents, and infers those of the results.
struct RefineShapes
    : OpInterfaceRewritePattern<ReifyRankedShapedTypeOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(ReifyRankedShapedTypeOpInterface op,
                                PatternRewriter &rewriter) const override {
    auto isDynamic = [](Type type) {
      return !cast<ShapedType>(type).hasStaticShape();
    };
    if (!isa<CKDialect>(op->getDialect()) ||
        (!tensor::hasFoldableTensorCastOperand(op) &&
         llvm::none_of(op->getResultTypes(), isDynamic)))
      return failure();
    return refine(op, rewriter,
                  [](Operation *copy) { (void)tensor::foldTensorCast(copy); });
  }
};
} // namespace

/// Writes the constant operands of a clause as literals.
static void foldClause(Operation *op, StringRef name,
                       MutableOperandRange values) {
  auto literals = op->getAttrOfType<DenseI64ArrayAttr>(name);
  if (!literals)
    return;
  SmallVector<OpFoldResult> entries =
      getMixedValues(literals, OperandRange(values), op->getContext());
  (void)foldDynamicIndexList(entries, /*onlyNonNegative=*/true);
  auto [numbers, rest] = decomposeMixedValues(entries);
  op->setAttr(name, DenseI64ArrayAttr::get(op->getContext(), numbers));
  values.assign(rest);
}

template <typename OpTy>
static LogicalResult foldClauses(OpTy op, PatternRewriter &rewriter) {
  if (llvm::none_of(op->getOperands(), [](Value operand) {
        return operand.getType().isIndex() && getConstantIntValue(operand);
      }))
    return failure();
  return refine(op, rewriter, [](Operation *copy) {
    auto own = cast<OpTy>(copy);
    foldClause(own, "static_strides", own.getStridesMutable());
    foldClause(own, "static_dilations", own.getDilationsMutable());
    foldClause(own, "static_pad_begin", own.getPadBeginMutable());
    foldClause(own, "static_pad_end", own.getPadEndMutable());
    foldClause(own, "static_sizes", own.getSizesMutable());
    if constexpr (requires { own.getWindow(); })
      foldClause(own, "static_window", own.getWindowMutable());
  });
}

/// Drops an operand that the body does not read, or that repeats another. One
/// with a dynamic extent stays, for that extent or the check of it.
static LogicalResult dropInput(MapOp op, PatternRewriter &rewriter) {
  Notation notation = op.getNotation();
  for (auto [number, input, term] :
       llvm::enumerate(op.getInputs(), notation.operands)) {
    BlockArgument element = op.getBody()->getArgument(number), earlier;
    for (size_t other : llvm::seq(number))
      if (op.getInputs()[other] == input && notation.operands[other] == term)
        earlier = op.getBody()->getArgument(other);
    bool isNeeded = !element.use_empty() || op.getInputs().size() == 1 ||
                    (!term.empty() &&
                     llvm::any_of(op->getOperandTypes(),
                                  [](Type type) {
                                    auto shaped = dyn_cast<ShapedType>(type);
                                    return shaped && !shaped.hasStaticShape();
                                  })) ||
                    (!term.empty() && !op.getType().hasStaticShape());
    if (!earlier && isNeeded)
      continue;
    if (earlier)
      rewriter.replaceAllUsesWith(element, earlier);
    notation.operands.erase(notation.operands.begin() + number);
    rewriter.modifyOpInPlace(op, [&, number = number] {
      op.getBody()->eraseArgument(number);
      op.getInputsMutable().erase(number);
      op.setLayout(notation.str());
    });
    return success();
  }
  return failure();
}

void CKDialect::getCanonicalizationPatterns(RewritePatternSet &patterns) const {
  patterns.add<RefineShapes>(getContext())
      .add(dropInput)
      .add(foldClauses<Col2ImOp>)
      .add(foldClauses<ConvBwdDataOp>)
      .add(foldClauses<ConvBwdWeightOp>)
      .add(foldClauses<ForwardConvOp>)
      .add(foldClauses<Im2ColOp>)
      .add(foldClauses<PoolBwdOp>)
      .add(foldClauses<PoolOp>)
      .add(foldClauses<ReduceOp>);
}

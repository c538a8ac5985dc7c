//===- CKToLinalg.cpp - ck ops for other compilers ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "Nest.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTCKTOLINALGPASS
#include "CK/Conversion/Embedding.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

static SmallVector<Operation *> getTensorOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa_and_present<CKDialect>(op->getDialect()) &&
        !isa<FoldOp, IndexOp, YieldOp>(op))
      ops.push_back(op);
  });
  return ops;
}

static LogicalResult lower(Operation *op) {
  lowering::Nest nest(op);
  using Result = FailureOr<lowering::Values>;
  Result values = TypeSwitch<Operation *, Result>(op)
                      .Case<GatherOp, GroupOp, MapOp, ProductOpInterface,
                            ReduceOp, ScanOp, ScatterOp, TopKOp>(
                          [&](auto own) { return lowering::lower(nest, own); })
                      .Case<AttentionOp, AttentionBwdOp>([&](auto) {
                        return lowering::lower(nest, AttentionClauses(op));
                      })
                      .Default([&](Operation *) {
                        return op->emitOpError("has types that no loops take");
                      });
  if (failed(values))
    return failure();
  for (auto [result, value] : llvm::zip_equal(op->getResults(), *values))
    result.replaceAllUsesWith(
        nest.b.createOrFold<tensor::CastOp>(result.getType(), value));
  op->erase();
  return success();
}

namespace {
struct ConvertCKToLinalg
    : ck::impl::ConvertCKToLinalgPassBase<ConvertCKToLinalg> {
  void runOnOperation() override {
    // The host's own ops stay as they are.
    RewritePatternSet patterns(&getContext());
    populateExpandElementwisePatterns(patterns);
    GreedyRewriteConfig config;
    config.setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
        .enableFolding(false)
        .enableConstantCSE(false);
    if (failed(applyOpPatternsGreedily(getTensorOps(getOperation()),
                                       std::move(patterns), config)))
      return signalPassFailure();
    for (Operation *op : getTensorOps(getOperation()))
      if (failed(lower(op)))
        return signalPassFailure();
  }
};
} // namespace

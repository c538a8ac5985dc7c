//===- LinalgToCK.cpp - Finding products among linalg ops -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "Importer.h"
#include "Schedules.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/IR/Iterators.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTLINALGTOCKPASS
#include "CK/Conversion/Embedding.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

/// In reverse order, so that an op sees its producers as they were written.
static SmallVector<linalg::LinalgOp> getLinalgOps(Operation *root) {
  SmallVector<linalg::LinalgOp> ops;
  root->walk<WalkOrder::PostOrder, ReverseIterator>(
      [&](linalg::LinalgOp op) { ops.push_back(op); });
  return ops;
}

static void eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && isOpTriviallyDead(op))
      op->erase();
  });
}

/// Asking for an extent would count as reading a result, and prevent fusion.
static void resolveExtents(Operation *root) {
  root->walk([](tensor::DimOp op) {
    auto type = dyn_cast<RankedTensorType>(op.getSource().getType());
    std::optional<int64_t> axis = op.getConstantIndex();
    if (!type || !op.getSource().getDefiningOp() || !axis || *axis < 0 ||
        *axis >= type.getRank())
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    op.replaceAllUsesWith(getExtent(b, op.getSource(), *axis).getIndex(b));
  });
}

/// Rewrites what front ends leave beside linalg, and a ck program cannot hold.
static void convertCompanions(Operation *root) {
  root->walk([](Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
      if (auto values = affine::expandAffineMap(
              b, b.getLoc(), apply.getAffineMap(), apply.getOperands()))
        op->replaceAllUsesWith(*values);
    } else if (isa<UnrealizedConversionCastOp, tensor::BitcastOp>(op) &&
               op->getNumOperands() == 1 && op->getNumResults() == 1) {
      auto from = dyn_cast<RankedTensorType>(op->getOperand(0).getType());
      auto to = dyn_cast<RankedTensorType>(op->getResult(0).getType());
      auto isBytes = [](RankedTensorType type) {
        return type && type.getElementType().isInteger(8) &&
               !type.getElementType().isSignedInteger();
      };
      if (isBytes(from) && isBytes(to) && from.getShape() == to.getShape())
        op->getResult(0).replaceAllUsesWith(
            castSignedness(b, op->getOperand(0), to.getElementType()));
    }
  });
}

namespace {
class ConvertLinalgToCK
    : public ck::impl::ConvertLinalgToCKPassBase<ConvertLinalgToCK> {
public:
  using Base::Base;
  void runOnOperation() override;

private:
  /// Whether the reader of `use` is a map, or can be one, that takes each
  /// element once.
  bool isElementwise(OpOperand &use);
  DenseSet<Operation *> findEpilogues();
  /// Replaces the uses of the result of `op`, or says why not.
  std::string convert(linalg::LinalgOp op);
};
} // namespace

bool ConvertLinalgToCK::isElementwise(OpOperand &use) {
  if (isa<MapOp>(use.getOwner()))
    return true;
  auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
  if (!op)
    return false;
  Importer importer(op);
  return succeeded(importer.checkTypes(f64)) &&
         succeeded(importer.checkElementwise()) &&
         op.getMatchingIndexingMap(&use).isPermutation();
}

DenseSet<Operation *> ConvertLinalgToCK::findEpilogues() {
  SmallVector<Operation *> products;
  getOperation()->walk([&](Operation *op) {
    if (isa<ProductOpInterface, ReduceOp, SoftmaxOp>(op))
      products.push_back(op);
  });
  DenseSet<Operation *> ops;
  for (Operation *product : products)
    ops.insert_range(findEpilogue(
        product, [&](OpOperand &use) { return isElementwise(use); }));
  return ops;
}

static bool reduces(linalg::LinalgOp op) {
  return op.getNumReductionLoops() != 0;
}

std::string ConvertLinalgToCK::convert(linalg::LinalgOp op) {
  Importer importer(op);
  if (failed(importer.checkTypes(f64)))
    return importer.reason;
  FailureOr<Value> result =
      reduces(op) ? importer.importProduct() : importer.importElementwise();
  bool takesAll = complete || reductions;
  if (failed(result) && takesAll && reduces(op))
    result = importer.importComputedProduct();
  if (succeeded(result)) {
    op->getResult(0).replaceAllUsesWith(*result);
    return "";
  }
  if (!takesAll)
    return importer.reason;
  if (op->hasAttrOfType<ScheduleAttr>("schedule"))
    return "it has a schedule, but is no product: " + importer.reason;

  FailureOr<SmallVector<Value>> results = importer.importReduction();
  if (failed(results))
    return importer.reason;
  for (auto [old, replacement] : llvm::zip_equal(op->getResults(), *results))
    if (replacement)
      old.replaceAllUsesWith(replacement);
  return "";
}

static SmallVector<linalg::SoftmaxOp> getSoftmaxOps(Operation *root) {
  SmallVector<linalg::SoftmaxOp> ops;
  root->walk([&](linalg::SoftmaxOp op) { ops.push_back(op); });
  return ops;
}

void ConvertLinalgToCK::runOnOperation() {
  Operation *root = getOperation();
  if (failed(checkSchedulePlaces(root)))
    return signalPassFailure();
  if (getLinalgOps(root).empty() && getSoftmaxOps(root).empty())
    return markAllAnalysesPreserved();
  if (complete)
    for (linalg::LinalgOp op : getLinalgOps(root))
      if (auto generic = dyn_cast<linalg::GenericOp>(*op))
        hoistGathers(generic);
  resolveExtents(root);

  DenseMap<Operation *, std::string> reasons;
  auto convertAll = [&](function_ref<bool(linalg::LinalgOp)> isWanted) {
    for (linalg::LinalgOp op : getLinalgOps(root))
      if (isWanted(op))
        reasons[op] = convert(op);
    eraseDeadOps(root);
  };
  // Those that were written as ck ops are left as they are.
  DenseSet<Operation *> written;
  root->walk([&](Operation *op) {
    if (isa<SoftmaxOp, MapOp>(op))
      written.insert(op);
  });
  if (complete || reductions)
    for (linalg::SoftmaxOp op : getSoftmaxOps(root))
      if (Value result = importSoftmax(op, f64))
        op->replaceAllUsesWith(ValueRange(result));
  convertAll(reduces);
  DenseSet<Operation *> epilogues = findEpilogues();
  convertAll([&](linalg::LinalgOp op) {
    return !reduces(op) && (complete || epilogues.contains(op));
  });
  root->walk([&](MapOp op) {
    if (Value result = written.contains(op) ? nullptr : raiseSoftmax(op))
      op.replaceAllUsesWith(result);
  });
  eraseDeadOps(root);
  root->walk([&](SoftmaxOp op) {
    if (!written.contains(op))
      importAttention(op);
  });
  eraseDeadOps(root);
  if (complete) {
    convertCompanions(root);
    eraseDeadOps(root);
  }

  SmallVector<linalg::LinalgOp> remaining = getLinalgOps(root);
  if (complete && !remaining.empty()) {
    // A fill stays only for the sake of its reader.
    linalg::LinalgOp culprit = remaining.back();
    for (linalg::LinalgOp op : remaining)
      culprit = isa<linalg::FillOp>(op) ? culprit : op;
    culprit.emitOpError("cannot be compiled: ") << reasons.lookup(culprit);
    return signalPassFailure();
  }
  if (!remarks)
    return;
  for (linalg::LinalgOp op : llvm::reverse(remaining)) {
    std::string reason = reasons.lookup(op);
    if (Importer importer(op); reason.empty())
      reason = succeeded(importer.checkTypes(f64)) &&
                       succeeded(importer.checkElementwise())
                   ? "it is in no product's epilogue"
                   : importer.reason;
    emitRemark(op.getLoc())
        << "'" << op->getName() << "' is left alone: " << reason;
  }
  eraseDeadOps(root);
}

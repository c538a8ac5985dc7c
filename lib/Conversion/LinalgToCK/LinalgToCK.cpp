//===- LinalgToCK.cpp - Finding products among linalg ops -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "Combiners.h"
#include "Importer.h"
#include "Schedules.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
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

/// A long row of bitwise ops is shared among lanes, in two steps.
static void splitBitwise(linalg::LinalgOp op) {
  constexpr int64_t kLongRow = 1024;
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  if (loops.size() != 1 || op->getNumResults() != 1 || op.hasIndexSemantics() ||
      op.hasDynamicShape() || succeeded(Combiner::match(op, 0)) ||
      !isa_and_present<arith::AndIOp, arith::OrIOp, arith::XOrIOp,
                       arith::MaxUIOp, arith::MinUIOp>(
          op.getBlock()->back().getOperand(0).getDefiningOp()) ||
      !llvm::all_of(op.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isProjectedPermutation(); }))
    return;
  int64_t length = op.getStaticLoopRanges()[loops[0]],
          parts = std::sqrt(length);
  while (parts > 1 && length % parts != 0)
    --parts;
  IRRewriter rewriter(op);
  if (length >= kLongRow)
    (void)linalg::splitReduction(rewriter, op, [&](linalg::LinalgOp) {
      return linalg::SplitReductionOptions{parts, /*index=*/0,
                                           /*innerParallel=*/true};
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
  /// These replace the uses of the results of `op`, or say why not.
  std::string convertProduct(linalg::LinalgOp op);
  std::string convert(linalg::LinalgOp op);
  void convertAll(function_ref<bool(linalg::LinalgOp)> isWanted);
  void convertOps();
  void report();

  DenseMap<Operation *, std::string> reasons;
  /// The ck ops that stay as they are: those that were written as such, and the
  /// products that are strict.
  DenseSet<Operation *> kept;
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

std::string ConvertLinalgToCK::convertProduct(linalg::LinalgOp op) {
  Importer importer(op);
  if (failed(importer.checkTypes(f64)))
    return importer.reason;
  Operation *before = op->getPrevNode();
  FailureOr<Value> result = importer.importProduct();
  if (failed(result) && (complete || reductions))
    result = importer.importComputedProduct();
  if (failed(result))
    return importer.reason;
  op->getResult(0).replaceAllUsesWith(*result);
  for (Operation *made = op->getPrevNode(); made != before;
       made = made->getPrevNode())
    if (isa<ProductOpInterface>(made) && CKDialect::isStrict(op))
      kept.insert(made);
  return "";
}

std::string ConvertLinalgToCK::convert(linalg::LinalgOp op) {
  Importer importer(op);
  if (failed(importer.checkTypes(f64)))
    return importer.reason;
  if (reduces(op)) {
    importer.reason = convertProduct(op);
    if (importer.reason.empty())
      return "";
  } else if (FailureOr<Value> result = importer.importElementwise();
             succeeded(result)) {
    op->getResult(0).replaceAllUsesWith(*result);
    return "";
  }
  if (!complete && !reductions)
    return importer.reason;
  if (op->hasAttrOfType<ScheduleAttr>("schedule"))
    return "it has a schedule, but is no product: " + importer.reason;

  FailureOr<SmallVector<Value>> results = importer.importReduction();
  if (failed(results) && complete && reduces(op))
    results = importer.importLoop();
  if (failed(results))
    return importer.reason;
  for (auto [old, replacement] : llvm::zip_equal(op->getResults(), *results))
    if (replacement)
      old.replaceAllUsesWith(replacement);
  return "";
}

void ConvertLinalgToCK::convertAll(
    function_ref<bool(linalg::LinalgOp)> isWanted) {
  for (linalg::LinalgOp op : getLinalgOps(getOperation()))
    if (isWanted(op))
      reasons[op] = convert(op);
  eraseDeadOps(getOperation());
}

static SmallVector<linalg::SoftmaxOp> getSoftmaxOps(Operation *root) {
  SmallVector<linalg::SoftmaxOp> ops;
  root->walk([&](linalg::SoftmaxOp op) { ops.push_back(op); });
  return ops;
}

void ConvertLinalgToCK::convertOps() {
  Operation *root = getOperation();
  resolveExtents(root);
  eraseDeadOps(root);
  if (complete)
    widenNarrowTensors(root);
  root->walk([&](Operation *op) {
    if (isa<SoftmaxOp, MapOp, ProductOpInterface>(op))
      kept.insert(op);
  });
  auto hoistAllGathers = [&] {
    for (linalg::LinalgOp op : getLinalgOps(root))
      if (auto generic = dyn_cast<linalg::GenericOp>(*op); generic && complete)
        hoistGathers(generic);
    resolveExtents(root);
  };
  // Products come first, while the reversal of a filter is not yet a gather.
  for (linalg::LinalgOp op : getLinalgOps(root)) {
    if (reduces(op) && convertProduct(op).empty())
      op.erase();
    else if (complete)
      splitBitwise(op);
  }
  eraseDeadOps(root);
  hoistAllGathers();
  if (complete || reductions)
    for (linalg::SoftmaxOp op : getSoftmaxOps(root))
      if (Value result = importSoftmax(op, f64))
        op->replaceAllUsesWith(ValueRange(result));
  convertAll(reduces);
  hoistAllGathers();
  DenseSet<Operation *> epilogues = findEpilogues();
  convertAll([&](linalg::LinalgOp op) {
    return !reduces(op) && (complete || epilogues.contains(op));
  });

  auto raise = [&]<typename OpTy>(void (*rewrite)(OpTy)) {
    root->walk([&](OpTy op) {
      if (!kept.contains(op))
        rewrite(op);
    });
    eraseDeadOps(root);
  };
  raise(+[](MapOp op) {
    if (Value result = raiseSoftmax(op))
      op.replaceAllUsesWith(result);
  });
  raise(importAttention);
  raise(foldTriangles);
  raise(multiplyIntegers);
}

void ConvertLinalgToCK::report() {
  SmallVector<linalg::LinalgOp> remaining = getLinalgOps(getOperation());
  // A fill stays only for the sake of its reader.
  bool hasOthers = !llvm::all_of(
      remaining, [](Operation *op) { return isa<linalg::FillOp>(op); });
  for (linalg::LinalgOp op : llvm::reverse(remaining)) {
    std::string reason = reasons.lookup(op);
    if (complete && !(hasOthers && isa<linalg::FillOp>(*op))) {
      op.emitOpError("cannot be compiled: ") << reason;
      signalPassFailure();
    }
    if (complete || !remarks)
      continue;
    if (Importer importer(op); reason.empty())
      reason = succeeded(importer.checkTypes(f64)) &&
                       succeeded(importer.checkElementwise())
                   ? "it is in no product's epilogue"
                   : importer.reason;
    emitRemark(op.getLoc())
        << "'" << op->getName() << "' is left alone: " << reason;
  }
  eraseDeadOps(getOperation());
}

void ConvertLinalgToCK::runOnOperation() {
  Operation *root = getOperation();
  if (failed(checkSchedulePlaces(root)))
    return signalPassFailure();
  if (complete)
    lowerToStructuredOps(root);
  bool hasLinalg = !getLinalgOps(root).empty() || !getSoftmaxOps(root).empty();
  if (hasLinalg)
    convertOps();
  if (complete)
    lowerCompanions(root);
  if (hasLinalg)
    report();
  reasons.clear();
  kept.clear();
}

//===- Fusion.cpp - The parts of a ck_kernel.fusion -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/IR/Fusion.h"

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

SmallVector<unsigned> kernel::findFullOperands(ck::MapOp map) {
  Notation notation = map.getNotation();
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(notation.operands.size()), [&](unsigned position) {
        return isa<TensorType>(map.getInputs()[position].getType()) &&
               notation.operands[position].size() == notation.result.size();
      });
}

void kernel::fillFusion(Operation *fusion, ArrayRef<Operation *> ops,
                        ValueRange stored) {
  OpBuilder b(fusion);
  Block *body = b.createBlock(&fusion->getRegion(0));
  for (Operation *op : ops)
    op->moveBefore(body, body->end());
  for (auto [inner, outer] : llvm::zip_equal(stored, fusion->getResults()))
    inner.replaceUsesWithIf(outer, [&](OpOperand &use) {
      return use.getOwner()->getBlock() != body;
    });
  kernel::YieldOp::create(b, fusion->getLoc(), stored);
}

std::optional<std::string> kernel::getAnchorTerm(Operation *op) {
  if (auto product = dyn_cast<ProductOpInterface>(op))
    return product.getNotation().result;
  // A fusion yields no log-sum-exp.
  if (isa<AttentionOp>(op) && op->getNumResults() == 1)
    return AttentionClauses(op).result;
  return std::nullopt;
}

bool kernel::fitsTiles(Operation *op) {
  auto fits = [](Type type) {
    type = getSignlessType(getElementTypeOrSelf(type));
    return type.isIndex() || tile::isTile(tile::getTileType({1, 1}, type));
  };
  return !op->walk([&](Operation *inner) {
              return WalkResult(
                  success(llvm::all_of(inner->getOperandTypes(), fits) &&
                          llvm::all_of(inner->getResultTypes(), fits)));
            }).wasInterrupted();
}

bool kernel::canFollow(Operation *anchor, Operation *consumer) {
  // Attention runs its epilogue on tiles.
  return !isa<AttentionOp>(anchor) ||
         (isa<ck::MapOp>(consumer) && fitsTiles(consumer));
}

/// Whether `op` is a map but for its last result, which comes from the greatest
/// of some f32 over everything. That is the same in any order, so waves can
/// merge it atomically.
static bool findsMaximum(ck::ReduceOp op) {
  ReductionLetters letters = op.getLetters();
  auto folds = op.getBody()->getOps<ck::FoldOp>();
  if (!letters.windows.empty() || !letters.results.back().empty() ||
      !op.getBody()->getOps<IndexOp>().empty() ||
      !llvm::hasSingleElement(folds))
    return false;
  ck::FoldOp fold = *folds.begin();
  SetVector<Operation *> after;
  getForwardSlice(fold.getOperation(), &after);
  auto isAfter = [&](Value value) {
    return value.getDefiningOp() == fold ||
           after.contains(value.getDefiningOp());
  };
  return fold.getKind() == FoldKind::Max &&
         fold.getResult(0).getType().isF32() &&
         !llvm::is_contained(ArrayRef(letters.results).drop_back(), "") &&
         llvm::none_of(op.getBody()->getTerminator()->getOperands().drop_back(),
                       isAfter) &&
         llvm::none_of(op.getInputs(), [](Value input) {
           auto tensor = dyn_cast<RankedTensorType>(input.getType());
           return tensor && tensor.getRank() == 0;
         });
}

std::optional<Consumer> Consumer::get(Operation *op,
                                      const FusedTensors &tensors) {
  Consumer consumer = {op, {}, {}};
  std::string letters;
  if (auto map = dyn_cast<ck::MapOp>(op)) {
    consumer.inputs = map.getInputs();
    consumer.terms = *Terms::parse(map.getLayout());
    letters = consumer.terms.results[0];
  } else if (auto reduce = dyn_cast<ck::ReduceOp>(op);
             reduce && findsMaximum(reduce)) {
    consumer.inputs = reduce.getInputs();
    consumer.terms = *Terms::parse(reduce.getLayout());
    letters = reduce.getOver();

  } else {
    return std::nullopt;
  }

  size_t first =
      llvm::find_if(consumer.inputs,
                    [&](Value input) { return tensors.contains(input); }) -
      consumer.inputs.begin();
  if (first == consumer.inputs.size())
    return std::nullopt;
  std::string from = consumer.terms.operands[first];
  StringRef to = tensors.at(consumer.inputs[first]);
  if (from.size() != letters.size())
    return std::nullopt;
  for (std::string &term : llvm::concat<std::string>(consumer.terms.operands,
                                                     consumer.terms.results))
    term = renameLetters(term, from, to);
  for (auto [input, term] :
       llvm::zip_equal(consumer.inputs, consumer.terms.operands))
    if (tensors.contains(input) && tensors.at(input) != term)
      return std::nullopt;
  return consumer;
}

void Consumer::addTensors(FusedTensors &tensors) const {
  for (auto [result, term] : llvm::zip(getTensors(), terms.results))
    tensors[result] = term;
}

static Operation *findAnchor(FusionOp fusion) {
  for (Operation &op : *fusion.getBody())
    if (getAnchorTerm(&op))
      return &op;
  return nullptr;
}

FusedOps::FusedOps(Operation *op)
    : fusion(dyn_cast<FusionOp>(op)), anchor(fusion ? findAnchor(fusion) : op) {
}

ck::MapOp FusedOps::getPrologue(Value operand) const {
  auto map = operand.getDefiningOp<ck::MapOp>();
  return fusion && map && map->getBlock() == anchor->getBlock() ? map : nullptr;
}

SmallVector<Consumer, 0> FusedOps::getConsumers(StringRef term) const {
  SmallVector<Consumer, 0> consumers;
  FusedTensors tensors = {{anchor->getResult(0), term.str()}};
  for (Operation *op = anchor->getNextNode(); fusion && op->getNextNode();
       op = op->getNextNode())
    consumers.emplace_back(*Consumer::get(op, tensors)).addTensors(tensors);
  return consumers;
}

Value FusedOps::getStored(Value tensor) const {
  if (!fusion)
    return tensor;
  for (OpOperand &use : tensor.getUses())
    if (isa<kernel::YieldOp>(use.getOwner()))
      return fusion->getResult(use.getOperandNumber());
  return nullptr;
}

static LogicalResult verifyPrologue(Operation *op, Operation *anchor) {
  auto map = dyn_cast<ck::MapOp>(op);
  auto product = dyn_cast<ProductOpInterface>(anchor);
  if (!map || !product || !map->hasOneUse() ||
      map->use_begin()->getOwner() != anchor ||
      map->use_begin()->getOperandNumber() >= 2)
    return op->emitOpError(
        "is before a fusion's anchor, and so must be a map that only one "
        "operand of a GEMM or convolution reads");
  if (findFullOperands(map).empty() || !product.getZeroPoints().empty())
    return op->emitOpError("is a prologue, and so needs an operand with all "
                           "its indices, and an anchor without zero points");
  return success();
}

LogicalResult TileFusionOp::verifyRegions() {
  if (failed(verifyBody<kernel::YieldOp>(*this, "body", *getBody(), {},
                                         getResultTypes())))
    return failure();
  for (Operation &op : getBody()->without_terminator())
    if (!isa<ck::MapOp, ck::ReduceOp, GemmOp, ck::GatherOp, ck::ScatterOp,
             tensor::ConcatOp>(op))
      return op.emitOpError("cannot be in a fusion on tiles");
  if (getTerms().size() != getNumResults() || getNumResults() == 0)
    return emitOpError("needs results with a term each, but has ")
           << getTerms().size() << " terms for " << getNumResults();
  for (auto [term, yielded] :
       llvm::zip_equal(getTerms().getAsValueRange<StringAttr>(),
                       getBody()->back().getOperands())) {
    auto scatter = yielded.getDefiningOp<ck::ScatterOp>();
    Type type = scatter ? scatter.getUpdates().getType() : yielded.getType();
    if (yielded.getParentBlock() != getBody() ||
        std::ssize(term) != cast<ShapedType>(type).getRank() ||
        !std::ranges::is_permutation(
            term, cast<StringAttr>(getTerms()[0]).getValue()))
      return emitOpError("must compute all its results at the same points, but "
                         "has the term '")
             << term << "' for " << type;
  }
  return success();
}

LogicalResult FusionOp::verifyRegions() {
  if (failed(verifyBody<kernel::YieldOp>(*this, "body", *getBody(), {},
                                         getResultTypes())))
    return failure();
  Operation *anchor = findAnchor(*this), *yield = &getBody()->back();
  if (!anchor)
    return emitOpError("needs a GEMM, a convolution or an attention");
  for (Operation *op = &getBody()->front(); op != anchor;
       op = op->getNextNode())
    if (failed(verifyPrologue(op, anchor)))
      return failure();

  FusedTensors tensors = {{anchor->getResult(0), *getAnchorTerm(anchor)}};
  size_t maxima = 0;
  for (Operation *op = anchor->getNextNode(); op != yield;
       op = op->getNextNode()) {
    std::optional<Consumer> consumer = Consumer::get(op, tensors);
    if (!consumer || !canFollow(anchor, op))
      return op->emitOpError("is after a fusion's anchor, and so must read its "
                             "results only at the element that it writes");
    consumer->addTensors(tensors);
    if (!isa<ck::ReduceOp>(op))
      continue;
    ++maxima;
    if (Value maximum = op->getResults().back();
        !maximum.hasOneUse() || *maximum.user_begin() != yield)
      return op->emitOpError("has a maximum that is known only after the "
                             "kernel, and so must only be yielded");
  }
  size_t stored = llvm::count_if(tensors, [&](auto &entry) {
    return llvm::is_contained(yield->getOperands(), entry.first);
  });
  if (stored == 0 || stored + maxima != getNumResults())
    return emitOpError(
        "must yield at least one tensor of the anchor's extents, and only "
        "distinct results of the anchor and its consumers");
  return success();
}

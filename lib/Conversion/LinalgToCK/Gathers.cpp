//===- Gathers.cpp - Reads at computed positions --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "Combiners.h"
#include "Importer.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;
using namespace mlir::ck;

using Loops = llvm::SmallSetVector<unsigned, 4>;

/// Spells the reads that no letters can as `tensor.extract`, and affine
/// expressions as arithmetic.
static void spellIndices(linalg::GenericOp op) {
  auto b = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), op.getBody());
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    ImplicitLocOpBuilder before(op.getLoc(), op);
    // With reduction loops, such a map is that of a window.
    if (op.getNumReductionLoops() != 0 ||
        succeeded(View(input->get()).index(before, map)))
      continue;
    auto loops = llvm::map_to_vector(llvm::seq(op.getNumLoops()),
                                     [&](unsigned loop) -> Value {
                                       return linalg::IndexOp::create(b, loop);
                                     });
    if (auto indices = affine::expandAffineMap(b, b.getLoc(), map, loops))
      op.getMatchingBlockArgument(input).replaceAllUsesWith(
          tensor::ExtractOp::create(b, input->get(), *indices));
  }
  for (auto apply : llvm::make_early_inc_range(
           op.getBody()->getOps<affine::AffineApplyOp>())) {
    b.setInsertionPoint(apply);
    if (auto values = affine::expandAffineMap(
            b, b.getLoc(), apply.getAffineMap(), apply.getOperands())) {
      apply->replaceAllUsesWith(*values);
      apply.erase();
    }
  }
}

/// The loops that `slice`, of the body of `op`, varies along. Fails if it reads
/// what a reduction carries.
static FailureOr<Loops> findLoops(linalg::GenericOp op, const Slice &slice) {
  llvm::SmallBitVector isUsed(op.getNumLoops());
  for (BlockArgument element : slice.arguments) {
    OpOperand *operand = op.getMatchingOpOperand(element);
    if (op.isDpsInit(operand) && op.getNumReductionLoops() != 0)
      return failure();
    isUsed |= ~getUnusedDimsBitVector(op.getMatchingIndexingMap(operand));
  }
  for (Operation *scalar : slice.ops)
    if (auto index = dyn_cast<linalg::IndexOp>(scalar))
      isUsed.set(index.getDim());
  return Loops(llvm::from_range, isUsed.set_bits());
}

/// An op that computes `index`, of the body of `op`, along `loops`.
static Value createIndices(ImplicitLocOpBuilder &b, linalg::GenericOp op,
                           Value index, const Slice &slice,
                           const Loops &loops) {
  SmallVector<AffineExpr> renumbered(op.getNumLoops(),
                                     b.getAffineConstantExpr(0));
  SmallVector<OpFoldResult> extents;
  for (auto [position, loop] : llvm::enumerate(loops)) {
    renumbered[loop] = b.getAffineDimExpr(position);
    extents.push_back(getLoopExtent(b, op, loop));
  }
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (BlockArgument element : slice.arguments) {
    OpOperand *operand = op.getMatchingOpOperand(element);
    inputs.push_back(operand->get());
    maps.push_back(op.getMatchingIndexingMap(operand).replaceDimsAndSymbols(
        renumbered, {}, loops.size(), 0));
  }
  maps.push_back(b.getMultiDimIdentityMap(loops.size()));
  Value empty = tensor::EmptyOp::create(b, extents, b.getI64Type());
  auto buildBody = [&](OpBuilder &b, Location loc, ValueRange elements) {
    IRMapping mapping;
    mapping.map(slice.arguments, elements);
    for (Operation *scalar : slice.ops)
      if (auto own = dyn_cast<linalg::IndexOp>(b.clone(*scalar, mapping)))
        own.setDim(cast<AffineDimExpr>(renumbered[own.getDim()]).getPosition());
    Value wide = arith::IndexCastOp::create(b, loc, b.getI64Type(),
                                            mapping.lookupOrDefault(index));
    linalg::YieldOp::create(b, loc, wide);
  };
  return linalg::GenericOp::create(
             b, empty.getType(), inputs, empty, maps,
             SmallVector<utils::IteratorType>(loops.size(),
                                              utils::IteratorType::parallel),
             buildBody)
      .getResult(0);
}

/// Gives `op` one more input, which `loops` index, and returns its element.
static Value addInput(linalg::GenericOp op, Value tensor,
                      ArrayRef<unsigned> loops) {
  size_t position = op.getInputs().size();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + position,
              AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops,
                                                   op.getContext()));
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  op.getInputsMutable().append(tensor);
  return op.getBody()->insertArgument(position, getElementTypeOrSelf(tensor),
                                      op.getLoc());
}

static void hoist(linalg::GenericOp op, tensor::ExtractOp extract) {
  ImplicitLocOpBuilder b(extract.getLoc(), op);
  Value source = extract.getTensor();
  Type element = extract.getType();
  if (source.getParentBlock() == op.getBody() ||
      !isSupportedElementType(element) || isStorageOnly(element) ||
      extract.getIndices().size() > kMaxRank || op.getNumLoops() > kMaxRank)
    return;
  std::string letters = Notation::getAlphabet(op.getNumLoops());
  auto spell = [&](const Loops &loops) {
    return std::string(
        llvm::map_to_vector(loops, [&](unsigned loop) { return letters[loop]; })
            .data(),
        loops.size());
  };
  // An index that is a loop's own stays a letter, of as much as the loop takes.
  Notation notation = {{""}, ""};
  Loops shared, all;
  SmallVector<Value> indices;
  SmallVector<OpFoldResult> sizes;
  for (auto [axis, index] : llvm::enumerate(extract.getIndices())) {
    if (auto own = index.getDefiningOp<linalg::IndexOp>();
        own && shared.insert(own.getDim())) {
      notation.operands[0] += letters[own.getDim()];
      sizes.push_back(getLoopExtent(b, op, own.getDim()));
      continue;
    }
    Slice slice(*op.getBody(), index);
    FailureOr<Loops> loops = findLoops(op, slice);
    if (failed(loops))
      return;
    notation.operands[0] += static_cast<char>('A' + axis);
    sizes.push_back(getMixedExtent(b, source, axis));
    notation.operands.push_back(spell(*loops));
    indices.push_back(createIndices(b, op, index, slice, *loops));
    all.insert_range(*loops);
  }
  if (ArrayRef<int64_t> shape = getShapeOf(source);
      !shared.empty() &&
      (ShapedType::isDynamicShape(shape) ||
       !llvm::equal(decomposeMixedValues(sizes).first, shape)))
    source = tensor::ExtractSliceOp::create(
        b, source, SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(0)),
        sizes, SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(1)));
  if (indices.empty()) {
    extract.replaceAllUsesWith(addInput(op, source, shared.getArrayRef()));
    return extract.erase();
  }
  all.insert_range(shared);
  SmallVector<unsigned> loops(all.getArrayRef());
  llvm::sort(loops);
  notation.result = spell(Loops(llvm::from_range, loops));
  auto shape = llvm::map_to_vector(
      loops, [&](unsigned loop) { return op.getStaticLoopRanges()[loop]; });
  Value gathered = GatherOp::create(b, RankedTensorType::get(shape, element),
                                    notation.str(), source, indices);
  extract.replaceAllUsesWith(addInput(op, gathered, loops));
  extract.erase();
}

/// Erases the assertions that indices are in range, which front ends write. An
/// index that is not gives 0.
static void eraseRangeChecks(Block &body) {
  SmallVector<Value> indices;
  for (auto extract : body.getOps<tensor::ExtractOp>())
    llvm::append_range(indices, extract.getIndices());
  Slice addresses(body, indices);
  for (auto check : llvm::make_early_inc_range(body.getOps<cf::AssertOp>())) {
    Slice tested(body, check.getArg());
    if (llvm::set_is_subset(
            SetVector<Value>(llvm::from_range, tested.arguments),
            SetVector<Value>(llvm::from_range, addresses.arguments)) &&
        llvm::all_of(tested.ops, [&](Operation *op) {
          return !isa<tensor::ExtractOp>(op) ||
                 llvm::is_contained(addresses.ops, op);
        }))
      check.erase();
  }
}

void ck::hoistGathers(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics())
    return;
  spellIndices(op);
  Block &body = *op.getBody();
  if (body.getOps<tensor::ExtractOp>().empty())
    return;
  // Front ends ask for extents in the body.
  for (Operation &inner : llvm::make_early_inc_range(body))
    if (isa<arith::ConstantOp, tensor::DimOp>(inner) &&
        llvm::none_of(inner.getOperands(), [&](Value operand) {
          return operand.getParentBlock() == &body;
        }))
      inner.moveBefore(op);
  eraseRangeChecks(body);
  for (auto extract :
       llvm::make_early_inc_range(body.getOps<tensor::ExtractOp>()))
    hoist(op, extract);
  for (Operation &inner : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&inner))
      inner.erase();
}

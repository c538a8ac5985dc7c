//===- Concatenations.cpp - Ops around concatenations ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/Utils/Aliases.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/KernelLimits.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "CK/Dialect/CK/Utils/Slices.h"
#include "Fusion.h"

using namespace mlir;
using namespace mlir::ck;

/// Front ends concatenate by inserting each part into an empty tensor.
static LogicalResult raiseInsertions(tensor::InsertSliceOp last,
                                     PatternRewriter &rewriter) {
  SmallVector<Value> parts;
  std::optional<size_t> axis;
  int64_t end = 0;
  for (auto op = last; op;
       op = op.getDest().getDefiningOp<tensor::InsertSliceOp>()) {
    std::optional<Cuts> cuts = getCuts(op, op.getDest());
    if (!cuts || llvm::count(*cuts, std::nullopt) + 1 != std::ssize(*cuts) ||
        (op != last && !op->hasOneUse()))
      return failure();
    size_t own =
        llvm::find_if(*cuts, [](auto &cut) { return cut.has_value(); }) -
        cuts->begin();
    if (!axis)
      end = last.getType().getDimSize(*(axis = own));
    Cut cut = *(*cuts)[own];
    if (own != axis || cut.step != 1 || cut.offset + cut.size != end)
      return failure();
    parts.insert(parts.begin(), op.getSource());
    end = cut.offset;
    if (end == 0) {
      rewriter.replaceOpWithNewOp<tensor::ConcatOp>(last, last.getType(), *axis,
                                                    parts);
      return success();
    }
  }
  return failure();
}

/// The concatenation of two parts of one type that gives `value`, for its one
/// reader. Null if there is none.
static tensor::ConcatOp getHalves(Value value) {
  auto concat = value.getDefiningOp<tensor::ConcatOp>();
  bool isEven = concat && concat->hasOneUse() &&
                concat.getInputs().size() == 2 &&
                llvm::all_equal(concat.getInputs().getTypes()) &&
                getShapeOf(concat)[concat.getDim()] > 0 &&
                getShapeOf(concat.getInputs()[0])[concat.getDim()] > 0;
  return isEven ? concat : nullptr;
}

static Value createHalf(ImplicitLocOpBuilder &b, Value tensor, unsigned axis,
                        int which) {
  int64_t half = getShapeOf(tensor)[axis] / 2;
  return createSlice(b, tensor, axis, {which * half, half});
}

/// A map of halves that would have to be copied together, as in a rotary
/// embedding that is spelled out, is a map for each half.
static LogicalResult splitMap(MapOp map, PatternRewriter &rewriter) {
  auto isSlice = [](Value value) {
    return value.getDefiningOp<tensor::ExtractSliceOp>();
  };
  auto joined = llvm::find_if(map.getInputs(), [&](Value input) {
    tensor::ConcatOp concat = getHalves(input);
    return concat && llvm::any_of(concat.getInputs(), isSlice);
  });
  if (joined == map.getInputs().end())
    return failure();
  tensor::ConcatOp concat = getHalves(*joined);
  Signature signature = *Signature::get(map);
  char letter =
      signature
          .operands[concat->use_begin()->getOperandNumber()][concat.getDim()];
  unsigned axis = signature.results[0].find(letter);
  for (auto [input, term] : signature.getInputs())
    if (size_t own = term.find(letter);
        own != std::string::npos &&
        (ShapedType::isDynamic(getShapeOf(input->get())[own]) ||
         isStorageOnly(getElementTypeOrSelf(input->get()))))
      return failure();
  if (map.getType().isDynamicDim(axis) || isAliasedWriter(map))
    return failure();

  ImplicitLocOpBuilder b(map.getLoc(), rewriter);
  SmallVector<int64_t> shape(getShapeOf(map));
  shape[axis] /= 2;
  SmallVector<Value> halves;
  for (int which : {0, 1}) {
    SmallVector<Value> inputs;
    for (auto [input, term] : signature.getInputs()) {
      size_t own = term.find(letter);
      inputs.push_back(input->get() == concat ? concat.getInputs()[which]
                       : own == std::string::npos
                           ? input->get()
                           : createHalf(b, input->get(), own, which));
    }
    auto copy = cast<MapOp>(b.clone(*map));
    copy.getInputsMutable().assign(inputs);
    copy.getResult().setType(map.getType().clone(shape));
    halves.push_back(copy);
  }
  rewriter.replaceOpWithNewOp<tensor::ConcatOp>(map, map.getType(), axis,
                                                halves);
  return success();
}

/// Scatters to the same positions, as of keys and values, share a kernel if
/// their updates come in the same parts.
static LogicalResult splitLikeSibling(ScatterOp op, PatternRewriter &rewriter) {
  if (op.getUpdates().getDefiningOp<tensor::ConcatOp>())
    return failure();
  // The indices may serve every layer, but a sibling is near.
  constexpr int kMostSteps = 32;
  for (bool isBefore : {true, false}) {
    Operation *next = op;
    for (int steps = 0;
         steps != kMostSteps &&
         (next = isBefore ? next->getPrevNode() : next->getNextNode());
         ++steps) {
      auto sibling = dyn_cast<ScatterOp>(next);
      tensor::ConcatOp concat =
          sibling ? getHalves(sibling.getUpdates()) : nullptr;
      if (!concat || sibling.getLayout() != op.getLayout() ||
          !llvm::equal(sibling.getIndices(), op.getIndices()) ||
          concat.getType() != op.getUpdates().getType() ||
          sibling.getResult() == op.getDest() ||
          sibling.getDest() == op.getResult())
        continue;
      ImplicitLocOpBuilder b(op.getLoc(), rewriter);
      Value halves[] = {createHalf(b, op.getUpdates(), concat.getDim(), 0),
                        createHalf(b, op.getUpdates(), concat.getDim(), 1)};
      Value updates =
          tensor::ConcatOp::create(b, concat.getDim(), ArrayRef(halves));
      rewriter.modifyOpInPlace(op,
                               [&] { op.getUpdatesMutable().assign(updates); });
      return success();
    }
  }
  return failure();
}

void ck::populateConcatPatterns(RewritePatternSet &patterns) {
  patterns.add(raiseInsertions).add(splitMap).add(splitLikeSibling);
}

static LogicalResult mergeParts(tensor::ConcatOp op,
                                PatternRewriter &rewriter) {
  SmallVector<Operation *> maps;
  for (Value part : op.getInputs())
    if (part.getDefiningOp<MapOp>() && part.hasOneUse() &&
        getShapeOf(part)[op.getDim()] > 0 &&
        (maps.empty() || part.getType() == maps[0]->getResult(0).getType()) &&
        !hasAliasedWriter(part.getDefiningOp(), op))
      maps.push_back(part.getDefiningOp());
  if (maps.size() < 2 || !fitOneKernel(maps))
    return failure();

  std::string letters = cast<MapOp>(maps[0]).getNotation().result;
  SmallVector<Type> types(maps.size(), maps[0]->getResult(0).getType());
  auto merged = ReduceOp::create(rewriter, op.getLoc(), types,
                                 ReductionLetters(), ValueRange());
  FusedBody body(rewriter.createBlock(&merged.getBodyRegion()), rewriter);
  auto elements = llvm::map_to_vector(maps, [&](Operation *map) {
    return body.append(cast<MapOp>(map), letters);
  });
  YieldOp::create(rewriter, op.getLoc(), elements);
  merged.setLayout(Terms{llvm::to_vector(body.terms),
                         SmallVector<std::string>(maps.size(), letters)}
                       .str());
  merged.getInputsMutable().assign(body.inputs);
  for (auto [map, result] : llvm::zip_equal(maps, merged.getResults()))
    rewriter.replaceOp(map, result);
  return success();
}

void ck::populateMergePartPatterns(RewritePatternSet &patterns) {
  patterns.add(mergeParts);
}

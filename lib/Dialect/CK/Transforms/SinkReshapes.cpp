//===- SinkReshapes.cpp - Reshapes out of an epilogue's way ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/Utils/Aliases.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "Fusion.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

static bool hasOneReader(Value value) {
  return llvm::all_equal(value.getUsers());
}

/// Whether `value` could be the result of a product's or a reduction's
/// epilogue.
static bool followsProduct(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || !hasOneReader(value))
    return false;
  if (isReshape(op))
    return followsProduct(op->getOperand(0));
  if (!isa<MapOp>(op))
    return isa<ProductOpInterface, ReduceOp, AttentionOp>(op);
  return llvm::any_of(
      SetVector<Value>(llvm::from_range, op->getOperands()), [&](Value input) {
        return getShapeOf(input).size() == getShapeOf(value).size() &&
               followsProduct(input);
      });
}

namespace {
/// A map, and its operand `reshaped`, which has all the letters in `term`.
/// Each method gives the map's result from a map of the reshape's source, or
/// fails before it changes anything.
struct Sinker {
  FailureOr<Value> sink(tensor::CastOp op);
  FailureOr<Value> sink(tensor::CollapseShapeOp op);
  FailureOr<Value> sink(tensor::ExpandShapeOp op);

  /// The axes of `reshaped` that the letters of `other` stand for.
  SmallVector<int64_t> getAxes(StringRef other) const {
    return llvm::map_to_vector(
        other, [&](char letter) -> int64_t { return term.find(letter); });
  }
  bool isReshaped(unsigned operand) {
    return map.getInputs()[operand] == reshaped &&
           notation.operands[operand] == term;
  }
  bool keepsShape() {
    return llvm::equal(
        getShapeOf(map),
        llvm::map_range(getAxes(notation.result), [&](int64_t axis) {
          return getShapeOf(reshaped)[axis];
        }));
  }
  Value createMap(ArrayRef<int64_t> shape, const Notation &layout,
                  ValueRange inputs) {
    auto copy = cast<MapOp>(b.clone(*map));
    copy.setLayout(layout.str());
    copy.getInputsMutable().assign(inputs);
    copy.getResult().setType(map.getType().clone(shape));
    return copy;
  }

  MapOp map;
  Notation notation;
  Value reshaped;
  StringRef term;
  ImplicitLocOpBuilder b;
};

/// A term, and how its axes are grouped on the other side of a reshape.
struct Regrouping {
  std::string term;
  SmallVector<ReassociationIndices> groups;
  SmallVector<int64_t> shape;
};
} // namespace

FailureOr<Value> Sinker::sink(tensor::CastOp op) {
  // The new result states every extent that any of them did.
  SmallVector<int64_t> shape(getShapeOf(map));
  auto learn = [&](Value value, StringRef letters) {
    for (auto [letter, extent] : llvm::zip_equal(letters, getShapeOf(value))) {
      int64_t &known = shape[notation.result.find(letter)];
      if (failed(verifyCompatibleDims({known, extent})))
        return false;
      known = ShapedType::isStatic(extent) ? extent : known;
    }
    return true;
  };
  SmallVector<Value> inputs = map.getInputs();
  for (auto [operand, input] : llvm::enumerate(inputs)) {
    if (!learn(input, notation.operands[operand]))
      return failure();
    input = isReshaped(operand) ? op.getSource() : input;
  }
  if (!learn(op.getSource(), term))
    return failure();
  Value result = createMap(shape, notation, inputs);
  if (result.getType() == map.getType())
    return result;
  return tensor::CastOp::create(b, map.getType(), result).getResult();
}

FailureOr<Value> Sinker::sink(tensor::CollapseShapeOp op) {
  SmallVector<ReassociationIndices, 4> groups = op.getReassociationIndices();
  ArrayRef<int64_t> sourceShape = op.getSrcType().getShape();
  std::string letters = Notation::getAlphabet(sourceShape.size());
  auto split = [&](StringRef other, Value value) {
    Regrouping parts;
    for (auto [axis, extent] :
         llvm::zip_equal(getAxes(other), getShapeOf(value))) {
      parts.groups.emplace_back();
      for (int64_t part : groups[axis]) {
        parts.groups.back().push_back(parts.term.size());
        parts.term += letters[part];
        parts.shape.push_back(groups[axis].size() > 1 ? sourceShape[part]
                                                      : extent);
      }
    }
    return parts;
  };
  // An operand's own extents must tell how it splits.
  auto canSplit = [&](const Regrouping &parts, Value value) {
    return llvm::all_of(
        llvm::zip_equal(parts.groups, getShapeOf(value)), [&](auto axis) {
          auto [group, extent] = axis;
          ArrayRef<int64_t> extents =
              ArrayRef(parts.shape).slice(group[0], group.size());
          return llvm::count_if(extents, ShapedType::isDynamic) ==
                     ShapedType::isDynamic(extent) &&
                 !llvm::is_contained(extents, 0);
        });
  };

  SmallVector<Regrouping, 4> operands;
  for (auto [operand, input] : llvm::enumerate(map.getInputs())) {
    operands.push_back(split(notation.operands[operand], input));
    if (!isReshaped(operand) && !canSplit(operands.back(), input))
      return failure();
  }
  Regrouping result = split(notation.result, map);
  Notation layout = {{}, result.term};
  SmallVector<Value> inputs = map.getInputs();
  for (auto [operand, input, parts] : llvm::enumerate(inputs, operands)) {
    layout.operands.push_back(parts.term);
    if (isReshaped(operand))
      input = op.getSrc();
    else if (parts.shape.size() > parts.groups.size())
      input = tensor::ExpandShapeOp::create(
          b, cast<ShapedType>(input.getType()).clone(parts.shape), input,
          parts.groups);
  }
  return tensor::CollapseShapeOp::create(
             b, map.getType(), createMap(result.shape, layout, inputs),
             result.groups)
      .getResult();
}

FailureOr<Value> Sinker::sink(tensor::ExpandShapeOp op) {
  SmallVector<ReassociationIndices, 4> groups = op.getReassociationIndices();
  std::string letters = Notation::getAlphabet(groups.size());
  ArrayRef<int64_t> shape = op.getResultType().getShape();
  auto withoutUnits = [&](ArrayRef<int64_t> axes) {
    return llvm::filter_to_vector(
        axes, [&](int64_t axis) { return shape[axis] != 1; });
  };
  // Apart from unit axes, a term must have a group whole and in order, or not
  // at all. Two dynamic extents would no longer be checked one by one.
  auto merge = [&](StringRef other, Value value) -> FailureOr<Regrouping> {
    Regrouping merged;
    SmallVector<int64_t> axes = getAxes(other);
    for (size_t first = 0, end = 0; first < axes.size(); first = end) {
      ReassociationIndices *group = llvm::find_if(groups, [&](auto &parts) {
        return llvm::is_contained(parts, axes[first]);
      });
      while (end < axes.size() && llvm::is_contained(*group, axes[end]))
        ++end;
      ArrayRef<int64_t> run = ArrayRef(axes).slice(first, end - first);
      char letter = letters[group - groups.begin()];
      bool isExact =
          run.size() == 1 || value == reshaped || value == map ||
          (llvm::equal(getShapeOf(value).slice(first, run.size()),
                       llvm::map_range(
                           run, [&](int64_t axis) { return shape[axis]; })) &&
           llvm::count_if(getShapeOf(value).slice(first, run.size()),
                          ShapedType::isDynamic) < 2);
      if (StringRef(merged.term).contains(letter) || !isExact ||
          withoutUnits(run) != withoutUnits(*group))
        return failure();
      merged.term += letter;
      merged.groups.push_back(
          llvm::to_vector<2>(llvm::seq<int64_t>(first, end)));
      merged.shape.push_back(
          op.getSrcType().getDimSize(group - groups.begin()));
    }
    return merged;
  };

  FailureOr<Regrouping> result = merge(notation.result, map);
  if (failed(result))
    return failure();
  SmallVector<Regrouping, 4> operands;
  for (auto [other, input] :
       llvm::zip_equal(notation.operands, map.getInputs())) {
    FailureOr<Regrouping> merged = merge(other, input);
    if (failed(merged))
      return failure();
    operands.push_back(*merged);
  }
  Notation layout = {{}, result->term};
  SmallVector<Value> inputs = map.getInputs();
  for (auto [operand, input, merged] : llvm::enumerate(inputs, operands)) {
    layout.operands.push_back(merged.term);
    if (isReshaped(operand))
      input = op.getSrc();
    else if (merged.groups.size() < getShapeOf(input).size())
      input = tensor::CollapseShapeOp::create(b, input, merged.groups);
  }
  SmallVector<OpFoldResult> extents = op.getMixedOutputShape();
  return tensor::ExpandShapeOp::create(
             b, map.getType(), createMap(result->shape, layout, inputs),
             result->groups,
             llvm::map_to_vector(getAxes(notation.result),
                                 [&](int64_t axis) { return extents[axis]; }))
      .getResult();
}

namespace {
struct SinkReshape : OpRewritePattern<MapOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(MapOp map,
                                PatternRewriter &rewriter) const override {
    Notation notation = map.getNotation();
    // Joining two kernels could make one that overwrites what it still reads.
    if (notation.result.empty() ||
        hasAliasedArgument(map->getParentOfType<func::FuncOp>()))
      return failure();
    // A map joins one product. Serving two would move reshapes back and forth.
    for (auto [input, term] :
         llvm::zip_equal(map.getInputs(), notation.operands)) {
      if (term.size() != notation.result.size() || !followsProduct(input))
        continue;
      Operation *op = input.getDefiningOp();
      if (!isReshape(op) || getShapeOf(op->getOperand(0)).empty() ||
          getShapeOf(op->getOperand(0)).size() > kMaxRank)
        return failure();
      Sinker sinker = {map, notation, input, term, {map.getLoc(), rewriter}};
      FailureOr<Value> result;
      if (auto cast = dyn_cast<tensor::CastOp>(op))
        result = sinker.sink(cast);
      else if (!sinker.keepsShape())
        return failure();
      else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
        result = sinker.sink(collapse);
      else
        result = sinker.sink(llvm::cast<tensor::ExpandShapeOp>(op));
      if (succeeded(result))
        rewriter.replaceOp(map, *result);
      return result;
    }
    return failure();
  }
};
} // namespace

/// A front end keeps a reduced axis, which the next reader drops again.
static LogicalResult cancelReshapes(tensor::CollapseShapeOp op,
                                    PatternRewriter &rewriter) {
  auto expand = op.getSrc().getDefiningOp<tensor::ExpandShapeOp>();
  // With no extents but ones added, the expansion checks nothing.
  auto withoutOnes = [](Value tensor) {
    return llvm::filter_to_vector(getShapeOf(tensor),
                                  [](int64_t extent) { return extent != 1; });
  };
  if (!expand || expand.getSrcType() != op.getType() ||
      withoutOnes(expand) != withoutOnes(op))
    return failure();
  rewriter.replaceOp(op, expand.getSrc());
  return success();
}

void ck::populateSinkReshapePatterns(RewritePatternSet &patterns) {
  patterns.add<SinkReshape>(patterns.getContext()).add(cancelReshapes);
}

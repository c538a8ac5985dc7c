//===- ExpandLayers.cpp - Rotary embedding and experts --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/IR/Layers.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "CK/Dialect/CK/Utils/Slices.h"
#include "Expansion.h"

using namespace mlir;
using namespace mlir::ck;

/// Each of `rank` axes alone, but for the last two.
static SmallVector<ReassociationIndices> joinLastAxes(int64_t rank) {
  auto groups = llvm::map_to_vector(llvm::seq(rank - 1), [](int64_t axis) {
    return ReassociationIndices{axis};
  });
  groups.back().push_back(rank - 1);
  return groups;
}

/// Splits the last axis of `tensor` into `outer` and `inner`.
static Value splitLastAxis(ImplicitLocOpBuilder &b, Value tensor,
                           OpFoldResult outer, int64_t inner) {
  SmallVector<OpFoldResult> extents = getMixedExtents(b, tensor);
  extents.back() = outer;
  extents.push_back(b.getIndexAttr(inner));
  auto type = RankedTensorType::get(decomposeMixedValues(extents).first,
                                    getElementTypeOrSelf(tensor));
  return tensor::ExpandShapeOp::create(b, type, tensor,
                                       joinLastAxes(extents.size()), extents);
}

/// The elements that `inputs` pass to a body, as floats of `real`.
static std::vector<Real> widen(ImplicitLocOpBuilder &b, ValueRange inputs,
                               ValueRange elements, Type real) {
  std::vector<Real> reals;
  for (auto [input, element] : llvm::zip_equal(inputs, elements))
    reals.push_back(
        {b, convertElement(b, element, getElementTypeOrSelf(input), real)});
  return reals;
}

static LogicalResult expandRotary(RotaryOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Notation notation = *Notation::parse(op.getLayout());
  Value x = op.getInput();
  int64_t axis = op.getType().getRank() - 1, length = getShapeOf(x).back(),
          pairs = getShapeOf(op.getCos()).back();
  Type real = getRealType(op), element = op.getType().getElementType();

  auto getHalf = [&](int which) {
    return createSlice(b, x, axis,
                       op.getInterleaved() ? Cut{which, pairs, 2}
                                           : Cut{which * pairs, pairs});
  };
  SmallVector<Value> inputs = {getHalf(0), getHalf(1), op.getCos(),
                               op.getSin()};
  std::string angles = notation.operands[1], half = notation.result;
  half.back() = angles.back();
  Type type = cast<ShapedType>(inputs[0].getType()).clone(element);
  auto turn = ReduceOp::create(
      b, TypeRange{type, type},
      ReductionLetters{{{half, half, angles, angles}, {half, half}}, "", {}},
      inputs);
  turn.createBody(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    std::vector<Real> v = widen(b, inputs, elements, real);
    Real first = v[0] * v[2], second = v[1] * v[2];
    first.value = (first - v[1] * v[3]).value;
    second.value = (second + v[0] * v[3]).value;
    return SmallVector<Value>{convertElement(b, first.value, real, element),
                              convertElement(b, second.value, real, element)};
  });

  SmallVector<Value> parts = turn.getResults();
  if (op.getInterleaved()) {
    for (Value &part : parts)
      part = splitLastAxis(b, part, b.getIndexAttr(pairs), 1);
    Value joined = tensor::ConcatOp::create(b, axis + 1, parts);
    parts = {
        tensor::CollapseShapeOp::create(b, joined, joinLastAxes(axis + 2))};
  }
  if (2 * pairs < length) {
    Value rest = createSlice(b, x, axis, {2 * pairs, length - 2 * pairs});
    parts.push_back(
        MapOp::create(b, cast<ShapedType>(rest.getType()).clone(element),
                      Notation{{half}, half}, rest,
                      [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                        return convertElement(b, elements[0],
                                              getElementTypeOrSelf(x), element);
                      }));
  }
  Value result =
      parts.size() == 1 ? parts[0] : tensor::ConcatOp::create(b, axis, parts);
  rewriter.replaceOp(op, b.createOrFold<tensor::CastOp>(op.getType(), result));
  return success();
}

/// Sorts the pairs of a token and a slot by expert, so that each product is one
/// grouped GEMM.
static LogicalResult expandExperts(ExpertsOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type i32 = b.getI32Type(), f32 = b.getF32Type(),
       element = op.getType().getElementType();
  ArrayRef<int64_t> shape = getShapeOf(op.getW2());
  int64_t experts = shape[0], hidden = shape[1], width = shape[2],
          slots = getShapeOf(op.getIds())[1];
  Value keys = tensor::CollapseShapeOp::create(b, op.getIds(), joinLastAxes(2));
  int64_t rows = getShapeOf(keys)[0];
  auto list = RankedTensorType::get(rows, i32);
  auto group = GroupOp::create(b, list.clone({experts}), list, list, keys);

  Value tokens = MapOp::create(
      b, list, Notation{{"m"}, "m"}, group.getOrder(),
      [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
        return arith::DivUIOp::create(
            b, elements[0], createInteger(b, i32, std::max<int64_t>(slots, 1)));
      });
  Value sorted =
      GatherOp::create(b, op.getInput().getType().clone({rows, hidden}),
                       "th,m->mh", op.getInput(), tokens);
  auto multiply = [&](Value lhs, Value rhs) -> Value {
    return GemmOp::create(
        b, RankedTensorType::get({rows, getShapeOf(rhs)[1]}, element),
        "mk,gnk->mn", lhs, rhs, /*compute=*/nullptr, ValueRange(),
        b.getStringAttr("m"), group.getSizes(), /*schedule=*/nullptr,
        /*epilogue_layout=*/nullptr, ValueRange());
  };
  Value both = multiply(sorted, op.getW1());
  SmallVector<Value> halves = {createSlice(b, both, 1, {0, width}),
                               createSlice(b, both, 1, {width, width})};
  Value gated = MapOp::create(
      b, halves[0].getType(), Notation{{"mn", "mn"}, "mn"}, halves,
      [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        std::vector<Real> v = widen(b, halves, elements, f32);
        Real gate = {b, activate(b, op.getActivation(), v[0].value)};
        return convertElement(b, (gate * v[1]).value, f32, element);
      });
  Value outputs = multiply(gated, op.getW2());

  Value places = splitLastAxis(b, group.getPlaces(),
                               getMixedExtent(b, op.getIds(), 0), slots);
  SmallVector<Value> terms = {
      GatherOp::create(
          b, op.getType().clone({getShapeOf(places)[0], slots, hidden}),
          "mh,tj->tjh", outputs, places),
      op.getWeights(), op.getInput()};
  // The input is not read, but must have as many tokens.
  auto sum = ReduceOp::create(
      b, op.getType(), ReductionLetters{{{"tjh", "tj", "th"}, {"th"}}, "j", {}},
      terms);
  sum.createBody(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    std::vector<Real> v =
        widen(b, ArrayRef(terms).drop_back(), elements.drop_back(), f32);
    Real total = (v[0] * v[1]).fold(FoldKind::Sum);
    return SmallVector<Value>{convertElement(b, total.value, f32, element)};
  });
  rewriter.replaceOp(op, sum);
  return success();
}

void ck::populateExpandLayerPatterns(RewritePatternSet &patterns) {
  patterns.add(expandRotary).add(expandExperts);
}

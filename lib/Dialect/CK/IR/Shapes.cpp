//===- Shapes.cpp - The extents of results --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Shapes.h"

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/IR/Layers.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

using Shapes = SmallVector<SmallVector<OpFoldResult>>;

namespace {
/// Gives letters their extents. Of several for one letter, a constant wins.
class Extents {
public:
  explicit Extents(ImplicitLocOpBuilder &b) : b(b) {}

  void bind(char letter, OpFoldResult extent) {
    if (!known.contains(letter) || getConstantIntValue(extent))
      known[letter] = extent;
  }
  void bind(StringRef term, Value tensor) {
    for (auto [axis, letter] : llvm::enumerate(term))
      if (!known.contains(letter) ||
          !cast<ShapedType>(tensor.getType()).isDynamicDim(axis))
        bind(letter, tensor::getMixedSize(b, b.getLoc(), tensor, axis));
  }
  void bind(ArrayRef<std::string> terms, ValueRange operands) {
    for (auto [term, operand] : llvm::zip(terms, operands))
      bind(term, operand);
  }
  /// Binds `letter` to the number of windows of `taps` in `image`.
  void bindOutput(char letter, OpFoldResult image, OpFoldResult taps,
                  const ConvGeometry &geometry, size_t axis);

  OpFoldResult operator[](char letter) const { return known.at(letter); }
  /// A letter without an extent is one that the result's type states.
  Shapes get(ArrayRef<std::string> terms, ValueRange results) const {
    Shapes shapes;
    for (auto [term, result] : llvm::zip(terms, results)) {
      SmallVector<OpFoldResult> &shape = shapes.emplace_back();
      for (auto [letter, stated] :
           llvm::zip_equal(term, cast<ShapedType>(result.getType()).getShape()))
        shape.push_back(ShapedType::isStatic(stated) ? b.getIndexAttr(stated)
                                                     : known.at(letter));
    }
    return shapes;
  }

private:
  template <typename OpTy>
  OpFoldResult apply(OpFoldResult lhs, OpFoldResult rhs) {
    return getAsOpFoldResult(b.createOrFold<OpTy>(
        getValueOrCreateConstantIndexOp(b, b.getLoc(), lhs),
        getValueOrCreateConstantIndexOp(b, b.getLoc(), rhs)));
  }

  ImplicitLocOpBuilder &b;
  llvm::SmallDenseMap<char, OpFoldResult, 8> known;
};
} // namespace

void Extents::bindOutput(char letter, OpFoldResult image, OpFoldResult taps,
                         const ConvGeometry &geometry, size_t axis) {
  using namespace arith;
  OpFoldResult one = b.getIndexAttr(1);
  OpFoldResult padded = apply<AddIOp>(
      image, apply<AddIOp>(geometry.padBegin[axis], geometry.padEnd[axis]));
  OpFoldResult reach =
      apply<MulIOp>(geometry.dilations[axis], apply<SubIOp>(taps, one));
  OpFoldResult starts =
      apply<MaxSIOp>(apply<SubIOp>(padded, reach), b.getIndexAttr(0));
  bind(letter, apply<CeilDivSIOp>(starts, geometry.strides[axis]));
}

static Shapes infer(ImplicitLocOpBuilder &b, ConvOpInterface op) {
  Notation notation = cast<ProductOpInterface>(*op).getNotation();
  ConvGeometry geometry = op.getGeometry();
  bool isFilter = op.getRoles()[2] == ConvRole::Filter;
  Extents given(b), own(b);
  given.bind(notation.operands, op->getOperands());
  for (char letter : getCommonLetters(notation.result, "ngck"))
    own.bind(letter, given[letter]);
  for (auto [axis, letter, tap] :
       llvm::enumerate(op.getImageLetters(), op.getFilterLetters())) {
    if (!geometry.sizes.empty())
      own.bind(isFilter ? tap : letter, geometry.sizes[axis]);
    else if (isa<ForwardConvOp>(*op))
      own.bindOutput(letter, given[letter], given[tap], geometry, axis);
  }
  return own.get(notation.result, op->getResults());
}

template <typename OpTy>
static Shapes inferWindowed(ImplicitLocOpBuilder &b, OpTy op) {
  ReductionLetters letters = op.getLetters();
  ConvGeometry geometry = op.getGeometry();
  Extents extents(b);
  extents.bind(letters.operands, op.getInputs());
  for (auto [axis, own, taps] :
       llvm::enumerate(letters.windows, op.getMixedWindow())) {
    extents.bind(own[2], taps);
    if (!geometry.sizes.empty())
      extents.bind(own[!letters.isGradient()], geometry.sizes[axis]);
    else if (!letters.isGradient())
      extents.bindOutput(own[1], extents[own[0]], taps, geometry, axis);
  }
  return extents.get(letters.results, op->getResults());
}

static Shapes inferAttention(ImplicitLocOpBuilder &b,
                             const AttentionClauses &op) {
  Extents queries(b), keys(b);
  queries.bind(op.query.term, op.query.value);
  keys.bind(op.key.term, op.key.value);
  keys.bind(op.value.term, op.value.value);
  ResultRange results = op.op->getResults();
  if (isa<AttentionOp>(op.op)) {
    queries.bind(op.letters.value, keys[op.letters.value]);
    return queries.get({op.result, op.getRowTerm()}, results);
  }
  // With pages, the gradients have one for each entry of the table.
  Extents entries(b);
  if (Value table = op.pages.value)
    entries.bind(op.letters.page,
                 getAsOpFoldResult(b.createOrFold<arith::MulIOp>(
                     b.createOrFold<tensor::DimOp>(table, 0),
                     b.createOrFold<tensor::DimOp>(table, 1))));
  for (char letter :
       getOtherLetters(op.key.term + op.value.term, {&op.letters.page, 1}))
    entries.bind(letter, keys[letter]);
  Shapes shapes = queries.get(op.query.term, results);
  shapes.append(
      entries.get({op.key.term, op.value.term}, results.drop_front()));
  if (results.size() > shapes.size())
    shapes.push_back(tensor::getMixedSizes(b, b.getLoc(), op.bias.value));
  return shapes;
}

Shapes ck::inferExtents(ImplicitLocOpBuilder &b, Operation *op) {
  Extents extents(b);
  return TypeSwitch<Operation *, Shapes>(op)
      .Case([&](ConvOpInterface conv) { return infer(b, conv); })
      .Case<Col2ImOp, Im2ColOp, PoolBwdOp, PoolOp, ReduceOp>(
          [&](auto windowed) { return inferWindowed(b, windowed); })
      .Case<AttentionOp, AttentionBwdOp>(
          [&](auto) { return inferAttention(b, AttentionClauses(op)); })
      .Case([&](GroupOp group) {
        extents.bind("n", group.getKeys());
        return extents.get({"g", "n", "n"}, op->getResults());
      })
      .Default([&](Operation *) {
        // An op without a layout keeps the shape of its first operand.
        std::string same = Notation::getAlphabet(
            cast<ShapedType>(op->getResult(0).getType()).getRank());
        auto layout = op->getAttrOfType<StringAttr>("layout");
        Terms terms = layout ? *Terms::parse(layout) : Terms{{same}, {same}};
        extents.bind(terms.operands, op->getOperands());
        if (auto gemm = dyn_cast<GemmOp>(op); gemm && gemm.getGroupSizes())
          extents.bind("g", gemm.getGroupSizes());
        return extents.get(terms.results, op->getResults());
      });
}

namespace {
template <typename OpTy>
struct ReifyShapes
    : ReifyRankedShapedTypeOpInterface::ExternalModel<ReifyShapes<OpTy>, OpTy> {
  /// The interface asks for a value wherever the type has a `?`.
  LogicalResult reifyResultShapes(Operation *op, OpBuilder &builder,
                                  ReifiedRankedShapedTypeDims &shapes) const {
    ImplicitLocOpBuilder b(op->getLoc(), builder);
    shapes = inferExtents(b, op);
    for (auto [shape, type] : llvm::zip_equal(shapes, op->getResultTypes()))
      for (auto [axis, extent] : llvm::enumerate(shape))
        if (cast<ShapedType>(type).isDynamicDim(axis))
          extent = getValueOrCreateConstantIndexOp(b, b.getLoc(), extent);
    return success();
  }
};
} // namespace

void CKDialect::attachShapeInterfaces() {
  [&]<typename... OpTys>() {
    (OpTys::template attachInterface<ReifyShapes<OpTys>>(*getContext()), ...);
  }.operator()<ActivationOp, AggregateOp, AttentionBwdOp, AttentionOp, BiasOp,
               Col2ImOp, ConvBwdDataOp, ConvBwdWeightOp, DequantOp, ExpertsOp,
               ForwardConvOp, GatherOp, GemmOp, GroupOp, Im2ColOp, MapOp,
               NormBwdDataOp, NormBwdWeightOp, NormOp, PoolBwdOp, PoolOp,
               QuantizeOp, ReduceOp, RequantOp, RmsNormOp, RotaryOp, ScaleOp,
               ScanOp, ScatterOp, SoftmaxOp, TopKOp>();
}

//===- ExpandTensorOps.cpp - Upstream's ops on elements -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "CK/Dialect/CK/Utils/Slices.h"
#include "Expansion.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::ck;

/// Whether kernels can read and write tensors of `type`.
static bool isWritable(Type type) {
  Type element = getElementTypeOrSelf(type);
  return isSupportedElementType(element) && !isStorageOnly(element) &&
         cast<ShapedType>(type).getRank() <= kMaxRank;
}

/// A tensor whose elements `build` computes from their row-major positions.
static Value
createByPosition(ImplicitLocOpBuilder &b, Type element,
                 ArrayRef<OpFoldResult> extents,
                 function_ref<Value(ImplicitLocOpBuilder &, Value)> build) {
  std::string term = Notation::getAlphabet(extents.size());
  Value carrier = createShapeCarrier(b, extents);
  auto op =
      ReduceOp::create(b, cast<ShapedType>(carrier.getType()).clone(element),
                       ReductionLetters{{{term}, {term}}, "", {}}, carrier);
  op.createBody(b, [&](ImplicitLocOpBuilder &b, ValueRange) {
    return SmallVector<Value>{build(b, IndexOp::create(b, term))};
  });
  return op.getResult(0);
}

Value ck::createFilled(ImplicitLocOpBuilder &b, Value scalar,
                       ArrayRef<OpFoldResult> extents) {
  std::string term = Notation::getAlphabet(extents.size());
  auto type = RankedTensorType::get(decomposeMixedValues(extents).first,
                                    scalar.getType());
  Notation notation = {{""}, term};
  SmallVector<Value> inputs = {scalar};
  if (!type.hasStaticShape()) {
    notation.operands.push_back(term);
    inputs.push_back(createShapeCarrier(b, extents));
  }
  return MapOp::create(
      b, type, notation, inputs,
      [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; });
}

//===----------------------------------------------------------------------===//
// Slices that are no views
//===----------------------------------------------------------------------===//

namespace {
/// The operands of a gather or a scatter between a whole tensor and a part.
struct Indexing {
  std::string whole, part;
  SmallVector<std::string> terms;
  SmallVector<Value> indices;

  std::string getIndexTerms() const { return llvm::join(terms, ","); }
};
} // namespace

template <typename OpTy>
static Indexing getIndexing(ImplicitLocOpBuilder &b, OpTy slice, Value whole) {
  Indexing indexing;
  llvm::SmallBitVector isDropped = slice.getDroppedDims();
  for (auto [axis, letter] :
       llvm::enumerate(Notation::getAlphabet(isDropped.size()))) {
    std::string own(!isDropped[axis], letter);
    indexing.part += own;
    if (!isDropped[axis] && isWholeAxis(slice, whole, axis)) {
      indexing.whole += letter;
      continue;
    }
    indexing.whole += llvm::toUpper(letter);
    indexing.terms.push_back(own);
    Value offset = getValueOrCreateConstantIndexOp(
              b, b.getLoc(), slice.getMixedOffsets()[axis]),
          step = getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                                 slice.getMixedStrides()[axis]);
    indexing.indices.push_back(createByPosition(
        b, b.getI64Type(),
        SmallVector<OpFoldResult>(own.size(), slice.getMixedSizes()[axis]),
        [&](ImplicitLocOpBuilder &b, Value position) -> Value {
          Value distance = arith::MulIOp::create(b, position, step);
          return arith::IndexCastOp::create(
              b, b.getI64Type(), arith::AddIOp::create(b, offset, distance));
        }));
  }
  return indexing;
}

Value ck::createGather(ImplicitLocOpBuilder &b, tensor::ExtractSliceOp slice) {
  if (!isWritable(slice.getSourceType()))
    return slice;
  Indexing at = getIndexing(b, slice, slice.getSource());
  return GatherOp::create(b, slice.getType(),
                          at.whole + "," + at.getIndexTerms() + "->" + at.part,
                          slice.getSource(), at.indices);
}

Value ck::createScatter(ImplicitLocOpBuilder &b, tensor::InsertSliceOp slice) {
  if (!isWritable(slice.getType()))
    return slice;
  Indexing at = getIndexing(b, slice, slice.getDest());
  return ScatterOp::create(b, slice.getType(),
                           at.whole + "," + at.part + "," + at.getIndexTerms() +
                               "->" + at.whole,
                           slice.getDest(), slice.getSource(), at.indices);
}

/// No view has a negative stride.
template <typename OpTy, auto create>
static LogicalResult expandReversal(OpTy slice, PatternRewriter &rewriter) {
  if (!isWritable(slice.getType()) ||
      llvm::none_of(slice.getMixedStrides(), [](OpFoldResult step) {
        return getConstantIntValue(step).value_or(0) < 0;
      }))
    return failure();
  ImplicitLocOpBuilder b(slice.getLoc(), rewriter);
  rewriter.replaceOp(slice, create(b, slice));
  return success();
}

//===----------------------------------------------------------------------===//
// tensor.gather and tensor.scatter
//===----------------------------------------------------------------------===//

/// `coordinates` has one for each of `axes` along its last axis.
static FailureOr<Indexing> getIndexing(ImplicitLocOpBuilder &b, Value whole,
                                       Value part, Value coordinates,
                                       ArrayRef<int64_t> axes) {
  auto type = cast<RankedTensorType>(coordinates.getType());
  Type integer = type.getElementType();
  if (!isWritable(whole.getType()) || !isWritable(part.getType()) ||
      !isWritable(type) || !(integer.isInteger(32) || integer.isInteger(64)))
    return failure();
  size_t rank = getShapeOf(whole).size(), leading = type.getRank() - 1;
  std::string letters = Notation::getAlphabet(getShapeOf(part).size());
  bool keepsUnits = letters.size() == leading + rank;
  Indexing indexing = {"", letters, {}, {}};
  size_t next = leading;
  for (auto [axis, own] :
       llvm::enumerate(StringRef(Notation::getAlphabet(rank)).upper())) {
    bool isIndexed = llvm::is_contained(axes, axis);
    indexing.whole += isIndexed ? own : letters[next];
    next += !isIndexed || keepsUnits;
  }
  SmallVector<OpFoldResult> offsets(leading + 1, b.getIndexAttr(0)),
      steps(leading + 1, b.getIndexAttr(1)),
      sizes = getMixedExtents(b, coordinates);
  sizes.back() = b.getIndexAttr(1);
  for (size_t column : llvm::seq(axes.size())) {
    offsets.back() = b.getIndexAttr(column);
    indexing.terms.push_back(letters.substr(0, leading));
    indexing.indices.push_back(tensor::ExtractSliceOp::create(
        b, type.clone(type.getShape().drop_back()), coordinates, offsets, sizes,
        steps));
  }
  return indexing;
}

static LogicalResult expandGather(tensor::GatherOp op,
                                  PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  FailureOr<Indexing> at =
      getIndexing(b, op.getSource(), op, op.getIndices(), op.getGatherDims());
  if (succeeded(at))
    rewriter.replaceOpWithNewOp<GatherOp>(
        op, op.getType(),
        at->whole + "," + at->getIndexTerms() + "->" + at->part, op.getSource(),
        at->indices);
  return at;
}

static LogicalResult expandScatter(tensor::ScatterOp op,
                                   PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  FailureOr<Indexing> at = getIndexing(b, op.getDest(), op.getSource(),
                                       op.getIndices(), op.getScatterDims());
  if (succeeded(at))
    rewriter.replaceOpWithNewOp<ScatterOp>(
        op, op.getType(),
        at->whole + "," + at->part + "," + at->getIndexTerms() + "->" +
            at->whole,
        op.getDest(), op.getSource(), at->indices);
  return at;
}

//===----------------------------------------------------------------------===//
// Scalars into tensors
//===----------------------------------------------------------------------===//

/// That of a constant stays, and is a view.
static LogicalResult expandSplat(tensor::SplatOp op,
                                 PatternRewriter &rewriter) {
  if (matchPattern(op.getInput(), m_Constant()) || !isWritable(op.getType()))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op,
                     createFilled(b, op.getInput(), getMixedExtents(b, op)));
  return success();
}

static LogicalResult expandFromElements(tensor::FromElementsOp op,
                                        PatternRewriter &rewriter) {
  Type type = op.getType().getElementType();
  if (!isWritable(op.getType()) || type.isUnsignedInteger() ||
      op.getElements().empty() ||
      llvm::any_of(op->getUsers(),
                   llvm::IsaPred<tensor::ReshapeOp, tensor::ExtractOp>))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(
      op, createByPosition(
              b, type, getMixedExtents(b, op),
              [&](ImplicitLocOpBuilder &b, Value position) {
                Value chosen = op.getElements().front();
                for (auto [number, element] :
                     llvm::drop_begin(llvm::enumerate(op.getElements()))) {
                  Value isHere = arith::CmpIOp::create(
                      b, arith::CmpIPredicate::eq, position,
                      arith::ConstantIndexOp::create(b, number));
                  chosen = arith::SelectOp::create(b, isHere, element, chosen);
                }
                return chosen;
              }));
  return success();
}

static LogicalResult expandInsert(tensor::InsertOp op,
                                  PatternRewriter &rewriter) {
  if (!isWritable(op.getType()))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  SmallVector<OpFoldResult> ones(op.getIndices().size(), b.getIndexAttr(1));
  rewriter.replaceOpWithNewOp<tensor::InsertSliceOp>(
      op, createFilled(b, op.getScalar(), {}), op.getDest(),
      getAsOpFoldResult(op.getIndices()), ones, ones);
  return success();
}

void ck::populateExpandTensorPatterns(RewritePatternSet &patterns) {
  patterns.add(expandReversal<tensor::ExtractSliceOp, createGather>)
      .add(expandReversal<tensor::InsertSliceOp, createScatter>)
      .add(expandGather)
      .add(expandScatter)
      .add(expandSplat)
      .add(expandFromElements)
      .add(expandInsert);
}

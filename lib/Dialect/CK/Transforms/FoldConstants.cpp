//===- FoldConstants.cpp - Ops on constants -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "CK/Dialect/CK/Utils/Slices.h"
#include "ConstantCode.h"
#include "Fusion.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

/// The bytes of an element of `tensor`, or 0 if it has no bytes of its own.
static int64_t getElementBytes(Value tensor) {
  Type type = getElementTypeOrSelf(tensor);
  return isSupportedElementType(type) && !isStorageOnly(type)
             ? type.getIntOrFloatBitWidth() / 8
             : 0;
}

namespace {
/// A view of a constant's data.
struct Constant {
  static std::optional<Constant> get(Value tensor);

  /// The view along the letters `to`, where this one's are `from`.
  Constant along(StringRef from, StringRef to) const {
    Constant view = *this;
    view.strides = llvm::map_to_vector(to, [&](char letter) {
      return from.contains(letter) ? strides[from.find(letter)] : 0;
    });
    return view;
  }
  /// The bits of the element at a row-major `position` in `shape`.
  uint64_t read(int64_t position, ArrayRef<int64_t> shape) const {
    int64_t offset = 0;
    for (size_t axis = shape.size(); axis--; position /= shape[axis])
      offset += position % shape[axis] * strides[axis];
    uint64_t bits = 0;
    std::memcpy(&bits, data + offset * elementBytes, elementBytes);
    return bits;
  }

  const char *data;
  int64_t elementBytes, storedBytes;
  SmallVector<int64_t> strides;
};
} // namespace

std::optional<Constant> Constant::get(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  Operation *op = tensor.getDefiningOp();
  int64_t bytes = type && type.hasStaticShape() ? getElementBytes(tensor) : 0;
  if (!op || bytes == 0)
    return std::nullopt;
  SmallVector<int64_t> packed = computeStrides(type.getShape());
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    ArrayRef<char> raw;
    if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(constant.getValue()))
      raw = dense.getRawData();
    else if (auto resource =
                 dyn_cast<DenseResourceElementsAttr>(constant.getValue()))
      raw = resource.getData();
    if (isa<SplatElementsAttr>(constant.getValue()))
      packed.assign(packed.size(), 0);
    else if (std::ssize(raw) != type.getNumElements() * bytes)
      return std::nullopt;
    return Constant{raw.data(), bytes, std::ssize(raw), packed};
  }
  auto map = dyn_cast<MapOp>(op);
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  std::optional<Constant> view =
      isReshape(op) || slice || (map && isPermutation(map))
          ? get(op->getOperand(0))
          : std::nullopt;
  if (!view)
    return std::nullopt;
  if (map)
    return view->along(map.getNotation().operands[0], map.getNotation().result);
  if (slice) {
    std::optional<Cuts> cuts = getCuts(slice, slice.getSource());
    for (auto [cut, stride] : llvm::zip(cuts.value_or(Cuts()), view->strides)) {
      view->data += cut ? cut->offset * stride * bytes : 0;
      stride *= cut ? cut->step : 1;
    }
    view->storedBytes =
        std::min(view->storedBytes, type.getNumElements() * bytes);
    return cuts ? view : std::nullopt;
  }
  if (view->storedBytes == bytes)
    packed.assign(packed.size(), 0);
  else if (view->strides != computeStrides(getShapeOf(op->getOperand(0))))
    return std::nullopt;
  view->strides = packed;
  return view;
}

static void replaceByData(Operation *op, ArrayRef<char> data,
                          PatternRewriter &rewriter) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, DenseElementsAttr::getFromRawBuffer(type, data));
}

/// The bytes of the one result of `op`, or 0 if it cannot be a constant.
static int64_t countResultBytes(Operation *op) {
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  constexpr int64_t kMostElements = int64_t(1) << 32;
  double elements = 1;
  for (int64_t extent : type.getShape())
    elements *= extent;
  return op->getNumResults() == 1 && type.hasStaticShape() &&
                 elements < kMostElements
             ? type.getNumElements() * getElementBytes(op->getResult(0))
             : 0;
}

/// Folds a map, or a reduction that is one. A result that is larger than its
/// operands, as dequantized weights are, is cheaper to compute than to load.
template <typename OpTy>
static LogicalResult foldCode(OpTy op, PatternRewriter &rewriter) {
  // Folders are slow, and leave an attribute for each value.
  constexpr int64_t kMostFolded = 1 << 16, kBatch = 1024;
  auto map = dyn_cast<MapOp>(*op);
  if (!llvm::all_of(op.getInputs(),
                    [](Value input) {
                      return matchPattern(input, m_Constant()) ||
                             Constant::get(input);
                    }) ||
      !isPointwise(op) || (map && isPermutation(map)))
    return failure();
  Value result = op->getResult(0);
  ArrayRef<int64_t> shape = getShapeOf(result);
  Block &body = *op.getBody();
  Signature signature = *Signature::get(op);
  StringRef letters = signature.results[0];
  SmallVector<std::optional<Constant>> views;
  int64_t stored = 0, size = countResultBytes(op),
          bytes = getElementBytes(result);
  for (auto [input, term] : signature.getInputs()) {
    std::optional<Constant> view = Constant::get(input->get());
    if (!view && isa<TensorType>(input->get().getType()))
      return failure();
    views.push_back(view ? std::optional(view->along(term, letters)) : view);
    stored += view ? view->storedBytes : 0;
  }
  if (size == 0)
    return failure();
  bool isPositional = !body.getOps<IndexOp>().empty();
  bool isSplat = !isPositional &&
                 llvm::all_of(views, [](const std::optional<Constant> &view) {
                   return !view || view->storedBytes == view->elementBytes;
                 });
  int64_t count = isSplat ? 1 : size / bytes;
  if ((count * bytes > stored && !isSplat && !isPositional) ||
      (count > kMostFolded && !isPlainArithmetic(body)))
    return failure();

  SmallVector<char, 0> data(count * bytes);
  for (int64_t first = 0; first < count; first += kBatch) {
    auto points = llvm::seq(first, std::min(first + kBatch, count));
    DenseMap<Value, Column> known;
    for (auto [input, argument, view] :
         llvm::zip_equal(op.getInputs(), body.getArguments(), views)) {
      APInt integer;
      APFloat real(0.0);
      if (!view && matchPattern(input, m_ConstantFloat(&real)))
        known[argument].assign(points.size(),
                               std::bit_cast<int64_t>(real.convertToDouble()));
      else if (!view && matchPattern(input, m_ConstantInt(&integer)))
        known[argument].assign(points.size(), integer.getSExtValue());
      else if (view)
        for (Column &column = known[argument]; int64_t point : points)
          column.push_back(
              decodeElement(argument.getType(), view->read(point, shape)));
    }
    for (IndexOp index : body.getOps<IndexOp>()) {
      for (Column &column = known[index]; int64_t point : points) {
        SmallVector<int64_t> at = delinearize(point, computeStrides(shape));
        int64_t &position = column.emplace_back();
        for (char letter : index.getLetters())
          position =
              position * shape[letters.find(letter)] + at[letters.find(letter)];
      }
    }
    FailureOr<Column> column =
        evaluateCode(body, points.size(), std::move(known));
    if (failed(column))
      return failure();
    for (auto [point, element] : llvm::zip_equal(points, *column)) {
      uint64_t bits = encodeElement(getElementTypeOrSelf(result), element);
      std::memcpy(&data[point * bytes], &bits, bytes);
    }
  }
  replaceByData(op, data, rewriter);
  return success();
}

/// Concatenates `parts` along `axis`, into the result of `op`.
static LogicalResult foldParts(Operation *op, ValueRange parts, unsigned axis,
                               PatternRewriter &rewriter) {
  int64_t size = countResultBytes(op), stored = 0;
  SmallVector<Constant, 2> views;
  for (Value part : parts) {
    std::optional<Constant> view = Constant::get(part);
    if (!view)
      return failure();
    stored += views.emplace_back(*view).storedBytes;
  }
  if (size == 0 || size > 2 * stored)
    return failure();
  SmallVector<char, 0> data;
  data.reserve(size);
  for (int64_t outer : llvm::seq(
           llvm::product_of(getShapeOf(op->getResult(0)).take_front(axis)))) {
    for (auto [part, view] : llvm::zip_equal(parts, views)) {
      ArrayRef<int64_t> shape = getShapeOf(part);
      int64_t run = llvm::product_of(shape.drop_front(axis));
      for (int64_t position : llvm::seq(outer * run, (outer + 1) * run)) {
        uint64_t bits = view.read(position, shape);
        data.append(reinterpret_cast<char *>(&bits),
                    reinterpret_cast<char *>(&bits) + view.elementBytes);
      }
    }
  }
  replaceByData(op, data, rewriter);
  return success();
}

static LogicalResult foldConcat(tensor::ConcatOp op,
                                PatternRewriter &rewriter) {
  return foldParts(op, op.getInputs(), op.getDim(), rewriter);
}

/// A whole constant can be repacked. It must not then be stored twice.
static LogicalResult foldSlice(tensor::ExtractSliceOp op,
                               PatternRewriter &rewriter) {
  constexpr size_t kMostSlices = 8;
  if (!Constant::get(op) || op.getSource().hasNUsesOrMore(kMostSlices + 1))
    return failure();
  int64_t left = op.getSourceType().getNumElements();
  for (Operation *user : op.getSource().getUsers()) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!slice || !slice.getType().hasStaticShape())
      return failure();
    left -= slice.getType().getNumElements();
    if (left < 0)
      return failure();
  }
  return foldParts(op, op.getResult(), 0, rewriter);
}

/// So that the patterns above see it.
static LogicalResult foldSplat(tensor::SplatOp op, PatternRewriter &rewriter) {
  Attribute value;
  if (!op.getType().hasStaticShape() ||
      !matchPattern(op.getInput(), m_Constant(&value)))
    return failure();
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, DenseElementsAttr::get(op.getType(), value));
  return success();
}

void ck::populateFoldConstantPatterns(RewritePatternSet &patterns) {
  patterns.add(foldCode<MapOp>)
      .add(foldCode<ReduceOp>)
      .add(foldConcat)
      .add(foldSlice)
      .add(foldSplat);
}

//===- Views.cpp - Looking through the ops before an operand --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Views.h"

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

Int ck::getExtent(ImplicitLocOpBuilder &b, Value tensor, unsigned axis) {
  if (int64_t known = getShapeOf(tensor)[axis]; ShapedType::isStatic(known))
    return known;
  auto ask = [&] { return Int(b, tensor::DimOp::create(b, tensor, axis)); };
  if (!tensor.getDefiningOp())
    return ask();
  return TypeSwitch<Operation *, Int>(tensor.getDefiningOp())
      .Case([&](tensor::EmptyOp op) { return Int(b, op.getDynamicSize(axis)); })
      .Case([&](linalg::LinalgOp op) {
        return getExtent(
            b, op.getDpsInits()[cast<OpResult>(tensor).getResultNumber()],
            axis);
      })
      .Case([&](linalg::SoftmaxOp op) {
        return getExtent(b, op.getOutput(), axis);
      })
      .Case([&](tensor::CastOp op) {
        return op.getSource().getType().hasRank()
                   ? getExtent(b, op.getSource(), axis)
                   : ask();
      })
      .Case([&](tensor::PadOp op) {
        Int padding = Int::of(b, op.getMixedLowPad()[axis]) +
                      Int::of(b, op.getMixedHighPad()[axis]);
        return getExtent(b, op.getSource(), axis) + padding;
      })
      .Case([&](tensor::ExpandShapeOp op) {
        return Int::of(b, op.getMixedOutputShape()[axis]);
      })
      .Case([&](tensor::CollapseShapeOp op) {
        SmallVector<ReassociationIndices, 4> groups =
            op.getReassociationIndices();
        Int product = 1;
        for (int64_t part : groups[axis])
          product = product * getExtent(b, op.getSrc(), part);
        return product;
      })
      .Default([&](Operation *) { return ask(); });
}

/// Groups each of `rank` axes with the kept axis before it, or else the first.
static SmallVector<ReassociationIndices>
groupAround(unsigned rank, function_ref<bool(unsigned)> isKept) {
  SmallVector<ReassociationIndices> groups;
  for (unsigned axis : llvm::seq(rank)) {
    if (!isKept(axis)) {
      if (!groups.empty())
        groups.back().push_back(axis);
    } else if (groups.empty()) {
      groups.push_back(llvm::to_vector<2>(llvm::seq<int64_t>(axis + 1)));
    } else {
      groups.push_back({axis});
    }
  }
  return groups;
}

Value ck::dropUnitAxes(ImplicitLocOpBuilder &b, Value tensor,
                       ArrayRef<unsigned> axes) {
  if (axes.empty())
    return tensor;
  return tensor::CollapseShapeOp::create(
      b, tensor, groupAround(getShapeOf(tensor).size(), [&](unsigned axis) {
        return !llvm::is_contained(axes, axis);
      }));
}

/// Splits the axes of `tensor` into `groups`, with these extents.
static Value expand(ImplicitLocOpBuilder &b, Value tensor,
                    ArrayRef<ReassociationIndices> groups,
                    ArrayRef<OpFoldResult> extents) {
  auto type = RankedTensorType::get(decomposeMixedValues(extents).first,
                                    getElementTypeOrSelf(tensor));
  if (type == tensor.getType())
    return tensor;
  return tensor::ExpandShapeOp::create(b, type, tensor, groups, extents);
}

OpFoldResult ck::getTypedExtent(ImplicitLocOpBuilder &b, Value tensor,
                                unsigned axis) {
  int64_t known = getShapeOf(tensor)[axis];
  if (ShapedType::isStatic(known))
    return b.getIndexAttr(known);
  return getExtent(b, tensor, axis).getIndex(b);
}

Value ck::restoreUnitAxes(ImplicitLocOpBuilder &b, Value tensor, Value like,
                          ArrayRef<unsigned> axes) {
  if (axes.empty())
    return tensor;
  SmallVector<OpFoldResult> extents;
  for (unsigned axis : llvm::seq(getShapeOf(like).size()))
    extents.push_back(getTypedExtent(b, like, axis));
  auto isOld = [&](unsigned axis) { return !llvm::is_contained(axes, axis); };
  return expand(b, tensor, groupAround(extents.size(), isOld), extents);
}

static SmallVector<ReassociationIndices> groupFirst(unsigned rank,
                                                    unsigned count) {
  return groupAround(rank,
                     [&](unsigned axis) { return axis == 0 || axis >= count; });
}

Value ck::splitFirstAxis(ImplicitLocOpBuilder &b, Value tensor, Value like,
                         unsigned count) {
  if (count == 1)
    return tensor;
  SmallVector<OpFoldResult> extents;
  for (unsigned axis : llvm::seq(count))
    extents.push_back(getTypedExtent(b, like, axis));
  for (unsigned axis : llvm::seq<unsigned>(1, getShapeOf(tensor).size()))
    extents.push_back(getTypedExtent(b, tensor, axis));
  return expand(b, tensor, groupFirst(extents.size(), count), extents);
}

Value ck::mergeFirstAxes(ImplicitLocOpBuilder &b, Value tensor, unsigned count,
                         Type type) {
  if (count == 1)
    return tensor;
  Value merged = tensor::CollapseShapeOp::create(
      b, tensor, groupFirst(getShapeOf(tensor).size(), count));
  return b.createOrFold<tensor::CastOp>(type, merged);
}

Value ck::prependUnitAxes(ImplicitLocOpBuilder &b, Value tensor,
                          unsigned count) {
  if (count == 0)
    return tensor;
  SmallVector<OpFoldResult> extents(count, b.getIndexAttr(1));
  for (unsigned axis : llvm::seq(getShapeOf(tensor).size()))
    extents.push_back(getTypedExtent(b, tensor, axis));
  auto isOld = [&](unsigned axis) { return axis >= count; };
  return expand(b, tensor, groupAround(extents.size(), isOld), extents);
}

//===----------------------------------------------------------------------===//
// View
//===----------------------------------------------------------------------===//

View::View(Value value)
    : source(value), elementType(getElementTypeOrSelf(value)),
      axes(llvm::to_vector(llvm::seq<unsigned>(getShapeOf(value).size()))) {}

ArrayRef<int64_t> View::getSourceShape() const { return getShapeOf(source); }

LogicalResult View::widen(Operation *cast) {
  bool isUnsigned = isa<arith::ExtUIOp, arith::UIToFPOp>(cast);
  if (isUnsigned ? isWidened || !elementType.isInteger(8)
                 : !isa<arith::ExtSIOp, arith::SIToFPOp, arith::ExtFOp>(cast))
    return failure();
  Type type = isUnsigned ? IntegerType::get(cast->getContext(), 8,
                                            IntegerType::Unsigned)
                         : elementType;
  Type wide = cast->getResult(0).getType();
  if (type.isInteger(1) || type.isInteger(16) || isStorageOnly(type) ||
      !isSupportedElementType(type) || !isSupportedElementType(wide) ||
      !isExactlyConvertible(type, wide))
    return failure();
  elementType = type;
  isWidened = true;
  if (isUnsigned)
    padValue = uint8_t(padValue);
  return success();
}

FailureOr<View> View::index(ImplicitLocOpBuilder &b, AffineMap map) const {
  View view = *this;
  view.axes.clear();
  view.padding.clear();
  SmallVector<unsigned> dropped;
  for (auto [position, axis] : llvm::enumerate(axes)) {
    AffineExpr index = map.getResult(axis);
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (index == 0 && getSourceShape()[position] == 1 && !isPadded(axis)) {
      dropped.push_back(position);
      continue;
    }
    if (!loop || llvm::is_contained(view.axes, loop.getPosition()))
      return failure();
    view.axes.push_back(loop.getPosition());
    if (isPadded(axis))
      view.padding[loop.getPosition()] = padding.at(axis);
  }
  view.source = dropUnitAxes(b, source, dropped);
  return view;
}

//===----------------------------------------------------------------------===//
// Looking through
//===----------------------------------------------------------------------===//

namespace {
/// Each method fails where the op's result is best read as it is.
struct ViewFinder {
  View look(Value value);

  FailureOr<View> lookThrough(arith::ConstantOp op);
  FailureOr<View> lookThrough(linalg::LinalgOp op);
  FailureOr<View> lookThrough(tensor::CastOp op);
  FailureOr<View> lookThrough(tensor::CollapseShapeOp op);
  FailureOr<View> lookThrough(tensor::ExpandShapeOp op);
  FailureOr<View> lookThrough(tensor::InsertSliceOp op);
  FailureOr<View> lookThrough(tensor::PadOp op);
  FailureOr<View> lookThroughReversal(linalg::LinalgOp op);

  /// The view of `value`, if that sees more than `value` itself.
  FailureOr<View> lookFurther(Value value) {
    View view = look(value);
    return view.source == value ? FailureOr<View>() : view;
  }

  ImplicitLocOpBuilder &b;
  ViewLimits limits;
};
} // namespace

FailureOr<View> ViewFinder::lookThrough(arith::ConstantOp op) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!splat || !arith::ConstantOp::isBuildableWith(
                    splat.getSplatValue<Attribute>(), splat.getElementType()))
    return failure();
  return View(arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>()));
}

/// Front ends reverse a filter by reading it at `last - index`.
FailureOr<View> ViewFinder::lookThroughReversal(linalg::LinalgOp op) {
  auto read =
      op.getBlock()->back().getOperand(0).getDefiningOp<tensor::ExtractOp>();
  if (!read ||
      op->isAncestor(read.getTensor().getParentBlock()->getParentOp()) ||
      !op.getIndexingMapsArray().back().isIdentity())
    return failure();
  ArrayRef<int64_t> shape = getShapeOf(op->getResult(0));
  SmallVector<AffineExpr> indices;
  View view(read.getTensor());
  for (auto [axis, index, extent] :
       llvm::enumerate(read.getIndices(), view.getSourceShape())) {
    auto difference = index.getDefiningOp<arith::SubIOp>();
    auto loop = (difference ? difference.getRhs() : index)
                    .getDefiningOp<linalg::IndexOp>();
    if (isZeroInteger(index) && extent == 1) {
      indices.push_back(b.getAffineConstantExpr(0));
      continue;
    }
    if (!loop || ShapedType::isDynamic(extent) ||
        shape[loop.getDim()] != extent ||
        (difference && !isConstantIntValue(difference.getLhs(), extent - 1)))
      return failure();
    indices.push_back(b.getAffineDimExpr(loop.getDim()));
    if (difference && extent > 1)
      view.padding[axis] = {b.getIndexAttr(0), b.getIndexAttr(0), -1};
  }
  AffineMap map = AffineMap::get(shape.size(), 0, indices, b.getContext());
  FailureOr<View> own = view.index(b, map);
  // An axis of 1 that no index names is still one of the result.
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (failed(own) || extent != 1 || map.isFunctionOfDim(axis))
      continue;
    own->source = prependUnitAxes(b, own->source, 1);
    own->axes.insert(own->axes.begin(), axis);
  }
  return own;
}

FailureOr<View> ViewFinder::lookThrough(linalg::LinalgOp op) {
  if (limits.reversal && op.hasPureTensorSemantics() &&
      op.getNumDpsInits() == 1 && op.getNumDpsInputs() == 0)
    return lookThroughReversal(op);
  if (!op.hasPureTensorSemantics() || op.getNumDpsInits() != 1 ||
      op.getNumDpsInputs() != 1)
    return failure();
  AffineMap output = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  Value element = op.getBlock()->getTerminator()->getOperand(0);
  Operation *cast = element.getDefiningOp();
  if (cast && cast->getNumOperands() == 1)
    element = cast->getOperand(0);
  if (!output.isPermutation() || element != op.getBlock()->getArgument(0))
    return failure();

  OpOperand *input = op.getDpsInputOperand(0);
  FailureOr<View> view = look(input->get())
                             .index(b, op.getMatchingIndexingMap(input).compose(
                                           inversePermutation(output)));
  if (failed(view) || (cast && failed(view->widen(cast))))
    return failure();
  return view;
}

FailureOr<View> ViewFinder::lookThrough(tensor::CastOp op) {
  return lookFurther(op.getSource());
}

FailureOr<View> ViewFinder::lookThrough(tensor::CollapseShapeOp op) {
  FailureOr<View> inner = lookFurther(op.getSrc());
  if (failed(inner))
    return failure();
  // Each group must be in the source whole and in order, or not at all.
  View view = *inner;
  view.axes.clear();
  view.padding.clear();
  SmallVector<ReassociationIndices, 4> groups = op.getReassociationIndices();
  SmallVector<ReassociationIndices> sourceGroups;
  for (ArrayRef<unsigned> rest = inner->axes; !rest.empty();) {
    ReassociationIndices *group = llvm::find_if(
        groups, [&](const auto &parts) { return parts[0] == rest[0]; });
    if (group == groups.end() ||
        !llvm::equal(*group, rest.take_front(group->size())))
      return failure();
    view.axes.push_back(group - groups.begin());
    for (int64_t part : *group) {
      if (inner->isPadded(part) && group->size() > 1)
        return failure();
      if (inner->isPadded(part))
        view.padding[view.axes.back()] = inner->padding.at(part);
    }
    int64_t first = inner->axes.size() - rest.size();
    sourceGroups.push_back(
        llvm::to_vector<2>(llvm::seq<int64_t>(first, first + group->size())));
    rest = rest.drop_front(group->size());
  }
  if (view.axes.size() < inner->axes.size())
    view.source = tensor::CollapseShapeOp::create(b, view.source, sourceGroups);
  return view;
}

FailureOr<View> ViewFinder::lookThrough(tensor::ExpandShapeOp op) {
  FailureOr<View> inner = lookFurther(op.getSrc());
  if (failed(inner))
    return failure();
  View view = *inner;
  view.axes.clear();
  view.padding.clear();
  SmallVector<ReassociationIndices, 4> groups = op.getReassociationIndices();
  SmallVector<ReassociationIndices> sourceGroups;
  SmallVector<OpFoldResult> extents, shape = op.getMixedOutputShape();
  for (auto [position, axis] : llvm::enumerate(inner->axes)) {
    if (groups.empty())
      return failure();
    const ReassociationIndices &group = groups[axis];
    bool isDynamic = ShapedType::isDynamic(inner->getSourceShape()[position]);
    if (group.size() > 1 && (inner->isPadded(axis) ||
                             isDynamic != op.getSrcType().isDynamicDim(axis)))
      return failure();
    if (inner->isPadded(axis))
      view.padding[group[0]] = inner->padding.at(axis);
    sourceGroups.emplace_back();
    for (int64_t part : group) {
      sourceGroups.back().push_back(extents.size());
      extents.push_back(group.size() > 1
                            ? shape[part]
                            : getTypedExtent(b, view.source, position));
      view.axes.push_back(part);
    }
  }
  if (view.axes.size() > inner->axes.size())
    view.source = expand(b, view.source, sourceGroups, extents);
  return view;
}

/// The number that a scalar is, if it is an integer or a float's zero.
static std::optional<int64_t> getPadValue(Value value) {
  if (!value || isa<ShapedType>(value.getType()))
    return std::nullopt;
  return matchPattern(value, m_AnyZeroFloat()) ? 0 : getConstantIntValue(value);
}

FailureOr<View> ViewFinder::lookThrough(tensor::InsertSliceOp op) {
  if (!limits.gaps || op.getDroppedDims().any())
    return failure();
  std::optional<int64_t> value =
      getPadValue(ViewFinder{b, {.broadcast = true}}.look(op.getDest()).source);
  if (!value)
    return failure();
  View view = ViewFinder{b, {}}.look(op.getSource());
  view.padValue = *value;
  for (auto [axis, size] : llvm::enumerate(op.getMixedSizes())) {
    int64_t low = getConstantIntValue(op.getMixedOffsets()[axis]).value_or(-1),
            step = getConstantIntValue(op.getMixedStrides()[axis]).value_or(0);
    Int whole = getExtent(b, op.getDest(), axis);
    if (low == 0 && step == 1 &&
        ExtentOrigin::of(whole.getIndex(b)) == ExtentOrigin::of(size))
      continue;
    if (low < 0 || low > INT32_MAX || step < 1 || step > INT32_MAX)
      return failure();
    int64_t high = (whole - low - (Int::of(b, size) - 1) * step - 1)
                       .getConstant()
                       .value_or(-1);
    if (high < 0)
      return failure();
    view.padding[axis] = {b.getIndexAttr(low), b.getIndexAttr(high), step};
  }
  return view;
}

FailureOr<View> ViewFinder::lookThrough(tensor::PadOp op) {
  std::optional<int64_t> value = getPadValue(op.getConstantPaddingValue());
  if (!limits.padding || !value)
    return failure();
  View view = ViewFinder{b, {}}.look(op.getSource());
  view.padValue = *value;
  for (auto [axis, low, high] :
       llvm::enumerate(op.getMixedLowPad(), op.getMixedHighPad())) {
    if (getConstantIntValue(low).value_or(0) < 0 ||
        getConstantIntValue(high).value_or(0) < 0)
      return failure();
    if (!isZeroInteger(low) || !isZeroInteger(high))
      view.padding[axis] = {low, high};
  }
  return view;
}

View ViewFinder::look(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || !value.getDefiningOp())
    return View(value);
  FailureOr<View> view =
      TypeSwitch<Operation *, FailureOr<View>>(value.getDefiningOp())
          .Case<arith::ConstantOp, linalg::LinalgOp, tensor::CastOp,
                tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                tensor::InsertSliceOp, tensor::PadOp>(
              [&](auto op) { return lookThrough(op); })
          .Default(failure());
  if (failed(view))
    return View(value);
  auto source = dyn_cast<RankedTensorType>(view->source.getType());
  bool isUsable =
      (limits.broadcast || (source && view->isWhole(type.getRank()))) &&
      !(source && source.getEncoding());
  return isUsable ? *view : View(value);
}

View ck::lookThrough(ImplicitLocOpBuilder &b, Value value, ViewLimits limits) {
  return ViewFinder{b, limits}.look(value);
}

//===- Slices.cpp - Slices by constants -----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Slices.h"

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Signature.h"

using namespace mlir;
using namespace mlir::ck;

bool ck::isWholeAxis(OffsetSizeAndStrideOpInterface slice, Value whole,
                     unsigned axis) {
  return isZeroInteger(slice.getMixedOffsets()[axis]) &&
         isOneInteger(slice.getMixedStrides()[axis]) &&
         ExtentOrigin::of(slice.getMixedSizes()[axis]) ==
             ExtentOrigin::of(whole, axis);
}

/// The shape that `cuts` leave of `shape`.
static SmallVector<int64_t> applyCuts(ArrayRef<int64_t> shape,
                                      const Cuts &cuts) {
  SmallVector<int64_t> left(shape);
  for (auto [extent, cut] : llvm::zip_equal(left, cuts))
    extent = cut ? cut->size : extent;
  return left;
}

std::optional<Cuts> ck::getCuts(OffsetSizeAndStrideOpInterface slice,
                                Value whole) {
  ArrayRef<int64_t> shape = getShapeOf(whole);
  Value part = isa<tensor::ExtractSliceOp>(*slice) ? slice->getResult(0)
                                                   : slice->getOperand(0);
  Cuts cuts(shape.size());
  for (auto [axis, cut, extent] : llvm::enumerate(cuts, shape)) {
    if (isWholeAxis(slice, whole, axis))
      continue;
    cut = {getConstantIntValue(slice.getMixedOffsets()[axis]).value_or(-1),
           slice.getStaticSizes()[axis],
           getConstantIntValue(slice.getMixedStrides()[axis]).value_or(0)};
    if (cut->offset < 0 || cut->size < 1 || cut->step < 1 ||
        cut->offset >= extent ||
        cut->size - 1 > (extent - 1 - cut->offset) / cut->step)
      return std::nullopt;
  }
  if (!llvm::equal(applyCuts(shape, cuts), getShapeOf(part)))
    return std::nullopt;
  return cuts;
}

Value ck::createSlice(ImplicitLocOpBuilder &b, Value tensor, const Cuts &cuts) {
  if (llvm::count(cuts, std::nullopt) == std::ssize(cuts))
    return tensor;
  SmallVector<OpFoldResult> offsets, sizes, steps;
  for (auto [axis, cut] : llvm::enumerate(cuts)) {
    offsets.push_back(b.getIndexAttr(cut ? cut->offset : 0));
    sizes.push_back(cut ? b.getIndexAttr(cut->size)
                        : getMixedExtent(b, tensor, axis));
    steps.push_back(b.getIndexAttr(cut ? cut->step : 1));
  }
  return tensor::ExtractSliceOp::create(b, tensor, offsets, sizes, steps);
}

Value ck::createSlice(ImplicitLocOpBuilder &b, Value tensor, unsigned axis,
                      Cut cut) {
  Cuts cuts(getShapeOf(tensor).size());
  cuts[axis] = cut;
  return createSlice(b, tensor, cuts);
}

Value ck::createShapeCarrier(ImplicitLocOpBuilder &b,
                             ArrayRef<OpFoldResult> extents) {
  return tensor::SplatOp::create(b, createInteger(b, b.getI32Type(), 0),
                                 extents);
}

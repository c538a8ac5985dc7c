//===- Boxes.cpp - Loads and stores as views ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Transforms/Boxes.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using kernel::AxisKind;

Box::Box(const Ranges &ranges, AccessOpInterface op, bool isTransposed)
    : spec(op.getContext()), shape(ranges.getShape(op.getValue())) {
  const Dataflow &dataflow = ranges.dataflow;
  kernel::TilesOp launch = dataflow.op;
  spec.opKind = kernel::OpKind::Matmul;
  spec.symbols = launch.getSymbols();
  spec.alignment = dataflow.alignment;
  spec.has64BitOffsets = dataflow.has64BitOffsets;
  std::array<std::optional<unsigned>, 2> axes = op.getAxes();
  if (isTransposed) {
    std::swap(axes[0], axes[1]);
    std::swap(shape[0], shape[1]);
  }
  ends[isTransposed] = op.getRowEnd();
  auto constant = [&](int64_t number) {
    return getAffineConstantExpr(number, op.getContext());
  };

  const kernel::Access &tensor = dataflow.getTensor(op.getMemory());
  kernel::Access &access = spec.operands.emplace_back(tensor.source);
  int64_t width = spec.alignment && dataflow.isUnaligned(op.getMemory())
                      ? 1
                      : Target::kAccessBytes;
  for (auto [axis, value, whole] :
       llvm::enumerate(op.getPosition(), tensor.view)) {
    if (isTile(value.getType())) {
      columns.push_back({value, {}, whole.bound, whole.stride, true});
      hasWideRows |= getElementTypeOrSelf(value).isInteger(64);
      if (spec.alignment)
        width = std::gcd(width, whole.stride.getLargestKnownDivisor());
      continue;
    }
    IndexRange range = ranges.get(value);
    Index index = {value, range, whole.bound, whole.stride,
                   range.low < 0 || range.high >= ranges.get(whole.bound).low};
    int side = llvm::find(axes, axis) - axes.begin();
    if (side == 2) {
      point.push_back(index);
      access.view.push_back(
          {spec.addAxis(AxisKind::Batch, whole.bound), {}, whole.stride});
      continue;
    }
    origin[side] = index;
    if (ends[side] && whole.stride == 1)
      width = 1;
    AxisKind kind = side == 0 ? AxisKind::M : AxisKind::K;
    if (range.low < 0) {
      point.emplace_back(index).mayBeOutside = false;
      AffineExpr start = spec.addAxis(AxisKind::Batch, constant(1));
      access.view.push_back({start + spec.addAxis(kind, constant(shape[side])),
                             whole.bound, whole.stride});
      continue;
    }
    access.view.push_back({spec.addAxis(kind, whole.bound), {}, whole.stride});
    // A wide access must be aligned, and must not straddle the tensor's end.
    if (whole.stride == 1)
      width = std::gcd(width, range.divisor);
  }
  // A matmul has a k axis.
  if (!origin[1])
    spec.addAxis(AxisKind::K, constant(1));
  access.knownWidth = std::gcd(width, spec.getWidest(access));
}

bool Box::isInBounds(int side, int extent) const {
  if (ends[side])
    return false;
  if (!origin[side] || origin[side]->range.low < 0)
    return extent <= shape[side];
  return origin[side]->range.high <=
         kernel::getConstant(origin[side]->extent).value_or(0) - extent;
}

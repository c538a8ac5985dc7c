//===- TilesOp.cpp - ck_kernel.tiles --------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/IR/Expressions.h"
#include "CK/Dialect/Tile/IR/Tile.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

/// Whether `view` gives the extents and the strides of a tensor of `type`.
static bool describes(ArrayRef<Coordinate> view, ShapedType type) {
  return type.hasRank() && type.getRank() == std::ssize(view) &&
         llvm::all_of(view, [](const Coordinate &coordinate) {
           return coordinate.bound && coordinate.bound.isSymbolicOrConstant() &&
                  coordinate.stride.isSymbolicOrConstant();
         });
}

LogicalResult TilesOp::verifyRegions() {
  ArrayRef<Axis> axes = getAxes().getAxes();
  if (axes.size() != getSteps().size() ||
      !llvm::all_of(getSteps(), tile::Extent::get) ||
      llvm::any_of(axes,
                   [](Axis axis) { return axis.kind != AxisKind::Batch; }))
    return emitOpError("needs batch axes, and a step for each, but has ")
           << getAxes() << " and " << getSteps();
  TypeRange arguments = ValueRange(getBody()->getArguments()).getTypes();
  if (arguments.size() != axes.size() + getSources().size() ||
      !llvm::all_of(arguments.take_front(axes.size()),
                    llvm::IsaPred<IndexType>))
    return emitOpError("body must take an index for each axis, and then each "
                       "source, but takes (")
           << arguments << ")";
  if (failed(verifySymbols(*this, axes, {}, getSymbols().size())))
    return failure();

  if ((getVariantAttr() ||
       tile::getOpenSizes(getSteps(), *getBody()).empty()) &&
      llvm::any_of(
          axes, [](Axis axis) { return !axis.extent.isSymbolicOrConstant(); }))
    return emitOpError("has no open sizes for the extents of its grid to use");

  ArrayRef<Attribute> views = getViews().getValue();
  for (auto [source, type] :
       llvm::zip_equal(getSources(), arguments.drop_front(axes.size()))) {
    auto buffer = dyn_cast<plan::BufferType>(source.getType());
    auto tensor = dyn_cast<ShapedType>(type);
    if (!buffer && !tensor && source.getType() == type)
      continue;
    if (!buffer || !tensor || views.empty() ||
        buffer.getElementType() != tensor.getElementType() ||
        !describes(cast<ViewAttr>(views.front()).getCoordinates(), tensor))
      return emitOpError("needs a source and a view for ")
             << type << ", but has " << source.getType();
    for (const Coordinate &coordinate :
         cast<ViewAttr>(views.front()).getCoordinates())
      if (getConstant(coordinate.bound).value_or(0) < 0)
        return emitOpError("needs extents that are not negative, but has ")
               << views.front();
    if (failed(verifySymbols(
            *this, {}, cast<ViewAttr>(views.consume_front()).getCoordinates(),
            getSymbols().size())))
      return failure();
  }
  if (!views.empty())
    return emitOpError("has ") << views.size() << " more views than buffers";
  return tile::verifyKernelBody(*getBody());
}

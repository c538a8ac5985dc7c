//===- TileKernels.cpp - Users' kernels on buffers ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "KernelConverter.h"

using namespace mlir;
using namespace mlir::ck;

LogicalResult KernelConverter::convert(tile::KernelOp op) {
  SmallVector<Value> sources;
  SmallVector<Attribute> views;
  auto addTensor = [&](const Storage &storage) {
    sources.push_back(storage.buffer);
    views.push_back(b.getAttr<kernel::ViewAttr>(describe(b, spec, storage)));
  };
  for (Value input : op.getInputs()) {
    if (isa<TensorType>(input.getType()))
      addTensor(storages.get(input));
    else
      sources.push_back(input);
  }
  for (auto [initial, result] :
       llvm::zip_equal(op.getOutputsMutable(), op.getResults())) {
    FailureOr<Storage> storage = storages.addUpdated(result, initial);
    if (failed(storage))
      return failure();
    addTensor(*storage);
  }

  for (OpFoldResult entry : op.getMixedExtents()) {
    Int extent = Int::of(b, entry);
    if (failed(addCheck(b, isAtMost(0, extent),
                        "a grid's extents must be at least 0, but one is {}",
                        extent)))
      return failure();
    if (extent.is(0))
      return success();
    spec.addAxis(kernel::AxisKind::Batch, letters.getExpression(extent));
  }
  auto tiles = kernel::TilesOp::create(
      b, Int(1).getBool(b), spec.symbols, sources,
      b.getAttr<kernel::AxesAttr>(spec.axes), op.getSteps(),
      b.getArrayAttr(views), op.getScheduleAttr(), /*variant=*/nullptr);
  tiles.getBodyRegion().takeBody(op.getBodyRegion());
  return success();
}

//===- SplitKeys.cpp - Attention whose keys several workgroups share ------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"
#include "Candidates.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/Utils/Folds.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

/// Room in each part for a value at every point of `shape`'s result.
static Access allocate(ImplicitLocOpBuilder &b, const Contraction &shape) {
  Int elements = 1;
  for (AxisKind kind : {Split, Batch, M, N})
    elements = elements * shape.evaluate(b, shape.getExtent(kind));
  Access access = {plan::AllocOp::create(b,
                                         plan::BufferType::get(shape.sumType),
                                         elements.getIndex(b)),
                   getPartialSumsView(shape)};
  llvm::erase_if(access.view, [&](const Coordinate &coordinate) {
    return shape.axes[cast<AffineDimExpr>(coordinate.index).getPosition()]
               .extent == 1;
  });
  return access;
}

/// The weighted values of all parts over their weights. `part` is what one
/// leaves.
static Value mergeParts(ImplicitLocOpBuilder &b, ValueRange part) {
  auto fold = [&](FoldKind kind, Value value) {
    return tile::FoldOp::create(b, value.getType(), kind, value).getResult(0);
  };
  Value shrink = createWeight(b, part[1], fold(FoldKind::Max, part[1]));
  Value sum = fold(FoldKind::Sum, arith::MulFOp::create(b, part[0], shrink));
  Value total = fold(FoldKind::Sum, arith::MulFOp::create(b, part[2], shrink));
  return arith::MulFOp::create(b, sum, invertWeights(b, total));
}

void tile::splitKeys(ContractionOp op, const Target &target) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Contraction parts(op), merge = parts, rows = parts;
  for (unsigned axis : rows.getAxes(N))
    rows.axes[axis].extent = b.getAffineConstantExpr(1);
  parts.inputs.clear();
  parts.outputs = {allocate(b, merge), allocate(b, rows), allocate(b, rows)};
  parts.create(
      b, [](ImplicitLocOpBuilder &, ValueRange sum) { return Elements(sum); });

  // A reduction along the parts, with a row for each element of the result.
  merge.factors.clear();
  merge.computeTypes.clear();
  merge.prologues = {};
  merge.inputs.insert(merge.inputs.begin(), parts.outputs.begin(),
                      parts.outputs.end());
  merge.dropSummedAxes();
  for (Axis &axis : merge.axes)
    axis.kind = axis.kind == Split ? K : axis.kind == N ? M : axis.kind;
  merge.schedule = {};
  arrangeAxes(merge, /*forceDirect=*/false);
  merge.isPeeled = false;
  if (!fitNearOffsets(merge, b).is(1))
    merge = makeFar(merge);
  merge.schedule = chooseReductionTile(
      merge, target, getConstant(merge.getExtent(K)).value_or(kMaxKeySplits),
      /*mustCover=*/false);
  merge.create(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    Elements arguments = {mergeParts(b, elements)};
    llvm::append_range(arguments, elements.drop_front(parts.outputs.size()));
    return inlineBody(b, *op.getBody(), arguments);
  });
  op.erase();
}

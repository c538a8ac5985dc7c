//===- SplitKV.cpp - Split-KV attention -----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"
#include "Variants.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/IR/Folds.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

/// Room in each part for a value at every point of `shape`'s result.
static Access allocate(ImplicitLocOpBuilder &b, const KernelSpec &shape) {
  Int elements = 1;
  for (AxisKind kind : {Split, Batch, M, N})
    elements = elements * shape.evaluate(b, shape.getExtent(kind));
  Access access = {plan::AllocOp::create(b,
                                         plan::BufferType::get(shape.accType),
                                         elements.getIndex(b)),
                   getPartialSumsView(shape)};
  llvm::erase_if(access.view, [&](const Coordinate &coordinate) {
    return shape.axes[cast<AffineDimExpr>(coordinate.index).getPosition()]
               .extent == 1;
  });
  return access;
}

/// Merges the online softmax of all parts. `part` is one part's `P V`, row
/// maximum and row sum.
static Value mergeParts(ImplicitLocOpBuilder &b, ValueRange part) {
  auto fold = [&](FoldKind kind, Value value) {
    return kernel::FoldOp::create(b, value.getType(), kind, value).getResult(0);
  };
  Value rescale = createProbability(b, part[1], fold(FoldKind::Max, part[1]));
  Value sum = fold(FoldKind::Sum, arith::MulFOp::create(b, part[0], rescale));
  Value rowSum =
      fold(FoldKind::Sum, arith::MulFOp::create(b, part[2], rescale));
  return arith::MulFOp::create(b, sum, invertRowSum(b, rowSum));
}

void kernel::splitKV(KernelOpInterface op, const Target &target) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  KernelSpec parts(op), merge = parts, rows = parts;
  for (unsigned axis : rows.getAxes(N))
    rows.axes[axis].extent = b.getAffineConstantExpr(1);
  parts.inputs.clear();
  parts.outputs = {allocate(b, merge)};
  parts.rowStatistics = {allocate(b, rows), allocate(b, rows)};
  SmallVector<Access, 3> partials = {parts.getOutput()};
  partials.append(parts.rowStatistics);
  parts.create(
      b, [](ImplicitLocOpBuilder &, ValueRange sum) { return Elements(sum); });

  // A reduction along the parts, with a row for each element of the result.
  merge.opKind = OpKind::Reduce;
  merge.operands.clear();
  merge.computeTypes.clear();
  merge.score = {};
  merge.inputs.insert(merge.inputs.begin(), partials.begin(), partials.end());
  merge.dropSummedAxes();
  for (Axis &axis : merge.axes)
    axis.kind = axis.kind == Split ? K : axis.kind == N ? M : axis.kind;
  merge.schedule = {};
  arrangeAxes(merge, /*forceSimt=*/false);
  merge.isPeeled = false;
  if (!fit32BitOffsets(merge, b).is(1))
    merge = with64BitOffsets(merge);
  merge.schedule = chooseReductionTile(
      merge, target, getConstant(merge.getExtent(K)).value_or(kMaxKeySplits),
      /*mustCover=*/false);
  merge.create(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    Elements arguments = {mergeParts(b, elements)};
    llvm::append_range(arguments, elements.drop_front(partials.size()));
    return inlineBody(b, *op.getBody(), arguments);
  });
  op.erase();
}

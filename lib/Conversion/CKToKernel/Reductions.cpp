//===- Reductions.cpp - ck.reduce as a kernel -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "KernelConverter.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::ck;
using kernel::AxisKind;
using kernel::Elements;

/// Spells `op` as the merging of states.
static Elements createFold(ImplicitLocOpBuilder &b, FoldKind kind,
                           Elements values) {
  Type type = values.front().getType();
  if (kind == FoldKind::Moments)
    values = {createFloat(b, type, 1), values.front(), createFloat(b, type, 0)};
  Elements state =
      kernel::FoldOp::create(b, ValueRange(values).getTypes(), kind, values)
          .getResults();
  if (kind != FoldKind::Moments)
    return state;
  return {state[1], arith::DivFOp::create(b, state[2], state[0])};
}

/// `positions` has an element for each `ck.index` of the body.
static Elements convertBody(ImplicitLocOpBuilder &b, Block &body,
                            ValueRange arguments, ValueRange positions) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  auto getOperands = [&](Operation &op) {
    return llvm::map_to_vector(op.getOperands(), [&](Value value) {
      return mapping.lookupOrDefault(value);
    });
  };
  for (auto [index, position] :
       llvm::zip_equal(body.getOps<IndexOp>(), positions))
    mapping.map(
        index.getResult(),
        arith::IndexCastOp::create(b, b.getIndexType(), position).getResult());
  for (Operation &op : body.without_terminator()) {
    if (auto fold = dyn_cast<FoldOp>(op))
      mapping.map(op.getResults(),
                  createFold(b, fold.getKind(), getOperands(op)));
    else if (!isa<IndexOp>(op))
      b.clone(op, mapping);
  }
  return getOperands(*body.getTerminator());
}

/// Each lane goes through a small window itself, and lanes share a large one.
static AxisKind getTapKind(ArrayRef<OpFoldResult> window) {
  constexpr double kLargeWindow = 32;
  double taps = 1;
  for (OpFoldResult extent : window)
    taps *= getConstantIntValue(extent).value_or(1);
  return taps < kLargeWindow ? AxisKind::Step : AxisKind::K;
}

LogicalResult KernelConverter::convert(ReduceOp op) {
  spec.opKind = kernel::OpKind::Reduce;
  ReductionLetters roles = op.getLetters();
  if (failed(bind(op.getInputs(), roles.operands)))
    return failure();
  for (auto [result, term] : llvm::zip_equal(op.getResults(), roles.results))
    if (failed(letters.bindResult(result, term)))
      return failure();

  // With nothing to fold or to keep apart, this is a map with several results.
  std::string over = roles.over;
  if (op.getBody()->getOps<FoldOp>().empty() && !roles.isGradient() &&
      llvm::all_of(roles.results,
                   [&](StringRef term) { return roles.varies(term); }))
    over.clear();
  std::string spatial = llvm::join(roles.windows, "");
  for (char letter : getOtherLetters(roles.getKept() + roles.over, spatial))
    letters.addAxis(letter, llvm::is_contained(over, letter) ? AxisKind::K
                                                             : AxisKind::M);
  SmallVector<OpFoldResult, 3> window = op.getMixedWindow();
  for (auto [number, names] : llvm::enumerate(roles.windows)) {
    AxisKind taps =
        llvm::is_contained(over, names[2]) ? getTapKind(window) : AxisKind::M;
    if (failed(addWindowAxes(letters, names, window[number], op.getGeometry(),
                             number, roles.isGradient(), taps)))
      return failure();
  }

  addAccesses(spec.inputs, op.getInputs(), roles.operands);
  for (IndexOp index : op.getBody()->getOps<IndexOp>()) {
    Value iota =
        kernel::IotaBufferOp::create(b, plan::BufferType::get(b.getI64Type()));
    spec.inputs.push_back(
        letters.getAccess({iota, {}, std::nullopt}, index.getLetters()));
    for (kernel::Coordinate &coordinate : spec.inputs.back().view)
      coordinate.bound = {};
  }
  for (auto [result, term] : llvm::zip_equal(op.getResults(), roles.results))
    if (failed(addOutput(result, term)))
      return failure();
  spec.create(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    Elements arguments = takeArguments(b, op.getInputs(), elements);
    return convertBody(b, *op.getBody(), arguments, elements);
  });
  return success();
}

//===- SplitK.cpp - Split-K -----------------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/Transforms/Passes.h"
#include "Variants.h"

namespace mlir::ck::kernel {
#define GEN_PASS_DEF_SPLITKPASS
#include "CK/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::ck::kernel

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

static Elements yieldFirst(ImplicitLocOpBuilder &, ValueRange arguments) {
  return {arguments.front()};
}

/// `whole` without its sum: the same tiles of the same result. The split axis
/// becomes a step if `addsParts`.
static KernelSpec withoutSum(KernelSpec whole, bool addsParts) {
  whole.opKind = addsParts ? OpKind::SumPartials : OpKind::Map;
  whole.operands.resize(addsParts);
  whole.computeTypes.assign(addsParts, whole.accType);
  whole.zeroPoints.clear();
  whole.prologues = {};
  whole.keepAxes(llvm::filter_to_vector(
      llvm::seq<unsigned>(whole.axes.size()), [&](unsigned axis) {
        AxisKind kind = whole.axes[axis].kind;
        return kind != Step && kind != K && (addsParts || kind != Split);
      }));
  for (unsigned axis : whole.getAxes(Split))
    whole.axes[axis].kind = Step;
  // The parts are independent, so several can be on their way.
  constexpr int kPrefetch = 8;
  Schedule schedule;
  schedule.tile = {whole.schedule.tile[0], whole.schedule.tile[1], 1};
  schedule.band = whole.schedule.band;
  schedule.cluster = whole.schedule.cluster;
  schedule.splitK = 1;
  if (addsParts)
    schedule.prefetch = std::clamp<int64_t>(
        getConstant(whole.getExtent(Step)).value_or(kPrefetch / 2), 1,
        kPrefetch);
  whole.schedule = schedule;
  return whole;
}

static void splitSum(KernelOpInterface op, KernelSpec whole) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  bool isAtomic = whole.schedule.atomics;
  unsigned split = whole.getAxes(Split).front();

  // A variant that is not taken needs no workspace.
  Int elements =
      select(Int(b, whole.condition),
             whole.evaluate(b, whole.axes[split].extent), 0, b.getIndexType());
  Access sums = {{}, getPartialSumsView(whole)};
  if (isAtomic) {
    elements = min(elements, 1);
    sums.view.erase(sums.view.begin());
  }
  for (AxisKind kind : {Batch, M, N})
    elements = elements * whole.evaluate(b, whole.getExtent(kind));
  sums.source = plan::AllocOp::create(b, plan::BufferType::get(whole.accType),
                                      elements.getIndex(b));

  KernelSpec parts = whole;
  parts.inputs.clear();
  parts.outputs = {sums};
  parts.maxima.clear();
  if (isAtomic) {
    withoutSum(parts, /*addsParts=*/false)
        .create(b, [&](ImplicitLocOpBuilder &b, ValueRange) -> Elements {
          return {arith::ConstantOp::create(b, b.getZeroAttr(whole.accType))};
        });
    parts.isAtomic = true;
    whole.inputs.insert(whole.inputs.begin(), sums);
  } else {
    whole.operands.front() = sums;
  }
  parts.create(b, yieldFirst);
  withoutSum(whole, /*addsParts=*/!isAtomic).create(b, op);
  op.erase();
}

namespace {
struct SplitK : kernel::impl::SplitKPassBase<SplitK> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    for (auto op : getHostOps<KernelOpInterface>(getOperation())) {
      KernelSpec spec(op);
      if (!spec.hasUnmergedParts() || spec.schedule.tile.empty())
        continue;
      if (spec.isRowReduction())
        splitReduction(op, *id->target);
      else if (spec.hasAccumulator())
        splitSum(op, spec);
    }
  }
};
} // namespace

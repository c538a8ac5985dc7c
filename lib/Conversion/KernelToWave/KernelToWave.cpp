//===- KernelToWave.cpp - Choose each kernel's generator ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Passes.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Kernel/IR/Peeling.h"
#include "Generators.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTKERNELTOWAVEPASS
#include "CK/Conversion/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

static LogicalResult buildSimtKernel(ImplicitLocOpBuilder &b,
                                     const KernelSpec &spec, Block &epilogue,
                                     const Target &target) {
  ArrayRef<int> tile = spec.schedule.tile;
  if (int64_t(tile[0]) * tile[1] > SimtTiling::kMaxElements || tile[2] != 1)
    return b.emitError(
               "cannot meet the schedule: without k axes, a tile has at "
               "most ")
           << SimtTiling::kMaxElements << " elements and a k of 1";
  if (spec.isStencil() && (tile[0] > Target::kMaxThreads ||
                           tile[1] > SimtTiling::kElementsPerThread))
    return b.emitError("cannot meet the schedule: a stencil's tile has a row "
                       "of at most ")
           << SimtTiling::kElementsPerThread << " elements for each thread";
  SimtTiling tiling(spec, target, {tile[0], tile[1]});
  KernelShape shape = {tiling.threads, tiling.parts,
                       /*workgroupsPerCU=*/target.wavesPerSimd / 2};
  return Grid::build(b, spec, target, shape, [&](Grid &grid) {
    Workgroup &workgroup = grid.workgroup;
    grid.forEachTile([&] {
      int slowSide = 1 - tiling.fastSide;
      Int &origin = workgroup.origin[slowSide];
      origin = origin + grid.part * tiling.layout.getShape()[slowSide];
      if (spec.hasFolds || (spec.opKind == OpKind::Reduce &&
                            !spec.getAxes(AxisKind::Step).empty()))
        return buildReduction(workgroup, tiling.layout, epilogue);
      auto finish = [&](Value acc) {
        buildEpilogue(workgroup, acc, tiling.layout, tiling.fastSide, epilogue);
      };
      if (spec.isStencil())
        return buildStencil(workgroup, tiling.layout, finish);
      finish(spec.hasAccumulator() ? buildSimtLoop(workgroup, tiling.layout)
                                   : Value());
    });
  });
}

static LogicalResult buildMatmulKernel(ImplicitLocOpBuilder &b,
                                       const KernelSpec &spec, Block &epilogue,
                                       const Target &target) {
  const Schedule &schedule = spec.schedule;
  std::optional<MmaConfig> mma = MmaConfig::select(spec, target, schedule);
  if (!mma || schedule.waves.empty())
    return b.emitError("cannot meet the schedule: 'ck-choose-schedule' has not "
                       "completed it for ")
           << target.name;
  std::optional<MatmulTiling> tiling =
      MatmulTiling::get(spec, target, *mma, MatmulAccesses(spec, target),
                        schedule, [&](const Twine &why) {
                          b.emitError("cannot meet the schedule: ") << why;
                        });
  if (!tiling)
    return failure();

  Occupancy occupancy(*tiling, target);
  KernelShape shape = {tiling->getAllThreads(),
                       /*parts=*/1, occupancy.workgroups,
                       tiling->usesAgprs ? tiling->accRegisters : 0,
                       occupancy.initial};
  const Instruction &instruction = mma->instruction;
  return Grid::build(b, spec, target, shape, [&](Grid &grid) {
    buildMatmul(grid, *tiling, [&](Value acc) {
      buildEpilogue(
          grid.workgroup, acc, tiling->layouts.acc, mma->fastSide, epilogue,
          /*mayShuffle=*/!instruction.allowsAnyOrder(), tiling->resultBuffers);
    });
    // Shared memory must last until TMA has read it.
    if (tiling->resultBuffers)
      TmaStoreWaitOp::create(grid.workgroup.b, 0);
  });
}

static LogicalResult buildReductionKernel(ImplicitLocOpBuilder &b,
                                          const KernelSpec &spec, Block &body,
                                          const Target &target) {
  const Schedule &schedule = spec.schedule;
  int threads =
      schedule.waves.empty()
          ? 0
          : std::min(schedule.waves[0], Target::kMaxThreads) * target.waveSize;
  std::optional<Layout> layout = ReductionTiling::getLayout(
      spec, {schedule.tile[0], schedule.tile[2]}, threads);
  if (!layout || schedule.grid || (spec.isPeeled && schedule.tile[0] != 1))
    return b.emitError("cannot meet the schedule: a reduction has no grid, and "
                       "powers of two of threads along m and k");
  auto build = [&](const KernelSpec &tiled,
                   ArrayRef<KernelSpec> edges) -> LogicalResult {
    if (int64_t steps = getConstant(tiled.countSteps()).value_or(1);
        tiled.isResident && steps > ReductionTiling::kMostResidentSteps)
      return b.emitError("cannot meet the schedule: a resident reduction has "
                         "at most ")
             << ReductionTiling::kMostResidentSteps << " steps, but this has "
             << steps;
    return Grid::build(b, tiled, target, {threads}, [&](Grid &grid) {
      grid.forEachTile([&] {
        buildReduction(grid.workgroup, *layout, body, edges,
                       ReductionTiling::getStreamed(spec));
      });
    });
  };
  if (!spec.isPeeled)
    return build(spec, {});
  PeeledRows rows(b, spec);
  for (KernelSpec &edge : rows.edges)
    edge.schedule.tile[2] = threads;
  return build(rows.middle, rows.edges);
}

static LogicalResult convert(KernelOpInterface op, const Target &target) {
  KernelSpec spec(op);
  if (spec.schedule.tile.empty())
    return op.emitOpError("has no tile yet; run 'ck-choose-schedule' first");
  if (spec.hasUnmergedParts())
    return op.emitOpError(
        "has parts that nothing adds; run 'ck-split-k' first");
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto build = spec.isSimt()           ? buildSimtKernel
               : spec.isRowReduction() ? buildReductionKernel
                                       : buildMatmulKernel;
  if (failed(build(b, takeInPairs(spec, target).value_or(spec), *op.getBody(),
                   target)))
    return failure();
  op.erase();
  return success();
}

namespace {
struct ConvertKernelToWave
    : ck::impl::ConvertKernelToWavePassBase<ConvertKernelToWave> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    for (auto op : getHostOps<KernelOpInterface>(getOperation()))
      if (failed(convert(op, *id->target)))
        return signalPassFailure();
  }
};
} // namespace

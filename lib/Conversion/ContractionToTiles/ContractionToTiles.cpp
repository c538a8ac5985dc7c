//===- ContractionToTiles.cpp - Compose kernels ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Passes.h"
#include "CK/Dialect/Plan/Utils/HostCode.h"
#include "CK/Dialect/Tile/Utils/Peeling.h"
#include "Sums.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTCONTRACTIONTOTILESPASS
#include "CK/Conversion/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

static LogicalResult buildDirectKernel(ImplicitLocOpBuilder &b,
                                       const Contraction &contraction,
                                       Block &epilogue, const Target &target) {
  ArrayRef<int> tile = contraction.schedule.tile;
  if (int64_t(tile[0]) * tile[1] > DirectTiling::kMaxElements || tile[2] != 1)
    return b.emitError(
               "cannot meet the schedule: without k axes, a tile has at "
               "most ")
           << DirectTiling::kMaxElements << " elements and a k of 1";
  DirectTiling tiling(contraction, target, {tile[0], tile[1]});
  KernelShape shape = {tiling.threads, tiling.parts,
                       /*resident=*/target.wavesPerSimd / 2};
  return Grid::build(b, contraction, target, shape, [&](Grid &grid) {
    Workgroup &workgroup = grid.workgroup;
    grid.forEachTile({}, [&] {
      int slowSide = 1 - tiling.fastSide;
      Int &origin = workgroup.origin[slowSide];
      origin = origin + grid.part * tiling.layout.getShape()[slowSide];
      if (contraction.hasFolds ||
          (contraction.factors.empty() &&
           !contraction.getAxes(AxisKind::Step).empty()))
        return buildReduction(workgroup, tiling.layout, epilogue);
      Value sum = contraction.factors.empty()
                      ? Value()
                      : buildDirectSum(workgroup, tiling.layout);
      buildWriteBack(workgroup, sum, tiling.layout, tiling.fastSide, epilogue);
    });
  });
}

static LogicalResult buildProductKernel(ImplicitLocOpBuilder &b,
                                        const Contraction &contraction,
                                        Block &epilogue, const Target &target) {
  const Schedule &schedule = contraction.schedule;
  std::optional<Multiplier> multiplier =
      Multiplier::select(contraction, target, schedule);
  if (!multiplier || schedule.waves.empty())
    return b.emitError("cannot meet the schedule: 'ck-choose-schedule' has not "
                       "completed it for ")
           << target.name;
  std::optional<ProductTiling> tiling = ProductTiling::get(
      contraction, target, *multiplier, ProductAccesses(contraction, target),
      schedule, [&](const Twine &why) {
        b.emitError("cannot meet the schedule: ") << why;
      });
  if (!tiling)
    return failure();

  Occupancy occupancy(*tiling, target);
  KernelShape shape = {tiling->getAllThreads(),
                       /*parts=*/1,
                       occupancy.workgroups,
                       tiling->usesAccumulators ? tiling->sumRegisters : 0,
                       occupancy.initial,
                       tiling->sharedBytes};
  const Instruction &instruction = multiplier->instruction;
  auto buildProducts =
      instruction.readsShared() ? buildRingProducts : buildLockstepProducts;
  return Grid::build(b, contraction, target, shape, [&](Grid &grid) {
    buildProducts(grid, *tiling, [&](Value sum) {
      buildWriteBack(grid.workgroup, sum, tiling->layouts.sum,
                     multiplier->fastSide, epilogue,
                     /*mayExchange=*/!instruction.isDealt());
    });
  });
}

static LogicalResult buildReductionKernel(ImplicitLocOpBuilder &b,
                                          const Contraction &contraction,
                                          Block &body, const Target &target) {
  const Schedule &schedule = contraction.schedule;
  int threads =
      schedule.waves.empty()
          ? 0
          : std::min(schedule.waves[0], Target::kMaxThreads) * target.waveSize;
  std::optional<Layout> layout = ReductionTiling::getLayout(
      contraction, {schedule.tile[0], schedule.tile[2]}, threads);
  if (!layout || schedule.grid ||
      (contraction.isPeeled && schedule.tile[0] != 1))
    return b.emitError("cannot meet the schedule: a reduction has no grid, and "
                       "powers of two of threads along m and k");
  auto build = [&](const Contraction &tiled,
                   ArrayRef<Contraction> edges) -> LogicalResult {
    if (int64_t steps = getConstant(tiled.countSteps()).value_or(1);
        tiled.isResident && steps > ReductionTiling::kMostResidentSteps)
      return b.emitError("cannot meet the schedule: a resident reduction has "
                         "at most ")
             << ReductionTiling::kMostResidentSteps << " steps, but this has "
             << steps;
    return Grid::build(b, tiled, target, {threads}, [&](Grid &grid) {
      grid.forEachTile({}, [&] {
        buildReduction(grid.workgroup, *layout, body, edges,
                       ReductionTiling::getStreamed(contraction));
      });
    });
  };
  if (!contraction.isPeeled)
    return build(contraction, {});
  PeeledRows rows(b, contraction);
  for (Contraction &edge : rows.edges)
    edge.schedule.tile[2] = threads;
  return build(rows.middle, rows.edges);
}

static LogicalResult buildAttentionKernel(ImplicitLocOpBuilder &b,
                                          const Contraction &contraction,
                                          Block &epilogue,
                                          const Target &target) {
  std::optional<AttentionTiling> tiling =
      AttentionTiling::get(contraction, target, contraction.schedule);
  if (!tiling || contraction.schedule.grid)
    return b.emitError("cannot meet the schedule: 'ck-choose-schedule' has not "
                       "made it for ")
           << target.name;
  const ProductTiling &values = tiling->tilings[1];
  KernelShape shape = {values.getAllThreads()};
  shape.sharedBytes = tiling->sharedBytes;
  if (tiling->tradesRegisters())
    shape.registers =
        llvm::alignDown(target.registers.perSimd * Target::kSimdsPerUnit *
                            target.waveSize / shape.threads,
                        target.registers.granule);
  return Grid::build(b, contraction, target, shape, [&](Grid &grid) {
    grid.forEachTile({}, [&] {
      buildAttention(grid.workgroup, *tiling, [&](Value sum) {
        buildWriteBack(
            grid.workgroup, sum, values.layouts.sum, /*fastSide=*/1, epilogue,
            /*mayExchange=*/!values.multiplier.instruction.isDealt());
      });
    });
  });
}

static LogicalResult convert(ContractionOp op, const Target &target) {
  Contraction contraction(op);
  if (contraction.schedule.tile.empty())
    return op.emitOpError("has no tile yet; run 'ck-choose-schedule' first");
  if (contraction.hasUnmergedParts())
    return op.emitOpError(
        "has parts that nothing adds; run 'ck-split-k' first");
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (const Access &sizes : contraction.sizes)
    if (sizes.source && !isa_and_present<plan::ArgumentOp, plan::ConstantOp>(
                            sizes.source.getDefiningOp()))
      op->getParentOp()->setAttr(plan::kComputesSizesAttrName, b.getUnitAttr());
  auto build = contraction.isDirect()      ? buildDirectKernel
               : contraction.isReduction() ? buildReductionKernel
               : contraction.isAttention() ? buildAttentionKernel
                                           : buildProductKernel;
  if (failed(build(b, contraction, *op.getBody(), target)))
    return failure();
  op.erase();
  return success();
}

namespace {
struct ConvertContractionToTiles
    : ck::impl::ConvertContractionToTilesPassBase<ConvertContractionToTiles> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    for (auto op :
         llvm::make_early_inc_range(getOperation().getOps<ContractionOp>()))
      if (failed(convert(op, *id->target)))
        return signalPassFailure();
  }
};
} // namespace

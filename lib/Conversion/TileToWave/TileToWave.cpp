//===- TileToWave.cpp - Users' kernels with layouts -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "../KernelToWave/Grid.h"
#include "CK/Conversion/Passes.h"
#include "Lowering.h"

#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Kernel/IR/Folds.h"
#include "CK/Dialect/Lane/IR/Lane.h"
#include "CK/Dialect/Wave/IR/Shuffles.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTTILETOWAVEPASS
#include "CK/Conversion/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using kernel::AxisKind;
using wave::Layout;

Lowering::Lowering(wave::Workgroup &workgroup, const LayoutAssignment &layouts)
    : workgroup(workgroup), b(workgroup.b), layouts(layouts),
      ranges(layouts.ranges), dataflow(ranges.dataflow) {}

void Lowering::define(ValueRange sources, ValueRange lowered) {
  for (auto [source, value] : llvm::zip_equal(sources, lowered)) {
    if (isTile(source.getType()))
      tiles[{source, value.getType()}] = value;
    else
      scalars.map(source, value);
  }
}

Value Lowering::getFor(Value value, Value result) {
  return isTile(value.getType()) ? getWhole(value, layouts.getLayout(result))
                                 : getScalar(value);
}

//===----------------------------------------------------------------------===//
// Reductions and scans
//===----------------------------------------------------------------------===//

Value Lowering::reduce(tile::ReduceOp op, Value tile, int side) {
  FoldKind kind = op.getKind();
  int extent = ranges.getShape(op.getTile())[side];
  Type element = getElementTypeOrSelf(tile);
  auto reduceInWaves = [&](Value states) {
    Layout results = wave::getWaveResults(Layout(states.getType()), side,
                                          workgroup.target.waveSize);
    return wave::ReduceOp::create(b, results.getType(element), kind, states,
                                  ValueRange(), ValueRange(),
                                  {side == 0, side == 1},
                                  /*lanes=*/true, op.getQuiet())
        .getResult(0);
  };
  tile = reduceInWaves(
      mask(tile, side, extent, kernel::getEmptyState(kind, element).front()));
  Layout layout(tile.getType());
  int waves = layout.getShape()[side];
  if (waves == 1)
    return tile;
  // Each thread then takes the results of all waves.
  layout = layout.drop(side);
  layout.append(side, {Digit::Register, waves, layout.getRegisterCount()});
  return reduceInWaves(convert(tile, layout));
}

void Lowering::lower(tile::ReduceOp op) {
  Value tile = getWhole(op.getTile(), layouts.getLayout(op.getTile()));
  for (unsigned side : {1, 0})
    if (op.getSide().value_or(side) == side)
      tile = reduce(op, tile, side);
  define(op.getResult(),
         op.getSide() ? tile : wave::ExtractOp::create(b, tile));
}

void Lowering::lower(ScanOp op) {
  bool isDown = op.getSide() == 0;
  Value tile = transpose(getWhole(op.getTile(), layouts.getLayout(op)), isDown);
  Layout layout(tile.getType());
  Value memory;
  if (!wave::getWaveResults(layout, 1, workgroup.target.waveSize)
           .sides[1]
           .empty())
    memory = getScratch(
        layout.collapse(1, /*onlyRuns=*/true).getRegisterCount() *
        layouts.threads * plan::getStorageBytes(getElementTypeOrSelf(tile)));
  define(
      op.getResult(),
      transpose(wave::ScanOp::create(b, op.getKind(), tile, memory), isDown));
}

//===----------------------------------------------------------------------===//
// Control
//===----------------------------------------------------------------------===//

void Lowering::lower(scf::ForOp op) {
  // The counter may pass its end by a step, and must not overflow.
  constexpr int64_t kMaxNarrowStep = kMaxNarrowExtent / 4;
  IndexRange step = ranges.get(op.getStep());
  bool isNarrow = step.isWithin(kMaxNarrowStep) &&
                  ranges.get(op.getLowerBound()).low >= 0 &&
                  ranges.get(op.getLowerBound())
                      .isWithin(kMaxNarrowExtent + kMaxNarrowStep) &&
                  ranges.get(op.getUpperBound())
                      .isWithin(kMaxNarrowExtent + kMaxNarrowStep);
  wave::TileBuilder builder(b, b.getIntegerType(isNarrow ? 32 : 64));
  wave::TileBuilder::Range range = {getInt(op.getLowerBound()),
                                    getInt(op.getUpperBound()),
                                    getInt(op.getStep())};
  if (step.low < 1)
    range.stride = max(range.stride, 1);
  SmallVector<Value> carried;
  for (auto [initial, result] :
       llvm::zip_equal(op.getInitArgs(), op.getResults()))
    carried.push_back(getFor(initial, result));
  Operation *loop = builder.loop(
      range, SmallVector<Value *>(llvm::make_pointer_range(carried)), {},
      [&](Int index) {
        scalars.map(op.getInductionVar(), index.getIndex(b));
        define(op.getRegionIterArgs(), carried);
        llvm::copy(lower(*op.getBody(), [&] { produceAhead(op); }),
                   carried.begin());
      });
  setPipeline(op, loop);
  define(op.getResults(), carried);
}

void Lowering::lower(scf::IfOp op) {
  auto types = llvm::map_to_vector(op.getResults(), [&](Value result) -> Type {
    return isTile(result.getType())
               ? layouts.getLayout(result).getType(getElementTypeOrSelf(result))
               : result.getType();
  });
  auto branch = scf::IfOp::create(b, types, getScalar(op.getCondition()),
                                  /*addThenBlock=*/true,
                                  /*addElseBlock=*/!op.getElseRegion().empty());
  for (auto [from, to] :
       llvm::zip_equal(op->getRegions(), branch->getRegions())) {
    if (from.empty())
      continue;
    b.setInsertionPointToStart(&to.front());
    scf::YieldOp::create(b, lower(from.front()));
  }
  b.setInsertionPointAfter(branch);
  define(op.getResults(), branch.getResults());
}

SmallVector<Value> Lowering::lower(Block &block, function_ref<void()> prepare) {
  targets[&block] = b.getInsertionBlock();
  if (prepare)
    prepare();
  SmallVector<Value> yielded;
  for (Operation &op : block) {
    b.setLoc(op.getLoc());
    TypeSwitch<Operation *>(&op)
        .Case<scf::ForOp, scf::IfOp, tile::ReduceOp, ScanOp, MmaOp>(
            [&](auto own) { lower(own); })
        .Case<StoreOp, ScatterOp>(
            [&](auto write) { store(write, write.getAtomic()); })
        .Case([&](scf::YieldOp yield) {
          for (auto [value, result] : llvm::zip_equal(
                   yield.getResults(), block.getParentOp()->getResults()))
            yielded.push_back(getFor(value, result));
        });
  }
  return yielded;
}

void Lowering::lower(ArrayRef<Int> point) {
  kernel::TilesOp op = dataflow.op;
  auto values =
      llvm::map_to_vector(point, [&](Int index) { return index.getIndex(b); });
  llvm::append_range(values, op.getSources());
  scalars.map(dataflow.body.getArguments(), values);
  lower(dataflow.body);
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

/// Whether the start or the end of a loop depends on `index`, as in causal
/// attention.
static bool movesLoop(Value index, bool itsEnd) {
  SetVector<Value> reached(llvm::from_range, ArrayRef(index));
  for (size_t i = 0; i < reached.size(); ++i) {
    for (Operation *user : reached[i].getUsers()) {
      if (auto loop = dyn_cast<scf::ForOp>(user);
          loop &&
          (itsEnd ? loop.getUpperBound() : loop.getLowerBound()) == reached[i])
        return true;
      if (isElementwise(user))
        reached.insert_range(user->getResults());
    }
  }
  return false;
}

static LogicalResult convert(kernel::TilesOp op, const Target &target) {
  kernel::Schedule schedule = op.getScheduleAttr();
  if (schedule.waves.empty() || schedule.mayBeSplit() || !op.getVariantAttr() ||
      !getOpenSizes(op.getSteps(), *op.getBody()).empty())
    return op.emitOpError(
        "has no complete schedule; run 'ck-schedule-tiles' first");
  Dataflow dataflow(op);
  Ranges ranges(dataflow, {});
  std::optional<LayoutAssignment> layouts =
      LayoutAssignment::get(ranges, schedule, target, [&](const Twine &why) {
        emitError(op.getLoc(), "cannot meet the schedule: ") << why;
      });
  if (!layouts)
    return failure();

  kernel::KernelSpec spec(op.getContext());
  spec.condition = op.getCondition();
  spec.symbols = op.getSymbols();
  spec.has64BitOffsets = dataflow.has64BitOffsets;
  spec.schedule = schedule;
  spec.schedule.tile = {1, 1, 1};
  auto getSide = [&](size_t axis) {
    return llvm::find(dataflow.gridSides, axis) - dataflow.gridSides.begin();
  };
  // A persistent workgroup takes a long tile and then a short one.
  ArrayRef<kernel::Axis> axes = op.getAxes().getAxes();
  std::optional<unsigned> uneven;
  for (BlockArgument index :
       op.getBody()->getArguments().take_front(axes.size()))
    if (unsigned axis = index.getArgNumber();
        (getSide(axis) != 2 || ranges.getStep(axis) != 1) &&
        movesLoop(index, /*itsEnd=*/true) != movesLoop(index, /*itsEnd=*/false))
      uneven = axis;
  bool takesPairs = uneven && schedule.grid == GridKind::Persistent;
  for (auto [number, given] : llvm::enumerate(axes)) {
    int side = getSide(number), step = ranges.getStep(number);
    kernel::Axis axis = given;
    if (takesPairs && number == uneven)
      axis.extent = axis.extent.ceilDiv(2 * step) * step;
    if (side == 2) {
      spec.addAxis(AxisKind::Batch, axis.extent.ceilDiv(step));
      continue;
    }
    spec.addAxis(side ? AxisKind::N : AxisKind::M, axis.extent);
    spec.schedule.tile[side] = step;
  }

  const kernel::MatmulTiling &whole = layouts->whole;
  kernel::Occupancy occupancy = layouts->getOccupancy();
  wave::KernelShape shape = {
      whole.getAllThreads(), /*parts=*/1, occupancy.workgroups,
      whole.usesAgprs ? whole.accRegisters : 0, occupancy.initial};
  ImplicitLocOpBuilder host(op.getLoc(), op);
  auto buildBody = [&](wave::Grid &grid) {
    wave::Workgroup &workgroup = grid.workgroup;
    wave::setRoles(workgroup.kernel, whole, occupancy.available,
                   occupancy.kept);
    Lowering lowering(workgroup, *layouts);
    lowering.allocate();
    grid.forEachTile([&] {
      SmallVector<Int> point;
      for (unsigned axis : llvm::seq(spec.axes.size())) {
        int side = getSide(axis);
        point.push_back(side == 2 ? workgroup.point[axis] * ranges.getStep(axis)
                                  : workgroup.origin[side]);
      }
      if (!uneven)
        return lowering.lower(point);
      int step = ranges.getStep(*uneven);
      Int first = point[*uneven];
      Int mirrored =
          (workgroup.indices.evaluate(axes[*uneven].extent.ceilDiv(step)) - 1) *
              step -
          first;
      // The tiles that have the most to do start first.
      if (!takesPairs) {
        if (movesLoop(op.getBody()->getArgument(*uneven), /*itsEnd=*/true))
          point[*uneven] = mirrored;
        return lowering.lower(point);
      }
      Type type = workgroup.indexType;
      workgroup.loop({0, select(isEqual(first, mirrored), 1, 2, type)}, {}, {},
                     [&](Int half) {
                       point[*uneven] =
                           select(isEqual(half, 0), mirrored, first, type);
                       lowering.lower(point);
                     });
    });
    lowering.finish();
  };
  if (failed(wave::Grid::build(host, spec, target, shape, buildBody)))
    return failure();
  op.erase();
  return success();
}

namespace {
struct ConvertTileToWave
    : ck::impl::ConvertTileToWavePassBase<ConvertTileToWave> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    for (auto op : getHostOps<kernel::TilesOp>(getOperation()))
      if (failed(convert(op, *id->target)))
        return signalPassFailure();
  }
};
} // namespace

//===- Grid.cpp - Which tiles a workgroup takes ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Grid x and z number the tiles, and y the parts of a tile or of its sum.
//
//===----------------------------------------------------------------------===//

#include "Grid.h"

#include "Groups.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

/// HIP counts the threads along an axis in 32 bits.
constexpr int64_t kMaxGridX = (int64_t(1) << 31) / Target::kMaxThreads;
constexpr int64_t kMaxGridZ = 65535;

static Int getBlockId(Workgroup &workgroup, gpu::Dimension dimension) {
  return Int(workgroup.b, gpu::BlockIdOp::create(workgroup.b, dimension))
      .castTo(workgroup.indices.type);
}

/// XCDs take workgroups in turn. Gives each XCD a range of consecutive numbers.
static Int gatherByXCD(Int id, Int count, int numXCDs) {
  if (numXCDs == 1)
    return id;
  Int share = count / numXCDs, gathered = id % numXCDs * share + id / numXCDs;
  return select(isEqual(count % numXCDs, 0).is(1) ? 1
                                                  : isLess(id, share * numXCDs),
                gathered, id);
}

/// Whether a batch axis moves tiles by less than a row, as the stride phases of
/// backward data do.
static bool isPhase(const KernelSpec &spec, unsigned axis) {
  return llvm::any_of(spec.getAccesses(), [&](const Access *access) {
    return llvm::any_of(access->view, [&](const Coordinate &coordinate) {
      return coordinate.index.isFunctionOfDim(axis) &&
             llvm::any_of(spec.getAxes(AxisKind::M), [&](unsigned row) {
               return coordinate.index.isFunctionOfDim(row);
             });
    });
  });
}

void Grid::placeTile(Int number) {
  const KernelSpec &spec = workgroup.spec;
  KernelIndices &indices = workgroup.indices;
  Point cluster = spec.schedule.getCluster();
  AffineExpr rows = spec.countTiles(AxisKind::M).floorDiv(cluster[0]);
  AffineExpr columns = spec.countTiles(AxisKind::N).floorDiv(cluster[1]);
  SmallVector<unsigned> batchAxes, phaseAxes;
  for (unsigned axis : spec.getAxes(AxisKind::Batch))
    if (axis != spec.getStackAxis())
      (isPhase(spec, axis) ? phaseAxes : batchAxes).push_back(axis);
  auto place = [&](ArrayRef<unsigned> axes, Int position, AffineExpr last) {
    auto extents = llvm::map_to_vector(
        axes, [&](unsigned axis) { return spec.axes[axis].extent; });
    extents.push_back(last);
    SmallVector<Int> digits = indices.split(position, extents);
    for (auto [axis, digit] : llvm::zip(axes, digits))
      workgroup.point[axis] = digit;
    return digits.back();
  };

  // A tile's phases share their data, and so run together. They differ in
  // length, and so take turns at being first.
  if (!phaseAxes.empty()) {
    AffineExpr one = workgroup.b.getAffineConstantExpr(1), phases = one;
    for (unsigned axis : phaseAxes)
      phases = multiply(phases, spec.axes[axis].extent);
    auto [tile, phase] = indices.divide(number, phases);
    place(phaseAxes, indices.divide(tile + phase, phases).second, one);
    number = tile;
  }
  number = place(batchAxes, number, multiply(rows, columns));

  // Tiles are numbered down bands, so that workgroups that run together share
  // their operands in the L2 cache.
  int band = llvm::divideCeil(spec.schedule.band.value_or(1), cluster[0]);
  Int row, column;
  if (rows == 1) {
    column = number;
  } else if (band == 1 || columns == 1) {
    std::tie(row, column) = indices.divide(number, columns);
  } else if (getConstant(rows).value_or(INT64_MAX) <= band) {
    std::tie(column, row) = indices.divide(number, rows);
  } else {
    auto [lines, rest] = indices.divide(number, columns);
    Int top = lines / band * band;
    Int inBand = (lines - top) * indices.evaluate(columns) + rest;
    // `isMultipleOf` is wrong for a quotient.
    Int height = rows.getLargestKnownDivisor() % band == 0
                     ? band
                     : min(indices.evaluate(rows) - top, band);
    column = inBand / height;
    row = top + inBand % height;
  }
  row = row * cluster[0] + workgroup.rank % cluster[0];
  column = column * cluster[1] + workgroup.rank / cluster[0];
  ArrayRef<int> tile = spec.schedule.tile;
  workgroup.origin = {row * tile[0], column * tile[1]};
  if (spec.hasGroups())
    findGroup(workgroup);
}

/// The steps of all tiles are one range, of which each workgroup has `share`. A
/// tile's parts belong to consecutive workgroups, and the last may be empty.
void Grid::forEachShare(function_ref<void()> buildTile) {
  const KernelSpec &spec = workgroup.spec;
  Type narrow = workgroup.indices.type, wide = workgroup.b.getI64Type();
  Int own = gatherByXCD(id, size, workgroup.target.numXCDs).castTo(wide);
  Int tiles = workgroup.indices.evaluate(spec.countTiles(), {}, wide);
  Int parts =
      workgroup.indices.evaluate(spec.getExtent(AxisKind::Split), {}, wide);
  Int first = ceilDiv(max(own + 1 - parts, 0) * share, steps);
  Int end = min(ceilDiv((own + 1) * share, steps), tiles);
  workgroup.loop(
      {first.castTo(narrow), end.castTo(narrow)}, {}, {}, [&](Int number) {
        placeTile(number);
        Int start = number.castTo(wide) * steps;
        for (unsigned axis : spec.getAxes(AxisKind::Split))
          workgroup.point[axis] = (own - start / share).castTo(narrow);
        auto getEdge = [&](Int owner) {
          return min(max(owner * share - start, 0), steps).castTo(narrow);
        };
        workgroup.steps = {getEdge(own), getEdge(own + 1)};
        buildTile();
      });
}

/// Workgroups that share cache lines go to one XCD: the parts of a row, or the
/// same part of interleaved rows.
void Grid::placeRedundantPart() {
  const KernelSpec &spec = workgroup.spec;
  KernelIndices &indices = workgroup.indices;
  AffineExpr tiles = spec.countTiles(), parts = spec.getExtent(AxisKind::Split);
  Int &part = workgroup.point[spec.getAxes(AxisKind::Split).front()];
  Int number = gatherByXCD(part * indices.evaluate(tiles) + id,
                           indices.evaluate(multiply(tiles, parts)),
                           workgroup.target.numXCDs);
  if (ReductionTiling::getInterleavedAxes(spec).empty())
    std::tie(number, part) = indices.divide(number, parts);
  else
    std::tie(part, number) = indices.divide(number, tiles);
  placeTile(number);
}

void Grid::forEachTile(function_ref<void()> buildTile) {
  if (kind == GridKind::StreamK)
    return forEachShare(buildTile);
  if (workgroup.spec.isRedundant) {
    placeRedundantPart();
    return buildTile();
  }
  Int tiles = workgroup.indices.evaluate(workgroup.spec.countTiles());
  int cluster = workgroup.spec.schedule.getClusterSize();
  auto buildAt = [&](Int number) {
    workgroup.rank = number % cluster;
    placeTile(gatherByXCD(number / cluster, tiles / cluster,
                          workgroup.target.numXCDs));
    buildTile();
  };
  if (kind == GridKind::Tiles)
    return buildAt(id);
  workgroup.loop({id, tiles, size}, {}, {}, buildAt);
}

LogicalResult Grid::build(ImplicitLocOpBuilder &host, const KernelSpec &spec,
                          const Target &target, const KernelShape &shape,
                          function_ref<void(Grid &)> buildBody) {
  Int tiles = spec.evaluate(host, spec.countTiles());
  Int isLaunched(host, spec.condition);
  int64_t most = spec.has64BitOffsets ? kMaxGridX * kMaxGridZ : INT32_MAX;
  if (failed(addCheck(host, !(isLaunched && isLess(most, tiles)),
                      "a kernel has at most {} tiles, but this needs {}",
                      {most, tiles})))
    return failure();

  GridKind kind = spec.schedule.grid.value_or(GridKind::Tiles);
  Int splits = spec.evaluate(host, spec.getExtent(AxisKind::Split));
  Int size = tiles, steps, share;
  if (kind == GridKind::Persistent) {
    Int numCUs(host, plan::ComputeUnitsOp::create(host));
    int cluster = spec.schedule.getClusterSize();
    Int slots = numCUs * shape.workgroupsPerCU / max(splits * shape.parts, 1);
    size = min(tiles, max(slots / cluster, 1) * cluster);
  } else if (kind == GridKind::StreamK) {
    steps = max(spec.evaluate(host, spec.countSteps()), 1);
    share = getStreamShare(tiles, steps,
                           Int(host, plan::ComputeUnitsOp::create(host)));
    size = min(tiles, 1) *
           (max(tiles - 1, 0) * steps / share + std::exchange(splits, 1));
  }
  Int layers = kind == GridKind::Tiles ? ceilDiv(size, kMaxGridX) : 1;
  Value gridX = min(size, kMaxGridX).getIndex(host);
  Value gridY = (splits * shape.parts).getIndex(host);
  Value gridZ = layers.getIndex(host);
  auto kernel = plan::KernelOp::create(host, spec.condition, gridX, gridY,
                                       gridZ, shape.threads, shape.accumulators,
                                       shape.registers);
  if (int cluster = spec.schedule.getClusterSize(); cluster != 1)
    kernel.setCluster(cluster);

  ImplicitLocOpBuilder b(host);
  b.createBlock(&kernel.getBodyRegion());
  host.setInsertionPoint(kernel);
  Workgroup workgroup(b, spec, target, kernel);
  Grid grid(workgroup, kind);
  auto pass = [&](Int value, Type type) {
    return Int(b, value.get(host, type));
  };
  grid.id = getBlockId(workgroup, gpu::Dimension::x);
  if (kind != GridKind::Tiles)
    grid.size = pass(size, workgroup.indices.type);
  if (kind == GridKind::StreamK) {
    grid.steps = pass(steps, b.getI64Type());
    grid.share = pass(share, b.getI64Type());
  }
  if (!layers.is(1)) {
    grid.id = grid.id + getBlockId(workgroup, gpu::Dimension::z) * kMaxGridX;
    Int exists = isLess(grid.id, workgroup.indices.evaluate(spec.countTiles()));
    auto guard =
        scf::IfOp::create(b, exists.getBool(b), /*withElseRegion=*/false);
    b.setInsertionPointToStart(guard.thenBlock());
  }

  Int y = splits.is(1) && shape.parts == 1
              ? 0
              : getBlockId(workgroup, gpu::Dimension::y);
  for (unsigned axis : spec.getAxes(AxisKind::Split))
    workgroup.point[axis] = y / shape.parts;
  grid.part = y % shape.parts;
  buildBody(grid);
  return success();
}

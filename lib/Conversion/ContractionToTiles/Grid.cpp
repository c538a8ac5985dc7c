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
using namespace mlir::ck::tile;

/// HIP counts the threads along an axis in 32 bits.
constexpr int64_t kMaxGridX = (int64_t(1) << 31) / Target::kMaxThreads;
constexpr int64_t kMaxGridZ = 65535;

static Int getBlockId(Workgroup &workgroup, gpu::Dimension dimension) {
  return Int(workgroup.b, gpu::BlockIdOp::create(workgroup.b, dimension))
      .castTo(workgroup.indices.type);
}

/// Dies take workgroups in turn. Gives each die a range of consecutive numbers.
static Int gatherByDie(Int id, Int count, int dies) {
  if (dies == 1)
    return id;
  Int share = count / dies, gathered = id % dies * share + id / dies;
  return select(isEqual(count % dies, 0).is(1) ? 1 : isLess(id, share * dies),
                gathered, id);
}

/// Whether a batch axis moves tiles by less than a row, as the stride phases of
/// backward data do.
static bool isPhase(const Contraction &contraction, unsigned axis) {
  return llvm::any_of(contraction.getAccesses(), [&](const Access *access) {
    return llvm::any_of(access->view, [&](const Coordinate &coordinate) {
      return coordinate.index.isFunctionOfDim(axis) &&
             llvm::any_of(contraction.getAxes(AxisKind::M), [&](unsigned row) {
               return coordinate.index.isFunctionOfDim(row);
             });
    });
  });
}

void Grid::placeTile(Int number) {
  const Contraction &contraction = workgroup.contraction;
  KernelIndices &indices = workgroup.indices;
  AffineExpr rows = contraction.countTiles(AxisKind::M);
  AffineExpr columns = contraction.countTiles(AxisKind::N);
  SmallVector<unsigned> batchAxes, phaseAxes;
  for (unsigned axis : contraction.getAxes(AxisKind::Batch))
    if (axis != contraction.getStackAxis())
      (isPhase(contraction, axis) ? phaseAxes : batchAxes).push_back(axis);
  auto place = [&](ArrayRef<unsigned> axes, Int position, AffineExpr last) {
    auto extents = llvm::map_to_vector(
        axes, [&](unsigned axis) { return contraction.axes[axis].extent; });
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
      phases = multiply(phases, contraction.axes[axis].extent);
    auto [tile, phase] = indices.divide(number, phases);
    place(phaseAxes, indices.divide(tile + phase, phases).second, one);
    number = tile;
  }
  number = place(batchAxes, number, multiply(rows, columns));

  // Tiles are numbered down bands, so that workgroups that run together share
  // their operands in the L2 cache.
  int band = contraction.schedule.band.value_or(1);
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
  ArrayRef<int> tile = contraction.schedule.tile;
  workgroup.origin = {row * tile[0], column * tile[1]};
  if (contraction.hasGroups())
    findGroup(workgroup);
}

/// The steps of all tiles are one range, of which each workgroup has `share`. A
/// tile's parts belong to consecutive workgroups, and the last may be empty.
void Grid::forEachShare(ArrayRef<Int *> carried,
                        function_ref<void()> buildTile) {
  const Contraction &contraction = workgroup.contraction;
  Type narrow = workgroup.indices.type, wide = workgroup.b.getI64Type();
  Int own = gatherByDie(id, size, workgroup.target.dies).castTo(wide);
  Int tiles = workgroup.indices.evaluate(contraction.countTiles(), {}, wide);
  Int parts = workgroup.indices.evaluate(contraction.getExtent(AxisKind::Split),
                                         {}, wide);
  Int first = ceilDiv(max(own + 1 - parts, 0) * share, steps);
  Int end = min(ceilDiv((own + 1) * share, steps), tiles);
  workgroup.loop(
      {first.castTo(narrow), end.castTo(narrow)}, {}, carried, [&](Int number) {
        placeTile(number);
        Int start = number.castTo(wide) * steps;
        for (unsigned axis : contraction.getAxes(AxisKind::Split))
          workgroup.point[axis] = (own - start / share).castTo(narrow);
        auto getEdge = [&](Int owner) {
          return min(max(owner * share - start, 0), steps).castTo(narrow);
        };
        workgroup.steps = {getEdge(own), getEdge(own + 1)};
        buildTile();
      });
}

/// Workgroups that share cache lines go to one die: the parts of a row, or the
/// same part of interleaved rows.
void Grid::placeRedundantPart() {
  const Contraction &contraction = workgroup.contraction;
  KernelIndices &indices = workgroup.indices;
  AffineExpr tiles = contraction.countTiles(),
             parts = contraction.getExtent(AxisKind::Split);
  Int &part = workgroup.point[contraction.getAxes(AxisKind::Split).front()];
  Int number = gatherByDie(part * indices.evaluate(tiles) + id,
                           indices.evaluate(multiply(tiles, parts)),
                           workgroup.target.dies);
  if (ReductionTiling::getInterleavedAxes(contraction).empty())
    std::tie(number, part) = indices.divide(number, parts);
  else
    std::tie(part, number) = indices.divide(number, tiles);
  placeTile(number);
}

void Grid::forEachTile(ArrayRef<Int *> carried,
                       function_ref<void()> buildTile) {
  if (kind == GridKind::StreamK)
    return forEachShare(carried, buildTile);
  if (workgroup.contraction.isRedundant) {
    placeRedundantPart();
    return buildTile();
  }
  Int tiles = workgroup.indices.evaluate(workgroup.contraction.countTiles());
  auto buildAt = [&](Int number) {
    placeTile(gatherByDie(number, tiles, workgroup.target.dies));
    buildTile();
  };
  if (kind == GridKind::Tiles)
    return buildAt(id);
  workgroup.loop({id, tiles, size}, {}, carried, buildAt);
}

LogicalResult Grid::build(ImplicitLocOpBuilder &host,
                          const Contraction &contraction, const Target &target,
                          const KernelShape &shape,
                          function_ref<void(Grid &)> buildBody) {
  Int tiles = contraction.evaluate(host, contraction.countTiles());
  Int isLaunched(host, contraction.condition);
  int64_t most = contraction.isFar ? kMaxGridX * kMaxGridZ : INT32_MAX;
  if (failed(addCheck(host, !(isLaunched && isLess(most, tiles)),
                      "a kernel has at most {} tiles, but this needs {}",
                      {most, tiles})))
    return failure();

  GridKind kind = contraction.schedule.grid.value_or(GridKind::Tiles);
  Int splits =
      contraction.evaluate(host, contraction.getExtent(AxisKind::Split));
  Int size = tiles, steps, share;
  if (kind == GridKind::Persistent) {
    Int units(host, plan::ComputeUnitsOp::create(host));
    size = min(tiles,
               max(units * shape.resident / max(splits * shape.parts, 1), 1));
  } else if (kind == GridKind::StreamK) {
    steps = max(contraction.evaluate(host, contraction.countSteps()), 1);
    share = getStreamShare(tiles, steps,
                           Int(host, plan::ComputeUnitsOp::create(host)));
    size = min(tiles, 1) *
           (max(tiles - 1, 0) * steps / share + std::exchange(splits, 1));
  }
  Int layers = kind == GridKind::Tiles ? ceilDiv(size, kMaxGridX) : 1;
  Value gridX = min(size, kMaxGridX).getIndex(host);
  Value gridY = (splits * shape.parts).getIndex(host);
  Value gridZ = layers.getIndex(host);
  auto kernel =
      plan::KernelOp::create(host, contraction.condition, gridX, gridY, gridZ,
                             shape.threads, shape.accumulators, shape.registers,
                             target.has(Feature::Ptx) ? shape.sharedBytes : 0);

  ImplicitLocOpBuilder b(host);
  b.createBlock(&kernel.getBodyRegion());
  host.setInsertionPoint(kernel);
  Workgroup workgroup(b, contraction, target, kernel);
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
    Int exists =
        isLess(grid.id, workgroup.indices.evaluate(contraction.countTiles()));
    auto guard =
        scf::IfOp::create(b, exists.getBool(b), /*withElseRegion=*/false);
    b.setInsertionPointToStart(guard.thenBlock());
  }

  Int y = splits.is(1) && shape.parts == 1
              ? 0
              : getBlockId(workgroup, gpu::Dimension::y);
  for (unsigned axis : contraction.getAxes(AxisKind::Split))
    workgroup.point[axis] = y / shape.parts;
  grid.part = y % shape.parts;
  buildBody(grid);
  return success();
}

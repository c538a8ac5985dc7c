//===- Grid.cpp - From workgroups to tiles --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Grid x and z number the tiles, and y the parts of a tile or of its sum.
//
//===----------------------------------------------------------------------===//

#include "Workgroup.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

/// HIP counts the threads along an axis in 32 bits.
constexpr int64_t kMaxGridX = (int64_t(1) << 31) / Target::kMaxThreads;
/// Tiles are numbered down bands of this many rows, so that workgroups that run
/// together share their operands in the L2 cache.
constexpr int kBandHeight = 8;

static Int getBlockId(Workgroup &workgroup, gpu::Dimension dimension) {
  return Int(workgroup.b, gpu::BlockIdOp::create(workgroup.b, dimension))
      .castTo(workgroup.indices.type);
}

/// Dies take workgroups in turn. Gives each die a range of consecutive tiles.
static Int gatherByDie(Int id, Int tiles, int dies) {
  if (dies == 1)
    return id;
  Int share = tiles / dies, gathered = id % dies * share + id / dies;
  return select(isEqual(tiles % dies, 0).is(1) ? 1 : isLess(id, share * dies),
                gathered, id);
}

static void placeTile(Workgroup &workgroup, Int id,
                      std::array<AffineExpr, 2> counts) {
  const Contraction &contraction = workgroup.contraction;
  KernelIndices &indices = workgroup.indices;
  SmallVector<unsigned> batchAxes = contraction.getAxes(AxisKind::Batch);
  auto extents = llvm::map_to_vector(
      batchAxes, [&](unsigned axis) { return contraction.axes[axis].extent; });
  extents.push_back(multiply(counts[0], counts[1]));
  SmallVector<Int> digits = indices.split(id, extents);
  for (auto [axis, digit] : llvm::zip(batchAxes, digits))
    workgroup.point[axis] = digit;

  Int row, column;
  if (counts[0] == 1) {
    column = digits.back();
  } else if (getConstant(counts[1]).value_or(INT64_MAX) <= kBandHeight) {
    std::tie(row, column) = indices.divide(digits.back(), counts[1]);
  } else {

    auto [lines, rest] = indices.divide(digits.back(), counts[1]);
    Int top = lines / kBandHeight * kBandHeight;
    Int inBand = (lines - top) * indices.evaluate(counts[1]) + rest;
    // `isMultipleOf` is wrong for a quotient.
    Int height = counts[0].getLargestKnownDivisor() % kBandHeight == 0
                     ? kBandHeight
                     : min(indices.evaluate(counts[0]) - top, kBandHeight);
    column = inBand / height;
    row = top + inBand % height;
  }
  ArrayRef<int64_t> tile = contraction.schedule.getTile();
  workgroup.origin = {row * tile[0], column * tile[1]};
}

LogicalResult tile::buildGrid(ImplicitLocOpBuilder &host,
                              const Contraction &contraction,
                              const Target &target, int threads,
                              int accumulators, int parts,
                              function_ref<void(Workgroup &, Int)> buildBody) {
  ArrayRef<int64_t> tile = contraction.schedule.getTile();
  std::array counts = {contraction.getExtent(AxisKind::M).ceilDiv(tile[0]),
                       contraction.getExtent(AxisKind::N).ceilDiv(tile[1])};
  AffineExpr tileCount = multiply(contraction.getExtent(AxisKind::Batch),
                                  multiply(counts[0], counts[1]));
  Int tiles = contraction.evaluate(host, tileCount);
  Int isLaunched(host, contraction.condition);
  if (!contraction.isFar &&
      failed(addCheck(host, !(isLaunched && isLess(INT32_MAX, tiles)),
                      "a kernel has at most {} tiles, but this needs {}",
                      {INT32_MAX, tiles})))
    return failure();

  Int layers = ceilDiv(tiles, kMaxGridX);
  Int splits =
      contraction.evaluate(host, contraction.getExtent(AxisKind::Split));
  Value gridX = min(tiles, kMaxGridX).getIndex(host);
  Value gridY = (splits * parts).getIndex(host);
  Value gridZ = layers.getIndex(host);
  auto kernel = plan::KernelOp::create(host, contraction.condition, gridX,
                                       gridY, gridZ, threads, accumulators);

  ImplicitLocOpBuilder b(host);
  b.createBlock(&kernel.getBodyRegion());
  Workgroup workgroup(b, contraction, kernel);
  Int id = getBlockId(workgroup, gpu::Dimension::x);
  tiles = workgroup.indices.evaluate(tileCount);
  if (!layers.is(1)) {
    id = id + getBlockId(workgroup, gpu::Dimension::z) * kMaxGridX;
    auto guard = scf::IfOp::create(b, isLess(id, tiles).getBool(b),
                                   /*withElseRegion=*/false);
    b.setInsertionPointToStart(guard.thenBlock());
  }
  placeTile(workgroup, gatherByDie(id, tiles, target.dies), counts);

  Int share =
      splits.is(1) && parts == 1 ? 0 : getBlockId(workgroup, gpu::Dimension::y);
  for (unsigned axis : contraction.getAxes(AxisKind::Split))
    workgroup.point[axis] = share / parts;
  buildBody(workgroup, share % parts);
  return success();
}

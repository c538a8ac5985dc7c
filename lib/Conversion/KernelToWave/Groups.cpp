//===- Groups.cpp - Grouped GEMM ------------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Groups.h"

#include "CK/Dialect/Wave/IR/Shuffles.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;
using enum AxisKind;

/// The size along `kind` of the batch at `point`, which may differ by lane.
static Int loadSize(Workgroup &workgroup, AxisKind kind, ArrayRef<Int> point,
                    Int exists) {
  ImplicitLocOpBuilder &b = workgroup.b;
  KernelIndices &indices = workgroup.indices;
  const Access &sizes = workgroup.spec.sizes[getTileIndex(kind)];
  Type i64 = b.getI64Type();
  Int offset = 0;
  for (const Coordinate &coordinate : sizes.view)
    offset = offset + indices.evaluate(coordinate.index * coordinate.stride *
                                           sizes.getElementBytes(),
                                       point, i64);
  Int size(b, lane::LoadOp::create(b, b.getI32Type(), sizes.source,
                                   Int(0).get(b, i64), offset.get(b, i64),
                                   exists.getBool(b)));
  return min(max(size, 0).castTo(indices.type),
             indices.evaluate(workgroup.spec.getExtent(kind)));
}

/// Tells the back end that all lanes have the same `value`.
static Int makeUniform(ImplicitLocOpBuilder &b, Int value, Type type) {
  return type.isInteger(32)
             ? Int(b, lane::ReadFirstLaneOp::create(b, value.get(b, type)))
             : value;
}

/// A prefix sum of `value` over the wave: the sum of the lanes before this one,
/// and of all, both capped at `most`.
static std::pair<Int, Int> scan(Workgroup &workgroup, Int value, Int most) {
  ImplicitLocOpBuilder &b = workgroup.b;
  Int before = 0;
  for (int bit = 1; bit < workgroup.target.waveSize; bit *= 2) {
    Int other(b,
              wave::shuffleXor(b, value.get(b, workgroup.indices.type), bit));
    before = select(isEqual(workgroup.getThread() & bit, 0), before,
                    min(before + other, most));
    value = min(value + other, most);
  }
  return {before, value};
}

/// Each lane looks at a few neighbouring stacks, so that one round of loads
/// mostly does. The rows that are left are one more stack, whose sums are
/// empty.
static void findStack(Workgroup &workgroup) {
  constexpr int64_t kMostPerLane = 9;
  ImplicitLocOpBuilder &b = workgroup.b;
  const KernelSpec &spec = workgroup.spec;
  KernelIndices &indices = workgroup.indices;
  int tile = spec.schedule.tile[0], lanes = workgroup.target.waveSize;
  std::optional<unsigned> axis = spec.getStackAxis();
  Int stacks = axis ? indices.evaluate(spec.axes[*axis].extent) : 1;
  Int rows = indices.evaluate(spec.getExtent(M));
  Int wanted = workgroup.origin[0] / tile,
      lane = (workgroup.getThread() % lanes).castTo(indices.type);

  int perLane =
      std::min(stacks.getConstant().value_or(0) / lanes + 1, kMostPerLane);

  // Only the lane that finds the tile has more than 0 in the last three.
  Int rowsBefore = 0, tilesBefore = 0, number = 0, origin = 0, end = 0;
  workgroup.loop(
      {0, stacks + 1, lanes * perLane}, {},
      {&rowsBefore, &tilesBefore, &number, &origin, &end}, [&](Int first) {
        first = first + lane * perLane;
        SmallVector<Int> point = workgroup.point, bounds = {0}, tiles = {0};
        for (int i : llvm::seq(perLane)) {
          Int exists = isLess(first + i, stacks);
          if (axis)
            point[*axis] = first + i;
          Int size =
              select(exists, loadSize(workgroup, M, point, exists), rows);
          bounds.push_back(min(bounds.back() + size, rows));
        }
        auto [start, allRows] = scan(workgroup, bounds.back(), rows);
        start = min(start + rowsBefore, rows);
        for (Int &bound : bounds)
          bound = min(start + bound, rows);
        for (int i : llvm::seq(perLane))
          tiles.push_back(tiles[i] + ceilDiv(bounds[i + 1] - bounds[i], tile));
        auto [firstTile, allTiles] = scan(workgroup, tiles.back(), rows);
        for (int i : llvm::seq(perLane)) {
          Int within = wanted - tilesBefore - firstTile - tiles[i],
              isFound = isBelow(within, tiles[i + 1] - tiles[i]);
          number = select(isFound, stacks - first - i, number);
          origin = select(isFound, bounds[i] + within * tile, origin);
          end = select(isFound, bounds[i + 1], end);
        }
        rowsBefore = min(rowsBefore + allRows, rows);
        tilesBefore = tilesBefore + allTiles;
      });
  for (Int *value : {&number, &origin, &end}) {
    for (int bit = 1; bit < lanes; bit *= 2)
      *value = *value |
               Int(b, wave::shuffleXor(b, value->get(b, indices.type), bit));
    *value = makeUniform(b, *value, indices.type);
  }

  // Counted from the end, the rest and a tile that is not needed both have 0.
  workgroup.isEmpty = isEqual(number, 0);
  if (axis)
    workgroup.point[*axis] = select(workgroup.isEmpty, 0, stacks - number);
  workgroup.origin[0] = origin;
  workgroup.ends[0] = end;
}

void wave::findGroup(Workgroup &workgroup) {
  const KernelSpec &spec = workgroup.spec;
  if (spec.isStacked)
    return findStack(workgroup);
  Int isUsed = 1;
  for (AxisKind kind : {M, N, K}) {
    if (!spec.isRagged(kind))
      continue;
    Int size = makeUniform(
        workgroup.b, loadSize(workgroup, kind, workgroup.point, /*exists=*/1),
        workgroup.indices.type);
    workgroup.ends[getTileIndex(kind)] = size;
    if (kind != K)
      isUsed = isUsed && isLess(workgroup.origin[getTileIndex(kind)], size);
  }
  workgroup.isEmpty = !isUsed;
}

//===- AttentionSchedules.cpp - Choosing for attention --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Candidates.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

namespace {
/// A wave's queries, the waves, the keys of a step, and how these arrive.
struct Shape {
  int rows, waves, keys;
  CopyKind copy = CopyKind::Registers;
};
} // namespace

/// Best first. More rows and keys make fewer reads of shared memory serve.
constexpr Shape kShapes[] = {{16, 8, 128, CopyKind::Engine},
                             {16, 8, 64, CopyKind::Engine},
                             {16, 4, 128, CopyKind::Engine},
                             {16, 4, 64, CopyKind::Engine},
                             {32, 4, 64},
                             {16, 8, 64},
                             {16, 8, 32},
                             {16, 4, 64},
                             {16, 4, 32},
                             {16, 4, 16}};

/// For a problem of `fewTiles`, takes the fewest rows.
static std::optional<Schedule> chooseSchedule(const Contraction &attention,
                                              const Target &target,
                                              bool fewTiles) {
  // For addresses, the running statistics, and operands on their way.
  constexpr int kOtherRegisters = 56, kOtherBesideLoaders = 32;
  auto getLength = [&](AxisKind kind) {
    return std::clamp<int64_t>(
        getConstant(attention.getExtent(kind)).value_or(INT32_MAX), 1,
        INT32_MAX);
  };

  // Longer values are shared among workgroups, each of which finds the scores.
  constexpr int kLongestValues = 128, kValuesUnit = 32;
  int64_t parts = llvm::divideCeil(
      getLength(N), attention.takesAnyAddress() ? kValuesUnit : kLongestValues);
  int values =
      llvm::alignTo(llvm::divideCeil(getLength(N), parts), kValuesUnit);

  std::optional<Schedule> best;
  for (const Shape &shape : kShapes) {
    bool isSmallest = shape.waves == 4 && shape.rows == 16;
    int rows = shape.rows * shape.waves;
    double tiles = estimate(attention.getExtent(Batch), kValuesUnit) * parts *
                   llvm::divideCeil(getLength(M), rows);
    if ((!isSmallest &&
         (fewTiles || 2 * getLength(M) <= rows || 2 * tiles <= target.units)) ||
        (shape.keys > 64 && 2 * getLength(Step) <= shape.keys) ||
        (attention.takesAnyAddress() && (!isSmallest || shape.keys > 32)))
      continue;
    bool hasLoaders = shape.copy == CopyKind::Engine;
    Schedule schedule;
    schedule.tile = {rows, values, shape.keys};
    schedule.waves = {shape.waves, 1};
    schedule.copy = shape.copy;
    schedule.loaders = hasLoaders ? Target::kSimdsPerUnit : 0;
    for (int buffers : hasLoaders ? SmallVector{3, 2} : SmallVector{1}) {
      schedule.buffers = buffers;
      std::optional<AttentionTiling> tiling =
          AttentionTiling::get(attention, target, schedule);
      if (!tiling || llvm::any_of(tiling->tilings, [](const ProductTiling &t) {
            return t.hasLanesCopy();
          }))
        continue;
      best = schedule;
      int available = hasLoaders ? AttentionTiling::kRegistersBesideLoaders -
                                       kOtherBesideLoaders
                                 : target.registers.ordinary - kOtherRegisters;
      if (tiling->registers <= available)
        return best;
    }
  }
  return best;
}

/// Into how many parts the keys should be split to fill the GPU, or 0.
static Int countParts(ImplicitLocOpBuilder &b, const Contraction &attention,
                      const Target &target) {
  // Fewer keys do not repay the second launch.
  constexpr int kLeastKeys = 1024, kLeastKeysOfPart = 256;
  Int tiles = max(attention.evaluate(b, attention.countTiles()), 1);
  Int keys = attention.evaluate(b, attention.getExtent(Step));
  Int parts = min(min(2 * target.units / tiles, keys / kLeastKeysOfPart),
                  kMaxKeySplits);
  return select(isAtMost(kLeastKeys, keys) && isAtMost(2 * tiles, target.units),
                parts, 0);
}

LogicalResult tile::scheduleAttention(ContractionOp op, const Target &target) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Contraction whole(op);
  std::optional<Schedule> schedule =
      chooseSchedule(whole, target, /*fewTiles=*/false);
  if (!schedule)
    return op.emitOpError("is attention that fits no kernel of ")
           << target.name;
  whole.schedule = *schedule;
  Int isLeft(b, whole.condition);

  // Few causal rows see few keys.
  if (!whole.isCausal && !whole.isStandby && !whole.takesAnyAddress() &&
      whole.maxima == 0) {
    Contraction split = whole;
    split.schedule =
        chooseSchedule(whole, target, /*fewTiles=*/true).value_or(*schedule);
    Int parts = countParts(b, split, target), isSplit = isLess(0, parts);
    if (Int isTaken = isLeft && isSplit; !isTaken.is(0)) {
      split.addAxis(Split, split.getExpression(b, parts));
      split.schedule.splitK = parts.getConstant();
      split.condition = isTaken.getBool(b);
      split.create(b, op);
    }
    isLeft = isLeft && !isSplit;
  }
  if (!isLeft.is(0)) {
    whole.condition = isLeft.getBool(b);
    whole.create(b, op);
  }
  op.erase();
  return success();
}

//===- AttentionSchedules.cpp - Choosing for attention --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/Candidates.h"
#include "Variants.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

namespace {
/// A wave's queries, the waves, the keys of a step, and how these arrive.
struct Shape {
  int rows, waves, keys;
  CopyKind copy = CopyKind::Registers;
};
} // namespace

/// A multiple of the values that any instruction takes.
constexpr int kValuesUnit = 32;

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

static int64_t getLength(const KernelSpec &attention, AxisKind kind) {
  return std::clamp<int64_t>(
      getConstant(attention.getExtent(kind)).value_or(INT32_MAX), 1, INT32_MAX);
}

namespace {
struct Choice {
  Schedule schedule;
  bool fitsRegisters;
};
} // namespace

/// The first shape that fits the registers, or else the last that there is.
/// Values beyond `mostValues` are shared among workgroups, each of which finds
/// the scores.
static std::optional<Choice> chooseShape(const KernelSpec &attention,
                                         const Target &target, int mostValues,
                                         bool fewTiles) {
  // For addresses, the running statistics, and operands on their way.
  constexpr int kOtherRegisters = 56, kOtherBesideProducers = 32;
  int64_t parts = llvm::divideCeil(getLength(attention, N), mostValues);
  int values = llvm::alignTo(llvm::divideCeil(getLength(attention, N), parts),
                             kValuesUnit);

  std::optional<Choice> best;
  for (const Shape &shape : kShapes) {
    bool isSmallest = shape.waves == 4 && shape.rows == 16;
    int rows = shape.rows * shape.waves;
    double tiles = estimate(attention.getExtent(Batch), kValuesUnit) * parts *
                   llvm::divideCeil(getLength(attention, M), rows);
    if ((!isSmallest && (fewTiles || 2 * getLength(attention, M) <= rows ||
                         2 * tiles <= target.numCUs)) ||
        (shape.keys > 64 && 2 * getLength(attention, Step) <= shape.keys) ||
        (attention.takesAnyAddress() && (!isSmallest || shape.keys > 32)))
      continue;
    bool hasProducers = shape.copy == CopyKind::Engine;
    if (hasProducers && target.countEngineLoaders() == 0)
      continue;
    Schedule schedule;
    schedule.tile = {rows, values, shape.keys};
    schedule.waves = {shape.waves, 1};
    schedule.copy = shape.copy;
    schedule.loaders = hasProducers ? Target::kSimdsPerCU : 0;
    for (int buffers : hasProducers ? SmallVector{3, 2} : SmallVector{1}) {
      schedule.buffers = buffers;
      std::optional<AttentionTiling> tiling =
          AttentionTiling::get(attention, target, schedule);
      if (!tiling || llvm::any_of(tiling->tilings, [](const MatmulTiling &t) {
            return t.hasLanesCopy();
          }))
        continue;
      int available = hasProducers
                          ? AttentionTiling::kRegistersBesideProducers -
                                kOtherBesideProducers
                          : Occupancy(tiling->tilings[1], target).available -
                                kOtherRegisters;
      best = {schedule, tiling->registers <= available};
      if (best->fitsRegisters)
        return best;
    }
  }
  return best;
}

/// For a problem of `fewTiles`, takes the fewest rows.
static std::optional<Schedule> chooseSchedule(const KernelSpec &attention,
                                              const Target &target,
                                              bool fewTiles) {
  constexpr int kUsualValues = 128, kLongestValues = 256;
  int most = attention.takesAnyAddress()           ? kValuesUnit
             : getConstant(attention.getExtent(N)) ? kLongestValues
                                                   : kUsualValues;
  std::optional<Choice> best;
  for (; most >= kValuesUnit && !(best && best->fitsRegisters); most /= 2)
    best = chooseShape(attention, target, most, fewTiles);
  return best ? std::optional(best->schedule) : std::nullopt;
}

/// Into how many parts the keys should be split to fill the GPU, or 0.
static Int countParts(ImplicitLocOpBuilder &b, const KernelSpec &attention,
                      const Target &target) {
  // Fewer keys do not repay the second launch.
  constexpr int kLeastKeys = 1024, kLeastKeysOfPart = 256;
  Int tiles = max(attention.evaluate(b, attention.countTiles()), 1);
  Int keys = attention.evaluate(b, attention.getExtent(Step));
  Int parts = min(min(2 * target.numCUs / tiles, keys / kLeastKeysOfPart),
                  kMaxKeySplits);
  return select(isAtMost(kLeastKeys, keys) &&
                    isAtMost(2 * tiles, target.numCUs),
                parts, 0);
}

LogicalResult kernel::scheduleAttention(KernelOpInterface op,
                                        const Target &target) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  KernelSpec whole(op);
  std::optional<Schedule> schedule =
      chooseSchedule(whole, target, /*fewTiles=*/false);
  if (!schedule)
    return op.emitOpError("is attention that fits no kernel of ")
           << target.name;
  whole.schedule = *schedule;
  Variants variants(op, b);

  // Few causal rows see few keys.
  if (!whole.isCausal && !whole.isFallback && !whole.takesAnyAddress() &&
      whole.maxima.empty()) {
    KernelSpec split = whole;
    split.schedule =
        chooseSchedule(whole, target, /*fewTiles=*/true).value_or(*schedule);
    Int parts = countParts(b, split, target);
    split.addAxis(Split, split.getExpression(b, parts));
    split.schedule.splitK = parts.getConstant();
    variants.add(split, isLess(0, parts));
  }
  variants.add(whole, 1);
  op.erase();
  return success();
}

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

std::optional<Schedule>
tile::chooseAttentionSchedule(const Contraction &attention,
                              const Target &target) {
  // For addresses, the running statistics, and operands on their way.
  constexpr int kOtherRegisters = 56, kOtherBesideLoaders = 32;
  auto getLength = [&](AxisKind kind) {
    return std::clamp<int64_t>(
        getConstant(attention.getExtent(kind)).value_or(INT32_MAX), 1,
        INT32_MAX);
  };
  bool isRare = attention.isFar || attention.alignment == 1;
  // Longer values are shared among workgroups, each of which finds the scores.
  constexpr int kLongestValues = 128, kValuesUnit = 32;
  int64_t parts =
      llvm::divideCeil(getLength(N), isRare ? kValuesUnit : kLongestValues);
  int values =
      llvm::alignTo(llvm::divideCeil(getLength(N), parts), kValuesUnit);

  std::optional<Schedule> best;
  for (const Shape &shape : kShapes) {
    bool isSmallest = shape.waves == 4 && shape.rows == 16;
    int rows = shape.rows * shape.waves;
    double tiles = estimate(attention.getExtent(Batch), kValuesUnit) * parts *
                   llvm::divideCeil(getLength(M), rows);
    if ((!isSmallest &&
         (2 * getLength(M) <= rows || 2 * tiles <= target.units)) ||
        (shape.keys > 64 && 2 * getLength(Step) <= shape.keys) ||
        (isRare && (!isSmallest || shape.keys > 32)))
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

//===- Swizzle.cpp - Shared memory without conflicts ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Wave/IR/SharedLayout.h"

#include <random>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

namespace {
/// The distinct addresses of lanes that shared memory serves together.
struct LaneGroup {
  SmallVector<int, 32> offsets;
  int bankBytes, accessBytes;
};
} // namespace

/// Whether each lane reads the same as its neighbour, or as the lane after
/// that.
static bool readsInPairs(const SharedAccess &access, int waveSize) {
  return llvm::any_of(std::array{1, 2}, [&](int distance) {
    return llvm::all_of(llvm::seq(waveSize), [&](int lane) {
      return access.getPointOfThread(lane) ==
             access.getPointOfThread(lane ^ distance);
    });
  });
}

/// Adds the groups of the first wave's first access. The swizzle is linear, so
/// the other accesses conflict just as much.
static void addGroups(SmallVectorImpl<LaneGroup> &groups, const Target &target,
                      const SharedLayout &shared, const SharedAccess &access,
                      bool isRead) {
  int accessBytes = std::max(access.bytes, 4);
  int bankBytes = 4 * (isRead ? target.shared.banks : 32);
  SmallVector<uint64_t> masks;
  if (isRead && accessBytes == Target::kAccessBytes) {
    for (int half = 0; half < target.waveSize; half += 32)
      for (uint64_t mask : target.shared.wideReadGroups)
        masks.push_back(mask << half);
    if (target.shared.mergesPairs && readsInPairs(access, target.waveSize))
      masks = {masks[0] | masks[1], masks[2] | masks[3]};
  } else {
    int size = std::min(bankBytes / accessBytes, target.waveSize);
    for (int first = 0; first < target.waveSize; first += size)
      masks.push_back(llvm::maskTrailingOnes<uint64_t>(size) << first);
  }

  for (uint64_t mask : masks) {
    LaneGroup group = {{}, bankBytes, accessBytes};
    for (int lane : llvm::seq(target.waveSize)) {
      int offset =
          shared.getPlainOffset(access.getPointOfThread(lane)) & -accessBytes;
      if ((mask >> lane & 1) && !llvm::is_contained(group.offsets, offset))
        group.offsets.push_back(offset);
    }
    groups.push_back(std::move(group));
  }
}

/// The pairs of lanes that meet in a bank.
static int countConflicts(ArrayRef<LaneGroup> groups,
                          const SharedLayout &shared) {
  int conflicts = 0;
  for (const LaneGroup &group : groups) {
    std::array<int, 64> seen = {};
    for (int offset : group.offsets)
      conflicts += seen[shared.applySwizzle(offset) % group.bankBytes /
                        group.accessBytes]++;
  }
  return conflicts;
}

void wave::findSwizzle(SharedLayout &shared, const Target &target,
                       ArrayRef<SharedAccess> reads,
                       const SharedAccess *writes) {
  SmallVector<LaneGroup> groups;
  if (writes)
    addGroups(groups, target, shared, *writes, /*isRead=*/false);
  for (const SharedAccess &read : reads)
    addGroups(groups, target, shared, read, /*isRead=*/true);

  // Only bits that differ within a group matter. Masks on others would cost
  // address registers.
  int varying = 0;
  for (const LaneGroup &group : groups)
    for (int offset : group.offsets)
      varying |= offset ^ group.offsets.front();
  // A mask must keep an offset within the tile.
  int bytes = shared.getBytes();
  int span = std::min(4 * target.shared.banks, bytes & -bytes);
  SmallVector<int> bits;
  for (int bit = llvm::Log2_32(4 * 32); varying >> bit; ++bit)
    if (varying >> bit & 1)
      bits.push_back(bit);
  if (bits.empty() || span <= Target::kAccessBytes)
    return;

  // Improve one mask at a time, from no swizzle and then from random ones.
  constexpr int kStarts = 6;
  std::minstd_rand random; // NOLINT(bugprone-random-generator-seed): repeatable
  SmallVector<int> &swizzle = shared.swizzle;
  swizzle.assign(bits.back() + 1, 0);
  SmallVector<int> best = swizzle;
  int fewest = countConflicts(groups, shared);
  for (int start = 0; start < kStarts && fewest != 0; ++start) {
    int conflicts = countConflicts(groups, shared);
    for (int before = INT_MAX; conflicts != 0 && conflicts < before;) {
      before = conflicts;
      for (int bit : bits) {
        for (int mask = 0; mask < std::min(span, 1 << bit);
             mask += Target::kAccessBytes) {
          int previous = std::exchange(swizzle[bit], mask);
          if (int count = countConflicts(groups, shared); count < conflicts)
            conflicts = count;
          else
            swizzle[bit] = previous;
        }
      }
    }
    if (conflicts < fewest)
      std::tie(fewest, best) = std::pair(conflicts, swizzle);
    for (int bit : bits)
      swizzle[bit] =
          random() % std::min(span, 1 << bit) & -Target::kAccessBytes;
  }
  while (!best.empty() && best.back() == 0)
    best.pop_back();
  swizzle = best;
}

void wave::setPanelSwizzle(SharedLayout &shared) {
  // The number of each 128 bytes is XORed into that of the 16 within a row.
  shared.swizzle.assign(llvm::Log2_32(4 * 32), 0);
  for (int mask = Target::kAccessBytes; mask < shared.getPanelBytes();
       mask *= 2)
    shared.swizzle.push_back(mask);
}

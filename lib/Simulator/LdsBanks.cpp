//===- LdsBanks.cpp - The cost of an LDS access ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "LdsBanks.h"

using namespace ck::sim;

namespace {
struct Grouping {
  unsigned banks;
  /// Groups are runs of this many lanes, unless `halfWave` lists them.
  unsigned run;
  /// The groups of lanes 0 to 31, which lanes 32 to 63 repeat.
  std::array<uint32_t, 4> halfWave = {};
};

struct LoadGrouping {
  LdsBanking banking;
  unsigned dwords;
  Grouping grouping;
};
} // namespace

constexpr Grouping kPairedQuads = {
    32, 0, {0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000}};

/// The measured cases that differ from the rule in `getGrouping`.
constexpr LoadGrouping kLoadGroupings[] = {
    {LdsBanking::Paired32, 4, kPairedQuads},
    {LdsBanking::Paired64, 1, {64, 64}},
    {LdsBanking::Paired64, 2, {64, 32}},
    {LdsBanking::Paired64, 3, kPairedQuads},
    {LdsBanking::Paired64, 4, {64, 0, {0x0ff0f00f, 0xf00f0ff0}}},
};

static Grouping getGrouping(LdsBanking banking, const Access &access) {
  unsigned dwords = (access.width + 3) / 4;
  if (access.kind == AccessKind::Load)
    for (const LoadGrouping &row : kLoadGroupings)
      if (row.banking == banking && row.dwords == dwords)
        return row.grouping;
  return {32, 32 / std::bit_ceil(dwords)};
}

static unsigned getCycles(const Access &access, LaneMask group,
                          unsigned banks) {
  SmallVector<uint32_t, 128> dwords;
  forEachLane(group, [&](unsigned lane) {
    uint32_t address = access.addresses[lane];
    for (uint32_t dword = address / 4; dword * 4 < address + access.width;
         ++dword)
      dwords.push_back(dword);
  });
  llvm::sort(dwords);
  dwords.erase(llvm::unique(dwords), dwords.end());
  std::array<unsigned, 64> demand = {};
  for (uint32_t dword : dwords)
    ++demand[dword % banks];
  return *llvm::max_element(demand);
}

LdsBanks::Cost LdsBanks::computeCost(const Access &access) const {
  Grouping grouping = getGrouping(banking, access);
  Cost cost;
  auto addGroup = [&](LaneMask group) {
    group &= access.lanes;
    if (!group)
      return;
    unsigned cycles = getCycles(access, group, grouping.banks);
    cost.cycles += cycles;
    cost.conflictCycles += cycles - 1;
  };
  for (unsigned lane = 0; grouping.run && lane < kMaxLanes;
       lane += grouping.run)
    addGroup(lowBits(grouping.run) << lane);
  for (LaneMask group : grouping.halfWave) {
    addGroup(group);
    addGroup(group << 32);
  }
  return cost;
}

/// Makes the addresses relative to the first lane's dword, and hashes them.
[[gnu::always_inline]] static inline uint32_t
normalize(const Access &access, Row &__restrict addresses) {
  static constexpr Row kWeights = [] {
    Row weights;
    for (unsigned lane = 0; lane < kMaxLanes; ++lane)
      weights[lane] = scramble(lane) | 1;
    return weights;
  }();
  uint32_t origin = access.addresses[firstLane(access.lanes)] & ~3u;
  uint32_t hash = 0;
  for (unsigned base = 0; base < kMaxLanes && access.lanes >> base;
       base += 32) {
    uint32_t half = access.lanes >> base;
    for (size_t index = 0; index < 32; ++index) {
      size_t lane = base + index;
      uint32_t active = -(half >> uint32_t(index) & 1);
      addresses[lane] = (uint32_t(access.addresses[lane]) - origin) & active;
      hash += (addresses[lane] ^ addresses[lane] >> 5) * kWeights[lane];
    }
  }
  return hash;
}

LdsBanks::Cost LdsBanks::getCost(const Access &access) {
  Pattern pattern = {};
  pattern.lanes = access.lanes;
  pattern.width = access.width;
  pattern.isLoad = access.kind == AccessKind::Load;
  uint64_t hash = Vectorized<normalize>::call(access, pattern.addresses);
  auto &[known, cost] =
      recent[scramble(hash << 8 | pattern.width << 1 | pattern.isLoad) %
             recent.size()];
  if (known != pattern) {
    known = pattern;
    cost = computeCost(access);
  }
  return cost;
}

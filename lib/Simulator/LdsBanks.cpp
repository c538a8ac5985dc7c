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

static unsigned getNumBanks(LdsBanking banking) {
  return banking == LdsBanking::Consecutive64 ? 64 : 32;
}

static Grouping getGrouping(LdsBanking banking, const Access &access) {
  unsigned dwords = (access.width + 3) / 4;
  if (access.kind == AccessKind::Load)
    for (const LoadGrouping &row : kLoadGroupings)
      if (row.banking == banking && row.dwords == dwords)
        return row.grouping;
  unsigned banks = getNumBanks(banking);
  return {banks, banks / std::bit_ceil(dwords)};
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

/// Makes the addresses relative to the first lane's dword.
[[gnu::always_inline]] static inline void normalize(const Access &access,
                                                    Row &__restrict addresses) {
  uint32_t origin = access.addresses[firstLane(access.lanes)] & ~3u;
  access.narrowAddresses(addresses);
  forEachHalf(access.lanes, [&](size_t base, uint32_t half) {
    for (size_t lane = 0; lane < 32; ++lane) {
      uint32_t active = -(half >> uint32_t(lane) & 1);
      addresses[base + lane] = (addresses[base + lane] - origin) & active;
    }
  });
}

uint64_t LdsBanks::Pattern::hash() const {
  static constexpr Row kWeights = [] {
    Row weights;
    for (unsigned lane = 0; lane < kMaxLanes; ++lane)
      weights[lane] = scramble(lane) | 1;
    return weights;
  }();
  uint32_t sum = 0;
  forEachHalf(lanes, [&](size_t base, uint32_t) {
    for (size_t index = 0; index < 32; ++index) {
      size_t lane = base + index;
      sum += (addresses[lane] ^ addresses[lane] >> 5) * kWeights[lane];
    }
  });
  return uint64_t(sum) << 8 | width << 1 | isLoad;
}

bool LdsBanks::Pattern::operator==(const Pattern &other) const {
  if (lanes != other.lanes || width != other.width || isLoad != other.isLoad)
    return false;
  uint32_t differences = 0;
  forEachHalf(lanes, [&](size_t base, uint32_t) {
    for (size_t lane = 0; lane < 32; ++lane)
      differences |= addresses[base + lane] ^ other.addresses[base + lane];
  });
  return !differences;
}

LdsBanks::Cost LdsBanks::lookUp(LdsBanks &banks, const Access &access,
                                unsigned site) {
  constexpr unsigned kMaxPatterns = 256;
  Pattern pattern;
  pattern.lanes = access.lanes;
  pattern.width = access.width;
  pattern.isLoad = access.kind == AccessKind::Load;
  normalize(access, pattern.addresses);
  unsigned &index = banks.bySite[site];
  if (index < banks.known.size() && banks.known[index].first == pattern)
    return banks.known[index].second;

  if (banks.known.size() >= kMaxPatterns) {
    banks.known.clear();
    banks.byHash.clear();
  }
  index = banks.byHash.try_emplace(pattern.hash(), banks.known.size())
              .first->second;
  if (index == banks.known.size())
    banks.known.emplace_back();
  if (banks.known[index].first != pattern)
    banks.known[index] = {pattern, banks.computeCost(access)};
  return banks.known[index].second;
}

LdsBanks::Cost LdsBanks::getDenseCost(unsigned bytes) const {
  return {unsigned(llvm::divideCeil(bytes, 4 * getNumBanks(banking))), 0};
}

LdsBanks::Cost LdsBanks::getCost(const Access &access, unsigned site) {
  if (site >= bySite.size())
    bySite.resize(site + 1);
  return Vectorized<lookUp>::call(*this, access, site);
}

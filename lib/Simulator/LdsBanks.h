//===- LdsBanks.h - The cost of an LDS access -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_LDSBANKS_H
#define CK_SIMULATOR_LDSBANKS_H

#include "Chip.h"
#include "Observer.h"

#include "llvm/ADT/DenseMap.h"

namespace ck::sim {

/// The LDS serves one group of lanes at a time. A group takes as many cycles as
/// the most different dwords that it wants from one bank.
class LdsBanks {
public:
  struct Cost {
    unsigned cycles = 0;
    /// The cycles beyond one for each group.
    unsigned conflictCycles = 0;
  };

  explicit LdsBanks(LdsBanking banking) : banking(banking) {}

  /// `site` is a small number for the instruction.
  Cost getCost(const Access &access, unsigned site);
  /// The tensor DMA is taken to use all banks in each cycle.
  Cost getDenseCost(unsigned bytes) const;

private:
  /// An access, less an offset that moves all lanes to other banks alike.
  struct Pattern {
    /// Only the halves of the wave that take part are set.
    Row addresses;
    LaneMask lanes;
    uint32_t width;
    uint32_t isLoad;

    [[gnu::always_inline]] inline uint64_t hash() const;
    [[gnu::always_inline]] inline bool operator==(const Pattern &other) const;
  };

  [[gnu::always_inline]] static inline Cost
  lookUp(LdsBanks &banks, const Access &access, unsigned site);
  Cost computeCost(const Access &access) const;

  LdsBanking banking;
  /// A loop repeats a few patterns, so their costs are kept.
  std::vector<std::pair<Pattern, Cost>> known;
  /// Indices into `known`: by hash, and for each site that of its latest
  /// access, which the next one tends to share.
  llvm::DenseMap<uint64_t, unsigned> byHash;
  std::vector<unsigned> bySite;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_LDSBANKS_H

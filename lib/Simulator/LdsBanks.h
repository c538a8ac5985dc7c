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

  explicit LdsBanks(LdsBanking banking) : banking(banking), recent(256) {}

  Cost getCost(const Access &access);

private:
  /// An access, less an offset that moves all lanes to other banks alike.
  struct Pattern {
    Row addresses;
    LaneMask lanes;
    uint32_t width;
    uint32_t isLoad;

    bool operator==(const Pattern &) const = default;
  };

  Cost computeCost(const Access &access) const;

  LdsBanking banking;
  /// A loop repeats a few patterns, so their costs are kept.
  std::vector<std::pair<Pattern, Cost>> recent;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_LDSBANKS_H

//===- LdsRaces.h - What the checks of LDS races share ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_CHECKS_LDSRACES_H
#define CK_SIMULATOR_CHECKS_LDSRACES_H

#include "Observer.h"

namespace ck::sim::lds {

enum Use { Load, Store, Atomic, CompareAndSwap, kNumUses };

constexpr std::array<StringRef, kNumUses> kVerbs = {
    "reads", "writes", "atomically updates", "atomically updates"};

inline Use getUse(const Wave &wave, const Access &access) {
  if (access.kind == AccessKind::Atomic)
    return wave.current->comparesAndSwaps ? CompareAndSwap : Atomic;
  return access.kind == AccessKind::Load ? Load : Store;
}

/// A load does not race with a compare-and-swap, which checks what it read.
inline bool canRace(Use a, Use b) {
  return a == Store || b == Store || (a == Load && b == Atomic) ||
         (a == Atomic && b == Load);
}

/// The check for kernels in which a barrier may order only some of the waves.
std::unique_ptr<Observer> createNamedBarrierRaceChecker(Workgroup &group);

} // namespace ck::sim::lds

#endif // CK_SIMULATOR_CHECKS_LDSRACES_H

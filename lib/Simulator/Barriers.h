//===- Barriers.h - A workgroup's barriers ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_BARRIERS_H
#define CK_SIMULATOR_BARRIERS_H

#include "Observer.h"

namespace ck::sim {

constexpr unsigned kMaxNamedBarriers = 16;

/// The barrier of a whole workgroup, and gfx1250's named barriers, each of
/// which counts the signals of some of its waves.
class Barriers {
public:
  /// A number for each time that a named barrier fills. They count from 1.
  using Phase = uint32_t;

  Barriers(Workgroup &group, const std::vector<std::unique_ptr<Wave>> &waves,
           const std::vector<std::unique_ptr<Observer>> &observers)
      : group(group), waves(waves), observers(observers) {}

  void reset();

  /// Returns whether no other wave has signalled yet.
  bool signal(Wave &wave);
  void wait(Wave &wave);
  /// Lets waiting waves pass, once no wave runs. Returns whether any did.
  bool release();

  /// `members` replaces the number of signals that it needs, unless it is 0.
  void initNamed(Wave &wave, unsigned barrier, unsigned members);
  bool signalNamed(Wave &wave, unsigned barrier, unsigned members);
  void joinNamed(Wave &wave, unsigned barrier);
  /// Returns whether no member is left.
  bool leaveNamed(Wave &wave);
  void waitNamed(Wave &wave);

  /// The phase of the wave's latest signal or finished wait, or 0 if that did
  /// nothing.
  Phase getLatestPhase(const Wave &wave) const {
    return members[wave.index].latest;
  }

private:
  struct Named {
    unsigned members = 0;
    unsigned signals = 0;
    Phase phase = 0;
  };
  struct Member {
    unsigned joined = 0;
    /// A phase of that barrier which has ended, and which it has not awaited.
    Phase complete = 0;
    Phase latest = 0;
  };

  /// Returns null where the hardware does nothing.
  Named *find(Wave &wave, unsigned barrier);
  void releaseIfFull(unsigned barrier);
  void pass(Wave &wave, unsigned barrier);

  Workgroup &group;
  const std::vector<std::unique_ptr<Wave>> &waves;
  const std::vector<std::unique_ptr<Observer>> &observers;
  unsigned signals = 0;
  std::array<Named, kMaxNamedBarriers + 1> named;
  std::vector<Member> members;
  Phase phases = 0;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_BARRIERS_H

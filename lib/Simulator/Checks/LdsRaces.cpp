//===- LdsRaces.cpp - LDS accesses that no barrier orders -----------------===//
//
// Part of the ck-mlir project, under the MIT licence. See LICENSE.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// All accesses between two releases of the barrier are concurrent, whatever
// order the waves ran in. So is any access that its wave had not waited for
// when it signalled the barrier, or that it issued after signalling: such an
// access counts on both sides.
//
// Waves that store the same value to an address do not race: compilers emit
// that for replicated data.
//
//===----------------------------------------------------------------------===//

#include "Checks/Checks.h"
#include "Workgroup.h"

#include <deque>

using namespace ck::sim;

namespace {
/// An access that its wave may not have waited for.
struct OpenAccess {
  const Instruction *instruction;
  uint64_t number;
  AccessKind kind;
  unsigned width;
  LaneMask lanes;
  Row addresses;
};

class LdsRaceChecker final : public Observer {
public:
  explicit LdsRaceChecker(Workgroup &group)
      : group(group), numWaves(group.getNumWaves()), states(numWaves),
        modified(llvm::divideCeil(group.launch.getLdsBytes(), 64)) {
    for (std::vector<uint64_t> &set : touched)
      set.resize(modified.size() * numWaves);
  }

  void beginWorkgroup() override;
  void onAccess(Wave &wave, const Access &access) override;
  void onBarrierSignal(Wave &wave) override { dropFinished(wave); }
  void onBarrierRelease() override;

private:
  struct State {
    /// In order of issue, for each queue.
    std::array<std::deque<OpenAccess>, kNumQueues> open;
    /// What `open` held at the latest release, to explain a finding.
    std::vector<OpenAccess> carried;
  };

  /// Returns which of 64 bytes a wave has accessed in this way.
  uint64_t &getTouched(AccessKind kind, unsigned word, unsigned wave) {
    return touched[unsigned(kind)][word * numWaves + wave];
  }
  void mark(AccessKind kind, unsigned word, unsigned wave, uint64_t bytes);
  bool isSuspect(AccessKind kind, unsigned word, unsigned wave, uint64_t bytes);
  void examine(Wave &wave, const Access &access, unsigned lane);
  std::string explain(unsigned wave, AccessKind kind, uint64_t address) const;
  void dropFinished(const Wave &wave);
  void clear();

  Workgroup &group;
  unsigned numWaves;
  std::vector<State> states;
  /// One bit for each byte: by kind of access and wave, and for any change.
  std::array<std::vector<uint64_t>, 3> touched;
  std::vector<uint64_t> modified;
  std::array<bool, 3> anyTouched = {};
};
} // namespace

/// Calls `function` with the index and the bits of each word in a byte range.
template <typename Function>
static void forEachWord(uint32_t address, unsigned size, Function function) {
  uint64_t bits = (uint64_t(1) << size) - 1;
  unsigned shift = address % 64;
  function(address / 64, bits << shift);
  if (shift + size > 64)
    function(address / 64 + 1, bits >> (64 - shift));
}

void LdsRaceChecker::clear() {
  for (auto [set, any] : llvm::zip_equal(touched, anyTouched))
    if (std::exchange(any, false))
      llvm::fill(set, 0);
  llvm::fill(modified, 0);
}

void LdsRaceChecker::beginWorkgroup() {
  clear();
  for (State &state : states) {
    for (std::deque<OpenAccess> &queue : state.open)
      queue.clear();
    state.carried.clear();
  }
}

inline void LdsRaceChecker::mark(AccessKind kind, unsigned word, unsigned wave,
                                 uint64_t bytes) {
  // A wave that reads back its own store is covered by that store's mark.
  if (kind != AccessKind::Load)
    modified[word] |= bytes;
  else if (modified[word] & bytes)
    bytes &= ~getTouched(AccessKind::Store, word, wave);
  getTouched(kind, word, wave) |= bytes;
}

/// A quick test that passes most accesses.
inline bool LdsRaceChecker::isSuspect(AccessKind kind, unsigned word,
                                      unsigned wave, uint64_t bytes) {
  uint64_t others = modified[word];
  if (kind != AccessKind::Load)
    for (unsigned other = 0; other < numWaves; ++other)
      others |= other == wave ? 0 : getTouched(AccessKind::Load, word, other);
  return others & bytes;
}

std::string LdsRaceChecker::explain(unsigned wave, AccessKind kind,
                                    uint64_t address) const {
  for (const OpenAccess &access : states[wave].carried)
    for (unsigned lane = 0; lane < kMaxLanes; ++lane)
      if (access.kind == kind && hasLane(access.lanes, lane) &&
          address - access.addresses[lane] < access.width)
        return "in " + access.instruction->describe() +
               ", which it had not waited for at the barrier";
  return "with no barrier in between";
}

void LdsRaceChecker::examine(Wave &wave, const Access &access, unsigned lane) {
  static constexpr std::array<StringRef, 3> kVerbs = {"reads", "writes",
                                                      "atomically updates"};
  uint32_t start = access.addresses[lane];
  auto findRaces = [&](unsigned word, uint64_t bytes) {
    // The bytes for which another wave's store makes no difference.
    uint64_t agreed = 0;
    if (access.kind == AccessKind::Load)
      agreed = getTouched(AccessKind::Store, word, wave.index);
    if (access.kind == AccessKind::Store) {
      const auto *data =
          reinterpret_cast<const uint8_t *>((*access.data)[lane].data());
      for (uint32_t at = start; at < start + access.width; ++at)
        if (at / 64 == word && group.lds.bytes[at] == data[at - start])
          agreed |= uint64_t(1) << at % 64;
    }
    for (AccessKind kind :
         {AccessKind::Store, AccessKind::Atomic, AccessKind::Load}) {
      if (kind == access.kind && kind != AccessKind::Store)
        continue;
      for (unsigned other = 0; other < numWaves; ++other) {
        uint64_t racing = getTouched(kind, word, other) & bytes &
                          ~(kind == AccessKind::Store ? agreed : 0);
        if (!racing || other == wave.index)
          continue;
        uint64_t address = word * 64 + std::countr_zero(racing);
        group.report(wave, Fault::LdsRace, lane,
                     kVerbs[unsigned(access.kind)] + " LDS that wave " +
                         Twine(other) + " " + kVerbs[unsigned(kind)] + " " +
                         explain(other, kind, address),
                     address);
      }
    }
  };
  forEachWord(start, access.width, findRaces);
}

void LdsRaceChecker::dropFinished(const Wave &wave) {
  for (auto [queue, open] : llvm::enumerate(states[wave.index].open))
    while (!open.empty() && open.front().number <= wave.finished[queue])
      open.pop_front();
}

void LdsRaceChecker::onAccess(Wave &wave, const Access &access) {
  if (access.space != Space::Lds)
    return;
  // After a signal, even a finished access is too late for that barrier.
  if (!wave.signalled)
    dropFinished(wave);
  Queue queue = wave.current->ldsQueue;
  OpenAccess &open =
      states[wave.index].open[queue].emplace_back(OpenAccess{wave.current,
                                                             wave.issued[queue],
                                                             access.kind,
                                                             access.width,
                                                             access.lanes,
                                                             {}});
  anyTouched[unsigned(access.kind)] = true;
  forEachLane(access.lanes, [&](unsigned lane) {
    uint32_t address = open.addresses[lane] = access.addresses[lane];
    forEachWord(address, open.width, [&](unsigned word, uint64_t bytes) {
      if (isSuspect(open.kind, word, wave.index, bytes))
        examine(wave, access, lane);
      mark(open.kind, word, wave.index, bytes);
    });
  });
}

void LdsRaceChecker::onBarrierRelease() {
  clear();
  for (auto [wave, state] : llvm::enumerate(states)) {
    state.carried.clear();
    for (const std::deque<OpenAccess> &open : state.open)
      llvm::append_range(state.carried, open);
    for (const OpenAccess &access : state.carried) {
      anyTouched[unsigned(access.kind)] = true;
      forEachLane(access.lanes, [&](unsigned lane) {
        forEachWord(access.addresses[lane], access.width,
                    [&](unsigned word, uint64_t bytes) {
                      mark(access.kind, word, wave, bytes);
                    });
      });
    }
  }
}

std::unique_ptr<Observer> ck::sim::createLdsRaceChecker(Workgroup &group) {
  if (group.getNumWaves() == 1 || !group.launch.getLdsBytes())
    return nullptr;
  return std::make_unique<LdsRaceChecker>(group);
}

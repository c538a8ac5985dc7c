//===- NamedBarrierRaces.cpp - LDS races under named barriers -------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A named barrier orders only the waves that take part, so each wave has a
// vector clock, which barriers pass on. That is slower than LdsRaces.cpp, whose
// rules apply here too.
//
//===----------------------------------------------------------------------===//

#include "Checks/LdsRaces.h"
#include "Workgroup.h"

using namespace ck::sim;
using namespace ck::sim::lds;

namespace {
/// For each wave, how many operations of each queue are known to have finished.
using Clock = std::vector<Wave::QueueCounts>;

/// A wave's latest access of one kind to a byte. The number 0 means none.
struct Mark {
  uint32_t number : 26;
  Queue queue : 4;
  unsigned use : 2;
};

class NamedBarrierRaceChecker final : public Observer {
public:
  explicit NamedBarrierRaceChecker(Workgroup &group)
      : group(group), numWaves(group.getNumWaves()) {}

  void beginWorkgroup() override;
  void onAccess(Wave &wave, const Access &access) override;
  void onBarrierSignal(Wave &wave, unsigned barrier) override;
  void onBarrierRelease(unsigned barrier) override {
    released[barrier] = signalled[barrier];
  }
  void onBarrierPass(Wave &wave, unsigned barrier) override;

private:
  Workgroup &group;
  unsigned numWaves;
  std::vector<Clock> clocks;
  /// What each barrier's signals have brought so far, and up to its release.
  std::array<Clock, kMaxNamedBarriers + 1> signalled, released;
  /// By byte and wave: the latest load, and the latest change.
  std::vector<std::array<Mark, 2>> marks;
};
} // namespace

static void merge(Clock &into, const Clock &from) {
  for (auto [ours, theirs] : llvm::zip_equal(into, from))
    for (auto [count, other] : llvm::zip_equal(ours, theirs))
      count = std::max(count, other);
}

void NamedBarrierRaceChecker::beginWorkgroup() {
  Clock zero(numWaves);
  clocks.assign(numWaves, zero);
  signalled.fill(zero);
  released.fill(zero);
  marks.assign(group.launch.getLdsBytes() * numWaves, {});
}

void NamedBarrierRaceChecker::onBarrierSignal(Wave &wave, unsigned barrier) {
  clocks[wave.index][wave.index] = wave.finished;
  merge(signalled[barrier], clocks[wave.index]);
}

void NamedBarrierRaceChecker::onBarrierPass(Wave &wave, unsigned barrier) {
  merge(clocks[wave.index], released[barrier]);
}

void NamedBarrierRaceChecker::onAccess(Wave &wave, const Access &access) {
  if (access.space != Space::Lds)
    return;
  Use use = getUse(wave, access);
  Queue queue = wave.current->ldsQueue;
  const Clock &clock = clocks[wave.index];
  forEachLane(access.lanes, [&](unsigned lane) {
    for (unsigned byte = 0; byte < access.width; ++byte) {
      uint64_t address = access.addresses[lane] + byte;
      std::array<Mark, 2> *byWave = &marks[address * numWaves];
      // Waves that store the same value do not race, nor does one of them with
      // the others when it reads that back.
      Mark own = byWave[wave.index][1];
      bool agrees =
          use == Store
              ? group.lds.bytes[address] ==
                    uint8_t((*access.data)[lane][byte / 4] >> byte % 4 * 8)
              : use == Load && own.number > clock[wave.index][own.queue];
      for (unsigned other = 0; other < numWaves; ++other)
        for (Mark mark : byWave[other])
          if (mark.number > clock[other][mark.queue] && other != wave.index &&
              canRace(use, Use(mark.use)) && (!agrees || mark.use != Store))
            group.report(wave, Fault::LdsRace, lane,
                         kVerbs[use] + " LDS that wave " + Twine(other) + " " +
                             kVerbs[mark.use] +
                             " with no barrier that orders the two",
                         address);
      byWave[wave.index][use != Load] = {uint32_t(wave.issued[queue]), queue,
                                         use};
    }
  });
}

std::unique_ptr<Observer> lds::createNamedBarrierRaceChecker(Workgroup &group) {
  return std::make_unique<NamedBarrierRaceChecker>(group);
}

//===- LdsRaces.cpp - LDS accesses that no barrier orders -----------------===//
//
// Part of ck-mlir, under the MIT License.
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

#include "Checks/LdsRaces.h"
#include "Checks/Checks.h"
#include "Workgroup.h"

using namespace ck::sim;
using namespace ck::sim::lds;

namespace {
struct LoggedAccess {
  /// Leaves the addresses unset.
  LoggedAccess() {} // NOLINT(modernize-use-equals-default)

  const Instruction *instruction;
  /// Its place in the instruction's LDS queue.
  uint64_t number;
  Use use;
  unsigned width;
  LaneMask lanes;
  /// Which of at most 64 blocks of the LDS it may touch.
  uint64_t blocks;
  /// It was too late for the latest barrier that was released, and is too late
  /// for the one that its wave has signalled.
  bool isCarried = false;
  bool isLate;
  /// It is among the bits of `touched`.
  bool isMarked = false;
  Row addresses;

  bool isFinished(const Wave &wave) const {
    return number <= wave.finished[instruction->ldsQueue];
  }
};

class LdsRaceChecker final : public Observer {
public:
  explicit LdsRaceChecker(Workgroup &group)
      : group(group), numWaves(group.getNumWaves()), logs(numWaves),
        modified(llvm::divideCeil(group.launch.getLdsBytes(), 64)),
        blockShift(llvm::Log2_64_Ceil(modified.size())) {
    for (std::vector<uint64_t> &set : touched)
      set.resize(modified.size() * numWaves);
  }

  void beginWorkgroup() override;
  void onAccess(Wave &wave, const Access &access) override;
  void onBarrierSignal(Wave &wave, unsigned) override;
  void onBarrierRelease(unsigned) override;

private:
  /// Returns which of 64 bytes a wave has accessed in this way.
  uint64_t &getTouched(Use use, unsigned word, unsigned wave) {
    return touched[use][wave * modified.size() + word];
  }
  void add(unsigned wave, LoggedAccess &access);
  void mark(unsigned wave, LoggedAccess &access);
  void markLoads(uint64_t blocks);
  void check(Wave &wave, const LoggedAccess &access, const LaneData *data);
  void examine(Wave &wave, const LoggedAccess &access, unsigned lane,
               const LaneData *data);
  std::string explain(unsigned wave, Use use, uint64_t address) const;
  void clear();

  Workgroup &group;
  unsigned numWaves;
  /// Each wave's accesses, less some that are marked and finished.
  std::vector<std::vector<LoggedAccess>> logs;

  /// One bit for each byte: by use and wave, and for any change.
  std::array<std::vector<uint64_t>, kNumUses> touched;
  std::vector<uint64_t> modified;

  /// Coarse summaries. Most loads are far from any store, and are then neither
  /// checked nor marked. A block's size is a power of two, so that its edges
  /// tend to be those of a kernel's buffers.
  unsigned blockShift;
  std::array<uint64_t, kNumUses> touchedBlocks = {};
  uint64_t modifiedBlocks = 0;
  uint64_t unmarkedBlocks = 0;
};
} // namespace

/// Calls `function` with the lane, the index and the bits of each word of a
/// byte set that `lanes` touch.
template <typename Function>
static void forEachWord(const LoggedAccess &access, LaneMask lanes,
                        Function function) {
  unsigned width = access.width;
  uint64_t bits = lowBits(width);
  forEachLane(lanes, [&](unsigned lane) {
    unsigned word = access.addresses[lane] / 64;
    unsigned shift = access.addresses[lane] % 64;
    function(lane, word, bits << shift);
    if (shift + width > 64)
      function(lane, word + 1, bits >> (64 - shift));
  });
}

void LdsRaceChecker::clear() {
  for (auto [set, blocks] : llvm::zip_equal(touched, touchedBlocks))
    if (std::exchange(blocks, 0))
      llvm::fill(set, 0);
  if (modifiedBlocks)
    llvm::fill(modified, 0);
  modifiedBlocks = unmarkedBlocks = 0;
}

void LdsRaceChecker::beginWorkgroup() {
  clear();
  for (std::vector<LoggedAccess> &log : logs)
    log.clear();
}

void LdsRaceChecker::mark(unsigned wave, LoggedAccess &access) {
  access.isMarked = true;
  touchedBlocks[access.use] |= access.blocks;
  uint64_t *own = &getTouched(access.use, 0, wave);
  if (access.use == Load) {
    // A wave that reads back its own store is covered by that store's mark.
    const uint64_t *stored = &getTouched(Store, 0, wave);
    return forEachWord(access, access.lanes,
                       [=](unsigned, unsigned word, uint64_t bytes) {
                         own[word] |= bytes & ~stored[word];
                       });
  }
  modifiedBlocks |= access.blocks;
  forEachWord(
      access, access.lanes,
      [own, any = modified.data()](unsigned, unsigned word, uint64_t bytes) {
        own[word] |= bytes;
        any[word] |= bytes;
      });
}

void LdsRaceChecker::markLoads(uint64_t blocks) {
  if (!(blocks & unmarkedBlocks))
    return;
  unmarkedBlocks &= ~blocks;
  for (auto [wave, log] : llvm::enumerate(logs))
    for (LoggedAccess &access : log)
      if (access.use == Load && !access.isMarked && access.blocks & blocks)
        mark(wave, access);
}

void LdsRaceChecker::add(unsigned wave, LoggedAccess &access) {
  if (access.use != Load || access.blocks & modifiedBlocks)
    mark(wave, access);
  else
    unmarkedBlocks |= access.blocks;
}

std::string LdsRaceChecker::explain(unsigned wave, Use use,
                                    uint64_t address) const {
  for (const LoggedAccess &access : logs[wave])
    for (unsigned lane = 0; lane < kMaxLanes; ++lane)
      if (access.isCarried && access.use == use &&
          hasLane(access.lanes, lane) &&
          address - access.addresses[lane] < access.width)
        return "in " + access.instruction->describe() +
               ", which it had not waited for at the barrier";
  return "with no barrier in between";
}

void LdsRaceChecker::examine(Wave &wave, const LoggedAccess &access,
                             unsigned lane, const LaneData *data) {
  uint32_t start = access.addresses[lane];
  auto findRaces = [&](unsigned, unsigned word, uint64_t bytes) {
    // The bytes for which another wave's store makes no difference.
    uint64_t agreed = 0;
    if (access.use == Load)
      agreed = getTouched(Store, word, wave.index);
    if (access.use == Store) {
      const auto *values = reinterpret_cast<const uint8_t *>(&(*data)[lane]);
      for (uint32_t at = start; at < start + access.width; ++at)
        if (at / 64 == word && group.lds.bytes[at] == values[at - start])
          agreed |= uint64_t(1) << at % 64;
    }
    for (Use use : {Store, Atomic, CompareAndSwap, Load}) {
      if (!canRace(access.use, use) || !touchedBlocks[use])
        continue;
      for (unsigned other = 0; other < numWaves; ++other) {
        uint64_t racing =
            getTouched(use, word, other) & bytes & ~(use == Store ? agreed : 0);
        if (!racing || other == wave.index)
          continue;
        if (group.isReported(wave, Fault::LdsRace))
          return;
        uint64_t address = word * 64 + std::countr_zero(racing);
        group.report(wave, Fault::LdsRace, lane,
                     kVerbs[access.use] + " LDS that wave " + Twine(other) +
                         " " + kVerbs[use] + " " + explain(other, use, address),
                     address);
      }
    }
  };
  forEachWord(access, LaneMask(1) << lane, findRaces);
}

void LdsRaceChecker::check(Wave &wave, const LoggedAccess &access,
                           const LaneData *data) {
  LaneMask suspects = 0;
  auto compareWith = [&](const uint64_t *set) {
    forEachWord(access, access.lanes,
                [&](unsigned lane, unsigned word, uint64_t bytes) {
                  suspects |= LaneMask((set[word] & bytes) != 0) << lane;
                });
  };
  if (access.blocks & modifiedBlocks)
    compareWith(modified.data());
  if (access.use != Load) {
    markLoads(access.blocks);
    for (unsigned other = 0; other < numWaves; ++other)
      if (other != wave.index && access.blocks & touchedBlocks[Load])
        compareWith(&getTouched(Load, 0, other));
  }
  forEachLane(suspects,
              [&](unsigned lane) { examine(wave, access, lane, data); });
}

[[gnu::always_inline]] static inline void copyAddresses(const Access &access,
                                                        Row &to) {
  access.narrowAddresses(to);
}

void LdsRaceChecker::onAccess(Wave &wave, const Access &access) {
  constexpr size_t kMaxLogged = 1024;
  if (access.space != Space::Lds || !access.lanes)
    return;
  std::vector<LoggedAccess> &log = logs[wave.index];
  if (log.size() >= kMaxLogged && !wave.signalled) {
    markLoads(~uint64_t(0));
    llvm::erase_if(
        log, [&](const LoggedAccess &old) { return old.isFinished(wave); });
  }
  LoggedAccess &logged = log.emplace_back();
  logged.instruction = wave.current;
  logged.number = wave.issued[wave.current->ldsQueue];
  logged.use = getUse(wave, access);
  logged.width = access.width;
  logged.lanes = access.lanes;
  logged.blocks = lowBits(((access.end - 1) >> blockShift) + 1) &
                  ~lowBits(access.begin >> blockShift);
  logged.isLate = wave.signalled;
  Vectorized<copyAddresses>::call(access, logged.addresses);
  check(wave, logged, access.data);
  add(wave.index, logged);
}

void LdsRaceChecker::onBarrierSignal(Wave &wave, unsigned) {
  for (LoggedAccess &access : logs[wave.index])
    access.isLate = !access.isFinished(wave);
}

void LdsRaceChecker::onBarrierRelease(unsigned) {
  clear();
  for (auto [wave, log] : llvm::enumerate(logs)) {
    llvm::erase_if(log, [](const LoggedAccess &old) { return !old.isLate; });
    for (LoggedAccess &access : log) {
      access.isLate = access.isMarked = false;
      access.isCarried = true;
      add(wave, access);
    }
  }
}

std::unique_ptr<Observer> ck::sim::createLdsRaceChecker(Workgroup &group) {
  if (group.getNumWaves() == 1 || !group.launch.getLdsBytes())
    return nullptr;
  if (group.launch.kernel.program->usesNamedBarriers)
    return createNamedBarrierRaceChecker(group);
  return std::make_unique<LdsRaceChecker>(group);
}

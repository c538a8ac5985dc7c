//===- Waits.cpp - Uses of a load's result before its wait ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Checks/Checks.h"
#include "Workgroup.h"

#include <deque>

using namespace ck::sim;

namespace {
/// One operation's place in its queue.
struct Ticket {
  const Instruction *instruction = nullptr;
  uint64_t number : 56 = 0;
  Queue queue : 8 = NoQueue;

  bool isPending(const Wave &wave) const {
    return number > wave.finished[queue];
  }
};

/// The LDS that a load from global memory is about to fill.
struct LdsFill {
  Ticket ticket;
  uint64_t begin;
  uint64_t end;
};

class WaitChecker final : public Observer {
public:
  explicit WaitChecker(Workgroup &group)
      : states(group.getNumWaves()),
        loadsOverwriteInOrder(
            !group.launch.getChip().isAtLeast(Generation::Gfx12)) {}

  void beginWorkgroup() override;
  bool seesInstructions() const override { return true; }
  bool coverBurst(Wave &wave, const Burst &burst) override;
  void beforeInstruction(Wave &wave) override;
  void onAccess(Wave &wave, const Access &access) override;
  void afterIssue(Wave &wave) override;

private:
  struct State {
    /// The latest load into each half of each register.
    std::array<std::array<Ticket, 2>, kNumRegisters> loads;
    /// False once those loads are known to have finished.
    std::array<bool, kNumRegisters> suspect = {};
    std::deque<LdsFill> fills;

    bool isPending(const Wave &wave, Register reg) {
      if (!suspect[reg])
        return false;
      return suspect[reg] =
                 loads[reg][0].isPending(wave) || loads[reg][1].isPending(wave);
    }
  };

  [[gnu::noinline]] void check(Wave &wave, Register reg, Halves halves,
                               bool isWrite);

  std::vector<State> states;
  bool loadsOverwriteInOrder;
  /// The queue in which the current instruction's result arrives.
  Queue resultQueue = NoQueue;
};
} // namespace

void WaitChecker::beginWorkgroup() {
  for (State &state : states) {
    state.suspect.fill(false);
    state.fills.clear();
  }
}

void WaitChecker::check(Wave &wave, Register reg, Halves halves, bool isWrite) {
  for (auto [half, ticket] : llvm::enumerate(states[wave.index].loads[reg])) {
    if (!ticket.isPending(wave))
      continue;
    bool arrivesLater = isWrite && ticket.queue == resultQueue &&
                        isOrdered(resultQueue) &&
                        (resultQueue != LoadQueue || loadsOverwriteInOrder);
    if (halves >> half & 1 && !arrivesLater)
      wave.group.report(wave, Fault::MissingWait, firstLane(wave.getExec()),
                        (isWrite ? "overwrites " : "reads ") +
                            getRegisterName(reg) + " before a wait covers " +
                            ticket.instruction->describe());
  }
}

bool WaitChecker::coverBurst(Wave &wave, const Burst &burst) {
  State &state = states[wave.index];
  return llvm::none_of(burst.registers, [&](Register reg) {
    return state.isPending(wave, reg);
  });
}

void WaitChecker::beforeInstruction(Wave &wave) {
  State &state = states[wave.index];
  resultQueue = wave.current->queue;
  auto checkAll = [&](ArrayRef<RegisterRange> ranges, bool isWrite) {
    for (RegisterRange range : ranges)
      for (Register reg = range.first; reg < range.end(); ++reg)
        if (state.isPending(wave, reg))
          check(wave, reg, range.halves, isWrite);
  };
  checkAll(wave.current->reads, /*isWrite=*/false);
  checkAll(wave.current->writes, /*isWrite=*/true);
}

void WaitChecker::onAccess(Wave &wave, const Access &access) {
  if (access.space != Space::Lds)
    return;
  resultQueue = wave.current->ldsQueue;
  std::deque<LdsFill> &fills = states[wave.index].fills;
  while (!fills.empty() && !fills.front().ticket.isPending(wave))
    fills.pop_front();

  if (resultQueue == LoadQueue) {
    Ticket ticket{wave.current, wave.issued[LoadQueue], LoadQueue};
    forEachLane(access.lanes, [&](unsigned lane) {
      uint64_t address = access.addresses[lane];
      if (fills.empty() || fills.back().ticket.number != ticket.number ||
          fills.back().end != address)
        fills.push_back({ticket, address, address});
      fills.back().end += access.width;
    });
    return;
  }
  for (const LdsFill &fill : fills) {
    forEachLane(access.lanes, [&](unsigned lane) {
      uint64_t address = access.addresses[lane];
      if (address < fill.end && address + access.width > fill.begin)
        wave.group.report(wave, Fault::MissingWait, lane,
                          "accesses LDS before a wait covers " +
                              fill.ticket.instruction->describe(),
                          address);
    });
  }
}

void WaitChecker::afterIssue(Wave &wave) {
  State &state = states[wave.index];
  Ticket ticket{wave.current, wave.issued[resultQueue], resultQueue};
  for (RegisterRange range : wave.current->writes) {
    for (Register reg = range.first; reg < range.end(); ++reg) {
      if (!std::exchange(state.suspect[reg], true))
        state.loads[reg] = {};
      for (unsigned half = 0; half < 2; ++half)
        if (range.halves >> half & 1)
          state.loads[reg][half] = ticket;
    }
  }
}

std::unique_ptr<Observer> ck::sim::createWaitChecker(Workgroup &group) {
  return std::make_unique<WaitChecker>(group);
}

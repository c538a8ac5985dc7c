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

/// The LDS that an operation is about to use.
struct LdsUse {
  struct Span {
    uint32_t begin;
    uint32_t end;
  };

  Ticket ticket;
  bool isWrite;
  /// The least span that holds all of `spans`.
  Span hull;
  SmallVector<Span, 1> spans;
};

class WaitChecker final : public Observer {
public:
  explicit WaitChecker(Workgroup &group)
      : states(group.getNumWaves()),
        loadsOverwriteInOrder(
            !group.launch.getChip().isAtLeast(Generation::Gfx12)),
        copiesAsynchronously(
            group.launch.kernel.program->copiesAsynchronously) {}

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
    std::array<bool, kNumRegisters + 7> suspect = {};
    /// By queue, those that another queue may overtake.
    std::array<std::deque<LdsUse>, kNumOrderedQueues> ldsUses;
    /// A bit for each queue that has any.
    unsigned ldsQueues = 0;

    /// A quick test of eight registers at once, for which `suspect` is padded.
    bool mayBePending(RegisterRange range) const {
      uint64_t flags = 0;
      memcpy(&flags, &suspect[range.first], sizeof flags);
      return range.count > 8 || flags << (64 - 8 * range.count);
    }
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
  bool copiesAsynchronously;
  /// The queue in which the current instruction's result arrives.
  Queue resultQueue = NoQueue;
};
} // namespace

void WaitChecker::beginWorkgroup() {
  for (State &state : states) {
    state.suspect.fill(false);
    for (std::deque<LdsUse> &uses : state.ldsUses)
      uses.clear();
    state.ldsQueues = 0;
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
      if (state.mayBePending(range))
        for (Register reg = range.first; reg < range.end(); ++reg)
          if (state.isPending(wave, reg))
            check(wave, reg, range.halves, isWrite);
  };
  checkAll(wave.current->reads, /*isWrite=*/false);
  checkAll(wave.current->writes, /*isWrite=*/true);
}

static void checkOverlap(Wave &wave, const Access &access, const LdsUse &use) {
  if (access.begin >= use.hull.end || access.end <= use.hull.begin ||
      (access.kind == AccessKind::Load && !use.isWrite))
    return;
  for (LdsUse::Span span : use.spans) {
    if (access.begin >= span.end || access.end <= span.begin)
      continue;
    forEachLane(access.lanes, [&](unsigned lane) {
      uint64_t address = access.addresses[lane];
      if (address < span.end && address + access.width > span.begin)
        wave.group.report(wave, Fault::MissingWait, lane,
                          "accesses LDS before a wait covers " +
                              use.ticket.instruction->describe(),
                          address);
    });
  }
}

static void addUse(const Wave &wave, const Access &access, Queue queue,
                   std::deque<LdsUse> &uses) {
  if (uses.empty() || uses.back().ticket.number != wave.issued[queue])
    uses.push_back({{wave.current, wave.issued[queue], queue},
                    access.kind != AccessKind::Load,
                    {access.begin, access.end},
                    {}});
  LdsUse &use = uses.back();
  use.hull = {std::min(use.hull.begin, access.begin),
              std::max(use.hull.end, access.end)};
  forEachLane(access.lanes, [&](unsigned lane) {
    uint32_t address = access.addresses[lane];
    if (use.spans.empty() || use.spans.back().end != address)
      use.spans.push_back({address, address});
    use.spans.back().end += access.width;
  });
}

void WaitChecker::onAccess(Wave &wave, const Access &access) {
  if (access.space != Space::Lds)
    return;
  Queue own = resultQueue = wave.current->ldsQueue;
  State &state = states[wave.index];
  forEachLane(state.ldsQueues, [&](unsigned queue) {
    std::deque<LdsUse> &uses = state.ldsUses[queue];
    while (!uses.empty() && !uses.front().ticket.isPending(wave))
      uses.pop_front();
    state.ldsQueues &= ~(uses.empty() << queue);
    // Asynchronous loads are counted in order, but may reach LDS in any.
    if (queue != own || own == AsyncLoadQueue)
      for (const LdsUse &use : uses)
        checkOverlap(wave, access, use);
  });
  if (own == LdsQueue ? copiesAsynchronously && access.kind != AccessKind::Load
                      : isOrdered(own)) {
    addUse(wave, access, own, state.ldsUses[own]);
    state.ldsQueues |= 1 << own;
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

//===- Barriers.cpp - A workgroup's barriers ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Barriers.h"
#include "Workgroup.h"

using namespace ck::sim;

void Barriers::reset() {
  signals = phases = 0;
  named = {};
  members.assign(waves.size(), {});
}

void Barriers::pass(Wave &wave, unsigned barrier) {
  wave.state = Wave::Running;
  if (barrier) {
    Member &member = members[wave.index];
    member.latest = std::exchange(member.complete, 0);
  } else {
    wave.signalled = wave.isReleased = false;
  }
  for (const std::unique_ptr<Observer> &observer : observers)
    observer->onBarrierPass(wave, barrier);
}

//===----------------------------------------------------------------------===//
// The workgroup's barrier
//===----------------------------------------------------------------------===//

bool Barriers::signal(Wave &wave) {
  if (std::exchange(wave.signalled, true)) {
    group.abort(wave, Fault::BarrierMismatch,
                "signals the barrier again before it has waited for it");
    return false;
  }
  for (const std::unique_ptr<Observer> &observer : observers)
    observer->onBarrierSignal(wave, 0);
  return !signals++;
}

void Barriers::wait(Wave &wave) {
  if (!wave.signalled)
    return group.abort(wave, Fault::BarrierMismatch,
                       "waits for a barrier that it has not signalled");
  if (wave.isReleased)
    return pass(wave, 0);
  wave.state = Wave::AtBarrier;
}

bool Barriers::release() {
  Wave *waiting = nullptr, *ended = nullptr, *stuck = nullptr;
  bool isFull = true;
  for (const std::unique_ptr<Wave> &wave : llvm::reverse(waves)) {
    (wave->state == Wave::AtBarrier ? waiting
     : wave->state == Wave::Ended   ? ended
                                    : stuck) = wave.get();
    isFull &=
        wave->state == Wave::Ended || (wave->signalled && !wave->isReleased);
  }
  // A driver ends waves early when it has seen enough, and leaves these stuck.
  if (stuck && !(waiting && isFull) && group.isCutShort())
    return false;
  if (stuck && !(waiting && isFull)) {
    unsigned barrier = members[stuck->index].joined;
    group.abort(*stuck, Fault::BarrierMismatch,
                "waits for ever for named barrier " + Twine(barrier) +
                    ", which has " + Twine(named[barrier].signals) + " of " +
                    Twine(named[barrier].members) + " signals");
    return false;
  }
  if (!waiting)
    return false;
  if (ended && group.isChecked())
    group.report(*waiting, Fault::BarrierMismatch,
                 firstLane(waiting->getExec()),
                 "waits for wave " + Twine(ended->index) +
                     ", which ended without reaching the barrier");
  signals = 0;
  for (const std::unique_ptr<Observer> &observer : observers)
    observer->onBarrierRelease(0);
  for (const std::unique_ptr<Wave> &wave : waves) {
    wave->isReleased = true;
    if (wave->state == Wave::AtBarrier)
      pass(*wave, 0);
  }
  return true;
}

//===----------------------------------------------------------------------===//
// Named barriers
//===----------------------------------------------------------------------===//

Barriers::Named *Barriers::find(Wave &wave, unsigned barrier) {
  if (!barrier || waves.size() == 1)
    return nullptr;
  unsigned allocated = std::min(
      kMaxNamedBarriers,
      4 * getField(group.launch.kernel.descriptor.compute_pgm_rsrc3,
                   llvm::amdhsa::COMPUTE_PGM_RSRC3_GFX125_NAMED_BAR_CNT));
  if (barrier <= allocated)
    return &named[barrier];
  group.abort(wave, Fault::BarrierMismatch,
              "uses named barrier " + Twine(barrier) +
                  ", but the kernel descriptor allocates " + Twine(allocated));
  return nullptr;
}

void Barriers::releaseIfFull(unsigned barrier) {
  Named &state = named[barrier];
  if (!state.signals || state.signals != state.members)
    return;
  state.signals = 0;
  for (const std::unique_ptr<Observer> &observer : observers)
    observer->onBarrierRelease(barrier);
  for (auto [wave, member] : llvm::zip_equal(waves, members)) {
    if (member.joined != barrier)
      continue;
    member.complete = state.phase;
    if (wave->state == Wave::AtNamedBarrier)
      pass(*wave, barrier);
  }
}

void Barriers::initNamed(Wave &wave, unsigned barrier, unsigned count) {
  if (Named *state = find(wave, barrier))
    *state = {count ? count : state->members};
}

bool Barriers::signalNamed(Wave &wave, unsigned barrier, unsigned count) {
  members[wave.index].latest = 0;
  Named *state = find(wave, barrier);
  if (!state)
    return false;
  if (count)
    state->members = count;
  bool isFirst = !state->signals++;
  if (isFirst)
    state->phase = ++phases;
  members[wave.index].latest = state->phase;
  for (const std::unique_ptr<Observer> &observer : observers)
    observer->onBarrierSignal(wave, barrier);
  releaseIfFull(barrier);
  return isFirst;
}

void Barriers::joinNamed(Wave &wave, unsigned barrier) {
  if (find(wave, barrier))
    members[wave.index].joined = barrier;
}

bool Barriers::leaveNamed(Wave &wave) {
  unsigned barrier = std::exchange(members[wave.index].joined, 0);
  if (!barrier)
    return false;
  bool isLast = !--named[barrier].members;
  releaseIfFull(barrier);
  return isLast;
}

void Barriers::waitNamed(Wave &wave) {
  Member &member = members[wave.index];
  member.latest = 0;
  if (member.joined && member.complete)
    pass(wave, member.joined);
  else if (member.joined)
    wave.state = Wave::AtNamedBarrier;
  else if (waves.size() > 1 && group.isChecked())
    group.report(wave, Fault::BarrierMismatch, firstLane(wave.getExec()),
                 "waits for a named barrier without having joined one");
}

//===- Workgroup.cpp - Running one workgroup ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Workgroup.h"
#include "Checks/Checks.h"
#include "Checks/Definedness.h"
#include "Checks/Hazards.h"
#include "KernelStart.h"

using namespace ck::sim;

/// How long a wave runs before the others get a turn, in case it polls LDS.
constexpr unsigned kTimeSlice = 1 << 14;
constexpr unsigned kMaxFindingsOfAKind = 4;

Workgroup::Workgroup(const Launch &launch, WaveDriver *driver)
    : launch(launch), barriers(*this, waves, observers), driver(driver) {
  unsigned waveSize = launch.kernel.waveSize;
  while (waves.size() * waveSize < launch.getWorkItems()) {
    waves.push_back(std::make_unique<Wave>(*this, waves.size(), waveSize));
    if (isChecked())
      waves.back()->undefined = std::make_unique_for_overwrite<UndefinedBits>();
  }
  if (!driver) {
    observers.push_back(createCounter(launch, result.counters));
    burstExecutions.resize(launch.kernel.program->instructions.size());
  }
  if (isChecked()) {
    observers.push_back(createRegisterCountChecker(launch));
    observers.push_back(createHazardReporter(*launch.kernel.hazards));
    observers.push_back(createWaitChecker(*this));
    observers.push_back(createLdsRaceChecker(*this));
    observers.push_back(createFootprintRecorder(launch, result.footprint));
    llvm::erase(observers, nullptr);
    definedness = std::make_unique<DefinednessChecker>();
  }
  assert(observers.size() <= kMaxObservers && "notify would miss an observer");
  for (const std::unique_ptr<Observer> &observer : observers)
    if (observer->seesInstructions())
      instructionObservers.push_back(observer.get());
}

Workgroup::~Workgroup() = default;

bool Workgroup::isReported(const Wave &wave, Fault fault) const {
  unsigned alike = 0;
  return speculating || llvm::any_of(result.findings, [&](const Finding &old) {
           return old.fault == fault && (old.instruction == wave.current ||
                                         ++alike == kMaxFindingsOfAKind);
         });
}

void Workgroup::report(const Wave &wave, Fault fault, unsigned lane,
                       const Twine &message, std::optional<uint64_t> address) {
  if (isReported(wave, fault))
    return;
  // A race explains the garbage that its loser saw, so it is listed first.
  auto place = llvm::find_if(result.findings, [&](const Finding &old) {
    return fault == Fault::LdsRace && old.fault == Fault::Uninitialized;
  });
  result.findings.insert(place, {fault, id, wave.index, lane, address,
                                 wave.current, message.str()});
}

void Workgroup::abort(const Wave &wave, Fault fault, const Twine &message) {
  report(wave, fault, firstLane(wave.getExec()), message);
  aborted |= !speculating;
}

void Workgroup::orderAtomics() {
  if (!std::exchange(atomicsOrdered, true))
    order->waitForEarlierWorkgroups();
}

void Workgroup::switchAllocation(uint64_t address) {
  recent = launch.memory.find(address);
  // The load that starts a compare-and-swap loop must be ordered too.
  if (recent && !recent->readOnly && launch.kernel.program->comparesAndSwaps)
    orderAtomics();
}

static void issue(Wave &wave, Queue queue) {
  // The hardware stalls rather than let a counter overflow, and LLVM relies on
  // that. Counters have six bits, but gfx9's for LDS has four.
  bool isShort = queue == LdsQueue &&
                 !wave.group.launch.getChip().isAtLeast(Generation::Gfx10);
  ++wave.issued[queue];
  wave.wait(queue, isShort ? 15 : 63);
}

/// Adds the executions of each burst to those of its instructions.
void Workgroup::countBursts() {
  for (auto [first, executions] : llvm::enumerate(burstExecutions)) {
    if (!executions)
      continue;
    unsigned size = launch.kernel.program->instructions[first].burst->size;
    for (size_t index = first; index < first + size; ++index)
      result.counters.sites[index].executions += executions;
    executions = 0;
  }
}

inline void Workgroup::interpret(Wave &wave) {
  ++wave.instructionsRun;
  ++result.counters.sites[launch.kernel.program->getIndex(*wave.next)]
        .executions;
  wave.current = wave.next++;
  if (launch.kernel.program->indexesRegisters && wave.current->applyIndex)
    wave.current = &wave.current->applyIndex(wave);
  const Instruction &instruction = *wave.current;
  // A wait leaves nothing to check.
  if (instruction.kind == InstructionClass::Wait)
    return instruction.execute(wave);
  if (instruction.queue != NoQueue) {
    issue(wave, instruction.queue);
    if (instruction.ldsQueue != NoQueue &&
        instruction.ldsQueue != instruction.queue)
      issue(wave, instruction.ldsQueue);
  }
  for (Observer *observer : instructionObservers)
    observer->beforeInstruction(wave);
  if (definedness)
    definedness->execute(wave);
  else
    instruction.execute(wave);
  if (instruction.queue != NoQueue)
    for (Observer *observer : instructionObservers)
      observer->afterIssue(wave);
}

inline void Workgroup::interpret(Wave &wave, const Burst &burst) {
  SmallVector<Observer *, 4> watching;
  for (Observer *observer : instructionObservers)
    if (!observer->coverBurst(wave, burst))
      watching.push_back(observer);
  bool isDefined = !definedness || DefinednessChecker::coversBurst(wave, burst);

  wave.instructionsRun += burst.size;
  ++burstExecutions[launch.kernel.program->getIndex(*wave.next)];
  if (isDefined && watching.empty()) {
    // No instruction of a burst looks at `next`, but a finding needs `current`.
    for (const Instruction &instruction : ArrayRef(wave.next, burst.size)) {
      wave.current = &instruction;
      instruction.execute(wave);
    }
    wave.next += burst.size;
    return;
  }
  for (const Instruction &instruction : ArrayRef(wave.next, burst.size)) {
    wave.current = &instruction;
    wave.next = &instruction + 1;
    for (Observer *observer : watching)
      observer->beforeInstruction(wave);
    if (isDefined)
      instruction.execute(wave);
    else
      definedness->execute(wave);
  }
}

void Workgroup::resume(Wave &wave) {
  uint64_t limit = launch.options.instructionLimit;
  for (unsigned steps = kTimeSlice;
       steps && wave.state == Wave::Running && !aborted; --steps) {
    if (wave.instructionsRun >= limit) {
      wave.current = wave.next;
      return abort(wave, Fault::EndlessKernel,
                   "is still running after " + Twine(limit) + " instructions");
    }
    const Burst *burst = wave.next->burst.get();
    if (driver) {
      driver->advance(wave);
    } else if (burst && burst->size <= steps &&
               burst->size <= limit - wave.instructionsRun) {
      interpret(wave, *burst);
      steps -= burst->size - 1;
    } else {
      interpret(wave);
    }
  }
}

WorkgroupResult Workgroup::run(Dim3 newId, GridOrder &newOrder) {
  id = newId;
  order = &newOrder;
  atomicsOrdered = aborted = false;
  recent = nullptr;
  barriers.reset();
  lds.reset(launch.getLdsBytes(), isChecked());
  for (const std::unique_ptr<Wave> &wave : waves)
    startWave(*wave, launch, id);
  for (const std::unique_ptr<Observer> &observer : observers)
    observer->beginWorkgroup();

  while (!aborted && !order->isCancelled()) {
    for (const std::unique_ptr<Wave> &wave : waves)
      resume(*wave);
    // A named barrier may have woken a wave that has had its turn.
    bool anyRunning =
        llvm::any_of(waves, [](const std::unique_ptr<Wave> &wave) {
          return wave->state == Wave::Running;
        });
    if (!anyRunning && !aborted && !barriers.release())
      break;
  }

  countBursts();
  result.counters.workgroups = 1;
  result.counters.waves = waves.size();
  return std::exchange(result, {});
}

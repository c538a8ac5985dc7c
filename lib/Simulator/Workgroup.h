//===- Workgroup.h - Running one workgroup ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_WORKGROUP_H
#define CK_SIMULATOR_WORKGROUP_H

#include "Barriers.h"
#include "Checks/GlobalRaces.h"
#include "Launch.h"
#include "Observer.h"

namespace ck::sim {

class DefinednessChecker;

/// A workgroup's place among the others.
class GridOrder {
public:
  virtual ~GridOrder() = default;
  /// Whether an earlier workgroup, or the host, has ended the launch.
  virtual bool isCancelled() const = 0;
  virtual void waitForEarlierWorkgroups() = 0;
};

/// Runs waves in place of the interpreter, for a run that needs no results.
class WaveDriver {
public:
  virtual ~WaveDriver() = default;
  /// Runs `wave` up to and including the next instruction that must be run.
  virtual void advance(Wave &wave) = 0;
  /// Whether it has ended a wave of this workgroup before its end.
  virtual bool isCutShort() const = 0;
};

struct WorkgroupResult {
  std::vector<Finding> findings;
  Counters counters;
  Footprint footprint;
};

/// The waves and the LDS with which one thread runs workgroup after workgroup.
class Workgroup {
public:
  /// With a driver, nothing is checked or counted, and global memory is left as
  /// it is.
  explicit Workgroup(const Launch &launch, WaveDriver *driver = nullptr);
  ~Workgroup();

  WorkgroupResult run(Dim3 id, GridOrder &order);

  /// Records a finding against `wave.current`, once for each kind of fault.
  void report(const Wave &wave, Fault fault, unsigned lane,
              const Twine &message, std::optional<uint64_t> address = {});
  /// Whether `report` would add nothing.
  bool isReported(const Wave &wave, Fault fault) const;
  /// Records a finding after which the workgroup cannot go on.
  void abort(const Wave &wave, Fault fault, const Twine &message);

  void notify(Wave &wave, const Access &access) {
    // Unrolled, each call has one target, which the host can predict.
#pragma GCC unroll kMaxObservers
    for (unsigned index = 0; index < kMaxObservers; ++index)
      if (index < observers.size())
        observers[index]->onAccess(wave, access);
  }
  void notifyScalarLoad(Wave &wave, uint64_t address, unsigned size) {
    for (const std::unique_ptr<Observer> &observer : observers)
      observer->onScalarLoad(wave, address, size);
  }
  /// Makes this workgroup's atomics follow those of all earlier ones, so that
  /// float sums come out the same in every run.
  void orderAtomics();

  /// Returns the allocation that holds all these bytes, or null.
  Allocation *findAllocation(uint64_t address, uint64_t size) {
    if (!recent || !recent->contains(address, 1))
      switchAllocation(address);
    return recent && recent->contains(address, size) ? recent : nullptr;
  }

  bool isChecked() const { return launch.options.checks && !driver; }
  bool writesGlobalMemory() const { return !driver; }
  bool isCutShort() const { return driver && driver->isCutShort(); }
  unsigned getNumWaves() const { return waves.size(); }
  /// Its number among the workgroups of its cluster.
  unsigned getClusterRank() const {
    Dim3 size = launch.cluster.value_or(Dim3{1, 1, 1});
    return id[0] % size[0] +
           size[0] * (id[1] % size[1] + size[1] * (id[2] % size[2]));
  }

  const Launch &launch;
  LocalMemory lds;
  Barriers barriers;
  /// Set while an instruction runs on made-up values, which must have no
  /// effect outside the wave's registers.
  bool speculating = false;

private:
  static constexpr unsigned kMaxObservers = 6;

  void countBursts();
  void switchAllocation(uint64_t address);
  void resume(Wave &wave);
  [[gnu::always_inline]] inline void interpret(Wave &wave);
  void interpret(Wave &wave, const Burst &burst);

  WaveDriver *driver;
  std::vector<std::unique_ptr<Wave>> waves;
  std::vector<std::unique_ptr<Observer>> observers;
  SmallVector<Observer *, 4> instructionObservers;
  /// Null if checks are off.
  std::unique_ptr<DefinednessChecker> definedness;
  Allocation *recent = nullptr;
  /// By the index of a burst's first instruction.
  std::vector<uint64_t> burstExecutions;

  Dim3 id = {};
  GridOrder *order = nullptr;
  bool atomicsOrdered = false;
  bool aborted = false;
  WorkgroupResult result;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_WORKGROUP_H

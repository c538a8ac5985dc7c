//===- Observer.h - The events of a running workgroup -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Checks and counters are observers. Instructions know nothing of them.
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_OBSERVER_H
#define CK_SIMULATOR_OBSERVER_H

#include "Wave.h"

namespace ck::sim {

class Allocation;

enum class Space { Global, Lds, Scratch };
enum class AccessKind : uint8_t { Load, Store, Atomic };

/// Up to 16 bytes for each lane.
using LaneData = std::array<std::array<uint32_t, 4>, kMaxLanes>;

/// One access to memory by the lanes of a wave.
struct Access {
  Access(Space space, AccessKind kind, unsigned width, LaneMask lanes)
      : space(space), kind(kind), width(width), lanes(lanes) {
    sizes.fill(width);
  }

  /// Copies the addresses of an access to LDS or scratch, which fit in 32 bits.
  /// Only the halves of the wave that take part are set.
  [[gnu::always_inline]] void narrowAddresses(Row &__restrict to) const {
    forEachHalf(lanes, [&](size_t base, uint32_t) {
      for (size_t lane = 0; lane < 32; ++lane)
        to[base + lane] = addresses[base + lane];
    });
  }

  Space space;
  AccessKind kind;
  /// The bytes that the instruction moves for each lane.
  unsigned width;
  /// The lanes that reach memory.
  LaneMask lanes;
  /// The lanes whose size is less than `width`.
  LaneMask clippedLanes = 0;
  /// Less than `width` where a buffer's range check cuts a lane's access short.
  std::array<uint8_t, kMaxLanes> sizes;
  alignas(32) std::array<uint64_t, kMaxLanes> addresses;
  /// For LDS and scratch, the range that holds all of the access.
  uint32_t begin = 0;
  uint32_t end = 0;
  /// The allocation of global memory that holds all of it, if one does and no
  /// lane is clipped.
  const Allocation *allocation = nullptr;
  /// The workgroups of a cluster that a multicast load serves at once.
  unsigned sharers = 1;
  /// What a store writes.
  const LaneData *data = nullptr;
};

class Observer {
public:
  virtual ~Observer() = default;

  virtual void beginWorkgroup() {}
  /// Whether the next three functions are called, which costs time.
  virtual bool seesInstructions() const { return false; }
  /// Called before the burst at `wave.next`. Returns true to be spared the
  /// calls for each of its instructions.
  virtual bool coverBurst(Wave &wave, const Burst &burst) { return false; }
  /// Called before `wave.current` takes effect, unless it is a wait.
  virtual void beforeInstruction(Wave &wave) {}
  /// Called after `wave.current` has taken effect, if it joined a queue.
  virtual void afterIssue(Wave &wave) {}
  /// Called before an access takes effect. All its lanes are within bounds.
  virtual void onAccess(Wave &wave, const Access &access) {}
  /// Called for a scalar load of global memory that is not read-only.
  virtual void onScalarLoad(Wave &wave, uint64_t address, unsigned size) {}
  /// `barrier` is the number of a named barrier, or 0 for the workgroup's.
  virtual void onBarrierSignal(Wave &wave, unsigned barrier) {}
  /// Called when all its members have signalled, before any wave passes.
  virtual void onBarrierRelease(unsigned barrier) {}
  virtual void onBarrierPass(Wave &wave, unsigned barrier) {}
};

} // namespace ck::sim

#endif // CK_SIMULATOR_OBSERVER_H

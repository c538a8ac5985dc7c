//===- Wave.h - The state of one wave ---------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_WAVE_H
#define CK_SIMULATOR_WAVE_H

#include "Instruction.h"

#include <memory>

namespace ck::sim {

class Workgroup;

/// Fields of the MODE register.
enum ModeBits : uint32_t {
  RoundF32 = 3,
  RoundF16F64 = 3 << 2,
  KeepF32InputDenormals = 1 << 4,
  KeepF32OutputDenormals = 1 << 5,
  KeepF16F64InputDenormals = 1 << 6,
  KeepF16F64OutputDenormals = 1 << 7,
  KeepAllDenormals = 0xf << 4,
  Dx10Clamp = 1 << 8,
  IeeeMode = 1 << 9,
  VgprMsbs = 0xff << 12,
  SaturateNarrowFloats = 1 << 23,
};

/// A value for every register of a wave.
struct RegisterFile {
  Row &operator[](Register reg) { return vectors[reg - kFirstVgpr]; }
  const Row &operator[](Register reg) const {
    return vectors[reg - kFirstVgpr];
  }

  /// Reads or writes one or two scalar registers as a number.
  uint64_t get(RegisterRange range) const {
    uint64_t high = range.count > 1 ? scalars[range.first + 1] : 0;
    return scalars[range.first] | high << 32;
  }
  void set(RegisterRange range, uint64_t value) {
    scalars[range.first] = value;
    if (range.count > 1)
      scalars[range.first + 1] = value >> 32;
  }

  /// Sets every bit of the registers that `program` can reach.
  void fillWithOnes(const Program &program);

  alignas(64) std::array<Row, kNumRegisters - kFirstVgpr> vectors;
  std::array<uint32_t, kFirstVgpr> scalars;
};

/// Which bits of a wave's registers depend on storage that nothing wrote.
class UndefinedBits {
public:
  /// Makes everything undefined.
  void reset(const Program &program);

  /// Returns the lanes in which `range` has undefined bits. For a scalar, that
  /// is all or none.
  LaneMask getLanes(RegisterRange range) const {
    using Both [[gnu::vector_size(16)]] = LaneMask;
    Both any = {};
#pragma GCC unroll 1
    for (size_t reg = range.first; reg < range.end(); ++reg)
      any |= __builtin_bit_cast(Both, lanes[reg]);
    return (range.halves & LowHalf ? any[0] : 0) |
           (range.halves & HighHalf ? any[1] : 0);
  }

  void define(RegisterRange range, LaneMask active = ~LaneMask(0)) {
    if (getLanes(range) & active)
      clear(range, active);
  }

  /// Must follow any direct change to the `bits` of `reg`. `origin` is the
  /// instruction that first read the storage that they depend on.
  void update(Register reg, const Instruction *origin);
  const Instruction *getOrigin(Register reg) const { return origins[reg]; }

  RegisterFile bits;

private:
  void clear(RegisterRange range, LaneMask active);

  /// A summary of `bits` for each half, which keeps the common case quick.
  std::array<std::array<LaneMask, 2>, kNumRegisters> lanes;
  std::array<const Instruction *, kNumRegisters> origins;
};

/// LDS or scratch.
class LocalMemory {
public:
  /// Fills the memory with ones, which are a NaN in every float format.
  void reset(size_t size, bool trackUndefined) {
    bytes.assign(size, 0xff);
    undefined.assign(trackUndefined ? size : 0, 0xff);
    definedPrefix = 0;
  }

  /// A quick test that may miss: whether all bytes before `end` are defined.
  bool isKnownDefined(size_t end) {
    if (end > definedPrefix)
      extendDefinedPrefix();
    return end <= definedPrefix;
  }
  /// Must follow any change that sets bits of `undefined`.
  void mayBeUndefinedFrom(size_t offset) {
    definedPrefix = std::min(definedPrefix, offset);
  }

  std::vector<uint8_t> bytes;
  std::vector<uint8_t> undefined;

private:
  void extendDefinedPrefix();

  size_t definedPrefix = 0;
};

/// A wave can be suspended after any instruction.
struct Wave {
  enum State { Running, AtBarrier, AtNamedBarrier, Ended };
  /// How many operations of each queue have happened.
  using QueueCounts = std::array<uint64_t, kNumQueues>;

  Wave(Workgroup &group, unsigned index, unsigned size)
      : group(group), index(index), size(size) {}

  /// Returns the one or two registers that make a lane mask.
  RegisterRange getMaskRange(Register first) const {
    return {first, size / 32};
  }
  LaneMask getAllLanes() const { return lowBits(size); }
  LaneMask getExec() const { return registers.get(getMaskRange(kExec)); }
  bool isFullyActive() const {
    return (registers.scalars[kExec] &
            registers.scalars[kExec + (size > 32)]) == ~0u;
  }
  uint32_t getMode() const { return registers.scalars[kMode]; }

  /// Proceeds once at most `count` operations of `queue` are unfinished.
  void wait(Queue queue, uint64_t count) {
    if (issued[queue] - finished[queue] > count && (isOrdered(queue) || !count))
      finished[queue] = issued[queue] - count;
  }

  RegisterFile registers;
  Workgroup &group;
  const unsigned index;
  const unsigned size;

  State state = Ended;
  /// It has signalled the workgroup's barrier, and not yet passed it.
  bool signalled = false;
  /// That barrier was released before the wave came to wait for it.
  bool isReleased = false;
  const Instruction *current = nullptr;
  const Instruction *next = nullptr;
  uint64_t instructionsRun = 0;

  /// Every operation takes effect as it is issued. `finished` is what the wave
  /// may rely on, given its waits.
  QueueCounts issued = {};
  QueueCounts finished = {};

  /// Null if checks are off.
  std::unique_ptr<UndefinedBits> undefined;
  /// The private memory of each lane in turn.
  LocalMemory scratch;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_WAVE_H

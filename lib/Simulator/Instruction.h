//===- Instruction.h - Decoded instructions ---------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_INSTRUCTION_H
#define CK_SIMULATOR_INSTRUCTION_H

#include "Support.h"

#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace ck::sim {

struct Access;
struct Kernel;
struct Wave;

/// Names any 32-bit register of a wave. SGPRs count from 0.
using Register = unsigned;

constexpr unsigned kNumSgprs = 106;
constexpr Register kVcc = 106;
constexpr Register kFirstTtmp = 108;
constexpr Register kM0 = 124;
constexpr Register kMode = 125;
constexpr Register kExec = 126;
constexpr Register kScc = 128;
constexpr Register kFlatScratch = 130;
constexpr Register kXnackMask = 132;
/// Receives what is written to `null`.
constexpr Register kDiscard = 134;
constexpr Register kFirstVgpr = 136;
constexpr Register kFirstAgpr = kFirstVgpr + 1024;
constexpr unsigned kNumRegisters = kFirstAgpr + 256;

constexpr bool isVector(Register reg) { return reg >= kFirstVgpr; }
std::string getRegisterName(Register reg);

/// The 16-bit halves of a register, as bits.
enum Halves : uint8_t { LowHalf = 1, HighHalf = 2, BothHalves = 3 };

constexpr uint32_t getBits(Halves halves) {
  return (halves & LowHalf ? 0xffff : 0) | (halves & HighHalf ? 0xffff0000 : 0);
}

struct RegisterRange {
  constexpr RegisterRange(Register first = 0, unsigned count = 1,
                          Halves halves = BothHalves)
      : first(first), count(count), halves(halves) {}

  uint16_t first;
  uint8_t count;
  Halves halves;

  Register end() const { return first + count; }
};

enum class InstructionClass : uint8_t {
  Scalar,
  Vector,
  Matrix,
  Lds,
  VectorMemory,
  ScalarMemory,
  Branch,
  Wait,
  Barrier,
  Other,
};
constexpr unsigned kNumInstructionClasses = 10;

/// A stream of operations that finish after they were issued. A wait counter
/// covers one or more of them.
enum Queue : uint8_t {
  NoQueue,
  // These finish in order.
  LoadQueue,
  StoreQueue,
  LdsQueue,
  AsyncLoadQueue,
  AsyncStoreQueue,
  TensorQueue,
  // These do not, so only a wait for zero says anything about them.
  ScalarQueue,
  FlatMemoryQueue,
  FlatLdsQueue,
  /// Barrier instructions that set SCC.
  BarrierQueue,
  kNumQueues
};

constexpr unsigned kNumOrderedQueues = ScalarQueue;
constexpr bool isOrdered(Queue queue) { return queue < kNumOrderedQueues; }
/// Whether its operations copy between LDS and global memory, in no order with
/// the wave's other accesses.
constexpr bool isAsynchronous(Queue queue) {
  return queue >= AsyncLoadQueue && queue <= TensorQueue;
}

enum class BarrierKind : uint8_t { None, Workgroup, Named, Cluster };

/// Consecutive instructions that only compute in registers. No load starts or
/// finishes among them, so a check can look once at all that they use.
struct Burst {
  unsigned size = 0;
  /// The registers that they read or write, each once.
  std::vector<Register> registers;
};

/// Where an instruction lies, and how it reads.
struct Listing {
  uint64_t address = 0;
  /// The function that holds it, and its offset there.
  StringRef function;
  uint64_t offset = 0;
  uint32_t firstWord = 0;
  uint32_t size = 0;
  std::string text;
  /// Its file and line, if the code object has line tables.
  std::string source;

  StringRef getMnemonic() const { return StringRef(text).split(' ').first; }
  /// Returns the place and the text, for a finding.
  std::string describe() const;
};

/// An instruction's behaviour, and what observers need to know about it.
struct Instruction : Listing {
  using AccessVisitor = llvm::function_ref<void(Access &)>;

  // What every execution looks at comes first, in two lines of the host's
  // cache.
  alignas(64) std::function<void(Wave &)> execute;
  /// The burst that it starts, if any.
  std::unique_ptr<Burst> burst;

  InstructionClass kind = InstructionClass::Other;
  /// A lane's result may depend on other lanes, active or not.
  bool crossLane = false;
  /// Some bits of `writes` may keep their value in active lanes.
  bool merges = false;
  /// It copies data, and with them the knowledge of which bits are undefined.
  bool movesUndefinedBits = false;
  /// It is a compare-and-swap. Compilers build other atomics from a loop around
  /// one, which starts with a plain load.
  bool comparesAndSwaps = false;
  /// Its cache policy shows it to other workgroups, or them to it, as that of
  /// an atomic load or store does.
  bool isCoherent = false;
  /// The queue that it joins.
  Queue queue = NoQueue;
  /// The queue that covers its LDS access. Only flat instructions join two.
  Queue ldsQueue = NoQueue;

  SmallVector<RegisterRange, 4> reads;
  SmallVector<RegisterRange, 2> writes;
  /// Those of `reads` that decide where memory is accessed.
  SmallVector<RegisterRange, 2> addressReads;

  /// In gfx9's indexing mode: returns the instruction that it amounts to with
  /// the wave's present index. Null otherwise.
  std::function<const Instruction &(const Wave &)> applyIndex;
  /// Shows the vector accesses that `execute` would make, and moves no data.
  /// Null if there are none.
  std::function<void(Wave &, AccessVisitor)> locate;

  /// For a wait: how many operations of each queue may stay unfinished.
  SmallVector<std::pair<Queue, unsigned>, 0> waits;
  unsigned matrixCycles = 0;
  BarrierKind barrier = BarrierKind::None;
  bool signalsBarrier = false;
  bool awaitsBarrier = false;

  /// Where it may branch to, unless a register says that.
  std::optional<uint64_t> target;
  /// Whether the next instruction can run after it.
  bool fallsThrough = true;
};

/// The decoded code of a kernel and of the functions that it may call.
struct Program {
  explicit Program(const Kernel &kernel);

  /// Returns the instruction that starts at `address`, or null.
  const Instruction *find(uint64_t address) const;
  unsigned getIndex(const Instruction &instruction) const {
    return &instruction - instructions.data();
  }
  /// Returns the index of the instruction that `branch` names, if any.
  std::optional<unsigned> getTarget(const Instruction &branch) const;

  /// In order of address. Each function ends with one that reports a fault.
  std::vector<Instruction> instructions;
  /// How many registers of each file the instructions can reach.
  unsigned numVgprs = 3;
  unsigned numAgprs = 0;
  bool comparesAndSwaps = false;
  bool copiesAsynchronously = false;
  bool usesNamedBarriers = false;
  /// Whether any instruction has `applyIndex`.
  bool indexesRegisters = false;

  /// Returns the first and the end of the registers that it can reach, for the
  /// scalars with the VGPRs, and for the AGPRs.
  std::array<std::pair<Register, Register>, 2> getRegisterSpans() const {
    return {{{0, kFirstVgpr + numVgprs}, {kFirstAgpr, kFirstAgpr + numAgprs}}};
  }
};

} // namespace ck::sim

#endif // CK_SIMULATOR_INSTRUCTION_H

//===- Tiling.h - What follows from a schedule ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_SCHEDULING_TILING_H
#define CK_DIALECT_KERNEL_SCHEDULING_TILING_H

#include "CK/Dialect/Kernel/IR/KernelSpec.h"
#include "CK/Dialect/Wave/IR/SharedLayout.h"

namespace mlir::ck::kernel {

/// Takes the reason why a schedule cannot be met. May be null.
using Complaint = function_ref<void(const Twine &)>;

/// The MMA instruction of a matmul, and how it is fed.
struct MmaConfig {
  /// The fastest instruction that the target has and that `schedule` allows.
  /// wgmma needs producer waves with asynchronous copies.
  static std::optional<MmaConfig> select(const KernelSpec &spec,
                                         const Target &target,
                                         const Schedule &schedule);

  /// The type that the instruction takes an operand in.
  Type getOperandType(int operand) const {
    return operand == fastSide ? instruction.aType : instruction.bType;
  }
  /// The type that registers and shared memory hold it in.
  Type getHeldType(int operand) const {
    return ck::getHeldType(getOperandType(operand));
  }
  /// The read that transposes an operand as it leaves shared memory, if any.
  std::optional<wave::ReadKind> getTransposingRead(const Target &target) const;
  /// What is left of an operand's prologue, and the type that it is rounded to.
  const ScalarRegion &getPrologue(const KernelSpec &spec, int operand) const {
    static const ScalarRegion none;
    return takesPrologues() ? none : spec.prologues[operand];
  }
  Type getComputeType(const KernelSpec &spec, int operand) const {
    return takesPrologues() ? getOperandType(operand)
                            : spec.computeTypes[operand];
  }
  bool takesPrologues() const { return scaling != Scaling::None; }
  /// Whether each k step has sums of its own, which the vector ALU adds up.
  bool hasPartialSums() const {
    return scaleBlock != 0 || instruction.promotionDepth != 0;
  }
  /// What one wave of the instruction covers along m or n.
  int getExtent(int side) const {
    return side == fastSide ? instruction.getRows()
                            : instruction.getColumns() / instruction.getWaves();
  }

  /// More accumulators than this in a lane spill, or take long to compile.
  int getMostAccumulators(const Target &target) const {
    int half = (target.registers.ordinary + 1) / 2;
    if (instruction.readsShared())
      return half * 3 / (hasPartialSums() ? 4 : 2);
    if (instruction.accType.isF64() && target.registers.accumulation == 0)
      half /= 2;
    return instruction.isMatrix() ? half : std::min(half, 128);
  }

  Instruction instruction;
  /// The side along which a lane has runs of results: as a rule, that along
  /// which the output is contiguous. That side's operand is the instruction's
  /// A.
  int fastSide;
  /// Whether an unsigned operand is multiplied as a signed one that is 128
  /// less.
  std::array<bool, 2> isFlipped;
  /// Where the prologues only apply scales, what does that in their place: the
  /// instruction, or a multiplication of the sums.
  enum class Scaling : uint8_t { None, Instruction, Sums };
  Scaling scaling = Scaling::None;
  /// Whether producer waves run ahead of the consumer waves behind mbarriers.
  /// Otherwise all waves meet at barriers.
  bool isWarpSpecialized = false;
  /// If sums are scaled, the values of k that share their scales, or 0 if all
  /// do.
  int64_t scaleBlock = 0;
};

/// If `prologue` lets its scale be applied to sums instead, the type of the
/// 8-bit floats that it scales.
Type getScaledType(const ScalarRegion &prologue);

/// If an instruction takes both operands of `matmul` as the 4-bit floats that
/// they are, the same matmul with a k that counts their pairs.
std::optional<KernelSpec> takeInPairs(const KernelSpec &matmul,
                                      const Target &target);

/// `matmul` with a k that counts blocks of `block`, so that the scales of a row
/// are neighbours.
KernelSpec countInBlocks(const KernelSpec &matmul, int block);

/// How the views of a matmul allow it to be accessed, for any tile.
struct MatmulAccesses {
  MatmulAccesses() = default;
  MatmulAccesses(const KernelSpec &spec, const Target &target);

  struct Operand {
    /// Of operand `number`, which the main loop may load with masks anywhere
    /// unless it `staysWithinK`.
    static Operand get(const KernelSpec &spec, int number, const Target &target,
                       bool staysWithinK);

    /// Whether scalar code makes it, on its way to shared memory.
    bool isComputed;
    /// The side of its tile that runs through memory.
    int fastSide;
    /// The most elements that one load in the main loop takes along that side,
    /// and one copy anywhere.
    int loadWidth, copyWidth;
    /// Whether TMA or tensor DMA can address it.
    bool suitsEngine;
    /// Whether a lane keeps more than an offset for each of its accesses.
    bool tracksCoordinates;
    /// For each element: its bytes in memory, and the instructions of its
    /// prologue.
    double storedBytes, prologueInstructions;
    /// Whether lanes may load it themselves, if no other wave needs their rows.
    bool mayBypass = false;
  };
  std::array<Operand, 2> operands;
  /// How many neighbouring results a lane should hold, as one store takes them.
  int resultRun;
  /// Whether TMA can store the results, which lie along `resultSide`.
  bool resultSuitsEngine = false;
  int resultSide = 1;
  /// Whether each operand has scales for the instruction, in whole words.
  std::array<bool, 2> hasScaleWords = {};
};

/// The layouts and the resources of a matmul with a complete schedule.
struct MatmulTiling {
  /// Fields other than the tile and the waves default to the plainest choice.
  static std::optional<MatmulTiling>
  get(const KernelSpec &spec, const Target &target, const MmaConfig &mma,
      const MatmulAccesses &accesses, const Schedule &schedule,
      Complaint complain);

  /// The way of an operand from global memory to the instruction.
  struct OperandPath {
    CopyKind copy;
    /// The mode of its `ck_wave.async_copy`, unless it goes through registers
    /// or by TMA.
    std::optional<wave::CopyMode> mode;
    /// How threads share the loading, unless TMA does it. Like `shared`, it may
    /// have more rows than the tile, so that all threads have a share.
    wave::Layout load;
    /// The operand's buffers, still without their swizzle.
    wave::SharedLayout shared;
    wave::ReadKind read;
    /// Whether each lane loads what it multiplies, past shared memory.
    bool bypasses = false;

    bool goesByTma() const { return copy == CopyKind::Engine && !mode; }
  };

  /// ptxas wants the accumulator of one wgmma, and this many registers more, to
  /// fit the registers that a wave starts with.
  static constexpr int kWgmmaExtraRegisters = 26;

  /// Whether each k step in flight has a buffer of its own, and not registers.
  bool copies() const {
    return mma.isWarpSpecialized || paths[1].copy != CopyKind::Registers;
  }
  bool hasCopy(CopyKind kind) const {
    return paths[0].copy == kind || paths[1].copy == kind;
  }
  /// The workgroups along m and n that had best share their operands' boxes.
  wave::Point chooseCluster(const KernelSpec &spec) const;
  int getAllThreads() const { return threads + producerThreads; }
  /// Estimates a lane's registers, once the operands have their paths.
  void countRegisters(const KernelSpec &spec, const Target &target,
                      const MatmulAccesses &accesses);
  /// Whether the accumulator must, or had better, leave the ordinary registers.
  bool paysWithAgprs(const Target &target) const;

  MmaConfig mma;
  std::array<int, 3> tile;
  /// Threads of the consumer waves, and of the producer waves after them.
  int threads, producerThreads;
  int prefetch, buffers;
  OverlapKind overlap;
  bool readsAhead;
  /// The part of a step's k that is read from shared memory at a time.
  int sliceDepth;
  wave::MmaLayouts layouts;
  std::array<OperandPath, 2> paths = {};
  /// Those of the instruction's scales, unless lanes load their own.
  std::array<std::optional<OperandPath>, 2> scalePaths = {};

  /// The buffers through which TMA stores the results, a panel at a time.
  std::optional<wave::SharedLayout> resultBuffers = {};

  /// The alignment of each operand's buffers in shared memory, and the bytes
  /// that they and the mbarriers will be allocated.
  int sharedAlignment = 0, sharedBytes = 0;
  /// Registers per lane: for the accumulator, and estimates for the rest of the
  /// MMAs and for loading.
  int accRegisters = 0, multiplyRegisters = 0, loadRegisters = 0;
  /// The part of `multiplyRegisters` that holds operands.
  int readRegisters = 0;
  /// How many steps wait in registers, each with its own part of the loop.
  int heldSteps = 1;
  /// Whether the accumulator lives in AMD's accumulation registers.
  bool usesAgprs = false;
};

/// How the workgroups of a matmul share a CU.
struct Occupancy {
  Occupancy(const MatmulTiling &tiling, const Target &target);

  /// The registers of a consumer's lane: the estimate, and the most that it can
  /// have.
  int needed, available;
  int workgroups;
  /// How many more registers a lane could use, with as many workgroups and
  /// little risk.
  int spare = 0;
  /// With `setmaxnreg`, the registers that each wave starts with and that a
  /// producer keeps. Otherwise 0.
  int initial = 0, kept = 0;
};

/// The layout of a SIMT kernel, whose lanes load what they need themselves. A
/// tile that is large for its threads is cut into parts along its slow side,
/// each for a workgroup of its own.
struct SimtTiling {
  SimtTiling(const KernelSpec &spec, const Target &target, wave::Point tile);

  /// The side that runs through memory, and the widest access along it.
  static std::pair<int, int> getFastSide(const KernelSpec &spec);

  /// If an input runs through memory along the other side, the sides of the
  /// block that each thread transposes in its registers.
  static std::optional<wave::Point> getTransposedBlock(const KernelSpec &spec);
  /// The threads along the fast side of such a tile.
  static constexpr int kTransposingLanes = 8;

  static constexpr int kMaxThreads = 256;
  static constexpr int kMaxElements = 1 << 18;
  static constexpr int kElementsPerThread = 16;

  int fastSide;
  int threads;
  int parts;
  /// The layout of one part.
  wave::Layout layout;
};

/// The layout of a reduction, whose tiles are m by k. A thread has one run
/// along the fast side's m, or one row.
struct ReductionTiling {
  /// Fails unless powers of two of threads share each side.
  static std::optional<wave::Layout> getLayout(const KernelSpec &spec,
                                               wave::Point tile, int threads);
  /// The side that runs through memory, and a thread's run along it.
  static std::pair<int, int> getFastSide(const KernelSpec &spec);
  /// The positions of the inputs that have other elements for each row and each
  /// step. Only they are worth holding in registers: a cache has the rest.
  static SmallVector<unsigned> getStreamed(const KernelSpec &spec);
  /// If rows take turns in memory, as the groups of a channels-last image do,
  /// the k axes within a row's run. Else none.
  static SmallVector<unsigned> getInterleavedAxes(const KernelSpec &spec);

  /// The steps of a resident reduction are unrolled.
  static constexpr int kMostResidentSteps = 32;
};

/// `layout` with one register for all of a thread's elements that `access` is
/// known to have at one address.
wave::Layout getCompactLayout(const KernelSpec &spec, const Access &access,
                              wave::Layout layout);

/// With Stream-K, the k steps of each workgroup when `numCUs` of them share
/// those of all tiles.
Int getStreamShare(Int tiles, Int steps, Int numCUs);
/// The most workgroups that then take part in one tile.
Int getStreamParts(Int steps, Int share);

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_SCHEDULING_TILING_H

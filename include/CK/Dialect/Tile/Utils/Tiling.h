//===- Tiling.h - What follows from a schedule ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_UTILS_TILING_H
#define CK_DIALECT_TILE_UTILS_TILING_H

#include "CK/Dialect/Tile/Utils/Contraction.h"
#include "CK/Dialect/Tile/Utils/SharedLayout.h"

namespace mlir::ck::tile {

/// Takes the reason why a schedule cannot be met. May be null.
using Complaint = function_ref<void(const Twine &)>;

/// The instruction of a product, and what it is given.
struct Multiplier {
  /// The fastest that the target has and that `schedule` allows. One that reads
  /// shared memory needs loaders that copy there.
  static std::optional<Multiplier> select(const Contraction &contraction,
                                          const Target &target,
                                          const Schedule &schedule);

  /// The type that the instruction takes a factor in.
  Type getOperandType(int factor) const {
    return factor == fastSide ? instruction.aType : instruction.bType;
  }
  /// The type that registers and shared memory hold it in.
  Type getHeldType(int factor) const;
  /// What is left of a factor's prologue, and the type that it is rounded to.
  const Prologue &getPrologue(const Contraction &contraction,
                              int factor) const {
    static const Prologue none;
    return isScaled ? none : contraction.prologues[factor];
  }
  Type getComputeType(const Contraction &contraction, int factor) const {
    return isScaled ? getOperandType(factor) : contraction.computeTypes[factor];
  }
  /// What one wave of the instruction covers along m or n.
  int getExtent(int side) const {
    return side == fastSide ? instruction.getRows()
                            : instruction.getColumns() / instruction.getWaves();
  }

  Instruction instruction;
  /// The side along which the output is contiguous. Its factor is operand A.
  int fastSide;
  /// Whether an unsigned factor is multiplied as a signed one that is 128 less.
  std::array<bool, 2> isFlipped;
  /// Whether the prologues only apply block scales, and the instruction does
  /// that.
  bool isScaled = false;
};

/// How the views of a product allow it to be accessed, for any tile.
struct ProductAccesses {
  ProductAccesses(const Contraction &contraction, const Target &target);

  struct Factor {
    /// The side of its tile that runs through memory.
    int fastSide;
    /// The most elements that one load in the main loop takes along that side,
    /// and one copy anywhere.
    int loadWidth, copyWidth;
    bool suitsEngine;
    /// Whether a lane keeps more than an offset for each of its accesses.
    bool tracksCoordinates;
    /// For each element: its bytes in memory, and the instructions of its
    /// prologue.
    double storedBytes, prologueInstructions;
  };
  std::array<Factor, 2> factors;
  int storeWidth;
};

/// The layouts and the resources of a product with a complete schedule.
struct ProductTiling {
  /// Fields other than the tile and the waves default to the plainest choice.
  static std::optional<ProductTiling>
  get(const Contraction &contraction, const Target &target,
      const Multiplier &multiplier, const ProductAccesses &accesses,
      const Schedule &schedule, Complaint complain);

  /// The way of a factor from global memory to the instruction.
  struct Operand {
    CopyKind copy;
    /// How threads share the loading, unless the engine does it. Like `shared`,
    /// it may have more rows than the tile, so that all threads have a share.
    Layout load;
    /// Still without its swizzle.
    SharedLayout shared;
    ReadKind read;
  };

  /// ptxas wants the sums of one instruction that reads shared memory, and this
  /// many registers more, to fit those that a wave starts with.
  static constexpr int kBesideSharedInstruction = 26;

  /// Whether steps are fetched into buffers, as they always are for a ring.
  bool copies() const {
    return multiplier.instruction.readsShared() ||
           operands[1].copy != CopyKind::Registers;
  }
  bool hasCopy(CopyKind kind) const {
    return operands[0].copy == kind || operands[1].copy == kind;
  }
  /// Whether lanes fill some of those buffers, and not just the engine.
  bool hasLanesCopy() const {
    return copies() &&
           (hasCopy(CopyKind::Direct) || hasCopy(CopyKind::Registers));
  }
  int getAllThreads() const { return threads + loaderThreads; }

  Multiplier multiplier;
  std::array<int, 3> tile;
  /// Those that multiply, and those after them that only load.
  int threads, loaderThreads;
  int prefetch, buffers;
  OverlapKind overlap;
  bool readsAhead;
  /// The part of a step's k that is read from shared memory at a time.
  int sliceDepth;
  MultiplyLayouts layouts;
  std::array<Operand, 2> operands = {};

  /// Where the factors' buffers start in shared memory, and then the signals.
  std::array<int, 3> sharedOffsets = {};
  int sharedBytes = 0;
  /// Per lane: for the sums, and estimates for the rest of multiplying and for
  /// loading.
  int sumRegisters = 0, multiplyRegisters = 0, loadRegisters = 0;
  /// Of those for multiplying, the ones that hold operands.
  int readRegisters = 0;
  /// How many steps wait in registers, each with its own part of the loop.
  int heldSteps = 1;
  /// Whether the sums live in accumulation registers.
  bool usesAccumulators = false;
};

/// How the workgroups of a product share a unit.
struct Occupancy {
  Occupancy(const ProductTiling &tiling, const Target &target);

  /// The registers of a lane that multiplies: by estimate, and the most that it
  /// can have.
  int needed, available;
  int workgroups;
  /// How many more it could use, with as many workgroups and little risk.
  int spare = 0;
  /// Where loaders hand over registers, what each wave starts with and what a
  /// loader keeps. Otherwise 0.
  int initial = 0, kept = 0;
};

/// The layout of a contraction whose lanes read what they need themselves. A
/// tile that is large for its threads is cut into parts along its slow side,
/// each for a workgroup of its own.
struct DirectTiling {
  DirectTiling(const Contraction &contraction, const Target &target,
               Point tile);

  /// The side that runs through memory, and the widest access along it.
  static std::pair<int, int> getFastSide(const Contraction &contraction);

  /// If an input runs through memory along the other side, the sides of the
  /// block that each thread transposes in its registers.
  static std::optional<Point>
  getTransposedBlock(const Contraction &contraction);
  /// The threads along the fast side of such a tile.
  static constexpr int kTransposingLanes = 8;

  static constexpr int kMaxThreads = 256;
  static constexpr int kMaxElements = 1 << 18;
  static constexpr int kElementsPerThread = 16;

  int fastSide;
  int threads;
  int parts;
  /// Of one part.
  Layout layout;
};

/// The layout of a reduction, whose tiles are m by k. A thread has one run
/// along the fast side's m, or one row.
struct ReductionTiling {
  /// Fails unless powers of two of threads share each side.
  static std::optional<Layout> getLayout(const Contraction &contraction,
                                         Point tile, int threads);
  /// The side that runs through memory, and a thread's run along it.
  static std::pair<int, int> getFastSide(const Contraction &contraction);
  /// The positions of the inputs that have other elements for each row and each
  /// step. Only they are worth holding in registers: a cache has the rest.
  static SmallVector<unsigned> getStreamed(const Contraction &contraction);
  /// If rows take turns in memory, as the groups of a channels-last image do,
  /// the k axes within a row's run. Else none.
  static SmallVector<unsigned>
  getInterleavedAxes(const Contraction &contraction);

  /// The steps of a resident reduction are unrolled.
  static constexpr int kMostResidentSteps = 32;
};

/// The two products of attention. A wave has whole rows of both. Queries that
/// it cannot keep come again with each tile of keys, a part of the head at a
/// time.
struct AttentionTiling {
  /// The schedule is that of the second product.
  static std::optional<AttentionTiling> get(const Contraction &attention,
                                            const Target &target,
                                            const Schedule &schedule);

  /// What loaders keep of their registers, and what the others then have.
  static constexpr int kLoaderRegisters = 24, kRegistersBesideLoaders = 240;

  /// Whether the waves are so many that they start with fewer than that.
  bool tradesRegisters() const {
    return tilings[0].loaderThreads != 0 && tilings[0].getAllThreads() > 256;
  }

  std::array<Contraction, 2> products;
  std::array<ProductTiling, 2> tilings;
  /// Where the weights pass through shared memory, if they come out of the
  /// first product in other lanes than the second needs them in.
  std::optional<int> weightsOffset;
  int signalsOffset, sharedBytes;
  /// An estimate, for a lane that multiplies.
  int registers;
};

/// `layout` with one register for all of a thread's elements that `access` is
/// known to have at one address.
Layout getCompactLayout(const Contraction &contraction, const Access &access,
                        Layout layout);

/// The steps of each workgroup when `units` of them share those of all tiles.
Int getStreamShare(Int tiles, Int steps, Int units);
/// The most workgroups that then take part in one tile.
Int getStreamParts(Int steps, Int share);

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_UTILS_TILING_H

//===- LayoutAssignment.h - Layouts for a kernel's tiles --------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Only some tiles need a layout of their own. The results of MMAs, reductions
// and scans, and what loops and branches hand on, are anchored to one, and so
// is what is computed from those. A tile that comes from memory alone is made
// again in each layout that a user asks for. Where an anchor and a user
// disagree the tile is converted, so assignment cannot fail.
//
// A layout may cover more than its tile's shape. What lies beyond has no
// defined value, and the ops that would see it mask it.
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_TRANSFORMS_LAYOUTASSIGNMENT_H
#define CK_DIALECT_TILE_TRANSFORMS_LAYOUTASSIGNMENT_H

#include "CK/Dialect/Kernel/Scheduling/Tiling.h"
#include "CK/Dialect/Tile/Transforms/Boxes.h"

namespace mlir::ck::tile {

/// How a `ck_tile.mma` is done.
struct MmaTiling {
  /// Where an operand is when the instruction takes it.
  enum class Place : uint8_t {
    Registers,
    /// In shared memory, from a `ck_wave.produce`.
    Produced,
    /// In shared memory, from the waves that have computed it.
    Stored
  };

  /// The layout of all of k of a first operand in registers.
  wave::Layout getHeldLayout() const;

  const Mma *mma;
  kernel::MatmulTiling tiling;
  std::array<Place, 2> places;
  std::array<kernel::MatmulAccesses::Operand, 2> accesses;
  /// For an operand in shared memory, the MMA and its operand whose buffers it
  /// uses. It may see them transposed.
  struct Owner {
    bool operator==(const Owner &) const = default;
    size_t position;
    int number;
  };
  std::array<Owner, 2> owners;
  /// How many slices of k are read before the first is multiplied.
  int slicesAhead = 0;
};

/// The tilings of all of a kernel's MMAs, in their order. The first `unheld`
/// keep no operand in registers for a whole loop. Fails with a complaint.
std::optional<SmallVector<MmaTiling, 2>>
getMmaTilings(const Ranges &ranges, const kernel::Schedule &schedule,
              const Target &target, size_t unheld, kernel::Complaint complain);

/// Whether `operand` stays within the end of k in all iterations of its loop
/// but the last, and these may run in any order.
bool crossesOnlyAtTail(const Ranges &ranges, const MmaOperand &operand);

class LayoutAssignment {
public:
  /// `schedule` has the waves, and its other fields default to the plainest
  /// choice. Fails, with a complaint, only if the chip has no room.
  static std::optional<LayoutAssignment> get(const Ranges &ranges,
                                             const kernel::Schedule &schedule,
                                             const Target &target,
                                             kernel::Complaint complain);

  /// The layout that `tile` is computed in, or null if any will do.
  const wave::Layout *getAnchor(Value tile) const;
  /// That layout, or else the one that suits the tile's shape.
  wave::Layout getLayout(Value tile) const;
  const MmaTiling &getTiling(Operation *mma) const;
  /// Whether operand `number` of `own` has buffers that are its own.
  bool ownsBuffers(const MmaTiling &own, int number) const {
    return own.places[number] != MmaTiling::Place::Registers &&
           own.owners[number] ==
               MmaTiling::Owner{size_t(&own - mmas.data()), number};
  }
  /// How the MMAs of `loop` overlap with its other work, if they are a chain.
  OverlapKind getChainOverlap(Operation *loop) const;
  /// Whether `load` is of a column that a loop of MMAs fetches a step early, to
  /// registers.
  bool loadsEarly(Operation *load) const {
    return llvm::is_contained(earlyColumns, load);
  }
  /// How the kernel's workgroups share a CU.
  kernel::Occupancy getOccupancy() const;

  const Ranges &ranges;
  const Target &target;
  /// The threads that compute.
  int threads;
  OverlapKind overlap = OverlapKind::None;
  SmallVector<MmaTiling, 2> mmas;
  /// The largest MMA's tiling, with the registers and the memory of the whole
  /// kernel. Without an MMA, only those and the threads are set.
  kernel::MatmulTiling whole = {};
  /// The most that conversions, reductions and scans may take of that memory.
  int scratchBytes = 0;
  /// The uses at which a tile passes through scratch memory.
  SmallVector<OpOperand *> conversions;
  /// The loads of columns that producers bring to shared memory, because
  /// nothing would hide a consumer's wait for them.
  llvm::MapVector<Operation *, wave::SharedType> columnBuffers;
  /// The stores that go by TMA. Those with equal buffers share them.
  llvm::MapVector<Operation *, wave::SharedType> resultBuffers;

private:
  struct Anchor {
    wave::Layout layout;
    /// An MMA's layout costs most to leave, and so wins over others.
    bool isOfMma;
  };

  LayoutAssignment(const Ranges &ranges, const Target &target, int threads)
      : ranges(ranges), target(target), threads(threads) {}

  static std::optional<LayoutAssignment>
  get(const Ranges &ranges, const kernel::Schedule &schedule,
      const Target &target, size_t unheld, kernel::Complaint complain);
  const Anchor &getDefault(wave::Point shape) const;
  Anchor getOrDefault(Value tile) const;
  std::optional<Anchor> getStrongest(ValueRange tiles) const;
  std::optional<Anchor> propagate(Operation *op) const;
  enum class Pass : uint8_t { Find, Complete, Apply };
  void propagate(Block &block, Pass pass);
  std::optional<wave::Layout> getDemand(OpOperand &use) const;
  /// Returns whether the consumers need barriers of their own.
  bool findConversions();
  /// Returns the shared memory that they take.
  int placeColumns();
  void countRegisters();
  /// Gives stores the shared memory that costs no workgroup its place.
  void placeResults();

  SmallVector<Operation *, 2> earlyColumns;
  DenseMap<Value, Anchor> anchors;
  mutable std::map<wave::Point, Anchor> defaults;
};

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_TRANSFORMS_LAYOUTASSIGNMENT_H

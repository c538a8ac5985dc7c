//===- Lowering.h - A user's kernel with layouts ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Stores, MMAs, reductions, scans and control are emitted in order. All else is
// emitted when one of those asks for it, in the layout that it asks for, and in
// the block where the user wrote it.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_TILETOWAVE_LOWERING_H
#define CK_LIB_CONVERSION_TILETOWAVE_LOWERING_H

#include "../KernelToWave/Mmas.h"

#include "CK/Dialect/Tile/Transforms/LayoutAssignment.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::ck::tile {

class Lowering {
public:
  Lowering(wave::Workgroup &workgroup, const LayoutAssignment &layouts);

  /// Reserves shared memory, before the code of any tile.
  void allocate();
  /// Emits the body, at that point of the grid.
  void lower(ArrayRef<Int> point);
  /// Waits for TMA's stores, and gives back what no op has needed of the
  /// scratch memory.
  void finish();

private:
  // Control, reductions and scans, in TileToWave.cpp.

  /// Emits the ops of `block` that cannot wait to be asked for, and returns
  /// what it yields. `prepare` comes first.
  SmallVector<Value> lower(Block &block, function_ref<void()> prepare = {});
  void lower(scf::ForOp op);
  void lower(scf::IfOp op);
  void lower(ReduceOp op);
  void lower(ScanOp op);
  Value reduce(ReduceOp op, Value tile, int side);
  /// Takes `lowered` as the values of `sources`, in their own layouts.
  void define(ValueRange sources, ValueRange lowered);
  /// `value` as a loop or a branch hands it on to `result`.
  Value getFor(Value value, Value result);

  // Values on demand, in Values.cpp.

  Value getScalar(Value value);
  Int getInt(Value value) { return {b, getScalar(value)}; }
  /// `tile` in `layout`, whose registers may repeat where the tile does.
  Value get(Value tile, const wave::Layout &layout);
  Value getWhole(Value tile, const wave::Layout &layout) {
    return workgroup.broadcast(get(tile, layout), layout);
  }
  Value compute(Value tile, const wave::Layout &layout);
  /// Null unless `tile` is an accumulator of a loop, times a factor for each
  /// row.
  Value computeRescaled(Value tile, const wave::Layout &layout);
  Value computeElementwise(Value tile, const wave::Layout &layout);
  /// Emits code where `block` is being emitted, before any op that is open.
  void emitIn(Block *block, function_ref<void()> build);
  Value convert(Value tile, const wave::Layout &layout, Value source = {});
  Value transpose(Value tile, bool condition = true);
  /// Puts `scalar` beyond the first `extent` elements along `side`.
  Value mask(Value tile, int side, int extent, TypedAttr scalar);
  Value getScratch(int bytes);

  // Global memory, in Accesses.cpp.

  struct Address {
    wave::TileAddress tile;
    /// Whether the indices that pick the matrix are within the tensor.
    Int exists = 1;
  };
  Int getIndex(const Box::Index &index);
  Address locate(const Box &box, const wave::Layout &layout, bool isStore);
  Value load(AccessOpInterface op, const wave::Layout &layout);
  void store(AccessOpInterface op, std::optional<FoldKind> atomic);
  /// Brings an MMA's operand to shared memory, within a `ck_wave.produce`.
  void produce(const MmaTiling &own, int number);
  void produceColumn(AccessOpInterface op);

  // MMAs, in Mmas.cpp.

  void emitProduce(Block *block, bool isAhead, function_ref<void()> build);
  /// Emits what `loop` loads ahead for its MMAs.
  void produceAhead(scf::ForOp loop);
  void setPipeline(scf::ForOp loop, Operation *lowered);
  /// An operand with k along its columns, in the instruction's type.
  Value getOperand(const MmaTiling &own, int number,
                   const wave::Layout &layout);
  Value transposeShared(Value shared);
  Value getBuffers(const MmaTiling &own, int number) const {
    return buffers[&own - layouts.mmas.data()][number];
  }
  /// Whether an operand sees its owner's buffers transposed.
  bool isTransposedView(const MmaTiling &own, int number) const;
  /// An operand's shared memory, which this fills if nothing else has.
  Value getShared(const MmaTiling &own, int number);
  void lower(MmaOp op);

  wave::Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const LayoutAssignment &layouts;
  const Ranges &ranges;
  const Dataflow &dataflow;

  IRMapping scalars;
  /// Each tile in each layout so far. The body of a `ck_wave.produce` has its
  /// own of those that it computes.
  using Tiles = DenseMap<std::pair<Value, Type>, Value>;
  Tiles tiles, produced;
  /// Where each block that is open is being emitted.
  DenseMap<Block *, Block *> targets;
  /// Within a `ck_wave.produce`: its block, and the operand that it is making.
  Block *producing = nullptr;
  const MmaOperand *operand = nullptr;
  /// The registers of the loads that each loop runs ahead for its own use.
  DenseMap<Operation *, int> earlyRegisters;

  SmallVector<wave::Tiles> buffers;
  DenseSet<Value> filled;
  DenseMap<Type, Value> resultBuffers;
  DenseMap<Operation *, Value> columnBuffers;
  Value scratch;
  int scratchBytes = 0;
};

} // namespace mlir::ck::tile

#endif // CK_LIB_CONVERSION_TILETOWAVE_LOWERING_H

//===- Dataflow.h - Where a kernel's tiles come from ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_TRANSFORMS_DATAFLOW_H
#define CK_DIALECT_TILE_TRANSFORMS_DATAFLOW_H

#include "CK/Dialect/Kernel/IR/KernelSpec.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::ck::tile {

/// An operand of a `ck_tile.mma`, as a matrix with k along its columns.
struct MmaOperand {
  /// The tile before any transposes, and whether k runs along its rows.
  Value tile;
  bool isTransposed;
  /// Whether it comes from memory alone, so that any waves can make it.
  bool isRematerializable;
  /// Whether the op is in a loop that the tile is not in.
  bool isInvariant;
  /// The loop in which it can be loaded ahead, or null.
  scf::ForOp loop;
  /// The load that has most of its bytes, or null, and whether k runs along
  /// that one's rows.
  AccessOpInterface load;
  bool isLoadTransposed = false;
  /// The elementwise ops between the load and the tile.
  int instructions = 0;
};

/// A `ck_tile.mma`, with where its operands come from and its result goes.
struct Mma {
  MmaOp op;
  std::array<MmaOperand, 2> operands;
  /// The op whose first operand its result becomes, or else the store that it
  /// reaches, or null. That may see it transposed.
  Operation *user = nullptr;
  bool isUserTransposed = false;
};

/// What the body of a kernel says, whatever its schedule.
class Dataflow {
public:
  explicit Dataflow(kernel::TilesOp op);

  /// The buffer and the view of one of the body's tensors.
  const kernel::Access &getTensor(Value argument) const {
    return tensors.at(argument);
  }
  /// Whether the variant's alignment does not hold for that tensor.
  bool isUnaligned(Value argument) const;
  /// The extent that `value` is, or null.
  AffineExpr getDim(Value value) const;
  bool isRematerializable(Value tile) const {
    return rematerializable.contains(tile);
  }
  /// Whether `value` can be computed before its iteration of `loop`.
  bool canRunAhead(Value value, scf::ForOp loop) const;
  /// Whether `loop` does nothing but add products to accumulators.
  bool onlyAccumulates(Operation *loop) const {
    return accumulating.contains(loop);
  }
  /// If `loop` has MMAs whose results become the first operand of a last one,
  /// as in attention, that one. Else null.
  const Mma *getChainEnd(Operation *loop) const;
  /// Whether the variant is one of the slow ones, which should stay small.
  bool takesAnyAddress() const { return has64BitOffsets || alignment == 1; }

  kernel::TilesOp op;
  Block &body;
  std::optional<int> alignment;
  bool has64BitOffsets = false;
  SmallVector<Mma, 2> mmas;
  SmallVector<AccessOpInterface> accesses;
  /// The grid's axes along the rows and the columns of the results' tiles.
  std::array<std::optional<unsigned>, 2> gridSides;
  /// Whether waves that only load could follow the control to every MMA.
  bool allowsProducers = true;

private:
  MmaOperand describe(MmaOp mma, int number) const;
  void findLoad(MmaOperand &operand) const;
  bool findOnlyAccumulates(scf::ForOp loop) const;
  void findGridSides();

  DenseMap<Value, kernel::Access> tensors;
  DenseSet<Value> rematerializable;
  DenseSet<Operation *> accumulating;
};

/// What a load gives outside its tensor, or null for zero.
Value getPadding(AccessOpInterface op);

/// The innermost loop around `block` within its kernel, or null.
scf::ForOp getLoopAround(Block *block);

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_TRANSFORMS_DATAFLOW_H

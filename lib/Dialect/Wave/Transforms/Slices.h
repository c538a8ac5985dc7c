//===- Slices.h - The code that some ops need -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_WAVE_TRANSFORMS_SLICES_H
#define CK_LIB_DIALECT_WAVE_TRANSFORMS_SLICES_H

#include "CK/Dialect/Wave/IR/TileBuilder.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::ck::wave {

/// A backward slice within an op, which follows values round loops and out of
/// branches.
class Slice {
public:
  /// The slice stops at an op that `isLeaf`, and at the values around `scope`.
  explicit Slice(Operation *scope, std::function<bool(Operation *)> isLeaf = {})
      : scope(scope), isLeaf(std::move(isLeaf)) {}

  void add(Operation *op);
  void add(Value value);

  bool contains(Operation *op) const { return ops.contains(op); }
  bool contains(Value value) const { return values.contains(value); }
  /// The positions of the results of a loop or a branch that the slice has.
  SmallVector<unsigned> getResults(Operation *op) const;

  SetVector<Operation *> ops;
  /// What the slice takes from around its scope.
  SetVector<Value> inputs;

private:
  void visit(Operation *op);
  void visit(Value value);

  Operation *scope;
  std::function<bool(Operation *)> isLeaf;
  DenseSet<Value> values;
  SmallVector<Value> pending;
};

/// The operands of `op`, and the values from outside that its regions use.
SetVector<Value> getInputs(Operation *op);

/// Copies `op`, which `mapping` may have seen copied before.
Operation *cloneAgain(OpBuilder &b, Operation *op, IRMapping &mapping);

/// What a `ck_wave.produce` does, in the two parts that a pipeline runs apart.
struct Production {
  explicit Production(ProduceOp op);

  /// Whether `op`, or an op within it, names one of the buffers.
  bool isUsedBy(Operation *op) const;
  /// Emits a wait for all copies but those of the last `batches` runs.
  void waitForCopies(ImplicitLocOpBuilder &b, int batches) const {
    AsyncWaitOp::create(b, batches, copiesPerLane, boxesPerWave);
  }

  ProduceOp op;
  /// The first part: the loads whose tiles wait in registers, the copies that
  /// lanes start, and those of TMA.
  SmallVector<Operation *> loads, copies, tmaLoads;
  /// The second part: what stores those tiles.
  SmallVector<Operation *> stores;
  SetVector<Value> buffers;
  /// The turns that the buffers take, and the copies that each lane and each
  /// wave starts.
  int turns = 1, copiesPerLane = 0, boxesPerWave = 0;
};

/// How the copy of an op differs from the original.
struct Adjustment {
  /// Whether loads take place, and whether they are known to stay within k.
  Int enabled = 1;
  bool staysWithinK = false;
  /// The buffer that is written, and the mbarriers that TMA reports to.
  Int buffer;
  Value mbarriers;
};

/// Copies ops of one iteration of a loop, with the code that they need. It has
/// its own values of the loop's counters, so that it can run ahead of others.
class Cursor {
public:
  /// `scope` is the loop, or for a single iteration any op. `outer` maps the
  /// values around it.
  Cursor(ImplicitLocOpBuilder &b, Operation *scope, const IRMapping &outer,
         ArrayRef<Operation *> roots, ArrayRef<Operation *> given = {});

  /// Starts an iteration, in which the `given` ops have `results`.
  void start(Value inductionVar, const Adjustment &adjustment,
             ValueRange results = {});
  /// Copies the roots, and returns their results.
  SmallVector<Value> emit();
  /// Moves the counters on to the next iteration.
  void advance();

  SmallVector<Value> counters;

private:
  Value get(Value value);
  void clone(Operation *op);
  void adjust(Operation *copy);

  ImplicitLocOpBuilder &b;
  Operation *scope;
  const IRMapping &outer;
  SmallVector<Operation *> roots, given;
  SmallVector<unsigned> positions;
  IRMapping local;
  Adjustment adjustment;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_DIALECT_WAVE_TRANSFORMS_SLICES_H

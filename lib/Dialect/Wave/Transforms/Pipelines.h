//===- Pipelines.h - A kernel's code for one role ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The pipeliner writes a kernel anew for each role that its waves have. Ops
// that the role needs are copied in order, and productions and the loops that
// they run ahead in are left to the kernel's kind of synchronization.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_WAVE_TRANSFORMS_PIPELINES_H
#define CK_LIB_DIALECT_WAVE_TRANSFORMS_PIPELINES_H

#include "Slices.h"

namespace mlir::ck::wave {

class Role;

/// A loop that is being rewritten for a role.
class Loop {
public:
  Loop(Role &role, scf::ForOp op);

  /// The induction variable in iteration `number`, counted from 0.
  Value getInductionVar(Int number) const;
  /// These enclose the ops of an iteration, and pass `carried` through it.
  void begin(Value inductionVar);
  void end();
  /// Emits a loop over `range`. `getHeld` lists what it carries besides
  /// `carried` and `counters`, in places that the body may change.
  Operation *build(TileBuilder::Range range,
                   function_ref<SmallVector<Value *>()> getHeld,
                   ArrayRef<Int *> counters, function_ref<void(Int)> buildBody);
  /// Makes `carried` the loop's results.
  void finish();

  Role &role;
  scf::ForOp op;
  PipelineAttr pipeline;
  /// What runs ahead: productions, and loads that the role needs.
  SmallVector<const Production *, 2> productions;
  SmallVector<Operation *> loads;
  /// The rest of the body.
  SmallVector<Operation *> body;
  /// The iterations, if it is pipelined.
  Int count;
  /// The present values of the loop's own that the role needs.
  SmallVector<Value> carried;
  /// Their positions among the loop's.
  SmallVector<unsigned> positions;
};

/// How producers and consumers of shared memory wait for each other.
class Synchronization {
public:
  virtual ~Synchronization() = default;

  /// Emits a production that does not run ahead, and what follows its last
  /// reader.
  virtual void emitOnce(Role &role, const Production &production) = 0;
  virtual void releaseOnce(const Production &production) {}
  /// Emits a loop with productions that run ahead.
  virtual void emitLoop(Loop &loop) = 0;
  /// Emits `buildRole` for those of the role's threads that have work.
  virtual void emitRole(Role &role, function_ref<void()> buildRole) {
    buildRole();
  }
  /// What the loops and branches around `production` must carry for it.
  virtual SmallVector<Int *> getState(const Production &production) {
    return {};
  }
};

/// All waves meet at barriers.
std::unique_ptr<Synchronization> createBarrierPipelines();
/// Producer waves run ahead, behind mbarriers that this emits at `b`.
std::unique_ptr<Synchronization>
createMbarrierPipelines(ImplicitLocOpBuilder &b, plan::KernelOp kernel,
                        ArrayRef<Production> productions, int waveSize);

/// Emits a loop in which only loads run ahead, or a production behind barriers.
void emitMultistageLoop(Loop &loop);

/// Copies what producers, consumers or waves that are both do of a kernel.
class Role {
public:
  Role(ImplicitLocOpBuilder &b, plan::KernelOp kernel,
       ArrayRef<Production> productions, Synchronization &synchronization,
       bool produces, bool consumes);

  void emit(ArrayRef<Operation *> ops);

  /// Emits what follows `op` as the last reader of productions.
  void releaseAfter(Operation *op);

  /// Has the readers of `production` take buffer `number`.
  void read(const Production &production, Int number);
  const Production &getProduction(Operation *op) const;
  /// The state of the productions within `op`.
  SmallVector<Int *> getState(Operation *op);
  Int get(Value value) { return {b, mapping.lookupOrDefault(value)}; }
  /// Emits `buildBody` if `condition` holds, and else `buildOther`. Both may
  /// update `values` and `state`.
  void branch(Int condition, MutableArrayRef<Value> values,
              ArrayRef<Int *> state, function_ref<void()> buildBody,
              function_ref<void()> buildOther = {});

  ImplicitLocOpBuilder &b;
  const bool produces, consumes;
  Slice live;
  IRMapping mapping;
  /// Ops that only hand on their operand, for now.
  DenseSet<Operation *> skipped;
  /// The productions that do not run ahead, by their last readers.
  DenseMap<Operation *, SmallVector<const Production *, 2>> lastReaders;

private:
  void addAhead(Operation *op, ArrayRef<Operation *> roots);
  void emit(scf::ForOp op);
  void emit(scf::IfOp op);
  void clone(Operation *op);

  ArrayRef<Production> productions;
  Synchronization &synchronization;
  DenseMap<Value, Int> turns;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_DIALECT_WAVE_TRANSFORMS_PIPELINES_H

//===- MbarrierPipeline.h - Warp-specialized loops --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_WAVE_TRANSFORMS_MBARRIERPIPELINE_H
#define CK_LIB_DIALECT_WAVE_TRANSFORMS_MBARRIERPIPELINE_H

#include "Pipelines.h"

namespace mlir::ck::wave {

/// A production's mbarriers, and a role's place among its buffers.
struct PipelineState {
  void advance(Type type) {
    Int wraps = isEqual(buffer, turns - 1);
    parity = select(wraps, parity ^ 1, parity, type);
    buffer = select(wraps, 0, buffer + 1, type);
  }

  /// Those that say full, and then those that say empty.
  Value mbarriers;
  int turns;
  /// The next buffer, and the parity of the phase that it is in.
  Int buffer, parity;
  /// Whether each lane gives a buffer back, since lanes alone use it.
  bool takesAllLanes = false;
};

class MbarrierPipelines : public Synchronization {
public:
  MbarrierPipelines(ImplicitLocOpBuilder &b, plan::KernelOp kernel,
                    ArrayRef<Production> productions, int waveSize);

  void emitOnce(Role &role, const Production &production) override;
  void releaseOnce(const Production &production) override;
  void emitLoop(Loop &loop) override;
  void emitRole(Role &role, function_ref<void()> buildRole) override;
  SmallVector<Int *> getState(const Production &production) override {
    PipelineState &pipeline = pipelines[production.op];
    return {&pipeline.buffer, &pipeline.parity};
  }

  /// Waits until the next buffer is full, and returns its number.
  Int acquire(const Production &production);
  void release(const Production &production, Int number, Int enabled = 1);
  /// In ping-pong, one warpgroup at a time starts its MMAs.
  void waitForTurn();
  void passTurn();

private:
  Value get(Int value) { return value.get(b, b.getI32Type()); }
  /// Arrives at the barrier of that warpgroup's turn, or waits there.
  void meet(Int warpgroup, bool arrives);
  /// Waits for the next buffer, starts TMA's copies to it and then those of
  /// lanes, and advances.
  void fill(const Production &production, Cursor &tma, Cursor &lanes,
            Int enabled = 1);
  void emitProducerLoop(Loop &loop);
  void emitConsumerLoop(Loop &loop);

  ImplicitLocOpBuilder &b;
  TileBuilder builder;
  /// The threads of the consumers, and the producers that take part.
  int consumers, producers, waveSize, cluster;
  bool hasCopies = false, takesTurns = false;
  /// The warpgroups of the consumers, and which of them this is.
  int warpgroups;
  Int warpgroup;
  llvm::MapVector<Operation *, PipelineState> pipelines;
};

/// Emits the consumers' side of a loop whose wgmma ops feed each other.
void emitChainedLoop(MbarrierPipelines &pipelines, Loop &loop);

} // namespace mlir::ck::wave

#endif // CK_LIB_DIALECT_WAVE_TRANSFORMS_MBARRIERPIPELINE_H

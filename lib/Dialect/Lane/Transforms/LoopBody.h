//===- LoopBody.h - A main loop, to be reordered ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_LANE_TRANSFORMS_LOOPBODY_H
#define CK_LIB_DIALECT_LANE_TRANSFORMS_LOOPBODY_H

#include "CK/Dialect/Lane/IR/Lane.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::ck::lane {

/// Something that a lane does in a loop besides multiplying and computing.
struct Event {
  enum Kind { Read, Write, Load, Copy, Wait, Barrier };

  Operation *op;
  Kind kind;
  /// What a lane moves.
  int bytes;
  /// How many multiplies come before it in the loop as it was written.
  int position;
  /// The first and the last multiply that need a read.
  int firstUse = INT_MAX, lastUse = 0;
  /// In cycles from the first multiply. A negative time is in the iteration
  /// before.
  double time = 0;
};

/// The body of a loop at the level of lanes. Arithmetic follows the ops that
/// need it.
class LoopBody {
public:
  /// Fails unless the body multiplies, and always as often.
  static std::optional<LoopBody> get(scf::ForOp loop);

  /// The loads whose values `write` takes, be it in a later iteration.
  SmallVector<Operation *> getSources(Operation *write) const;

  /// The arithmetic that changes from one iteration to the next but is the same
  /// in all lanes, in order.
  SmallVector<Operation *, 0> getScalarCode() const;

  /// The arithmetic that adds partial sums to what the loop carries, each with
  /// the last multiply that it needs, in that order.
  SmallVector<std::pair<size_t, Operation *>, 0> getUsesOfSums() const;
  /// Has each iteration do `event` for the next one, and does it for the first
  /// before the loop.
  void rotate(Event &event);

  /// Moves `op` to the end of the body. All events and multiplies must be
  /// moved.
  void append(Operation *op);
  OpBuilder atEnd() { return OpBuilder(loop.getBody()->getTerminator()); }
  bool isAppended(Operation *op) const { return appended.contains(op); }
  /// Moves what is left of the arithmetic.
  void finish();

  scf::ForOp loop;
  SmallVector<MmaOp, 0> multiplies;
  SmallVector<Event, 0> events;

private:
  DenseSet<Operation *> appended;
};

} // namespace mlir::ck::lane

#endif // CK_LIB_DIALECT_LANE_TRANSFORMS_LOOPBODY_H

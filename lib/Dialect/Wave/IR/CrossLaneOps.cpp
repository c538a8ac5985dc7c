//===- CrossLaneOps.cpp - Ops in which threads trade elements -------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Kernel/IR/Folds.h"
#include "CK/Dialect/Wave/IR/SharedLayout.h"
#include "CK/Dialect/Wave/IR/Shuffles.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

/// Checks that shuffles can reach the lanes along `side`.
static LogicalResult verifyLanes(Operation *op, const Layout &layout, int side,
                                 int waveSize) {
  for (Digit digit : layout.sides[side])
    if (digit.owner == Digit::Thread && !splitAtWave(digit, waveSize))
      return op->emitOpError("needs powers of two of lanes along side ")
             << side << ", but has " << digit.size << " of weight "
             << digit.stride;
  return success();
}

/// Checks that the waves can merge the rows of `partial` in shared memory.
static LogicalResult verifyAcrossWaves(wave::ReduceOp op, const Layout &partial,
                                       int waveSize) {
  if (op.getShared().size() != op.getStates().size() || op.getSides()[0] ||
      !op.getSides()[1] || !op.getLanes() ||
      !llvm::isShiftedMask_32(getThreadBits(partial, 1)))
    return op.emitOpError("needs shared memory for each state, and lanes and "
                          "only columns to reduce, with consecutive threads");
  int needed = countFoldedElements(partial, waveSize);
  for (auto [memory, state] : llvm::zip_equal(op.getShared(), op.getStates())) {
    auto type = cast<SharedType>(memory.getType());
    if (type.getElementType() != getElementTypeOrSelf(state) ||
        type.getRows() * type.getColumns() < needed)
      return op.emitOpError("needs room for ")
             << needed << " of " << getElementTypeOrSelf(state) << ", but has "
             << type;
  }
  return success();
}

/// The layout of what is left of the threads' `partial` results.
static FailureOr<Layout> getResultLayout(wave::ReduceOp op, Layout partial) {
  if (!op.getLanes() && op.getShared().empty())
    return partial;
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id))
    return failure();
  int waveSize = id->target->waveSize;
  if (!op.getShared().empty())
    return failed(verifyAcrossWaves(op, partial, waveSize))
               ? FailureOr<Layout>()
               : partial.drop(1);
  // A maximum of everything takes all lanes, whatever they hold.
  if (op.getSides()[0] && op.getSides()[1] && op.getKind() == FoldKind::Max)
    return getOnePerWave(partial, waveSize);
  for (int side : {0, 1}) {
    if (!op.getSides()[side])
      continue;
    if (failed(verifyLanes(op, partial, side, waveSize)))
      return failure();
    partial = getWaveResults(partial, side, waveSize);
  }
  return partial;
}

static LogicalResult verifyState(Operation *op, FoldKind kind,
                                 ArrayRef<Type> types) {
  if (!kernel::isState(kind, types))
    return op->emitOpError("has no state of '")
           << stringifyEnum(kind) << "' in (" << types << ")";
  return success();
}

LogicalResult wave::ReduceOp::verify() {
  auto types = llvm::map_to_vector(
      getStates(), [](Value tile) { return getElementTypeOrSelf(tile); });
  if (failed(verifyState(*this, getKind(), types)))
    return failure();
  auto verifyLayout = [&](StringRef name, TypeRange tiles,
                          const Layout &layout) -> LogicalResult {
    auto wanted = llvm::map_to_vector(
        types, [&](Type type) -> Type { return layout.getType(type); });
    if (tiles != TypeRange(wanted))
      return emitOpError("needs ")
             << name << " of (" << wanted << "), but has (" << tiles << ")";
    return success();
  };
  Layout layout(getStates().front().getType()), partial = layout;
  for (int side : {0, 1})
    if (getSides()[side])
      partial = partial.collapse(side);
  if (failed(verifyLayout("states", getStates().getTypes(), layout)) ||
      (!getOnto().empty() &&
       failed(verifyLayout("partial results", getOnto().getTypes(), partial))))
    return failure();
  FailureOr<Layout> results = getResultLayout(*this, partial);
  return failed(results) ? failure()
                         : verifyLayout("results", getResultTypes(), *results);
}

static LogicalResult verifyScratch(Operation *op, Value scratch, int needed) {
  int64_t bytes =
      scratch ? SharedLayout(cast<SharedType>(scratch.getType())).getAllBytes()
              : 0;
  if (bytes < needed)
    return op->emitOpError("needs ")
           << needed << " bytes of scratch memory, but has " << bytes;
  return success();
}

LogicalResult ScanOp::verify() {
  Layout layout(getType());
  Type element = getType().getElementType();
  FailureOr<TargetId> id = getTargetId(*this);
  if (failed(id) || failed(verifyState(*this, getKind(), element)) ||
      failed(verifyLanes(*this, layout, 1, id->target->waveSize)))
    return failure();
  if (llvm::any_of(layout.sides[1], [](Digit d) { return d.stride == 0; }))
    return emitOpError("needs a register for each element of a row");
  if (getWaveResults(layout, 1, id->target->waveSize).sides[1].empty())
    return success();
  return verifyScratch(*this, getScratch(),
                       layout.getThreadCount() *
                           plan::getStorageBytes(element));
}

LogicalResult ConvertLayoutOp::verify() {
  Type element = getType().getElementType();
  if (element != getElementTypeOrSelf(getTile()) || plan::isNibble(element))
    return emitOpError("must keep a type of whole bytes, but makes ")
           << element << " of " << getElementTypeOrSelf(getTile());
  Layout from(getTile().getType());
  if (llvm::any_of(llvm::concat<Digit>(from.sides[0], from.sides[1]),
                   [](Digit digit) { return digit.stride == 0; }))
    return emitOpError("needs a register for each element of its source");
  return from.covers(Layout(getType()))
             ? success()
             : verifyScratch(*this, getScratch(), Target::kAccessBytes);
}

LogicalResult ButterflyShuffleOp::verify() {
  Layout before(getTile().getType()), after(getType());
  int bit = getLanes(),
      weight = before.getRegister(after.getPointOfThread(bit));
  int registers = before.getRegisterCount(), threads = before.getThreadCount();
  // The traded bit has one weight among the registers in both layouts.
  bool isValid =
      getType().getElementType() == getElementTypeOrSelf(getTile()) &&
      before.getShape() == after.getShape() &&
      after.getRegisterCount() == registers && weight > 0 &&
      registers % (2 * weight) == 0 &&
      after.getPointOfRegister(weight) == before.getPointOfThread(bit) &&
      after.getPointOfThread(bit) == before.getPointOfRegister(weight);
  for (int number = 0; isValid && number < registers; ++number)
    isValid = number / weight % 2 == 1 || before.getPointOfRegister(number) ==
                                              after.getPointOfRegister(number);
  for (int number = 1; isValid && number < threads; number *= 2)
    isValid = number == bit ||
              before.getPointOfThread(number) == after.getPointOfThread(number);
  if (!isValid)
    return emitOpError("must only trade the thread's bit ")
           << bit << " for a register's, but makes " << getType() << " of "
           << getTile().getType();
  if (int bytes = registers * plan::getStorageBytes(getType().getElementType());
      bytes % 8 != 0)
    return emitOpError(
               "trades half of a lane's bytes in whole words, but a lane has ")
           << bytes;
  return success();
}

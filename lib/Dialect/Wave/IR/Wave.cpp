//===- Wave.cpp - The ck_wave dialect -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/IR/Folds.h"
#include "CK/Dialect/Wave/IR/SharedLayout.h"
#include "CK/Dialect/Wave/IR/Shuffles.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

#include "CK/Dialect/Wave/IR/WaveOpsDialect.cpp.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Wave/IR/WaveOps.cpp.inc"

void WaveDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "CK/Dialect/Wave/IR/WaveOps.cpp.inc"
      >();
  registerAttributesAndTypes();
}

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

static LogicalResult verifySharedAccess(Operation *op, RankedTensorType tile,
                                        SharedType shared, int64_t column) {
  if (tile.getElementType() != shared.getElementType() ||
      tile.getDimSize(0) > shared.getRows() ||
      column % tile.getDimSize(1) != 0 ||
      shared.getColumns() % tile.getDimSize(1) != 0 ||
      column >= shared.getColumns())
    return op->emitOpError("must access one of the equal parts of ")
           << shared << ", but has " << tile << " at column " << column;
  return success();
}

LogicalResult StoreSharedOp::verify() {
  return verifySharedAccess(*this, getTile().getType(), getShared().getType(),
                            0);
}

LogicalResult LoadSharedOp::verify() {
  if (failed(verifySharedAccess(*this, getType(), getShared().getType(),
                                getColumn())))
    return failure();
  SharedLayout shared(getShared().getType());
  Layout layout(getType());
  int bytes = getSharedAccessBytes(shared, layout, getKind()),
      held = layout.getRegisterCount() * shared.elementBytes;
  if (held % bytes != 0)
    return emitOpError("gives each lane ")
           << bytes << " bytes at a time, but its layout has " << held;
  return success();
}

LogicalResult AsyncCopyOp::verify() {
  RankedTensorType type = getTileType();
  int bytes =
      Layout(type).fragment * plan::getStorageBytes(type.getElementType());
  if (bytes < (getPacked() ? Target::kAccessBytes : 4) ||
      bytes > Target::kAccessBytes)
    return emitOpError("copies fragments of 4 to 16 bytes, or of 16 if it is "
                       "packed, but has ")
           << bytes;
  return success(
      succeeded(wave::verifyFitsKernel(*this, type)) &&
      succeeded(verifySharedAccess(*this, type, getShared().getType(), 0)) &&
      succeeded(wave::verifyAddress(*this, type,
                                    getBuffer().getType().getElementType())));
}

LogicalResult TmaLoadOp::verify() {
  constexpr size_t kMaxRank = 5;
  size_t rank = getCoordinates().size(), taps = getTaps().size();
  if (rank < 1 || rank > kMaxRank || (taps != 0 && taps + 2 != rank))
    return emitOpError(
               "takes 1 to 5 coordinates, and no taps or two fewer, but has ")
           << rank << " and " << taps;
  return success();
}

//===----------------------------------------------------------------------===//
// Across lanes
//===----------------------------------------------------------------------===//

/// Checks that shuffles, and then shared memory, can reduce to the layout
/// `merged`.
static LogicalResult verifyAcrossLanes(wave::ReduceOp op,
                                       const Layout &merged) {
  // A maximum of everything takes all lanes, whatever they hold.
  bool takesAllLanes =
      op.getSides()[0] && op.getSides()[1] && op.getKind() == FoldKind::Max;
  for (int side : {0, 1})
    for (Digit digit : merged.sides[side])
      if (op.getLanes() && !takesAllLanes && op.getSides()[side] &&
          digit.owner == Digit::Thread &&
          !llvm::isPowerOf2_32(digit.size * digit.stride))
        return op.emitOpError("needs powers of two of threads along side ")
               << side << ", but has " << digit.size << " of weight "
               << digit.stride;
  if (op.getShared().empty())
    return success();
  if (op.getShared().size() != op.getStates().size() || op.getSides()[0] ||
      !op.getLanes())
    return op.emitOpError("needs shared memory for each state, and lanes and "
                          "only columns to reduce");
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id))
    return failure();
  int needed = countFoldedElements(merged, id->target->waveSize);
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

LogicalResult wave::ReduceOp::verify() {
  auto types = llvm::map_to_vector(
      getStates(), [](Value tile) { return getElementTypeOrSelf(tile); });
  if (!kernel::isState(getKind(), types))
    return emitOpError("has no state of '")
           << stringifyEnum(getKind()) << "' in (" << types << ")";
  Layout layout(getStates().front().getType()), merged = layout;
  for (int side : {0, 1})
    if (getSides()[side])
      merged = merged.collapse(side);
  auto areIn = [&](TypeRange tiles, const Layout &wanted) {
    return llvm::equal(tiles, llvm::map_range(types, [&](Type type) -> Type {
                         return wanted.getType(type);
                       }));
  };
  if (!areIn(getStates().getTypes(), layout) ||
      !areIn(getResultTypes(), merged) ||
      (!getOnto().empty() && !areIn(getOnto().getTypes(), merged)))
    return emitOpError("needs states of one layout, and results without the "
                       "registers of its reduced sides");
  return verifyAcrossLanes(*this, merged);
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

//===----------------------------------------------------------------------===//
// MMA from shared memory
//===----------------------------------------------------------------------===//

/// Whether `layout` has its elements just where the hardware's digits put them.
static bool isInOrder(const Layout &layout, ArrayRef<Digit> rows,
                      ArrayRef<Digit> columns, int lanes) {
  std::optional<FragmentMap> map =
      wave::matchFragment(layout, rows, columns, lanes);
  return map && llvm::all_of(*map, [](ArrayRef<int> side) {
           return llvm::equal(side, llvm::seq<int>(side.size()));
         });
}

LogicalResult WgmmaOp::verify() {
  FailureOr<Instruction> row =
      wave::lookUpInstruction(*this, getInstruction(), getAType(), getBType());
  if (failed(row))
    return failure();
  if (!row->readsShared())
    return emitOpError("cannot take ")
           << row->name << ", which reads registers";
  const InstructionLayout &hardware = row->layout;
  int lanes = row->getWaves() * getTargetId(*this)->target->waveSize,
      aSide = getTransposed();
  std::array accDigits = {hardware.dRow, hardware.dColumn};
  Layout acc(getType());
  if (getType().getElementType() != row->accType ||
      !isInOrder(acc, accDigits[aSide], accDigits[1 - aSide], lanes))
    return emitOpError("needs an accumulator of ")
           << row->accType << " in the layout of " << row->name << ", but has "
           << getType();

  SharedType a = getA().getType();
  int depth = a.getColumns();
  auto verifyShared = [&](SharedType type, Type taken,
                          int side) -> LogicalResult {
    SharedLayout swizzled(type);
    setPanelSwizzle(swizzled);
    if (type.getRows() < acc.getShape()[side] || type.getColumns() != depth ||
        depth % row->getDepth() != 0 ||
        swizzled.elementBytes != plan::getStorageBytes(taken))
      return emitOpError("needs at least ")
             << acc.getShape()[side] << " rows of " << taken
             << " with a common multiple of " << row->getDepth()
             << " along k, but has " << type;
    if (!llvm::is_contained({32, 64, 128}, swizzled.getPanelBytes()) ||
        ArrayRef(swizzled.swizzle) != type.getSwizzle())
      return emitOpError("needs panels of 32, 64 or 128 bytes with the "
                         "hardware's swizzle, but has ")
             << type;
    return success();
  };
  if (failed(verifyShared(a, row->aType, aSide)))
    return failure();
  if (getB().size() == 1 && isa<SharedType>(getB().front().getType()))
    return verifyShared(cast<SharedType>(getB().front().getType()), row->bType,
                        1 - aSide);
  if (int(getB().size()) * row->getDepth() != depth ||
      !llvm::all_equal(getB().getTypes()) ||
      !wave::isTile(getB().front().getType()) ||
      !isInOrder(Layout(getB().front().getType()), hardware.bColumn, hardware.k,
                 lanes))
    return emitOpError("needs shared memory, or ")
           << depth / row->getDepth() << " tiles in the layout of " << row->name
           << ", but has (" << getB().getTypes() << ")";
  return success();
}

LogicalResult WgmmaWaitOp::verify() {
  if (!llvm::equal((*this)->getOperandTypes(), (*this)->getResultTypes()))
    return emitOpError("must give the type that it takes, but makes (")
           << (*this)->getResultTypes() << ") of ("
           << (*this)->getOperandTypes() << ")";
  return success();
}

//===- Wave.cpp - The ck_wave dialect -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Wave/IR/SharedLayout.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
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

RolesAttr wave::getRoles(Operation *op) {
  auto launch = op->getParentOfType<plan::KernelOp>();
  return launch ? launch->getAttrOfType<RolesAttr>(WaveDialect::kRolesAttrName)
                : nullptr;
}

void wave::createBarrierFor(ImplicitLocOpBuilder &b, Operation *op,
                            bool proxyFence) {
  RolesAttr roles = getRoles(op);
  BarrierOp::create(b,
                    roles ? b.getI32IntegerAttr(roles.getConsumers()) : nullptr,
                    proxyFence);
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

LogicalResult ProduceOp::verifyRegions() {
  auto verify = [](Operation *op) -> WalkResult {
    if (isa<StoreSharedOp, AsyncCopyOp, TmaLoadOp, LoadOp, scf::IfOp>(op) ||
        isMemoryEffectFree(op))
      return WalkResult::advance();
    // A conversion within each thread waits for nobody.
    if (auto convert = dyn_cast<ConvertLayoutOp>(op);
        convert && !convert.getScratch())
      return WalkResult::advance();
    return op->emitOpError("cannot be in 'ck_wave.produce', which only loads, "
                           "computes and writes shared memory");
  };
  return failure(getBody()->walk(verify).wasInterrupted());
}

LogicalResult AsyncCopyOp::verify() {
  if (getPacked() && getRowOffsets())
    return emitOpError("cannot be packed if it has row offsets");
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
  if (int64_t bytes = SharedLayout(getShared().getType()).getBytes();
      int64_t(getOffset()) + getBytes() > bytes)
    return emitOpError("copies ")
           << getBytes() << " bytes to offset " << getOffset()
           << ", but a buffer has " << bytes;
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

//===- Wave.cpp - The ck_wave dialect -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/IR/Expressions.h"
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

Type wave::getLoadedType(plan::BufferType buffer, Type tile) {
  Type element = getElementTypeOrSelf(tile);
  return plan::isNibble(buffer.getElementType()) && element.isSignlessInteger(8)
             ? element
             : buffer.getElementType();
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

LogicalResult TransposeSharedOp::verify() {
  SharedType type = getShared().getType();
  Type swapped = SharedLayout(type).transpose().getType(type.getElementType());
  if (getType() != swapped)
    return emitOpError("must give ") << swapped << ", but gives " << getType();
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
  if (bytes == 0)
    return emitOpError("cannot transpose elements of ")
           << getType().getElementType();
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

LogicalResult wave::verifyBoxPanels(Operation *op, SharedType type) {
  SharedLayout shared(type);
  int bytes = shared.getPanelBytes();
  if (!llvm::isPowerOf2_32(bytes) || bytes < Target::kAccessBytes ||
      bytes > kLongestPanelBytes || !shared.swizzle.empty())
    return op->emitOpError("needs panels of a power of two from 16 to ")
           << kLongestPanelBytes << " bytes without a swizzle, but has "
           << type;
  return success();
}

static LogicalResult verifyBoxes(AsyncCopyOp op) {
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id) || failed(verifyBoxPanels(op, op.getShared().getType())))
    return failure();
  SharedLayout shared(op.getShared().getType());
  Layout layout(op.getTileType());
  int waves = getExtent(layout.sides[1 - shared.fastSide], Digit::Thread);
  if (layout.getShape() != shared.shape ||
      layout.firstThread % id->target->waveSize != 0 ||
      layout.sides != getBoxLayout(shared, waves, id->target->waveSize).sides)
    return op.emitOpError("needs each wave to have consecutive lines of all "
                          "panels, but has ")
           << op.getTileType();
  WindowAttr window = op.getWindow();
  std::array sides = {window.getRows(), window.getColumns()};
  if (!kernel::isMatrix(window.getAxes().getAxes(),
                        window.getView().getCoordinates(),
                        sides[shared.fastSide], sides[1 - shared.fastSide]))
    return op.emitOpError("needs a matrix without bounds that is contiguous "
                          "along its panels, but has ")
           << window;
  return success();
}

static LogicalResult verifyFragments(AsyncCopyOp op) {
  bool isPacked = op.getMode() == CopyMode::Packed;
  SharedLayout shared(op.getShared().getType());
  int bytes = Layout(op.getTileType()).fragment * shared.elementBytes;
  if (bytes < 4 || bytes > Target::kAccessBytes || (isPacked && bytes == 8))
    return op.emitOpError("copies fragments of 4 to 16 bytes, and not of 8 if "
                          "it is packed, but has ")
           << bytes;
  if (op.getMulticast())
    return op.emitOpError("can multicast only boxes");
  if (isPacked && shared.padding != 0)
    return op.emitOpError("cannot be packed if shared memory is padded");
  return success();
}

LogicalResult AsyncCopyOp::verify() {
  if (getMode() != CopyMode::Lanes && getRowOffsets())
    return emitOpError("cannot have row offsets with '")
           << stringifyEnum(getMode()) << "'";
  RankedTensorType type = getTileType();
  return success(
      succeeded(verifySharedAccess(*this, type, getShared().getType(), 0)) &&
      succeeded(getMode() == CopyMode::Boxes ? verifyBoxes(*this)
                                             : verifyFragments(*this)) &&
      succeeded(wave::verifyFitsKernel(*this, type)) &&
      succeeded(wave::verifyAddress(
          *this, type, getLoadedType(getBuffer().getType(), type))));
}

constexpr size_t kMaxTmaRank = 5;

LogicalResult TmaStoreOp::verify() {
  if (size_t rank = getCoordinates().size(); rank < 1 || rank > kMaxTmaRank)
    return emitOpError("takes 1 to 5 coordinates, but has ") << rank;
  return success();
}

LogicalResult MbarrierArriveOp::verify() {
  if (getRank() && getAfterCopies())
    return emitOpError(
        "cannot wait for copies at another workgroup's mbarrier");
  return success();
}

LogicalResult TmaLoadOp::verify() {
  size_t rank = getCoordinates().size(), taps = getTaps().size();
  if (rank < 1 || rank > kMaxTmaRank || (taps != 0 && taps + 2 != rank))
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
        ArrayRef(swizzled.swizzle) != type.getSwizzle() ||
        type.getPadding() != 0)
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

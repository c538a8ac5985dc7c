//===- Accesses.cpp - Loads and stores with layouts -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "../KernelToWave/Tma.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using kernel::AxisKind;
using wave::Layout;

Int Lowering::getIndex(const Box::Index &index) {
  // An index this far out finds nothing, and adding a tile cannot overflow it.
  int64_t limit = dataflow.has64BitOffsets
                      ? int64_t(1) << 50
                      : kMaxNarrowExtent + kMaxNarrowExtent / 2;
  Int value = getInt(index.value);
  if (index.range.high > limit)
    value = min(value, limit);
  if (index.range.low < -limit)
    value = max(value, -limit);
  return value.castTo(workgroup.indexType);
}

Lowering::Address Lowering::locate(const Box &box, const Layout &layout,
                                   bool isStore) {
  Address address;
  wave::TileAddress &own = address.tile;
  own.axes = box.spec.axes;
  own.symbols = box.spec.symbols;
  own.view = box.getAccess().view;
  own.width = box.getAccess().knownWidth;
  own.rows = box.shape[0];
  // Only an MMA's operand has a k.
  for (kernel::Axis &axis : own.axes)
    axis.kind = axis.kind == AxisKind::K ? AxisKind::N : axis.kind;
  for (const Box::Index &index : box.point) {
    own.point.push_back(getIndex(index));
    if (index.mayBeOutside)
      address.exists =
          address.exists &&
          isBelow(own.point.back(), workgroup.indices.evaluate(index.extent));
  }

  int columns = layout.getShape()[1];
  own.inBounds = {box.isInBounds(0, box.shape[0]), box.isInBounds(1, columns)};
  for (auto [side, index] : llvm::enumerate(box.origin))
    if (index && index->range.low >= 0)
      own.origin[side] = getIndex(*index);
  // The columns that pad a tile must not reach its neighbour's place.
  if (const std::optional<Box::Index> &index = box.origin[1];
      isStore && columns > box.shape[1] && index && index->range.low >= 0 &&
      index->range.low < ranges.get(index->extent).high - box.shape[1])
    own.ends[1] = min(own.origin[1] + box.shape[1],
                      workgroup.indices.evaluate(index->extent));
  for (auto [side, end] : llvm::enumerate(box.ends)) {
    if (!end)
      continue;
    const Box::Index &index = *box.origin[side];
    Int last = min(getIndex({end, ranges.get(end), {}, {}, true}),
                   workgroup.indices.evaluate(index.extent));
    if (ranges.get(end).low < 0)
      last = max(last, 0);
    own.ends[side] = index.range.low >= 0
                         ? last
                         : min(last - getIndex(index), box.shape[side]);
  }
  if (box.columns.empty())
    return address;

  // A gather's rows are those of its window.
  Layout column = layout.drop(1);
  Type offsetType = box.hasWideRows ? b.getI64Type() : workgroup.indexType;
  auto indices = llvm::map_to_vector(box.columns, [&](const Box::Index &index) {
    return get(index.value, column);
  });
  own.rowOffsets = workgroup.map(
      indices, column, [&](ImplicitLocOpBuilder &b, ValueRange row) {
        Int offset = 0, exists = 1;
        for (auto [element, index] : llvm::zip_equal(row, box.columns)) {
          Type type = element.getType().isInteger(64) ? element.getType()
                                                      : workgroup.indexType;
          Int value = Int(b, element).castTo(type);
          exists = exists && isBelow(value, workgroup.indices.evaluate(
                                                index.extent, {}, type));
          offset = offset +
                   value.castTo(offsetType) *
                       workgroup.indices.evaluate(index.stride, {}, offsetType);
        }
        return select(exists, offset, -1, offsetType).get(b, offsetType);
      });
  return address;
}

/// Calls the columns of a window k, so that a pipeline may drop their masks.
static void markAsDepth(wave::TileAddress &address) {
  address.sides[1] = AxisKind::K;
  for (kernel::Axis &axis : address.axes)
    axis.kind = axis.kind == AxisKind::N ? AxisKind::K : axis.kind;
}

Value Lowering::load(AccessOpInterface op, const Layout &wanted) {
  // The most that a loop's early loads may hold in a lane.
  constexpr int kEarlyRegisters = 32;
  if (Value shared = columnBuffers.lookup(op);
      shared && !producing &&
      wanted.getShape()[0] <=
          cast<wave::SharedType>(shared.getType()).getRows())
    return wave::LoadSharedOp::create(
        b, wanted.getType(getElementTypeOrSelf(op.getValue())),
        wave::ReadKind::Plain, shared, workgroup.getFirstBuffer(), 0);
  bool isOperand = producing && operand && operand->load == op &&
                   !(op.isIndexed() && operand->isLoadTransposed);
  bool isTransposed = isOperand && operand->isLoadTransposed;
  Layout layout = isTransposed ? wanted.transpose() : wanted;
  Box box(ranges, op, isTransposed);
  auto [address, exists] = locate(box, layout, /*isStore=*/false);
  if (isOperand && layout.getShape()[1] == box.shape[1] &&
      crossesOnlyAtTail(ranges, *operand))
    markAsDepth(address);
  Value tile = workgroup.load(box.getAccess().source, address, layout, exists);

  // A loop without MMAs has nothing else to hide its loads behind, and a column
  // takes few registers.
  if (auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
      loop && !producing && (dataflow.mmas.empty() || layouts.loadsEarly(op)) &&
      dataflow.canRunAhead(op.getValue(), loop)) {
    int words = layout.countWords(box.getAccess().getElementBytes());
    if (int &held = earlyRegisters[loop]; held + words <= kEarlyRegisters) {
      held += words;
      tile.getDefiningOp<wave::LoadOp>().setAhead(true);
    }
  }

  if (Value padding = getPadding(op)) {
    Value scalar = getScalar(padding);
    tile = workgroup.fill(tile, scalar, address);
    if (!exists.is(1))
      tile = workgroup.map(
          tile, layout, [&](ImplicitLocOpBuilder &b, ValueRange x) {
            return arith::SelectOp::create(b, exists.getBool(b), x[0], scalar);
          });
  }
  return transpose(tile, isTransposed);
}

/// Puts `place` where TMA finds a tile, which if it does not exist is beyond
/// the tensor's rows.
static void moveTo(wave::Workgroup &place, const wave::TileAddress &address,
                   Int exists) {
  for (auto [axis, index] :
       llvm::zip_equal(place.spec.getAxes(AxisKind::Batch), address.point))
    place.point[axis] = select(exists, index, 0, place.indexType);
  place.origin = {
      select(exists, address.origin[0], kMaxNarrowExtent, place.indexType),
      address.origin[1]};
}

void Lowering::store(AccessOpInterface op, std::optional<FoldKind> atomic) {
  // A store of less than a sector costs memory as much as a whole one.
  constexpr int kLanesPerRow = 4;
  Value value = op.getValue(), tile;
  Box box(ranges, op, /*isTransposed=*/false);
  const kernel::Access &access = box.getAccess();
  if (isTile(value.getType())) {
    tile = getWhole(value, layouts.getLayout(value));
  } else {
    Value scalar = getScalar(value);
    tile =
        workgroup.map({}, Layout(), [&](auto &, ValueRange) { return scalar; });
  }
  if (wave::SharedType type = layouts.resultBuffers.lookup(op)) {
    Address address = locate(box, Layout(tile.getType()), /*isStore=*/true);
    wave::Workgroup place(b, box.spec, workgroup.target, workgroup.kernel);
    moveTo(place, address.tile, address.exists);
    return wave::TmaResults(place, wave::SharedLayout(type),
                            resultBuffers[type], address.tile.ends[0])
        .store(tile, access, /*adds=*/atomic.has_value());
  }
  int fast = box.spec.getFastSide(access);
  if (Layout layout(tile.getType());
      !atomic && !layouts.mmas.empty() &&
      !layouts.whole.mma.instruction.allowsAnyOrder() &&
      layout.sides[fast].size() > 2 && layout.getRun(fast) == 2 &&
      layout.sides[fast][1] == Digit{Digit::Thread, kLanesPerRow, 1} &&
      2 * kLanesPerRow * access.getElementBytes() < Target::kSectorBytes)
    tile = wave::widenRuns(
        b, tile, fast,
        box.spec.getAccessWidth(access, fast ? AxisKind::K : AxisKind::M));
  Address address = locate(box, Layout(tile.getType()), /*isStore=*/true);
  if (!address.exists.is(0))
    workgroup.branch(address.exists, {}, [&] {
      workgroup.store(tile, access.source, address.tile, atomic);
    });
}

void Lowering::produceColumn(AccessOpInterface op) {
  operand = nullptr;
  Value shared = columnBuffers[op];
  Layout layout = wave::getBlockedLayout(
      {cast<wave::SharedType>(shared.getType()).getRows(), 1},
      layouts.whole.producerThreads,
      /*fastSide=*/0, /*width=*/1);
  layout.firstThread = layouts.threads;
  Box box(ranges, op, /*isTransposed=*/false);
  auto [address, exists] = locate(box, layout, /*isStore=*/false);
  workgroup.copy(box.getAccess().source, address, layout, shared,
                 wave::CopyMode::Lanes, exists);
}

void Lowering::produce(const MmaTiling &own, int number) {
  operand = &own.mma->operands[number];
  const kernel::MatmulTiling::OperandPath &path = own.tiling.paths[number];
  Value shared = getBuffers(own, number);
  filled.insert(shared);
  if (path.copy == CopyKind::Registers) {
    wave::StoreSharedOp::create(b, getOperand(own, number, path.load), shared,
                                workgroup.getFirstBuffer());
    return;
  }
  // A gather's rows are those of its window, so it fills a transposed view.
  AccessOpInterface load = operand->load;
  bool isTurned = load.isIndexed() && operand->isLoadTransposed;
  Layout layout = isTurned ? path.load.transpose() : path.load;
  if (isTurned)
    shared = transposeShared(shared);
  Box box(ranges, operand->load, operand->isLoadTransposed && !isTurned);
  auto [address, exists] = locate(box, layout, /*isStore=*/false);
  if (path.mode) {
    if (crossesOnlyAtTail(ranges, *operand))
      markAsDepth(address);
    return workgroup.copy(box.getAccess().source, address, layout, shared,
                          *path.mode, exists);
  }
  wave::Workgroup place(b, box.spec, workgroup.target, workgroup.kernel);
  moveTo(place, address, exists);
  wave::copyByTma(place, 0, {address.origin[1]}, shared, /*sharers=*/{},
                  address.ends[1 - path.shared.fastSide]);
}

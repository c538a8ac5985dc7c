//===- Addresses.cpp - Where a lane reads and writes ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Addresses.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

Int ThreadPlace::getId(ImplicitLocOpBuilder &b, const Layout &layout) {
  return Int(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x))
             .castTo(b.getI32Type()) -
         layout.firstThread;
}

ThreadPlace::ThreadPlace(plan::KernelOp kernel, const Layout &layout, Int id) {
  int threads = kernel.getThreads() - layout.firstThread;
  for (int side : {0, 1}) {
    int weight = 1;
    for (Digit digit : layout.sides[side]) {
      if (digit.owner == Digit::Thread) {
        Int value = id / digit.stride;
        if (digit.stride * digit.size < threads)
          value = value % digit.size;
        point[side] = point[side] + value * weight;
      }
      weight *= digit.size;
    }
  }
  int owners = layout.getThreadCount();
  if (auto roles =
          kernel->getAttrOfType<RolesAttr>(WaveDialect::kRolesAttrName))
    threads =
        std::max<int>(roles.getConsumers(), threads - roles.getConsumers());
  isOwner = owners < threads ? isLess(id, owners) : 1;
  // Threads also hold copies where the digits leave a gap.
  SmallVector<Digit> digits(layout.sides[0].begin(), layout.sides[0].end());
  digits.append(layout.sides[1]);
  llvm::erase_if(digits,
                 [](Digit digit) { return digit.owner != Digit::Thread; });
  std::ranges::sort(digits, {}, &Digit::stride);
  int below = 1;
  for (Digit digit : digits) {
    if (digit.stride != below)
      isOwner = isOwner && isLess(id % digit.stride, below);
    below = digit.stride * digit.size;
  }
}

WindowAddresses::WindowAddresses(ImplicitLocOpBuilder &b, Operation *op,
                                 WindowAttr window, ValueRange symbols,
                                 ValueRange position, std::array<Value, 2> ends,
                                 ArrayRef<bool> inBounds,
                                 std::optional<int> wantedRows,
                                 RankedTensorType tile, Int threadId)
    : b(b), indices(b, op->getParentOfType<plan::KernelOp>(), symbols,
                    position.front().getType()),
      axes(window.getAxes().getAxes()), view(window.getView().getCoordinates()),
      bounded(llvm::make_filter_range(
          view, [](const Coordinate &c) { return bool(c.bound); })),
      kinds({window.getRows(), window.getColumns()}),
      sides({Side(axes, view, kinds[0]), Side(axes, view, kinds[1])}),
      ends(ends), inBounds(inBounds), wantedRows(wantedRows), layout(tile),
      elementBytes(isa<FillOp, IotaOp>(op)
                       ? 1
                       : plan::getStorageBytes(tile.getElementType())),
      widest(window.getWidth()), isStore(isa<StoreOp>(op)),
      isFill(isa<FillOp>(op)),
      thread(op->getParentOfType<plan::KernelOp>(), layout, threadId) {
  auto next = position.begin();
  for (Axis axis : axes)
    point.push_back(axis.isUniform() ? Int(b, *next++) : 0);
  origin = {Int(b, next[0]), Int(b, next[1])};
  numberTaps();
}

int WindowAddresses::getRun(int side, int limit) const {
  int run = std::min({limit, widest, Target::kAccessBytes / elementBytes,
                      layout.getRun(side)});
  // An access must not straddle the last row that is wanted.
  return side == 0 && wantedRows ? std::gcd(run, *wantedRows) : run;
}

SmallVector<SmallVector<int, 16>, 0>
WindowAddresses::getAccesses(int limit) const {
  std::array<int, 2> widths;
  for (int side : {0, 1})
    widths[side] = ends[side] ? 1
                              : sides[side].getAccessWidth(getRun(side, limit),
                                                           inBounds[side]);
  int side = widths[1] >= widths[0];
  return layout.getVectors(side, widths[side]);
}

std::optional<WindowAddresses::RaggedAccesses>
WindowAddresses::getRaggedAccesses() {
  for (int side : {1, 0}) {
    int width = getRun(side, INT_MAX);
    // A branch would split the main loop.
    if (kinds[side] == AxisKind::K || !sides[side].isContiguous ||
        sides[side].parts.size() != 1 ||
        width <= int(getAccesses().front().size()))
      continue;
    Int end = ends[side] ? Int(b, ends[side])
                         : indices.evaluate(sides[side].parts[0].extent);
    std::optional<int64_t> known = end.getConstant();
    return RaggedAccesses{layout.getVectors(side, width),
                          known && *known >= 0 ? int(*known % width)
                                               : width - 1,
                          isLess(end - origin[side], layout.getShape()[side])};
  }
  return std::nullopt;
}

Value WindowAddresses::getWholeOffset(ArrayRef<int> run) {
  Int first(b, getOffset(run.front())), last(b, getOffset(run.back()));
  return select(isLess(last, 0), last, first, getOffsetType())
      .get(b, getOffsetType());
}

Value WindowAddresses::getRemainderOffset(ArrayRef<int> run, int i) {
  Int own(b, getOffset(run[i])), last(b, getOffset(run.back()));
  Type type = getOffsetType();
  int64_t masked = llvm::minIntN(type.getIntOrFloatBitWidth());
  return select(isLess(last, 0), own, masked, type).get(b, type);
}

SmallVector<Int> WindowAddresses::getDigits(int side, Int index) {
  return indices.split(
      index, llvm::map_to_vector(sides[side].parts,
                                 [](Side::Part part) { return part.extent; }));
}

bool WindowAddresses::movesWith(const Coordinate &coordinate,
                                AxisKind kind) const {
  return llvm::any_of(llvm::enumerate(axes), [&](auto axis) {
    return axis.value().kind == kind &&
           coordinate.index.isFunctionOfDim(axis.index());
  });
}

AffineExpr WindowAddresses::getFixedPart(const Coordinate &coordinate) const {
  return dropAxes(coordinate.index, axes,
                  [](const Axis &axis) { return axis.kind >= AxisKind::Step; });
}

AffineExpr WindowAddresses::getStepPart(const Coordinate &coordinate) const {
  AffineExpr part = b.getAffineConstantExpr(0);
  for (auto [position, axis] : llvm::enumerate(axes))
    if (axis.kind == AxisKind::Step)
      part = part + b.getAffineDimExpr(position) *
                        getCoefficient(coordinate.index, position);
  return part;
}

Value WindowAddresses::getBase() {
  Type i64 = b.getI64Type();
  auto getBytes = [&](Int index, AffineExpr stride) {
    return index.is(0) ? 0
                       : index.castTo(i64) *
                             indices.evaluate(stride * elementBytes, {}, i64);
  };
  // What moves is added last, so that the rest is the same in every step.
  Int base = 0;
  for (const Coordinate &coordinate : view)
    base = base + getBytes(indices.evaluate(getFixedPart(coordinate), point),
                           coordinate.stride);
  for (int side : {0, 1})
    if (!sides[side].isBroadcast)
      base = base + getBytes(getDigits(side, origin[side]).front(),
                             sides[side].parts.front().stride);
  for (auto [position, axis] : llvm::enumerate(axes))
    if (axis.kind == AxisKind::Step && dependsOn(view, position))
      base = base + getBytes(point[position],
                             kernel::getStride(view, position, b.getContext()));
  return base.get(b, i64);
}

Int WindowAddresses::getStride(int side) {
  ArrayRef<Side::Part> parts = sides[side].parts;
  return parts.empty() ? 0
                       : indices.evaluate(parts[0].stride, {}, b.getI64Type());
}

Int WindowAddresses::countLeft(int side) {
  std::optional<int> rows = side == 0 ? wantedRows : std::nullopt;
  if (inBounds[side] && !ends[side])
    return rows.value_or(layout.getShape()[side]);
  ArrayRef<Side::Part> parts = sides[side].parts;
  Int end = ends[side]      ? Int(b, ends[side])
            : parts.empty() ? 1
                            : indices.evaluate(parts[0].extent);
  Int left = end - origin[side];
  return (rows ? min(left, *rows) : left).castTo(b.getI32Type());
}

const WindowAddresses::Line &WindowAddresses::getLine(int side,
                                                      int registerIndex) {
  auto [entry, isNew] = lines[side].try_emplace(registerIndex);
  Line &line = entry->second;
  if (!isNew)
    return line;
  line = {0, 1, SmallVector<Int, 3>(bounded.size())};

  ArrayRef<Side::Part> parts = sides[side].parts;
  Int threadIndex = thread.point[side].castTo(indices.type);
  Int local = threadIndex + registerIndex;
  // A row beyond the result may hold anything, but a column beyond k may not.
  if (ends[side]) {
    line.exists = isLess(local, Int(b, ends[side]) - origin[side]);
  } else if (!inBounds[side] && (!sides[side].isBroadcast || isStore ||
                                 isFill || kinds[side] == AxisKind::K)) {
    AffineExpr extent = b.getAffineConstantExpr(1);
    for (Side::Part part : parts)
      extent = multiply(extent, part.extent);
    line.exists = isLess(local, indices.evaluate(extent) - origin[side]);
  }
  if (side == 0 && wantedRows &&
      registerIndex + layout.getPointOfThread(layout.getThreadCount() - 1)[0] >=
          *wantedRows)
    line.exists = line.exists && isLess(local, *wantedRows);
  Int own;
  if (side == 0 && indexedRows) {
    own = Int(b, indexedRows->get(
                     indexedRows->layout.getRegister({registerIndex, 0})));
    line.exists = line.exists && isAtMost(0, own);
    own = own * elementBytes;
    if (indexedRows->elementType != indices.type)
      line.wideOffset = std::exchange(own, 0);
    line.offset = own;
  }
  if (sides[side].isBroadcast)
    return line;

  auto getStep = [&](Side::Part part) {
    return indices.evaluate(part.stride * elementBytes);
  };
  SmallVector<Int> digits;
  if (parts.size() == 1) {
    // Keep the register's part apart: it may fit the instruction's immediate.
    Int step = getStep(parts.front());
    line.offset = own + threadIndex * step + registerIndex * step;
    if (!isBounded(view, parts.front().axis))
      return line;
    digits = {origin[side] + local};
  } else {
    digits = getDigits(side, origin[side] + local);
    line.offset =
        own + (digits.front() - getDigits(side, origin[side]).front()) *
                  getStep(parts.front());
    for (auto [digit, part] : llvm::drop_begin(llvm::zip_equal(digits, parts)))
      line.offset = line.offset + digit * getStep(part);
  }
  for (auto [value, coordinate] : llvm::zip_equal(line.coordinates, bounded))
    for (auto [digit, part] : llvm::zip_equal(digits, parts))
      value = value + digit * indices.evaluate(
                                  getCoefficient(coordinate.index, part.axis));
  return line;
}

/// A constant that an extent never exceeds, given that it is largest in the
/// first batch.
static std::optional<int64_t> getUpperBound(AffineExpr extent,
                                            ArrayRef<Axis> axes) {
  extent = dropAxes(extent, axes, [](const Axis &) { return true; });
  while (extent.getKind() == AffineExprKind::CeilDiv)
    extent = cast<AffineBinaryOpExpr>(extent).getLHS();
  return getConstant(extent);
}

void WindowAddresses::numberTaps() {
  constexpr int64_t kMaskBits = 32;
  if (!indices.type.isInteger(kMaskBits))
    return;
  taps.emplace_back(axes.size(), b.getAffineConstantExpr(0));
  for (auto [position, axis] : llvm::enumerate(axes)) {
    if (axis.kind != AxisKind::Step || !isBounded(view, position))
      continue;
    std::optional<int64_t> extent = getUpperBound(axis.extent, axes);
    int64_t before = taps.size();
    if (!extent || *extent > kMaskBits / before)
      return taps.clear();
    for (int64_t digit = 1; digit < *extent; ++digit) {
      for (int64_t faster : llvm::seq(before)) {
        taps.push_back(SmallVector<AffineExpr>(taps[faster]));
        taps.back()[position] = b.getAffineConstantExpr(digit);
      }
    }
    tap = tap + point[position] * before;
  }
}

Int WindowAddresses::getMissingTaps(const Coordinate &coordinate, Int start) {
  AffineExpr stepPart = getStepPart(coordinate);
  llvm::SmallMapVector<AffineExpr, uint32_t, 8> tapsByShift;
  for (auto [number, values] : llvm::enumerate(taps))
    tapsByShift[stepPart.replaceDims(values)] |= uint32_t(1) << number;

  Int missing = 0, bound = indices.evaluate(coordinate.bound);
  for (auto [shift, bits] : tapsByShift)
    missing = missing | select(isBelow(start + indices.evaluate(shift), bound),
                               0, bits, indices.type);
  return missing;
}

Value WindowAddresses::getOffset(int number) {
  auto [rowIndex, columnIndex] = layout.getPointOfRegister(number);
  const Line &row = getLine(0, rowIndex), &column = getLine(1, columnIndex);
  bool columnsMove = kinds[1] == AxisKind::K;

  // Conditions that hold for the whole loop, for each tap, and for this step.
  Int always = row.exists && (columnsMove ? 1 : column.exists) &&
               (isStore ? thread.isOwner : 1);
  Int missingTaps = 0;
  Int now = columnsMove ? column.exists : 1;
  for (auto [i, coordinate] : llvm::enumerate(bounded)) {
    Int start = row.coordinates[i] +
                indices.evaluate(getFixedPart(coordinate), point) +
                column.coordinates[i];
    bool withSteps = movesWith(coordinate, AxisKind::Step);
    bool withK = movesWith(coordinate, AxisKind::K);
    if (withSteps && !withK && !taps.empty()) {
      missingTaps = missingTaps | getMissingTaps(coordinate, start);
      continue;
    }
    Int &condition = withSteps || withK ? now : always;
    condition =
        condition &&
        isBelow(start + indices.evaluate(getStepPart(coordinate), point),
                indices.evaluate(coordinate.bound));
  }

  int signBit = indices.type.getIntOrFloatBitWidth() - 1;
  Int masked = llvm::minIntN(signBit + 1), offset = row.offset + column.offset;
  if (row.wideOffset) {
    Type i64 = b.getI64Type();
    Int exists = always && now && isEqual(missingTaps >> tap & 1, 0);
    return select(exists, *row.wideOffset + offset.castTo(i64), INT64_MIN, i64)
        .get(b, i64);
  }
  if (columnsMove && sides[1].parts.size() > 1)
    now = std::exchange(always, 1) && now;
  offset = select(always, offset, masked, indices.type);
  offset = offset | ((missingTaps >> tap) << signBit);
  return select(now, offset, masked, indices.type).get(b, indices.type);
}

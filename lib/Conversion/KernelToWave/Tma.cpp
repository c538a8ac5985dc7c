//===- Tma.cpp - Loading and storing by tensor map ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Tma.h"

#include "CK/Dialect/Kernel/Scheduling/TmaView.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

/// A matrix's offset is spelled by two more dimensions, whose strides are these
/// powers of two in bytes. Together they reach all memory.
constexpr int kFineBits = 4, kCoarseBits = 28;

/// A matrix whose lines end at run time has this power of two of them, and each
/// box is placed so that they end there. A last dimension takes as many lines
/// off the address again, modulo 2^64.
constexpr int kEndBits = 30;

static bool hasOffset(const TmaView &view) {
  return view.offset && view.offset != 0;
}

/// A box is `lines` of one panel.
static Value createTensorMap(Workgroup &workgroup, const Access &operand,
                             const TmaView &view, const SharedLayout &shared,
                             int lines, bool hasEnd = false) {
  ImplicitLocOpBuilder host(workgroup.b);
  host.setInsertionPoint(workgroup.kernel);
  SmallVector<Value> extents, strides;
  auto addDimension = [&](Int extent, Int stride) {
    if (!extents.empty())
      strides.push_back(stride.getIndex(host));
    extents.push_back(extent.getIndex(host));
  };
  for (auto [extent, stride] : view.dimensions)
    addDimension(workgroup.spec.evaluate(host, extent),
                 workgroup.spec.evaluate(host, stride * shared.elementBytes));
  SmallVector<int> box = {shared.panel, lines};
  if (hasOffset(view) || hasEnd) {
    for (int bits : {kFineBits, kCoarseBits}) {
      addDimension(1 << (kCoarseBits - kFineBits), 1 << bits);
      box.push_back(1);
    }
  }
  if (hasEnd) {
    extents[1] = Int(1 << kEndBits).getIndex(host);
    addDimension((1 << kEndBits) + 1,
                 (int64_t(1) << (64 - kEndBits)) - Int(host, strides.front()));
    box.push_back(1);
  }
  SmallVector<int> steps, lower, upper;
  for (const TmaView::Window &window : view.windows) {
    steps.push_back(window.step);
    lower.push_back(window.lower);
    upper.push_back(window.upper);
  }
  return plan::TensorMapOp::create(host, host.getType<plan::TensorMapType>(),
                                   operand.source, extents, strides, box,
                                   shared.getPanelBytes(), steps, lower, upper);
}

/// The coordinates beyond those of the matrix at `point`. If its lines have an
/// `end`, this moves `line` too.
static SmallVector<Int> getOffset(Workgroup &workgroup, const TmaView &view,
                                  ArrayRef<Int> point, int elementBytes,
                                  Int &line, std::optional<Int> end) {
  if (!hasOffset(view) && !end)
    return {};
  Type i64 = workgroup.b.getI64Type();
  Int bytes =
      workgroup.indices.evaluate(view.offset * elementBytes, point, i64);
  if (end) {
    bytes = bytes + end->castTo(i64) *
                        workgroup.indices.evaluate(
                            view.dimensions[1].stride * elementBytes, {}, i64);
    line = (1 << kEndBits) - max(*end - line, 0);
  }
  SmallVector<Int> coordinates = {
      (bytes & ((1 << kCoarseBits) - 1)) >> kFineBits, bytes >> kCoarseBits};
  coordinates.append(bool(end), 1 << kEndBits);
  return coordinates;
}

static SmallVector<Value> getWords(ImplicitLocOpBuilder &b,
                                   ArrayRef<Int> values) {
  return llvm::map_to_vector(
      values, [&](Int value) { return value.get(b, b.getI32Type()); });
}

void wave::copyByTma(Workgroup &workgroup, int number, const Step &step,
                     Value shared, Value sharers, std::optional<Int> end) {
  ImplicitLocOpBuilder &b = workgroup.b;
  const KernelSpec &spec = workgroup.spec;
  KernelIndices &indices = workgroup.indices;
  SmallVector<Int> point = workgroup.getPoint(step);
  const Access &operand = spec.operands[number];
  SharedLayout layout(cast<SharedType>(shared.getType()));
  TmaView view = *TmaView::get(spec, operand);

  std::array corner = {workgroup.origin[number], step.back()};
  SmallVector<Int> coordinates = {corner[layout.fastSide]};
  SmallVector<Value> taps;
  if (view.windows.empty()) {
    coordinates.push_back(corner[1 - layout.fastSide]);
  } else {
    SmallVector<Int> digits = indices.split(
        corner[0],
        llvm::map_to_vector(spec.getAxes(spec.getSides(operand)[0]),
                            [&](unsigned a) { return spec.axes[a].extent; }));
    for (const TmaView::Window &window : view.windows) {
      coordinates.push_back(digits.pop_back_val() * window.step + window.lower);
      taps.push_back(
          indices.evaluate(window.tap, point).get(b, b.getI16Type()));
    }
    coordinates.push_back(digits.empty() ? 0 : digits.front());
  }
  coordinates.append(getOffset(workgroup, view, point, layout.elementBytes,
                               coordinates[1], end));

  int lines = layout.shape[1 - layout.fastSide];
  Value shift;
  if (sharers) {
    Point cluster = spec.schedule.getCluster();
    lines /= cluster[1 - number];
    Int first = (number == 0 ? workgroup.rank / cluster[0]
                             : workgroup.rank % cluster[0]) *
                lines;
    coordinates[1] = coordinates[1] + first;
    shift = (first * layout.getPanelBytes()).get(b, b.getI32Type());
  }
  Value map =
      createTensorMap(workgroup, operand, view, layout, lines, bool(end));
  int bytes = layout.getBytes() / layout.countPanels();
  for (int panel : llvm::seq(layout.countPanels())) {
    SmallVector<Value> words = getWords(b, coordinates);
    TmaLoadOp::create(b, map, words, taps, shared, workgroup.getFirstBuffer(),
                      panel * bytes, bytes, /*mbarriers=*/nullptr, sharers,
                      shift);
    coordinates.front() = coordinates.front() + layout.panel;
  }
}

TmaResults::TmaResults(Workgroup &workgroup, const SharedLayout &buffers,
                       Value shared, std::optional<Int> end)
    : buffers(buffers), workgroup(workgroup), shared(shared), end(end) {}

/// Where a wave's boxes of `size` start along a side that has these digits.
static SmallVector<Int> getBoxStarts(ArrayRef<Digit> digits, int size,
                                     Int thread) {
  SmallVector<Int> starts = {0};
  int weight = 1;
  for (Digit digit : digits) {
    int step = std::exchange(weight, weight * digit.size);
    if (weight <= size)
      continue;
    for (Int start : std::exchange(starts, {})) {
      if (digit.owner == Digit::Thread)
        starts.push_back(start + thread / digit.stride % digit.size * step);
      else
        for (int next = 0; next < weight; next += std::max(step, size))
          starts.push_back(start + next);
    }
  }
  return starts;
}

void TmaResults::store(Value slice, const Access &output, bool adds) {
  // The rows that a wave has of one wgmma.
  constexpr int kWaveLines = 16;
  ImplicitLocOpBuilder &b = workgroup.b;
  Type i32 = b.getI32Type(), type = getElementTypeOrSelf(slice);
  if (!shared)
    shared = workgroup.allocate(buffers.getType(type), kAlignment);
  TmaView view = *TmaView::get(workgroup.spec, output);
  Value map =
      createTensorMap(workgroup, output, view, buffers, kWaveLines, bool(end));
  int fast = buffers.fastSide;
  Int thread(
      b, lane::ReadFirstLaneOp::create(b, workgroup.getThread().get(b, i32)));
  int parts = Layout(slice.getType()).getShape()[fast] / buffers.shape[fast];
  Layout layout = Layout(slice.getType()).slice(fast, parts);
  SmallVector<Int> lines =
      getBoxStarts(layout.sides[1 - fast], kWaveLines, thread);
  SmallVector<Int> columns =
      getBoxStarts(layout.sides[fast], buffers.panel, thread);

  for (int part : llvm::seq(parts)) {
    // The last tile's boxes have had a whole main loop to leave.
    int number = stored++, buffer = number % buffers.buffers;
    if (number == 0 || number >= buffers.buffers)
      TmaStoreWaitOp::create(b, number == 0
                                    ? 0
                                    : (buffers.buffers - 1) * lines.size() *
                                          columns.size());
    Point corner = {0, 0};
    corner[fast] = part * buffers.shape[fast];
    Value own = parts == 1
                    ? slice
                    : SliceOp::create(b, layout.getType(type), slice, corner);
    StoreSharedOp::create(b, own, shared, Int(buffer).get(b, i32));
    for (Int line : lines) {
      Int top = workgroup.origin[1 - fast] + line;
      SmallVector<Int> offset = getOffset(workgroup, view, workgroup.point,
                                          buffers.elementBytes, top, end);
      for (Int column : columns) {
        SmallVector<Int> coordinates = {
            workgroup.origin[fast] + corner[fast] + column, top};
        coordinates.append(offset);
        SmallVector<Value> words = getWords(b, coordinates);
        Int start = (column * buffers.shape[1 - fast] + line * buffers.panel) *
                        buffers.elementBytes +
                    buffer * buffers.getBytes();
        TmaStoreOp::create(b, shared, start.get(b, i32), map, words, adds);
      }
    }
  }
}

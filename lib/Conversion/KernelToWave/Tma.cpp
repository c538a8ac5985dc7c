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

static bool hasOffset(const TmaView &view) {
  return view.offset && view.offset != 0;
}

/// A box is `lines` of one panel.
static Value createTensorMap(Workgroup &workgroup, const Access &operand,
                             const TmaView &view, const SharedLayout &shared,
                             int lines) {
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
  if (hasOffset(view)) {
    for (int bits : {kFineBits, kCoarseBits}) {
      addDimension(1 << (kCoarseBits - kFineBits), 1 << bits);
      box.push_back(1);
    }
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

/// The coordinates that spell a matrix's offset at `point`, if it has one.
static SmallVector<Int> getOffset(Workgroup &workgroup, const TmaView &view,
                                  ArrayRef<Int> point, int elementBytes) {
  if (!hasOffset(view))
    return {};
  Int bytes = workgroup.indices.evaluate(view.offset * elementBytes, point,
                                         workgroup.b.getI64Type());
  return {(bytes & ((1 << kCoarseBits) - 1)) >> kFineBits,
          bytes >> kCoarseBits};
}

static SmallVector<Value> getWords(ImplicitLocOpBuilder &b,
                                   ArrayRef<Int> values) {
  return llvm::map_to_vector(
      values, [&](Int value) { return value.get(b, b.getI32Type()); });
}

void wave::copyByTma(Workgroup &workgroup, int number, const Step &step,
                     Value shared, Value sharers) {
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
  coordinates.append(getOffset(workgroup, view, point, layout.elementBytes));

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
  Value map = createTensorMap(workgroup, operand, view, layout, lines);
  int bytes = layout.getBytes() / layout.countPanels();
  for (int panel : llvm::seq(layout.countPanels())) {
    SmallVector<Value> words = getWords(b, coordinates);
    TmaLoadOp::create(b, map, words, taps, shared, workgroup.getFirstBuffer(),
                      panel * bytes, bytes, /*mbarriers=*/nullptr, sharers,
                      shift);
    coordinates.front() = coordinates.front() + layout.panel;
  }
}

TmaResults::TmaResults(Workgroup &workgroup, const SharedLayout &buffers)
    : buffers(buffers), workgroup(workgroup) {}

void TmaResults::store(Value slice) {
  // The rows that a wave has of one wgmma, and the period of the swizzle.
  constexpr int kWaveLines = 16, kAlignment = 1024;
  ImplicitLocOpBuilder &b = workgroup.b;
  Type i32 = b.getI32Type(), type = getElementTypeOrSelf(slice);
  if (!shared)
    shared = workgroup.allocate(buffers.getType(type), kAlignment);
  const Access &output = workgroup.spec.getOutput();
  TmaView view = *TmaView::get(workgroup.spec, output);
  Value map = createTensorMap(workgroup, output, view, buffers, kWaveLines);
  SmallVector<Int> offset =
      getOffset(workgroup, view, workgroup.point, buffers.elementBytes);

  // The first line of each of the wave's boxes.
  Layout layout(slice.getType());
  int fast = buffers.fastSide, weight = 1;
  Int thread(
      b, lane::ReadFirstLaneOp::create(b, workgroup.getThread().get(b, i32)));
  SmallVector<Int> lines = {0};
  for (Digit digit : layout.sides[1 - fast]) {
    int step = std::exchange(weight, weight * digit.size);
    if (step < kWaveLines)
      continue;
    for (Int line : std::exchange(lines, {})) {
      if (digit.owner == Digit::Thread)
        lines.push_back(line + thread / digit.stride % digit.size * step);
      else
        for (int i : llvm::seq(digit.size))
          lines.push_back(line + i * step);
    }
  }

  int panels = layout.getShape()[fast] / buffers.panel;
  Type panelType = layout.slice(fast, panels).getType(type);
  for (int panel : llvm::seq(panels)) {
    // The last tile's boxes have had a whole main loop to leave.
    int number = storedPanels++, buffer = number % buffers.buffers;
    if (number == 0 || number >= buffers.buffers)
      TmaStoreWaitOp::create(
          b, number == 0 ? 0 : (buffers.buffers - 1) * lines.size());
    Point corner = {0, 0};
    corner[fast] = panel * buffers.panel;
    Value part =
        panels == 1 ? slice : SliceOp::create(b, panelType, slice, corner);
    StoreSharedOp::create(b, part, shared, Int(buffer).get(b, i32));
    for (Int line : lines) {
      SmallVector<Int> coordinates = {workgroup.origin[fast] + corner[fast],
                                      workgroup.origin[1 - fast] + line};
      coordinates.append(offset);
      SmallVector<Value> words = getWords(b, coordinates);
      Int start = line * buffers.getPanelBytes() + buffer * buffers.getBytes();
      TmaStoreOp::create(b, shared, start.get(b, i32), map, words);
    }
  }
}

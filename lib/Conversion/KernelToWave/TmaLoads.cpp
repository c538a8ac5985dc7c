//===- TmaLoads.cpp - Loading by tensor map -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/TmaView.h"
#include "Mmas.h"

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

static Value createTensorMap(Workgroup &workgroup, const Access &operand,
                             const TmaView &view, const SharedLayout &shared) {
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
  SmallVector<int> box = {shared.panel, shared.shape[1 - shared.fastSide]};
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

void wave::copyByTma(Workgroup &workgroup, int number, const Step &step,
                     Value shared) {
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
  if (hasOffset(view)) {
    Int bytes = indices.evaluate(view.offset * layout.elementBytes, point,
                                 b.getI64Type());
    coordinates.push_back((bytes & ((1 << kCoarseBits) - 1)) >> kFineBits);
    coordinates.push_back(bytes >> kCoarseBits);
  }

  Value map = createTensorMap(workgroup, operand, view, layout);
  int panels = layout.shape[layout.fastSide] / layout.panel;
  int bytes = layout.getBytes() / panels;
  for (int panel : llvm::seq(panels)) {
    auto values = llvm::map_to_vector(
        coordinates, [&](Int value) { return value.get(b, b.getI32Type()); });
    TmaLoadOp::create(b, map, values, taps, shared, workgroup.getFirstBuffer(),
                      panel * bytes, bytes, /*mbarriers=*/nullptr);
    coordinates.front() = coordinates.front() + layout.panel;
  }
}

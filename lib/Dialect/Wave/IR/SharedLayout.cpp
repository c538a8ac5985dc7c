//===- SharedLayout.cpp - Tiles in shared memory --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Wave/IR/SharedLayout.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

SharedLayout::SharedLayout(SharedType type)
    : shape({type.getRows(), type.getColumns()}),
      elementBytes(plan::getStorageBytes(type.getElementType())),
      buffers(type.getBuffers()), fastSide(type.getFast()),
      panel(type.getPanel()), padding(type.getPadding()),
      swizzle(type.getSwizzle()) {}

SharedType SharedLayout::getType(Type elementType) const {
  return SharedType::get(elementType.getContext(), shape[0], shape[1],
                         elementType, buffers, fastSide, panel, padding,
                         swizzle);
}

int SharedLayout::applySwizzle(int offset) const {
  int swizzled = offset;
  for (auto [bit, mask] : llvm::enumerate(swizzle))
    if (offset >> bit & 1)
      swizzled ^= mask;
  return swizzled;
}

Layout wave::getBoxLayout(const SharedLayout &shared, int waves, int waveSize) {
  int fast = shared.fastSide, lines = shared.shape[1 - fast] / waves;
  Layout layout;
  layout.append(fast, {Digit::Register, shared.panel, 1});
  layout.append(1 - fast, {Digit::Register, lines, shared.panel});
  layout.append(1 - fast, {Digit::Thread, waves, waveSize});
  layout.append(fast,
                {Digit::Register, shared.countPanels(), shared.panel * lines});
  return layout;
}

ScratchImage::ScratchImage(const Layout &from, const Layout &to,
                           int elementBytes)
    : shape(from.getShape()), elementBytes(elementBytes) {
  auto countAccesses = [&](int side) {
    return from.getRegisterCount() / getWidth(from, side) +
           to.getRegisterCount() / getWidth(to, side);
  };
  fastSide = std::pair(countAccesses(1), shape[0]) <=
             std::pair(countAccesses(0), shape[1]);
  // Rows that are an odd number of accesses apart start in different banks.
  int widest = std::max(getWidth(from), getWidth(to));
  pitch = (shape[fastSide] / widest | (shape[1 - fastSide] > 1)) * widest *
          elementBytes;
}

int ScratchImage::getWidth(const Layout &layout, int side) const {
  return std::gcd(
      std::min(layout.getRun(side), Target::kAccessBytes / elementBytes),
      shape[side]);
}

int wave::getReadBytes(ReadKind kind, int elementBytes) {
  if (kind != ReadKind::DsReadTranspose && kind != ReadKind::DsLoadTranspose)
    return Target::kAccessBytes;
  if (elementBytes > 2)
    return 0;
  return kind == ReadKind::DsReadTranspose ? 8 : 8 * elementBytes;
}

int wave::getSharedAccessBytes(const SharedLayout &shared, const Layout &layout,
                               ReadKind kind) {
  if (kind == ReadKind::Plain)
    return std::min({layout.getRun(shared.fastSide) * shared.elementBytes,
                     shared.getPanelBytes() & -shared.getPanelBytes(),
                     Target::kAccessBytes});
  return getReadBytes(kind, shared.elementBytes);
}

SharedAccess::SharedAccess(const SharedLayout &shared, const Layout &layout,
                           ReadKind kind)
    : layout(layout), bytes(getSharedAccessBytes(shared, layout, kind)) {
  int width = bytes / shared.elementBytes;
  if (kind == ReadKind::Plain) {
    vectors = layout.getVectors(shared.fastSide, width);
    return;
  }
  for (int first = 0; first < layout.getRegisterCount(); first += width)
    vectors.emplace_back(llvm::seq(first, first + width).begin(),
                         llvm::seq(first, first + width).end());

  // A lane's address is that of the first element that its bytes deliver.
  auto lane = [&](int number) { return layout.getPointOfThread(number); };
  auto item = [&](int number) { return layout.getPointOfRegister(number); };
  int word = width / 4;
  if (kind == ReadKind::Ldmatrix)
    laneSteps = {lane(4), lane(8), lane(16), item(word), item(2 * word)};
  else if (kind == ReadKind::LdmatrixTranspose)
    laneSteps = {item(1), lane(1), lane(2), item(word), item(2 * word)};
  else if (kind == ReadKind::DsReadTranspose && width == 4)
    laneSteps = {lane(4), lane(8), item(1), item(2)};
  else if (kind == ReadKind::DsReadTranspose)
    laneSteps = {lane(8), item(1), item(2), item(4)};
  else if (shared.elementBytes == 2)
    laneSteps = {item(1), item(2), item(4)};
  else
    laneSteps = {item(1), item(2), lane(8), item(4)};
}

Point SharedAccess::getPointOfThread(int number) const {
  Point point =
      layout.getPointOfThread(number >> laneSteps.size() << laneSteps.size());
  for (auto [bit, step] : llvm::enumerate(laneSteps))
    if (number >> bit & 1)
      point = {point[0] + step[0], point[1] + step[1]};
  return point;
}

//===- SharedAddresses.cpp - Offsets in shared memory ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "SharedAddresses.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

static ThreadPlace getPlace(ImplicitLocOpBuilder &b, Operation *op,
                            const SharedAccess &access) {
  Int id = ThreadPlace::getId(b, access.layout);
  int low = access.laneSteps.size();
  ThreadPlace place(op->getParentOfType<plan::KernelOp>(), access.layout,
                    low ? id & -(1 << low) : id);
  for (auto [bit, step] : llvm::enumerate(access.laneSteps))
    for (int side : {0, 1})
      place.point[side] = place.point[side] + (id >> bit & 1) * step[side];
  return place;
}

SharedAddresses::SharedAddresses(ImplicitLocOpBuilder &b, Operation *op,
                                 SharedType type, const Layout &layout,
                                 ReadKind kind, int column)
    : shared(type), access(shared, layout, kind),
      thread(getPlace(b, op, access)), b(b), column(column) {
  for (int number : llvm::seq(layout.getThreadCount()))
    threadPoints.push_back(access.getPointOfThread(number));
}

std::pair<Int, int> SharedAddresses::getParts(int number) {
  Point point = access.layout.getPointOfRegister(number);
  point[1] += column;
  auto getOffset = [&](Point ofThread, Point ofRegister) {
    return shared.applySwizzle(shared.getPlainOffset<int>(
        {ofThread[0] + ofRegister[0], ofThread[1] + ofRegister[1]}));
  };
  for (auto [base, offset] : bases) {
    int distance = getOffset({}, point) - getOffset({}, base);
    if (llvm::all_of(threadPoints, [&](Point own) {
          return getOffset(own, point) - getOffset(own, base) == distance;
        }))
      return {offset, distance};
  }

  Int plain = shared.getPlainOffset<Int>(
      {thread.point[0] + point[0], thread.point[1] + point[1]});
  Int offset = plain;
  for (auto [bit, mask] : llvm::enumerate(shared.swizzle))
    if (mask != 0)
      offset = offset ^ (plain >> bit & 1) * mask;
  bases.emplace_back(point, offset);
  return {offset, 0};
}

Value SharedAddresses::getOffset(Value buffer, int number) {
  auto [own, constant] = getParts(number);
  return (own + getBufferOffset(buffer) + constant).get(b, b.getI32Type());
}

Int SharedAddresses::getPackedId(Int id) const {
  // Each mask changes only lower bits, so the highest is undone first.
  Int offset = id * Target::kAccessBytes;
  for (int bit : llvm::reverse(llvm::seq<int>(shared.swizzle.size())))
    if (int mask = shared.swizzle[bit])
      offset = offset ^ (offset >> bit & 1) * mask;
  return offset / Target::kAccessBytes;
}

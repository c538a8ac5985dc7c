//===- Conversions.cpp - Changes of layout in one lane --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Conversions.h"
#include "Addresses.h"

#include "CK/Dialect/Lane/IR/Lane.h"
#include "CK/Dialect/Wave/IR/SharedLayout.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

SmallVector<Value> wave::rearrange(ImplicitLocOpBuilder &b, Type from,
                                   ValueRange fragments, Type to) {
  Registers source(b, from, fragments), result(b, to);
  for (int number : llvm::seq(result.layout.getRegisterCount()))
    result.assign(
        number, source,
        source.layout.getRegister(result.layout.getPointOfRegister(number)));
  return result.getFragments();
}

namespace {
/// One layout's accesses to the image of a tile in scratch memory.
struct Accesses {
  Accesses(ImplicitLocOpBuilder &b, Operation *op, const Layout &layout,
           const ScratchImage &image)
      : layout(layout), image(image),
        thread(op->getParentOfType<plan::KernelOp>(), layout,
               ThreadPlace::getId(b, layout)),
        vectors(layout.getVectors(image.fastSide, image.getWidth(layout))),
        own(image.getOffset(thread.point)),
        highest(image.getOffset(
            layout.getPointOfThread(layout.getThreadCount() - 1))) {}

  /// The offset of register `number` in the part of the image from `begin` on,
  /// and whether it is within `size` bytes of that.
  std::pair<Int, Int> locate(int number, int begin, int size) const {
    int lowest = image.getOffset(layout.getPointOfRegister(number)) - begin;
    if (lowest >= size || lowest + highest < 0)
      return {0, 0};
    Int offset = own + lowest;
    return {offset,
            lowest >= 0 && lowest + highest < size ? 1 : isBelow(offset, size)};
  }

  /// Whether the image has the element of register `number`.
  Int exists(int number) const {
    Point point = layout.getPointOfRegister(number),
          last = layout.getPointOfThread(layout.getThreadCount() - 1);
    Int all = 1;
    for (int side : {0, 1})
      if (int room = image.shape[side] - point[side]; room <= last[side])
        all = all && (room <= 0 ? 0 : isLess(thread.point[side], room));
    return all;
  }

  const Layout &layout;
  const ScratchImage &image;
  ThreadPlace thread;
  SmallVector<SmallVector<int, 16>, 0> vectors;
  /// The thread's part of an offset, and the most that this can be.
  Int own;
  int highest;
};
} // namespace

SmallVector<Value> wave::unrollConversion(ImplicitLocOpBuilder &b,
                                          ConvertLayoutOp op,
                                          ValueRange fragments) {
  Registers source(b, op.getTile().getType(), fragments),
      result(b, op.getType());
  if (source.layout.covers(result.layout))
    return rearrange(b, op.getTile().getType(), fragments, op.getType());

  Type i32 = b.getI32Type();
  ScratchImage image(source.layout, result.layout,
                     plan::getStorageBytes(source.elementType));
  int size =
      llvm::alignDown(SharedLayout(op.getScratch().getType()).getAllBytes(),
                      Target::kAccessBytes);
  Accesses writes(b, op, source.layout, image),
      reads(b, op, result.layout, image);
  Type packed = getPackedType(result.elementType, reads.vectors.front().size());
  SmallVector<Value> loaded(
      reads.vectors.size(),
      arith::ConstantOp::create(b, cast<TypedAttr>(b.getZeroAttr(packed))));
  for (int begin = 0; begin < image.getBytes(); begin += size) {
    createBarrierFor(b, op);
    for (ArrayRef<int> numbers : writes.vectors) {
      auto [offset, isInside] = writes.locate(numbers[0], begin, size);
      if (isInside.is(0))
        continue;
      Value value = source.gather(numbers);
      OpBuilder::InsertionGuard restore(b);
      if (Int isWritten = isInside && writes.thread.isOwner; !isWritten.is(1))
        b.setInsertionPointToStart(
            scf::IfOp::create(b, isWritten.getBool(b)).thenBlock());
      lane::StoreSharedOp::create(b, op.getScratch(), offset.get(b, i32),
                                  value);
    }
    createBarrierFor(b, op);
    for (auto [numbers, value] : llvm::zip_equal(reads.vectors, loaded)) {
      auto [offset, isInside] = reads.locate(numbers[0], begin, size);
      isInside = isInside && reads.exists(numbers[0]);
      if (isInside.is(0))
        continue;
      Value read = lane::LoadSharedOp::create(
          b, packed, ReadKind::Plain, op.getScratch(),
          select(isInside, offset, 0, i32).get(b, i32));
      value = isInside.is(1) ? read
                             : arith::SelectOp::create(b, isInside.getBool(b),
                                                       read, value);
    }
  }
  for (auto [numbers, value] : llvm::zip_equal(reads.vectors, loaded))
    result.scatter(numbers, value);
  return result.getFragments();
}

//===- Accesses.cpp - One lane's global accesses --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Accesses.h"
#include "SharedAddresses.h"

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Lane/IR/Lane.h"
#include "CK/Dialect/Wave/IR/TileBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <map>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

/// Loads `count` elements that lie two to a byte. Several start with a byte.
static Value loadNibbles(ImplicitLocOpBuilder &b, LoadOp op, Value base,
                         Value offset, int count) {
  Type narrow = offset.getType(), i8 = b.getI8Type();
  // A masked offset stays negative.
  auto halve = [&](Int value, Type type) -> Value {
    return arith::ShRSIOp::create(b, value.get(b, type), Int(1).get(b, type));
  };
  Int own =
      Int(b, offset) + (count == 1 ? (Int(b, base) & 1).castTo(narrow) : 0);
  Value loaded = lane::LoadOp::create(
      b, getPackedType(i8, llvm::divideCeil(count, 2)), op.getBuffer(),
      halve(Int(b, base), base.getType()), halve(own, narrow), op.getEnabled());
  if (count > 1)
    return loaded;
  return (Int(b, loaded) >> (own & 1).castTo(i8) * 4).get(b, b.getI4Type());
}

/// The remainder's loads replace elements of a run that was masked whole.
static void loadRagged(ImplicitLocOpBuilder &b, LoadOp op,
                       WindowAddresses &addresses,
                       const WindowAddresses::RaggedAccesses &ragged,
                       Registers &result) {
  Value base = addresses.getBase();
  auto load = [&](Value offset, int count) -> Value {
    return lane::LoadOp::create(b, getPackedType(result.elementType, count),
                                op.getBuffer(), base, offset, op.getEnabled());
  };
  auto runs = llvm::map_to_vector(ragged.runs, [&](ArrayRef<int> run) {
    return load(addresses.getWholeOffset(run), run.size());
  });
  TileBuilder(b, {}).branch(ragged.hasEnd, runs, [&] {
    for (auto [run, whole] : llvm::zip_equal(ragged.runs, runs)) {
      result.scatter(run, whole);
      for (int i : llvm::seq(ragged.remainder)) {
        Value offset = addresses.getRemainderOffset(run, i);
        Value isMasked = isLess(Int(b, offset), 0).getBool(b);
        Value own = load(offset, 1), other = result.gather(run[i]);
        result.scatter(run[i],
                       arith::SelectOp::create(b, isMasked, other, own));
      }
      whole = result.gather(run);
    }
  });
  for (auto [run, whole] : llvm::zip_equal(ragged.runs, runs))
    result.scatter(run, whole);
}

SmallVector<Value> wave::unrollLoad(ImplicitLocOpBuilder &b, LoadOp op,
                                    ValueRange rowOffsets) {
  WindowAddresses addresses(b, op, rowOffsets);
  Registers result(b, op.getType());
  bool isNibble = plan::isNibble(result.elementType);
  if (auto ragged = isNibble ? std::nullopt : addresses.getRaggedAccesses()) {
    loadRagged(b, op, addresses, *ragged, result);
    return result.getFragments();
  }
  Value base = addresses.getBase();
  for (ArrayRef<int> numbers : addresses.getAccesses()) {
    Type type = getPackedType(result.elementType, numbers.size());
    Value offset = addresses.getOffset(numbers[0]);
    result.scatter(
        numbers, isNibble ? loadNibbles(b, op, base, offset, numbers.size())
                          : lane::LoadOp::create(b, type, op.getBuffer(), base,
                                                 offset, op.getEnabled()));
  }
  return result.getFragments();
}

void wave::unrollStore(ImplicitLocOpBuilder &b, StoreOp op, ValueRange tile,
                       ValueRange rowOffsets) {
  WindowAddresses addresses(b, op, rowOffsets);
  Registers source(b, op.getTile().getType(), tile);
  Value base = addresses.getBase();
  auto store = [&](Value offset, ArrayRef<int> numbers) {
    lane::StoreOp::create(b, op.getBuffer(), base, offset,
                          source.gather(numbers), op.getAtomicAttr());
  };
  auto ragged = op.getAtomic() ? std::nullopt : addresses.getRaggedAccesses();
  if (!ragged) {
    bool isWide = !op.getAtomic() ||
                  (source.elementType.isF32() &&
                   getTargetId(op)->target->has(Feature::VectorAtomics));
    for (ArrayRef<int> numbers : addresses.getAccesses(isWide ? INT_MAX : 1))
      store(addresses.getOffset(numbers[0]), numbers);
    return;
  }
  for (ArrayRef<int> run : ragged->runs)
    store(addresses.getWholeOffset(run), run);
  TileBuilder(b, {}).branch(ragged->hasEnd, {}, [&] {
    for (ArrayRef<int> run : ragged->runs)
      for (int i : llvm::seq(ragged->remainder))
        store(addresses.getRemainderOffset(run, i), run[i]);
  });
}

static void copyFragments(ImplicitLocOpBuilder &b, AsyncCopyOp op,
                          ValueRange rowOffsets) {
  bool isPacked = op.getMode() == CopyMode::Packed;
  Layout layout(op.getTileType());
  SharedAddresses to(b, op, op.getShared().getType(), layout, ReadKind::Plain,
                     0);
  Int id = ThreadPlace::getId(b, layout);
  // How threads trade places repeats with the swizzle.
  int period = isPacked ? 1 << to.shared.swizzle.size() : 1;
  std::map<int, WindowAddresses> sources;
  Type i32 = b.getI32Type();
  int bytes = layout.fragment * to.shared.elementBytes;
  for (int number = 0; number < layout.getRegisterCount();
       number += layout.fragment) {
    auto [place, start] =
        isPacked ? std::pair(Int(b, lane::ReadFirstLaneOp::create(
                                        b, (id * bytes).get(b, i32))),
                             to.shared.getPlainOffset(
                                 layout.getPointOfRegister(number)))
                 : to.getParts(number);
    int before = start % period / bytes;
    WindowAddresses &from =
        sources
            .try_emplace(before, b, op, rowOffsets, op.getTileType(),
                         isPacked ? to.getPackedId(id + before) - before : id)
            .first->second;
    Value base = from.getBase();
    Value offset = from.getOffset(number), own = place.get(b, i32);
    Int shift = to.getBufferOffset(op.getNumber()) + start;
    lane::AsyncCopyOp::create(b, op.getBuffer(), base, offset, op.getEnabled(),
                              op.getShared(), own, shift.get(b, i32), bytes);
  }
}

static void copyBoxes(ImplicitLocOpBuilder &b, AsyncCopyOp op) {
  Type i32 = b.getI32Type(), i64 = b.getI64Type();
  Layout layout(op.getTileType());
  SharedLayout shared(op.getShared().getType());
  int fast = shared.fastSide, slow = 1 - fast;
  int lines = getExtent(layout.sides[slow], Digit::Register);
  Int id(b, lane::ReadFirstLaneOp::create(
                b, ThreadPlace::getId(b, layout).get(b, i32)));
  std::array<Int, 2> corner =
      ThreadPlace(op->getParentOfType<plan::KernelOp>(), layout, id).point;

  WindowAddresses from(b, op, /*rowOffsets=*/{}, op.getTileType(), id);
  Int stride = from.getStride(slow);
  Int base = corner[slow].castTo(i64) * stride * shared.elementBytes;
  base = base + Int(b, from.getBase());
  // A clamp from both sides would take the descriptor through vector registers.
  auto countWithin = [&](int side, int most) -> Int {
    if (op.getInBounds()[side] && (side == 1 || !op.getRows()))
      return most;
    return max(from.countLeft(side) - corner[side], 0);
  };
  Value height = countWithin(slow, lines).get(b, i32);
  for (int panel : llvm::seq(shared.countPanels())) {
    int first = panel * shared.panel;
    corner[fast] = first;
    Int width = select(Int(b, op.getEnabled()), countWithin(fast, shared.panel),
                       0, i32);
    Int offset = shared.getPlainOffset(corner) +
                 Int(b, op.getNumber()) * shared.getBytes();
    Value start = (base + first * shared.elementBytes).get(b, i64);
    Value pitch = stride.get(b, i64), columns = width.get(b, i32);
    lane::TensorLoadOp::create(b, op.getBuffer(), start, pitch, height, columns,
                               op.getShared(), offset.get(b, i32),
                               op.getMulticast(), lines);
  }
}

void wave::unrollCopy(ImplicitLocOpBuilder &b, AsyncCopyOp op,
                      ValueRange rowOffsets) {
  if (op.getMode() == CopyMode::Boxes)
    copyBoxes(b, op);
  else
    copyFragments(b, op, rowOffsets);
}

//===- Registers.cpp - A lane's share of a tile ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Registers.h"

#include "CK/Dialect/Plan/Utils/Int.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

static int getPackedBits(Type type) {
  return plan::isNibble(type) ? 4 : plan::getStorageBits(type);
}

Type wave::getPackedType(Type elementType, int count) {
  int bits = getPackedBits(elementType);
  if (bits >= kWordBits)
    return count == 1 ? elementType : VectorType::get(count, elementType);
  Type word = IntegerType::get(elementType.getContext(),
                               std::min(bits * count, kWordBits));
  return bits * count <= kWordBits
             ? word
             : VectorType::get(bits * count / kWordBits, word);
}

/// `element` as a packed value of one.
static Value packElement(ImplicitLocOpBuilder &b, Value element) {
  Type packed = getPackedType(element.getType(), 1);
  if (packed == element.getType())
    return element;
  if (element.getType().isInteger(1))
    return arith::ExtUIOp::create(b, packed, element);
  return b.createOrFold<arith::BitcastOp>(packed, element);
}

static Value createVector(ImplicitLocOpBuilder &b, ValueRange parts) {
  if (parts.size() == 1)
    return parts.front();
  auto type = VectorType::get(parts.size(), parts.front().getType());
  return b.createOrFold<vector::FromElementsOp>(type, parts);
}

/// Joins narrow integers into one.
static Value createWord(ImplicitLocOpBuilder &b, ValueRange parts) {
  if (parts.size() == 1)
    return parts.front();
  Type word = getPackedType(parts.front().getType(), parts.size());
  Value joined = vector::BitCastOp::create(b, VectorType::get(1, word),
                                           createVector(b, parts));
  return vector::ExtractOp::create(b, joined, 0);
}

Value wave::createPackedSplat(ImplicitLocOpBuilder &b, Value element,
                              int count) {
  int perWord =
      std::clamp(kWordBits / getPackedBits(element.getType()), 1, count);
  Value word =
      createWord(b, SmallVector<Value>(perWord, packElement(b, element)));
  return createVector(b, SmallVector<Value>(count / perWord, word));
}

/// `packed`, or a vector of one if it is a scalar.
static VectorType getVectorType(Type packed) {
  auto vector = dyn_cast<VectorType>(packed);
  return vector ? vector : VectorType::get(1, packed);
}

SmallVector<Value> wave::splitIntoWords(ImplicitLocOpBuilder &b, Value packed) {
  VectorType type = getVectorType(packed.getType());
  int64_t count =
      type.getNumElements() * type.getElementTypeBitWidth() / kWordBits;
  if (count == 0)
    return {arith::ExtUIOp::create(b, b.getI32Type(), packed)};
  Value words = b.createOrFold<vector::BitCastOp>(
      VectorType::get(count, b.getI32Type()),
      b.createOrFold<vector::BroadcastOp>(type, packed));
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t number) {
    return b.createOrFold<vector::ExtractOp>(words, number);
  });
}

Value wave::joinWords(ImplicitLocOpBuilder &b, Type packed, ValueRange words) {
  if (packed.isIntOrFloat() && packed.getIntOrFloatBitWidth() < kWordBits)
    return arith::TruncIOp::create(b, packed, words.front());
  Value joined = b.createOrFold<vector::BitCastOp>(
      getVectorType(packed),
      vector::FromElementsOp::create(
          b, VectorType::get(words.size(), b.getI32Type()), words));
  return isa<VectorType>(packed) ? joined
                                 : b.createOrFold<vector::ExtractOp>(joined, 0);
}

Registers::Registers(ImplicitLocOpBuilder &b, Type tile)
    : layout(tile), elementType(getElementTypeOrSelf(tile)), b(b),
      bits(getPackedBits(elementType)), slots(layout.getRegisterCount()) {}

Registers::Registers(ImplicitLocOpBuilder &b, Type tile, ValueRange fragments)
    : Registers(b, tile) {
  for (auto [number, slot] : llvm::enumerate(slots))
    slot = {fragments[number / layout.fragment], layout.fragment,
            int(number % layout.fragment)};
}

bool Registers::isAlignedRun(ArrayRef<int> numbers) const {
  Slot first = slots[numbers.front()];
  return first.index % numbers.size() == 0 &&
         llvm::all_of(llvm::seq<int>(numbers.size()), [&](int i) {
           Slot slot = slots[numbers[i]];
           return slot.packed == first.packed && slot.index == first.index + i;
         });
}

Value Registers::getUnit(Slot slot) {
  if (!isa<VectorType>(slot.packed.getType()))
    return slot.packed;
  return vector::ExtractOp::create(b, slot.packed,
                                   slot.index / std::max(kWordBits / bits, 1));
}

Value Registers::getBits(int number) {
  Slot slot = slots[number];
  if (slot.count == 1 || bits >= kWordBits)
    return getUnit(slot);
  auto [word, first] = getWord(number);
  return (Int(b, word) >> first).get(b, b.getIntegerType(bits));
}

Value Registers::gatherWord(ArrayRef<int> numbers) {
  if (int(numbers.size()) * bits == kWordBits && isAlignedRun(numbers))
    return getUnit(slots[numbers.front()]);
  return createWord(
      b, llvm::map_to_vector(numbers, [&](int n) { return getBits(n); }));
}

Value Registers::gather(ArrayRef<int> numbers) {
  Slot first = slots[numbers.front()];
  if (first.count == int(numbers.size()) && isAlignedRun(numbers))
    return first.packed;
  size_t perWord = std::clamp<size_t>(kWordBits / bits, 1, numbers.size());
  SmallVector<Value> words;
  for (; !numbers.empty(); numbers = numbers.drop_front(perWord))
    words.push_back(gatherWord(numbers.take_front(perWord)));
  return createVector(b, words);
}

void Registers::scatter(ArrayRef<int> numbers, Value packed) {
  for (auto [index, number] : llvm::enumerate(numbers))
    slots[number] = {packed, int(numbers.size()), int(index)};
}

Value Registers::get(int number) {
  Value value = getBits(number);
  if (value.getType() == elementType)
    return value;
  if (elementType.isInteger(1))
    return arith::TruncIOp::create(b, elementType, value);
  return arith::BitcastOp::create(b, elementType, value);
}

void Registers::set(int number, Value element) {
  scatter(number, packElement(b, element));
}

SmallVector<Value> Registers::getFragments() {
  SmallVector<Value> fragments;
  for (int first = 0; first < int(slots.size()); first += layout.fragment)
    fragments.push_back(
        gather(llvm::to_vector(llvm::seq(first, first + layout.fragment))));
  return fragments;
}

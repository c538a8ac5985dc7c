//===- Registers.h - A lane's share of a tile -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_WAVETOLANE_REGISTERS_H
#define CK_LIB_CONVERSION_WAVETOLANE_REGISTERS_H

#include "CK/Dialect/Wave/IR/Layout.h"

namespace mlir::ck::wave {

constexpr int kWordBits = 32;

/// The type that holds `count` elements. Those of less than 32 bits are packed
/// into integers, because LLVM would spread a vector of them over more
/// registers, and so that no narrow type is ever moved as itself.
Type getPackedType(Type elementType, int count);

/// The elements of one lane, wherever in packed values they are at the moment.
/// Regrouping them emits nothing as long as whole values or words are kept.
class Registers {
public:
  /// Registers of a tile type that hold nothing yet.
  Registers(ImplicitLocOpBuilder &b, Type tile);
  Registers(ImplicitLocOpBuilder &b, Type tile, ValueRange fragments);

  /// The given registers as one packed value.
  Value gather(ArrayRef<int> numbers);
  void scatter(ArrayRef<int> numbers, Value packed);

  /// A register as a value of the element type.
  Value get(int number);
  /// The integer of up to 32 bits that holds a narrow register, and its first
  /// bit there.
  std::pair<Value, int> getWord(int number) {
    return {getUnit(slots[number]), slots[number].index * bits % kWordBits};
  }
  void set(int number, Value element);

  /// Copies a register of another tile.
  void assign(int number, const Registers &from, int fromNumber) {
    slots[number] = from.slots[fromNumber];
  }

  SmallVector<Value> getFragments();

  const Layout layout;
  const Type elementType;

private:
  struct Slot {
    Value packed;
    int count, index;
  };

  /// Whether the registers are consecutive in one value, from a multiple of
  /// their number on.
  bool isAlignedRun(ArrayRef<int> numbers) const;
  /// The element, or for narrow types the word, that holds `slot`.
  Value getUnit(Slot slot);
  Value getBits(int number);
  Value gatherWord(ArrayRef<int> numbers);

  ImplicitLocOpBuilder &b;
  int bits;
  SmallVector<Slot, 0> slots;
};

/// `count` copies of `element` as one packed value.
Value createPackedSplat(ImplicitLocOpBuilder &b, Value element, int count);

/// The bits of a packed value as i32s, and such a value from those.
SmallVector<Value> splitIntoWords(ImplicitLocOpBuilder &b, Value packed);
Value joinWords(ImplicitLocOpBuilder &b, Type packed, ValueRange words);

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_WAVETOLANE_REGISTERS_H

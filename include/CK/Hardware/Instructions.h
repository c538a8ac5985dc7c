//===- Instructions.h - The table of MMA instructions -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_HARDWARE_INSTRUCTIONS_H
#define CK_HARDWARE_INSTRUCTIONS_H

#include "CK/Hardware/Targets.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::ck {

/// One digit of an index in a mixed radix. A layout lists an axis's digits from
/// the fastest, and so says who holds each element along it.
struct Digit {
  enum Owner : uint8_t { Register, Thread };

  Owner owner;
  int size;
  /// The digit's weight in the number of the register or of the thread.
  int stride;

  bool operator==(const Digit &) const = default;
  friend llvm::hash_code hash_value(const Digit &digit) { // NOLINT: LLVM's hook
    return llvm::hash_combine(digit.owner, digit.size, digit.stride);
  }
};

/// Where a wave keeps the elements of `D[i, j] += A[i, k] * B[k, j]`. A lane
/// digit that an operand lacks means that those lanes hold copies.
struct InstructionLayout {
  ArrayRef<Digit> aRow, bColumn, k, dRow, dColumn;
  /// Who holds the scale for each block of a row's k, if there are scales.
  ArrayRef<Digit> scales = {};
};

/// A multiply-add as a whole wave executes it. The lanes of a dot or FMA
/// instruction are taken as a grid, which makes it one more shape.
struct Instruction {
  /// A `Wgmma` takes four waves and reads its operands from shared memory. One
  /// instruction does as many repeats along its rows as a wave has.
  enum class Family { Mfma, Wmma, MmaSync, Wgmma, Dot, Fma };

  /// The mnemonic without `v_`, which with the types identifies the row.
  StringRef name;
  Family family;
  /// 4-bit operands come in pairs, which is also what k counts.
  Type aType, bType, accType;
  InstructionLayout layout;
  /// The cycles for which it occupies a SIMD.
  int cycles;
  /// Unless 0, its sums keep fewer bits than `accType`, and are added to a true
  /// accumulator after at most so many values of k.
  int promotionDepth = 0;

  /// Whether a matrix unit runs it, and not the vector ALU.
  bool isMatrix() const {
    return family != Family::Dot && family != Family::Fma;
  }
  /// Whether it is the 32x32 form of an MFMA.
  bool is32x32() const { return getRows() == 32; }
  /// Whether it takes its operands from shared memory itself.
  bool readsShared() const { return family == Family::Wgmma; }
  /// Whether rows and k are permuted to suit the lanes' accesses. NVIDIA's
  /// matrix operands come by ldmatrix or by descriptor, and keep their order.
  bool allowsAnyOrder() const {
    return family != Family::MmaSync && family != Family::Wgmma;
  }
  /// The waves that execute it together.
  int getWaves() const { return readsShared() ? 4 : 1; }
  int getRows() const;
  int getColumns() const;
  int getDepth() const;
  bool takesScales() const { return !layout.scales.empty(); }
  /// The values of k for which it takes one f8E8M0FNU scale.
  int getScaleBlock() const;
  /// Multiply-adds per cycle of a SIMD.
  int getRate() const {
    return getRows() * getColumns() * getDepth() / cycles / getWaves();
  }
  /// The elements that a lane holds of A or of B, and of D.
  int getOperandItems() const;
  int getAccItems() const;
};

/// The product of the sizes of `digits`, or of those that `owner` has.
int getExtent(ArrayRef<Digit> digits);
int getExtent(ArrayRef<Digit> digits, Digit::Owner owner);

/// The type in which registers and shared memory hold an operand of `type`.
Type getHeldType(Type type);

/// The instructions of `target`.
SmallVector<Instruction, 0> getInstructions(const Target &target,
                                            MLIRContext *context);

/// The row that IR names by its mnemonic and operand types, or null.
const Instruction *findInstruction(ArrayRef<Instruction> instructions,
                                   StringRef name, Type aType, Type bType);

} // namespace mlir::ck

#endif // CK_HARDWARE_INSTRUCTIONS_H

//===- ScalarCost.h - What scalar code takes of a lane ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_SCHEDULING_SCALARCOST_H
#define CK_DIALECT_KERNEL_SCHEDULING_SCALARCOST_H

#include "mlir/IR/Block.h"

namespace mlir::ck::kernel {

/// Whether `body` is only f16 arithmetic, on f16 and on integers of up to 8
/// bits. Each instruction then serves two elements.
bool runsInPairs(Block &body);

/// Scalar code that is `(weight - zeroPoint) * scale`, from integers of up to 8
/// bits whose difference is exact in the 16-bit type of the scale and the
/// result. That rounds once, in that type or by way of f32.
struct Dequantization {
  static std::optional<Dequantization> match(Block &body);

  struct Integer {
    BlockArgument argument;
    bool isSigned;
  };
  Integer weight;
  std::optional<Integer> zeroPoint;
  BlockArgument scale;
  /// Whether 1 is added to a 4-bit zero point, as GPTQ stores it less one.
  bool incrementsZeroPoint;
};

/// Whether `body` is only a `ck_kernel.recode` of its one argument.
bool onlyRecodes(Block &body);

/// A guess at the vector instructions that `body` takes for one element.
double countInstructions(Block &body);
double countInstructions(Operation &op);

/// The same for the instructions that it is compiled to, rare paths included.
double estimateCodeSize(Block &body);

/// The exponent of a `math.powf` or `math.fpowi` that is computed by a few
/// multiplications, a square root or a division.
std::optional<double> getCheapExponent(Operation *op);

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_SCHEDULING_SCALARCOST_H

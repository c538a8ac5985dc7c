//===- SharedOperands.h - Operands in shared memory -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_KERNELTOWAVE_SHAREDOPERANDS_H
#define CK_LIB_CONVERSION_KERNELTOWAVE_SHAREDOPERANDS_H

#include "ZeroPoints.h"

namespace mlir::ck::wave {

using Tiles = std::array<Value, 2>;
/// For each operand that is loaded, its tile and those of its prologue's
/// inputs.
using LoadedStep = SmallVector<Value, 2>;

/// The buffers of a matmul's two operands, and the ways into and out of them.
class SharedOperands {
public:
  SharedOperands(Workgroup &workgroup, const kernel::MatmulTiling &tiling);

  /// Through registers: starts a step's loads, and writes what they gave.
  LoadedStep load(const Step &step, Int enabled, bool staysWithinK);
  void stage(ArrayRef<Value> tiles, const Step &step, bool staysWithinK,
             Int buffer);

  /// Starts the asynchronous copies that lanes make, and says how many each
  /// does.
  int copy(const Step &step, Int enabled, bool staysWithinK, Int buffer);
  /// Starts the TMA loads, which report to entry `buffer` of `mbarriers`.
  void copyByTma(const Step &step, Int buffer, Value mbarriers,
                 ArrayRef<int> operands = {0, 1});

  Tiles read(Int buffer, int slice);
  /// Starts the loads of a step's block scales, two for each slice. They do not
  /// pass through shared memory.
  LoadedStep loadScales(const Step &step, Int enabled);

  ZeroPoints zeroPoints;
  Tiles shared;

private:
  /// The operands that pass through shared memory.
  auto getOperands() const {
    return llvm::seq<int>(spec.holdsFirstOperand(), 2);
  }
  /// The operands that pass through registers on their way to shared memory.
  auto getStagedOperands() const {
    return llvm::filter_to_vector(getOperands(), [&](int operand) {
      return tiling.paths[operand].copy == CopyKind::Registers;
    });
  }
  Value convert(int operand, Value tile);
  Value getNumber(Int buffer) { return buffer.get(b, b.getI32Type()); }

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const kernel::KernelSpec &spec;
  const kernel::MatmulTiling &tiling;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_SHAREDOPERANDS_H

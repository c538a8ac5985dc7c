//===- Operands.h - Factors in shared memory --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CONTRACTIONTOTILES_OPERANDS_H
#define CK_LIB_CONVERSION_CONTRACTIONTOTILES_OPERANDS_H

#include "ZeroPoints.h"

namespace mlir::ck::tile {

using Tiles = std::array<Value, 2>;
/// For each factor that is loaded, its tile and those of its prologue's inputs.
using LoadedStep = SmallVector<Value, 2>;

/// The buffers of a product's two factors, and the ways into and out of them.
class Operands {
public:
  Operands(Workgroup &workgroup, const ProductTiling &tiling);

  /// Through registers: starts a step's loads, and writes what they gave.
  LoadedStep load(const Step &step, Int enabled, bool staysWithinK);
  void stage(ArrayRef<Value> tiles, const Step &step, bool staysWithinK,
             Int buffer);

  /// Starts the copies that lanes make, and says how many each does.
  int copy(const Step &step, Int enabled, bool staysWithinK, Int buffer);
  /// Starts those of the engine, which report to entry `buffer` of `signals`.
  void copyByEngine(const Step &step, Int buffer, Value signals,
                    ArrayRef<int> factors = {0, 1});

  Tiles read(Int buffer, int slice);
  /// Starts the loads of a step's block scales, two for each slice. They do not
  /// pass through shared memory.
  LoadedStep loadScales(const Step &step, Int enabled);

  ZeroPoints zeroPoints;
  Tiles shared;

private:
  /// Those that pass through shared memory.
  auto getFactors() const {
    return llvm::seq<int>(contraction.holdsFirstFactor(), 2);
  }
  /// Those of them that pass through registers before.
  auto getStagedFactors() const {
    return llvm::filter_to_vector(getFactors(), [&](int factor) {
      return tiling.operands[factor].copy == CopyKind::Registers;
    });
  }
  Value convert(int factor, Value tile);
  Value getNumber(Int buffer) { return buffer.get(b, b.getI32Type()); }

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const Contraction &contraction;
  const ProductTiling &tiling;
};

} // namespace mlir::ck::tile

#endif // CK_LIB_CONVERSION_CONTRACTIONTOTILES_OPERANDS_H

//===- TileInterpreter.h - Runs one point of a grid -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_TILEINTERPRETER_H
#define CK_LIB_REFERENCE_TILEINTERPRETER_H

#include "CK/Dialect/Tile/IR/Tile.h"
#include "Tensor.h"

namespace mlir::ck {

/// What is known of a kernel's body before it runs.
struct TileCode {
  /// Reports an error for an op that has no rule.
  static FailureOr<TileCode> create(tile::KernelOp kernel);

  tile::KernelOp kernel;
  /// Numbers the body's values.
  DenseMap<Value, unsigned> slots;
  /// Those of the results of elementwise ops, by slot.
  std::vector<Rule> rules;
  /// The values that decide which elements are stored.
  DenseSet<Value> addressing;
  /// The open sizes that no schedule fixes, and of those, the ones that decide
  /// how the terms of a sum, or a running extreme, are grouped.
  std::string freeSizes, groupingSizes;
};

/// The smallest interval of `type` that has both.
Interval unite(const Interval &x, const Interval &y, Type type);

/// One store or scatter, of the elements that are inside its output.
struct TileStore {
  Operation *op;
  unsigned output;
  std::optional<FoldKind> atomic;
  /// Row-major positions. There are none if it is not known where it stores,
  /// or whether it does.
  std::optional<ArrayRef<int64_t>> positions;
  /// Empty if only the positions were asked for.
  ArrayRef<Interval> values;
};

/// A kernel with its operands, and with a value for each open size.
struct TileInterpreter {
  int64_t resolve(tile::Extent extent) const {
    return extent.letter ? sizes[tile::kSizeLetters.find(extent.letter)]
                         : extent.number;
  }

  /// Returns the most terms that a sum of floats had. Thread-safe.
  int64_t run(ArrayRef<int64_t> indices, bool withValues,
              function_ref<void(const TileStore &)> store) const;

  const TileCode &code;
  /// The inputs, and then the outputs.
  ArrayRef<const Tensor *> tensors;
  std::array<int64_t, 3> sizes;
};

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_TILEINTERPRETER_H

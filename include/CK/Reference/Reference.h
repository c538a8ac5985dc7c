//===- Reference.h - What a program must compute ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The CPU reference follows each op's definition, and shares nothing with the
// code generator. For each element it gives the interval that a correct kernel
// stays in. See docs/numerics.md.
//
//===----------------------------------------------------------------------===//

#ifndef CK_REFERENCE_REFERENCE_H
#define CK_REFERENCE_REFERENCE_H

#include "CK/Reference/Interval.h"
#include "mlir/Support/LLVM.h"

#include <memory>
#include <optional>
#include <vector>

namespace mlir {
class Operation;
class Type;
class ValueRange;
} // namespace mlir

namespace mlir::ck {

/// The runtime's name for a scalar type or an element type.
std::optional<CKType> getRuntimeType(Type type);

class Reference {
public:
  /// Prepares to evaluate `values` of a verified func.func, such as those that
  /// it returns. The `arguments` must have the function's types and be in the
  /// host's memory, which must last. `target` names the chip whose sums the
  /// bounds allow for. Errors are diagnostics.
  static FailureOr<Reference> create(Operation *function, ValueRange values,
                                     ArrayRef<CKValue> arguments,
                                     StringRef target);

  /// `index` is a position in `values`.
  ArrayRef<int64_t> getShape(unsigned index) const;

  /// Whether the bound of some sum could hide a missing term of random data.
  bool mayHideTerms() const;

  /// The elements at the given row-major positions. Thread-safe.
  std::vector<Interval> evaluate(unsigned index,
                                 ArrayRef<int64_t> positions) const;

private:
  class Impl;
  std::shared_ptr<Impl> impl;
};

} // namespace mlir::ck

#endif // CK_REFERENCE_REFERENCE_H

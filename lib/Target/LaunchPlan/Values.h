//===- Values.h - Host arithmetic as a value list ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_TARGET_LAUNCHPLAN_VALUES_H
#define CK_LIB_TARGET_LAUNCHPLAN_VALUES_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/JSON.h"

namespace mlir::ck {

/// Numbers the integers that a function's plan needs, on demand and each once.
/// An i1 is 0 or 1, and other narrow integers are sign-extended. Where 64 bits
/// would wrap, the plan refuses the call instead.
class PlanValues {
public:
  /// Reports an error, and sets `hasFailed`, if a plan cannot compute `value`.
  int64_t get(Value value);
  /// How far into its base a buffer starts.
  int64_t getByteOffset(Value buffer);

  /// Numbers the induction variable of a loop, before anything that needs it.
  int64_t addCounter(Value variable) {
    entries.push_back(llvm::json::Array{"counter"});
    return numbers[variable] = entries.size() - 1;
  }

  int64_t getConstant(int64_t number) { return add({"const", number}); }
  int64_t apply(StringRef operation, int64_t lhs, int64_t rhs) {
    return add({operation, lhs, rhs});
  }

  llvm::json::Array entries;
  bool hasFailed = false;

private:
  int64_t add(std::initializer_list<llvm::json::Value> entry);
  int64_t negate(int64_t number) {
    return apply("sub", getConstant(0), number);
  }
  int64_t zeroExtend(int64_t number, unsigned width);
  int64_t wrap(int64_t number, Type type);
  std::optional<int64_t> translate(Value value);
  std::optional<int64_t> translateArithmetic(Operation *op);

  DenseMap<Value, int64_t> numbers;
  llvm::StringMap<int64_t> numbersByText;
};

} // namespace mlir::ck

#endif // CK_LIB_TARGET_LAUNCHPLAN_VALUES_H

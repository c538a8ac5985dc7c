//===- ScalarCode.h - Running scalar code on intervals ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_SCALARCODE_H
#define CK_LIB_REFERENCE_SCALARCODE_H

#include "CK/Reference/Interval.h"
#include "mlir/IR/Operation.h"
#include "mlir/IR/TypeUtilities.h"

#include <functional>

namespace mlir::ck {

/// Gives one result of an op from its operands, of which there are at most
/// three.
using Operands = std::array<const Interval *, 3>;
using Rule = std::function<Interval(const Operands &)>;

/// These give null for an op that they do not know. The first takes the ops
/// that have only integers, and the second the rest.
Rule getIntegerRule(OpResult result);
Rule getFloatRule(Operation *op);

/// The bits of an integer or an index, or of each one in a tile.
inline unsigned getWidth(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

/// The value of an integer or float attribute.
Interval getConstant(Attribute value);

/// For a scalar, or for each element of a tile. Reports an error if the op has
/// no rule.
FailureOr<Rule> getRule(OpResult result);

/// The part of a body that computes one value, ready to run.
class ScalarCode {
public:
  /// `arguments` are the values of `body` that `run` is given. `getOuterValue`
  /// gives the scalars that the body uses from outside.
  static FailureOr<ScalarCode>
  create(Block &body, ValueRange arguments, Value result,
         function_ref<Interval(Value)> getOuterValue);

  bool reads(unsigned argument) const { return isRead[argument]; }

  /// Runs the code once per element of `results`, on a list per argument. A
  /// list of one element serves for all, and one that is not read may be empty.
  void run(ArrayRef<ArrayRef<Interval>> arguments,
           MutableArrayRef<Interval> results) const;

private:
  struct Step {
    Rule rule;
    std::array<unsigned, 3> operands;
    unsigned result;
    /// How many of the first operands make the result poison.
    unsigned numPoisoning = 0;
  };

  /// The arguments come first. Those of constants are filled in.
  std::vector<Interval> initialSlots;
  std::vector<Step> steps;
  SmallVector<bool> isRead;
  unsigned resultSlot = 0;
};

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_SCALARCODE_H

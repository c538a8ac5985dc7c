//===- ScalarCode.cpp - Running scalar code on intervals ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ScalarCode.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::ck;

Interval ck::getConstant(Attribute value) {
  if (auto real = dyn_cast<FloatAttr>(value))
    return Interval::real(real.getValueAsDouble());
  return Interval::integer(cast<IntegerAttr>(value).getValue().getSExtValue());
}

static bool fitsInterval(Type type) {
  if (auto real = dyn_cast<FloatType>(type))
    return real.getWidth() <= 64 &&
           APFloat::semanticsHasNaN(real.getFloatSemantics()) &&
           APFloat::semanticsHasSignedRepr(real.getFloatSemantics());
  return type.isIntOrIndex() && getWidth(type) >= 1 && getWidth(type) <= 64;
}

FailureOr<Rule> ck::getRule(OpResult result) {
  Operation *op = result.getOwner();
  auto allTypes = [&](auto predicate) {
    auto holds = [&](Type type) {
      return predicate(getElementTypeOrSelf(type));
    };
    return llvm::all_of(op->getOperandTypes(), holds) &&
           llvm::all_of(op->getResultTypes(), holds);
  };
  Rule rule;
  bool readsStorage = isa<arith::ExtFOp, arith::BitcastOp>(op) &&
                      isStorageOnly(op->getOperand(0).getType()) &&
                      fitsInterval(result.getType());
  bool narrows = isa<arith::TruncFOp>(op) && result.getType().isFloat(4) &&
                 fitsInterval(op->getOperand(0).getType());
  if ((readsStorage || narrows || allTypes(fitsInterval)) &&
      op->getNumOperands() <= Operands().size()) {
    Attribute value;
    if (matchPattern(op, m_Constant(&value)))
      if (auto splat = dyn_cast<SplatElementsAttr>(value))
        value = splat.getSplatValue<Attribute>();
    if (isa_and_present<FloatAttr, IntegerAttr>(value))
      rule = [constant = getConstant(value)](const Operands &) {
        return constant;
      };
    else if (allTypes([](Type type) { return type.isIntOrIndex(); }))
      rule = getIntegerRule(result);
    else
      rule = getFloatRule(op);
  }
  if (!rule)
    return op->emitOpError("has no CPU reference, so it cannot be verified");
  return rule;
}

FailureOr<ScalarCode>
ScalarCode::create(Block &body, ValueRange arguments, Value result,
                   function_ref<Interval(Value)> getOuterValue) {
  ScalarCode code;
  DenseMap<Value, unsigned> slots;
  auto define = [&](Value value, const Interval &initial = {}) {
    code.initialSlots.push_back(initial);
    return slots[value] = code.initialSlots.size() - 1;
  };
  auto use = [&](Value value) {
    auto found = slots.find(value);
    return found != slots.end() ? found->second
                                : define(value, getOuterValue(value));
  };

  DenseSet<Value> needed = {result};
  for (Operation &op : llvm::reverse(body))
    for (Value value : op.getResults())
      if (needed.contains(value) && !llvm::is_contained(arguments, value))
        needed.insert_range(op.getOperands());

  for (Value argument : arguments) {
    define(argument);
    code.isRead.push_back(needed.erase(argument));
  }
  for (Operation &op : body) {
    for (OpResult value : op.getResults()) {
      if (!needed.contains(value))
        continue;
      FailureOr<Rule> rule = getRule(value);
      if (failed(rule))
        return failure();
      if (op.getNumOperands() == 0) {
        define(value, (*rule)({}));
        continue;
      }
      Step step = {std::move(*rule), {}, define(value)};
      llvm::transform(op.getOperands(), step.operands.begin(), use);
      // A selection passes on the poison of only the operand that it takes.
      step.numPoisoning = isa<arith::SelectOp>(op) ? 1 : op.getNumOperands();
      code.steps.push_back(std::move(step));
    }
  }
  code.resultSlot = use(result);
  return code;
}

void ScalarCode::run(ArrayRef<ArrayRef<Interval>> arguments,
                     MutableArrayRef<Interval> results) const {
  std::vector<Interval> slots = initialSlots;
  for (auto [element, result] : llvm::enumerate(results)) {
    for (auto [slot, argument] : llvm::zip(slots, arguments))
      if (!argument.empty())
        slot = argument[argument.size() == 1 ? 0 : element];
    for (const Step &step : steps) {
      auto [x, y, z] = step.operands;
      bool isPoison =
          llvm::any_of(ArrayRef(step.operands).take_front(step.numPoisoning),
                       [&](unsigned slot) { return slots[slot].isPoison; });
      slots[step.result] = isPoison
                               ? Interval::poison()
                               : step.rule({&slots[x], &slots[y], &slots[z]});
    }
    result = slots[resultSlot];
  }
}

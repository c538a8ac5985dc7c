//===- Ptx.cpp - Inline PTX -----------------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::nvidia;

static std::string getRegisterClass(Type type) {
  if (type.isFloat())
    return type.isF32() ? "f" : "d";
  if (type.isInteger(1))
    return "b";
  return type.isInteger(16) ? "h" : type.isInteger(32) ? "r" : "l";
}

static std::string spell(size_t first, size_t count) {
  std::string text;
  for (size_t number : llvm::seq(first, first + count))
    text += (text.empty() ? "$" : ", $") + std::to_string(number);
  return text;
}

std::string Ptx::addResults(Type type, int count) {
  results.append(count, type);
  return "{" + spell(results.size() - count, count) + "}";
}

std::string Ptx::addUpdated(ValueRange values) {
  for (auto [number, value] : llvm::enumerate(values)) {
    inputs.push_back(value);
    inputConstraints.push_back(std::to_string(results.size() + number));
  }
  return addResults(values.front().getType(), values.size());
}

std::string Ptx::add(Value value) {
  inputs.push_back(value);
  inputConstraints.push_back(getRegisterClass(value.getType()));
  return spell(results.size() + inputs.size() - 1, 1);
}

std::string Ptx::addList(ValueRange values) {
  size_t first = results.size() + inputs.size();
  for (Value value : values)
    add(value);
  return "{" + spell(first, values.size()) + "}";
}

SmallVector<Value> Ptx::emit(const Twine &text, bool hasSideEffects) {
  auto constraints = llvm::map_to_vector(
      results, [](Type type) { return "=" + getRegisterClass(type); });
  constraints.append(inputConstraints);
  if (hasSideEffects)
    constraints.push_back("~{memory}");
  SmallVector<Type, 1> types;
  if (!results.empty())
    types.push_back(results.size() == 1 ? results.front()
                                        : LLVM::LLVMStructType::getLiteral(
                                              b.getContext(), results));
  auto op = LLVM::InlineAsmOp::create(
      b, types, inputs, text.str(), llvm::join(constraints, ","),
      hasSideEffects, /*is_align_stack=*/false, LLVM::TailCallKind::None,
      /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr);
  if (results.size() <= 1)
    return op->getResults();
  return llvm::map_to_vector(
      llvm::seq<int64_t>(results.size()), [&](int64_t number) -> Value {
        return LLVM::ExtractValueOp::create(b, op.getRes(), number);
      });
}

SmallVector<Value> nvidia::split(ImplicitLocOpBuilder &b, Value packed) {
  auto vector = dyn_cast<VectorType>(packed.getType());
  if (!vector)
    return {packed};
  return llvm::map_to_vector(
      llvm::seq(vector.getNumElements()), [&](int64_t number) -> Value {
        return b.createOrFold<vector::ExtractOp>(packed, number);
      });
}

Value nvidia::join(ImplicitLocOpBuilder &b, Type type, ValueRange scalars) {
  if (!isa<VectorType>(type))
    return scalars.front();
  return vector::FromElementsOp::create(b, type, scalars);
}

//===- KernelConverter.cpp - One op as a kernel ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "KernelConverter.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"

using namespace mlir;
using namespace mlir::ck;
using kernel::Elements;

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

LogicalResult KernelConverter::bind(ValueRange operands,
                                    ArrayRef<std::string> terms) {
  for (auto [operand, term] : llvm::zip_equal(operands, terms))
    if (isTensor(operand) &&
        failed(letters.bind(term, storages.get(operand).extents)))
      return failure();
  return success();
}

void KernelConverter::addAccesses(SmallVectorImpl<kernel::Access> &accesses,
                                  ValueRange operands,
                                  ArrayRef<std::string> terms) {
  for (auto [operand, term] : llvm::zip_equal(operands, terms))
    if (isTensor(operand))
      accesses.push_back(letters.getAccess(storages.get(operand), term));
}

LogicalResult KernelConverter::addOutput(Value result, StringRef term) {
  FailureOr<Storage> output =
      storages.addComputed(result, letters.getExtents(term));
  if (succeeded(output))
    spec.outputs.push_back(letters.getAccess(*output, term));
  return output;
}

Elements KernelConverter::takeArguments(ImplicitLocOpBuilder &b,
                                        ValueRange inputs,
                                        ValueRange &elements) {
  return llvm::map_to_vector(inputs, [&](Value input) -> Value {
    if (isTensor(input))
      return std::exchange(elements, elements.drop_front()).front();
    Type type = getSignlessType(input.getType());
    return type == input.getType()
               ? input
               : UnrealizedConversionCastOp::create(b, type, input)
                     .getResult(0);
  });
}

void KernelConverter::buildRegion(kernel::ScalarRegion &region, Type first,
                                  kernel::ElementBuilder buildBody) {
  OpBuilder::InsertionGuard restore(b);
  region.body =
      b.createBlock(&scalarCode, {}, getSignlessType(first), b.getLoc());
  for (const kernel::Access &input : region.inputs)
    region.body->addArgument(getSignlessType(input.getElementType()),
                             b.getLoc());
  kernel::YieldOp::create(b, buildBody(b, region.body->getArguments()));
}

LogicalResult KernelConverter::convert(MapOp op) {
  Notation notation = op.getNotation();
  if (failed(bind(op.getInputs(), notation.operands)) ||
      failed(letters.bindResult(op, notation.result)))
    return failure();
  for (char letter : notation.result)
    letters.addAxis(letter, kernel::AxisKind::M);
  addAccesses(spec.inputs, op.getInputs(), notation.operands);
  if (failed(addOutput(op, notation.result)))
    return failure();
  spec.create(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    return kernel::inlineBody(b, *op.getBody(),
                              takeArguments(b, op.getInputs(), elements));
  });
  return success();
}

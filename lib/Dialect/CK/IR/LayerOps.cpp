//===- LayerOps.cpp - Layers of language models ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Layers.h"

#include "Verification.h"

using namespace mlir;
using namespace mlir::ck;

LogicalResult RotaryOp::verify() {
  SmallVector<Type> types(getOperandTypes());
  types.push_back(getType());
  FailureOr<Notation> notation = verifyNotation(*this, getLayout(), types);
  if (failed(notation) || failed(verifyExtents(*this, *notation, types)))
    return failure();
  StringRef x = notation->operands[0], angles = notation->operands[1];
  if (x.empty() || angles.empty() || notation->result != x ||
      notation->operands[2] != angles || x.contains(angles.back()) ||
      !getOtherLetters(angles.drop_back(), x.drop_back()).empty())
    return emitOpError("needs a layout like \"thd,tr,tr->thd\", in which only "
                       "the last letters of x and the angles are their own, "
                       "but has \"")
           << getLayout() << '"';
  for (Type type : types)
    if (ShapedType::isDynamic(getShapeOrEmpty(type).back()))
      return emitOpError("needs static last axes, but has ") << type;
  int64_t pairs = getCos().getType().getShape().back(),
          length = getType().getShape().back();
  if (pairs > length / 2)
    return emitOpError("cannot turn ")
           << pairs << " pairs among " << length << " elements";
  return success();
}

LogicalResult ExpertsOp::verify() {
  SmallVector<Type> types(getOperandTypes());
  types.push_back(getType());
  // Tokens, hidden size, slots, experts, and an expert's width twice and once.
  SmallVector<std::string> terms = {"th", "tj", "tj", "eIh", "ehi", "th"};
  if (failed(verifyRanks(*this, terms, types)) ||
      failed(verifyExtents(*this, terms, types)))
    return failure();
  for (auto [term, type] : llvm::zip_equal(terms, types))
    if (ShapedType::isDynamicShape(
            getShapeOrEmpty(type).drop_front(term[0] == 't')))
      return emitOpError("only the number of tokens may be dynamic, but has ")
             << type;
  int64_t rows = getW1().getType().getDimSize(1),
          width = getW2().getType().getDimSize(2);
  if (rows != 2 * width)
    return emitOpError("experts of width ") << width << " need " << 2 * width
                                            << " rows in w1, but have " << rows;
  return success();
}

#define GET_OP_CLASSES
#include "CK/Dialect/CK/IR/Layers.cpp.inc"

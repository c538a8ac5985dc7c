//===- Folders.cpp - Ops that change nothing ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"

#include "mlir/Dialect/CommonFolders.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::ck;

/// The first operand of `op`, if that can stand for its result. Beside another
/// tensor, a dynamic extent keeps the op, whose check of it would be lost.
static OpFoldResult forwardInput(Operation *op) {
  auto isStatic = [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return !shaped || shaped.hasStaticShape();
  };
  auto others = op->getOperands().drop_front().getTypes();
  if (op->getOperand(0).getType() != op->getResult(0).getType() ||
      (llvm::any_of(others, llvm::IsaPred<ShapedType>) &&
       !llvm::all_of(op->getOperandTypes(), isStatic)))
    return {};
  return op->getOperand(0);
}

OpFoldResult BiasOp::fold(FoldAdaptor adaptor) {
  // Adding +0 would change a -0, and a sum of 8-bit floats saturates.
  Type type = getType().getElementType();
  bool isNeutral = type.isFloat()
                       ? matchPattern(adaptor.getBias(), m_NegZeroFloat())
                       : matchPattern(adaptor.getBias(), m_Zero());
  return isNeutral && !type.isFloat(8) ? forwardInput(*this) : nullptr;
}

OpFoldResult ScaleOp::fold(FoldAdaptor adaptor) {
  bool isNeutral = !getZeroPoint() &&
                   matchPattern(adaptor.getScale(), m_OneFloat()) &&
                   !getType().getElementType().isFloat(8);
  return isNeutral ? forwardInput(*this) : nullptr;
}

OpFoldResult ActivationOp::fold(FoldAdaptor adaptor) {
  using enum ActivationKind;
  Type type = getType().getElementType();
  if (getKind() != Relu && getKind() != Relu6)
    return {};
  if (auto inner = getInput().getDefiningOp<ActivationOp>();
      type.isUnsignedInteger() ||
      (inner && (inner.getKind() == Relu6 || inner.getKind() == getKind())))
    return getInput();

  if (type.isInteger())
    return constFoldUnaryOp<IntegerAttr, APInt, void>(
        adaptor.getOperands(), [](const APInt &x) {
          return x.isNegative() ? APInt::getZero(x.getBitWidth()) : x;
        });
  if (type.isFloat(8))
    return {};
  return constFoldUnaryOp<FloatAttr, APFloat, void>(
      adaptor.getOperands(), [&](const APFloat &x) {
        APFloat zero(x.getSemantics(), 0), six(x.getSemantics(), 6);
        return x <= zero ? zero : getKind() == Relu6 && x > six ? six : x;
      });
}

OpFoldResult MapOp::fold(FoldAdaptor) {
  Notation notation = getNotation();
  bool isIdentity =
      getInputs().size() == 1 && notation.operands[0] == notation.result &&
      getBody()->back().getOperand(0) == getBody()->getArgument(0);
  return isIdentity ? forwardInput(*this) : nullptr;
}

//===- Lane.cpp - The ck_lane dialect -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Lane/IR/Lane.h"

#include "CK/Dialect/Wave/IR/SharedLayout.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::lane;

#include "CK/Dialect/Lane/IR/LaneOpsDialect.cpp.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Lane/IR/LaneOps.cpp.inc"

void LaneDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "CK/Dialect/Lane/IR/LaneOps.cpp.inc"
      >();
}

int lane::getPackedBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return (vector ? vector.getNumElements() : 1) *
         plan::getStorageBytes(getElementTypeOrSelf(type));
}

LogicalResult StoreOp::verify() {
  Type type = getValue().getType(), element = getElementTypeOrSelf(type);
  return wave::verifyAtomic(*this, getAtomic(),
                            element.isF32() ? element : type);
}

LogicalResult TensorLoadOp::verify() {
  return wave::verifyBoxPanels(*this, getShared().getType());
}

LogicalResult LoadSharedOp::verify() {
  int bytes = wave::getReadBytes(
      getKind(), wave::SharedLayout(getShared().getType()).elementBytes);
  if (getKind() != wave::ReadKind::Plain && getPackedBytes(getType()) != bytes)
    return emitOpError("gives ")
           << bytes << " bytes with '" << stringifyEnum(getKind())
           << "', but has the type " << getType();
  return success();
}

static LogicalResult verifyAccumulators(Operation *op, TypeRange types) {
  if (!llvm::all_equal(types))
    return op->emitOpError("needs accumulators of one type, but has ") << types;
  return success();
}

LogicalResult WgmmaOp::verify() {
  if (getAccs().empty())
    return emitOpError("needs an accumulator");
  return verifyAccumulators(*this, getAccs().getTypes());
}

LogicalResult WgmmaWaitOp::verify() {
  return verifyAccumulators(*this, getAccs().getTypes());
}

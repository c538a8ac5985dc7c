//===- Plan.cpp - The ck_plan dialect -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Plan/IR/Plan.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck::plan;

void PlanDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "CK/Dialect/Plan/IR/PlanOps.cpp.inc"
      >();
  addTypes<BufferType, TensorMapType>();
}

int ck::plan::getStorageBits(Type type) {
  if (type.isIndex())
    return 64;
  return llvm::PowerOf2Ceil(std::max(8u, type.getIntOrFloatBitWidth()));
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 Type elementType) {
  if (!isSupportedElementType(elementType))
    return emitError() << "a buffer cannot hold " << elementType;
  return success();
}

int BufferType::getElementBytes() const {
  return getStorageBytes(getElementType());
}

/// Checks that `op`'s buffer fits the tensor at `index` of its function.
static LogicalResult verifyCallerBuffer(Operation *op, unsigned index,
                                        bool isResult) {
  auto function = dyn_cast<FunctionOpInterface>(op->getParentOp());
  if (!function)
    return op->emitOpError("must be directly in a function");
  TypeRange types =
      isResult ? function.getResultTypes() : function.getArgumentTypes();
  auto tensor =
      index < types.size() ? dyn_cast<RankedTensorType>(types[index]) : nullptr;
  auto buffer = cast<BufferType>(op->getResult(0).getType());
  if (!tensor || ck::getSignlessType(tensor.getElementType()) !=
                     ck::getSignlessType(buffer.getElementType()))
    return op->emitOpError("needs a tensor of ")
           << buffer.getElementType() << " at position " << index << " of ("
           << types << ")";
  return success();
}

LogicalResult ArgumentOp::verify() {
  return verifyCallerBuffer(*this, getIndex(), /*isResult=*/false);
}

LogicalResult ResultOp::verify() {
  return verifyCallerBuffer(*this, getIndex(), /*isResult=*/true);
}

LogicalResult TensorOp::verify() {
  if (int64_t(getExtents().size()) != getType().getRank())
    return emitOpError("must have an extent per axis, but has ")
           << getExtents().size() << " for " << getType();
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getKernelAttr());
  if (!kernel)
    return emitOpError("names no kernel: ") << getKernel();
  unsigned count = 0;
  for (Type type : getArguments().getTypes()) {
    bool isPointer = isa<BufferType, TensorMapType>(type);
    if (!isPointer && !type.isIntOrIndexOrFloat())
      return emitOpError("passes buffers and scalars, but not ") << type;
    count += isPointer ? 1 : getWordCount(type);
  }
  if (count != kernel.getNumArguments())
    return emitOpError("passes ")
           << count << " pointers and words to a kernel that takes "
           << kernel.getNumArguments();
  return success();
}

#include "CK/Dialect/Plan/IR/PlanOpsDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "CK/Dialect/Plan/IR/PlanOpsTypes.cpp.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Plan/IR/PlanOps.cpp.inc"

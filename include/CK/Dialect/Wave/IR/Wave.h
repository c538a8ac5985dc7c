//===- Wave.h - The ck_wave dialect -----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_WAVE_H
#define CK_DIALECT_WAVE_IR_WAVE_H

#include "CK/Dialect/Kernel/IR/Kernel.h"
#include "CK/Hardware/Instructions.h"

#include "CK/Dialect/Wave/IR/WaveEnums.h.inc"
#include "CK/Dialect/Wave/IR/WaveOpsDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "CK/Dialect/Wave/IR/WaveAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "CK/Dialect/Wave/IR/WaveTypes.h.inc"

namespace mlir::ck::wave {

/// Whether `type` is a matrix whose encoding is a layout of its shape.
bool isTile(Type type);

/// The row of the target's table that `op` names. Reports an error if there is
/// none.
FailureOr<Instruction> lookUpInstruction(Operation *op, StringRef name,
                                         Type aType, Type bType);

/// Checks that the kernel around `op` has the threads that `type`, if it is a
/// tile, is spread over.
LogicalResult verifyFitsKernel(Operation *op, Type type);
/// Checks the operands that say where `tile` lies among elements of
/// `elementType`.
LogicalResult verifyAddress(Operation *op, WindowAttr window,
                            ValueRange symbols, ValueRange position,
                            std::array<Value, 2> ends, Value rowOffsets,
                            Type tile, Type elementType);
/// Checks that hardware can merge `type` into memory as `atomic` says.
LogicalResult verifyAtomic(Operation *op, std::optional<FoldKind> atomic,
                           Type type);

template <typename OpTy>
LogicalResult verifyAddress(OpTy op, Type tile, Type elementType) {
  return verifyAddress(op, op.getWindow(), op.getSymbols(), op.getPosition(),
                       {op.getRowEnd(), op.getColumnEnd()}, op.getRowOffsets(),
                       tile, elementType);
}

/// The roles of the kernel around `op`, or null.
RolesAttr getRoles(Operation *op);
/// Emits a barrier for the threads that run `op`, which are not the producers.
void createBarrierFor(ImplicitLocOpBuilder &b, Operation *op,
                      bool proxyFence = false);

/// Refuses a result that needs more threads than its kernel has.
template <typename ConcreteType>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): as all of MLIR's.
struct FitsKernel : OpTrait::TraitBase<ConcreteType, FitsKernel> {
  static LogicalResult verifyTrait(Operation *op) {
    return success(llvm::all_of(op->getResultTypes(), [&](Type type) {
      return succeeded(verifyFitsKernel(op, type));
    }));
  }
};

/// The elements that a load or a copy into `tile` counts. A tile of bytes takes
/// 4-bit elements in pairs.
Type getLoadedType(plan::BufferType buffer, Type tile);

} // namespace mlir::ck::wave

#define GET_OP_CLASSES
#include "CK/Dialect/Wave/IR/WaveOps.h.inc"

#endif // CK_DIALECT_WAVE_IR_WAVE_H

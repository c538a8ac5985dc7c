//===- Buffers.cpp - Where buffers come from ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Plan/Utils/Buffers.h"

#include "CK/Dialect/CK/Utils/Aliases.h"
#include "CK/Hardware/Targets.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::ck;

static bool hasArgumentAttr(Value buffer, StringRef name) {
  auto argument = dyn_cast<BlockArgument>(buffer);
  return argument &&
         cast<FunctionOpInterface>(argument.getOwner()->getParentOp())
             .getArgAttr(argument.getArgNumber(), name);
}

Value plan::getBase(Value buffer) {
  auto part = buffer.getDefiningOp<OffsetOp>();
  return part ? getBase(part.getBase()) : buffer;
}

static Int getElementOffset(ImplicitLocOpBuilder &b, Value buffer) {
  auto part = buffer.getDefiningOp<plan::OffsetOp>();
  return part ? getElementOffset(b, part.getBase()) + Int(b, part.getElements())
              : 0;
}

Value plan::createOffset(ImplicitLocOpBuilder &b, Value buffer, Int elements) {
  if (elements.is(0))
    return buffer;
  return OffsetOp::create(b, getBase(buffer),
                          (getElementOffset(b, buffer) + elements).getIndex(b));
}

Int plan::getByteOffset(ImplicitLocOpBuilder &b, Value buffer) {
  Type type = cast<BufferType>(buffer.getType()).getElementType();
  Int elements = getElementOffset(b, buffer);
  return isNibble(type) ? elements / 2 : elements * getStorageBytes(type);
}

Int plan::isAligned(ImplicitLocOpBuilder &b, Value buffer) {
  Value base = getBase(buffer);
  Int holds = isEqual(getByteOffset(b, buffer) % Target::kAccessBytes, 0);
  bool isCallers = base.getDefiningOp()
                       ? isa<ArgumentOp, ResultOp>(base.getDefiningOp())
                       : !hasArgumentAttr(base, kAlignedAttrName);
  if (!isCallers || holds.is(0))
    return holds;
  return holds &&
         isAtMost(Target::kAccessBytes, Int(b, AlignmentOp::create(b, base)));
}

bool plan::isAliased(Value buffer) {
  Value base = getBase(buffer);
  auto argument = base.getDefiningOp<ArgumentOp>();
  if (!argument)
    return hasArgumentAttr(base, kAliasedAttrName);
  return isAliasedArgument(
      argument->getParentOfType<FunctionOpInterface>().getArgument(
          argument.getIndex()));
}

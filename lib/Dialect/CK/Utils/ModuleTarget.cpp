//===- ModuleTarget.cpp - The chip that a module is compiled for ----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ModuleTarget.h"

#include "CK/Dialect/CK/IR/CK.h"

using namespace mlir;
using namespace mlir::ck;

FailureOr<TargetId> ck::getTargetId(Operation *op) {
  StringRef text = "gfx942";
  for (Operation *scope = op; scope; scope = scope->getParentOp()) {
    if (auto id =
            scope->getAttrOfType<StringAttr>(CKDialect::kTargetAttrName)) {
      text = id;
      break;
    }
  }
  return TargetId::parse(text, [&] { return emitError(op->getLoc()); });
}

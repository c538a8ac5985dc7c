//===- Aliases.cpp - Results that share a buffer --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Aliases.h"

#include "CK/Dialect/CK/IR/CK.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

static SmallVector<IntegerAttr> getAliases(Operation *op) {
  SmallVector<IntegerAttr> aliases;
  if (auto function = dyn_cast_if_present<FunctionOpInterface>(op))
    for (unsigned result : llvm::seq(function.getNumResults()))
      if (auto alias = function.getResultAttrOfType<IntegerAttr>(
              result, ck::CKDialect::kAliasAttrName))
        aliases.push_back(alias);
  return aliases;
}

bool ck::isAliasedArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument &&
         llvm::any_of(getAliases(argument.getOwner()->getParentOp()),
                      [&](IntegerAttr alias) {
                        return alias.getValue() == argument.getArgNumber();
                      });
}

bool ck::hasAliasedArgument(Operation *function) {
  return !getAliases(function).empty();
}

//===- SetTarget.cpp - Record the chip in the module ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Target/Targets.h"

namespace mlir::ck {
#define GEN_PASS_DEF_SETTARGETPASS
#include "CK/Dialect/CK/Transforms/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

namespace {
struct SetTarget : ck::impl::SetTargetPassBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<TargetId> id =
        target.empty() ? getTargetId(module) : TargetId::parse(target, [&] {
          return emitError(module.getLoc());
        });
    if (failed(id))
      return signalPassFailure();
    module->setAttr(CKDialect::kTargetAttrName,
                    StringAttr::get(&getContext(), id->str()));
  }
};
} // namespace

//===- SetTarget.cpp - Record the chip in the module ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"

namespace mlir::ck {
#define GEN_PASS_DEF_SETTARGETPASS
#include "CK/Dialect/CK/Transforms/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

/// Whether `module` may hold what a pass chose for its target.
static bool isLowered(ModuleOp module) {
  return module
      .walk([](Operation *op) {
        return op->getName().getDialectNamespace() == "ck_plan"
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

namespace {
struct SetTarget : ck::impl::SetTargetPassBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto error = [&] { return emitError(module.getLoc()); };
    FailureOr<TargetId> current = getTargetId(module);
    FailureOr<TargetId> id =
        target.empty() ? current : TargetId::parse(target, error);
    if (failed(current) || failed(id))
      return signalPassFailure();
    if (id->target != current->target && isLowered(module)) {
      error() << "this program is lowered for " << current->target->name
              << ", and cannot go on for " << id->target->name;
      return signalPassFailure();
    }
    module->setAttr(CKDialect::kTargetAttrName,
                    StringAttr::get(&getContext(), id->str()));
  }
};
} // namespace

//===- Schedules.cpp - Schedules on ops of other dialects -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Schedules.h"

#include "CK/Dialect/CK/IR/CK.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

using namespace mlir;
using namespace mlir::ck;

static LogicalResult checkSchedulePlace(Operation *op) {
  for (NamedAttribute attr : op->getDiscardableAttrs()) {
    StringRef name = attr.getName();
    // A name with a dialect's prefix is that dialect's business.
    if (!isa<ScheduleAttr>(attr.getValue()) || name.contains('.'))
      continue;
    auto linalg = dyn_cast<linalg::LinalgOp>(op);
    if (!linalg || linalg.getNumReductionLoops() == 0)
      return op->emitOpError(
          "takes no schedule; only the products of ck and linalg do");
    if (name != "schedule")
      return op->emitOpError("takes a schedule as 'schedule', but not as '")
             << name << "'";
  }
  return success();
}

LogicalResult ck::checkSchedulePlaces(Operation *root) {
  return failure(root->walk([](Operation *op) -> WalkResult {
                       return checkSchedulePlace(op);
                     })
                     .wasInterrupted());
}

//===- Schedules.cpp - List schedules, and apply tuned ones ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Transforms/Schedules.h"
#include "CK/Dialect/Tile/Transforms/Passes.h"

#include "CK/Compiler.h"
#include "CK/Compiler/Passes.h"
#include "CK/Compiler/TuningDatabase.h"
#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Kernel/IR/KernelSpec.h"
#include "CK/Dialect/Kernel/Transforms/Passes.h"
#include "Pipeline.h"
#include "llvm/Support/Threading.h"

namespace mlir::ck {
#define GEN_PASS_DEF_APPLYTUNINGPASS
#include "CK/Compiler/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

FailureOr<SmallVector<SmallVector<ScheduleAttr>>>
ck::listSchedules(ModuleOp module, StringRef target, size_t limit) {
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager import(module->getName());
  addImportPasses(import);
  import.addPass(createSetTargetPass({target.str()}));
  if (failed(import.run(*copy)))
    return failure();

  // A location of its own leads from each product to its kernels.
  SmallVector<Location> marks;
  for (Operation *op : getTunableOps(*copy)) {
    auto name = StringAttr::get(op->getContext(), Twine(marks.size()));
    op->setLoc(marks.emplace_back(NameLoc::get(name, op->getLoc())));
  }
  PassManager passes(module->getName());
  addKernelPasses(passes.nest<func::FuncOp>());
  if (failed(passes.run(*copy)))
    return failure();

  // Of a product's variants, the first that multiplies tiles serves most calls.
  DenseMap<Location, Operation *> usual;
  copy->walk([&](kernel::KernelOpInterface op) {
    kernel::KernelSpec spec(op);
    Operation *&known = usual[op.getLoc()];
    if (spec.hasAccumulator() &&
        (!known ||
         (kernel::KernelSpec(cast<kernel::KernelOpInterface>(known)).isSimt() &&
          !spec.isSimt())))
      known = op;
  });
  copy->walk([&](kernel::TilesOp op) { usual[op.getLoc()] = op; });

  SmallVector<SmallVector<ScheduleAttr>> lists(marks.size());
  for (auto [mark, list] : llvm::zip(marks, lists)) {
    Operation *op = usual.lookup(mark);
    if (!op || limit == 0)
      continue;
    // The default comes first, even among schedules of equal estimates.
    for (size_t count : {size_t(1), limit}) {
      auto tiles = dyn_cast<kernel::TilesOp>(op);
      auto found = tiles ? tile::listSchedules(tiles, count)
                         : kernel::listSchedules(
                               cast<kernel::KernelOpInterface>(op), count);
      if (failed(found))
        return failure();
      for (ScheduleAttr schedule : *found)
        if (list.empty() || (schedule != list.front() && list.size() < limit))
          list.push_back(schedule);
    }
  }
  return lists;
}

namespace {
struct ApplyTuning : ck::impl::ApplyTuningPassBase<ApplyTuning> {
  using Base::Base;

  static OpPassManager getTrialPasses() {
    OpPassManager passes(func::FuncOp::getOperationName());
    addKernelPasses(passes);
    passes.addPass(kernel::createChooseSchedulePass());
    passes.addPass(tile::createScheduleTilesPass());
    return passes;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    getTrialPasses().getDependentDialects(registry);
  }

  std::string findObstacle(func::FuncOp function);
  void apply(func::FuncOp function, const TuningDatabase &winners,
             StringRef target);
  void runOnOperation() override;
};
} // namespace

/// Says why the function's schedules cannot be met, by trying them on a copy.
std::string ApplyTuning::findObstacle(func::FuncOp function) {
  std::string obstacle;
  ScopedDiagnosticHandler handler(
      &getContext(), [&, thread = llvm::get_threadid()](Diagnostic &found) {
        if (llvm::get_threadid() != thread)
          return failure();
        if (found.getSeverity() == DiagnosticSeverity::Error)
          obstacle = found.str();
        return success();
      });
  OwningOpRef<func::FuncOp> copy = function.clone();
  SymbolTable(function->getParentOp()).insert(*copy);
  OpPassManager passes = getTrialPasses();
  return failed(runPipeline(passes, *copy)) ? obstacle : "";
}

void ApplyTuning::apply(func::FuncOp function, const TuningDatabase &winners,
                        StringRef target) {
  struct Change {
    Operation *op;
    ScheduleAttr fixed, tuned;
  };
  auto warn = [&](Operation *op, StringRef reason) {
    emitWarning(op->getLoc(), "the schedule in '")
        << database.getValue() << "' is passed over: " << reason;
  };

  SmallVector<Change> changes;
  for (Operation *op : getTunableOps(function)) {
    auto winner = winners.lookup(target, getTuningKey(op));
    if (!winner)
      continue;
    std::string error;
    if (auto tuned = parseSchedule(winner->schedule, &getContext(), error)) {
      changes.push_back({op, getSchedule(op), tuned});
      setSchedule(op, tuned);
    } else {
      warn(op, error);
    }
  }
  if (changes.empty() || findObstacle(function).empty())
    return;

  for (Change &change : changes)
    setSchedule(change.op, change.fixed);
  // Then the program itself is at fault, as later passes will say.
  if (!findObstacle(function).empty())
    return;
  for (Change &change : changes) {
    setSchedule(change.op, change.tuned);
    if (std::string obstacle = findObstacle(function); !obstacle.empty()) {
      setSchedule(change.op, change.fixed);
      warn(change.op, obstacle);
    }
  }
}

void ApplyTuning::runOnOperation() {
  ModuleOp module = getOperation();
  llvm::Expected<TuningDatabase> winners = TuningDatabase::read(database);
  if (!winners) {
    emitError(module.getLoc(), toString(winners.takeError()));
    return signalPassFailure();
  }
  FailureOr<TargetId> id = getTargetId(module);
  if (failed(id))
    return signalPassFailure();
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (!function.isExternal())
      apply(function, *winners, id->str());
}

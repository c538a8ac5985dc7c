//===- IREE.cpp - Our kernels in a model for IREE -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Target/IREE.h"

#include "CK/Compiler.h"
#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "Programs.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::ck;

/// TOSA's unsigned tensors reach linalg through casts that IREE refuses. As
/// IREE does with TOSA, this makes such a model signless.
static void dropSignedness(ModuleOp model) {
  SmallVector<UnrealizedConversionCastOp> casts;
  model.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  if (casts.empty())
    return;
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [](IntegerType type) { return getSignlessType(type); });
  replacer.addReplacement([](DenseIntElementsAttr value) {
    return std::pair<Attribute, WalkResult>(
        value.bitcast(getSignlessType(value.getElementType())),
        WalkResult::skip());
  });
  replacer.recursivelyReplaceElementsIn(model, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  reconcileUnrealizedCasts(casts);
}

/// A check of an extent would otherwise end a program at the tensor that has
/// it.
static void resolveExtents(ModuleOp model) {
  SmallVector<Operation *> ops;
  model.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<tensor::DimOp>(op))
      ops.push_back(op);
    return isa<tile::KernelOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  RewritePatternSet patterns(model.getContext());
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  GreedyRewriteConfig config;
  config.setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
      .enableConstantCSE(false);
  (void)applyOpPatternsGreedily(ops, std::move(patterns), config);
}

static LogicalResult importOps(ModuleOp functions) {
  PassManager passes(functions->getName());
  buildImportPipeline(passes);
  if (failed(importLinalgExt(functions)) || failed(passes.run(functions)))
    return failure();
  bool isFast = true;
  functions.walk([&](tile::KernelOp op) {
    if (!isa_and_present<linalg::LinalgOp>(getOriginal(op.getLoc())))
      return;
    emitError(op.getLoc(),
              "no fold combines values as it does, and a loop would be slow");
    isFast = false;
  });
  return success(isFast);
}

static LogicalResult applyTuningSpec(ModuleOp functions, StringRef file) {
  PassManager passes(functions->getName());
  passes.addPass(transform::createInterpreterPass());
  OperationFingerPrint before(functions);
  if (failed(passes.run(functions)))
    return failure();
  if (before == OperationFingerPrint(functions))
    emitWarning(functions.getLoc())
        << "'" << file
        << "' changes nothing. It runs on the ck ops that --programs shows";
  return success();
}

static LogicalResult compile(ModuleOp functions, ModuleOp model,
                             const IREEOptions &options) {
  if (failed(importOps(functions)) ||
      (!options.tuningSpec.empty() &&
       failed(applyTuningSpec(functions, options.tuningSpec))))
    return failure();
  if (options.onlyPrograms)
    return success();
  PassManager passes(functions->getName());
  buildPipeline(passes, options.target, options.tuningDatabase);
  return success(succeeded(passes.run(functions)) &&
                 succeeded(translateToDispatches(functions, model)));
}

/// Whether IREE can do without us what `op` says.
static bool mayLeave(Operation *op) {
  return op &&
         !isa_and_present<CKDialect, tile::TileDialect>(op->getDialect()) &&
         !isa_and_present<ScheduleAttr>(op->getAttr("schedule"));
}

/// Compiles what it can. An op that causes an error is left to IREE, and the
/// programs are then found again.
static LogicalResult replacePrograms(ModuleOp model, const IREEOptions &options,
                                     Refusals &refusals) {
  for (size_t known = 0;; known = refusals.size()) {
    OwningOpRef<ModuleOp> functions = ModuleOp::create(model.getLoc());
    SmallVector<Program, 0> programs =
        findPrograms(model, *functions, refusals);
    if (programs.empty() && !options.onlyPrograms)
      return success();
    bool isFatal = false;
    ScopedDiagnosticHandler handler(
        model.getContext(), [&](Diagnostic &diagnostic) {
          if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
            return failure();
          // A schedule that cannot be met is the user's to mend.
          Operation *op = getOriginal(diagnostic.getLocation());
          std::string reason = diagnostic.str();
          if (!mayLeave(op) ||
              StringRef(reason).contains("cannot meet the schedule")) {
            isFatal = true;
            return failure();
          }
          StringRef cause =
              StringRef(reason).split("cannot be compiled: ").second;
          refusals.try_emplace(op, cause.empty() ? reason : cause.str());
          return success();
        });
    if (failed(compile(*functions, model, options))) {
      if (isFatal)
        return failure();
      if (refusals.size() != known)
        continue;
      return emitError(model.getLoc(),
                       "cannot find which op keeps this model from compiling");
    }
    if (options.onlyPrograms) {
      model.getBodyRegion().takeBody(functions->getBodyRegion());
      return success();
    }
    // A program's outputs are the inputs of later ones.
    for (const Program &program : llvm::reverse(programs))
      program.replaceOps();
    return success();
  }
}

/// Refuses the ops that IREE does not know, and takes our attributes off the
/// rest.
static LogicalResult finish(ModuleOp model, const Refusals &refusals,
                            bool remarks) {
  bool isDone = true;
  model.walk<WalkOrder::PreOrder>([&](Operation *op) {
    op->removeDiscardableAttr(CKDialect::kStrictAttrName);
    if (!isAnchor(op))
      return;
    std::string reason =
        refusals.contains(op) ? refusals.at(op) : findObstacle(op);
    if (!mayLeave(op))
      isDone &= succeeded(op->emitOpError("cannot be compiled: ") << reason);
    else if (remarks)
      emitRemark(op->getLoc())
          << "'" << op->getName() << "' is left to IREE: " << reason;
  });
  // IREE refuses an unsigned constant, even one that only our kernels read.
  model.walk([](arith::ConstantOp op) {
    if (op.use_empty())
      op.erase();
  });
  dropSignedness(model);
  return success(isDone);
}

LogicalResult ck::translateToIREE(ModuleOp model, const IREEOptions &given) {
  MLIRContext *context = model.getContext();
  context->allowUnregisteredDialects();
  context->loadDialect<affine::AffineDialect, cf::ControlFlowDialect,
                       func::FuncDialect, linalg::LinalgDialect,
                       scf::SCFDialect>();
  PassManager passes(model->getName());
  passes.addPass(createSetTargetPass({given.target}));
  passes.addPass(createLowerQuantPass());
  passes.addPass(createLowerTosaPass());
  if (!given.tuningSpec.empty()) {
    context->loadDialect<transform::TransformDialect>();
    passes.addPass(transform::createPreloadLibraryPass({{given.tuningSpec}}));
  }
  if (failed(passes.run(model)))
    return failure();
  TargetId id = *getTargetId(model);
  if (id.target->has(Feature::Ptx))
    return emitError(model.getLoc(),
                     "dispatches for IREE need an AMD target, but this is ")
           << id.target->name;
  IREEOptions options = given;
  options.target = id.str();
  model->removeAttr(CKDialect::kTargetAttrName);

  resolveExtents(model);
  Refusals refusals;
  if (failed(replacePrograms(model, options, refusals)))
    return failure();
  return options.onlyPrograms ? success()
                              : finish(model, refusals, options.remarks);
}

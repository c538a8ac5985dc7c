//===- Compiler.cpp - From a ck program to a code object ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"

#include "CK/Compiler/Passes.h"
#include "CK/Conversion/Embedding.h"
#include "CK/Conversion/Passes.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/Kernel/Transforms/Passes.h"
#include "CK/Dialect/Kernel/Transforms/Schedules.h"
#include "CK/Dialect/Lane/IR/Lane.h"
#include "CK/Dialect/Lane/Transforms/Passes.h"
#include "CK/Dialect/Plan/Transforms/Passes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "CK/Dialect/Tile/Transforms/Passes.h"
#include "CK/Dialect/Wave/Transforms/Passes.h"
#include "CK/Support/InputFiles.h"
#include "CK/Target/Translation.h"
#include "Pipeline.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

#include <mutex>

using namespace mlir;

namespace {
struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("The chip, such as gfx942")};
  Option<std::string> tuningDatabase{
      *this, "tuning-db",
      llvm::cl::desc("A file of schedules that ck-run --tune wrote")};
};
} // namespace

/// TOSA's ops change with each release of LLVM, which their errors do not say.
static void explainTosaErrors(MLIRContext *context, tosa::TosaDialect *) {
  context->getDiagEngine().registerHandler([](Diagnostic &diagnostic) {
    std::string message = diagnostic.str();
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error &&
        !StringRef(message).contains("LLVM") &&
        llvm::Regex("^(custom op )?'tosa\\.|for op tosa\\.").match(message))
      diagnostic << " (TOSA is read as LLVM " << LLVM_VERSION_MAJOR
                 << " has it, in version 1.0; lower any other to linalg with "
                    "the tools that wrote it)";
    return failure();
  });
}

void ck::registerDialects(DialectRegistry &registry) {
  registry.insert<CKDialect, plan::PlanDialect, kernel::KernelDialect,
                  tile::TileDialect, wave::WaveDialect, lane::LaneDialect,
                  amdgpu::AMDGPUDialect, arith::ArithDialect,
                  cf::ControlFlowDialect, func::FuncDialect, gpu::GPUDialect,
                  linalg::LinalgDialect, LLVM::LLVMDialect, math::MathDialect,
                  NVVM::NVVMDialect, ROCDL::ROCDLDialect, scf::SCFDialect,
                  tensor::TensorDialect, vector::VectorDialect>();
  // What imported programs and host programs hold.
  registry.insert<affine::AffineDialect, memref::MemRefDialect,
                  ml_program::MLProgramDialect, quant::QuantDialect,
                  tosa::TosaDialect>();
  registry.addExtension(&explainTosaErrors);
  func::registerInlinerExtension(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
}

static void registerPassesAndPipeline() {
  using namespace ck;
  registerCKPasses();
  registerConversionPasses();
  registerEmbeddingPasses();
  registerCompilerPasses();
  plan::registerPlanPasses();
  kernel::registerKernelPasses();
  tile::registerTilePasses();
  wave::registerWavePasses();
  lane::registerLanePasses();
  registerTransformsPasses();
  PassPipelineRegistration<PipelineOptions>(
      "ck-pipeline", "Lower ck programs to kernels and their launch plans",
      [](OpPassManager &passes, const PipelineOptions &options) {
        buildPipeline(passes, options.target, options.tuningDatabase);
      });
}

void ck::registerPasses() {
  // MLIR refuses a pipeline that it already has.
  static std::once_flag once;
  std::call_once(once, registerPassesAndPipeline);
}

void ck::addImportPasses(OpPassManager &passes) {
  passes.addPass(createInlineCallsPass());
  passes.addPass(createCheckLimitsPass());
  buildImportPipeline(passes);
}

void ck::addKernelPasses(OpPassManager &functions) {
  functions.addPass(createFuseEpiloguesPass());
  functions.addPass(kernel::createFuseTilesPass());
  functions.addPass(kernel::createFuseKernelsPass());
  functions.addPass(createConvertCKToKernelPass());
  functions.addPass(kernel::createSpecializePass());
  functions.addPass(kernel::createFoldCopiesPass());
}

void ck::buildPipeline(OpPassManager &passes, StringRef target,
                       StringRef tuningDatabase) {
  addImportPasses(passes);
  passes.addPass(createSetTargetPass({target.str()}));
  if (!tuningDatabase.empty())
    passes.addPass(createApplyTuningPass({tuningDatabase.str()}));

  addKernelPasses(passes.nest<func::FuncOp>());
  passes.addPass(kernel::createShareKernelsPass());

  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(kernel::createChooseSchedulePass());
  functions.addPass(tile::createScheduleTilesPass());
  functions.addPass(kernel::createSplitKPass());
  functions.addPass(createConvertKernelToWavePass());
  functions.addPass(createConvertTileToWavePass());
  functions.addPass(wave::createPipelineLoopsPass());
  functions.addPass(wave::createAllocateSharedMemoryPass());
  functions.addPass(createConvertWaveToLanePass());
  // Leaves one copy of each address, before the loop, and of each argument.
  functions.addPass(createCSEPass());
  functions.addPass(lane::createOverlapLoopsPass());

  passes.addPass(plan::createOutlineKernelsPass());
  passes.addPass(createInlineCallsPass());
  passes.addNestedPass<func::FuncOp>(plan::createAssignWorkspacePass());
  OpPassManager &kernels = passes.nest<gpu::GPUModuleOp>();
  kernels.addPass(createConvertLaneToAMDGPUPass());
  kernels.addPass(createConvertKernelsToROCDLPass());
  kernels.addPass(createConvertLaneToNVVMPass());
}

FailureOr<SmallVector<char, 0>> ck::compile(ModuleOp module, StringRef target,
                                            StringRef tuningDatabase) {
  PassManager passes(module->getName());
  buildPipeline(passes, target, tuningDatabase);
  if (failed(passes.run(module)))
    return failure();
  return translate(module, OutputFormat::Hsaco);
}

//===- LaneToNVVM.cpp - Kernels for NVIDIA --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Passes.h"
#include "Patterns.h"

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTLANETONVVMPASS
#include "CK/Conversion/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

/// Says how many registers a kernel may have, how large its clusters are, and
/// that tensor maps are parameters which TMA reads where they are.
static void describeKernel(LLVM::LLVMFuncOp kernel) {
  constexpr int kMapBytes = 128, kMapAlignment = 64;
  Builder b(kernel);
  if (Attribute count = kernel->removeAttr(plan::KernelOp::kRegistersAttrName))
    kernel->setAttr(NVVM::NVVMDialect::getMaxnregAttrName(), count);
  if (auto size = dyn_cast_if_present<IntegerAttr>(
          kernel->removeAttr(plan::KernelOp::kClusterAttrName)))
    kernel->setAttr(NVVM::NVVMDialect::getClusterDimAttrName(),
                    b.getDenseI32ArrayAttr({int32_t(size.getInt()), 1, 1}));
  for (auto [number, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    if (kernel.isExternal() || type != b.getType<LLVM::LLVMPointerType>())
      continue;
    kernel.setArgAttr(
        number, LLVM::LLVMDialect::getByValAttrName(),
        TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), kMapBytes)));
    kernel.setArgAttr(number, LLVM::LLVMDialect::getAlignAttrName(),
                      b.getI64IntegerAttr(kMapAlignment));
    kernel.setArgAttr(number, NVVM::NVVMDialect::getGridConstantAttrName(),
                      b.getUnitAttr());
    // The first copy would otherwise wait for its map.
    auto entry = OpBuilder::atBlockBegin(&kernel.front());

    NVVM::PrefetchOp::create(entry, kernel.getLoc(), /*cacheLevel=*/nullptr,
                             /*evictPriority=*/nullptr,
                             kernel.getArgument(number),
                             /*predicate=*/nullptr, /*tensormap=*/true);
  }
}

static LogicalResult selectInstructions(gpu::GPUModuleOp module,
                                        const Target &target) {
  TypeConverter types;
  addPointerConversions(types);
  RewritePatternSet patterns(module.getContext());
  nvidia::populateMemoryPatterns(types, patterns);
  nvidia::populateSynchronizationPatterns(types, patterns);
  nvidia::populateInstructionPatterns(types, target, patterns);
  addLowering(types, patterns, nvidia::lowerFastExp2);
  ConversionTarget legal(*module.getContext());
  if (failed(convertLanes(module, target, types, std::move(patterns), legal)))
    return failure();

  // Math functions are now in the types that the library has.
  RewritePatternSet calls(module.getContext());
  ConversionTarget called(*module.getContext());
  nvidia::populateMathPatterns(calls, called);
  called.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyPartialConversion(module, called, std::move(calls), config);
}

namespace {
struct ConvertLaneToNVVM
    : ck::impl::ConvertLaneToNVVMPassBase<ConvertLaneToNVVM> {
  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    FailureOr<TargetId> id = getTargetId(module);
    if (failed(id))
      return signalPassFailure();
    if (!id->target->has(Feature::Ptx))
      return;
    if (id->target->has(Feature::DependentLaunch))
      for (auto kernel : module.getOps<gpu::GPUFuncOp>())
        nvidia::waitForEarlierKernels(kernel);
    if (failed(selectInstructions(module, *id->target)))
      return signalPassFailure();

    LLVMTypeConverter types(&getContext());
    RewritePatternSet patterns(&getContext());
    // These come before upstream's calls of NVIDIA's library.
    populateNeutralToLLVMPatterns(types, patterns, /*mathBenefit=*/2);
    populateGpuToNVVMConversionPatterns(types, patterns, /*benefit=*/0);
    ConversionTarget legal(getContext());
    legal.addLegalDialect<LLVM::LLVMDialect, NVVM::NVVMDialect>();
    legal.addLegalOp<gpu::GPUModuleOp>();
    if (failed(convertToLLVM(module, legal, std::move(patterns))))
      return signalPassFailure();
    for (auto kernel : module.getOps<LLVM::LLVMFuncOp>())
      describeKernel(kernel);
  }
};
} // namespace

//===- KernelsToROCDL.cpp - To the LLVM dialect ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Passes.h"
#include "CK/Target/Targets.h"
#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTKERNELSTOROCDLPASS
#include "CK/Conversion/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

namespace {
struct ConvertKernelsToROCDL
    : ck::impl::ConvertKernelsToROCDLPassBase<ConvertKernelsToROCDL> {
  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    FailureOr<TargetId> id = getTargetId(module);
    if (failed(id))
      return signalPassFailure();
    amdgpu::Chipset chipset = *amdgpu::Chipset::parse(id->target->name);

    MLIRContext *context = &getContext();
    LLVMTypeConverter types(context);
    RewritePatternSet patterns(context);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    math::populateExpansionPatterns(patterns, {"clampf"});
    populateMathToLLVMConversionPatterns(types, patterns,
                                         /*approximateLog1p=*/false,
                                         /*benefit=*/0);
    populateSCFToControlFlowConversionPatterns(patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    populateVectorToLLVMConversionPatterns(types, patterns);
    ub::populateUBToLLVMConversionPatterns(types, patterns);
    populateAMDGPUToROCDLConversionPatterns(types, patterns, chipset);
    populateGpuToROCDLConversionPatterns(types, patterns,
                                         gpu::amd::Runtime::Unknown, chipset);

    ConversionTarget legal(*context);
    configureGpuToROCDLConversionLegality(legal);
    // Folding is left to LLVM, whose floating-point rules we rely on.
    ConversionConfig config;
    config.foldingMode = DialectConversionFoldingMode::AfterPatterns;
    if (failed(applyFullConversion(module, legal, std::move(patterns), config)))
      return signalPassFailure();
  }
};
} // namespace

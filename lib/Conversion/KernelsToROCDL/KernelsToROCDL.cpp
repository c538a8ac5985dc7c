//===- KernelsToROCDL.cpp - To the LLVM dialect ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "../LaneCommon/LaneCommon.h"
#include "CK/Conversion/Passes.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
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
    if (id->target->has(Feature::Ptx))
      return;
    amdgpu::Chipset chipset = *amdgpu::Chipset::parse(id->target->name);

    MLIRContext *context = &getContext();
    LLVMTypeConverter types(context);
    RewritePatternSet patterns(context);
    populateNeutralToLLVMPatterns(types, patterns, /*mathBenefit=*/0);
    populateAMDGPUToROCDLConversionPatterns(types, patterns, chipset);
    populateGpuToROCDLConversionPatterns(types, patterns,
                                         gpu::amd::Runtime::Unknown, chipset);

    ConversionTarget legal(*context);
    configureGpuToROCDLConversionLegality(legal);
    if (failed(convertToLLVM(module, legal, std::move(patterns))))
      return signalPassFailure();
  }
};
} // namespace

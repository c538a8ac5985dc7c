//===- LaneToAMDGPU.cpp - Select AMD's instructions -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Passes.h"

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "Patterns.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTLANETOAMDGPUPASS
#include "CK/Conversion/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

/// Hides the zeros that accumulators start from. LLVM splits a vector that
/// starts as a constant into scalars, and then shuffles them between the
/// register files.
static void hideInitialAccumulators(gpu::GPUFuncOp kernel) {
  kernel.walk([](scf::ForOp loop) {
    ImplicitLocOpBuilder b(loop.getLoc(), loop);
    DenseMap<Value, Value> hidden;
    for (OpOperand &init : loop.getInitArgsMutable()) {
      Value zero = init.get();
      if (!isa<VectorType>(zero.getType()) || !matchPattern(zero, m_Constant()))
        continue;
      if (!hidden.contains(zero))
        hidden[zero] = amd::createOpaqueCopy(b, zero);
      init.set(hidden[zero]);
    }
  });
}

/// Lets the waves of `kernel` issue other instructions while their own WMMA
/// runs.
static void disableMatrixStall(gpu::GPUFuncOp kernel) {
  // Bit 2 of SCHED_MODE, as the operand of `s_setreg` names it.
  constexpr int kDisableXdlArbStall = 26 | 2 << 6;
  if (!kernel.walk([](lane::MmaOp) { return WalkResult::interrupt(); })
           .wasInterrupted())
    return;
  auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  Value field = Int(kDisableXdlArbStall).get(b, b.getI32Type());
  LLVM::CallIntrinsicOp::create(
      b, b.getStringAttr("llvm.amdgcn.s.setreg"),
      ValueRange{field, Int(1).get(b, b.getI32Type())});
}

/// Tells LLVM how many threads and accumulation registers `kernel` has, and
/// the size of its clusters.
static void describeKernel(gpu::GPUFuncOp kernel, const Target &target) {
  auto *rocdl = kernel.getContext()->getLoadedDialect<ROCDL::ROCDLDialect>();
  if (DenseI32ArrayAttr size = kernel.getKnownBlockSizeAttr()) {
    std::string threads = std::to_string(size[0]);
    rocdl->getFlatWorkGroupSizeAttrHelper().setAttr(
        kernel, StringAttr::get(kernel.getContext(), threads + "," + threads));
  }

  if (target.has(Feature::MatrixStall))
    disableMatrixStall(kernel);
  auto count = dyn_cast_if_present<IntegerAttr>(
      kernel->removeAttr(plan::KernelOp::kAccumulatorsAttrName));
  if (count)
    hideInitialAccumulators(kernel);
  auto cluster = dyn_cast_if_present<IntegerAttr>(
      kernel->removeAttr(plan::KernelOp::kClusterAttrName));
  Builder b(kernel);
  SmallVector<Attribute> attributes;
  if (target.registers.accumulation != 0 && target.registers.isUnified)
    attributes.push_back(b.getStrArrayAttr(
        {"amdgpu-agpr-alloc", std::to_string(count ? count.getInt() : 0)}));
  if (target.has(Feature::Clusters))
    attributes.push_back(b.getStrArrayAttr(
        {"amdgpu-cluster-dims",
         cluster ? std::to_string(cluster.getInt()) + ",1,1" : "0,0,0"}));
  if (!attributes.empty())
    kernel->setAttr("passthrough", b.getArrayAttr(attributes));
}

namespace {
struct ConvertLaneToAMDGPU
    : ck::impl::ConvertLaneToAMDGPUPassBase<ConvertLaneToAMDGPU> {
  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    FailureOr<TargetId> id = getTargetId(module);
    if (failed(id))
      return signalPassFailure();
    const Target &target = *id->target;
    if (target.has(Feature::Ptx))
      return;
    for (auto kernel : module.getOps<gpu::GPUFuncOp>())
      describeKernel(kernel, target);
    if (!target.has(Feature::ExtremesKeepNan))
      amd::shareNanChecks(module);

    TypeConverter types;
    addPointerConversions(types);
    RewritePatternSet patterns(&getContext());
    amd::populateMemoryPatterns(types, target, patterns);
    amd::populateSynchronizationPatterns(types, target, patterns);
    amd::populateInstructionPatterns(types, target, patterns);
    addLowering<kernel::FastExp2Op>(
        types, patterns, [](auto &b, auto op, auto adaptor) -> Value {
          return ROCDL::ROCDLExp2::create(b, op.getType(), adaptor.getValue());
        });
    ConversionTarget legal(getContext());
    if (failed(convertLanes(module, target, types, std::move(patterns), legal)))
      signalPassFailure();
  }
};
} // namespace

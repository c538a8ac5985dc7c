//===- AMDGPU.cpp - Code objects for AMD GPUs -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Target/AMDGPU.h"

#include "CK/Target/LaunchPlan.h"
#include "Toolchain.h"
#include "Workarounds.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/AMDGPUAddrSpace.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

#include <mutex>

using namespace mlir;
using namespace mlir::ck;

static std::unique_ptr<llvm::TargetMachine>
createTargetMachine(const TargetId &id) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMInitializeAMDGPUAsmParser();
  });

  std::string features = getAvoidedFeatures().str() + ",+wavefrontsize" +
                         std::to_string(id.target->waveSize);
  if (id.sramEcc)
    features += *id.sramEcc ? ",+sramecc" : ",-sramecc";
  if (id.xnack)
    features += *id.xnack ? ",+xnack" : ",-xnack";
  llvm::Triple triple("amdgcn-amd-amdhsa");
  llvm::TargetOptions options;
  options.MCOptions.AsmVerbose = true;
  std::string unused;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple, id.target->name, features, options,
                                llvm::Reloc::PIC_));
}

static void embedPlan(llvm::Module &module, const StoredPlan &plan) {
  llvm::GlobalVariable *json =
      addData(module, "ck.plan", plan.json, llvm::AMDGPUAS::CONSTANT_ADDRESS,
              llvm::GlobalValue::PrivateLinkage);
  json->setSection(StoredPlan::kSection);
  llvm::appendToCompilerUsed(module, json);
  for (const StoredPlan::Constant &constant : plan.constants) {
    llvm::GlobalVariable *data = addData(
        module, constant.symbol, llvm::toStringRef(constant.bytes),
        llvm::AMDGPUAS::CONSTANT_ADDRESS, llvm::GlobalValue::ExternalLinkage);
    data->setVisibility(llvm::GlobalValue::ProtectedVisibility);
    data->setAlignment(llvm::Align(256));
  }
}

/// `plan` is null for all parts of a module but one.
static CodeOrError compile(llvm::Module &module, const TargetId &id,
                           const StoredPlan *plan, OutputFormat format) {
  std::unique_ptr<llvm::TargetMachine> machine = createTargetMachine(id);
  module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                       getCodeObjectVersion(*id.target));
  if (llvm::Error error = linkDeviceLibraries(module, *machine, *id.target))
    return error;
  markBarriersConvergent(module);
  optimize(
      module, *machine,
      [&](llvm::Function &function, llvm::FunctionAnalysisManager &analyses) {
        if (!machine->getMCSubtargetInfo()->checkFeatures("+bf16-cvt-insts"))
          roundToBf16Cheaply(function);
        avoidMiscompiles(function, analyses);
        avoidSlowCode(function);
      });
  if (plan)
    embedPlan(module, *plan);
  return emitCode(module, *machine, format, createCodeGenerator());
}

FailureOr<SmallVector<char, 0>> ck::translateToAMDGPU(ModuleOp module,
                                                      OutputFormat format) {
  return translateKernels(
      module,
      [&](llvm::Module &kernels, const TargetId &id,
          const StoredPlan &plan) -> CodeOrError {
        if (id.target->has(Feature::Ptx))
          return llvm::createStringError(
              id.target->name +
              " is an NVIDIA target, whose code object is PTX");
        if (format != OutputFormat::Hsaco)
          return compile(kernels, id, &plan, format);
        auto objects = compileInParts(
            module.getContext(), kernels,
            [&](llvm::Module &part, size_t number) {
              return compile(part, id, number == 0 ? &plan : nullptr, format);
            });
        return objects ? linkCodeObject(*objects) : objects.takeError();
      });
}

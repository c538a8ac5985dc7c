//===- AMDGPU.cpp - Code objects for AMD GPUs -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Target/AMDGPU.h"

#include "CK/Target/LaunchPlan.h"
#include "Toolchain.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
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

  std::string features = "+wavefrontsize" + std::to_string(id.target->waveSize);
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

static llvm::GlobalVariable *addData(llvm::Module &module, StringRef name,
                                     StringRef bytes,
                                     llvm::GlobalValue::LinkageTypes linkage) {
  llvm::Constant *data = llvm::ConstantDataArray::getString(
      module.getContext(), bytes, /*AddNull=*/false);
  return new llvm::GlobalVariable(module, data->getType(), /*isConstant=*/true,
                                  linkage, data, name, nullptr,
                                  llvm::GlobalValue::NotThreadLocal,
                                  llvm::AMDGPUAS::CONSTANT_ADDRESS);
}

static void embedPlan(llvm::Module &module, const StoredPlan &plan) {
  llvm::GlobalVariable *json =
      addData(module, "ck.plan", plan.json, llvm::GlobalValue::PrivateLinkage);
  json->setSection(StoredPlan::kSection);
  llvm::appendToCompilerUsed(module, json);
  for (const StoredPlan::Constant &constant : plan.constants) {
    llvm::GlobalVariable *data =
        addData(module, constant.symbol, llvm::toStringRef(constant.bytes),
                llvm::GlobalValue::ExternalLinkage);
    data->setVisibility(llvm::GlobalValue::ProtectedVisibility);
    data->setAlignment(llvm::Align(256));
  }
}

namespace {
/// Keeps LLVM's first error. The default handler would end the process.
struct ErrorRecorder : llvm::DiagnosticHandler {
  explicit ErrorRecorder(std::string &message) : message(message) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    if (info.getSeverity() == llvm::DS_Error && message.empty()) {
      llvm::raw_string_ostream os(message);
      llvm::DiagnosticPrinterRawOStream printer(os);
      info.print(printer);
    }
    return true;
  }

  std::string &message;
};
} // namespace

static llvm::Expected<SmallVector<char, 0>> compile(llvm::Module &module,
                                                    const TargetId &id,
                                                    const StoredPlan &plan,
                                                    OutputFormat format) {
  std::unique_ptr<llvm::TargetMachine> machine = createTargetMachine(id);
  module.setDataLayout(machine->createDataLayout());
  module.setTargetTriple(machine->getTargetTriple());
  module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                       kCodeObjectVersion);
  if (llvm::Error error = linkDeviceLibraries(module, *id.target))
    return error;
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", machine->getTargetCPU());
    function.addFnAttr("target-features", machine->getTargetFeatureString());
  }
  optimize(module, *machine);
  embedPlan(module, plan);

  SmallVector<char, 0> output;
  llvm::raw_svector_ostream os(output);
  if (format == OutputFormat::LLVMIR) {
    os << module;
    return output;
  }
  llvm::legacy::PassManager codeGenerator;
  machine->addPassesToEmitFile(codeGenerator, os, nullptr,
                               format == OutputFormat::Assembly
                                   ? llvm::CodeGenFileType::AssemblyFile
                                   : llvm::CodeGenFileType::ObjectFile);
  codeGenerator.run(module);
  if (format == OutputFormat::Assembly)
    return output;
  return linkCodeObject(output);
}

FailureOr<SmallVector<char, 0>> ck::translateToAMDGPU(ModuleOp module,
                                                      OutputFormat format) {
  FailureOr<StoredPlan> plan = translateToLaunchPlan(module);
  if (failed(plan))
    return failure();
  auto kernels = module.getOps<gpu::GPUModuleOp>();
  if (!llvm::hasSingleElement(kernels))
    return emitError(module.getLoc(),
                     "expected one 'gpu.module'; run '--ck-pipeline'");

  std::string message;
  llvm::LLVMContext context;
  context.setDiagnosticHandler(std::make_unique<ErrorRecorder>(message));
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(*kernels.begin(), context, "ck-mlir");
  if (!translated)
    return failure();
  llvm::Expected<SmallVector<char, 0>> output =
      compile(*translated, *getTargetId(module), *plan, format);
  if (!output && message.empty())
    message = llvm::toString(output.takeError());
  if (!message.empty())
    return emitError(module.getLoc(), message);
  return std::move(*output);
}

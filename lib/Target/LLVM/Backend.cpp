//===- Backend.cpp - What the vendors' back ends share --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Backend.h"

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"

using namespace mlir;
using namespace mlir::ck;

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

void ck::recordErrors(llvm::LLVMContext &context, std::string &message) {
  context.setDiagnosticHandler(std::make_unique<ErrorRecorder>(message));
}

FailureOr<SmallVector<char, 0>>
ck::translateKernels(ModuleOp module,
                     function_ref<CodeOrError(llvm::Module &, const TargetId &,
                                              const StoredPlan &)>
                         compile) {
  FailureOr<StoredPlan> plan = translateToLaunchPlan(module);
  if (failed(plan))
    return failure();
  auto kernels = module.getOps<gpu::GPUModuleOp>();
  if (!llvm::hasSingleElement(kernels))
    return emitError(module.getLoc(),
                     "expected one 'gpu.module'; run '--ck-pipeline'");

  std::string message;
  llvm::LLVMContext context;
  recordErrors(context, message);
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(*kernels.begin(), context, "ck-mlir");
  if (!translated)
    return failure();
  CodeOrError output = compile(*translated, *getTargetId(module), *plan);
  if (!output && message.empty())
    message = llvm::toString(output.takeError());
  if (!message.empty())
    return emitError(module.getLoc(), message);
  return std::move(*output);
}

static bool isMissing(const llvm::Function &function) {
  return function.isDeclaration() && !function.isIntrinsic() &&
         !function.use_empty();
}

llvm::Error ck::linkLibrary(llvm::Module &module, llvm::TargetMachine &machine,
                            ArrayRef<unsigned char> bitcode) {
  module.setDataLayout(machine.createDataLayout());
  module.setTargetTriple(machine.getTargetTriple());
  if (llvm::any_of(module, isMissing)) {
    llvm::Expected<std::unique_ptr<llvm::Module>> library =
        llvm::getLazyBitcodeModule({llvm::toStringRef(bitcode), "library"},
                                   module.getContext());
    if (!library)
      return library.takeError();
    (*library)->setDataLayout(module.getDataLayout());
    (*library)->setTargetTriple(module.getTargetTriple());
    if (llvm::Linker::linkModules(module, std::move(*library),
                                  llvm::Linker::LinkOnlyNeeded))
      return llvm::createStringError("cannot link the device libraries");
  }

  for (llvm::Function &function : module) {
    if (isMissing(function))
      return llvm::createStringError("the device libraries lack " +
                                     function.getName());
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", machine.getTargetCPU());
    function.addFnAttr("target-features", machine.getTargetFeatureString());
    if (function.hasKernelCallingConv())
      continue;
    // A call would cost a kernel its register allocation. Unlike
    // `alwaysinline`, these let a function be optimized once before it is
    // copied.
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.removeFnAttr(llvm::Attribute::AlwaysInline);
    function.addFnAttr(llvm::Attribute::InlineHint);
    function.addFnAttr("function-inline-cost", "0");
  }
  return llvm::Error::success();
}

llvm::GlobalVariable *ck::addData(llvm::Module &module, StringRef name,
                                  StringRef bytes, unsigned addressSpace,
                                  llvm::GlobalValue::LinkageTypes linkage) {
  llvm::Constant *data = llvm::ConstantDataArray::getString(
      module.getContext(), bytes, /*AddNull=*/false);
  return new llvm::GlobalVariable(
      module, data->getType(), /*isConstant=*/true, linkage, data, name,
      nullptr, llvm::GlobalValue::NotThreadLocal, addressSpace);
}

SmallVector<char, 0>
ck::emitCode(llvm::Module &module, llvm::TargetMachine &machine,
             OutputFormat format,
             std::unique_ptr<llvm::legacy::PassManager> codeGenerator) {
  SmallVector<char, 0> output;
  llvm::raw_svector_ostream os(output);
  if (format == OutputFormat::LLVMIR) {
    os << module;
    return output;
  }
  machine.addPassesToEmitFile(*codeGenerator, os, nullptr,
                              format == OutputFormat::Assembly
                                  ? llvm::CodeGenFileType::AssemblyFile
                                  : llvm::CodeGenFileType::ObjectFile);
  codeGenerator->run(module);
  // The printer flushes to `os` as it goes.
  codeGenerator.reset();
  return output;
}

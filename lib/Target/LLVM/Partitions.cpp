//===- Partitions.cpp - Kernels on all cores ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Backend.h"

#include "CK/Support/FatalErrors.h"
#include "CK/Target/Progress.h"
#include "mlir/IR/Threading.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Module.h"

using namespace mlir;
using namespace mlir::ck;

/// Each part costs a target machine, and a copy of the math functions.
constexpr size_t kKernelsPerPart = 4, kLeastKernels = 8;

/// Reads the kernels of `bitcode` that belong to `part`, and compiles them.
static CodeOrError
compilePart(StringRef bitcode, size_t part, size_t count,
            function_ref<CodeOrError(llvm::Module &, size_t)> compile) {
  std::string message;
  llvm::LLVMContext context;
  recordErrors(context, message);
  std::unique_ptr<llvm::Module> module =
      llvm::cantFail(llvm::getLazyBitcodeModule({bitcode, "ck-mlir"}, context));
  size_t number = 0;
  for (llvm::Function &function : module->functions())
    if (function.hasKernelCallingConv() && number++ % count != part)
      function.deleteBody();
  llvm::cantFail(module->materializeAll());
  for (llvm::Function &function : llvm::make_early_inc_range(*module))
    if (function.isDeclaration() && function.use_empty())
      function.eraseFromParent();
  for (llvm::GlobalVariable &global :
       llvm::make_early_inc_range(module->globals()))
    if (global.use_empty())
      global.eraseFromParent();
  CodeOrError code = compile(*module, part);
  if (code && !message.empty())
    return llvm::createStringError(message);
  return code;
}

llvm::Expected<SmallVector<SmallVector<char, 0>>>
ck::compileInParts(MLIRContext *threads, llvm::Module &module,
                   function_ref<CodeOrError(llvm::Module &, size_t)> compile) {
  size_t kernels = llvm::count_if(module, [](llvm::Function &function) {
    return function.hasKernelCallingConv();
  });
  // Line tables number their files across the module.
  bool isWhole =
      kernels < kLeastKernels || !module.debug_compile_units().empty();
  SmallVector<SmallVector<char, 0>> parts(
      isWhole ? 1 : llvm::divideCeil(kernels, kKernelsPerPart));
  if (isWhole) {
    if (llvm::Error error = compile(module, 0).moveInto(parts[0]))
      return error;
    return parts;
  }
  SmallString<0> bitcode;
  llvm::raw_svector_ostream os(bitcode);
  llvm::WriteBitcodeToFile(module, os, /*ShouldPreserveUseListOrder=*/true);
  SmallVector<std::string> errors(parts.size());
  parallelFor(threads, 0, parts.size(), [&](size_t part) {
    auto run = [&] {
      if (llvm::Error fatal = catchFatalError([&] {
            errors[part] =
                toString(compilePart(bitcode, part, parts.size(), compile)
                             .moveInto(parts[part]));
          }))
        errors[part] = toString(std::move(fatal));
    };
    threads->executeAction<CompileKernelsAction>(
        run, {}, llvm::divideCeil(kernels - part, parts.size()), kernels);
  });
  for (const std::string &error : errors)
    if (!error.empty())
      return llvm::createStringError(error);
  return parts;
}

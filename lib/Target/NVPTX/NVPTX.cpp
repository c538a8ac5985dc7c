//===- NVPTX.cpp - Kernels to PTX -----------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Target/NVPTX.h"

#include "../LLVM/Backend.h"
#include "Workarounds.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace mlir;
using namespace mlir::ck;

constexpr unsigned char kMathLibrary[] = {
#include "libclc.inc"
};

static std::unique_ptr<llvm::TargetMachine>
createTargetMachine(const Target &target) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  llvm::Triple triple("nvptx64-nvidia-cuda");
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // The oldest PTX that has what we use: CUDA 11.8's, and 12.8's.
  StringRef version = target.has(Feature::Tma) ? "+ptx87" : "+ptx78";
  std::string unused;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple, target.name, version, options,
                                llvm::Reloc::Static));
}

/// The plan as a comment. ptxas takes nothing but ASCII, even there.
static SmallVector<char, 0> spellPlan(StringRef json) {
  SmallVector<llvm::UTF16> units;
  llvm::convertUTF8ToUTF16String(json, units);
  SmallVector<char, 0> line;
  llvm::raw_svector_ostream os(line);
  os << StoredPlan::kPtxPrefix;
  for (llvm::UTF16 unit : units) {
    if (unit < 0x7F)
      os << char(unit);
    else
      os << "\\u" << llvm::format_hex_no_prefix(unit, 4);
  }
  os << '\n';
  return line;
}

static CodeOrError compile(llvm::Module &module, const Target &target,
                           const StoredPlan &plan, OutputFormat format) {
  if (!target.has(Feature::Ptx))
    return llvm::createStringError(target.name +
                                   " is an AMD target, and has no PTX");
  // MLIR cannot say that a whole warp must execute a piece of assembly
  // together.
  for (llvm::Function &function : module) {
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (auto *call = dyn_cast<llvm::CallInst>(&instruction);
          call && call->isInlineAsm())
        call->setConvergent();
    if (function.hasKernelCallingConv())
      function.setConvergent();
  }
  std::unique_ptr<llvm::TargetMachine> machine = createTargetMachine(target);
  if (llvm::Error error = linkLibrary(module, *machine, kMathLibrary))
    return error;
  for (llvm::GlobalVariable &table : module.globals())
    if (!table.isDeclaration())
      table.setLinkage(llvm::GlobalValue::InternalLinkage);
  optimize(module, *machine, [](llvm::Function &function, auto &) {
    avoidSlowPtx(function);
    avoidPtxasMiscompiles(function);
  });
  for (const StoredPlan::Constant &constant : plan.constants)
    addData(module, constant.symbol, llvm::toStringRef(constant.bytes),
            llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL,
            llvm::GlobalValue::ExternalLinkage)
        ->setAlignment(llvm::Align(256));

  if (format == OutputFormat::LLVMIR)
    return emitCode(module, *machine, format);
  SmallVector<char, 0> text = spellPlan(plan.json);
  SmallVector<char, 0> ptx = emitCode(module, *machine, OutputFormat::Assembly);
  appendRespelledPtx({ptx.data(), ptx.size()}, text);
  return text;
}

FailureOr<SmallVector<char, 0>> ck::translateToNVPTX(ModuleOp module,
                                                     OutputFormat format) {
  return translateKernels(module, [&](llvm::Module &kernels, const TargetId &id,
                                      const StoredPlan &plan) {
    return compile(kernels, *id.target, plan, format);
  });
}

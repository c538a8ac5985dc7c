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

/// Compiles one part of a module. The first has the plan's constants.
static CodeOrError compile(llvm::Module &module, size_t part,
                           const Target &target, const StoredPlan &plan,
                           OutputFormat format) {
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
  // The parts become one file, in which each name is declared once.
  for (llvm::GlobalValue &global : module.global_values())
    if (auto *function = dyn_cast<llvm::Function>(&global);
        part != 0 && (!function || function->hasLocalLinkage()))
      global.setName(global.getName() + "$" + Twine(part));
  for (const StoredPlan::Constant &constant :
       ArrayRef(plan.constants).take_front(part == 0 ? SIZE_MAX : 0))
    addData(module, constant.symbol, llvm::toStringRef(constant.bytes),
            llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL,
            llvm::GlobalValue::ExternalLinkage)
        ->setAlignment(llvm::Align(256));

  return emitCode(module, *machine, format);
}

static SmallVector<char, 0> joinParts(ArrayRef<SmallVector<char, 0>> parts,
                                      const StoredPlan &plan) {
  constexpr StringLiteral kEndOfHeader = ".address_size 64\n";
  SmallVector<char, 0> text = spellPlan(plan.json);
  for (auto [number, part] : llvm::enumerate(parts)) {
    StringRef ptx(part.data(), part.size());
    appendRespelledPtx(number == 0 ? ptx : ptx.split(kEndOfHeader).second,
                       text);
  }
  return text;
}

FailureOr<SmallVector<char, 0>> ck::translateToNVPTX(ModuleOp module,
                                                     OutputFormat format) {
  return translateKernels(
      module,
      [&](llvm::Module &kernels, const TargetId &id,
          const StoredPlan &plan) -> CodeOrError {
        const Target &target = *id.target;
        if (!target.has(Feature::Ptx))
          return llvm::createStringError(target.name +
                                         " is an AMD target, and has no PTX");
        if (format == OutputFormat::LLVMIR)
          return compile(kernels, 0, target, plan, format);
        auto parts = compileInParts(module.getContext(), kernels,
                                    [&](llvm::Module &part, size_t number) {
                                      return compile(part, number, target, plan,
                                                     OutputFormat::Assembly);
                                    });
        if (!parts)
          return parts.takeError();
        return joinParts(*parts, plan);
      });
}

//===- Toolchain.cpp - Device libraries and the linker --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Toolchain.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/TargetParser.h"

using namespace mlir;
using namespace mlir::ck;

constexpr unsigned char kMathLibrary[] = {
#include "ocml.inc"
};

/// Defines the constants by which the libraries are configured.
static void defineControls(llvm::Module &module, const Target &target) {
  llvm::AMDGPU::IsaVersion isa = llvm::AMDGPU::getIsaVersion(target.name);
  const std::pair<StringRef, unsigned> controls[] = {
      {"__oclc_ABI_version", getCodeObjectVersion(target)},
      {"__oclc_ISA_version", 1000 * isa.Major + 100 * isa.Minor + isa.Stepping},
      {"__oclc_correctly_rounded_sqrt32", 1},
      {"__oclc_daz_opt", 0},
      {"__oclc_finite_only_opt", 0},
      {"__oclc_unsafe_math_opt", 0},
      {"__oclc_wavefrontsize64", target.waveSize == 64}};
  for (auto [name, value] : controls) {
    if (llvm::GlobalVariable *control = module.getNamedGlobal(name)) {
      control->setInitializer(
          llvm::ConstantInt::get(control->getValueType(), value));
      control->setConstant(true);
      control->setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  }
}

llvm::Error ck::linkDeviceLibraries(llvm::Module &module,
                                    llvm::TargetMachine &machine,
                                    const Target &target) {
  if (llvm::Error error = linkLibrary(module, machine, kMathLibrary))
    return error;
  defineControls(module, target);
  return llvm::Error::success();
}

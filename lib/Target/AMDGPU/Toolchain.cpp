//===- Toolchain.cpp - Device libraries and the linker --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Toolchain.h"

#include "lld/Common/Driver.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/TargetParser/TargetParser.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace mlir;
using namespace mlir::ck;

constexpr unsigned char kMathLibrary[] = {
#include "ocml.inc"
};

/// Defines the constants by which the libraries are configured.
static void defineControls(llvm::Module &module, const Target &target) {
  llvm::AMDGPU::IsaVersion isa = llvm::AMDGPU::getIsaVersion(target.name);
  const std::pair<StringRef, unsigned> controls[] = {
      {"__oclc_ABI_version", kCodeObjectVersion},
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

llvm::Expected<SmallVector<char, 0>> ck::linkCodeObject(ArrayRef<char> object) {
  // lld reads and writes files alone.
  SmallString<128> input, output;
  llvm::FileRemover inputRemover, outputRemover;
  for (auto [path, remover] :
       {std::tie(input, inputRemover), std::tie(output, outputRemover)}) {
    if (std::error_code error =
            llvm::sys::fs::createTemporaryFile("ck-mlir", "o", path))
      return llvm::createStringError("cannot make a temporary file: " +
                                     error.message());
    remover.setFile(path);
  }
  if (llvm::Error error = llvm::writeToOutput(input, [&](raw_ostream &os) {
        os << llvm::toStringRef(object);
        return llvm::Error::success();
      }))
    return error;

  std::string messages;
  llvm::raw_string_ostream log(messages);
  {
    // lld keeps its state in globals.
    static std::mutex mutex;
    std::scoped_lock lock(mutex);
    lld::Result result =
        lld::lldMain({"ld.lld", "-shared", "--no-undefined", "--threads=1",
                      input.c_str(), "-o", output.c_str()},
                     log, log, {{lld::Gnu, &lld::elf::link}});
    if (result.retCode != 0)
      return llvm::createStringError("cannot link the code object: " +
                                     messages);
  }

  auto linked = llvm::MemoryBuffer::getFile(output);
  if (!linked)
    return llvm::errorCodeToError(linked.getError());
  return SmallVector<char, 0>((*linked)->getBufferStart(),
                              (*linked)->getBufferEnd());
}

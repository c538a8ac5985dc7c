//===- Machine.cpp - Choose a GPU or the simulator ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::ck;

static CKDriver getDriver(StringRef target) {
  return target.starts_with("sm_") ? CKDriverCUDA : CKDriverHIP;
}

Expected<std::unique_ptr<Machine>> Machine::findGpu(const RunOptions &options,
                                                    StringRef wanted) {
  // Loading a driver's library takes a while, so `auto` first looks for a card.
  bool mayHaveAmd =
      !options.hipLibrary.empty() || llvm::sys::fs::exists("/dev/kfd");
  bool mayHaveAny = llvm::sys::fs::exists("/dev/dxg");
  bool mayHaveNvidia = llvm::sys::fs::exists("/dev/nvidiactl");
  std::string failure;
  for (auto [driver, choice, mayHave] :
       {std::tuple(CKDriverHIP, DeviceChoice::Hip, mayHaveAmd),
        std::tuple(CKDriverCUDA, DeviceChoice::Cuda, mayHaveNvidia)}) {
    bool fits = wanted.empty() || getDriver(wanted) == driver;
    bool isAsked = options.device == choice;
    bool isLikely =
        options.device == DeviceChoice::Auto && fits && (mayHave || mayHaveAny);
    if (!isAsked && !isLikely)
      continue;
    Expected<std::unique_ptr<Machine>> gpu = openGpu(options, driver);
    if (gpu || isAsked || !options.hipLibrary.empty())
      return gpu;
    // WSL's node says nothing of the vendor, so its failure tells nothing.
    std::string reason = toString(gpu.takeError());
    if (mayHave && failure.empty())
      failure = reason;
  }
  if (!failure.empty())
    return badInput("this machine has a GPU, but it does not open: {0}. "
                    "--device sim asks for the simulator",
                    failure);
  return nullptr;
}

Expected<std::unique_ptr<Machine>> Machine::choose(const RunOptions &options,
                                                   std::unique_ptr<Machine> gpu,
                                                   const std::string &target) {
  if (gpu &&
      (options.device != DeviceChoice::Auto || gpu->getDevice().runs(target)))
    return gpu;
  if (getDriver(target) == CKDriverCUDA)
    return badInput("{0} needs an NVIDIA GPU that runs it; the simulator has "
                    "only AMD's chips",
                    target);
  return openSimulator(options, target);
}

StringRef Machine::getKind() const {
  if (isSimulator())
    return "sim";
  return getDriver(device->getTarget()) == CKDriverCUDA ? "cuda" : "hip";
}

std::string Machine::getTitle() const {
  return llvm::formatv("{0} ({1})",
                       isSimulator() ? "simulator" : getKind().upper(),
                       device->getTarget());
}

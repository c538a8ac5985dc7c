//===- SimulatedMachine.cpp - Host tensors in the simulator ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The simulator works on the host's memory itself, and is shown only the bytes
// that a tensor spans. It therefore reports any access to a guard byte.
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include "CK-c/Simulator.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::ck;

#define CK_SIMULATOR_FUNCTIONS(X)                                              \
  X(cksimSetTarget)                                                            \
  X(cksimSetOption)                                                            \
  X(cksimTakeFindings)                                                         \
  X(cksimTakeCounters)                                                         \
  X(cksimTakeTimings)                                                          \
  X(cksimTakeTrace)                                                            \
  X(cksimMapHostMemory)                                                        \
  X(cksimSetAccess)                                                            \
  X(cksimFindWritten)

namespace {
class SimulatedMachine final : public Machine {
public:
  Error open(const RunOptions &options, const std::string &target);

  bool isSimulator() const override { return true; }
  uint64_t sampleTiles(uint64_t count) override {
    cksimSetOption(CKSimOptionSampleSize, count);
    return std::exchange(sampleSize, count);
  }
  void runWhole(uint64_t count) override {
    cksimSetOption(CKSimOptionWholeLaunches, count);
  }
  Expected<void *> attach(const HostTensor &tensor, Access access) override;
  Error finish(CKStatus status) override;
  Expected<Selection> collect(HostTensor &tensor, Access access, void *address,
                              StringRef name) override;
  std::string takeCounters() override { return cksimTakeCounters(); }
  Expected<ModelledCall> model(function_ref<CKStatus()> submit,
                               bool withTrace) override;

private:
  uint64_t sampleSize = 0;
// NOLINTNEXTLINE(bugprone-macro-parentheses): this is a declarator.
#define CK_DECLARE(name) decltype(&::name) name = nullptr;
  CK_SIMULATOR_FUNCTIONS(CK_DECLARE)
#undef CK_DECLARE
};
} // namespace

Error SimulatedMachine::open(const RunOptions &options,
                             const std::string &target) {
  const char *path = options.simulatorLibrary.c_str();
  void *library = dlopen(path, RTLD_LAZY);
  bool isComplete = library;
#define CK_RESOLVE(name)                                                       \
  isComplete =                                                                 \
      isComplete &&                                                            \
      ((name) = reinterpret_cast<decltype(name)>(dlsym(library, #name)));
  CK_SIMULATOR_FUNCTIONS(CK_RESOLVE)
#undef CK_RESOLVE
  if (!isComplete)
    return badInput("cannot load the simulator: {0}", dlerror());

  if (cksimSetTarget(target.c_str()))
    return badInput("the simulator does not know the target '{0}'", target);
  cksimSetOption(CKSimOptionPrintFindings, false);
  cksimSetOption(CKSimOptionChecks, options.checks);
  cksimSetOption(CKSimOptionSampleSeed, options.seed);
  sampleTiles(options.sample);
  return check(ckrt::openHipDevice(path, 0, device));
}

Expected<void *> SimulatedMachine::attach(const HostTensor &tensor,
                                          Access access) {
  size_t span = *ckrt::getSpan(tensor.value);
  void *address = nullptr;
  if (!span)
    return address;
  if (cksimMapHostMemory(&address, tensor.getData(), span))
    return badInput("the simulator cannot map {0}", describe(tensor.value));
  own(address);
  cksimSetAccess(address, access == Access::Read    ? CKSimAccessReadOnly
                          : access == Access::Write ? CKSimAccessWriteFirst
                                                    : CKSimAccessReadWrite);
  return address;
}

Error SimulatedMachine::finish(CKStatus status) {
  StringRef findings = StringRef(cksimTakeFindings()).rtrim();
  if (!findings.empty())
    return fault("the simulator found:\n{0}", findings);
  return check(status);
}

static llvm::json::Array parseList(const char *text) {
  return std::move(*llvm::cantFail(llvm::json::parse(text)).getAsArray());
}

Expected<ModelledCall> SimulatedMachine::model(function_ref<CKStatus()> submit,
                                               bool withTrace) {
  cksimTakeCounters();
  cksimSetOption(CKSimOptionTiming, CKSimTimingOnly);
  cksimSetOption(CKSimOptionTrace, withTrace);
  Error outcome = finish(submit());
  cksimSetOption(CKSimOptionTiming, CKSimTimingOff);
  ModelledCall call = {.launches = parseList(cksimTakeTimings()),
                       .counters = parseList(cksimTakeCounters()),
                       .trace = cksimTakeTrace()};
  if (outcome)
    return outcome;
  return call;
}

Expected<Selection> SimulatedMachine::collect(HostTensor &tensor, Access access,
                                              void *address, StringRef name) {
  if (access == Access::Read || !address)
    return std::nullopt;

  // The elements come in the order of their addresses, so each comes once.
  size_t span = *ckrt::getSpan(tensor.value), size = tensor.getElementSize();
  std::vector<int64_t> positions;
  int64_t numWritten = 0;
  for (size_t done = 0, begin = 0, end = 0; done < span; done += end) {
    if (cksimFindWritten(static_cast<char *>(address) + done, span - done,
                         &begin, &end))
      return badInput("the simulator has lost {0}", name);
    if (begin % size || end % size)
      return fault("a kernel wrote only part of an element of {0}", name);
    for (size_t at = done + begin; at < done + end; at += size) {
      std::optional<int64_t> position = tensor.getPosition(at / size);
      if (!position)
        return fault("a kernel wrote at byte {0} of {1}, which is a gap", at,
                     name);
      ++numWritten;
      if (sampleSize)
        positions.push_back(*position);
    }
  }

  if (numWritten == tensor.getNumElements() || (allowsUnwritten && !sampleSize))
    return std::nullopt;
  if (!sampleSize)
    return fault("kernels wrote only {0} of the {1} elements of {2}",
                 numWritten, tensor.getNumElements(), name);
  if (numWritten == 0)
    return fault("the sampled tiles wrote nothing of {0}", name);
  llvm::sort(positions);
  return std::move(positions);
}

Expected<std::unique_ptr<Machine>>
Machine::openSimulator(const RunOptions &options, const std::string &target) {
  auto machine = std::make_unique<SimulatedMachine>();
  if (Error error = machine->open(options, target))
    return error;
  return machine;
}

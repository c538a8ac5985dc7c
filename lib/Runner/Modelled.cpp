//===- Modelled.cpp - The modelled time of a call -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Modelled.h"

#include "CK/Runtime/Call.h"
#include "CK/Runtime/Module.h"
#include "Machine.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::ck;
namespace json = llvm::json;

static double getNumber(const json::Object &object, StringRef key) {
  return object.getNumber(key).value_or(0);
}

double ModelledCall::getSeconds() const {
  double seconds = 0;
  for (const json::Value &launch : launches)
    seconds += getNumber(*launch.getAsObject(), "seconds");
  return seconds;
}

/// Lists the shares that are worth a mention, the largest first.
static std::string describeShares(const json::Object &shares) {
  SmallVector<std::pair<double, std::string>> entries;
  for (const auto &[name, value] : shares)
    if (double share = value.getAsNumber().value_or(0); share >= 0.0005)
      entries.emplace_back(-share, name.str());
  llvm::sort(entries);
  return llvm::join(llvm::map_range(entries,
                                    [](const auto &entry) {
                                      return llvm::formatv("{0} {1:p1}",
                                                           entry.second,
                                                           -entry.first)
                                          .str();
                                    }),
                    ", ");
}

void ModelledCall::print(raw_ostream &os) const {
  os << llvm::formatv("modelled time: {0:f2} us per call, not measured on a "
                      "GPU\n",
                      getSeconds() * 1e6);
  for (const json::Value &value : launches) {
    const json::Object &launch = *value.getAsObject();
    const json::Object &bytes = *launch.getObject("bytes");
    os << llvm::formatv(
        "  {0}: {1:f2} us, of which {2:f0} cycles at {3:f0} MHz{4}\n",
        launch.getString("kernel").value_or(""),
        getNumber(launch, "seconds") * 1e6, getNumber(launch, "cycles"),
        getNumber(launch, "clock_mhz"),
        launch.getBoolean("memory_bound") == true
            ? ", set by the bandwidth of memory"
            : "");
    os << llvm::formatv(
        "    matrix units: {0:p1} busy; balance {1:p1}; workgroups per unit: "
        "{2:f0}, limited by {3}\n",
        getNumber(launch, "matrix_busy"), getNumber(launch, "balance"),
        getNumber(launch, "resident_workgroups"),
        launch.getString("resident_limit").value_or(""));
    os << llvm::formatv("    MB: {0:f2} read from memory, {1:f2} read beyond "
                        "L2, {2:f2} written\n",
                        getNumber(bytes, "read_from_memory") / 1e6,
                        getNumber(bytes, "read_beyond_l2") / 1e6,
                        getNumber(bytes, "written") / 1e6);
    for (StringRef key : {"activities", "phases", "resources"})
      os << "    " << key << ": " << describeShares(*launch.getObject(key))
         << "\n";
  }
  os.flush();
}

Expected<ModelledCall>
ck::modelCall(Machine &simulator, const ckrt::Program &program,
              const ckrt::Function &function, ArrayRef<CKValue> arguments,
              ArrayRef<HostTensor> contents, ArrayRef<CKValue> results,
              bool withTrace) {
  ckrt::Device &device = simulator.getDevice();
  std::vector<CKValue> boundArguments = arguments, boundResults = results;
  size_t workspaceSize = 0;
  {
    ckrt::Call call(function, device.getComputeUnits(), arguments);
    if (Error error = check(call.checkLayouts(results)))
      return error;
    workspaceSize = call.getWorkspaceSize();
  }

  // The simulator's memory costs nothing until it is written.
  SmallVector<void *> allocations;
  llvm::scope_exit release([&] {
    for (void *allocation : allocations)
      device.release(allocation);
  });
  auto allocate = [&](size_t size, void *&data) {
    constexpr uintptr_t kPageBytes = 4096;
    size_t offset = uintptr_t(data) % kPageBytes;
    void *&start = allocations.emplace_back();
    CKStatus status = device.allocate(size + offset, start);
    data = status ? nullptr : static_cast<char *>(start) + offset;
    return check(status);
  };
  for (CKValue &value : llvm::concat<CKValue>(boundArguments, boundResults))
    if (!ckrt::isScalar(value))
      if (Error error = allocate(*ckrt::getSpan(value), value.data))
        return error;
  for (auto [value, tensor] : llvm::zip_equal(boundArguments, contents))
    if (tensor.getData())
      if (Error error =
              simulator.attach(tensor, Access::Read).moveInto(value.data))
        return error;
  void *workspace = nullptr;
  if (Error error = allocate(workspaceSize, workspace))
    return error;

  ckrt::Module module(device, program);
  if (Error error = simulator.finish(module.load()))
    return error;
  return simulator.model(
      [&] {
        return module.launch(function, boundArguments, boundResults, workspace,
                             workspaceSize, nullptr);
      },
      withTrace);
}

//===- Execution.cpp - One call of a function on a machine ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Execution.h"

#include "CK/Runtime/Call.h"
#include "llvm/ADT/ScopeExit.h"

#include <chrono>
#include <unistd.h>

using namespace mlir;
using namespace mlir::ck;

Expected<Arguments> Arguments::parse(const RunOptions &options,
                                     const ckrt::Function &function,
                                     ArrayRef<std::string> names) {
  Arguments parsed;
  parsed.inPlace = options.inPlace;
  if (options.inPlace &&
      llvm::none_of(function.results, [](const ckrt::Parameter &result) {
        return result.alias.has_value();
      }))
    return badInput("--in-place: no result of '{0}' has ck.alias",
                    function.name);
  if (Error error = Placements::parse(options, {function, names})
                        .moveInto(parsed.placements))
    return error;
  if (Error error = Input::parse(options, {function, names}, parsed.placements)
                        .moveInto(parsed.inputs))
    return error;
  return parsed;
}

std::vector<CKValue> Arguments::getLayouts() const {
  std::vector<CKValue> layouts;
  layouts.reserve(inputs.size());
  for (const Input &input : inputs)
    layouts.push_back(input.layout);
  return layouts;
}

Error Arguments::materialize(Source *source) {
  if (!tensors.empty())
    return Error::success();
  if (source)
    source->calibrateIndices(inputs);
  for (const Input &input : inputs)
    if (Error error = input.materialize().moveInto(tensors.emplace_back()))
      return error;
  return source ? source->calibrateScales(inputs, tensors) : Error::success();
}

Error Execution::describe() {
  std::vector<CKValue> layouts = arguments.getLayouts();
  ckrt::Call call(function, machine.getDevice().getComputeUnits(), layouts);
  resultLayouts.resize(function.results.size());
  if (Error error = check(call.query(resultLayouts)))
    return error;
  for (auto [i, layout] : llvm::enumerate(resultLayouts)) {
    if (std::optional<uint32_t> shared = getSharedArgument(i))
      llvm::copy(layouts[*shared].strides, layout.strides);
    else
      arguments.placements.results[i].applyTo(layout);
  }
  if (Error error = check(call.checkLayouts(resultLayouts)))
    return error;
  workspaceSize = call.getWorkspaceSize();
  return Error::success();
}

Error Execution::checkSize() const {
  double written = workspaceSize;
  for (const CKValue &layout : resultLayouts)
    written += double(ckTypeGetSize(layout.type)) *
               llvm::product_of(ckrt::getShape(layout), 1.0);
  if (written > double(sysconf(_SC_PHYS_PAGES)) * getpagesize())
    return badInput("results and workspace take {0:f0} bytes, more than the "
                    "host's memory; --sample computes part of them",
                    written);
  return Error::success();
}

/// Whether kernels of `function` compute the sizes that others work on.
static bool computesSizes(const ckrt::Program &program,
                          const ckrt::Function &function) {
  llvm::json::Value plan = llvm::cantFail(llvm::json::parse(program.planText));
  const llvm::json::Array &functions =
      *plan.getAsObject()->getArray("functions");
  return functions[&function - program.plan.functions.data()]
             .getAsObject()
             ->getBoolean("computes_sizes") == true;
}

Expected<ModelledCall> Execution::model(bool withTrace) {
  if (computesSizes(program, function)) {
    if (Error error = checkSize())
      return error;
    if (Error error = arguments.materialize(nullptr))
      return error;
    for (auto step : {&Execution::load, &Execution::run})
      if (Error error = (this->*step)())
        return error;
    return machine.model([&] { return launch(); }, withTrace);
  }

  // Any small tensor of i32 may hold the sizes of groups.
  constexpr int64_t kMostSizeBytes = 1 << 30;
  std::vector<HostTensor> contents(arguments.inputs.size());
  for (auto [input, tensor] : llvm::zip(arguments.inputs, contents))
    if (input.layout.type == CKTypeI32 && !ckrt::isScalar(input.layout) &&
        *ckrt::getSpan(input.layout) <= kMostSizeBytes)
      if (Error error = input.materialize().moveInto(tensor))
        return error;
  llvm::scope_exit detach([&] { machine.detachAll(); });
  return modelCall(machine, program, function, arguments.getLayouts(), contents,
                   resultLayouts, withTrace);
}

Error Execution::load() {
  // In place, kernels work on a second copy, and the reference keeps the first.
  for (auto [i, layout] : llvm::enumerate(resultLayouts)) {
    std::optional<uint32_t> shared = getSharedArgument(i);
    Expected<HostTensor> result =
        shared ? arguments.inputs[*shared].materialize()
               : HostTensor::create(layout,
                                    arguments.placements.results[i].offset);
    if (!result)
      return result.takeError();
    result->value.type = layout.type;
    results.push_back(std::move(*result));
  }
  if (Error error =
          HostTensor::create(ckTensor(CKTypeI8, 1, &workspaceSize, nullptr))
              .moveInto(workspace))
    return error;

  auto attach = [&](const HostTensor &tensor, Access access, CKValue &value) {
    value = tensor.value;
    return machine.attach(tensor, access).moveInto(value.data);
  };
  for (auto [i, tensor] : llvm::enumerate(arguments.tensors)) {
    CKValue &value = deviceArguments.emplace_back(tensor.value);
    if (ckrt::isScalar(value))
      continue;
    if (ckrt::isHalfByte(value.type))
      if (Error error = tensor.pack().moveInto(packedArguments[i]))
        return error;
    if (Error error =
            machine.attach(getUploaded(i), Access::Read).moveInto(value.data))
      return error;
  }
  boundArguments = deviceArguments;
  for (auto [i, tensor] : llvm::enumerate(results)) {
    CKValue &value = deviceResults.emplace_back();
    if (Error error = attach(tensor, getAccess(i), value))
      return error;
    if (std::optional<uint32_t> shared = getSharedArgument(i))
      boundArguments[*shared].data = value.data;
  }
  if (Error error = attach(workspace, Access::Write, deviceWorkspace))
    return error;
  return machine.finish(module.load());
}

void Execution::unload() {
  machine.detachAll();
  workspace = {};
}

CKStatus Execution::launch() {
  return module.launch(function, boundArguments, deviceResults,
                       deviceWorkspace.data, workspaceSize, nullptr);
}

/// How many launches of `call` come before those that can be sampled. A launch
/// that fills the workspace must run whole, unless the next reads just the
/// parts of its own tile's sum.
static uint64_t countWholeLaunches(const ckrt::Function &function,
                                   ckrt::Call &call) {
  llvm::SmallVector<const ckrt::Launch *> launches;
  call.forEachLaunch([&](const ckrt::Launch &launch) {
    launches.push_back(&launch);
    return CKStatusSuccess;
  });
  // A loop's launches read what they wrote to a result before.
  if (!function.loops.empty())
    return launches.size();
  for (size_t count = launches.size(); count > 1; --count) {
    const ckrt::Launch &launch = *launches[count - 2],
                       &next = *launches[count - 1];
    bool isSplit = call[launch.grid[0]] == call[next.grid[0]] &&
                   (call[launch.grid[1]] > 1 || next.hasAtomics);
    if (!isSplit &&
        !llvm::is_contained(
            llvm::map_range(launch.arguments,
                            std::mem_fn(&ckrt::KernelArgument::kind)),
            ckrt::KernelArgument::Result))
      return count - 1;
  }
  return 0;
}

Error Execution::run() {
  ckrt::Call call(function, machine.getDevice().getComputeUnits(),
                  boundArguments);
  if (call.checkLayouts(deviceResults) == CKStatusSuccess)
    machine.runWhole(countWholeLaunches(function, call));
  auto start = std::chrono::steady_clock::now();
  Error outcome = machine.finish(launch());
  std::chrono::duration<double> elapsed =
      std::chrono::steady_clock::now() - start;
  hostSeconds = elapsed.count();
  counters = machine.takeCounters();
  if (outcome)
    return outcome;

  for (auto [i, tensor, value] : llvm::enumerate(results, deviceResults)) {
    std::string name = "result " + std::to_string(i);
    if (Error error = machine.collect(tensor, getAccess(i), value.data, name)
                          .moveInto(selections.emplace_back()))
      return error;
  }
  // The simulator has watched the rest already.
  if (machine.isSimulator())
    return Error::success();
  for (auto [i, value] : llvm::enumerate(deviceArguments))
    if (!ckrt::isScalar(value))
      if (Error error = machine
                            .collect(getUploaded(i), Access::Read, value.data,
                                     "argument " + std::to_string(i))
                            .takeError())
        return error;
  return machine
      .collect(workspace, Access::Write, deviceWorkspace.data, "the workspace")
      .takeError();
}

Expected<double> Execution::time(int64_t calls) {
  auto launchAll = [&] {
    CKStatus status = CKStatusSuccess;
    for (int64_t i = 0; i < calls && !status; ++i)
      status = launch();
    return status;
  };
  double seconds = 0;
  if (Error error =
          machine.finish(machine.getDevice().time(launchAll, seconds)))
    return error;
  return seconds / calls;
}

Expected<double> Execution::timeFor(double least, int64_t &calls) {
  for (calls = 1;; calls *= 2) {
    Expected<double> seconds = time(calls);
    if (!seconds || *seconds * calls > least || calls > 10000)
      return seconds;
  }
}

//===- Runner.cpp - What ck-run does --------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runner/Runner.h"

#include "CK/Runtime/Call.h"
#include "CK/Runtime/Module.h"
#include "Comparison.h"
#include "JsonText.h"
#include "OutputFiles.h"
#include "Resources.h"
#include "Source.h"
#include "llvm/Support/ScopedPrinter.h"
#include "llvm/Support/WithColor.h"

#include <chrono>
#include <unistd.h>

using namespace mlir;
using namespace mlir::ck;
namespace json = llvm::json;

template <typename... Ts>
static void say(const char *format, Ts &&...values) {
  llvm::outs() << llvm::formatv(format, values...) << "\n";
  llvm::outs().flush();
}

static CKDriver getDriver(StringRef target) {
  return target.starts_with("sm_") ? CKDriverCUDA : CKDriverHIP;
}

namespace {
/// One run. Each step uses what the earlier ones have left.
class Run {
public:
  explicit Run(const RunOptions &options) : options(options) {}

  Error perform();

private:
  Error checkOptions();
  Error readProgram();
  Error compileProgram();
  Error openMachine();
  Error describeArguments();
  Error describeResults();
  Error answerQuery(Error reason);
  Error createTensors();
  Error execute();
  Error benchmark(const std::function<CKStatus()> &launch);
  Error showModel(Expected<ModelledCall> call);
  Error timeOnly();
  Error verify();
  Error writeFiles(bool withResults);

  const char *getFunctionName() const {
    return options.function.empty() ? nullptr : options.function.c_str();
  }
  bool needsGpu() const {
    return options.device == DeviceChoice::Hip ||
           options.device == DeviceChoice::Cuda;
  }
  /// Returns an option that rules a GPU out, if one was given.
  StringRef getSimulatorOption() const {
    if (options.sample)
      return "--sample";
    if (options.timeOnly)
      return "--time-only";
    return options.trace.empty() ? "" : "--trace";
  }
  std::vector<CKValue> getArgumentLayouts() const {
    std::vector<CKValue> layouts;
    layouts.reserve(inputs.size());
    for (const Input &input : inputs)
      layouts.push_back(input.layout);
    return layouts;
  }
  std::optional<uint32_t> getSharedArgument(size_t result) const {
    return options.inPlace ? function->results[result].alias : std::nullopt;
  }

  const RunOptions &options;
  std::unique_ptr<Source> source;
  ckrt::Program program;
  const ckrt::Function *function = nullptr;

  Placements placements;
  std::vector<Input> inputs;
  std::vector<CKValue> resultLayouts;
  int64_t workspaceSize = 0;

  std::vector<HostTensor> arguments, results;
  HostTensor workspace;
  std::vector<Selection> selections;
  /// After the tensors, which it may have mapped.
  std::unique_ptr<Machine> machine;

  json::Object report;
  json::Array resultReports;
  std::optional<std::string> trace;
};
} // namespace

Error Run::checkOptions() {

  if (StringRef option = getSimulatorOption(); !option.empty() && needsGpu())
    return badInput("{0} needs the simulator", option);
  if (options.timeOnly &&
      (options.verify || options.sample || !options.outputs.empty()))
    return badInput("--time-only computes no results, so it goes with none of "
                    "--verify, --sample and --output");
  if (options.sample && !options.outputs.empty())
    return badInput("--sample computes only part of each result, so there is "
                    "nothing for --output to write");
  return Error::success();
}

Error Run::readProgram() {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(options.file);
  if (!file)
    return badInput("cannot read '{0}': {1}", options.file,
                    file.getError().message());
  StringRef bytes = (*file)->getBuffer();
  if (!ckrt::looksLikeCodeObject(bytes) &&
      !StringRef(options.file).ends_with(".hsaco")) {
    if (Error error = Source::parse(std::move(*file)).moveInto(source))
      return error;
    return options.printPlan && !getFunctionName()
               ? Error::success()
               : source->selectFunction(getFunctionName());
  }

  if (program.load(bytes))
    return badInput("{0}: {1}", options.file, ckGetLastError());
  if (options.verify)
    return badInput("--verify needs the program's source, but '{0}' is a code "
                    "object",
                    options.file);
  auto getChip = [](StringRef target) { return target.split(':').first; };
  if (!options.target.empty() &&
      getChip(options.target) != getChip(program.plan.target))
    return badInput("'{0}' is for {1}, but --target is {2}", options.file,
                    program.plan.target, options.target);
  return Error::success();
}

Error Run::compileProgram() {
  StringRef wanted = !source                   ? StringRef(program.plan.target)
                     : !options.target.empty() ? StringRef(options.target)
                                               : source->getTarget();
  // Loading a driver's library takes a while, so `auto` first looks for a card.
  bool mayHaveAmd =
      !options.hipLibrary.empty() || llvm::sys::fs::exists("/dev/kfd");
  bool mayHaveAny = llvm::sys::fs::exists("/dev/dxg");
  bool mayHaveNvidia = llvm::sys::fs::exists("/dev/nvidiactl");
  for (auto [driver, choice, mayHave] :
       {std::tuple(CKDriverHIP, DeviceChoice::Hip, mayHaveAmd),
        std::tuple(CKDriverCUDA, DeviceChoice::Cuda, mayHaveNvidia)}) {
    bool fits = wanted.empty() || getDriver(wanted) == driver;
    bool tries = options.device == choice ||
                 (options.device == DeviceChoice::Auto && fits &&
                  (mayHave || mayHaveAny) && getSimulatorOption().empty());
    if (machine || !tries)
      continue;
    if (Error error = Machine::openGpu(options, driver).moveInto(machine)) {
      if (needsGpu() || !options.hipLibrary.empty())
        return error;
      llvm::consumeError(std::move(error));
    }
  }
  if (!source)
    return Error::success();

  StringRef target = options.target;
  if (target.empty() && source->getTarget().empty() && machine)
    target = machine->getDevice().getTarget();
  Expected<std::string> object = source->compile(target);
  return object ? check(program.load(*object)) : object.takeError();
}

Error Run::openMachine() {
  const std::string &target = program.plan.target;
  if (!machine || (options.device == DeviceChoice::Auto &&
                   !machine->getDevice().runs(target))) {
    if (getDriver(target) == CKDriverCUDA)
      return badInput("{0} needs an NVIDIA GPU that runs it; the simulator has "
                      "only AMD's chips",
                      target);
    if (Error error = Machine::openSimulator(options, target).moveInto(machine))
      return error;
  }
  bool isCuda = getDriver(machine->getDevice().getTarget()) == CKDriverCUDA;
  report["target"] = target;
  report["device"] = machine->isSimulator() ? "sim" : isCuda ? "cuda" : "hip";
  if (!options.query)
    say("device: {0} ({1})",
        machine->isSimulator() ? "simulator"
        : isCuda               ? "CUDA"
                               : "HIP",
        machine->getDevice().getTarget());
  return Error::success();
}

Error Run::describeArguments() {
  if (Error error = check(program.findFunction(getFunctionName(), function)))
    return error;
  if (!options.outputs.empty() &&
      options.outputs.size() != function->results.size())
    return badInput("'{0}' has {1} results, but there are {2} --output options",
                    function->name, function->results.size(),
                    options.outputs.size());
  if (options.inPlace &&
      llvm::none_of(function->results, [](const ckrt::Parameter &result) {
        return result.alias.has_value();
      }))
    return badInput("--in-place: no result of '{0}' has ck.alias",
                    function->name);
  if (Error error = Placements::parse(options, *function).moveInto(placements))
    return error;
  return Input::parse(options, *function, placements).moveInto(inputs);
}

Error Run::describeResults() {
  std::vector<CKValue> layouts = getArgumentLayouts();
  ckrt::Call call(*function, machine->getDevice().getComputeUnits(), layouts);
  resultLayouts.resize(function->results.size());
  if (Error error = check(call.query(resultLayouts)))
    return error;
  for (auto [i, layout] : llvm::enumerate(resultLayouts)) {
    if (std::optional<uint32_t> shared = getSharedArgument(i))
      llvm::copy(layouts[*shared].strides, layout.strides);
    else
      placements.results[i].applyTo(layout);
  }
  if (Error error = check(call.checkLayouts(resultLayouts)))
    return error;
  workspaceSize = call.getWorkspaceSize();
  return Error::success();
}

Error Run::answerQuery(Error reason) {
  if (reason) {
    std::string text = toString(std::move(reason));
    say("no: {0}", text);
    return llvm::make_error<ShownError>(text);
  }
  say("yes");
  for (auto [i, layout] : llvm::enumerate(resultLayouts))
    say("result {0}: {1}", i, describe(layout));
  say("workspace: {0} bytes", workspaceSize);
  return Error::success();
}

Error Run::createTensors() {
  double written = workspaceSize;
  for (const CKValue &layout : resultLayouts)
    written += double(ckTypeGetSize(layout.type)) *
               llvm::product_of(ckrt::getShape(layout), 1.0);
  if (!options.sample &&
      written > double(sysconf(_SC_PHYS_PAGES)) * getpagesize())
    return badInput("results and workspace take {0:f0} bytes, more than the "
                    "host's memory; --sample computes part of them",
                    written);

  for (const Input &input : inputs)
    if (Error error = input.materialize().moveInto(arguments.emplace_back()))
      return error;
  if (options.verify)
    if (Error error = source->calibrateScales(inputs, arguments))
      return error;

  // In place, kernels work on a second copy, and the reference keeps the first.
  for (auto [i, layout] : llvm::enumerate(resultLayouts)) {
    std::optional<uint32_t> shared = getSharedArgument(i);
    Expected<HostTensor> result =
        shared ? inputs[*shared].materialize()
               : HostTensor::create(layout, placements.results[i].offset);
    if (!result)
      return result.takeError();
    result->value.type = layout.type;
    results.push_back(std::move(*result));
  }
  return HostTensor::create(ckTensor(CKTypeI8, 1, &workspaceSize, nullptr))
      .moveInto(workspace);
}

Error Run::execute() {
  auto getAccess = [&](size_t result) {
    return getSharedArgument(result) ? Access::ReadWrite : Access::Write;
  };
  auto attach = [&](const HostTensor &tensor, Access access, CKValue &value) {
    value = tensor.value;
    return ckrt::isScalar(value)
               ? Error::success()
               : machine->attach(tensor, access).moveInto(value.data);
  };
  std::vector<CKValue> deviceArguments(arguments.size());
  std::vector<CKValue> deviceResults(results.size());
  CKValue deviceWorkspace;
  for (auto [tensor, value] : llvm::zip(arguments, deviceArguments))
    if (Error error = attach(tensor, Access::Read, value))
      return error;
  std::vector<CKValue> boundArguments = deviceArguments;
  for (auto [i, tensor, value] : llvm::enumerate(results, deviceResults)) {
    if (Error error = attach(tensor, getAccess(i), value))
      return error;
    if (std::optional<uint32_t> shared = getSharedArgument(i))
      boundArguments[*shared].data = value.data;
  }
  if (Error error = attach(workspace, Access::Write, deviceWorkspace))
    return error;

  ckrt::Module module(machine->getDevice(), program);
  if (Error error = machine->finish(module.load()))
    return error;
  auto launch = [&] {
    return module.launch(*function, boundArguments, deviceResults,
                         deviceWorkspace.data, workspaceSize, nullptr);
  };
  auto start = std::chrono::steady_clock::now();
  Error outcome = machine->finish(launch());
  std::chrono::duration<double> elapsed =
      std::chrono::steady_clock::now() - start;
  if (std::string counters = machine->takeCounters(); !counters.empty())
    report["launches"] = llvm::cantFail(json::parse(counters));
  if (outcome)
    return outcome;

  for (auto [i, tensor, value] : llvm::enumerate(results, deviceResults)) {
    std::string name = "result " + std::to_string(i);
    if (Error error = machine->collect(tensor, getAccess(i), value.data, name)
                          .moveInto(selections.emplace_back()))
      return error;
  }
  // The simulator has watched the rest already.
  if (!machine->isSimulator()) {
    for (auto [i, tensor, value] : llvm::enumerate(arguments, deviceArguments))
      if (!ckrt::isScalar(value))
        if (Error error = machine
                              ->collect(tensor, Access::Read, value.data,
                                        "argument " + std::to_string(i))
                              .takeError())
          return error;
    if (Error error = machine
                          ->collect(workspace, Access::Write,
                                    deviceWorkspace.data, "the workspace")
                          .takeError())
      return error;
  }
  if (!options.benchmark && options.trace.empty())
    return Error::success();
  if (!machine->isSimulator())
    return benchmark(launch);
  say("simulating took {0:f3} s, which says nothing of a GPU's time",
      elapsed.count());
  report["simulation_seconds"] = elapsed.count();
  return showModel(machine->model(launch, !options.trace.empty()));
}

Error Run::showModel(Expected<ModelledCall> call) {
  if (!call)
    return call.takeError();
  call->print(llvm::outs());
  report["modelled"] = json::Object{{"seconds_per_call", call->getSeconds()},
                                    {"launches", std::move(call->launches)}};
  report.try_emplace("launches", std::move(call->counters));
  if (!options.trace.empty())
    trace = std::move(call->trace);
  return Error::success();
}

Error Run::timeOnly() {
  return showModel(modelCall(*machine, program, *function, getArgumentLayouts(),
                             resultLayouts, !options.trace.empty()));
}

Error Run::benchmark(const std::function<CKStatus()> &launch) {
  // The shorter rounds warm the device up for the last.
  int64_t calls = 1;
  double seconds = 0;
  auto launchAll = [&] {
    CKStatus status = CKStatusSuccess;
    for (int64_t i = 0; i < calls && !status; ++i)
      status = launch();
    return status;
  };
  for (;; calls *= 2) {
    if (Error error =
            machine->finish(machine->getDevice().time(launchAll, seconds)))
      return error;
    if (seconds > 0.2 || calls > 10000)
      break;
  }
  say("time: {0:f2} us per call, the mean of {1}", seconds / calls * 1e6,
      calls);
  report["seconds_per_call"] = seconds / calls;
  return Error::success();
}

Error Run::verify() {
  std::optional<Reference> reference;
  if (options.verify)
    if (Error error = source->createReference(arguments).moveInto(reference))
      return error;

  std::string mistakes;
  for (auto [i, result, selection] : llvm::enumerate(results, selections)) {
    say("result {0}: {1}", i, describe(result.value));
    resultReports.push_back(json::Object{{"type", describe(result.value)}});
    json::Object &entry = *resultReports.back().getAsObject();
    if (selection) {
      say("  sampled: {0} tiles, with {1} of the {2} elements", options.sample,
          selection->size(), result.getNumElements());
      entry["sampled"] = json::Object{
          {"elements", selection->size()},
          {"first", json::Array(result.getCoordinates(selection->front()))},
          {"last", json::Array(result.getCoordinates(selection->back()))}};
    }
    if (!reference)
      continue;

    Expected<Comparison> counts = compare(result, selection, *reference, i);
    if (!counts)
      return counts.takeError();
    entry["verification"] = json::Object{{"compared", counts->compared},
                                         {"exact", counts->exact},
                                         {"unbounded", counts->unbounded},
                                         {"wrong", counts->wrong}};
    if (counts->wrong) {
      mistakes += llvm::formatv("\nin result {0}, {1} of {2} elements:\n  {3}",
                                i, counts->wrong, counts->compared,
                                llvm::join(counts->examples, "\n  "));
      continue;
    }
    say("  verified against the CPU reference: {0} elements exactly, {1} "
        "within the error bound",
        counts->exact, counts->compared - counts->exact - counts->unbounded);
    if (counts->unbounded)
      say("  not verified: {0} elements, for which there is no bound",
          counts->unbounded);
  }
  return mistakes.empty() ? Error::success()
                          : fault("wrong results{0}", mistakes);
}

Error Run::writeFiles(bool withResults) {
  OutputFiles files;
  if (withResults)
    for (auto [path, result] : llvm::zip(options.outputs, results))
      if (Error error =
              files.add(path, [&](raw_ostream &os) { writeNpy(result, os); }))
        return error;
  if (trace)
    if (Error error =
            files.add(options.trace, [&](raw_ostream &os) { os << *trace; }))
      return error;
  if (!options.report.empty()) {
    Expected<json::Object> kernels = readKernelResources(program.image);
    if (!kernels)
      return kernels.takeError();
    report["version"] = 1;
    report["function"] = function->name;
    report["workspace_bytes"] = workspaceSize;
    report["kernels"] = std::move(*kernels);
    report["results"] = std::move(resultReports);
    if (Error error = files.add(options.report, [&](raw_ostream &os) {
          printJson(llvm::to_string(json::Value(std::move(report))), os);
        }))
      return error;
  }
  return files.commit();
}

Error Run::perform() {
  for (auto step : {&Run::checkOptions, &Run::readProgram})
    if (Error error = (this->*step)())
      return error;
  if (Error error = compileProgram())
    return options.query && error.isA<ShownError>()
               ? answerQuery(std::move(error))
               : std::move(error);
  if (options.printPlan) {
    printJson(program.planText, llvm::outs());
    return Error::success();
  }

  for (auto step : {&Run::describeArguments, &Run::openMachine})
    if (Error error = (this->*step)())
      return error;
  if (options.query)
    return answerQuery(describeResults());
  if (Error error = describeResults())
    return error;
  if (!options.timeOnly)
    if (Error error = createTensors())
      return error;

  // A run that went wrong still has a report, but leaves no results.
  Error outcome = options.timeOnly ? timeOnly() : execute();
  if (!outcome)
    outcome = verify();
  if (outcome && !outcome.isA<FaultError>())
    return outcome;
  bool succeeded = !outcome;
  return llvm::joinErrors(std::move(outcome), writeFiles(succeeded));
}

RunStatus ck::run(const RunOptions &options) {
  RunStatus status = RunStatus::Success;
  llvm::handleAllErrors(Run(options).perform(),
                        [&](const llvm::ErrorInfoBase &error) {
                          if (!error.isA<ShownError>())
                            llvm::WithColor::error(llvm::errs(), "ck-run")
                                << error.message() << "\n";
                          status = std::max(status, error.isA<FaultError>()
                                                        ? RunStatus::Fault
                                                        : RunStatus::BadInput);
                        });
  return status;
}

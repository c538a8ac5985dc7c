//===- Runner.cpp - What ck-run does --------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runner/Runner.h"

#include "CK/Support/OutputFiles.h"
#include "Comparison.h"
#include "Resources.h"
#include "Trials.h"
#include "Tuner.h"
#include "llvm/Support/ScopedPrinter.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::ck;
namespace json = llvm::json;

namespace {
/// One run. Each step uses what the earlier ones have left.
class Run {
public:
  explicit Run(const RunOptions &options) : options(options) {}

  Error perform();

private:
  Error checkOptions();
  Error readProgram();
  Error findTarget();
  Error compileProgram();
  Error listSchedules();
  Error describeArguments();
  Error openMachine();
  Error tuneProgram();
  Error answerQuery(Error reason);
  Error execute();
  Error benchmark();
  Error showModel(Expected<ModelledCall> call);
  Error verify();
  Error verifyWholeNumbers();
  Error writeFiles(bool withResults);
  Error callFunction();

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

  const RunOptions &options;
  std::unique_ptr<Source> source;
  std::string target;
  std::optional<ckrt::Program> program{std::in_place};
  const ckrt::Function *function = nullptr;

  Arguments arguments;
  std::unique_ptr<Machine> machine;
  std::optional<Execution> execution;
  std::optional<Reference> reference;

  json::Object report;
  json::Array resultReports;
  std::optional<std::string> trace;
};
} // namespace

Error Run::checkOptions() {
  int questions = options.query + options.printPlan + options.listSchedules;
  if (options.tune && questions != 0)
    return badInput(
        "--tune goes with none of --query, --print-plan and --list-schedules");
  if (questions > 1)
    return badInput(
        "give only one of --query, --print-plan and --list-schedules");
  if (questions != 0 &&
      (options.verify || options.benchmark || !options.outputs.empty() ||
       !options.report.empty() || !getSimulatorOption().empty()))
    return badInput(
        "--query, --print-plan and --list-schedules run nothing, so "
        "there is nothing to verify, time or write");
  if (options.tune && options.tuneBudget == 0)
    return badInput("--tune-budget must be at least 1");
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
    if (options.lineTables)
      source->enableLineTables();
    return options.printPlan && !options.listSchedules && !getFunctionName()
               ? Error::success()
               : source->selectFunction(getFunctionName());
  }

  if (program->load(bytes))
    return badInput("{0}: {1}", options.file, ckGetLastError());
  for (auto [name, isGiven] :
       {std::pair("--verify", options.verify),
        std::pair("--line-tables", options.lineTables),
        std::pair("--tune", options.tune),
        std::pair("--tuning-db", !options.tuningDatabase.empty()),
        std::pair("--list-schedules", options.listSchedules)})
    if (isGiven)
      return badInput(
          "{0} needs the program's source, but '{1}' is a code object", name,
          options.file);
  auto getChip = [](StringRef target) { return target.split(':').first; };
  if (!options.target.empty() &&
      getChip(options.target) != getChip(program->plan.target))
    return badInput("'{0}' is for {1}, but --target is {2}", options.file,
                    program->plan.target, options.target);
  return Error::success();
}

Error Run::findTarget() {
  target = !source                   ? program->plan.target
           : !options.target.empty() ? options.target
                                     : source->getTarget().str();
  if (getSimulatorOption().empty())
    if (Error error = Machine::findGpu(options, target).moveInto(machine))
      return error;
  if (target.empty() && machine)
    target = machine->getDevice().getTarget();
  return Error::success();
}

Error Run::compileProgram() {
  if (!source)
    return Error::success();
  // Tuning starts from the default, and its file need not exist yet.
  Expected<std::string> object =
      source->compile(target, options.tune ? "" : options.tuningDatabase);
  return object ? check(program.emplace().load(*object)) : object.takeError();
}

Error Run::listSchedules() {
  Expected<std::vector<Source::Product>> products =
      source->listProducts(target);
  if (!products)
    return products.takeError();
  for (const Source::Product &product : *products) {
    say("// {0}", product.key);
    for (StringRef schedule : product.schedules)
      say("{0}", schedule);
  }
  return Error::success();
}

Error Run::describeArguments() {
  if (Error error = check(program->findFunction(getFunctionName(), function)))
    return error;
  if (!options.outputs.empty() &&
      options.outputs.size() != function->results.size())
    return badInput("'{0}' has {1} results, but there are {2} --output options",
                    function->name, function->results.size(),
                    options.outputs.size());
  return Arguments::parse(options, *function,
                          source ? source->getArgumentNames()
                                 : ArrayRef<std::string>())
      .moveInto(arguments);
}

Error Run::openMachine() {
  target = program->plan.target;
  if (Error error = Machine::choose(options, std::move(machine), target)
                        .moveInto(machine))
    return error;
  machine->allowsUnwritten = source && source->hasTileKernels();
  report["target"] = target;
  report["device"] = machine->getKind();
  if (!options.query)
    say("device: {0}", machine->getTitle());
  return Error::success();
}

Error Run::tuneProgram() {
  json::Array products;
  Error outcome = tune(options, target, *machine, *source, arguments, products);
  report["tuning"] = std::move(products);
  if (outcome)
    return outcome;
  if (Error error = compileProgram())
    return error;
  return check(program->findFunction(getFunctionName(), function));
}

Error Run::answerQuery(Error reason) {
  if (reason) {
    std::string text = toString(std::move(reason));
    say("no: {0}", text);
    return llvm::make_error<ShownError>(text);
  }
  say("yes");
  for (auto [i, layout] : llvm::enumerate(execution->resultLayouts))
    say("result {0}: {1}", i, describe(layout));
  say("workspace: {0} bytes", execution->workspaceSize);
  return Error::success();
}

Error Run::execute() {
  if (Error error = options.sample ? Error::success() : execution->checkSize())
    return error;
  if (Error error =
          arguments.materialize(options.verify ? source.get() : nullptr))
    return error;
  // It comes first, since it names the line of a mistake in a tile kernel.
  if (options.verify)
    if (Error error = source->createReference(arguments.tensors, target)
                          .moveInto(reference))
      return error;
  if (Error error = execution->load())
    return error;
  Error outcome = execution->run();
  if (!execution->counters.empty())
    report["launches"] = llvm::cantFail(json::parse(execution->counters));
  if (outcome)
    return outcome;
  if (options.benchmark || !options.trace.empty())
    if (Error error = benchmark())
      return error;
  return verify();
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

Error Run::benchmark() {
  if (machine->isSimulator()) {
    say("simulating took {0:f3} s, which says nothing of a GPU's time",
        execution->hostSeconds);
    report["simulation_seconds"] = execution->hostSeconds;
    return showModel(machine->model([&] { return execution->launch(); },
                                    !options.trace.empty()));
  }
  int64_t calls = 0;
  Expected<double> seconds = execution->timeFor(0.2, calls);
  if (!seconds)
    return seconds.takeError();
  say("time: {0:f2} us per call, the mean of {1}", *seconds * 1e6, calls);
  report["seconds_per_call"] = *seconds;
  return Error::success();
}

Error Run::verify() {
  std::string mistakes;
  for (auto [i, result, selection] :
       llvm::enumerate(execution->results, execution->selections)) {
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
                                         {"unwritten", counts->unwritten},
                                         {"wrong", counts->wrong}};
    if (counts->wrong) {
      mistakes += llvm::formatv("\nin result {0}, {1} of {2} elements:\n  {3}",
                                i, counts->wrong, counts->compared,
                                llvm::join(counts->examples, "\n  "));
      continue;
    }
    if (counts->unwritten) {
      mistakes += llvm::formatv("\nin result {0}, the program never stores {1} "
                                "of {2} elements",
                                i, counts->unwritten, counts->compared);
      continue;
    }
    say("  verified against the CPU reference: {0} elements exactly, {1} "
        "within the error bound",
        counts->exact, counts->compared - counts->exact - counts->unbounded);
    if (counts->unbounded)
      say("  not verified: {0} elements, for which there is no bound",
          counts->unbounded);
  }
  if (!mistakes.empty())
    return fault("wrong results{0}", mistakes);
  return reference && reference->mayHideTerms() ? verifyWholeNumbers()
                                                : Error::success();
}

Error Run::verifyWholeNumbers() {
  execution->unload();
  Trials trials(*machine, *source, arguments);
  trials.samples = false;
  trials.name = getFunctionName();
  if (Error error = trials.verifyWholeNumbers(*program, options.sample))
    return error;
  say("long sums: {0} elements verified again, on small whole numbers",
      trials.compared);
  report["compared_on_whole_numbers"] = trials.compared;
  return Error::success();
}

Error Run::writeFiles(bool withResults) {
  OutputFiles files;
  if (withResults)
    for (auto [path, result] : llvm::zip(options.outputs, execution->results))
      if (Error error =
              files.add(path, [&](raw_ostream &os) { writeNpy(result, os); }))
        return error;
  if (trace)
    if (Error error =
            files.add(options.trace, [&](raw_ostream &os) { os << *trace; }))
      return error;
  if (!options.report.empty()) {
    Expected<json::Object> kernels = readKernelResources(program->image);
    if (!kernels)
      return kernels.takeError();
    report["version"] = 1;
    report["function"] = function->name;
    report["workspace_bytes"] = execution->workspaceSize;
    report["kernels"] = std::move(*kernels);
    report["results"] = std::move(resultReports);
    if (Error error = files.add(options.report, [&](raw_ostream &os) {
          os << llvm::formatv("{0:2}\n", json::Value(std::move(report)));
        }))
      return error;
  }
  return files.commit();
}

Error Run::callFunction() {
  if (options.timeOnly)
    return showModel(execution->model(!options.trace.empty()));
  // Tuning has run the function enough, unless more is asked for.
  if (options.tune && !options.verify && !options.benchmark &&
      options.outputs.empty() && getSimulatorOption().empty())
    return Error::success();
  return execute();
}

Error Run::perform() {
  for (auto step : {&Run::checkOptions, &Run::readProgram, &Run::findTarget})
    if (Error error = (this->*step)())
      return error;
  if (options.listSchedules)
    return listSchedules();
  if (Error error = compileProgram())
    return options.query && error.isA<ShownError>()
               ? answerQuery(std::move(error))
               : std::move(error);
  if (options.printPlan) {
    Expected<json::Value> plan = json::parse(program->planText);
    if (!plan)
      return plan.takeError();
    llvm::outs() << llvm::formatv("{0:2}\n", *plan);
    return Error::success();
  }

  for (auto step : {&Run::describeArguments, &Run::openMachine})
    if (Error error = (this->*step)())
      return error;
  if (Error error = options.tune ? tuneProgram() : Error::success())
    return error;
  execution.emplace(*machine, *program, *function, arguments);
  if (options.query)
    return answerQuery(execution->describe());
  if (Error error = execution->describe())
    return error;

  // A run that went wrong still has a report, but leaves no results.
  Error outcome = callFunction();
  if (outcome && !outcome.isA<FaultError>())
    return outcome;
  bool succeeded = !outcome;
  return llvm::joinErrors(std::move(outcome), writeFiles(succeeded));
}

RunStatus ck::conclude(Error outcome, StringRef tool) {
  RunStatus status = RunStatus::Success;
  llvm::handleAllErrors(
      std::move(outcome), [&](const llvm::ErrorInfoBase &error) {
        if (!error.isA<ShownError>())
          llvm::WithColor::error(llvm::errs(), tool) << error.message() << "\n";
        status =
            std::max(status, error.isA<FaultError>() ? RunStatus::Fault
                                                     : RunStatus::BadInput);
      });
  return status;
}

RunStatus ck::run(const RunOptions &options) {
  return conclude(Run(options).perform(), "ck-run");
}

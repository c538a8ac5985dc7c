//===- Profiler.cpp - What ck-profiler does -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Profiler/Profiler.h"

#include "Commands.h"
#include "Explorer.h"
#include "Results.h"
#include "Trials.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/WithColor.h"

#include <random>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

/// A larger problem is verified on a sample.
constexpr double kMostOperationsVerifiedWhole = 2e8;
/// Without a product, each operation costs far more to verify.
constexpr double kMostOtherOperationsVerifiedWhole = 1e6;
/// Unlike random data, positions take as much of the host's memory as they
/// span.
constexpr int64_t kMostPositionBytes = int64_t(1) << 32;

/// Stands for the one instance of a problem without a product.
constexpr StringLiteral kNoSchedule = "#ck.schedule<>";

static void printTensor(StringRef name, const HostTensor &tensor) {
  CKType type = tensor.value.type;
  llvm::outs() << name << " : ";
  llvm::interleave(
      llvm::seq(tensor.getNumElements()), llvm::outs(),
      [&](int64_t position) {
        Interval value = Interval::decode(type, tensor.getBits(position));
        llvm::outs() << llvm::format("%.10g", value.getEnds(type).first);
      },
      ",");
  say("");
}

/// Gives each window of max pooling's gradient the position of one of its own
/// pixels. Random numbers would nearly all lie outside, and send nothing back.
static void drawPositions(const Problem &problem, HostTensor &positions) {
  std::mt19937_64 random; // NOLINT(bugprone-random-generator-seed)
  StringRef image = StringRef("dhw").take_back(problem.input.size());
  for (int64_t element : llvm::seq(positions.getNumElements())) {
    SmallVector<int64_t> coordinates = positions.getCoordinates(element);
    int64_t position = 0;
    for (auto [axis, letter] : llvm::enumerate(image)) {
      int64_t pixel =
          coordinates[problem.terms[1].find(letter)] * problem.strides[axis] -
          problem.padBegin[axis] + int64_t(random() % problem.filter[axis]);
      position = position * problem.input[axis] +
                 std::clamp<int64_t>(pixel, 0, problem.input[axis] - 1);
    }
    llvm::support::endian::write32le(positions.getAddress(element), position);
  }
}

namespace {
/// Tries the instances of one problem.
class Profile {
public:
  Profile(const Problem &problem, Machine &machine, StringRef target)
      : problem(problem), machine(machine), target(target) {}

  Error run(uint64_t instances);

private:
  Error open(int64_t split);
  Error setData(const ckrt::Program &program);
  Error compile(StringRef schedule, ckrt::Program &program);
  Error tryInstance(StringRef schedule, Instance &instance);

  const Problem &problem;
  Machine &machine;
  StringRef target;

  /// The source for one split, and the first, which the reference evaluates.
  std::shared_ptr<Source> source, original;
  Arguments arguments;
  std::optional<Trials> trials;
  bool isLogged = false;
};
} // namespace

Error Profile::open(int64_t split) {
  if (Error error =
          Source::parse(llvm::MemoryBuffer::getMemBufferCopy(
                            problem.toMlir(target, split), "<problem>"),
                        /*isQuiet=*/true)
              .moveInto(source))
    return error;
  if (!original)
    original = source;
  return source->selectFunction(nullptr);
}

Error Profile::setData(const ckrt::Program &program) {
  if (Error error = Arguments::parse({}, program.plan.functions.front())
                        .moveInto(arguments))
    return error;
  for (auto [input, tensor] :
       llvm::zip(arguments.inputs, problem.getArguments()))
    std::tie(input.low, input.high, input.isWhole) =
        std::tie(tensor.data.low, tensor.data.high, tensor.data.isWhole);
  if (problem.op == Kind::PoolBackward && problem.pooling == "max") {
    if (problem.getBytes(1) > kMostPositionBytes)
      return badInput("the positions of the maxima take more than {0} bytes",
                      kMostPositionBytes);
    if (Error error = arguments.materialize(nullptr))
      return error;
    drawPositions(problem, arguments.tensors[1]);
  }
  trials.emplace(machine, *original, arguments);
  bool hasProduct = !problem.isPooling() && problem.op != Kind::Elementwise;
  trials->samples =
      !problem.logs && problem.getOperations() >
                           (hasProduct ? kMostOperationsVerifiedWhole
                                       : kMostOtherOperationsVerifiedWhole);
  trials->warmUps = problem.warmUps;
  trials->calls = problem.calls;
  return Error::success();
}

Error Profile::compile(StringRef schedule, ckrt::Program &program) {
  if (schedule != kNoSchedule)
    return source->compileWith(0, schedule, target, program);
  Expected<std::string> object = source->compile(target, /*tuningDatabase=*/"");
  return object ? check(program.load(*object)) : object.takeError();
}

Error Profile::tryInstance(StringRef schedule, Instance &instance) {
  ckrt::Program program;
  if (Error error = compile(schedule, program))
    return error;
  if (Error error = trials ? Error::success() : setData(program))
    return error;
  auto log = [&](const Execution &execution) {
    if (!problem.logs || std::exchange(isLogged, true))
      return;
    printTensor("a", arguments.tensors[0]);
    printTensor("b", arguments.tensors[1]);
    printTensor("result", execution.results[0]);
  };
  if (problem.verifies || problem.logs || !problem.isTimed)
    if (Error error = trials->verify(program, log))
      return error;
  if (!problem.isTimed)
    return Error::success();
  return trials->time(program).moveInto(instance.seconds);
}

Error Profile::run(uint64_t instances) {
  Instance best;
  size_t right = 0, wrong = 0;
  std::string refusal;
  auto refuse = [&](const Twine &name, Error reason) {
    refusal = toString(std::move(reason));
    say("{0} does not support this problem", name.str());
  };
  for (int64_t split : problem.splits) {
    if (Error error = open(split))
      return error;
    Expected<std::vector<Source::Product>> products =
        source->listProducts(target);
    if (!products) {
      refuse("ck_mlir<split_k = " + Twine(split) + ">", products.takeError());
      continue;
    }
    if (products->empty())
      products->emplace_back().schedules = {kNoSchedule.str()};
    Explorer explorer(products->front().schedules,
                      llvm::divideCeil(instances, problem.splits.size()));
    for (std::string schedule; !(schedule = explorer.next()).empty();) {
      Instance instance = {"ck_mlir" + schedule.substr(schedule.find('<'))};
      instance.isModelled = machine.isSimulator();
      StringRef(schedule)
          .split("split_k = ")
          .second.consumeInteger(10, instance.split);
      Error error = tryInstance(schedule, instance);
      if (error.isA<FaultError>()) {
        say("{0} is wrong: {1}", instance.name, toString(std::move(error)));
        ++wrong;
        continue;
      }
      if (error) {
        refuse(instance.name, std::move(error));
        continue;
      }
      ++right;
      if (!problem.isTimed) {
        say("{0} is right, and was not timed", instance.name);
        continue;
      }
      printInstance(problem, instance);
      explorer.report(instance.seconds);
      if (instance.seconds < best.seconds)
        best = instance;
    }
  }

  if (right && trials->compared)
    say("verified: {0} instances, on {1} elements each", right,
        trials->samples ? "a sample of up to 4096"
                        : "all " + std::to_string(trials->compared));
  if (right && problem.isTimed)
    printSummary(problem, best);
  if (wrong)
    return fault("{0} instances are wrong", wrong);
  return right ? Error::success()
               : badInput("no instance supports this problem: {0}", refusal);
}

static std::string getTitle(const Problem &problem) {
  return StringRef(problem.place + " " + problem.name).trim().str();
}

static Error profileEach(const Problems &problems,
                         const ProfileOptions &options) {
  std::string target = options.run.target;
  std::unique_ptr<Machine> machine;
  if (Error error = Machine::findGpu(options.run, target).moveInto(machine))
    return error;
  if (target.empty())
    target = machine ? machine->getDevice().getTarget() : "gfx942";
  if (options.printMlir) {
    llvm::ListSeparator separator("\n// -----\n\n");
    for (const Problem &problem : problems) {
      llvm::outs() << separator;
      if (std::string title = getTitle(problem); !title.empty())
        say("// {0}", title);
      bool isFixed = problem.splits.size() == 1;
      llvm::outs() << problem.toMlir(target, isFixed ? problem.splits[0] : 0);
    }
    return Error::success();
  }

  if (Error error = Machine::choose(options.run, std::move(machine), target)
                        .moveInto(machine))
    return error;
  say("device: {0}{1}", machine->getTitle(),
      machine->isSimulator() ? "; every time is modelled, and none measured"
                             : "");
  // One problem's failure does not stop the others.
  Error outcome = Error::success();
  for (const Problem &problem : problems) {
    std::string title = getTitle(problem);
    if (!title.empty())
      say("\nproblem: {0}", title);
    if (!problem.ignored.empty())
      say("no effect: {0}", llvm::join(problem.ignored, ", "));
    Error error = Profile(problem, *machine, target).run(options.instances);
    if (error && !title.empty()) {
      bool isFault = error.isA<FaultError>();
      std::string text = title + ": " + toString(std::move(error));
      error = isFault ? fault("{0}", text) : badInput("{0}", text);
    }
    outcome = llvm::joinErrors(std::move(outcome), std::move(error));
  }
  return outcome;
}

static Error profileAll(const ProfileOptions &options) {
  if (options.instances == 0)
    return badInput("--instances must be at least 1");
  Expected<Workload> workload = readWorkload(options);
  if (!workload)
    return workload.takeError();
  for (StringRef refusal : workload->refusals)
    llvm::WithColor::error(llvm::errs(), "ck-profiler") << refusal << "\n";
  if (workload->problems.empty())
    return llvm::make_error<ShownError>("");
  if (workload->otherLines)
    llvm::WithColor::note(llvm::errs(), "ck-profiler")
        << "lines without a command: " << workload->otherLines << "\n";
  Error outcome = profileEach(workload->problems, options);
  if (workload->refusals.empty())
    return outcome;
  return llvm::joinErrors(std::move(outcome), llvm::make_error<ShownError>(""));
}

RunStatus ck::profile(const ProfileOptions &options) {
  return conclude(profileAll(options), "ck-profiler");
}

//===- Trials.cpp - Verify and time versions of one function --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Trials.h"

#include "Comparison.h"
#include "llvm/ADT/ScopeExit.h"

#include <random>

using namespace mlir;
using namespace mlir::ck;

constexpr uint64_t kSampledTiles = 3;
constexpr int64_t kSampledElements = 4096;
constexpr double kTimedSeconds = 0.02;

/// Keeps the first, the last and some random ones of the selected elements.
static Selection thinOut(const Selection &selection, int64_t elements) {
  int64_t count = selection ? selection->size() : elements;
  if (count <= kSampledElements)
    return selection;
  std::mt19937_64 random; // NOLINT(bugprone-random-generator-seed)
  std::vector<int64_t> positions = {0, count - 1};
  while (positions.size() < kSampledElements)
    positions.push_back(random() % count);
  llvm::sort(positions);
  positions.erase(llvm::unique(positions), positions.end());
  if (selection)
    for (int64_t &position : positions)
      position = (*selection)[position];
  return positions;
}

Error Trials::runAndCompare(const ckrt::Program &program, Data &data,
                            uint64_t tiles,
                            function_ref<void(const Execution &)> inspect) {
  auto &[arguments, reference] = data;
  const ckrt::Function *function = nullptr;
  if (Error error = check(program.findFunction(name, function)))
    return error;
  Execution execution(machine, program, *function, arguments);
  if (Error error = execution.describe())
    return error;
  if (Error error = tiles ? Error::success() : execution.checkSize())
    return error;
  if (Error error = arguments.materialize(&data == &given ? &source : nullptr))
    return error;
  if (!reference)
    if (Error error =
            source.createReference(arguments.tensors, program.plan.target)
                .moveInto(reference))
      return error;

  llvm::scope_exit restore([&, earlier = machine.sampleTiles(tiles)] {
    machine.sampleTiles(earlier);
  });
  for (auto step : {&Execution::load, &Execution::run})
    if (Error error = (execution.*step)())
      return error;
  compared = 0;
  for (auto [i, result, selection] :
       llvm::enumerate(execution.results, execution.selections)) {
    Expected<Comparison> counts = compare(
        result,
        samples ? thinOut(selection, result.getNumElements()) : selection,
        *reference, i);
    if (!counts)
      return counts.takeError();
    if (counts->wrong)
      return fault("in result {0}, {1} of {2} elements are wrong: {3}", i,
                   counts->wrong, counts->compared, counts->examples.front());
    compared += counts->compared;
  }
  if (inspect)
    inspect(execution);
  return Error::success();
}

Error Trials::verifyWholeNumbers(const ckrt::Program &program, uint64_t tiles) {
  if (wholeArguments.inputs.empty()) {
    const Arguments &first = given.arguments;
    wholeArguments = {first.placements, first.inputs, {}, first.inPlace};
    source.drawWholeNumbers(wholeArguments.inputs);
  }
  return llvm::handleErrors(
      runAndCompare(program, whole, tiles, nullptr),
      [](const FaultError &error) {
        return fault("in a second run, on small whole numbers: {0}",
                     error.message());
      });
}

Error Trials::verify(const ckrt::Program &program, uint64_t tiles,
                     function_ref<void(const Execution &)> inspect) {
  if (Error error = runAndCompare(program, given, tiles, inspect))
    return error;
  return given.reference->mayHideTerms() ? verifyWholeNumbers(program, tiles)
                                         : Error::success();
}

Error Trials::verify(const ckrt::Program &program,
                     function_ref<void(const Execution &)> inspect) {
  if (samples && machine.isSimulator()) {
    Error error = verify(program, kSampledTiles, inspect);
    if (!error.isA<FaultError>())
      return error;
    // A later launch may have read tiles that were left out. Only the whole
    // run can tell that from a fault.
    llvm::consumeError(std::move(error));
  }
  return verify(program, 0, inspect);
}

Expected<double> Trials::time(const ckrt::Program &program) {
  Arguments &arguments = given.arguments;
  const ckrt::Function *function = nullptr;
  if (Error error = check(program.findFunction(name, function)))
    return error;
  Execution execution(machine, program, *function, arguments);
  if (Error error = execution.describe())
    return error;
  if (machine.isSimulator()) {
    Expected<ModelledCall> call = execution.model();
    if (!call)
      return call.takeError();
    return call->getSeconds();
  }

  if (Error error = arguments.materialize(&source))
    return error;
  if (Error error = execution.load())
    return error;
  if (warmUps)
    if (Error error = execution.time(warmUps).takeError())
      return error;
  int64_t count = 0;
  return calls ? execution.time(calls)
               : execution.timeFor(kTimedSeconds, count);
}

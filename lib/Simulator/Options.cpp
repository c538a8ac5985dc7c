//===- Options.cpp - The simulator's settings -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Options.h"
#include "CK-c/Simulator.h"

#include "llvm/ADT/StringExtras.h"

#include <unistd.h>

using namespace ck::sim;

namespace {
struct Variable {
  StringRef name;
  CKSimOption option;
  /// The words for the values from 0 on, or nothing if it takes any number.
  StringRef words = "";
};
} // namespace

constexpr Variable kVariables[] = {
    {"CK_SIM_CHECKS", CKSimOptionChecks, "0, 1"},
    {"CK_SIM_WAIT_STATES", CKSimOptionWaitStates, "0, 1"},
    {"CK_SIM_PRINT_FINDINGS", CKSimOptionPrintFindings, "0, 1"},
    {"CK_SIM_PRINT_TIMINGS", CKSimOptionPrintTimings, "0, 1"},
    {"CK_SIM_EXIT_ON_FINDINGS", CKSimOptionExitOnFindings, "0, 1"},
    {"CK_SIM_PROGRESS", CKSimOptionProgress, "0, 1"},
    {"CK_SIM_SAMPLE_SIZE", CKSimOptionSampleSize},
    {"CK_SIM_SAMPLE_SEED", CKSimOptionSampleSeed},
    {"CK_SIM_WHOLE_LAUNCHES", CKSimOptionWholeLaunches},
    {"CK_SIM_THREADS", CKSimOptionThreads},
    {"CK_SIM_INSTRUCTION_LIMIT", CKSimOptionInstructionLimit},
    {"CK_SIM_TIMING", CKSimOptionTiming, "off, on, only"},
    {"CK_SIM_TRACE", CKSimOptionTrace, "0, 1"},
    {"CK_SIM_APPROXIMATION", CKSimOptionApproximation,
     "nearest, down, up, mixed"},
};

bool Options::set(unsigned option, uint64_t value) {
  auto assign = [&]<typename T>(T &field, uint64_t largest = UINT64_MAX) {
    if (value <= largest)
      field = T(value);
    return value <= largest;
  };
  switch (option) {
  case CKSimOptionChecks:
    return assign(checks);
  case CKSimOptionWaitStates:
    return assign(waitStates);
  case CKSimOptionPrintFindings:
    return assign(printFindings);
  case CKSimOptionPrintTimings:
    return assign(printTimings);
  case CKSimOptionExitOnFindings:
    return assign(exitOnFindings);
  case CKSimOptionProgress:
    return assign(progress);
  case CKSimOptionSampleSize:
    return assign(sampleSize);
  case CKSimOptionSampleSeed:
    return assign(sampleSeed);
  case CKSimOptionWholeLaunches:
    return assign(wholeLaunches);
  case CKSimOptionThreads:
    return assign(threads);
  case CKSimOptionInstructionLimit:
    instructionLimit = value ? value : kDefaultInstructionLimit;
    return true;
  case CKSimOptionTiming:
    return assign(timing, CKSimTimingOnly);
  case CKSimOptionTrace:
    return assign(trace);
  case CKSimOptionApproximation:
    return assign(approximation, CKSimApproximationMixed);
  default:
    return false;
  }
}

static std::optional<uint64_t> parse(const Variable &variable, StringRef text) {
  uint64_t value = 0;
  if (variable.words.empty())
    return text.getAsInteger(10, value) ? std::nullopt : std::optional(value);
  for (StringRef word : llvm::split(variable.words, ", ")) {
    if (word == text)
      return value;
    ++value;
  }
  return std::nullopt;
}

Error Options::readEnvironment() {
  for (char **entry = environ; entry && *entry; ++entry) {
    auto [name, text] = StringRef(*entry).split('=');
    if (!name.starts_with("CK_SIM_") || name == "CK_SIM_TARGET" || text.empty())
      continue;
    auto names = llvm::map_range(kVariables,
                                 [](const Variable &row) { return row.name; });
    const Variable *variable = llvm::find(names, name).getCurrent();
    if (variable == std::end(kVariables))
      return llvm::createStringError(name + " is not one of CK_SIM_TARGET, " +
                                     llvm::join(names, ", "));
    std::optional<uint64_t> value = parse(*variable, text);
    if (!value)
      return llvm::createStringError(
          name + " is '" + text + "', which is not " +
          (variable->words.empty() ? "a whole number" : "one of ") +
          variable->words);
    set(variable->option, *value);
  }
  return Error::success();
}

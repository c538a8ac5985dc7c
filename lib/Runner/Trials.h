//===- Trials.h - Verify and time versions of one function ------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_TRIALS_H
#define CK_LIB_RUNNER_TRIALS_H

#include "Execution.h"

namespace mlir::ck {

/// Runs compilations of a source's function on the same arguments.
class Trials {
public:
  Trials(Machine &machine, Source &source, Arguments &arguments)
      : machine(machine), source(source), given{arguments} {}

  /// Runs the function, and compares its results with the CPU reference.
  /// `inspect` sees them afterwards. Long sums get a second run.
  Error verify(const ckrt::Program &program,
               function_ref<void(const Execution &)> inspect = nullptr);

  /// Verifies on small whole numbers in place of the float arguments. The
  /// simulator runs that many `tiles`, or with 0 all.
  Error verifyWholeNumbers(const ckrt::Program &program, uint64_t tiles);

  /// Seconds per call: measured on a GPU, and modelled on the simulator.
  Expected<double> time(const ckrt::Program &program);

  /// Whether to simulate only some tiles, and compare only some elements.
  bool samples = true;
  /// With `calls`, a GPU is timed over that many, and otherwise for a while.
  int64_t warmUps = 0, calls = 0;
  /// The function's name.
  const char *name = nullptr;
  /// How many elements `verify` last compared.
  int64_t compared = 0;

private:
  /// Arguments, and what they must give.
  struct Data {
    Arguments &arguments;
    std::optional<Reference> reference = std::nullopt;
  };
  Error verify(const ckrt::Program &program, uint64_t tiles,
               function_ref<void(const Execution &)> inspect);
  Error runAndCompare(const ckrt::Program &program, Data &data, uint64_t tiles,
                      function_ref<void(const Execution &)> inspect);

  Machine &machine;
  Source &source;
  Arguments wholeArguments;
  Data given, whole = {wholeArguments};
};

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_TRIALS_H

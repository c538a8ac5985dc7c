//===- Profiler.cpp - Fuzzes ck-profiler's commands and tables ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "Profiler/Problem.h"

using namespace mlir::ck;

void fuzz(llvm::StringRef input) {
  ProfileOptions options;
  options.words = {getFileWith(input)};
  options.type = "f16";
  options.direction = "fwd";
  options.layout = "channels_last";
  auto problems = llvm::expectedToOptional(profiler::readProblems(options));
  if (!problems)
    return;
  for (const profiler::Problem &problem : *problems)
    require(problem.getOperations() > 0 && problem.getBytes() > 0 &&
            !problem.toMlir("gfx942", problem.splits.front()).empty());
}

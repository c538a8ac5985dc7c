//===- Profiler.cpp - Fuzzes ck-profiler's commands and tables ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "Profiler/Commands.h"

using namespace mlir::ck;

void fuzz(llvm::StringRef input) {
  ProfileOptions options;
  options.words = {getFileWith(input)};
  options.type = "f16";
  options.direction = "fwd";
  options.layout = "channels_last";
  auto workload = llvm::expectedToOptional(profiler::readWorkload(options));
  if (!workload)
    return;
  for (const profiler::Problem &problem : workload->problems)
    require(problem.getOperations() > 0 && problem.getBytes() > 0 &&
            !problem.toMlir("gfx942", problem.splits.front()).empty());
}

//===- Profiler.h - What ck-profiler does -----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// docs/ck-profiler.md describes each option.
//
//===----------------------------------------------------------------------===//

#ifndef CK_PROFILER_PROFILER_H
#define CK_PROFILER_PROFILER_H

#include "CK/Runner/Runner.h"

namespace mlir::ck {

struct ProfileOptions {
  /// Another profiler's command, or the name of a file.
  std::vector<std::string> words;
  /// Of these, only the target, the device and its libraries count.
  RunOptions run;
  uint64_t instances = 0;
  bool printMlir = false;
  /// For the rows of a table that do not say.
  std::string type, direction, layout;
  /// Whether the user gave any of those three.
  bool expectsTable = false;
};

/// Prints results on standard output, and errors on standard error.
RunStatus profile(const ProfileOptions &options);

} // namespace mlir::ck

#endif // CK_PROFILER_PROFILER_H

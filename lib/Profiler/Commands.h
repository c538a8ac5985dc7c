//===- Commands.h - Read other programs' commands ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_PROFILER_COMMANDS_H
#define CK_LIB_PROFILER_COMMANDS_H

#include "Problem.h"

namespace mlir::ck::profiler {

/// Splits a line into commands and their words, as far as a shell would. Leaves
/// out quotes, redirections and a comment.
SmallVector<SmallVector<StringRef>> splitCommands(StringRef line);

/// Gives no problems unless `words` are a command. Any words may precede the
/// program's name.
Expected<Problems> parseCommand(ArrayRef<StringRef> words);

/// The names of the operations that we run, for a message.
std::string listCkProfilerOperations();
bool isCkProfilerOperation(StringRef word);

// The `words` of these begin with the operation, such as `convfp16`, whose
// suffix gave `type`.
Expected<Problems> parseCkProfiler(ArrayRef<StringRef> words);
Expected<Problems> parseMIOpenConv(ArrayRef<StringRef> words, StringRef type);
Expected<Problems> parseMIOpenFusion(ArrayRef<StringRef> words, StringRef type);
Expected<Problems> parseMIOpenGemm(ArrayRef<StringRef> words, StringRef type);
Expected<Problems> parseMIOpenPool(ArrayRef<StringRef> words, StringRef type);

// The `words` of these begin with the program.
Expected<Problems> parseHipblasltBench(ArrayRef<StringRef> words);
Expected<Problems> parseRocblasBench(ArrayRef<StringRef> words);

/// What a command line, or the file that it names, asks for.
struct Workload {
  Problems problems;
  /// The place and the reason of each command that cannot run.
  std::vector<std::string> refusals;
  /// How many lines hold neither a command nor a comment.
  size_t otherLines = 0;
};
Expected<Workload> readWorkload(const ProfileOptions &options);

} // namespace mlir::ck::profiler

#endif // CK_LIB_PROFILER_COMMANDS_H

//===- ck-profiler.cpp - Profiles problems as CK users write them ---------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Profiler/Profiler.h"
#include "CK/Runner/Tool.h"

using namespace llvm;
using namespace mlir::ck;

int main(int argc, char **argv) {
  Tool tool("ck-profiler", argc, argv);
  cl::cat ours(getToolCategory());
  cl::opt<std::string> first(cl::Positional, cl::Required, ours,
                             cl::desc("<command or file>"));
  cl::list<std::string> rest(cl::ConsumeAfter, ours,
                             cl::desc("<arguments>..."));
  cl::opt<uint64_t> instances(
      "instances", ours, cl::value_desc("n"), cl::init(8),
      cl::desc("How many schedules to try for each problem: by default 8"));
  cl::opt<bool> printMlir("print-mlir", ours,
                          cl::desc("Only print each problem as a program"));
  cl::opt<std::string> type("type", ours, cl::init("f16"),
                            cl::desc("For a table without a dtype column"));
  cl::opt<std::string> direction("direction", ours, cl::init("fwd"),
                                 cl::value_desc("fwd|bwd_data|bwd_weight"),
                                 cl::desc("For a table without an op column"));
  cl::opt<std::string> layout("layout", ours, cl::init("channels_last"),
                              cl::value_desc("channels_last|channels_first"),
                              cl::desc("For a table without a layout column"));
  RunOptions run =
      tool.parse("Verifies and times a command of ckProfiler, MIOpenDriver, "
                 "hipblaslt-bench or rocblas-bench, or a log or a table of "
                 "them. Options go first.\n");

  std::vector<std::string> words = rest;
  words.insert(words.begin(), first);
  return tool.finish(profile({.words = words,
                              .run = run,
                              .instances = instances,
                              .printMlir = printMlir,
                              .type = type,
                              .direction = direction,
                              .layout = layout,
                              .expectsTable = type.getNumOccurrences() ||
                                              direction.getNumOccurrences() ||
                                              layout.getNumOccurrences()}));
}

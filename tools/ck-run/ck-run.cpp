//===- ck-run.cpp - Runs a program or a code object -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runner/Tool.h"

using namespace llvm;
using namespace mlir::ck;

int main(int argc, char **argv) {
  Tool tool("ck-run", argc, argv);
  cl::cat ours(getToolCategory());
  cl::opt<std::string> file(cl::Positional, cl::Required, ours,
                            cl::desc("<program.mlir or object.hsaco>"));
  cl::opt<std::string> function("function", ours, cl::value_desc("name"),
                                cl::desc("The function, if there are several"));
  cl::list<std::string> inputs(
      "input", ours, cl::value_desc("[name=]value"),
      cl::desc("An argument, by name, by position or else the next: a .npy "
               "file, a scalar, or a shape such as 8x64 "
               "for random data. All others are random"));
  cl::list<std::string> outputs("output", ours, cl::value_desc("file.npy"),
                                cl::desc("Where to write the next result"));
  cl::list<std::string> strides(
      "strides", ours, cl::value_desc("name=list"),
      cl::desc("A tensor's strides, as in arg0=72,1 or result0=72,1"));
  cl::list<std::string> offsets(
      "offset", ours, cl::value_desc("name=n"),
      cl::desc("Start a tensor n elements past an aligned address"));
  cl::opt<bool> inPlace(
      "in-place", ours,
      cl::desc("Give each result with ck.alias its argument's buffer"));
  cl::opt<uint64_t> seed("seed", ours, cl::value_desc("n"),
                         cl::desc("The seed of random data and of --sample"));
  cl::opt<uint64_t> sample(
      "sample", ours, cl::value_desc("n"),
      cl::desc("Simulate only n tiles, with the first and the last"));
  cl::opt<bool> noChecks("no-checks", ours,
                         cl::desc("Turn the simulator's checks off"));
  cl::opt<bool> lineTables(
      "line-tables", ours,
      cl::desc("Have the simulator's findings name the program's lines"));
  cl::opt<bool> verify("verify", ours,
                       cl::desc("Compare with the CPU reference"));
  cl::opt<bool> benchmark("benchmark", ours, cl::desc("Time the function"));
  cl::opt<bool> timeOnly(
      "time-only", ours,
      cl::desc("Only give the simulator's modelled time, which is quick"));
  cl::opt<std::string> trace(
      "trace", ours, cl::value_desc("file.json"),
      cl::desc("Write the timing model's trace, for Perfetto"));
  cl::opt<std::string> report("report", ours, cl::value_desc("file.json"),
                              cl::desc("Write resources and counters"));
  cl::opt<bool> printPlan("print-plan", ours,
                          cl::desc("Only show the launch plan"));
  cl::opt<bool> query(
      "query", ours,
      cl::desc("Only say whether the function takes the inputs, or why not"));
  cl::opt<bool> listSchedules(
      "list-schedules", ours,
      cl::desc("Only list each product's schedules, best first"));
  cl::opt<bool> tune("tune", ours,
                     cl::desc("Search for faster schedules, and keep them"));
  cl::opt<uint64_t> tuneBudget(
      "tune-budget", ours, cl::value_desc("n"), cl::init(24),
      cl::desc("How many schedules to try for each product: by default 24"));
  cl::opt<std::string> tuningDatabase(
      "tuning-db", ours, cl::value_desc("file.json"),
      cl::desc("Compile with the schedules in this file, or with --tune add to "
               "it instead of ck-tuning.json"));

  RunOptions options =
      tool.parse("Runs a ck program on a GPU or the simulator\n");
  options.checks = !noChecks;
  options.lineTables = lineTables;
  options.sample = sample == 1 ? 2 : sample.getValue();
  options.file = file;
  options.function = function;
  options.inputs = inputs;
  options.outputs = outputs;
  options.strides = strides;
  options.offsets = offsets;
  options.inPlace = inPlace;
  options.seed = seed;
  options.printPlan = printPlan;
  options.query = query;
  options.verify = verify;
  options.benchmark = benchmark;
  options.timeOnly = timeOnly;
  options.report = report;
  options.trace = trace;
  options.listSchedules = listSchedules;
  options.tune = tune;
  options.tuneBudget = tuneBudget;
  options.tuningDatabase = tune && tuningDatabase.empty()
                               ? "ck-tuning.json"
                               : tuningDatabase.getValue();
  if (tuneBudget.getNumOccurrences() && !tune)
    return tuneBudget.error("needs --tune");
  return tool.finish(run(options));
}

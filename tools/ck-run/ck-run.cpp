//===- ck-run.cpp - Runs a program or a code object -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runner/Runner.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"

#include <csignal>

using namespace llvm;
using namespace mlir::ck;

static std::string findSimulator(const char *argv0) {
  SmallString<128> path(
      sys::fs::getMainExecutable(argv0, reinterpret_cast<void *>(run)));
  sys::path::remove_filename(path);
  sys::path::append(path, "..", "lib", "libckhipsim.so");
  return std::string(path);
}

int main(int argc, char **argv) {
  InitLLVM init(argc, argv, /*InstallPipeSignalExitHandler=*/false);
  // A closed pipe or a file size limit is then an error like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  cl::OptionCategory category("Options");
  cl::cat ours(category);
  cl::opt<std::string> file(cl::Positional, cl::Required, ours,
                            cl::desc("<program.mlir or object.hsaco>"));
  cl::opt<std::string> function("function", ours, cl::value_desc("name"),
                                cl::desc("The function, if there are several"));
  cl::opt<std::string> target(
      "target", ours, cl::value_desc("chip"),
      cl::desc("What to compile for: by default the GPU found, else gfx942"));
  cl::opt<DeviceChoice> device(
      "device", ours, cl::desc("Where to run"),
      cl::values(clEnumValN(DeviceChoice::Auto, "auto",
                            "A GPU that fits the target, else the simulator"),
                 clEnumValN(DeviceChoice::Hip, "hip", "An AMD GPU"),
                 clEnumValN(DeviceChoice::Cuda, "cuda", "An NVIDIA GPU"),
                 clEnumValN(DeviceChoice::Simulator, "sim", "The simulator")));
  cl::opt<std::string> hipLibrary("hip-library", ours, cl::value_desc("path"),
                                  cl::desc("The HIP runtime to load"));
  cl::list<std::string> inputs(
      "input", ours, cl::value_desc("value"),
      cl::desc("The next argument: a .npy file, a scalar, a shape such as 8x64 "
               "for random data, or 'random'"));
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
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Runs a ck program on a GPU or the simulator\n");

  RunStatus status = run({.file = file,
                          .function = function,
                          .target = target,
                          .device = device,
                          .hipLibrary = hipLibrary,
                          .simulatorLibrary = findSimulator(argv[0]),
                          .checks = !noChecks,
                          .sample = sample == 1 ? 2 : sample.getValue(),
                          .inputs = inputs,
                          .outputs = outputs,
                          .strides = strides,
                          .offsets = offsets,
                          .inPlace = inPlace,
                          .seed = seed,
                          .printPlan = printPlan,
                          .query = query,
                          .verify = verify,
                          .benchmark = benchmark,
                          .timeOnly = timeOnly,
                          .report = report,
                          .trace = trace});
  outs().flush();
  if (std::error_code error = outs().error()) {
    outs().clear_error();
    errs() << "ck-run: error: cannot print: " << error.message() << "\n";
    status = std::max(status, RunStatus::BadInput);
  }
  return int(status);
}

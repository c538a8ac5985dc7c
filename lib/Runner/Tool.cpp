//===- Tool.cpp - What the tools that run kernels share -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runner/Tool.h"

#include "CK/Support/Process.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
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

Tool::Tool(const char *name, int &argc, char **&argv)
    : init(argc, argv, /*InstallPipeSignalExitHandler=*/false), argc(argc),
      argv(argv),
      target("target", cl::cat(getToolCategory()), cl::value_desc("chip"),
             cl::desc(
                 "What to compile for: by default the GPU found, else gfx942")),
      hipLibrary("hip-library", cl::cat(getToolCategory()),
                 cl::value_desc("path"), cl::desc("The HIP runtime to load")),
      device("device", cl::cat(getToolCategory()), cl::desc("Where to run"),
             cl::values(
                 clEnumValN(DeviceChoice::Auto, "auto",
                            "A GPU that fits the target, else the simulator"),
                 clEnumValN(DeviceChoice::Hip, "hip", "An AMD GPU"),
                 clEnumValN(DeviceChoice::Cuda, "cuda", "An NVIDIA GPU"),
                 clEnumValN(DeviceChoice::Simulator, "sim", "The simulator"))) {
  // A closed pipe is then an error like any other.
  std::signal(SIGPIPE, SIG_IGN);
  turnSignalsIntoErrors(argv[0]);
  setUpCommandLine(name);
}

RunOptions Tool::parse(const char *overview) {
  cl::ParseCommandLineOptions(argc, argv, overview);
  RunOptions options;
  options.target = target;
  options.device = device;
  options.hipLibrary = hipLibrary;
  options.simulatorLibrary = findSimulator(argv[0]);
  return options;
}

int Tool::finish(RunStatus status) {
  outs().flush();
  if (std::error_code error = outs().error()) {
    outs().clear_error();
    errs() << sys::path::filename(argv[0])
           << ": error: cannot print: " << error.message() << "\n";
    status = std::max(status, RunStatus::BadInput);
  }
  return int(status);
}

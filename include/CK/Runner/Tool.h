//===- Tool.h - What the tools that run kernels share -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_RUNNER_TOOL_H
#define CK_RUNNER_TOOL_H

#include "CK/Runner/Runner.h"
#include "CK/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"

namespace mlir::ck {

/// Sets the process up, and has the options that say where to run.
class Tool {
public:
  Tool(const char *name, int &argc, char **&argv);

  /// Reads the command line, once the tool's own options exist.
  RunOptions parse(const char *overview);

  /// Gives the exit status, which also says whether all could be printed.
  int finish(RunStatus status);

private:
  llvm::InitLLVM init;
  int argc;
  char **argv;
  llvm::cl::opt<std::string> target, hipLibrary;
  llvm::cl::opt<DeviceChoice> device;
};

} // namespace mlir::ck

#endif // CK_RUNNER_TOOL_H

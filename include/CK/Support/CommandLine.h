//===- CommandLine.h - What the tools' options share ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SUPPORT_COMMANDLINE_H
#define CK_SUPPORT_COMMANDLINE_H

#include "llvm/Support/CommandLine.h"

namespace mlir::ck {

/// For a tool's own options, which --help shows first.
llvm::cl::OptionCategory &getToolCategory();

/// Has --version give our release, and leaves the options that LLVM has
/// registered so far to --help-hidden. `tool` must last. Never call this from a
/// library.
void setUpCommandLine(const char *tool);

} // namespace mlir::ck

#endif // CK_SUPPORT_COMMANDLINE_H

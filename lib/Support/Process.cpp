//===- Process.cpp - What our tools set for their process -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Support/Process.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

static void exitWithError(void *tool, const char *reason, bool) {
  llvm::WithColor::error(llvm::errs(),
                         llvm::sys::path::filename(static_cast<char *>(tool)))
      << reason << "\n";
  llvm::sys::RunInterruptHandlers();
  llvm::sys::Process::Exit(EXIT_FAILURE, /*NoCleanup=*/true);
}

void mlir::ck::turnSignalsIntoErrors(const char *tool) {
  std::signal(SIGXFSZ, SIG_IGN);
  llvm::install_fatal_error_handler(exitWithError, const_cast<char *>(tool));
}

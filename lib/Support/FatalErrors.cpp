//===- FatalErrors.cpp - Errors on which LLVM gives up --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Support/FatalErrors.h"

#include "llvm/Support/SaveAndRestore.h"

#include <csetjmp>
#include <mutex>

static thread_local std::jmp_buf *landing = nullptr;
static thread_local std::string lastReason;

void mlir::ck::enableCatchingFatalErrors() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler([](void *, const char *reason, bool) {
      lastReason = reason;
      if (landing)
        std::longjmp(*landing, 1);
    });
  });
}

llvm::Error mlir::ck::catchFatalError(llvm::function_ref<void()> job) {
  std::jmp_buf here;
  llvm::SaveAndRestore innermost(landing, &here);
  if (setjmp(here))
    return llvm::createStringError(lastReason);
  job();
  return llvm::Error::success();
}

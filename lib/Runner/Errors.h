//===- Errors.h - How a run can fail ----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_ERRORS_H
#define CK_LIB_RUNNER_ERRORS_H

#include "CK/Runner/Runner.h"
#include "CK/Runtime/Value.h"
#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::ck {

using llvm::Error;
using llvm::Expected;

/// A kernel misbehaved. Every other error is the input's.
struct FaultError : llvm::ErrorInfo<FaultError, llvm::StringError> {
  explicit FaultError(const Twine &message)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}
  static inline char ID; // NOLINT(readability-identifier-naming)
};

/// An error that MLIR has already shown, at its place in the source.
struct ShownError : llvm::ErrorInfo<ShownError, llvm::StringError> {
  explicit ShownError(const Twine &message)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}
  static inline char ID; // NOLINT(readability-identifier-naming)
};

template <typename... Ts>
Error badInput(const char *format, Ts &&...values) {
  return llvm::createStringError(llvm::formatv(format, values...).str());
}

template <typename... Ts>
Error fault(const char *format, Ts &&...values) {
  return llvm::make_error<FaultError>(llvm::formatv(format, values...).str());
}

/// Shows the errors that are not yet shown, and gives the exit status.
RunStatus conclude(Error outcome, StringRef tool);

/// Prints a line at once.
template <typename... Ts>
void say(const char *format, Ts &&...values) {
  llvm::outs() << llvm::formatv(format, values...) << "\n";
  llvm::outs().flush();
}

inline Error check(CKStatus status) {
  return status ? badInput("{0}", ckGetLastError()) : Error::success();
}

inline std::string describe(const CKValue &value) {
  return ckrt::describe(value).get();
}

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_ERRORS_H

//===- OutputFiles.h - Files that appear whole or not at all ----*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_OUTPUTFILES_H
#define CK_LIB_RUNNER_OUTPUTFILES_H

#include "Errors.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::ck {

/// Writes each file beside its destination, and moves them into place only once
/// all are complete.
class OutputFiles {
public:
  ~OutputFiles();

  Error add(StringRef path, function_ref<void(raw_ostream &)> write);
  Error commit();

private:
  std::vector<std::pair<llvm::sys::fs::TempFile, std::string>> staged;
};

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_OUTPUTFILES_H

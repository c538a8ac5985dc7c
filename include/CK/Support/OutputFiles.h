//===- OutputFiles.h - Files that appear whole or not at all ----*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SUPPORT_OUTPUTFILES_H
#define CK_SUPPORT_OUTPUTFILES_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <list>

namespace mlir::ck {

/// Writes each file beside its destination, and moves them into place only once
/// all are complete.
class OutputFiles {
public:
  llvm::Error add(StringRef path, function_ref<void(raw_ostream &)> write);
  llvm::Error commit();

private:
  struct Staged {
    ~Staged();
    std::error_code open();
    std::error_code moveIntoPlace();

    std::string destination, temporary;
    int descriptor = -1;
    /// Whether the file is at `temporary`.
    bool hasName = false;
  };
  std::list<Staged> staged;
};

/// Writes one file so, or for `-` standard output.
llvm::Error writeOutput(StringRef path, StringRef bytes);

} // namespace mlir::ck

#endif // CK_SUPPORT_OUTPUTFILES_H

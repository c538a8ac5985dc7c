//===- Filter.h - Tools that turn one file into another ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SUPPORT_FILTER_H
#define CK_SUPPORT_FILTER_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::ck {

using Filter = function_ref<LogicalResult(std::unique_ptr<llvm::MemoryBuffer>,
                                          raw_ostream &)>;

/// Runs `filter` from a program to a file that is replaced only on success.
/// Either path may be `-`. Returns the exit status of `tool`.
int runFilter(const char *tool, StringRef input, StringRef output,
              Filter filter);

} // namespace mlir::ck

#endif // CK_SUPPORT_FILTER_H

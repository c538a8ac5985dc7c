//===- JsonText.h - JSON laid out for reading -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_JSONTEXT_H
#define CK_LIB_RUNNER_JSONTEXT_H

#include "mlir/Support/LLVM.h"

namespace mlir::ck {

/// Prints valid JSON, with each short list or object on one line and the others
/// an entry to a line.
void printJson(StringRef text, raw_ostream &os);

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_JSONTEXT_H

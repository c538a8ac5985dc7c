//===- FatalErrors.h - Errors on which LLVM gives up ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SUPPORT_FATALERRORS_H
#define CK_SUPPORT_FATALERRORS_H

#include "llvm/Support/Error.h"

namespace mlir::ck {

/// From now on, an error on which LLVM gives up ends only the innermost
/// `catchFatalError` of its thread. Call it only with an LLVM of our own.
void enableCatchingFatalErrors();

/// Runs `job`. If it is ended so, what it has allocated is lost.
llvm::Error catchFatalError(llvm::function_ref<void()> job);

} // namespace mlir::ck

#endif // CK_SUPPORT_FATALERRORS_H

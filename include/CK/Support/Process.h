//===- Process.h - What our tools set for their process ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SUPPORT_PROCESS_H
#define CK_SUPPORT_PROCESS_H

namespace mlir::ck {

/// Keeps a limit on the size of files, and errors on which LLVM gives up, from
/// ending the process by a signal. `tool` must last. Never call this from a
/// library.
void turnSignalsIntoErrors(const char *tool);

} // namespace mlir::ck

#endif // CK_SUPPORT_PROCESS_H

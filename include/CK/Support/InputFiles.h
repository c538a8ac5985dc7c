//===- InputFiles.h - Text as users save it ---------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SUPPORT_INPUTFILES_H
#define CK_SUPPORT_INPUTFILES_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::ck {

/// A copy in UTF-8, without a byte-order mark. Bytecode stays as it is.
std::unique_ptr<llvm::MemoryBuffer> decodeText(llvm::MemoryBufferRef file);

/// Refuses MLIR or JSON on which their parsers would run out of stack or
/// memory: deep nesting, and huge result numbers. The message begins
/// `line:column: `.
llvm::Error checkParserLimits(StringRef text);

/// Both of the above, for a program.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(llvm::MemoryBufferRef file);

/// The same for a file, or for `-` standard input.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> readSource(StringRef path);

} // namespace mlir::ck

#endif // CK_SUPPORT_INPUTFILES_H

//===- Compiler.h - The compiler's C API ------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The C API of libckcompiler.so. See docs/embedding.md.
//
// The library has its own LLVM and shows none of it, so it can share a process
// with any other. Every function is thread-safe, as long as nothing is
// destroyed while in use. None prints, throws or exits.
//
//===----------------------------------------------------------------------===//

#ifndef CK_C_COMPILER_H
#define CK_C_COMPILER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef enum CKCompileStatus {
  CKCompileSuccess = 0,
  /// The API was misused: a null pointer, or schedules that are malformed or
  /// more than there are products.
  CKCompileInvalidCall = 1,
  /// The source does not parse or verify.
  CKCompileInvalidSource = 2,
  /// The source is valid, but cannot be compiled so or for this target.
  CKCompileUnsupported = 3,
  /// LLVM gave up. This is a fault of ours, and the call's memory is lost.
  CKCompileInternalError = 4,
} CKCompileStatus;

/// What a call found out. It owns all that its functions return.
typedef struct CKCompilation CKCompilation;

/// The release, as "major.minor.patch".
const char *ckCompilerGetVersion(void);

// In these four, `source` is a ck, linalg or TOSA program, as text or
// bytecode. A null `target` stands for the module's own, or else gfx942.
// Whatever the status, the caller destroys `*compilation`.

/// Makes a code object. `schedules` has a `#ck.schedule<...>` for each of the
/// first `numSchedules` products, or null to leave that one as the source has
/// it.
CKCompileStatus ckCompile(const void *source, size_t size, const char *target,
                          const char *const *schedules, size_t numSchedules,
                          CKCompilation **compilation);

/// Likewise, with the schedules in a file that `ck-run --tune` wrote.
CKCompileStatus ckCompileTuned(const void *source, size_t size,
                               const char *target, const char *tuningDatabase,
                               CKCompilation **compilation);

/// Finds up to `limit` schedules for each product, which complete what the
/// source fixes. They come best first, by the compiler's estimate.
CKCompileStatus ckListSchedules(const void *source, size_t size,
                                const char *target, size_t limit,
                                CKCompilation **compilation);

/// Asks whether ckCompile would take the source, without running LLVM. The
/// diagnostics say why not.
CKCompileStatus ckCheckSupport(const void *source, size_t size,
                               const char *target, CKCompilation **compilation);

/// Does nothing with null.
void ckCompilationDestroy(CKCompilation *compilation);

/// Errors as the tools print them, or an empty text.
const char *ckCompilationGetDiagnostics(const CKCompilation *compilation);

/// The code object of a compilation that succeeded, for ckProgramCreate or a
/// file. Otherwise null, with a size of 0.
const void *ckCompilationGetCode(const CKCompilation *compilation,
                                 size_t *size);

/// Its launch plan as JSON, or an empty text.
const char *ckCompilationGetPlan(const CKCompilation *compilation);

/// What ckListSchedules found: the products in the order of the source, and for
/// each a text `#ck.schedule<...>` that ckCompile takes. Past the end they give
/// 0 or null.
size_t ckCompilationGetNumProducts(const CKCompilation *compilation);
size_t ckCompilationGetNumSchedules(const CKCompilation *compilation,
                                    size_t product);
const char *ckCompilationGetSchedule(const CKCompilation *compilation,
                                     size_t product, size_t index);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif // CK_C_COMPILER_H

//===- Compiler.h - From a ck program to a code object ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_COMPILER_H
#define CK_COMPILER_H

#include "CK/Dialect/CK/IR/CK.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/LogicalResult.h"

namespace llvm {
class MemoryBufferRef;
class SourceMgr;
} // namespace llvm

namespace mlir {
class DialectRegistry;
class ModuleOp;
class OpPassManager;
} // namespace mlir

namespace mlir::ck {

/// Adds every dialect that a program or one of its lowerings may hold.
void registerDialects(DialectRegistry &registry);

/// Registers the passes and `--ck-pipeline` for the command line.
void registerPasses();

/// Adds the passes from `ck`, linalg or TOSA ops to the LLVM dialect and a
/// launch plan. An empty `target` means the module's own, or else the default.
/// `tuningDatabase` is a file of schedules that `ck-run --tune` wrote.
void buildPipeline(OpPassManager &passes, StringRef target,
                   StringRef tuningDatabase = {});

/// Lowers `module` in place and returns its code object. Errors are reported as
/// diagnostics.
FailureOr<SmallVector<char, 0>> compile(ModuleOp module, StringRef target,
                                        StringRef tuningDatabase = {});

/// For each product and `ck_tile.kernel` of `module` in order, after any
/// import: up to `limit` schedules that complete what it fixes, best first by
/// estimate. A product that computes nothing has none. `module` stays as it is.
FailureOr<SmallVector<SmallVector<ScheduleAttr>>>
listSchedules(ModuleOp module, StringRef target, size_t limit = 1000);

} // namespace mlir::ck

#endif // CK_COMPILER_H

//===- LineTables.h - Source lines in code objects --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TARGET_LINETABLES_H
#define CK_TARGET_LINETABLES_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::ck {

/// Has the translation of a module that `--ck-pipeline` has lowered record the
/// location of each op, in DWARF line tables.
LogicalResult addLineTables(ModuleOp module);

} // namespace mlir::ck

#endif // CK_TARGET_LINETABLES_H

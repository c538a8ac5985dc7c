//===- Passes.h - Passes on contractions ------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_TRANSFORMS_PASSES_H
#define CK_DIALECT_TILE_TRANSFORMS_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Dialect/Tile/Transforms/Passes.h.inc"

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_TRANSFORMS_PASSES_H

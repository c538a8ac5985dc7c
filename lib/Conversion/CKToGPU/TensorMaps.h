//===- TensorMaps.h - TMA's descriptors in a host program -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOGPU_TENSORMAPS_H
#define CK_LIB_CONVERSION_CKTOGPU_TENSORMAPS_H

#include "CK/Dialect/Plan/IR/Plan.h"

namespace mlir::ck {

/// Has the CUDA driver encode `op`, whose buffer starts at the i64 `address`,
/// and returns the 128 bytes that the kernel takes.
Value encodeTensorMap(ImplicitLocOpBuilder &b, plan::TensorMapOp op,
                      Value address, SymbolTable &symbols);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_CKTOGPU_TENSORMAPS_H

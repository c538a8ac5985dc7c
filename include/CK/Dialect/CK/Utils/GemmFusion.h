//===- GemmFusion.h - When GEMMs share a kernel -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_UTILS_GEMMFUSION_H
#define CK_DIALECT_CK_UTILS_GEMMFUSION_H

#include "CK/Dialect/CK/IR/CK.h"

namespace mlir::ck {

/// The most GEMMs that share a main loop. More would leave each a narrow tile.
constexpr size_t kMostJointGemms = 4;

/// The letters of a GEMM by what they count, each in the order of an operand.
struct GemmLetters {
  explicit GemmLetters(GemmOp op);

  /// Without the letter of stacked groups.
  std::string batch, m, n, k;
};

/// The extents of a GEMM, with a guess for those that are dynamic.
struct GemmSize {
  explicit GemmSize(GemmOp op);

  double batch, m, n, k;
  bool isStatic;
};

/// Whether a tile kernel can do the work of `op` with the same instruction.
bool fitsTileKernel(GemmOp op);

/// What fusion spares.
struct Savings {
  double bytes = 0;
  int launches = 0;
};

/// Whether a tile kernel for `count` GEMMs of `size`, which are like `op`, is
/// estimated to be faster than our matmul and the kernels that it spares.
bool paysOnTiles(GemmOp op, const GemmSize &size, int count, Savings savings);

/// The bytes of a tensor, with the same guess for dynamic extents.
double estimateBytes(Value tensor);

/// Whether `count` GEMMs like `op` gather the rows of their first operand
/// faster than a copy before them would.
bool paysToGather(GemmOp op, int count);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_UTILS_GEMMFUSION_H

//===- Code.h - The embedded code objects -----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIBRARY_SRC_CODE_H
#define CK_LIBRARY_SRC_CODE_H

#include "ck_mlir/Utility.h"

namespace ck_mlir::detail {

/// One instance for one target. A null `operation` ends a list.
struct Code {
  /// Such as "gemm fp16".
  const char *operation;
  const char *name;
  /// The letters of each tensor in the program's order, between commas.
  const char *terms;
  const char *target;
  /// The code object, compressed with zstd.
  const char *begin, *end;
};

// The build writes these.
extern const Code contractionCodes[], convCodes[], gemmCodes[], otherCodes[],
    reductionCodes[];

inline CKValue toScalar(float value) { return ckScalar(CKTypeF32, &value); }

inline CKValue toIndex(int64_t value) { return ckScalar(CKTypeIndex, &value); }

/// Inserts axes of length 1 at `position`, until the tensor has `rank` or more.
inline Tensor widen(Tensor tensor, size_t position, size_t rank) {
  while (position <= tensor.lengths.size() && tensor.lengths.size() < rank) {
    tensor.lengths.insert(tensor.lengths.begin() + position, 1);
    tensor.strides.insert(tensor.strides.begin() + position, 0);
  }
  return tensor;
}

} // namespace ck_mlir::detail

#endif // CK_LIBRARY_SRC_CODE_H

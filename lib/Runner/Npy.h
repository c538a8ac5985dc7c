//===- Npy.h - NumPy's array files ------------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_NPY_H
#define CK_LIB_RUNNER_NPY_H

#include "HostTensor.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::ck {

/// An array in format version 1, 2 or 3, of either order and endianness.
class NpyFile {
public:
  /// The elements must be of type `type`: nothing is ever cast. For a 4-bit
  /// type they may also be uint8, with two along the last axis in each.
  static Expected<NpyFile> open(StringRef path, CKType type);
  static Expected<NpyFile> parse(std::unique_ptr<llvm::MemoryBuffer> file,
                                 CKType type);

  /// The type and the shape.
  const CKValue &getLayout() const { return layout; }

  /// The bits of the element at a row-major position.
  uint64_t getBits(int64_t position) const;

  /// `tensor` must have the same type and shape.
  Error copyTo(HostTensor &tensor) const;

private:
  std::unique_ptr<llvm::MemoryBuffer> file;
  /// Its data is in `file`.
  CKValue layout = {};
  bool isFortranOrder = false, isBigEndian = false, hasPairs = false;
};

void writeNpy(const HostTensor &tensor, raw_ostream &os);

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_NPY_H

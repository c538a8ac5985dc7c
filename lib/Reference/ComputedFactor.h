//===- ComputedFactor.h - An operand that is not in memory ------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_COMPUTEDFACTOR_H
#define CK_LIB_REFERENCE_COMPUTEDFACTOR_H

#include "Summation.h"
#include "Tensor.h"

#include <map>
#include <mutex>

namespace mlir::ck {

/// Gives memory to a product's operand that has to be evaluated or converted.
/// It is filled a slice at a time, so that a sample pays only for what it
/// reads. A slice is all elements at one point of the result's letters.
class ComputedFactor {
public:
  /// Points `factor` at the new memory, or returns null if there is too little.
  static std::unique_ptr<ComputedFactor>
  create(Summation::Factor &factor, const Summation &summation,
         const Tensor &tensor, Type storedType,
         std::function<Interval(const Interval &)> convert);

  /// Fills the slice that `request` reads, and says whether any of its elements
  /// has a radius. Thread-safe.
  bool prepare(const SumRequest &request);

private:
  struct Slice {
    std::once_flag isFilled;
    bool hasRadii = false;
  };
  /// Untouched pages of calloc's memory cost nothing.
  template <typename T>
  using Buffer = std::unique_ptr<T[], llvm::FreeDeleter>;

  void fill(int64_t start, Slice &slice);
  void store(int64_t position, const Interval &x);

  const Tensor *tensor = nullptr;
  Type storedType;
  std::function<Interval(const Interval &)> convert;
  /// The strides along the result's letters, and the axes of a slice.
  Shape startStrides, sliceShape, sliceStrides;

  Buffer<double> reals, radii;
  Buffer<int32_t> integers;
  std::mutex mutex;
  std::map<int64_t, Slice> slices;
};

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_COMPUTEDFACTOR_H

//===- Summation.h - One element of a product, on the host ------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_SUMMATION_H
#define CK_LIB_REFERENCE_SUMMATION_H

#include "CK-c/Runtime.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <cmath>

namespace mlir {
class ExecutionEngine;
} // namespace mlir

namespace mlir::ck {

/// A product by its definition, with every size known. Each axis has a letter.
struct Summation {
  struct Factor {
    std::string term;
    /// In the host's memory.
    CKValue values;
    /// If not null, how far the kernel's own operand may be from `values`, with
    /// the same strides.
    const double *radii = nullptr;
    /// The hardware may read a smaller magnitude as zero.
    double flushBelow = 0;
  };

  /// The coordinate `letter` is `(position * step + tap * tapStep + offset) /
  /// divisor`. Where that is no integer within the tensor, the factor is zero.
  struct Window {
    char letter, position, tap;
    int64_t step, tapStep, offset, divisor;
  };

  /// The whole factor has all letters that are summed over. The other may have
  /// the letters of windows instead of some.
  Factor whole, windowed;
  SmallVector<Window> windows;
  /// Whether a term outside a window is absent, rather than a product with 0.
  bool skipsOutside = false;

  std::string resultTerm;
  /// The letters that are summed over, from the outermost loop.
  std::string summed;
  bool isInteger = false;

  int64_t getSummedExtent(char letter) const {
    return whole.values.shape[whole.term.find(letter)];
  }
};

/// What the kernel adds to, for one element.
struct Sums {
  /// The sum of the terms, which for integers is right modulo 2^32.
  double total = 0;
  /// For floats, the sum of their magnitudes.
  double magnitude = 0;
  /// How much the factors' radii and flushing may change the total.
  double radius = 0;
  /// For floats, the greatest power of two that divides every term.
  double quantum = INFINITY;
};

/// What the kernel reads, for one element.
struct SumRequest {
  /// The part of the outermost loop to run.
  int64_t begin, count;
  /// Those of the whole factor and of the windowed one.
  int64_t zeroPoints[2];
  int64_t coordinates[52];
};

/// A module with one function, `sum`, whose body is a linalg.generic.
OwningOpRef<ModuleOp> lowerToLinalg(const Summation &summation, Location loc);

/// That function, compiled for the host.
class SumKernel {
public:
  /// Optimizing pays only if there is much to sum.
  static FailureOr<SumKernel> compile(const Summation &summation, Location loc,
                                      bool optimize);

  // UBSan would read the bytes before the function, which the JIT does not map.
  [[clang::no_sanitize("function")]] void run(const SumRequest &request,
                                              Sums &sums) const {
    function(&request, &sums, buffers[0], buffers[1], buffers[2], buffers[3],
             buffers[4], buffers[5]);
  }

private:
  using Buffer = const void *;
  std::shared_ptr<ExecutionEngine> engine;
  void (*function)(const SumRequest *, Sums *, Buffer, Buffer, Buffer, Buffer,
                   Buffer, Buffer) = nullptr;
  /// Of each factor: its values, its radii, and the meaning of 8-bit floats.
  std::array<Buffer, 6> buffers = {};
  std::shared_ptr<std::array<double, 512>> tables;
};

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_SUMMATION_H

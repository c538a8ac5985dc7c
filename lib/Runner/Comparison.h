//===- Comparison.h - A result against the reference ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_COMPARISON_H
#define CK_LIB_RUNNER_COMPARISON_H

#include "CK/Reference/Reference.h"
#include "Machine.h"

namespace mlir::ck {

struct Comparison {
  int64_t compared = 0;
  /// Of those, the ones that must have one value, that may have any, and that
  /// are outside their interval.
  int64_t exact = 0, unbounded = 0, wrong = 0;
  /// Of those that may have any value, the ones that no kernel is to store.
  int64_t unwritten = 0;
  /// A line each for the first few that are wrong.
  std::vector<std::string> examples;
};

/// Compares the selected elements with the reference's value number `index`.
Expected<Comparison> compare(const HostTensor &result,
                             const Selection &selection,
                             const Reference &reference, unsigned index);

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_COMPARISON_H

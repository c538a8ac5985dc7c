//===- Explorer.h - The order in which schedules are tried ------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_EXPLORER_H
#define CK_LIB_RUNNER_EXPLORER_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringMap.h"

#include <string>
#include <vector>

namespace mlir::ck {

/// The top of a ranked list is full of near-copies, which share the estimate's
/// mistakes. So half of a budget goes to schedules unlike any that was tried,
/// and half to changes of the fastest one.
class Explorer {
public:
  /// `ranked` holds `#ck.schedule` texts, best first.
  Explorer(ArrayRef<std::string> ranked, size_t budget);

  /// The best-ranked comes first. Empty when the list or the budget is spent.
  std::string next();
  /// Tells the time of the latest one, if it ran.
  void report(double seconds);

private:
  struct Option {
    std::string text;
    /// For each field, a number for its value, or 0 if it is absent.
    SmallVector<unsigned> values;
    bool isTried = false;
  };

  double getDistance(const Option &a, const Option &b) const;
  double getNovelty(size_t rank) const;
  double getPromise(size_t rank) const;

  std::vector<Option> options;
  SmallVector<size_t> tried;
  size_t budget, fastest = 0;
  std::optional<double> fastestSeconds;
};

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_EXPLORER_H

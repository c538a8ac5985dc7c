//===- TuningDatabase.h - The schedules that tuning found -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// docs/tuning.md describes the file.
//
//===----------------------------------------------------------------------===//

#ifndef CK_COMPILER_TUNINGDATABASE_H
#define CK_COMPILER_TUNINGDATABASE_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

#include <map>

namespace mlir::ck {

class ScheduleAttr;

/// The ops within `root` that take a schedule, in order: products, and users'
/// kernels.
SmallVector<Operation *> getTunableOps(Operation *root);

/// What such an op is known by in a database. Users have stored these texts, so
/// the text of a program that an earlier release took must never change.
std::string getTuningKey(Operation *op);

/// Returns null, and says why in `error`, unless `text` is a `#ck.schedule`.
ScheduleAttr parseSchedule(StringRef text, MLIRContext *context,
                           std::string &error);

/// A null schedule fixes nothing.
ScheduleAttr getSchedule(Operation *op);
void setSchedule(Operation *op, ScheduleAttr schedule);

class TuningDatabase {
public:
  struct Winner {
    std::string schedule;
    double seconds = 0;
    /// On a GPU, and not by the timing model.
    bool isMeasured = false;
  };

  static llvm::Expected<TuningDatabase> read(StringRef path);
  void print(raw_ostream &os) const;

  /// A target's features, such as xnack, play no part.
  std::optional<Winner> lookup(StringRef target, StringRef key) const;

  /// Replaces an earlier winner, unless only that one was measured. Returns
  /// whether `winner` was taken.
  bool add(StringRef target, StringRef key, const Winner &winner);

private:
  llvm::Error parse(StringRef text);

  /// By chip and key. They stay JSON, so that what others added is kept.
  std::map<std::pair<std::string, std::string>, llvm::json::Object> entries;
};

} // namespace mlir::ck

#endif // CK_COMPILER_TUNINGDATABASE_H

//===- Table.h - Read a CSV file of problems --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_PROFILER_TABLE_H
#define CK_LIB_PROFILER_TABLE_H

#include "Problem.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::ck::profiler {

/// The header of a table of GEMMs or of convolutions, as in workloads/.
class Table {
public:
  /// Gives nothing unless `line` names the sizes of either kind.
  static Expected<std::optional<Table>> parseHeader(StringRef line);

  /// Gives nothing for a row of empty cells.
  Expected<std::optional<Problem>>
  parseRow(StringRef line, const ProfileOptions &options) const;

private:
  char separator = ',';
  bool isGemm = false;
  /// In lower case.
  SmallVector<std::string> columns;
};

} // namespace mlir::ck::profiler

#endif // CK_LIB_PROFILER_TABLE_H

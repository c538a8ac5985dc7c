//===- LineTables.h - From instructions to source lines ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_LINETABLES_H
#define CK_SIMULATOR_LINETABLES_H

#include "Support.h"

#include <memory>

namespace ck::sim {

/// The DWARF sections of a code object.
class LineTables {
public:
  /// Returns null if the ELF file has no line tables.
  static std::unique_ptr<LineTables> read(StringRef elf);
  ~LineTables();

  /// Returns the file and line of an address in the ELF file, or "".
  std::string find(uint64_t address);

private:
  struct Sections;
  explicit LineTables(std::unique_ptr<Sections> sections);

  std::unique_ptr<Sections> sections;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_LINETABLES_H

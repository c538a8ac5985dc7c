//===- Program.h - A code object on the host --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_RUNTIME_PROGRAM_H
#define CK_RUNTIME_PROGRAM_H

#include "CK/Runtime/Plan.h"

namespace ckrt {

/// Whether `bytes` begin as a code object does, and not as a source file.
bool looksLikeCodeObject(std::string_view bytes);

/// Finds `name` among `names`. A null name stands for the only function.
CKStatus findFunction(std::span<const std::string_view> names, const char *name,
                      size_t &index);

struct Program {
  Program() = default;
  Program(const Program &) = delete;

  /// Copies and validates a code object.
  CKStatus load(std::string_view bytes);

  CKStatus findFunction(const char *name, const Function *&function) const;

  /// Drivers keep a pointer into this.
  std::string image;
  std::string planText;
  Plan plan;
};

} // namespace ckrt

#endif // CK_RUNTIME_PROGRAM_H

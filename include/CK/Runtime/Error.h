//===- Error.h - Reporting failures -----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_RUNTIME_ERROR_H
#define CK_RUNTIME_ERROR_H

#include "CK-c/Runtime.h"

#include <span>
#include <string_view>

namespace ckrt {

/// Makes the formatted text this thread's last error, and returns `status`.
/// Does not allocate. The arguments may include ckGetLastError().
[[gnu::format(printf, 2, 3)]] CKStatus fail(CKStatus status, const char *format,
                                            ...);

/// A piece of a message, put together without allocating. What does not fit is
/// dropped.
class Text {
public:
  Text &operator<<(std::string_view piece);
  Text &operator<<(int64_t number);

  /// Joins `numbers` with `separator`, and writes those below 0 as `?` if they
  /// are `dynamic`.
  Text &list(std::span<const int64_t> numbers, std::string_view separator,
             bool dynamic = false);

  const char *get() const { return buffer; }

private:
  char buffer[512] = {};
  size_t size = 0;
};

} // namespace ckrt

#endif // CK_RUNTIME_ERROR_H

//===- Error.cpp - Reporting failures -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Error.h"

#include <charconv>
#include <cstdarg>
#include <cstdio>
#include <cstring>

using namespace ckrt;

static constexpr size_t maxErrorSize = 2048;
static thread_local char lastError[maxErrorSize];

const char *ckGetLastError() { return lastError; }

CKStatus ckrt::fail(CKStatus status, const char *format, ...) {
  char message[maxErrorSize];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof(message), format, arguments);
  va_end(arguments);
  std::memcpy(lastError, message, std::strlen(message) + 1);
  return status;
}

Text &Text::operator<<(std::string_view piece) {
  size += piece.copy(buffer + size, sizeof(buffer) - 1 - size);
  return *this;
}

Text &Text::operator<<(int64_t number) {
  char digits[24];
  char *end = std::to_chars(digits, std::end(digits), number).ptr;
  return *this << std::string_view(digits, end);
}

Text &Text::list(std::span<const int64_t> numbers, std::string_view separator,
                 bool dynamic) {
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (i)
      *this << separator;
    if (dynamic && numbers[i] < 0)
      *this << "?";
    else
      *this << numbers[i];
  }
  return *this;
}

//===- Erased.h - Comparing our declarations with a vendor's ----*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TEST_RUNTIME_ERASED_H
#define CK_TEST_RUNTIME_ERASED_H

#include <type_traits>

namespace ckrt::test {

/// What is left of a type in the calling convention and in our declarations.
template <typename T>
struct Erased : std::conditional<std::is_enum_v<T>, int, T> {};
template <typename T>
struct Erased<T *> {
  using type =
      std::conditional_t<std::is_class_v<T>, void, typename Erased<T>::type> *;
};

template <typename Result, typename... Parameters>
struct Erased<Result(Parameters...)> {
  using type =
      typename Erased<Result>::type(typename Erased<Parameters>::type...);
};

} // namespace ckrt::test

#endif // CK_TEST_RUNTIME_ERASED_H

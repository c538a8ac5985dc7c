//===- Arguments.h - Python objects as runtime values -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_PYTHON_NATIVE_ARGUMENTS_H
#define CK_PYTHON_NATIVE_ARGUMENTS_H

#include "CK/Runtime/Plan.h"
#include "Tensors.h"

#include <forward_list>

namespace ckpy {

/// Raises the exception of that name from ck_mlir._errors.
[[noreturn]] void raise(const char *name, const std::string &message);

/// Raises the exception that stands for a failure of the runtime.
void check(CKStatus status);

/// The arguments or the results of one call. Their memory stays where it is for
/// as long as this lasts.
class Values {
public:
  /// `gpu` is the device that tensors must be on, or -1 for the host.
  Values(const ckrt::Function &function, bool areResults, int gpu, bool isCuda);

  /// Takes a number, or a tensor through the buffer protocol or DLPack.
  /// `tensor` is `object` as it was read before, if it was.
  void append(nb::handle object, const Tensor *tensor = nullptr);

  std::vector<CKValue> values;

private:
  CKValue readScalar(nb::handle object, CKType type);
  const Tensor &readTensor(nb::handle object);
  void takeHalfBytes(CKValue &value, CKType type);
  [[noreturn]] void refuse(const std::string &reason) const;

  const ckrt::Function &function;
  bool areResults;
  int gpu;
  bool isCuda;
  std::forward_list<Tensor> tensors;
  std::vector<nb::object> copies;
  std::forward_list<std::vector<char>> packed;
};

} // namespace ckpy

#endif // CK_PYTHON_NATIVE_ARGUMENTS_H

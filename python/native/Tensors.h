//===- Tensors.h - Reading the tensors of any framework ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_PYTHON_NATIVE_TENSORS_H
#define CK_PYTHON_NATIVE_TENSORS_H

#include "CK/Runtime/Value.h"
#include "Threads.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <string>

namespace ckpy {

namespace nb = nanobind;

/// Calls a function that may be written in Python.
template <typename... Arguments>
nb::object callPython(nb::handle function, Arguments &&...arguments) {
  nb::tuple tuple = nb::make_tuple(std::forward<Arguments>(arguments)...);
  PyObject *result = parkAtExit(
      [&] { return PyObject_CallObject(function.ptr(), tuple.ptr()); });
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

/// An attribute of a module, which then lives for ever.
nb::handle importForever(const char *module, const char *name);

/// NumPy's dtypes, indexed by CKType.
nb::handle getDtypes();

nb::dlpack::dtype getDLPackType(CKType type);

/// Whether `object` is a number of Python's or NumPy's.
bool isNumber(nb::handle object);

/// A tensor, whose memory stays where it is for as long as this lasts.
class Tensor {
public:
  static constexpr int kHost = -1, kOtherDevice = -2;

  Tensor() = default;
  /// A buffer's view may point into itself.
  Tensor(const Tensor &) = delete;
  ~Tensor();

  /// Goes through the buffer protocol or DLPack, once. Returns what is wrong,
  /// to follow the tensor's name in a message, or an empty text.
  std::string read(nb::handle object, bool isWritten);

  /// Whether a kernel can take it as it is, once it is read.
  bool isAddressable() const;

  CKValue value = {};
  /// The GPU that it is on, or one of the above.
  int gpu = kHost;
  bool isCuda = false;
  /// A torch view may have a negation pending, which DLPack drops.
  bool isNegated = false;

private:
  std::string readBuffer(nb::handle object, bool isWritten);
  std::string readDLPack(nb::handle object, bool isWritten);
  std::string describe(const nb::dlpack::dltensor &tensor);

  Py_buffer buffer = {};
  nb::ndarray<nb::ro> array;
};

} // namespace ckpy

#endif // CK_PYTHON_NATIVE_TENSORS_H

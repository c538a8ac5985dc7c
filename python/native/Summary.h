//===- Summary.h - What an operator call's kernel depends on ----*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_PYTHON_NATIVE_SUMMARY_H
#define CK_PYTHON_NATIVE_SUMMARY_H

#include "Tensors.h"

#include <memory>
#include <optional>
#include <vector>

namespace ckpy {

/// Most of a key is bytes, which are quick to hash and to compare.
class Key {
public:
  Key() { bytes.reserve(1024); }

  template <typename T>
  void addBits(const T &value) {
    bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
  }
  void addValue(nb::handle object, int depth = 0);
  void addLayout(nb::handle object, const Tensor &tensor);
  nb::object get() const;

private:
  std::string bytes;
  /// What has no bytes that we know, and is compared as Python does.
  std::vector<nb::object> objects;
};

/// An operator call, split into a key, which is equal for calls that one kernel
/// serves, and that kernel's arguments. See _native.pyi.
class Summary {
public:
  Summary(nb::handle structure, nb::handle a, nb::handle b,
          const nb::dict &options, nb::handle normalize);
  Summary(const Summary &) = delete;

  struct Argument {
    nb::object object;
    /// Null for a number.
    std::unique_ptr<Tensor> tensor;
  };

  Key key;
  std::vector<Argument> arguments;
  std::vector<size_t> shared;

private:
  void setOut(nb::handle object);
  /// Takes a tensor, a number or None. An operand never shares with `out`.
  void addArgument(nb::handle object, bool isOperand = false);
  void addArguments(nb::handle list);
  void addRequant(nb::handle requant);
  bool addTensor(nb::handle object, bool isOperand);

  nb::handle normalize;
  std::optional<CKValue> out;
};

} // namespace ckpy

#endif // CK_PYTHON_NATIVE_SUMMARY_H

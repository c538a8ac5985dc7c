//===- Arguments.cpp - Python objects as runtime values -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arguments.h"

using namespace ckpy;

void ckpy::raise(const char *name, const std::string &message) {
  nb::object type = nb::steal(importForever("ck_mlir._errors", name));
  nb::object text = nb::steal(
      PyUnicode_DecodeUTF8(message.data(), message.size(), "replace"));
  PyErr_SetObject(type.ptr(), text.ptr());
  throw nb::python_error();
}

void ckpy::check(CKStatus status) {
  if (status)
    raise(status == CKStatusInvalidCodeObject ? "CodeObjectError"
          : status >= CKStatusNoDevice        ? "DeviceError"
                                              : "ArgumentError",
          ckGetLastError());
}

Values::Values(const ckrt::Function &function, bool areResults, int gpu,
               bool isCuda)
    : function(function), areResults(areResults), gpu(gpu), isCuda(isCuda) {
  values.reserve((areResults ? function.results : function.arguments).size());
}

void Values::refuse(const std::string &reason) const {
  PyErr_Clear();
  raise("ArgumentError", (areResults ? "result " : "argument ") +
                             std::to_string(values.size()) + " of '" +
                             function.name + "' " + reason);
}

CKValue Values::readScalar(nb::handle object, CKType type) {
  auto require = [&](bool fits) {
    if (PyErr_Occurred() || !fits)
      refuse(std::string("must be a scalar that fits in ") +
             ckrt::getTypeName(type));
  };
  if (!ckrt::isFloat(type)) {
    CKValue scalar = {type, CKScalarRank, nullptr, 0, {}, {}};
    int64_t value = parkAtExit([&] { return PyLong_AsLongLong(object.ptr()); });
    scalar.bits = value;
    require(ckrt::getInteger(scalar) == value);
    return scalar;
  }

  double value = parkAtExit([&] { return PyFloat_AsDouble(object.ptr()); });
  require(true);
  if (float single = value; type == CKTypeF32)
    return ckScalar(type, &single);
  nb::object number = getDtypes()[int(type)].attr("type")(value);
  return ckScalar(type, nb::bytes(number.attr("tobytes")()).data());
}

const Tensor &Values::readTensor(nb::handle object) {
  Tensor &tensor = tensors.emplace_front();
  std::string problem = tensor.read(object, /*isWritten=*/areResults);
  if (tensor.isNegated && areResults)
    refuse("must not be a negated view");
  if (tensor.isNegated)
    problem = tensor.read(
        copies.emplace_back(callPython(nb::object(object.attr("resolve_neg")))),
        /*isWritten=*/false);
  if (!problem.empty())
    refuse(problem);
  return tensor;
}

/// NumPy gives each 4-bit element a byte. A tensor of ui8 has two in each,
/// along its last axis.
void Values::takeHalfBytes(CKValue &value, CKType type) {
  if (value.rank > CKMaxRank)
    return;
  if (value.type == type) {
    // The runtime refuses the strides that this cannot follow.
    std::optional<int64_t> span = ckrt::getElementSpan(value);
    if (span <= 0)
      return;
    for (int axis = 0; axis < value.rank; ++axis)
      if (value.shape[axis] > 1 && value.strides[axis] < 0)
        return;
    std::vector<char> &bytes = packed.emplace_front(*ckrt::getSpan(value));
    ckrt::packHalfBytes({static_cast<char *>(value.data), size_t(*span)},
                        bytes.data());
    value.data = bytes.data();
  } else if (int last = value.rank - 1; value.type == CKTypeUI8 && last >= 0) {
    if (value.shape[last] > 1 && value.strides[last] != 1)
      refuse("holds pairs of elements, so its last axis must be contiguous");
    value.type = type;
    value.shape[last] *= 2;
    for (int axis = 0; axis < last; ++axis)
      value.strides[axis] *= value.shape[axis] > 1 ? 2 : 1;
    value.strides[last] = 1;
  }
}

void Values::append(nb::handle object, const Tensor *tensor) {
  const auto &parameters = areResults ? function.results : function.arguments;
  if (values.size() == parameters.size())
    refuse("is one too many");
  const CKValue &declared = parameters[values.size()].type;
  if (ckrt::isScalar(declared))
    return values.push_back(readScalar(object, declared.type));
  tensor = tensor ? tensor : &readTensor(object);
  if (tensor->gpu != gpu || (gpu >= 0 && tensor->isCuda != isCuda))
    refuse(gpu < 0
               ? "must be on the host, like the other tensors"
               : (isCuda ? "must be on NVIDIA GPU " : "must be on AMD GPU ") +
                     std::to_string(gpu));
  CKValue value = tensor->value;
  if (ckrt::isHalfByte(declared.type))
    takeHalfBytes(value, declared.type);
  values.push_back(value);
}

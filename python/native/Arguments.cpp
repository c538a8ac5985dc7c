//===- Arguments.cpp - Python objects as runtime values -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arguments.h"

using namespace ckpy;

void ckpy::raise(const char *name, const std::string &message) {
  nb::object type = nb::module_::import_("ck_mlir._errors").attr(name);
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

/// NumPy's dtypes, indexed by CKType.
static nb::handle getDtypes() {
  static PyObject *dtypes = nullptr;
  if (!dtypes)
    dtypes = nb::object(nb::module_::import_("ck_mlir._types").attr("BY_CODE"))
                 .release()
                 .ptr();
  return dtypes;
}

/// DLPack's codes, indexed by CKType.
static constexpr uint8_t dlpackCodes[] = {2,  2, 2, 4, 11, 13, 10,
                                          12, 6, 0, 1, 0,  0,  0};

Values::Values(const ckrt::Function &function, bool areResults, int gpu,
               bool isCuda)
    : function(function), areResults(areResults), gpu(gpu), isCuda(isCuda) {
  size_t count = (areResults ? function.results : function.arguments).size();
  values.reserve(count);
  // A view may point into itself, so it must not move.
  buffers.reserve(count);
}

Values::~Values() {
  for (Py_buffer &buffer : buffers)
    PyBuffer_Release(&buffer);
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
    int64_t value = PyLong_AsLongLong(object.ptr());
    scalar.bits = value;
    require(ckrt::getInteger(scalar) == value);
    return scalar;
  }

  double value = PyFloat_AsDouble(object.ptr());
  require(true);
  if (float single = value; type == CKTypeF32)
    return ckScalar(type, &single);
  nb::object number = getDtypes()[int(type)].attr("type")(value);
  return ckScalar(type, nb::bytes(number.attr("tobytes")()).data());
}

CKValue Values::readBuffer(nb::handle object) {
  // The format is not asked for, because NumPy has none for ml_dtypes' types.
  Py_buffer &view = buffers.emplace_back();
  if (PyObject_GetBuffer(object.ptr(), &view,
                         PyBUF_STRIDES | (areResults ? PyBUF_WRITABLE : 0))) {
    buffers.pop_back();
    refuse(areResults ? "must be writable" : "cannot be read");
  }
  nb::object dtype = object.attr("dtype");
  // Comparing dtypes is slow, and nearly all are one of ours by identity.
  PyObject *dtypes = getDtypes().ptr();
  Py_ssize_t code = 0;
  while (code <= CKTypeI64 && PyTuple_GET_ITEM(dtypes, code) != dtype.ptr())
    ++code;
  if (code > CKTypeI64)
    code = PySequence_Index(dtypes, dtype.ptr());
  if (code < 0) {
    PyErr_Clear();
    refuse(std::string("has the unsupported type ") + nb::str(dtype).c_str());
  }

  CKValue tensor = {CKType(code), view.ndim, view.buf, 0, {}, {}};
  for (int axis = 0; axis < std::min<int>(view.ndim, CKMaxRank); ++axis) {
    if (view.strides[axis] % view.itemsize && view.shape[axis] > 1)
      refuse("has a stride that is no multiple of its element size");
    tensor.shape[axis] = view.shape[axis];
    tensor.strides[axis] = view.strides[axis] / view.itemsize;
  }
  return tensor;
}

CKValue Values::readDLPack(nb::handle object) {
  nb::ndarray<nb::ro> &array = arrays.emplace_back();
  nb::ndarray<> writable;
  if (areResults && nb::try_cast(object, writable, /*convert=*/false))
    array = nb::ndarray<nb::ro>(writable);
  else if (areResults || !nb::try_cast(object, array, /*convert=*/false))
    refuse(areResults ? "must be a writable tensor" : "must be a tensor");

  int type = array.device_type();
  bool isOnHost = type == nb::device::cpu::value ||
                  type == nb::device::cuda_host::value ||
                  type == nb::device::rocm_host::value;
  int wanted = isCuda ? nb::device::cuda::value : nb::device::rocm::value;
  if (gpu < 0 ? !isOnHost : type != wanted || array.device_id() != gpu)
    refuse(gpu < 0
               ? "must be on the host, like the other tensors"
               : (isCuda ? "must be on NVIDIA GPU " : "must be on AMD GPU ") +
                     std::to_string(gpu));

  size_t code = 0;
  while (code < std::size(dlpackCodes) &&
         (array.dtype().code != dlpackCodes[code] ||
          array.dtype().bits != 8 * ckTypeGetSize(CKType(code))))
    ++code;
  if (code == std::size(dlpackCodes) || array.dtype().lanes != 1)
    refuse("has an unsupported element type");

  CKValue tensor = {CKType(code),
                    int32_t(array.ndim()),
                    const_cast<void *>(array.data()),
                    0,
                    {},
                    {}};
  for (int axis = 0; axis < std::min<int>(tensor.rank, CKMaxRank); ++axis) {
    tensor.shape[axis] = array.shape(axis);
    tensor.strides[axis] = array.stride(axis);
  }
  return tensor;
}

void Values::append(nb::handle object) {
  const auto &parameters = areResults ? function.results : function.arguments;
  if (values.size() == parameters.size())
    refuse("is one too many");
  const CKValue &declared = parameters[values.size()].type;
  if (ckrt::isScalar(declared))
    values.push_back(readScalar(object, declared.type));
  else if (gpu < 0 && PyObject_CheckBuffer(object.ptr()) &&
           nb::hasattr(object, "dtype"))
    values.push_back(readBuffer(object));
  else
    values.push_back(readDLPack(object));
}

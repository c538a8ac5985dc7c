//===- Tensors.cpp - Reading the tensors of any framework -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Tensors.h"

#include "Arguments.h"

#include <algorithm>

using namespace ckpy;

nb::handle ckpy::importForever(const char *module, const char *name) {
  nb::object imported =
      nb::steal(parkAtExit([&] { return PyImport_ImportModule(module); }));
  if (!imported)
    throw nb::python_error();
  return nb::object(imported.attr(name)).release();
}

// Importing may release the GIL, so these statics have no guard to wait on.

nb::handle ckpy::getDtypes() {
  static PyObject *dtypes = nullptr;
  if (!dtypes)
    dtypes = importForever("ck_mlir._types", "BY_CODE").ptr();
  return dtypes;
}

static bool isArray(nb::handle object) {
  static PyObject *type = nullptr;
  if (!type)
    type = importForever("numpy", "ndarray").ptr();
  return PyObject_TypeCheck(object.ptr(),
                            reinterpret_cast<PyTypeObject *>(type));
}

static bool isMaskedArray(nb::handle object) {
  // Only a subclass is a heap type, so plain arrays cost no lookup.
  return isArray(object) &&
         PyType_HasFeature(Py_TYPE(object.ptr()), Py_TPFLAGS_HEAPTYPE) &&
         nb::isinstance(object,
                        nb::module_::import_("numpy.ma").attr("MaskedArray"));
}

bool ckpy::isNumber(nb::handle object) {
  static PyObject *type = nullptr;
  if (!type)
    type = importForever("numpy", "generic").ptr();
  return PyFloat_CheckExact(object.ptr()) || PyLong_Check(object.ptr()) ||
         PyObject_TypeCheck(object.ptr(),
                            reinterpret_cast<PyTypeObject *>(type));
}

nb::dlpack::dtype ckpy::getDLPackType(CKType type) {
  constexpr uint8_t codes[] = {2, 2, 2, 4, 11, 13, 10, 12, 6, 0,
                               1, 0, 0, 0, 0,  0,  1,  17, 14};
  return {codes[type], uint8_t(8 * ckTypeGetSize(type)), 1};
}

namespace {
/// DLPack's table of functions in C, as far as we need it. It is many times
/// faster than `__dlpack__`.
struct ExchangeApi {
  uint32_t major, minor;
  const void *older, *allocate, *toManaged, *fromManaged;
  int (*describe)(void *object, nb::dlpack::dltensor *tensor);
};

/// What we know of torch, once the program has imported it.
struct Torch {
  PyTypeObject *tensor = nullptr;
  PyObject *isNeg = nullptr;
  /// Null before PyTorch 2.10.
  const ExchangeApi *api = nullptr;
};
} // namespace

static const Torch *getTorch(nb::handle object) {
  static Torch torch;
  if (!torch.tensor) {
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (!module || !nb::hasattr(module, "Tensor"))
      return nullptr;
    nb::handle type = importForever("torch", "Tensor");
    nb::object capsule =
        nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
    const char *name = "dlpack_exchange_api";
    const auto *api = static_cast<const ExchangeApi *>(
        PyCapsule_IsValid(capsule.ptr(), name)
            ? PyCapsule_GetPointer(capsule.ptr(), name)
            : nullptr);
    torch = {reinterpret_cast<PyTypeObject *>(type.ptr()),
             nb::object(type.attr("is_neg")).release().ptr(),
             api && api->major == 1 && api->describe ? api : nullptr};
  }
  return PyObject_TypeCheck(object.ptr(), torch.tensor) ? &torch : nullptr;
}

Tensor::~Tensor() {
  if (buffer.obj)
    PyBuffer_Release(&buffer);
}

std::string Tensor::readBuffer(nb::handle object, bool isWritten) {
  // The format is not asked for, because NumPy has none for ml_dtypes' types.
  if (PyObject_GetBuffer(object.ptr(), &buffer,
                         PyBUF_STRIDES | (isWritten ? PyBUF_WRITABLE : 0))) {
    PyErr_Clear();
    return isWritten ? "must be writable" : "cannot be read";
  }
  static nb::handle name = PyUnicode_InternFromString("dtype");
  nb::object dtype = object.attr(name);
  // Comparing dtypes is slow, and nearly all are one of ours by identity.
  PyObject *dtypes = getDtypes().ptr();
  Py_ssize_t code = 0;
  while (code <= CKTypeI64 && PyTuple_GetItem(dtypes, code) != dtype.ptr())
    ++code;
  if (code > CKTypeI64)
    code = PySequence_Index(dtypes, dtype.ptr());
  if (code < 0) {
    PyErr_Clear();
    return std::string("has the unsupported type ") + nb::str(dtype).c_str();
  }

  value.type = CKType(code);
  value.rank = buffer.ndim;
  value.data = buffer.buf;
  for (int axis = 0; axis < std::min<int>(buffer.ndim, CKMaxRank); ++axis) {
    if (buffer.strides[axis] % buffer.itemsize && buffer.shape[axis] > 1)
      return "has a stride that is no multiple of its element size";
    value.shape[axis] = buffer.shape[axis];
    value.strides[axis] = buffer.strides[axis] / buffer.itemsize;
  }
  return {};
}

std::string Tensor::describe(const nb::dlpack::dltensor &tensor) {
  switch (tensor.device.device_type) {
  case nb::device::cpu::value:
  case nb::device::cuda_host::value:
  case nb::device::rocm_host::value:
    break;
  case nb::device::cuda::value:
  case nb::device::rocm::value:
    isCuda = tensor.device.device_type == nb::device::cuda::value;
    gpu = tensor.device.device_id;
    break;
  default:
    gpu = kOtherDevice;
  }
  int code = 0;
  // Frameworks differ on how 4-bit tensors lie in memory, so those come as ui8.
  while (code <= CKTypeF8E8M0FNU &&
         (ckrt::isHalfByte(CKType(code)) ||
          tensor.dtype != getDLPackType(CKType(code))))
    ++code;
  if (code > CKTypeF8E8M0FNU)
    return "has an unsupported element type";

  value.type = CKType(code);
  value.rank = tensor.ndim;
  value.data = static_cast<char *>(tensor.data) + tensor.byte_offset;
  std::copy_n(tensor.shape, std::min<int>(value.rank, CKMaxRank), value.shape);
  std::copy_n(tensor.strides, std::min<int>(value.rank, CKMaxRank),
              value.strides);
  return {};
}

/// The DLPack capsule of `object`, or else `object`. nanobind would ask for it
/// too, but could not park the thread, and would swallow a Ctrl-C.
static nb::object getCapsule(nb::handle object, bool isWritten) {
  static PyObject *function = nullptr;
  if (!function)
    function = importForever("ck_mlir._frameworks", "capsule_of").ptr();
  return callPython(function, object, isWritten);
}

std::string Tensor::readDLPack(nb::handle given, bool isWritten) {
  nb::object object = getCapsule(given, isWritten);
  nb::ndarray<> writable;
  if (isWritten && nb::try_cast(object, writable, /*convert=*/false))
    array = nb::ndarray<nb::ro>(writable);
  else if (isWritten || !nb::try_cast(object, array, /*convert=*/false) ||
           !array.is_valid())
    return isWritten ? "must be a writable tensor" : "must be a tensor";
  return describe({const_cast<void *>(array.data()),
                   {array.device_type(), array.device_id()},
                   int32_t(array.ndim()),
                   array.dtype(),
                   const_cast<int64_t *>(array.shape_ptr()),
                   const_cast<int64_t *>(array.stride_ptr()),
                   0});
}

std::string Tensor::read(nb::handle object, bool isWritten) {
  if (isMaskedArray(object))
    raise("ArgumentError", "a kernel would ignore the mask of a masked array; "
                           "use its filled() or compressed()");
  if (isArray(object))
    return readBuffer(object, isWritten);
  const Torch *torch = getTorch(object);
  if (!torch)
    return isNumber(object) && PyObject_CheckBuffer(object.ptr())
               ? readBuffer(object, isWritten)
               : readDLPack(object, isWritten);

  isNegated = nb::handle(torch->isNeg)(object).is(Py_True);
  if (nb::dlpack::dltensor tensor;
      torch->api && !torch->api->describe(object.ptr(), &tensor))
    return describe(tensor);
  PyErr_Clear();
  // `__dlpack__` takes no tensor that requires a gradient.
  return readDLPack(callPython(nb::object(object.attr("detach"))), isWritten);
}

bool Tensor::isAddressable() const {
  auto isNegative = [](int64_t stride) { return stride < 0; };
  return !isNegated && uintptr_t(value.data) % ckTypeGetSize(value.type) == 0 &&
         std::none_of(value.strides,
                      value.strides + std::min<int>(value.rank, CKMaxRank),
                      isNegative);
}

//===- Summary.cpp - What an operator call's kernel depends on ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Summary.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <unordered_set>

using namespace ckpy;

static std::string_view getText(nb::handle text) {
  Py_ssize_t size = 0;
  const char *data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!data)
    throw nb::python_error();
  return {data, size_t(size)};
}

static bool isSequence(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
}

void Key::addValue(nb::handle object, int depth) {
  constexpr int kMaxDepth = 32;
  PyObject *value = object.ptr();
  int overflows = 0;
  int64_t integer =
      PyLong_Check(value) ? PyLong_AsLongLongAndOverflow(value, &overflows) : 0;
  if (object.is_none()) {
    bytes += 'n';
  } else if (PyUnicode_CheckExact(value)) {
    std::string_view text = getText(object);
    bytes += 's';
    addBits(uint32_t(text.size()));
    bytes += text;
  } else if (PyLong_Check(value) && !overflows) {
    bytes += PyBool_Check(value) ? 'b' : 'i';
    addBits(integer);
  } else if (PyFloat_CheckExact(value)) {
    bytes += 'f';
    addBits(PyFloat_AsDouble(value));
  } else if (depth < kMaxDepth && (isSequence(object) || PyDict_Check(value))) {
    bytes += PyDict_Check(value) ? '{' : PyList_Check(value) ? '[' : '(';
    if (PyDict_Check(value)) {
      for (auto [name, entry] : nb::borrow<nb::dict>(object)) {
        addValue(name, depth + 1);
        addValue(entry, depth + 1);
      }
    } else {
      auto getItem = PyList_Check(value) ? PyList_GetItem : PyTuple_GetItem;
      for (Py_ssize_t i = 0; i < Py_SIZE(value); ++i)
        addValue(getItem(value, i), depth + 1);
    }
    bytes += ')';
  } else {
    bytes += 'o';
    objects.push_back(nb::borrow(object));
  }
}

void Key::addLayout(nb::handle object, const Tensor &tensor) {
  const CKValue &value = tensor.value;
  bytes += 't';
  // The type decides what results are. It is kept, so its address stays its
  // own.
  static auto &types = *new std::unordered_set<PyTypeObject *>;
  if (types.insert(Py_TYPE(object.ptr())).second)
    object.type().inc_ref();
  addBits(uintptr_t(Py_TYPE(object.ptr())));
  addBits(std::array<int32_t, 4>{value.type, value.rank, tensor.gpu,
                                 tensor.isCuda});
  for (int axis = 0; axis < std::min<int>(value.rank, CKMaxRank); ++axis)
    addBits(std::array{value.shape[axis], value.strides[axis]});
}

nb::object Key::get() const {
  nb::bytes head(bytes.data(), bytes.size());
  if (objects.empty())
    return std::move(head);
  auto tuple = nb::steal(PyTuple_New(objects.size() + 1));
  PyTuple_SetItem(tuple.ptr(), 0, head.release().ptr());
  for (size_t i = 0; i < objects.size(); ++i)
    PyTuple_SetItem(tuple.ptr(), i + 1, objects[i].inc_ref().ptr());
  return tuple;
}

static bool isSameView(const CKValue &lhs, const CKValue &rhs) {
  return lhs.data == rhs.data && lhs.type == rhs.type && lhs.rank == rhs.rank &&
         std::ranges::equal(lhs.shape, rhs.shape) &&
         std::ranges::equal(lhs.strides, rhs.strides);
}

void Summary::setOut(nb::handle object) {
  Tensor tensor;
  bool isUsable = tensor.read(object, /*isWritten=*/false).empty() &&
                  tensor.isAddressable();
  key.addBits(isUsable);
  if (!isUsable)
    return;
  key.addLayout(object, tensor);
  out = tensor.value;
}

bool Summary::addTensor(nb::handle object, bool isOperand) {
  auto tensor = std::make_unique<Tensor>();
  if (!tensor->read(object, /*isWritten=*/false).empty() ||
      !tensor->isAddressable())
    return false;
  key.addLayout(object, *tensor);
  // Slicing twice gives two objects for one view.
  bool isOut = !isOperand && out && isSameView(tensor->value, *out);
  key.addBits(isOut);
  if (isOut)
    shared.push_back(arguments.size() + shared.size() - !shared.empty());
  if (!isOut || shared.size() == 1)
    arguments.push_back({nb::borrow(object), std::move(tensor)});
  return true;
}

void Summary::addArgument(nb::handle object, bool isOperand) {
  if (!object || object.is_none()) {
    key.addBits('n');
  } else if (isNumber(object)) {
    // True is valid in fewer places than 1.
    key.addBits(PyBool_Check(object.ptr()) ? '!' : '#');
    arguments.push_back({nb::borrow(object), nullptr});
  } else if (!addTensor(object, isOperand)) {
    nb::object usable = callPython(normalize, object);
    if (isNumber(usable))
      addArgument(usable);
    else if (!addTensor(usable, isOperand))
      throw nb::value_error("a kernel cannot address this tensor");
  }
}

void Summary::addArguments(nb::handle list) {
  if (!list || !isSequence(list))
    return key.addValue(list ? list : nb::none());
  key.addBits('(');
  for (nb::handle object : list)
    addArgument(object);
  key.addBits(')');
}

void Summary::addRequant(nb::handle requant) {
  static PyObject *type = nullptr;
  if (!type)
    type = importForever("ck_mlir._epilogue", "Requant").ptr();
  if (!requant || !nb::isinstance(requant, type))
    return key.addValue(requant ? requant : nb::none());
  static const std::array<nb::handle, 5> fields = {
      PyUnicode_InternFromString("scale"),
      PyUnicode_InternFromString("zero_point"),
      PyUnicode_InternFromString("rounding"),
      PyUnicode_InternFromString("dtype"), PyUnicode_InternFromString("clamp")};
  key.addBits('q');
  for (nb::handle name : std::span(fields).first(2))
    addArgument(nb::getattr(requant, name));
  for (nb::handle name : std::span(fields).last(3))
    key.addValue(nb::getattr(requant, name));
}

Summary::Summary(nb::handle structure, nb::handle a, nb::handle b,
                 const nb::dict &options, nb::handle normalize)
    : normalize(normalize) {
  enum {
    ZeroPoints,
    ScaleA,
    ScaleB,
    Bias,
    Scale,
    Residual,
    Inputs,
    Requant,
    Out,
    Epilogue,
    Count
  };
  constexpr std::array<std::string_view, Count> names = {
      "zero_points", "scale_a",         "scale_b", "bias", "scale",
      "residual",    "epilogue_inputs", "requant", "out",  "epilogue"};
  std::array<nb::handle, Count> given;
  arguments.reserve(8);
  key.addValue(structure);
  for (auto [name, value] : options) {
    const auto *known = std::ranges::find(names, getText(name));
    if (known != names.end()) {
      given[known - names.begin()] = value;
    } else {
      key.addValue(name);
      key.addValue(value);
    }
  }

  key.addBits(';');
  if (given[Out] && !given[Out].is_none())
    setOut(given[Out]);
  addArgument(a, /*isOperand=*/true);
  addArgument(b, /*isOperand=*/true);
  addArguments(given[ZeroPoints]);
  for (int option : {ScaleA, ScaleB, Bias, Scale, Residual})
    addArgument(given[option]);
  addArguments(given[Inputs]);
  addRequant(given[Requant]);
}

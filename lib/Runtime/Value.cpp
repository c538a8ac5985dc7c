//===- Value.cpp - Types, and where a tensor lies -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Value.h"

#include <algorithm>
#include <bit>
#include <cstring>

using namespace ckrt;

static_assert(std::endian::native == std::endian::little,
              "scalars and code objects are copied byte for byte");

namespace {
enum class Kind { Float, Signed, Unsigned };
struct TypeInfo {
  const char *name;
  unsigned bits;
  Kind kind;
};
} // namespace

/// Indexed by CKType.
static constexpr TypeInfo types[] = {
    {"f64", 64, Kind::Float},       {"f32", 32, Kind::Float},
    {"f16", 16, Kind::Float},       {"bf16", 16, Kind::Float},
    {"f8E4M3FNUZ", 8, Kind::Float}, {"f8E5M2FNUZ", 8, Kind::Float},
    {"f8E4M3FN", 8, Kind::Float},   {"f8E5M2", 8, Kind::Float},
    {"i1", 1, Kind::Unsigned},      {"i8", 8, Kind::Signed},
    {"ui8", 8, Kind::Unsigned},     {"i16", 16, Kind::Signed},
    {"i32", 32, Kind::Signed},      {"i64", 64, Kind::Signed},
    {"index", 64, Kind::Signed},    {"i4", 4, Kind::Signed},
    {"ui4", 4, Kind::Unsigned},     {"f4E2M1FN", 4, Kind::Float},
    {"f8E8M0FNU", 8, Kind::Float},
};

static const TypeInfo &getInfo(CKType type) {
  static constexpr TypeInfo unknown = {"<unknown type>", 0, Kind::Unsigned};
  return size_t(type) < std::size(types) ? types[type] : unknown;
}

size_t ckTypeGetSize(CKType type) { return (getInfo(type).bits + 7) / 8; }
const char *ckrt::getTypeName(CKType type) { return getInfo(type).name; }
bool ckrt::isFloat(CKType type) { return getInfo(type).kind == Kind::Float; }
unsigned ckrt::getBitWidth(CKType type) { return getInfo(type).bits; }

std::optional<CKType> ckrt::parseType(std::string_view name) {
  for (const TypeInfo &info : types)
    if (name == info.name)
      return CKType(&info - types);
  return std::nullopt;
}

CKValue ckTensor(CKType type, int32_t rank, const int64_t *shape, void *data) {
  CKValue tensor = {type, rank, data, 0, {}, {}};
  // A call with this value is refused, which is where the error belongs.
  if (rank < 0 || rank > CKMaxRank || (rank && !shape)) {
    tensor.rank = rank > CKMaxRank ? rank : INT32_MIN;
    return tensor;
  }
  std::copy_n(shape, rank, tensor.shape);
  std::fill_n(tensor.strides, rank, dynamic);
  completeStrides(tensor);
  return tensor;
}

CKValue ckScalar(CKType type, const void *value) {
  CKValue scalar = {type, value ? CKScalarRank : INT32_MIN, nullptr, 0, {}, {}};
  if (value)
    std::memcpy(&scalar.bits, value, ckTypeGetSize(type));
  return scalar;
}

bool ckrt::isEmpty(const CKValue &tensor) {
  return std::ranges::count(getShape(tensor), 0) != 0;
}

uint64_t ckrt::getBits(const CKValue &scalar) {
  return scalar.bits & (UINT64_MAX >> (64 - getInfo(scalar.type).bits));
}

int64_t ckrt::getInteger(const CKValue &scalar) {
  const TypeInfo &info = getInfo(scalar.type);
  unsigned shift = info.kind == Kind::Signed ? 64 - info.bits : 0;
  return int64_t(getBits(scalar) << shift) >> shift;
}

Text ckrt::describe(const CKValue &value, bool signature) {
  Text text;
  if (isScalar(value))
    return text << getTypeName(value.type);
  (text << "tensor<").list(getShape(value), "x", signature);
  return text << (value.rank ? "x" : "") << getTypeName(value.type) << ">";
}

bool ckrt::completeStrides(CKValue &tensor) {
  int64_t next = 1;
  bool overflow = false;
  auto stepOver = [&](int axis) {
    int64_t end;
    overflow |= __builtin_mul_overflow(
        tensor.strides[axis], std::max<int64_t>(tensor.shape[axis], 1), &end);
    next = std::max(next, end);
  };
  for (int axis = 0; axis < tensor.rank; ++axis)
    if (tensor.strides[axis] != dynamic)
      stepOver(axis);
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    if (tensor.strides[axis] != dynamic)
      continue;
    tensor.strides[axis] = next;
    stepOver(axis);
  }
  return !overflow;
}

std::optional<int64_t> ckrt::getElementSpan(const CKValue &tensor) {
  if (isEmpty(tensor))
    return 0;
  int64_t span = 1;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    int64_t reach;
    if (__builtin_mul_overflow(tensor.shape[axis] - 1, tensor.strides[axis],
                               &reach) ||
        __builtin_add_overflow(span, reach, &span))
      return std::nullopt;
  }
  return span;
}

std::optional<int64_t> ckrt::getSpan(const CKValue &tensor) {
  std::optional<int64_t> span = getElementSpan(tensor);
  if (!span ||
      __builtin_mul_overflow(*span, ckTypeGetSize(tensor.type), &*span))
    return std::nullopt;
  return isHalfByte(tensor.type) ? *span - *span / 2 : *span;
}

void ckrt::packHalfBytes(std::span<const char> elements, char *bytes) {
  for (size_t i = 0; i < elements.size(); i += 2)
    bytes[i / 2] = (elements[i] & 0xF) |
                   (i + 1 < elements.size() ? (elements[i + 1] & 0xF) << 4 : 0);
}

bool ckrt::mayOverlapItself(const CKValue &tensor) {
  if (isEmpty(tensor))
    return false;
  // Each axis must step beyond all that the finer axes reach together.
  for (int axis = 0; axis < tensor.rank; ++axis) {
    int64_t reach = 0;
    for (int finer = 0; finer < tensor.rank; ++finer)
      if (finer != axis && tensor.strides[finer] <= tensor.strides[axis])
        reach += (tensor.shape[finer] - 1) * tensor.strides[finer];
    if (tensor.shape[axis] > 1 && tensor.strides[axis] <= reach)
      return true;
  }
  return false;
}

/// Seen in rows of `pitch` bytes, how many bytes of a row the tensor covers.
static uint64_t getWidth(const CKValue &tensor, uint64_t pitch) {
  uint64_t size = ckTypeGetSize(tensor.type);
  uint64_t width = size;
  for (int axis = 0; axis < tensor.rank; ++axis)
    width += (tensor.shape[axis] - 1) * (tensor.strides[axis] * size % pitch);
  return width;
}

bool ckrt::mayOverlap(const CKValue &lhs, const CKValue &rhs) {
  if (isScalar(lhs) || isScalar(rhs) || isEmpty(lhs) || isEmpty(rhs))
    return false;
  if (uintptr_t(lhs.data) > uintptr_t(rhs.data))
    return mayOverlap(rhs, lhs);
  uint64_t distance = uintptr_t(rhs.data) - uintptr_t(lhs.data);
  if (distance >= uint64_t(*getSpan(lhs)))
    return false;
  if (isHalfByte(lhs.type) || isHalfByte(rhs.type))
    return true;

  // Slices of one larger tensor are apart if they take different columns of it.
  for (int axis = 0; axis < lhs.rank; ++axis) {
    uint64_t pitch = lhs.strides[axis] * ckTypeGetSize(lhs.type);
    if (lhs.shape[axis] > 1 && pitch &&
        distance % pitch >= getWidth(lhs, pitch) &&
        distance % pitch + getWidth(rhs, pitch) <= pitch)
      return false;
  }
  return true;
}

bool ckrt::coincide(const CKValue &lhs, const CKValue &rhs) {
  if (lhs.data != rhs.data ||
      ckTypeGetSize(lhs.type) != ckTypeGetSize(rhs.type) ||
      !std::ranges::equal(getShape(lhs), getShape(rhs)))
    return false;
  for (int axis = 0; axis < lhs.rank; ++axis)
    if (lhs.shape[axis] > 1 && lhs.strides[axis] != rhs.strides[axis])
      return false;
  return true;
}

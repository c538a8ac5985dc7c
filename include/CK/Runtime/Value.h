//===- Value.h - Types, and where a tensor lies -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_RUNTIME_VALUE_H
#define CK_RUNTIME_VALUE_H

#include "CK-c/Runtime.h"
#include "CK/Runtime/Error.h"

#include <optional>
#include <span>
#include <string_view>

namespace ckrt {

/// An extent or a stride of a signature that the caller chooses.
constexpr int64_t dynamic = -1;

/// As MLIR spells it.
const char *getTypeName(CKType type);
std::optional<CKType> parseType(std::string_view name);
bool isFloat(CKType type);
unsigned getBitWidth(CKType type);
/// Whether a device holds two elements in a byte.
inline bool isHalfByte(CKType type) { return getBitWidth(type) == 4; }

inline bool isScalar(const CKValue &value) {
  return value.rank == CKScalarRank;
}
inline std::span<const int64_t> getShape(const CKValue &value) {
  return {value.shape, isScalar(value) ? 0 : size_t(value.rank)};
}
inline std::span<const int64_t> getStrides(const CKValue &value) {
  return {value.strides, getShape(value).size()};
}
bool isEmpty(const CKValue &tensor);

/// The scalar's bits, padded with zeros.
uint64_t getBits(const CKValue &scalar);
/// The value of an integer scalar.
int64_t getInteger(const CKValue &scalar);

/// Writes `f32` or `tensor<?x8xf32>`. Only a `signature` has `?`.
Text describe(const CKValue &value, bool signature = false);

/// Replaces each dynamic stride by the smallest that steps over the fixed ones
/// and over the axes after it. Returns false on overflow.
bool completeStrides(CKValue &tensor);

/// The bytes from a tensor's first element to the end of its last, or nothing
/// on overflow. The functions below need that to exist, and strides that are
/// not negative.
std::optional<int64_t> getSpan(const CKValue &tensor);
/// The same in elements.
std::optional<int64_t> getElementSpan(const CKValue &tensor);

/// Takes the low half of each of `elements`, and writes two to each of `bytes`.
void packHalfBytes(std::span<const char> elements, char *bytes);

/// These two may answer yes for tensors whose axes interleave in unusual ways.
bool mayOverlapItself(const CKValue &tensor);
bool mayOverlap(const CKValue &lhs, const CKValue &rhs);

/// Whether each element of one tensor is the same element of the other.
bool coincide(const CKValue &lhs, const CKValue &rhs);

} // namespace ckrt

#endif // CK_RUNTIME_VALUE_H

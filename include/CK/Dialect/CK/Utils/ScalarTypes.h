//===- ScalarTypes.h - Element types and their casts ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_UTILS_SCALARTYPES_H
#define CK_DIALECT_CK_UTILS_SCALARTYPES_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::ck {

/// Whether a tensor may have elements of `type`.
bool isSupportedElementType(Type type);

/// Whether `type` is one that kernels read but never write: i4, ui4 and
/// f4E2M1FN, which lie two to a byte, and f8E8M0FNU.
bool isStorageOnly(Type type);

/// The type that `arith` ops see for an element of `type`: i8 for ui8.
Type getSignlessType(Type type);

inline bool isFloat8(Type type) {
  return type.isFloat(8) && !isa<Float8E8M0FNUType>(type);
}

/// The range of an integer type, where signless means signed.
std::pair<int64_t, int64_t> getIntegerRange(Type type);

/// Whether every value of `from` is a value of `to`.
bool isExactlyConvertible(Type from, Type to);

/// A scalar constant of an integer or a float type.
Value createInteger(ImplicitLocOpBuilder &b, Type type, int64_t value);
Value createFloat(ImplicitLocOpBuilder &b, Type type, double value);

/// Converts `value`, an element of type `from`, to an element of type `to`, as
/// the ck ops do: floats round to nearest even, 8-bit floats saturate and
/// integers wrap. A tf32 is held in an f32, and truncated. Floats do not
/// convert to integers.
Value convertElement(ImplicitLocOpBuilder &b, Value value, Type from, Type to);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_UTILS_SCALARTYPES_H

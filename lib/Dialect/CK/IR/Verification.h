//===- Verification.h - Rules that several ck ops share ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_CK_IR_VERIFICATION_H
#define CK_LIB_DIALECT_CK_IR_VERIFICATION_H

#include "CK/Dialect/CK/IR/CK.h"

namespace mlir::ck {

/// The shape of a tensor, or no extents for a scalar.
ArrayRef<int64_t> getShapeOrEmpty(Type type);

/// Parses `layout` and checks it against `types`, the operands' and then the
/// result's: a term each, and a letter per axis.
FailureOr<Notation> verifyNotation(Operation *op, StringRef layout,
                                   TypeRange types);

/// Checks that each term has a letter per axis of its type.
LogicalResult verifyRanks(Operation *op, ArrayRef<std::string> terms,
                          TypeRange types);

/// Checks that the static extents that share a letter are equal, for all
/// letters but the `exempt` ones.
LogicalResult verifyExtents(Operation *op, const Notation &notation,
                            TypeRange types, StringRef exempt = "");
LogicalResult verifyExtents(Operation *op, ArrayRef<std::string> terms,
                            TypeRange types, StringRef exempt = "");

/// Checks that `body` is scalar code from the elements of `inputs` to those of
/// `results`.
LogicalResult verifyScalarBody(Operation *op, TypeRange inputs,
                               TypeRange results, Block &body);

/// Checks a map, or an epilogue, from operands to a result of `types`.
LogicalResult verifyMap(Operation *op, StringRef layout, TypeRange types,
                        Block &body);

} // namespace mlir::ck

#endif // CK_LIB_DIALECT_CK_IR_VERIFICATION_H

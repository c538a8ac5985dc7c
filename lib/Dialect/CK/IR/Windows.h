//===- Windows.h - The clauses of sliding windows ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_CK_IR_WINDOWS_H
#define CK_LIB_DIALECT_CK_IR_WINDOWS_H

#include "CK/Dialect/CK/IR/Reductions.h"

namespace mlir::ck {

/// The entries of a clause, where `values` stand for the dynamic `numbers`.
SmallVector<OpFoldResult, 3> mixClause(std::optional<ArrayRef<int64_t>> numbers,
                                       ValueRange values, MLIRContext *context);

/// The clauses of `op` as written: those left out are empty.
template <typename OpTy>
ConvGeometry getConvClauses(OpTy op) {
  MLIRContext *context = op.getContext();
  return {mixClause(op.getStaticStrides(), op.getStrides(), context),
          mixClause(op.getStaticDilations(), op.getDilations(), context),
          mixClause(op.getStaticPadBegin(), op.getPadBegin(), context),
          mixClause(op.getStaticPadEnd(), op.getPadEnd(), context),
          mixClause(op.getStaticSizes(), op.getSizes(), context)};
}

/// `clauses` with the defaults of all but `sizes`, for `rank` spatial axes.
ConvGeometry fillDefaults(ConvGeometry clauses, size_t rank,
                          MLIRContext *context);

/// Checks the lengths and the signs of the clauses that are written.
LogicalResult verifyClauses(Operation *op, const ConvGeometry &clauses,
                            size_t rank, ArrayRef<OpFoldResult> window = {});

/// Checks the result's `extent` along a spatial axis against `sizes`, and
/// updates it. `isImplied` says that the operands determine it.
LogicalResult verifyResultExtent(Operation *op, const ConvGeometry &geometry,
                                 unsigned axis, char letter, bool isImplied,
                                 int64_t &extent);

/// Checks that `output` windows of `taps`, called `noun`, fit `input`.
LogicalResult verifyWindowCount(Operation *op, const ConvGeometry &geometry,
                                unsigned axis, char letter, StringRef noun,
                                int64_t input, int64_t taps, int64_t output);

/// The value of a clause's entry, unless it is an SSA value: one that folds
/// later must not turn a valid op into an invalid one.
std::optional<int64_t> getLiteral(OpFoldResult entry);

/// Parses the `layout` of a reduction, with a term per input and per result.
LogicalResult verifyTerms(Operation *op, StringRef layout, TypeRange inputs);

/// Checks the letters, the extents and the clauses of a reduction.
LogicalResult verifyReduction(Operation *op, const ReductionLetters &letters,
                              TypeRange inputs,
                              ArrayRef<OpFoldResult> window = {},
                              const ConvGeometry &clauses = {});

} // namespace mlir::ck

#endif // CK_LIB_DIALECT_CK_IR_WINDOWS_H

//===- Fusion.h - The parts of ck-fuse-epilogues ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_CK_TRANSFORMS_FUSION_H
#define CK_LIB_DIALECT_CK_TRANSFORMS_FUSION_H

#include "CK/Dialect/CK/IR/Reductions.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::ck {

/// Collects the scalar code of several ops in one block, with one argument for
/// each distinct pair of operand and term.
class FusedBody {
public:
  explicit FusedBody(Block *block, RewriterBase &rewriter)
      : block(block), rewriter(rewriter) {}

  /// The element of `input` that `term` selects.
  Value getElement(Value input, StringRef term, Type type);

  /// Copies `body` for the given arguments, and returns what it yields. The
  /// letters `from` of its indices, if any are given, become `to`.
  SmallVector<Value> append(Block &body, ValueRange arguments,
                            StringRef from = "", StringRef to = "");

  /// Copies the body of `map`, whose result's letters become `letters`.
  /// `getFused` gives the element of an operand that is computed here, or null.
  Value append(MapOp map, StringRef letters,
               function_ref<Value(Value, StringRef)> getFused = {});

  SmallVector<Value> inputs;
  SmallVector<std::string, 4> terms;

private:
  Block *block;
  RewriterBase &rewriter;
};

/// Whether each extent that is static in `from`, with axes `fromTerm`, is the
/// same in `to`. Otherwise only `from` states it, and must stay to be checked.
bool keepsExtents(Value from, StringRef fromTerm, Value to, StringRef toTerm);

/// Whether `map` returns its one operand with the axes in some order.
bool isPermutation(MapOp map);

/// The GEMM that leads to `value` by way of maps and expansions, or null.
GemmOp findGemmBefore(Value value);

/// Computes maps of constants, and their slices and concatenations.
void populateFoldConstantPatterns(RewritePatternSet &patterns);

/// Merges each map with those that make its operands for it alone.
void populateFuseMapPatterns(RewritePatternSet &patterns);

/// Moves slices and expansions of a result to the operands of the op that
/// makes it, where that saves work or a launch.
void populateHoistViewPatterns(RewritePatternSet &patterns);

/// Finds concatenations, and moves the ops that read them before them.
void populateConcatPatterns(RewritePatternSet &patterns);
/// Makes one op of maps that are concatenated.
void populateMergePartPatterns(RewritePatternSet &patterns);

/// Moves a reshape or a cast of a product's or a reduction's result below the
/// map that reads it, by reshaping the map's other operands instead.
void populateSinkReshapePatterns(RewritePatternSet &patterns);

/// Lets a gemm read a map through a `tensor.collapse_shape`, by splitting the
/// gemm's letters instead.
void populateSplitLetterPatterns(RewritePatternSet &patterns);

/// Makes the transposes around an attention part of its layout, and a narrowing
/// after it its type.
void populateAttentionLayoutPatterns(RewritePatternSet &patterns);

/// Turns a plain attention with long heads into GEMMs around a softmax.
void populateUnfuseAttentionPatterns(RewritePatternSet &patterns);

/// Merges reductions with the maps around them, and with each other.
void populateFuseReductionPatterns(RewritePatternSet &patterns);

} // namespace mlir::ck

#endif // CK_LIB_DIALECT_CK_TRANSFORMS_FUSION_H

//===- Nest.h - linalg.generic over letters ---------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOLINALG_NEST_H
#define CK_LIB_CONVERSION_CKTOLINALG_NEST_H

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::ck::lowering {

/// A tensor with its term, or a scalar.
using Operand = AttentionClauses::Input;
using Values = SmallVector<Value>;

/// Writes loop nests whose loops are letters. All share the letters' extents.
class Nest {
public:
  explicit Nest(Operation *op) : b(op->getLoc(), op), op(op) {}

  void bind(const Operand &operand);
  void bindResults(ArrayRef<std::string> terms);
  Int getExtent(char letter) { return Int::of(b, extents.at(letter)); }

  /// A tensor along `term`, with `scalar` everywhere or else without values.
  Operand fill(StringRef term, Value scalar);
  Operand makeEmpty(StringRef term, Type type);

  /// Takes the elements of the inputs and then of the outputs, without signs.
  using Body = function_ref<Values(ValueRange)>;
  /// Loops over the letters of all operands and `further`. Those that the
  /// outputs lack are reductions.
  SmallVector<Operand> run(ArrayRef<Operand> inputs, ArrayRef<Operand> outputs,
                           Body body, StringRef further = "");
  /// Computes each element of a new tensor.
  Operand map(ArrayRef<Operand> inputs, StringRef term, Type type,
              function_ref<Value(ValueRange)> body);
  /// Combines `body` along the letters that `term` lacks.
  Operand fold(FoldKind kind, ArrayRef<Operand> inputs, StringRef term,
               Type type, function_ref<Value(ValueRange)> body,
               StringRef further = "");

  /// These are for a body.
  Int getIndex(char letter);
  /// The element of `tensor` at `position`, or zero bits where that is outside
  /// it or not `isWanted`.
  Value read(const Operand &tensor, function_ref<Int(char)> position,
             Int isWanted = 1);
  /// `value`, or else what leaves a fold of that kind as it is.
  Value keepIf(Int condition, Value value, FoldKind kind = FoldKind::Sum);
  /// Copies the ops of `code`, and gives what it yields. `position` gives its
  /// indices.
  Values inlineCode(Block &code, ValueRange arguments, IRMapping &mapping,
                    function_ref<Int(StringRef)> position = {});
  Value getNeutral(FoldKind kind, Type type);
  Value combine(FoldKind kind, Value lhs, Value rhs);
  /// Whether `x` comes before `y` in falling order, where NaN is the greatest.
  Int isGreater(Value x, Value y);

  ImplicitLocOpBuilder b;
  llvm::SmallDenseMap<char, OpFoldResult, 8> extents;
  /// For a letter that is no loop: the letters and factors whose sum it is.
  llvm::SmallDenseMap<char, std::array<std::pair<char, int64_t>, 2>> windows;

private:
  Operation *op;
  /// Those of the nest whose body is being written.
  std::string loops;
};

/// The operands that `layout` has terms for.
SmallVector<Operand> getOperands(ArrayRef<std::string> terms,
                                 ValueRange values);

/// These give what replaces the results of an op.
Values lower(Nest &nest, MapOp op);
Values lower(Nest &nest, ReduceOp op);
Values lower(Nest &nest, ProductOpInterface op);
Values lower(Nest &nest, const AttentionClauses &op);
Values lower(Nest &nest, GatherOp op);
Values lower(Nest &nest, ScatterOp op);
Values lower(Nest &nest, ScanOp op);
Values lower(Nest &nest, TopKOp op);
Values lower(Nest &nest, GroupOp op);

} // namespace mlir::ck::lowering

#endif // CK_LIB_CONVERSION_CKTOLINALG_NEST_H

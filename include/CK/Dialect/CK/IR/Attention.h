//===- Attention.h - Attention and its gradient -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_ATTENTION_H
#define CK_DIALECT_CK_IR_ATTENTION_H

#include "CK/Dialect/CK/IR/CK.h"

#define GET_OP_CLASSES
#include "CK/Dialect/CK/IR/Attention.h.inc"

namespace mlir::ck {

/// The letters of an attention by what they count. One that it lacks is 0.
struct AttentionLetters {
  /// In all four terms, and in the query and the result alone. Neither has the
  /// letter of the sequences, nor that of the queries' positions.
  std::string batch, groups;
  char query = 0, key = 0, head = 0, value = 0, sequence = 0, page = 0;

  /// Those along which scores differ, with the queries' and the keys' last.
  std::string getScores() const;
};

/// The operands and clauses of a `ck.attention` or a `ck.attention_bwd` whose
/// layout can be parsed.
struct AttentionClauses {
  explicit AttentionClauses(Operation *op);

  /// A tensor with its term, or a scalar. The value may be null.
  struct Input {
    Value value;
    std::string term;
  };
  /// Scalar code, or a null body. The score's takes the score before `inputs`.
  struct Code {
    Block *body = nullptr;
    SmallVector<Input, 2> inputs;
  };
  /// Where each sequence's queries, or keys, are. Both may be null.
  struct Ranges {
    Value offsets, lengths;
  };

  /// The term of the log-sum-exp.
  std::string getRowTerm() const;
  /// The bias, the sink, and the inputs of all code.
  SmallVector<Input> getOtherInputs() const;
  /// Of the queries' and the keys' letters, those that count positions in a
  /// sequence in other inputs, and so may have any extent there.
  std::string getUnmatchedLetters() const;

  Operation *op;
  AttentionLetters letters;
  Input query, key, value, bias, sink, pages;
  /// The term of the result.
  std::string result;
  Value scale;
  bool isCausal, isBottomRight;
  /// Empty, or how far a query sees to the left and to the right.
  SmallVector<OpFoldResult, 2> window;
  Ranges queries, keys;
  Code score, mask, dropout;
  ScheduleAttr schedule;
};

/// Whether `value`, in scalar code, depends on `source`.
bool dependsOn(Value value, Value source);

/// Emits the derivative of what `body` yields for its first argument, or
/// returns null if that is zero. `get` gives the copy of a value of `body`, and
/// `b` stands after those copies.
Value differentiate(ImplicitLocOpBuilder &b, Block &body,
                    function_ref<Value(Value)> get);
/// The first op of `body` that `differentiate` would need a rule for and has
/// none, or null.
Operation *findUndifferentiable(Block &body);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_IR_ATTENTION_H

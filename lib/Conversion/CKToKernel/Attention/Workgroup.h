//===- Workgroup.h - What attention's kernels share -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_ATTENTION_WORKGROUP_H
#define CK_LIB_CONVERSION_CKTOKERNEL_ATTENTION_WORKGROUP_H

#include "Problem.h"

namespace mlir::ck::attention {

/// Where a sequence's queries, or keys, are along their axis.
struct Sequence {
  Int offset, length;
  /// Its results reach up to here. Those past its length are zeros.
  Int end;
};

/// A tile of the queries, or of the keys, of one sequence.
struct Span {
  /// Its first and its last position. It has none if the last is less.
  Int first, last;
  /// The position of each of its rows, which may lie outside the sequence.
  Index positions;
};

/// A kernel whose workgroups each take a tile of one sequence's queries or
/// keys, and walk along the others.
class Workgroup : public TileProgram {
public:
  explicit Workgroup(const Problem &problem)
      : TileProgram(problem.b), problem(problem), clauses(problem.clauses),
        letters(problem.letters) {}

  /// Makes a grid with a workgroup for each value of the `outer` letters, and
  /// for each tile of `size` along `axis`. Each position has a row for all
  /// values of the `packed` letters. `buildTile` takes the tile, and where its
  /// results go.
  void forEachTile(StringRef outer, const SequenceAxis &axis, tile::Extent size,
                   StringRef packed,
                   function_ref<void(const Span &, const Place &)> buildTile);
  /// Gives the letters of `term` the digits of `number`, in `place`.
  void setDigits(StringRef term, Int number);

  /// The keys that any query of `span` sees, or the queries that see any key.
  std::pair<Int, Int> getSeenKeys(const Span &span);
  std::pair<Int, Int> getSeeingQueries(const Span &span);
  /// The tile of `size` positions from `first` on, along `side` of the scores.
  Span getSpan(Int first, tile::Extent size, int side);

  /// Where `size` queries or keys from position `first` on are in memory. Loads
  /// there give zeros for queries past the sequence, and for keys that no query
  /// sees, unless they are before `first`.
  Place locateQueries(Int first, tile::Extent size);
  Place locateKeys(Int first, tile::Extent size, bool mayStartEarly = false);
  /// Part `part` of the heads of `rows`.
  Place locateHead(const Place &rows, char letter, int width, Int part);
  /// The same as an operand of an MMA.
  Value loadHead(const Tensor &tensor, const Place &rows, char letter,
                 int width, Int part = 0);
  /// Returns a function that multiplies the rows of `kept` by those of `other`
  /// at some place. A whole head of `kept` is loaded only once, and now. Both
  /// functions can hand out the tile that they load whole.
  std::function<Value(const Place &, Value *)>
  prepareProduct(const Tensor &kept, const Place &rows, const Tensor &other,
                 char letter, HeadParts head, Value *whole = nullptr);

  /// Where inputs have the scores of these queries and keys.
  Place locateScores(const Span &queries, const Span &keys, tile::Shape shape);
  /// The score of each product, with its `slope` if that is wanted. The slope
  /// is null if it is the scale.
  Value getScores(Value products, const Place &scores, Value *slope = nullptr);
  /// These give null if the op has no such code.
  Value getMask(const Place &scores) { return run(clauses.mask, scores); }
  Value getDropout(const Place &scores) { return run(clauses.dropout, scores); }
  /// Whether each row of `span` is a query of the sequence, or null if all that
  /// have results are.
  Value isInSequence(const Span &span);
  /// The scores that neither a length nor the window's right end hides. Queries
  /// past the end count as hidden if they are columns.
  Value isBeforeEnd(const Place &scores);
  /// Those that its left end does not hide, or null for all.
  Value isAfterStart(const Place &scores);
  /// Puts `filler` where either hides, in the few tiles that they cross. If
  /// `scales`, it first multiplies by `factor`.
  Value hide(Value tile, const Span &queries, const Span &keys, double filler,
             Int scales = 0, Value factor = {});
  /// Rounds to the type of the weights.
  Value roundWeights(Value weights);
  Value getScale();

  const Problem &problem;
  const AttentionClauses &clauses;
  const AttentionLetters &letters;
  /// The letters that have one value, or one for each row.
  Place place;
  Sequence queries, keys;

private:
  /// Adds the grid's axes. Returns the number of the tile's first row, and
  /// whether there is such a workgroup.
  std::pair<Int, Int> addAxes(StringRef outer, const SequenceAxis &axis,
                              tile::Extent size, Int rows);
  Int loadEntry(const Tensor &list, Int sequence, Int most);
  Sequence loadRange(const SequenceAxis &axis, Int sequence);
  /// The first tile of a packed sequence, with `rows` for each position.
  Int getFirstTile(const SequenceAxis &axis, Int sequence, Int size, Int rows);
  Int findSequence(const SequenceAxis &axis, Int number, Int size, Int rows);
  void setWindow();
  Value run(const AttentionClauses::Code &code, const Place &scores,
            Value score = {}, Value *slope = nullptr);

  /// What is added to a query's position to align it with the keys, and how far
  /// it then sees to the left and to the right.
  Int shift;
  std::optional<Int> left, right;
};

} // namespace mlir::ck::attention

#endif // CK_LIB_CONVERSION_CKTOKERNEL_ATTENTION_WORKGROUP_H

//===- Attention.h - Attention, with bounds ---------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// All is computed in f64, with a bound on how far a kernel may be from it.
// docs/numerics.md explains the terms.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_ATTENTION_H
#define CK_LIB_REFERENCE_ATTENTION_H

#include "CK/Dialect/CK/IR/Attention.h"
#include "Product.h"

namespace mlir::ck {

/// What the results of a `ck.attention` or a `ck.attention_bwd` share.
class Attention {
public:
  /// The last place of f32.
  static constexpr double kUnit = 0x1p-23;

  /// A number, and how far a kernel's may be from it.
  struct Estimate {
    static Estimate of(const Interval &x);
    Interval getInterval(const FloatFormat &format) const;
    double getReach() const { return std::abs(middle) + radius; }
    bool isFinite() const { return std::isfinite(getReach()); }
    /// After a rounding by this share of its magnitude.
    Estimate widen(double share) const {
      return {middle, radius + share * getReach()};
    }
    /// After a denormal may have become 0.
    Estimate flush(const FloatFormat &format) const;

    Estimate operator+(const Estimate &other) const {
      return {middle + other.middle, radius + other.radius};
    }
    Estimate operator-() const { return {-middle, radius}; }
    Estimate operator*(const Estimate &other) const {
      return {middle * other.middle,
              radius * other.getReach() + std::abs(middle) * other.radius};
    }

    double middle = 0, radius = 0;
  };

  /// An index for each letter. The queries' and the keys' are positions in
  /// their sequence.
  using Point = std::array<int64_t, 128>;

  /// All elements of a tensor.
  struct Operand {
    Operand() = default;
    Operand(const Tensor &tensor, StringRef term);
    /// Outside the tensor, 0.
    Estimate get(const Point &point) const;

    /// The ends of each interval, which are smaller to keep.
    std::vector<std::array<float, 2>> elements;
    std::string term;
    Shape shape;
  };

  /// What one query makes of one key. Of a hidden key, the score is -infinity.
  struct Pair {
    Estimate score = {-INFINITY}, slope = {}, dropout = {1};
  };

  /// Null after an error.
  static std::shared_ptr<Attention>
  create(Operation *op, function_ref<const Tensor &(Value)> getTensor,
         function_ref<int64_t(OpFoldResult)> getInteger);
  explicit Attention(Operation *op)
      : clauses(op), letters(clauses.letters), extents(op) {}

  /// The point of an element of a tensor in memory with these axes.
  static Point getPoint(int64_t position, StringRef term,
                        ArrayRef<int64_t> shape);
  /// Turns the index of `letter` into a sequence and a position. Returns
  /// whether it lies in one.
  bool findSequence(Point &point, char letter) const;
  /// Whether its sequence has the query at `point`.
  bool hasQuery(const Point &point) const {
    return point[letters.query] < queries[point[letters.sequence]].length;
  }
  /// Where a query, or a key, is in memory.
  Point locateQuery(Point point) const;
  Point locateKey(Point point) const;
  /// Calls `visit` for each key of the query at `point`, or for each query of
  /// the key there, that may have an effect.
  using Visitor = function_ref<void(const Point &, const Pair &)>;
  void forEachKey(Point point, Visitor visit) const;
  void forEachQuery(Point point, Visitor visit) const;
  /// The sum of products along `letter`.
  Estimate multiply(const Operand &lhs, Point at, const Operand &rhs,
                    Point other, char letter) const;

  const AttentionClauses clauses;
  const AttentionLetters &letters;
  Extents extents;
  Operand query, key, value, sink;
  Estimate scale;
  /// That of the weights.
  const FloatFormat *format = nullptr;
  int64_t numKeys = 0;
  /// Whether a hidden key may matter, as a kernel multiplies by its zero
  /// weight.
  bool hasNonFinite = false;
  /// False if packed sequences overlap.
  bool isDefined = true;

private:
  struct Range {
    int64_t offset, length;
  };
  struct Code {
    ScalarCode code;
    SmallVector<std::pair<const Tensor *, std::string>> inputs;
    /// Those of its `ck.index` ops.
    std::string letters;
  };

  LogicalResult bind(function_ref<const Tensor &(Value)> getTensor);
  std::vector<Range> getRanges(AttentionClauses::Ranges lists, bool isPacked,
                               int64_t extent,
                               function_ref<const Tensor &(Value)> getTensor);
  LogicalResult addCode(std::optional<Code> &code,
                        const AttentionClauses::Code &source, Value result,
                        function_ref<const Tensor &(Value)> getTensor);
  Interval run(const Code &code, const Point &point,
               ArrayRef<Interval> score = {}) const;
  int64_t getAlignedQuery(const Point &point) const;
  /// None if the mask may go either way.
  std::optional<bool> isVisible(const Point &point) const;
  void forEachPosition(Point point, StringRef walked,
                       function_ref<void(const Point &)> visit) const;
  void visitPair(const Point &point, Visitor visit) const;

  Operand bias;
  std::vector<Range> queries, keys;
  std::vector<int64_t> pages;
  int64_t pagesPerSequence = 0;
  std::array<int64_t, 2> window = {-1, -1};
  std::optional<Code> score, slope, mask, dropout;
};

/// These give result `number` of the op.
FailureOr<std::unique_ptr<Tensor>>
createAttentionTensor(const std::shared_ptr<Attention> &attention,
                      unsigned number);
FailureOr<std::unique_ptr<Tensor>>
createAttentionGradient(const std::shared_ptr<Attention> &attention,
                        unsigned number,
                        function_ref<const Tensor &(Value)> getTensor);

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_ATTENTION_H

//===- AttentionResults.cpp - The softmax and its gradients ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Attention.h"

#include "CK/Reference/Reference.h"

using namespace mlir;
using namespace mlir::ck;
using Estimate = Attention::Estimate;
using Pair = Attention::Pair;
using Point = Attention::Point;

static constexpr double kUnit = Attention::kUnit;

namespace {
/// A result whose elements are sums over the rows of an operand. Those that
/// differ only along `letter` share their weights.
class WeightedSums : public Tensor {
public:
  WeightedSums(std::shared_ptr<Attention> shared, Value result, StringRef term,
               ArrayRef<int64_t> shape, char letter)
      : Tensor(shape), attention(std::move(shared)),
        letters(attention->letters), term(term), letter(letter),
        format(FloatFormat::get(*getRuntimeType(result.getType()))) {}

  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final;
  int64_t getSumLength() const final { return attention->numKeys; }

protected:
  struct Term {
    Estimate weight, dropout;
    /// Where its row is in memory.
    Point row;
  };
  struct Weights {
    std::vector<Term> terms = {};
    /// What a result without `letter` is.
    Estimate whole = {};
  };
  virtual Weights getWeights(Point point) const = 0;
  virtual Interval add(Weights &weights, int64_t index) const = 0;

  std::shared_ptr<Attention> attention;
  const AttentionLetters &letters;
  std::string term;
  char letter;
  const FloatFormat &format;
};

class Softmax final : public WeightedSums {
public:
  using WeightedSums::WeightedSums;

private:
  Weights getWeights(Point point) const final;
  Interval add(Weights &weights, int64_t index) const final;
};

class Gradient final : public WeightedSums {
public:
  using WeightedSums::WeightedSums;

  /// The results of the op, in order.
  enum Kind : uint8_t { Query, Key, Values, Bias } kind = Query;
  Attention::Operand output, lse, outputGradient;

private:
  Weights getWeights(Point point) const final;
  Interval add(Weights &weights, int64_t index) const final;
  Estimate getWeight(const Point &point, const Pair &pair) const;
};
} // namespace

void WeightedSums::evaluate(Batch &batch,
                            MutableArrayRef<Interval> results) const {
  int64_t stride =
      letter ? getStridesAlong(term, term, shape)[term.find(letter)] : 0;
  std::optional<int64_t> known;
  Weights weights;
  auto getRow = [&](size_t i) {
    return batch.positions[i] -
           Attention::getPoint(batch.positions[i], term, shape)[letter] *
               stride;
  };
  auto order = llvm::map_to_vector(llvm::seq(results.size()), [&](size_t i) {
    return std::pair(getRow(i), i);
  });
  llvm::sort(order);
  for (auto [row, i] : order) {
    Point point = Attention::getPoint(batch.positions[i], term, shape);
    if (std::exchange(known, row) != row)
      weights = getWeights(point);
    results[i] = attention->isDefined ? add(weights, point[letter])
                                      : Interval::unbounded();
  }
}

//===----------------------------------------------------------------------===//
// Forward
//===----------------------------------------------------------------------===//

/// The sink is the last term. `whole` is the log-sum-exp.
WeightedSums::Weights Softmax::getWeights(Point point) const {
  std::vector<Term> terms;
  if (attention->findSequence(point, letters.query))
    attention->forEachKey(point, [&](const Point &at, const Pair &pair) {
      terms.push_back({pair.score, pair.dropout, attention->locateKey(at)});
    });
  terms.push_back({attention->clauses.sink.value ? attention->sink.get(point)
                                                 : Estimate{-INFINITY},
                   {},
                   point});
  double peak = -INFINITY;
  for (const Term &term : terms) {
    if (term.weight.middle != -INFINITY && !term.weight.isFinite())
      return {.terms = {{{NAN}, {}, point}}, .whole = {NAN}};
    peak = std::max(peak, term.weight.middle);
  }
  if (peak == -INFINITY) {
    for (Term &term : terms)
      term.weight = {};
    return {std::move(terms), {peak}};
  }

  // Scores far below the greatest may be very inexact, and still weigh nothing.
  double total = 0, least = 0, most = 0;
  double fixed = kUnit * (double(attention->numKeys) + 16 + 8 * std::abs(peak));
  for (auto &[score, error] : llvm::map_range(
           terms, [](Term &term) -> Estimate & { return term.weight; })) {
    error += fixed;
    score -= peak;
    least += std::exp(score - error);
    total += std::exp(score);
    most += std::exp(score + error);
  }
  for (Term &term : terms) {
    auto [score, error] = term.weight;
    double low = std::exp(score - error) / most,
           weight = std::exp(score) / total;
    double high = std::fmin(std::exp(score + error) / least, 1);
    term.weight = {weight, std::fmax(high - weight, weight - low)};
  }
  return {std::move(terms), {peak + std::log(total), std::log(most / least)}};
}

Interval Softmax::add(Weights &weights, int64_t index) const {
  if (!letter)
    return weights.whole.middle == -INFINITY
               ? Interval::real(-INFINITY)
               : weights.whole.widen(8 * kUnit).getInterval(format);
  const FloatFormat &rounded = *attention->format;
  auto values = llvm::map_to_vector(weights.terms, [&](Term &term) {
    term.row[letter] = index;
    return &term == &weights.terms.back()
               ? Estimate()
               : attention->value.get(term.row).flush(rounded) * term.dropout;
  });
  double mean = 0;
  for (auto [term, value] : llvm::zip_equal(weights.terms, values))
    mean += term.weight.middle * value.middle;

  // The weights add up to 1, so an error in one moves the mean toward its
  // value.
  double rounding =
      rounded.getUlp(1) / 2 + kUnit * (2 * double(attention->numKeys) + 16);
  double error = rounding * std::abs(mean);
  for (auto [term, value] : llvm::zip_equal(weights.terms, values)) {
    auto [weight, offset] = term.weight;
    double most = weight + offset;
    bool mayFlush = weight - offset < rounded.smallestNormal;
    error += offset * std::abs(value.middle - mean) + most * value.radius +
             std::abs(value.middle) *
                 (most * rounding +
                  (mayFlush ? std::min(most, rounded.smallestNormal) : 0));
  }
  return Estimate{mean, error}.getInterval(format);
}

FailureOr<std::unique_ptr<Tensor>>
ck::createAttentionTensor(const std::shared_ptr<Attention> &attention,
                          unsigned number) {
  const AttentionClauses &clauses = attention->clauses;
  std::string term = number ? clauses.getRowTerm() : clauses.result;
  return std::unique_ptr<Tensor>(std::make_unique<Softmax>(
      attention, clauses.op->getResult(number), term,
      attention->extents.getShape(term), number ? 0 : clauses.letters.value));
}

//===----------------------------------------------------------------------===//
// Backward
//===----------------------------------------------------------------------===//

Estimate Gradient::getWeight(const Point &point, const Pair &pair) const {
  Point row = attention->locateQuery(point);
  Estimate shift = lse.get(row), weight;
  if (pair.score.middle != -INFINITY && shift.middle != -INFINITY) {
    Estimate exponent = pair.score.widen(8 * kUnit) + -shift.widen(8 * kUnit);
    weight.middle = std::exp(exponent.middle);
    weight.radius = weight.middle * std::expm1(exponent.radius + 16 * kUnit);
    weight = weight.flush(FloatFormat::get(CKTypeF32));
  }
  if (kind == Values)
    return weight * pair.dropout;
  Estimate sums =
      attention->multiply(outputGradient, row, attention->value,
                          attention->locateKey(point), letters.value);
  weight = weight * (sums * pair.dropout +
                     -attention->multiply(outputGradient, row, output, row,
                                          letters.value));
  return (kind == Bias ? weight : weight * pair.slope).widen(8 * kUnit);
}

WeightedSums::Weights Gradient::getWeights(Point point) const {
  Weights weights;
  auto addTerm = [&](const Point &at, const Pair &pair) {
    if (kind != Bias)
      weights.terms.push_back({getWeight(at, pair),
                               {},
                               kind == Query ? attention->locateKey(at)
                                             : attention->locateQuery(at)});
    else if (at[letters.key] == point[letters.key])
      weights.whole = getWeight(at, pair);
  };
  if (kind == Bias) {
    if (attention->hasQuery(point))
      attention->forEachKey(point, addTerm);
  } else if (kind == Query) {
    if (attention->findSequence(point, letters.query))
      attention->forEachKey(point, addTerm);
  } else {
    // Each entry of a page table has a page of its own.
    if (letters.page) {
      int64_t slots = attention->extents[letters.key],
              entries = attention->numKeys / slots;
      point[letters.sequence] = point[letters.page] / entries;
      point[letters.key] += point[letters.page] % entries * slots;
    }
    if (attention->findSequence(point, letters.key))
      attention->forEachQuery(point, addTerm);
  }
  return weights;
}

Interval Gradient::add(Weights &weights, int64_t index) const {
  if (kind == Bias)
    return weights.whole.flush(format).getInterval(format);
  const FloatFormat &rounded = *attention->format;
  const Attention::Operand &rows = kind == Query ? attention->key
                                   : kind == Key ? attention->query
                                                 : outputGradient;
  Estimate sum;
  for (Term &term : weights.terms) {
    term.row[letter] = index;
    sum = sum + (term.weight.widen(rounded.getUlp(1) / 2).flush(rounded) *
                 rows.get(term.row).flush(rounded))
                    .widen(kUnit * double(weights.terms.size() + 16));
  }
  return (kind == Values ? sum : sum * attention->scale).getInterval(format);
}

FailureOr<std::unique_ptr<Tensor>>
ck::createAttentionGradient(const std::shared_ptr<Attention> &attention,
                            unsigned number,
                            function_ref<const Tensor &(Value)> getTensor) {
  const AttentionClauses &clauses = attention->clauses;
  const AttentionLetters &letters = clauses.letters;
  auto op = cast<AttentionBwdOp>(clauses.op);
  const AttentionClauses::Input input = std::array{
      clauses.query, clauses.key, clauses.value, clauses.bias}[number];
  Shape shape = getTensor(input.value).shape;
  if (size_t axis = input.term.find(letters.page); axis != std::string::npos)
    shape[axis] = getTensor(clauses.pages.value).getNumElements();
  auto tensor = std::make_unique<Gradient>(
      attention, op->getResult(number), input.term, shape,
      std::array<char, 4>{letters.head, letters.head, letters.value,
                          0}[number]);
  tensor->kind = Gradient::Kind(number);
  tensor->output = {getTensor(op.getOutput()), clauses.result};
  tensor->lse = {getTensor(op.getLse()), clauses.getRowTerm()};
  tensor->outputGradient = {getTensor(op.getOutputGradient()), clauses.result};
  for (const Attention::Operand *saved :
       {&tensor->output, &tensor->lse, &tensor->outputGradient})
    if (failed(attention->extents.bind(saved->term, saved->shape)))
      return failure();
  return std::unique_ptr<Tensor>(std::move(tensor));
}

//===- Attention.cpp - ck.attention on intervals --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The softmax is computed in f64, with a bound on how far a kernel's may be
// from it. docs/numerics.md explains the terms.
//
//===----------------------------------------------------------------------===//

#include "CK/Reference/Reference.h"
#include "Product.h"
#include "Reduction.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/Parallel.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
/// An interval of f32, which is smaller to keep.
struct Element {
  Element() = default;
  explicit Element(const Interval &x) {
    if (x.hasNumbers())
      std::tie(lo, hi) = x.nan ? std::pair(-INFINITY, INFINITY)
                               : std::pair<float, float>(x.lo, x.hi);
  }
  double getRadius() const { return lo < hi ? (double(hi) - lo) / 2 : 0; }
  double getMiddle() const { return lo + getRadius(); }

  float lo = NAN, hi = NAN;
};

/// An operand, with its strides along the result's letters and two others.
struct Operand {
  Operand() = default;
  Operand(const Tensor &tensor, StringRef term, StringRef letters)
      : elements(tensor.getNumElements()),
        strides(getStridesAlong(letters, term, tensor.shape)) {
    constexpr size_t kBatchSize = 1024;
    llvm::parallelFor(
        0, llvm::divideCeil(elements.size(), kBatchSize), [&](size_t i) {
          auto positions = llvm::to_vector(llvm::seq<int64_t>(
              i * kBatchSize, std::min(elements.size(), (i + 1) * kBatchSize)));
          Batch batch(positions);
          for (auto [position, x] :
               llvm::zip(positions, batch.evaluate(tensor)))
            elements[position] = Element(x);
        });
  }

  const Element &get(int64_t start, int64_t key, int64_t head = 0) const {
    return elements[start + key * strides.end()[-2] + head * strides.back()];
  }

  std::vector<Element> elements;
  Shape strides;
};

/// The softmax of one query.
struct Weights {
  /// Of each key that it sees: the weight, and how far a kernel's may be off.
  std::vector<double> values = {}, errors = {};
  bool isBounded = true;
};

struct AttentionTensor final : Tensor {
  using Tensor::Tensor;

  Weights getWeights(int64_t position) const;
  Interval average(const Weights &weights, int64_t position) const;
  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final;
  int64_t getSumLength() const final { return numKeys; }

  int64_t getStart(const Operand &operand, int64_t position) const {
    return getOffset(position, shape, operand.strides.data());
  }
  /// How far a kernel's reading of `x` may be from its middle.
  double getRadius(const Element &x) const {
    double least = std::max({0.0F, x.lo, -x.hi});
    return least < format->smallestNormal
               ? std::max(x.getRadius(), std::abs(x.getMiddle()))
               : x.getRadius();
  }

  Operand query, key, value;
  std::optional<Operand> bias;
  Element scale;
  int64_t numKeys = 0, headSize = 0;
  /// These give, from a position, the query's number and the causal mask's.
  Shape rowStrides, maskStrides;
  const FloatFormat *format = nullptr, *resultFormat = nullptr;
};
} // namespace

/// The last place of f32.
static constexpr double unit = 0x1p-23;

Weights AttentionTensor::getWeights(int64_t position) const {
  int64_t queryStart = getStart(query, position),
          keyStart = getStart(key, position);
  int64_t biasStart = bias ? getStart(*bias, position) : 0;
  int64_t visible = numKeys;
  if (!maskStrides.empty())
    visible =
        std::min(visible, getOffset(position, shape, maskStrides.data()) + 1);

  Weights weights;
  double peak = -INFINITY;
  for (int64_t j : llvm::seq(visible)) {
    double dot = 0, magnitude = 0, radius = 0;
    for (int64_t d : llvm::seq(headSize)) {
      const Element &q = query.get(queryStart, j, d),
                    &k = key.get(keyStart, j, d);
      double x = q.getMiddle(), y = k.getMiddle(), dx = getRadius(q),
             dy = getRadius(k);
      dot += x * y;
      magnitude += std::abs(x * y);
      radius += dx * std::abs(y) + dy * std::abs(x) + dx * dy;
    }
    Element added = bias ? bias->get(biasStart, j) : Element(Interval::real(0));
    double score = scale.getMiddle() * dot + added.getMiddle();
    weights.values.push_back(score);
    peak = std::max(peak, score);
    double reach = std::abs(scale.getMiddle()) + scale.getRadius();
    double error =
        reach * (radius + unit * double(headSize + 8) * (magnitude + radius)) +
        scale.getRadius() * std::abs(dot);
    if (added.hi != -INFINITY)
      error += added.getRadius() + 8 * unit * std::abs(added.getMiddle());
    if (!std::isfinite(error))
      return {.isBounded = false};
    weights.errors.push_back(error);
  }
  if (peak == -INFINITY)
    return {};

  // Scores far below the greatest may be very inexact, and still weigh nothing.
  double total = 0, least = 0, most = 0;
  double fixed = unit * (double(numKeys) + 16 + 8 * std::abs(peak));
  for (auto [weight, error] : llvm::zip_equal(weights.values, weights.errors)) {
    error += fixed;
    weight -= peak;
    least += std::exp(weight - error);
    total += std::exp(weight);
    most += std::exp(weight + error);
  }
  for (auto [weight, error] : llvm::zip_equal(weights.values, weights.errors)) {
    double low = std::exp(weight - error) / most;
    double high = std::fmin(std::exp(weight + error) / least, 1);
    weight = std::exp(weight) / total;
    error = std::fmax(high - weight, weight - low);
  }
  return weights;
}

Interval AttentionTensor::average(const Weights &weights,
                                  int64_t position) const {
  int64_t start = getStart(value, position);
  // A kernel may multiply by the zero weight of a key that is not seen.
  for (int64_t j : llvm::seq(numKeys))
    if (!weights.isBounded || !std::isfinite(value.get(start, j).getMiddle()))
      return Interval::unbounded();
  double mean = 0;
  for (auto [j, weight] : llvm::enumerate(weights.values))
    mean += weight * value.get(start, j).getMiddle();

  double rounding = format->getUlp(1) / 2 + unit * (2 * double(numKeys) + 16);
  double error = rounding * std::abs(mean);
  for (auto [j, weight, offset] :
       llvm::enumerate(weights.values, weights.errors)) {
    double v = value.get(start, j).getMiddle(), most = weight + offset;
    bool mayFlush = weight - offset < format->smallestNormal;
    error +=
        offset * std::abs(v - mean) + most * getRadius(value.get(start, j)) +
        std::abs(v) * (most * rounding +
                       (mayFlush ? std::min(most, format->smallestNormal) : 0));
  }
  return Interval::real(mean - error)
      .include(mean + error)
      .withBothZeros()
      .round(*resultFormat);
}

void AttentionTensor::evaluate(Batch &batch,
                               MutableArrayRef<Interval> results) const {
  DenseMap<int64_t, Weights> rows;
  for (auto [position, result] : llvm::zip_equal(batch.positions, results)) {
    auto [row, isNew] =
        rows.try_emplace(getOffset(position, shape, rowStrides.data()));
    if (isNew)
      row->second = getWeights(position);
    result = average(row->second, position);
  }
}

FailureOr<std::unique_ptr<Tensor>>
ck::createAttentionTensor(AttentionOp op,
                          function_ref<const Tensor &(Value)> getTensor) {
  Notation notation = op.getNotation();
  AttentionLetters letters = op.getLetters();
  Extents extents(op);
  for (auto [term, operand] : llvm::zip(notation.operands, op.getOperands()))
    if (failed(extents.bind(term, getTensor(operand).shape)))
      return failure();
  if (op.getBias() &&
      failed(extents.bind(op.getBiasLayout(), getTensor(op.getBias()).shape)))
    return failure();

  auto tensor =
      std::make_unique<AttentionTensor>(extents.getShape(notation.result));
  std::string all = notation.result + letters.key + letters.head;
  tensor->query = {getTensor(op.getQuery()), notation.operands[0], all};
  tensor->key = {getTensor(op.getKey()), notation.operands[1], all};
  tensor->value = {getTensor(op.getValue()), notation.operands[2], all};
  if (op.getBias())
    tensor->bias.emplace(getTensor(op.getBias()), op.getBiasLayout(), all);
  tensor->numKeys = extents[letters.key[0]];
  tensor->headSize = extents[letters.head[0]];
  tensor->scale =
      Element(op.getScale() ? getTensor(op.getScale()).getElement(0)
                            : Interval::real(1 / std::sqrt(std::max<int64_t>(
                                                     tensor->headSize, 1))));
  auto getStrides = [&](StringRef term) {
    return getStridesAlong(notation.result, term, extents.getShape(term));
  };
  tensor->rowStrides = getStrides(letters.batch + letters.queries);
  if (op.getCausal())
    tensor->maskStrides = getStrides(StringRef(letters.queries).take_back());
  tensor->format = &FloatFormat::get(*getRuntimeType(op.getValue().getType()));
  tensor->resultFormat = &FloatFormat::get(*getRuntimeType(op.getType()));
  return std::unique_ptr<Tensor>(std::move(tensor));
}

//===- Folds.cpp - The bounds of ck.fold ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Folds.h"

#include "ScalarCode.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
using Results = SmallVector<Interval, 2>;

class IntegerSum final : public Accumulator {
public:
  void add(const Interval &value, const Interval &) final {
    least += value.min;
    length = llvm::SaturatingAdd(length, uint64_t(value.max) - value.min);
  }
  Results finish() const final {
    int64_t greatest;
    if (length > INT64_MAX ||
        llvm::AddOverflow<int64_t>(least, length, greatest))
      return {Interval::unbounded()};
    return {Interval::integer(least, greatest)};
  }

private:
  uint64_t least = 0, length = 0;
};

/// What a sum and the moments both need to know of their terms.
struct FloatTerms {
  /// Returns the middle of `value`, or 0 if that is not finite.
  double add(const Interval &value) {
    mayBeNaN |= value.nan;
    if (!value.hasNumbers() || (value.lo == value.hi && std::isinf(value.lo))) {
      special += value.hasNumbers() ? value.lo : NAN;
      return 0;
    }
    // Between neighbours in f64, the middle is rounded to one of the ends.
    double middle = value.lo + (value.hi / 2 - value.lo / 2);
    double half = std::max(value.hi - middle, middle - value.lo);
    radius += half;
    squaredRadius += half * half;
    magnitude += std::max(-value.lo, value.hi);
    total += middle;
    peak = std::max(peak, std::abs(total));
    return middle;
  }

  /// The sum of the infinities and NaNs.
  double special = 0;
  bool mayBeNaN = false;
  double total = 0, radius = 0, squaredRadius = 0, magnitude = 0, peak = 0;
};

class FloatSum final : public Accumulator {
public:
  explicit FloatSum(const FloatFormat &format) : format(format) {}

  void add(const Interval &value, const Interval &) final {
    // Adding zero rounds nothing.
    count += value.lo != 0 || value.hi != 0;
    hasOnlyMinusZeros &= value.has(-0.0);
    terms.add(value);
    // What may be flushed has an allowance of its own.
    if (std::max(-value.lo, value.hi) >= format.smallestNormal)
      quantum =
          std::min(quantum, value.lo < value.hi ? 0 : getLowestBit(value.lo));
    isEmpty = false;
  }
  Results finish() const final {
    if (std::isnan(terms.special))
      return {Interval::real(NAN)};
    if (!(terms.magnitude <= format.largest))
      return {Interval::unbounded()};
    Interval sum = {.nan = terms.mayBeNaN};
    // A kernel may start from +0 or from its first term.
    if (hasOnlyMinusZeros && !isEmpty && terms.special == 0)
      sum.include(-0.0);
    if (terms.special != 0 || count == 0)
      return {sum.include(terms.special)};
    double partialSum =
        boundPartialSum(terms.magnitude, terms.peak + terms.radius, count);
    double error =
        terms.radius + (count - 1) * 2 * format.smallestNormal +
        limitRounding((count - 1) * getErrorUnit(format) * partialSum, quantum,
                      partialSum);
    return {sum.include(terms.total - error)
                .include(terms.total + error)
                .round(format)};
  }

private:
  FloatFormat format;
  FloatTerms terms;
  double count = 0, quantum = INFINITY;
  bool isEmpty = true, hasOnlyMinusZeros = true;
};

class IntegerProduct final : public Accumulator {
public:
  void add(const Interval &value, const Interval &) final {
    isExact &= value.min == value.max;
    product *= value.min;
  }
  Results finish() const final {
    return {isExact ? Interval::integer(product) : Interval::unbounded()};
  }

private:
  uint64_t product = 1;
  bool isExact = true;
};

class FloatProduct final : public Accumulator {
public:
  explicit FloatProduct(const FloatFormat &format) : format(format) {}

  void add(const Interval &value, const Interval &) final {
    isNaN |= !value.hasNumbers();
    mayBeNaN |= value.nan;
    if (!value.hasNumbers())
      return;
    std::tie(lo, hi) = std::minmax(
        {lo * value.lo, lo * value.hi, hi * value.lo, hi * value.hi});
    growth *= std::max({-value.lo, value.hi, 1.0});
    shrinkage *= value.has(0) || value.has(-0.0)
                     ? 0
                     : std::min({std::abs(value.lo), std::abs(value.hi), 1.0});
    ++count;
  }
  Results finish() const final {
    if (isNaN)
      return {Interval::real(NAN)};
    // Whether a partial product overflows depends on the order.
    if (!(growth <= format.largest / 2))
      return {Interval::unbounded()};
    double error = std::max(-lo, hi) * std::expm1(count * getErrorUnit(format));
    if (shrinkage < 2 * format.smallestNormal)
      error += 2 * count * format.smallestNormal * growth;
    return {Interval{.nan = mayBeNaN}
                .include(lo - error)
                .include(hi + error)
                .round(format)};
  }

private:
  FloatFormat format;
  /// The product, and those of the factors above and below 1 in magnitude.
  double lo = 1, hi = 1, growth = 1, shrinkage = 1, count = 0;
  bool isNaN = false, mayBeNaN = false;
};

class Moments final : public Accumulator {
public:
  explicit Moments(const FloatFormat &format) : format(format) {}

  void add(const Interval &value, const Interval &) final {
    double x = terms.add(value), step = x - mean;
    mean += step / ++count;
    squares += step * (x - mean);
    largest = std::max({largest, -value.lo, value.hi});
  }
  Results finish() const final {
    if (count == 0)
      return Results(2, Interval::real(0).include(NAN));
    if (terms.special != 0) {
      Interval variance = Interval::real(NAN), average = variance;
      if (!std::isnan(terms.special))
        variance.include(INFINITY);
      return {average.include(terms.special), variance};
    }
    if (!(4 * count * largest * largest <= format.largest))
      return Results(2, Interval::unbounded());

    double unit = getErrorUnit(format),
           tiny = 2 * count * format.smallestNormal;
    double rounding =
        unit *
        (8 * largest +
         boundPartialSum(terms.magnitude, terms.peak + terms.radius, count));
    double meanError = rounding + terms.radius / count + tiny;
    // Moving the terms moves their deviation by no more than its own measure.
    double deviation = std::sqrt(squares / count);
    double moved = std::sqrt(terms.squaredRadius / count);
    double low = std::max(deviation - moved, 0.0), high = deviation + moved;
    double error = unit * (count + 16) * high *
                       std::hypot(high, std::abs(mean) + meanError) +
                   rounding * rounding + tiny;
    auto between = [&](double lo, double hi) {
      return Interval{.nan = terms.mayBeNaN}.include(lo).include(hi).round(
          format);
    };
    return {between(mean - meanError, mean + meanError),
            between(std::max(low * low - error, 0.0), high * high + error)};
  }

private:
  FloatFormat format;
  FloatTerms terms;
  double count = 0, mean = 0, squares = 0, largest = 0;
};

/// The greatest or the least value, and where it may be.
class Extreme final : public Accumulator {
public:
  Extreme(bool isMax, TypeRange types)
      : isMax(isMax), isFloat(types[0].isFloat()), width(getWidth(types[0])),
        positionWidth(types.size() > 1 ? getWidth(types[1]) : 0) {
    best = isFloat ? Interval::real(isMax ? -INFINITY : INFINITY)
                   : Interval::integer(isMax ? llvm::minIntN(width)
                                             : llvm::maxIntN(width));
  }

  void add(const Interval &value, const Interval &position) final {
    auto pick = [&](auto x, auto y) {
      return isMax ? std::max(x, y) : std::min(x, y);
    };
    if (!isFloat) {
      auto [least, greatest] = value.getRange(width, /*isSigned=*/true);
      best = Interval::integer(pick(best.min, least), pick(best.max, greatest));
    } else if (value.hasNumbers() && best.hasNumbers()) {
      // Either of two zeros may win.
      auto pickEnd = [&](double x, double y, bool isLow) {
        return x != y ? pick(x, y) : precedes(x, y) == isLow ? x : y;
      };
      best = {pickEnd(best.lo, value.lo, true),
              pickEnd(best.hi, value.hi, false), best.nan || value.nan};
    } else {
      best = Interval::real(NAN);
    }
    if (positionWidth)
      addCandidate(value, position);
  }

  Results finish() const final {
    if (!positionWidth)
      return {best};
    int64_t first = llvm::maxIntN(positionWidth);
    int64_t last = candidates.empty() ? first : INT64_MIN;
    for (const Candidate &candidate : candidates) {
      if (candidate.atBest < sure)
        continue;
      first = std::min(first, candidate.first);
      last = std::max(last, candidate.last);
    }
    return {best, Interval::integer(first, last)};
  }

private:
  /// The greater rank wins: NaN, then the value, then the earlier position.
  using Rank = std::tuple<bool, double, int64_t, int64_t>;
  struct Candidate {
    Rank atBest;
    int64_t first, last;
  };

  void addCandidate(const Interval &value, const Interval &position) {
    auto [first, last] = position.getRange(positionWidth, /*isSigned=*/true);
    auto getRank = [&](bool atBest) -> Rank {
      int64_t earliness = ~(atBest ? first : last);
      bool takesHigh = atBest == isMax;
      if (!isFloat) {
        auto [least, greatest] = value.getRange(width, /*isSigned=*/true);
        int64_t end = takesHigh ? greatest : least;
        return {false, 0, isMax ? end : ~end, earliness};
      }
      if (atBest ? value.nan : !value.hasNumbers())
        return {true, 0, 0, earliness};
      double end = takesHigh ? value.hi : value.lo;
      return {false, isMax ? end : -end, 0, earliness};
    };
    sure = std::max(sure, getRank(false));
    if (getRank(true) >= sure)
      candidates.push_back({getRank(true), first, last});
  }

  bool isMax, isFloat;
  unsigned width, positionWidth;
  Interval best;
  /// The rank that some value has at least.
  Rank sure = {false, -INFINITY, INT64_MIN, INT64_MIN};
  std::vector<Candidate> candidates;
};
} // namespace

std::unique_ptr<Accumulator> Accumulator::create(FoldKind kind,
                                                 TypeRange types) {
  const FloatFormat &format =
      FloatFormat::get(types[0].isF64() ? CKTypeF64 : CKTypeF32);
  if (kind == FoldKind::Moments)
    return std::make_unique<Moments>(format);
  if (kind == FoldKind::Product && types[0].isFloat())
    return std::make_unique<FloatProduct>(format);
  if (kind == FoldKind::Product)
    return std::make_unique<IntegerProduct>();
  if (kind != FoldKind::Sum)
    return std::make_unique<Extreme>(
        kind == FoldKind::Max || kind == FoldKind::ArgMax, types);
  if (types[0].isFloat())
    return std::make_unique<FloatSum>(format);
  return std::make_unique<IntegerSum>();
}

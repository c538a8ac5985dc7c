//===- TileProduct.cpp - The bounds of ck_tile.mma ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "TileProduct.h"

#include "Folds.h"
#include "ScalarCode.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
/// Intervals as numbers that can be multiplied out. What is not finite is 0
/// here, and is dealt with one term at a time.
struct Numbers {
  Numbers(ArrayRef<Interval> elements, Type type);

  /// The middle, the largest magnitude, and the magnitude that is sure to
  /// count: none of a denormal, which hardware may read as zero.
  std::vector<double> middle, upper, sure;
  bool isExact = true, isFinite = true;
};

/// What is known of a row of the first factor, or a column of the second.
struct Line {
  double count = 0, quantum = INFINITY;
};
} // namespace

static bool isFiniteInterval(const Interval &x, bool isInteger) {
  return !x.isPoison &&
         (isInteger || (!x.nan && std::isfinite(x.lo) && std::isfinite(x.hi)));
}

static double getFlushLimit(Type type) {
  if (type.isInteger())
    return 0;
  // An 8-bit float may be multiplied as f16.
  return FloatFormat::get(getWidth(type) == 8 || type.isF16() ? CKTypeF16
                          : type.isF64()                      ? CKTypeF64
                                                              : CKTypeF32)
      .smallestNormal;
}

Numbers::Numbers(ArrayRef<Interval> elements, Type type)
    : middle(elements.size()), upper(middle), sure(middle) {
  double flushLimit = getFlushLimit(type);
  unsigned width = type.isInteger() ? getWidth(type) : 0;
  for (auto [i, x] : llvm::enumerate(elements)) {
    if (!isFiniteInterval(x, width != 0)) {
      isFinite = false;
      continue;
    }
    double lo = x.lo, hi = x.hi;
    if (width)
      std::tie(lo, hi) = x.getRange(width, /*isSigned=*/true);
    middle[i] = lo + (hi / 2 - lo / 2);
    upper[i] = std::max(-lo, hi);
    sure[i] = std::max(lo, -hi) < flushLimit ? 0 : std::abs(middle[i]);
    isExact &= sure[i] == upper[i];
  }
}

static void include(Line &line, const Numbers &numbers, size_t at) {
  line.count += numbers.upper[at] != 0;
  line.quantum = std::min(line.quantum, getLowestBit(numbers.middle[at]));
}

/// The product of two elements, one of which is not finite, or else nothing if
/// it is not one value.
static std::optional<double> multiplySpecial(const Interval &x, Type xType,
                                             const Interval &y, Type yType) {
  auto isNaN = [](const Interval &z) { return z.nan && !z.hasNumbers(); };
  auto hasOneSign = [](const Interval &z, Type type) {
    return !z.nan && (z.lo >= getFlushLimit(type) ||
                      z.hi <= -getFlushLimit(type) || (!z.lo && !z.hi));
  };
  if (x.isPoison || y.isPoison)
    return std::nullopt;
  if (isNaN(x) || isNaN(y))
    return NAN;
  if (hasOneSign(x, xType) && hasOneSign(y, yType) &&
      ((std::isinf(x.lo) && x.lo == x.hi) ||
       (std::isinf(y.lo) && y.lo == y.hi)))
    return x.lo * y.lo;
  return std::nullopt;
}

TileProduct::TileProduct(ArrayRef<Interval> initial, int64_t columns, Type type)
    : columns(columns), type(type) {
  Numbers numbers(initial, type);
  total = std::move(numbers.middle);
  magnitude = peak = numbers.upper;
  radius = count = quantum = special = std::vector<double>(initial.size());
  for (auto [i, x] : llvm::enumerate(initial)) {
    radius[i] = magnitude[i] - std::abs(total[i]);
    count[i] = magnitude[i] != 0;
    quantum[i] = getLowestBit(total[i]);
    if (isFiniteInterval(x, type.isInteger()))
      continue;
    std::optional<double> value =
        multiplySpecial(x, type, Interval::real(1), type);
    (value ? special : radius)[i] = value.value_or(INFINITY);
  }
}

/// Adds `x` times each of `ys` to `sums`.
static void addMultiples(MutableArrayRef<double> sums, double x,
                         const double *__restrict ys) {
  double *__restrict data = sums.data();
  for (size_t j = 0; j < sums.size(); ++j)
    data[j] += x * ys[j];
}

void TileProduct::add(const Factor &lhs, const Factor &rhs) {
  // How many terms are added between two looks at the total's magnitude.
  constexpr int64_t kStretch = 256;
  int64_t rows = total.size() / columns, depth = lhs.elements.size() / rows;
  Numbers a(lhs.elements, lhs.type), b(rhs.elements, rhs.type);
  std::vector<Line> lines(columns);
  for (int64_t p : llvm::seq(depth))
    for (int64_t j : llvm::seq(columns))
      include(lines[j], b, p * columns + j);

  bool isExact = a.isExact && b.isExact, isInteger = type.isInteger();
  std::vector<double> upper(columns), sure(columns);
  for (int64_t i : llvm::seq(rows)) {
    int64_t first = i * columns;
    MutableArrayRef<double> totals(&total[first], columns);
    llvm::fill(upper, 0);
    llvm::fill(sure, 0);
    Line row;
    for (int64_t p : llvm::seq(depth)) {
      int64_t at = i * depth + p;
      include(row, a, at);
      if (a.upper[at] != 0) {
        addMultiples(totals, a.middle[at], &b.middle[p * columns]);
        addMultiples(upper, a.upper[at], &b.upper[p * columns]);
        if (!isExact)
          addMultiples(sure, a.sure[at], &b.sure[p * columns]);
      }
      if ((p + 1) % kStretch == 0 || p + 1 == depth)
        for (int64_t j : llvm::seq(columns))
          peak[first + j] = std::max(peak[first + j], std::abs(totals[j]));
    }
    for (int64_t j : llvm::seq(columns)) {
      int64_t at = first + j;
      magnitude[at] += upper[j];
      radius[at] += isExact ? 0 : upper[j] - sure[j];
      count[at] += std::min(row.count, lines[j].count);
      quantum[at] = std::min(quantum[at], row.quantum * lines[j].quantum);
      // Integers wrap, and a double must go on holding their sum.
      if (isInteger)
        total[at] -= std::trunc(total[at] * 0x1p-32) * 0x1p32;
      for (int64_t p : llvm::seq(a.isFinite && b.isFinite ? 0 : depth)) {
        const Interval &x = lhs.elements[i * depth + p];
        const Interval &y = rhs.elements[p * columns + j];
        if (isFiniteInterval(x, isInteger) && isFiniteInterval(y, isInteger))
          continue;
        std::optional<double> term = multiplySpecial(x, lhs.type, y, rhs.type);
        (term ? special : radius)[at] += term.value_or(INFINITY);
      }
    }
  }
}

std::vector<Interval> TileProduct::getBounds() const {
  const FloatFormat &format =
      FloatFormat::get(type.isF64() ? CKTypeF64 : CKTypeF32);
  std::vector<Interval> bounds(total.size(), Interval::unbounded());
  for (auto [i, bound] : llvm::enumerate(bounds)) {
    if (type.isInteger()) {
      if (radius[i] < 0x1p31)
        bound = Interval::integer(std::floor(total[i] - radius[i]),
                                  std::ceil(total[i] + radius[i]));
    } else if (!std::isfinite(radius[i]) || !(magnitude[i] <= format.largest)) {
      continue;
    } else if (special[i] != 0) {
      bound = Interval::real(special[i]);
    } else {
      double error = boundProductError(format, magnitude[i], radius[i], peak[i],
                                       std::max(count[i], 1.0), quantum[i]);
      bound = magnitude[i] == 0 ? Interval::real(0)
                                : Interval::real(total[i] - error)
                                      .include(total[i] + error)
                                      .round(format);
      bound = bound.withBothZeros();
    }
  }
  return bounds;
}

int64_t TileProduct::getSumLength() const {
  return type.isInteger() ? 0 : *llvm::max_element(count);
}

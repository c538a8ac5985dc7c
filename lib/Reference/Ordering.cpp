//===- Ordering.cpp - Scans, top-k and grouping ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Folds.h"
#include "Indexing.h"
#include "Product.h"
#include "TileInterpreter.h"

#include <mutex>
#include <numeric>

using namespace mlir;
using namespace mlir::ck;

namespace {
using Row = std::vector<Interval>;

/// Each row of the result, along one letter, comes from a whole row of the
/// input.
struct RowTensor final : Tensor {
  RowTensor(ArrayRef<int64_t> shape, const Tensor &input,
            std::function<Row(Row)> compute)
      : Tensor(shape), input(input), compute(std::move(compute)) {}

  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final {
    for (auto [position, result] : llvm::zip_equal(batch.positions, results)) {
      int64_t first = getOffset(position, shape, strides.data());
      std::lock_guard lock(mutex);
      constexpr int64_t kMostKept = 1 << 22;
      if (!rows.contains(first)) {
        if (rows.size() * shape[axis] > kMostKept)
          rows.clear();
        auto positions = llvm::map_to_vector(
            llvm::seq(length), [&](int64_t i) { return first + i * stride; });
        rows[first] = compute(Batch(positions).evaluate(input).vec());
      }
      result =
          rows[first][position /
                      llvm::product_of(ArrayRef(shape).drop_front(axis + 1)) %
                      shape[axis]];
    }
  }
  int64_t getSumLength() const final { return addsFloats ? length : 0; }

  const Tensor &input;
  std::function<Row(Row)> compute;
  /// The input's strides along the result's axes, with 0 along the rows.
  Shape strides;
  size_t axis = 0;
  int64_t length = 0, stride = 0;
  bool addsFloats = false;

  mutable std::mutex mutex;
  mutable DenseMap<int64_t, Row> rows;
};
} // namespace

/// The rows of the input, whose term is `from`, run along `letter`. Those of
/// the result have `count` elements, and lie along the same letter in `to`.
static std::unique_ptr<RowTensor> createRows(const Tensor &input,
                                             StringRef from, StringRef to,
                                             char letter, int64_t count,
                                             std::function<Row(Row)> compute) {
  auto shape = llvm::map_to_vector(to, [&](char own) {
    return own == letter ? count : input.shape[from.find(own)];
  });
  auto tensor = std::make_unique<RowTensor>(shape, input, std::move(compute));
  tensor->strides = getStridesAlong(to, from, input.shape);
  tensor->axis = to.find(letter);
  tensor->length = input.shape[from.find(letter)];
  tensor->stride = std::exchange(tensor->strides[tensor->axis], 0);
  return tensor;
}

TensorOrError ck::createTensor(ScanOp op, Environment call) {
  Notation notation = *Notation::parse(op.getLayout());
  const Tensor &input = call.getTensor(op.getInput());
  char letter = op.getOver()[0];
  Type type = op.getComputeType();
  auto widen = getConversion(getElementTypeOrSelf(op.getInput()), type),
       narrow = getConversion(type, op.getType().getElementType());
  auto tensor = createRows(input, notation.operands[0], notation.result, letter,
                           input.shape[notation.operands[0].find(letter)],
                           [=, kind = op.getKind()](Row row) {
                             std::unique_ptr<Accumulator> accumulator =
                                 Accumulator::create(kind, type);
                             for (Interval &element : row) {
                               accumulator->add(widen(element), {});
                               element = narrow(accumulator->finish().front());
                             }
                             return row;
                           });
  tensor->addsFloats = type.isFloat() && op.getKind() == FoldKind::Sum;
  return std::unique_ptr<Tensor>(std::move(tensor));
}

/// Place `j` may have any element that can rank as high as the `j`th of the
/// lowest ranks, and as low as the `j`th of the highest.
static Row findTop(const Row &row, Type type, int64_t k, bool isSmallest,
                   bool givesPositions) {
  // The lesser comes first: by NaN, by value, and by position.
  using Rank = std::tuple<int, double, int64_t, int64_t>;
  auto getRank = [&](int64_t position, bool isHigh) -> Rank {
    const Interval &x = row[position];
    int sign = isSmallest ? 1 : -1;
    if (!type.isFloat()) {
      auto [least, greatest] =
          x.getRange(getWidth(type), !type.isUnsignedInteger());
      int64_t end = isHigh ? greatest : least;
      return {0, 0, isSmallest ? end : ~end, position};
    }
    bool isNaN = isHigh ? x.nan : !x.hasNumbers();
    return {sign * isNaN, isNaN ? 0 : sign * (isHigh ? x.hi : x.lo), 0,
            position};
  };
  std::vector<Rank> earliest, latest;
  for (int64_t position : llvm::seq(row.size())) {
    earliest.push_back(getRank(position, !isSmallest));
    latest.push_back(getRank(position, isSmallest));
  }
  std::vector<Rank> first = earliest, last = latest;
  llvm::sort(first);
  llvm::sort(last);
  Row top;
  for (int64_t place : llvm::seq(k)) {
    std::optional<Interval> chosen;
    for (int64_t position : llvm::seq(row.size())) {
      if (earliest[position] > last[place] || latest[position] < first[place])
        continue;
      Interval own =
          givesPositions ? Interval::integer(position) : row[position];
      chosen = chosen ? unite(*chosen, own,
                              givesPositions ? IndexType::get(type.getContext())
                                             : type)
                      : own;
    }
    top.push_back(*chosen);
  }
  return top;
}

TensorOrError ck::createTensor(TopKOp op, unsigned result, Environment call) {
  Terms terms = *Terms::parse(op.getLayout());
  const Tensor &input = call.getTensor(op.getInput());
  auto [searched, counted] = op.getRankedLetters();
  std::string term = terms.results[result];
  int64_t k = cast<ShapedType>(op->getResult(result).getType())
                  .getDimSize(term.find(counted));
  if (k > input.shape[terms.operands[0].find(searched)])
    return op.emitOpError("is called with fewer than ") << k << " elements";
  llvm::replace(term, counted, searched);
  return std::unique_ptr<Tensor>(
      createRows(input, terms.operands[0], term, searched, k,
                 [=, type = getElementTypeOrSelf(op.getInput()),
                  isSmallest = op.getSmallest()](const Row &row) {
                   return findTop(row, type, k, isSmallest, result == 1);
                 }));
}

TensorOrError ck::createTensor(GroupOp op, unsigned result, Environment call) {
  const Tensor &input = call.getTensor(op.getKeys());
  int64_t groups = op.getSizes().getType().getDimSize(0);
  auto positions = llvm::to_vector(llvm::seq(input.getNumElements()));
  Shape keys;
  Batch batch(positions);
  for (const Interval &key : batch.evaluate(input)) {
    auto [least, greatest] =
        key.getRange(getWidth(op.getKeys().getType()), /*isSigned=*/true);
    if (least != greatest)
      return op.emitOpError(
          "has keys that are not exact, so it cannot be verified");
    keys.push_back(least < 0 || least > groups ? groups : least);
  }
  std::ranges::sort(positions, {},
                    [&](int64_t own) { return std::pair(keys[own], own); });
  Row elements(result == 0 ? groups : positions.size());
  for (auto [place, position] : llvm::enumerate(positions)) {
    if (result != 0)
      elements[result == 1 ? place : position] =
          Interval::integer(result == 1 ? position : place);
    else if (keys[position] < groups)
      elements[keys[position]] =
          Interval::integer(elements[keys[position]].min + 1);
  }
  int64_t count = elements.size();
  return createListedTensor(count, std::move(elements));
}

//===- Comparison.cpp - A result against the reference --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Comparison.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/Parallel.h"

using namespace mlir;
using namespace mlir::ck;

static constexpr size_t maxExamples = 5;

static std::string describeMismatch(const HostTensor &result, int64_t position,
                                    const Interval &expected) {
  CKType type = result.value.type;
  int digits = ckTypeGetSize(type) == 8 ? 17 : 10;
  auto print = [&](double value) {
    return llvm::format("%.*g", digits, value);
  };
  auto [lo, hi] = expected.getEnds(type);
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "[";
  llvm::interleaveComma(result.getCoordinates(position), os);
  os << "] is "
     << print(Interval::decode(type, result.getBits(position))
                  .getEnds(type)
                  .first)
     << ", but must be " << print(lo);
  if (lo < hi)
    os << " to " << print(hi);
  return text;
}

Expected<Comparison> ck::compare(const HostTensor &result,
                                 const Selection &selection,
                                 const Reference &reference, unsigned index) {
  ArrayRef<int64_t> shape = reference.getShape(index);
  if (!llvm::equal(shape, ckrt::getShape(result.value)))
    return fault("result {0} is {1}, but its shape must be [{2}]", index,
                 describe(result.value),
                 llvm::make_range(shape.begin(), shape.end()));

  constexpr int64_t batchSize = 512;
  CKType type = result.value.type;
  int64_t count = selection ? selection->size() : result.getNumElements();
  std::vector<Comparison> parts(llvm::divideCeil(count, batchSize));
  llvm::parallelFor(0, parts.size(), [&](int64_t batch) {
    std::vector<int64_t> positions;
    for (int64_t i :
         llvm::seq(batch * batchSize, std::min(count, (batch + 1) * batchSize)))
      positions.push_back(selection ? (*selection)[i] : i);
    std::vector<Interval> intervals = reference.evaluate(index, positions);

    Comparison &part = parts[batch];
    for (auto [position, expected] : llvm::zip(positions, intervals)) {
      auto [lo, hi] = expected.getEnds(type);
      part.exact += !(lo < hi);
      part.unbounded += expected.isUnbounded(type);
      part.unwritten += expected.isUnwritten;
      if (!expected.contains(type, result.getBits(position)) &&
          size_t(++part.wrong) <= maxExamples)
        part.examples.push_back(describeMismatch(result, position, expected));
    }
  });

  Comparison total;
  total.compared = count;
  for (Comparison &part : parts) {
    total.exact += part.exact;
    total.unbounded += part.unbounded;
    total.unwritten += part.unwritten;
    total.wrong += part.wrong;
    for (std::string &example : part.examples)
      if (total.examples.size() < maxExamples)
        total.examples.push_back(std::move(example));
  }
  return total;
}

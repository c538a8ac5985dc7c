//===- ComputedFactor.cpp - An operand that is not in memory --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ComputedFactor.h"

using namespace mlir;
using namespace mlir::ck;

std::unique_ptr<ComputedFactor>
ComputedFactor::create(Summation::Factor &factor, const Summation &summation,
                       const Tensor &tensor, Type storedType,
                       std::function<Interval(const Interval &)> convert) {
  auto made = std::make_unique<ComputedFactor>();
  made->tensor = &tensor;
  made->storedType = storedType;
  made->convert = std::move(convert);

  // Even a window that is all padding reads the first element.
  int64_t size = tensor.getNumElements();
  auto allocate = [&]<typename T>(Buffer<T> &buffer) -> void * {
    buffer.reset(
        static_cast<T *>(calloc(std::max<int64_t>(size, 1), sizeof(T))));
    return buffer.get();
  };
  void *data =
      summation.isInteger ? allocate(made->integers) : allocate(made->reals);
  if (!data || !allocate(made->radii))
    return nullptr;
  factor.radii = made->radii.get();
  factor.values = {
      summation.isInteger ? CKTypeI32 : CKTypeF64, 0, data, 0, {}, {}};
  factor.values.rank = tensor.shape.size();
  llvm::copy(tensor.shape, factor.values.shape);
  if (size)
    llvm::copy(getStridesAlong(factor.term, factor.term, tensor.shape),
               factor.values.strides);

  made->startStrides.resize(summation.resultTerm.size());
  for (auto [letter, extent, stride] :
       llvm::zip(factor.term, tensor.shape, factor.values.strides)) {
    if (size_t axis = summation.resultTerm.find(letter);
        axis != std::string::npos) {
      made->startStrides[axis] = stride;
    } else {
      made->sliceShape.push_back(extent);
      made->sliceStrides.push_back(stride);
    }
  }
  return made;
}

void ComputedFactor::store(int64_t position, const Interval &x) {
  if (integers) {
    auto [least, greatest] =
        x.getRange(getWidth(storedType), !storedType.isUnsignedInteger());
    integers[position] = least;
    radii[position] = greatest - least;
  } else if (x.isOneNumber() || !x.hasNumbers()) {
    reals[position] = x.nan ? NAN : x.lo;
  } else if (!x.nan && std::isfinite(x.hi - x.lo)) {
    radii[position] = (x.hi - x.lo) / 2;
    reals[position] = x.lo + radii[position];
  } else {
    radii[position] = INFINITY;
  }
}

void ComputedFactor::fill(int64_t start, Slice &slice) {
  constexpr int64_t kBatchSize = 1024;
  int64_t size = llvm::product_of(sliceShape);
  for (int64_t first = 0; first < size; first += kBatchSize) {
    auto positions = llvm::map_to_vector(
        llvm::seq(first, std::min(size, first + kBatchSize)), [&](int64_t i) {
          return start + getOffset(i, sliceShape, sliceStrides.data());
        });
    Batch batch(positions);
    for (auto [position, x] : llvm::zip(positions, batch.evaluate(*tensor))) {
      store(position, convert(x));
      slice.hasRadii |= radii[position] != 0;
    }
  }
}

bool ComputedFactor::prepare(const SumRequest &request) {
  int64_t start = 0;
  for (auto [stride, coordinate] : llvm::zip(startStrides, request.coordinates))
    start += stride * coordinate;
  std::unique_lock lock(mutex);
  Slice &slice = slices[start];
  lock.unlock();
  std::call_once(slice.isFilled, [&] { fill(start, slice); });
  return slice.hasRadii;
}

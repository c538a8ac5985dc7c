//===- Tensor.cpp - Tensors that are evaluated on demand ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Tensor.h"

#include "CK/Runtime/Value.h"

using namespace mlir;
using namespace mlir::ck;

ArrayRef<Interval> Batch::evaluate(const Tensor &tensor) {
  if (auto found = known.find(&tensor); found != known.end())
    return found->second;
  std::vector<Interval> results(positions.size());
  tensor.evaluate(*this, results);
  return known[&tensor] = std::move(results);
}

Interval Tensor::getElement(int64_t position) const {
  return Batch(position).evaluate(*this).front();
}

Shape ck::getStridesAlong(StringRef result, StringRef term,
                          ArrayRef<int64_t> shape) {
  Shape strides(result.size());
  int64_t stride = 1;
  for (size_t axis = term.size(); axis--; stride *= shape[axis])
    strides[result.find(term[axis])] = stride;
  return strides;
}

namespace {
struct StoredTensor final : Tensor {
  explicit StoredTensor(const CKValue &value)
      : Tensor({value.shape, size_t(value.rank)}), value(value) {}

  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final {
    size_t size = ckTypeGetSize(value.type);
    for (auto [position, result] : llvm::zip(batch.positions, results)) {
      uint64_t bits = 0;
      std::memcpy(&bits,
                  static_cast<const char *>(value.data) +
                      size * getOffset(position, shape, value.strides),
                  size);
      result = Interval::decode(value.type, bits);
    }
  }

  const CKValue *getStorage() const final { return &value; }

  CKValue value;
};

struct ListedTensor final : Tensor {
  ListedTensor(ArrayRef<int64_t> shape, std::vector<Interval> elements)
      : Tensor(shape), elements(std::move(elements)) {}

  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final {
    for (auto [position, result] : llvm::zip(batch.positions, results))
      result = elements[position % elements.size()];
  }

  std::vector<Interval> elements;
};

struct ReshapedTensor final : Tensor {
  ReshapedTensor(ArrayRef<int64_t> shape, const Tensor &source)
      : Tensor(shape), source(source) {}

  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final {
    llvm::copy(batch.evaluate(source), results.begin());
  }

  const Tensor &source;
};

struct MappedTensor final : Tensor {
  MappedTensor(ArrayRef<int64_t> shape, ScalarCode code)
      : Tensor(shape), code(std::move(code)) {}

  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final {
    SmallVector<ArrayRef<Interval>> arguments;
    std::vector<std::vector<Interval>> gathered;
    for (const auto &[input, strides] : inputs) {
      if (!strides) {
        arguments.push_back(batch.evaluate(*input));
        continue;
      }
      auto positions = llvm::map_to_vector(batch.positions, [&](int64_t at) {
        return getOffset(at, shape, strides->data());
      });
      Batch moved(positions);
      input->evaluate(moved, gathered.emplace_back(positions.size()));
      arguments.push_back(gathered.back());
    }
    code.run(arguments, results);
  }

  ScalarCode code;
  /// An input without strides has the axes of the result.
  std::vector<std::pair<const Tensor *, std::optional<Shape>>> inputs;
};
} // namespace

std::unique_ptr<Tensor> ck::createStoredTensor(const CKValue &value) {
  if (ckrt::isScalar(value))
    return createListedTensor(
        {}, {Interval::decode(value.type, ckrt::getBits(value))});
  return std::make_unique<StoredTensor>(value);
}

std::unique_ptr<Tensor> ck::createListedTensor(ArrayRef<int64_t> shape,
                                               std::vector<Interval> elements) {
  return std::make_unique<ListedTensor>(shape, std::move(elements));
}

std::unique_ptr<Tensor> ck::createReshapedTensor(ArrayRef<int64_t> shape,
                                                 const Tensor &source) {
  return std::make_unique<ReshapedTensor>(shape, source);
}

std::unique_ptr<Tensor> ck::createMappedTensor(ArrayRef<int64_t> shape,
                                               StringRef result,
                                               ArrayRef<const Tensor *> inputs,
                                               ArrayRef<std::string> terms,
                                               ScalarCode code) {
  auto tensor = std::make_unique<MappedTensor>(shape, std::move(code));
  for (auto [input, term] : llvm::zip_equal(inputs, terms)) {
    tensor->inputs.emplace_back(input, std::nullopt);
    if (term != result)
      tensor->inputs.back().second =
          getStridesAlong(result, term, input->shape);
  }
  return tensor;
}

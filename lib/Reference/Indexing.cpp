//===- Indexing.cpp - Slices, padding, gathers and scatters ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Indexing.h"

#include "Product.h"
#include "TileInterpreter.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
/// An element of another tensor, or without one a value.
struct Origin {
  const Tensor *tensor = nullptr;
  int64_t position = 0;
  Interval value = Interval::real(0);
};
using Origins = SmallVector<Origin, 1>;

/// Each element is one of those that `trace` gives for its coordinates.
struct MovedTensor final : Tensor {
  using Trace = std::function<Origins(Shape)>;
  MovedTensor(ArrayRef<int64_t> shape, Type type, Trace trace)
      : Tensor(shape), type(getElementTypeOrSelf(type)),
        trace(std::move(trace)) {}

  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final {
    Shape strides = computeStrides(shape);
    std::vector<Origins> all;
    DenseMap<const Tensor *, std::vector<int64_t>> wanted;
    for (int64_t position : batch.positions)
      for (const Origin &origin :
           all.emplace_back(trace(delinearize(position, strides))))
        if (origin.tensor)
          wanted[origin.tensor].push_back(origin.position);
    DenseMap<const Tensor *, std::vector<Interval>> found;
    for (auto &[tensor, positions] : wanted) {
      std::ranges::reverse(positions);
      found[tensor] = Batch(positions).evaluate(*tensor).vec();
    }
    for (auto [origins, result] : llvm::zip_equal(all, results)) {
      for (auto [number, origin] : llvm::enumerate(origins)) {
        if (origin.tensor) {
          origin.value = found[origin.tensor].back();
          found[origin.tensor].pop_back();
        }
        result = number == 0 ? origin.value : unite(result, origin.value, type);
      }
    }
  }

  Type type;
  Trace trace;
};
} // namespace

/// The element of `tensor` at `at`, or zero if that is outside.
static Origin locate(const Tensor &tensor, ArrayRef<int64_t> at) {
  int64_t position = 0;
  for (auto [coordinate, extent] : llvm::zip_equal(at, tensor.shape)) {
    if (coordinate < 0 || coordinate >= extent)
      return {};
    position = position * extent + coordinate;
  }
  return {&tensor, position};
}

static TensorOrError createMoved(Operation *op, ArrayRef<int64_t> shape,
                                 MovedTensor::Trace trace) {
  return std::unique_ptr<Tensor>(std::make_unique<MovedTensor>(
      shape, op->getResult(0).getType(), std::move(trace)));
}

static Shape getIntegers(ArrayRef<OpFoldResult> entries, Environment call) {
  return llvm::map_to_vector(entries, call.getInteger);
}

//===----------------------------------------------------------------------===//
// Slices, concatenation and padding
//===----------------------------------------------------------------------===//

TensorOrError ck::createTensor(tensor::ExtractSliceOp op, Environment call) {
  const Tensor &source = call.getTensor(op.getSource());
  Shape offsets = getIntegers(op.getMixedOffsets(), call),
        steps = getIntegers(op.getMixedStrides(), call), shape, axes;
  llvm::SmallBitVector isDropped = op.getDroppedDims();
  for (auto [axis, size] :
       llvm::enumerate(getIntegers(op.getMixedSizes(), call))) {
    if (!isDropped[axis]) {
      shape.push_back(size);
      axes.push_back(axis);
    }
  }
  return createMoved(op, shape, [=, &source](const Shape &at) {
    Shape from = offsets;
    for (auto [axis, coordinate] : llvm::zip_equal(axes, at))
      from[axis] += coordinate * steps[axis];
    return Origins{locate(source, from)};
  });
}

TensorOrError ck::createTensor(tensor::InsertSliceOp op, Environment call) {
  const Tensor &source = call.getTensor(op.getSource()),
               &dest = call.getTensor(op.getDest());
  Shape offsets = getIntegers(op.getMixedOffsets(), call),
        sizes = getIntegers(op.getMixedSizes(), call),
        steps = getIntegers(op.getMixedStrides(), call);
  return createMoved(op, dest.shape, [=, &source, &dest](const Shape &at) {
    int64_t position = 0;
    for (auto [coordinate, offset, size, step] :
         llvm::zip_equal(at, offsets, sizes, steps)) {
      int64_t distance = coordinate - offset;
      if (distance < 0 || step < 1 || distance % step != 0 ||
          distance / step >= size)
        return Origins{locate(dest, at)};
      position = position * size + distance / step;
    }
    return Origins{{&source, position}};
  });
}

TensorOrError ck::createTensor(tensor::ConcatOp op, Environment call) {
  auto parts = llvm::map_to_vector(
      op.getInputs(), [&](Value part) { return &call.getTensor(part); });
  size_t axis = op.getDim();
  Shape shape = parts[0]->shape;
  for (const Tensor *part : llvm::drop_begin(parts))
    shape[axis] += part->shape[axis];
  return createMoved(op, shape, [=](Shape at) {
    const Tensor *const *part = parts.begin();
    for (; at[axis] >= (*part)->shape[axis]; ++part)
      at[axis] -= (*part)->shape[axis];
    return Origins{locate(**part, at)};
  });
}

TensorOrError ck::createTensor(tensor::PadOp op, Environment call) {
  const Tensor &source = call.getTensor(op.getSource());
  Shape lows = getIntegers(op.getMixedLowPad(), call), shape = source.shape;
  for (auto [extent, low, high] :
       llvm::zip_equal(shape, lows, getIntegers(op.getMixedHighPad(), call)))
    extent += low + high;
  Block &body = op.getRegion().front();
  FailureOr<ScalarCode> code = ScalarCode::create(
      body, body.getArguments(), body.back().getOperand(0),
      [&](Value value) { return call.getTensor(value).getElement(0); });
  if (failed(code))
    return failure();
  return createMoved(
      op, shape, [&source, lows, code = std::move(*code)](Shape at) {
        auto indices = llvm::map_to_vector<0>(
            at, [](int64_t index) { return Interval::integer(index); });
        for (auto [coordinate, low] : llvm::zip_equal(at, lows))
          coordinate -= low;
        Origin origin = locate(source, at);
        if (!origin.tensor)
          code.run(llvm::to_vector_of<ArrayRef<Interval>>(indices),
                   origin.value);
        return Origins{origin};
      });
}

//===----------------------------------------------------------------------===//
// Gathers and scatters
//===----------------------------------------------------------------------===//

namespace {
/// Finds the element of the indexed tensor for each point of a gather's result
/// or a scatter's updates.
struct Indexer {
  /// The elements that `at` may stand for, as far as its indices are known.
  /// Nothing if they are very many.
  std::optional<Origins> find(ArrayRef<int64_t> at) const;

  const Tensor *indexed;
  std::string term, points;
  SmallVector<std::tuple<const Tensor *, std::string, unsigned>> indices;
};
} // namespace

std::optional<Origins> Indexer::find(ArrayRef<int64_t> at) const {
  constexpr size_t kMostChoices = 1024;
  auto project = [&](StringRef letters) {
    return llvm::map_to_vector(letters, [&](char letter) {
      return llvm::is_contained(points, letter) ? at[points.find(letter)] : 0;
    });
  };
  std::vector<Shape> choices = {project(term)};
  for (auto [letter, index] :
       llvm::zip_equal(getOtherLetters(term, points), indices)) {
    auto &[tensor, own, width] = index;
    size_t axis = term.find(letter);
    auto [least, greatest] =
        tensor->getElement(locate(*tensor, project(own)).position)
            .getRange(width, /*isSigned=*/true);
    least = std::clamp<int64_t>(least, -1, indexed->shape[axis]);
    greatest = std::clamp<int64_t>(greatest, -1, indexed->shape[axis]);
    if ((greatest - least + 1) * choices.size() > kMostChoices)
      return std::nullopt;
    for (Shape &choice : std::exchange(choices, {}))
      for (choice[axis] = least; choice[axis] <= greatest; ++choice[axis])
        choices.push_back(choice);
  }
  return llvm::map_to_vector<1>(
      choices, [&](const Shape &choice) { return locate(*indexed, choice); });
}

/// Binds the extents of all operands too.
template <typename OpTy>
static FailureOr<Indexer> createIndexer(OpTy op, const Terms &terms,
                                        StringRef points, Extents &extents,
                                        Environment call) {
  for (auto [term, operand] :
       llvm::zip_equal(terms.operands, op->getOperands()))
    if (failed(extents.bind(term, call.getTensor(operand).shape)))
      return failure();
  Indexer indexer = {
      &call.getTensor(op->getOperand(0)), terms.operands[0], points.str(), {}};
  for (auto [term, index] : llvm::zip_equal(
           ArrayRef(terms.operands).take_back(op.getIndices().size()),
           op.getIndices()))
    indexer.indices.emplace_back(&call.getTensor(index), term,
                                 getWidth(index.getType()));
  return indexer;
}

TensorOrError ck::createTensor(GatherOp op, Environment call) {
  Terms terms = *Terms::parse(op.getLayout());
  Extents extents(op);
  FailureOr<Indexer> indexer =
      createIndexer(op, terms, terms.results[0], extents, call);
  if (failed(indexer))
    return failure();
  Shape shape(op.getType().getShape());
  for (auto [letter, extent] : llvm::zip_equal(terms.results[0], shape))
    extent = extents.has(letter) ? extents[letter] : extent;
  return createMoved(op, shape, [indexer = *indexer](const Shape &at) {
    return indexer.find(at).value_or(Origins{{.value = Interval::unbounded()}});
  });
}

TensorOrError ck::createTensor(ScatterOp op, Environment call) {
  Terms terms = *Terms::parse(op.getLayout());
  Extents extents(op);
  FailureOr<Indexer> indexer =
      createIndexer(op, terms, terms.operands[1], extents, call);
  if (failed(indexer))
    return failure();
  const Tensor &dest = call.getTensor(op.getDest()),
               &updates = call.getTensor(op.getUpdates());
  // For each element, the updates that may reach it, and whether one surely
  // does.
  DenseMap<int64_t, std::pair<Origins, bool>> writers;
  Shape strides = computeStrides(updates.shape);
  for (int64_t position : llvm::seq(updates.getNumElements())) {
    std::optional<Origins> targets =
        indexer->find(delinearize(position, strides));
    if (!targets)
      return createListedTensor(dest.shape, {Interval::unbounded()});
    for (const Origin &target : *targets) {
      if (target.tensor) {
        writers[target.position].first.push_back({&updates, position});
        writers[target.position].second |= targets->size() == 1;
      }
    }
  }
  return createMoved(
      op, dest.shape, [&dest, writers = std::move(writers)](const Shape &at) {
        Origin old = locate(dest, at);
        auto [origins, isReplaced] = writers.lookup(old.position);
        if (!isReplaced)
          origins.push_back(old);
        return origins;
      });
}

//===- TileKernel.cpp - The results of a ck_tile.kernel -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A first pass over the whole grid computes only where each point stores. The
// values of a point are computed when one of its elements is asked for.
//
//===----------------------------------------------------------------------===//

#include "TileKernel.h"

#include "Folds.h"
#include "TileInterpreter.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

#include <mutex>
#include <random>

using namespace mlir;
using namespace mlir::ck;

/// The limits on the elements of an output, and on the points of a grid.
constexpr int64_t kMaxOutput = 1 << 28, kMaxPoints = 1 << 28;

namespace {
/// Remembers what was computed for each key, and starts afresh when it is full.
template <typename T>
class Cache {
public:
  /// `compute` fills a value, and returns how many elements that holds.
  std::shared_ptr<const T> get(int64_t key,
                               function_ref<size_t(T &)> compute) const {
    constexpr size_t kMaxElements = 1 << 22;
    std::shared_ptr<Entry> entry;
    {
      std::scoped_lock lock(mutex);
      if (numElements > kMaxElements && !entries.contains(key)) {
        entries.clear();
        numElements = 0;
      }
      std::shared_ptr<Entry> &slot = entries[key];
      entry = slot = slot ? slot : std::make_shared<Entry>();
    }
    std::call_once(entry->once, [&] { numElements += compute(entry->value); });
    return {entry, &entry->value};
  }

private:
  struct Entry {
    std::once_flag once;
    T value;
  };
  mutable std::mutex mutex;
  mutable DenseMap<int64_t, std::shared_ptr<Entry>> entries;
  mutable std::atomic<size_t> numElements = 0;
};

/// An input that another op computes, and that many points load.
class CachedTensor final : public Tensor {
public:
  explicit CachedTensor(const Tensor &source)
      : Tensor(source.shape), source(source) {}

  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final {
    constexpr int64_t kPage = 64;
    std::shared_ptr<const std::vector<Interval>> page;
    int64_t current = -1;
    for (auto [position, result] : llvm::zip(batch.positions, results)) {
      if (std::exchange(current, position / kPage) != position / kPage)
        page = pages.get(current, [&](std::vector<Interval> &elements) {
          auto positions = llvm::to_vector<kPage>(
              llvm::seq(current * kPage,
                        std::min((current + 1) * kPage, getNumElements())));
          Batch all(positions);
          elements.resize(positions.size());
          source.evaluate(all, elements);
          return elements.size();
        });
      result = (*page)[position % kPage];
    }
  }

private:
  const Tensor &source;
  Cache<std::vector<Interval>> pages;
};

/// A kernel's whole grid, with one choice of the open sizes.
class Grid {
public:
  Grid(TileInterpreter interpreter, ArrayRef<int64_t> extents);

  /// Finds which points store each element.
  LogicalResult findStores();

  /// `elements` come as those of the output, and leave as those of the result.
  void apply(unsigned output, ArrayRef<int64_t> positions,
             MutableArrayRef<Interval> elements) const;

  /// That of the first and the last point.
  int64_t getSumLength() const;

  const TileInterpreter interpreter;

private:
  /// The stores of an element are a list, which only atomic ones make longer.
  /// An entry names a point, and the entry before it, counting from 1.
  struct Writer {
    uint32_t point, previous;
  };
  struct Output {
    /// The latest of each element's writers, or 0.
    std::vector<uint32_t> latest;
    /// Whether it is not known which elements are stored.
    bool isUnknown = false;
  };
  /// What a point stores to each output, by position.
  using Stored = std::vector<std::vector<std::pair<int64_t, Interval>>>;

  Shape getIndices(int64_t point) const;
  const Tensor &getOutput(unsigned output) const {
    return *interpreter.tensors.take_back(outputs.size())[output];
  }
  LogicalResult record(uint32_t point, const TileStore &store);
  std::shared_ptr<const Stored> getStored(uint32_t point) const;

  Shape counts, steps;
  std::vector<Output> outputs;
  std::vector<Writer> writers = {{}};
  /// The op of each writer, and how it combines.
  std::vector<std::pair<Operation *, std::optional<FoldKind>>> ops = {{}};
  Cache<Stored> stored;
};

/// What the results of one kernel share.
struct Kernel {
  TileCode code;
  std::vector<std::unique_ptr<Tensor>> cached;
  SmallVector<const Tensor *> tensors;
  std::vector<std::unique_ptr<Grid>> grids;
  int64_t sumLength = 0;
};

class KernelTensor final : public Tensor {
public:
  KernelTensor(std::shared_ptr<const Kernel> kernel, const Tensor &initial,
               OpResult result)
      : Tensor(initial.shape), kernel(std::move(kernel)), initial(initial),
        result(result), type(getElementTypeOrSelf(result)) {}

  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final;
  int64_t getSumLength() const final { return kernel->sumLength; }

  /// Compares some elements between the choices of open sizes.
  LogicalResult checkSizes() const;

private:
  std::vector<Interval> evaluate(const Grid &grid, Batch &batch) const;
  bool canAgree(const Interval &x, const Interval &y) const;

  std::shared_ptr<const Kernel> kernel;
  const Tensor &initial;
  OpResult result;
  Type type;
};
} // namespace

static std::string spell(ArrayRef<int64_t> numbers) {
  return llvm::formatv("[{0}]",
                       llvm::make_range(numbers.begin(), numbers.end()));
}

static Shape getCoordinates(int64_t position, ArrayRef<int64_t> shape) {
  Shape coordinates(shape.size());
  for (size_t axis = shape.size(); axis--; position /= shape[axis])
    coordinates[axis] = position % shape[axis];
  return coordinates;
}

/// As in " with m = 16, k = 8", or nothing for a kernel without free sizes.
static std::string spellSizes(const TileInterpreter &interpreter) {
  std::string text;
  for (char letter : interpreter.code.freeSizes)
    text += llvm::formatv("{0} {1} = {2}", text.empty() ? " with" : ",", letter,
                          interpreter.resolve(tile::Extent::open(letter)));
  return text;
}

//===----------------------------------------------------------------------===//
// Grid
//===----------------------------------------------------------------------===//

Grid::Grid(TileInterpreter interpreter, ArrayRef<int64_t> extents)
    : interpreter(interpreter) {
  tile::KernelOp op = interpreter.code.kernel;
  outputs.resize(op.getNumResults());
  for (auto [extent, step] : llvm::zip_equal(extents, op.getSteps())) {
    steps.push_back(interpreter.resolve(*tile::Extent::get(step)));
    counts.push_back(extent > 0 ? (extent - 1) / steps.back() + 1 : 0);
  }
}

Shape Grid::getIndices(int64_t point) const {
  Shape indices = getCoordinates(point, counts);
  for (auto [index, step] : llvm::zip(indices, steps))
    index *= step;
  return indices;
}

LogicalResult Grid::record(uint32_t point, const TileStore &store) {
  Output &output = outputs[store.output];
  if (!store.positions) {
    output.isUnknown = true;
    return success();
  }
  // Consecutive elements with the same earlier writers share one new entry.
  size_t first = writers.size();
  for (int64_t position : *store.positions) {
    uint32_t &latest = output.latest[position];
    auto [earlier, kind] = ops[latest];
    if (latest && (!kind || kind != store.atomic)) {
      InFlightDiagnostic error = store.op->emitOpError("writes element ");
      error << spell(getCoordinates(position, getOutput(store.output).shape))
            << " of output " << store.output << " at the grid indices "
            << spell(getIndices(point)) << spellSizes(interpreter)
            << ", which is written twice; only atomic writes of one kind may "
               "meet";
      error.attachNote(earlier->getLoc())
          << "the other write is here, at the grid indices "
          << spell(getIndices(writers[latest].point));
      return error;
    }
    if (latest && writers[latest].point == point)
      continue;
    if (writers.size() == first || writers.back().previous != latest) {
      writers.push_back({point, latest});
      ops.emplace_back(store.op, store.atomic);
    }
    latest = writers.size() - 1;
  }
  if (std::ssize(writers) > kMaxPoints)
    return store.op->emitOpError("stores too often for the CPU reference");
  return success();
}

LogicalResult Grid::findStores() {
  tile::KernelOp op = interpreter.code.kernel;
  if (llvm::product_of(counts, 1.0) > kMaxPoints)
    return op.emitOpError("has more than the ")
           << kMaxPoints << " grid points that the CPU reference can run";
  for (auto [i, output] : llvm::enumerate(outputs)) {
    if (getOutput(i).getNumElements() > kMaxOutput)
      return op.emitOpError("has an output of more than the ")
             << kMaxOutput << " elements that the CPU reference can follow";
    output.latest.resize(getOutput(i).getNumElements());
  }
  bool isRight = true;
  for (int64_t point = 0; isRight && point < llvm::product_of(counts); ++point)
    interpreter.run(getIndices(point), /*withValues=*/false,
                    [&](const TileStore &store) {
                      isRight = isRight && succeeded(record(point, store));
                    });
  return success(isRight);
}

std::shared_ptr<const Grid::Stored> Grid::getStored(uint32_t point) const {
  return stored.get(point, [&](Stored &lists) {
    lists.resize(outputs.size());
    size_t count = 0;
    interpreter.run(
        getIndices(point), /*withValues=*/true, [&](const TileStore &store) {
          for (auto [i, value] : llvm::enumerate(store.values))
            lists[store.output].emplace_back((*store.positions)[i], value);
          count += store.values.size();
        });
    for (auto &list : lists)
      llvm::sort(list, llvm::less_first());
    return count;
  });
}

void Grid::apply(unsigned output, ArrayRef<int64_t> positions,
                 MutableArrayRef<Interval> elements) const {
  if (outputs[output].isUnknown)
    return llvm::fill(elements, Interval::unbounded());
  Type type = getElementTypeOrSelf(interpreter.code.kernel->getResult(output));
  DenseMap<uint32_t, std::shared_ptr<const Stored>> known;
  for (auto [position, element] : llvm::zip(positions, elements)) {
    uint32_t writer = outputs[output].latest[position];
    std::unique_ptr<Accumulator> fold;
    if (std::optional<FoldKind> kind = ops[writer].second) {
      fold = Accumulator::create(*kind, type);
      fold->add(element, {});
    }
    for (; writer; writer = writers[writer].previous) {
      std::shared_ptr<const Stored> &lists = known[writers[writer].point];
      lists = lists ? lists : getStored(writers[writer].point);
      for (const auto &[_, value] :
           std::ranges::equal_range((*lists)[output], position, {},
                                    &std::pair<int64_t, Interval>::first)) {
        if (fold)
          fold->add(value, {});
        else
          element = value;
      }
    }
    if (!fold)
      continue;
    element = fold->finish().front();
    // An atomic addition may flush even a lone denormal.
    if (type.isFloat() && std::max(element.lo, -element.hi) <
                              FloatFormat::get(CKTypeF32).smallestNormal)
      element.include(0.0).include(-0.0);
  }
}

int64_t Grid::getSumLength() const {
  int64_t longest = 0, count = llvm::product_of(counts);
  for (int64_t point : {int64_t(0), count - 1})
    if (count)
      longest = std::max(longest,
                         interpreter.run(getIndices(point), /*withValues=*/true,
                                         [](const TileStore &) {}));
  return longest;
}

//===----------------------------------------------------------------------===//
// KernelTensor
//===----------------------------------------------------------------------===//

std::vector<Interval> KernelTensor::evaluate(const Grid &grid,
                                             Batch &batch) const {
  std::vector<Interval> elements = batch.evaluate(initial);
  grid.apply(result.getResultNumber(), batch.positions, elements);
  return elements;
}

bool KernelTensor::canAgree(const Interval &x, const Interval &y) const {
  if (x.isUnwritten != y.isUnwritten)
    return false;
  if (type.isFloat())
    return (x.nan && y.nan) || (x.lo <= y.hi && y.lo <= x.hi);
  auto [xMin, xMax] = x.getRange(getWidth(type), /*isSigned=*/true);
  auto [yMin, yMax] = y.getRange(getWidth(type), /*isSigned=*/true);
  return xMin <= yMax && yMin <= xMax;
}

void KernelTensor::evaluate(Batch &batch,
                            MutableArrayRef<Interval> results) const {
  llvm::copy(evaluate(*kernel->grids.front(), batch), results.begin());
  for (const std::unique_ptr<Grid> &grid : llvm::drop_begin(kernel->grids))
    for (auto [x, y] : llvm::zip(results, evaluate(*grid, batch)))
      if (canAgree(x, y) && !x.isUnwritten)
        x = unite(x, y, type);
}

LogicalResult KernelTensor::checkSizes() const {
  constexpr int64_t kSamples = 32;
  int64_t count = getNumElements();
  if (kernel->grids.size() == 1 || count == 0)
    return success();
  std::mt19937_64 random; // NOLINT(bugprone-random-generator-seed)
  std::vector<int64_t> positions = {0, count - 1};
  while (positions.size() < kSamples)
    positions.push_back(random() % count);
  Batch batch(positions);
  const Grid &first = *kernel->grids.front(), &last = *kernel->grids.back();
  for (auto [position, x, y] :
       llvm::zip(positions, evaluate(first, batch), evaluate(last, batch)))
    if (!canAgree(x, y))
      return result.getOwner()->emitOpError(
                 "must not depend on its open sizes, but element ")
             << spell(getCoordinates(position, shape)) << " of output "
             << result.getResultNumber() << " has one value"
             << spellSizes(first.interpreter) << " and another"
             << spellSizes(last.interpreter);
  return success();
}

/// A kernel's error is greatest with many short steps, or with few long ones,
/// so both are tried. The other sizes stay small, which keeps a sample cheap.
static SmallVector<std::array<int64_t, 3>> chooseSizes(const TileCode &code) {
  std::array<int64_t, 3> first = {16, 16, 16}, second = {24, 40, 48};
  if (code.freeSizes.empty()) {
    if (ScheduleAttr schedule = tile::KernelOp(code.kernel).getScheduleAttr())
      llvm::copy(schedule.getTile(), first.begin());
    return {first};
  }
  for (char letter : code.groupingSizes)
    second[tile::kSizeLetters.find(letter)] = 256;
  tile::KernelOp kernel = code.kernel;
  for (auto [small, large, group] : llvm::zip_equal(
           first, second,
           tile::getGroupSizes(kernel.getSteps(), *kernel.getBody()))) {
    small = std::gcd(small, group);
    large = std::gcd(large, group);
  }
  return {first, second};
}

FailureOr<std::vector<std::unique_ptr<Tensor>>>
ck::createKernelTensors(tile::KernelOp op,
                        function_ref<const Tensor &(Value)> getTensor,
                        function_ref<int64_t(OpFoldResult)> getInteger) {
  FailureOr<TileCode> code = TileCode::create(op);
  if (failed(code))
    return failure();
  auto kernel = std::make_shared<Kernel>();
  kernel->code = std::move(*code);
  for (Value input : op.getInputs()) {
    const Tensor *tensor = &getTensor(input);
    if (!tensor->getStorage() && !tensor->shape.empty())
      tensor =
          kernel->cached.emplace_back(std::make_unique<CachedTensor>(*tensor))
              .get();
    kernel->tensors.push_back(tensor);
  }
  for (Value output : op.getOutputs())
    kernel->tensors.push_back(&getTensor(output));

  Shape extents = llvm::map_to_vector(op.getMixedExtents(), getInteger);
  for (std::array<int64_t, 3> sizes : chooseSizes(kernel->code)) {
    Grid &grid = *kernel->grids.emplace_back(std::make_unique<Grid>(
        TileInterpreter{kernel->code, kernel->tensors, sizes}, extents));
    if (failed(grid.findStores()))
      return failure();
  }
  kernel->sumLength = kernel->grids.front()->getSumLength();

  std::vector<std::unique_ptr<Tensor>> results;
  for (auto [result, output] : llvm::zip(op.getResults(), op.getOutputs())) {
    auto tensor =
        std::make_unique<KernelTensor>(kernel, getTensor(output), result);
    if (failed(tensor->checkSizes()))
      return failure();
    results.push_back(std::move(tensor));
  }
  return results;
}

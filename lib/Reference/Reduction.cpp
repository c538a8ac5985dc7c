//===- Reduction.cpp - ck.reduce on intervals -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A row is a point of the kept letters. Its folds are evaluated one after the
// other, each in a pass of its own over the row's points.
//
//===----------------------------------------------------------------------===//

#include "Reduction.h"

#include "Folds.h"
#include "Product.h"
#include "mlir/IR/TypeUtilities.h"

#include <mutex>

using namespace mlir;
using namespace mlir::ck;

namespace {
/// A coordinate for each letter of a reduction.
struct Point {
  SmallVector<int64_t, 12> coordinates;
  /// A bit for each spatial axis whose derived coordinate does not exist.
  uint64_t outside = 0;
};

/// The results of a row's folds, in order.
using Row = SmallVector<Interval, 2>;
} // namespace

class ck::Reduction {
public:
  explicit Reduction(ReduceOp op) : letters(op.getLetters()), extents(op) {}

  LogicalResult bindExtents(ReduceOp op,
                            function_ref<int64_t(OpFoldResult)> getInteger);
  LogicalResult prepareCode(ReduceOp op,
                            function_ref<const Tensor &(Value)> getTensor);
  void evaluate(unsigned result, ArrayRef<int64_t> positions,
                MutableArrayRef<Interval> results) const;

  int64_t getSumLength() const {
    bool addsFloats = llvm::any_of(folds, [](Fold fold) {
      return fold.op.getKind() == FoldKind::Sum && fold.op.getType(0).isFloat();
    });
    return addsFloats ? llvm::product_of(extents.getShape(letters.over)) : 0;
  }

  ReductionLetters letters;
  Extents extents;
  SmallVector<const Tensor *> inputs;

private:
  struct Fold {
    FoldOp op;
    SmallVector<ScalarCode, 2> operands;
  };
  using Columns = std::vector<std::vector<Interval>>;

  /// Moves `point` to a row-major `position` among the letters of `term`.
  void place(Point &point, StringRef term, int64_t position) const;
  int64_t getPosition(const Point &point, StringRef term) const;
  void derive(Point &point) const;
  std::vector<Interval> read(unsigned input, ArrayRef<Point> points) const;
  /// Runs `code` at `points`, where `folded` has a list per result of a fold.
  void run(const ScalarCode &code, ArrayRef<Point> points,
           const Columns &folded, MutableArrayRef<Interval> results) const;
  Row foldRow(Point point) const;
  Row getRow(const Point &point) const;

  /// All letters, and their extents.
  std::string all, kept;
  Shape shape;
  bool isGradient = false;
  SmallVector<WindowAxis> windows;
  /// What each input's zero bits mean.
  SmallVector<Interval> paddings;
  /// Scalar code takes the inputs, then the indices, then the folds' results.
  SmallVector<std::string> indices;
  SmallVector<Fold, 0> folds;
  SmallVector<ScalarCode, 1> yields;

  mutable std::mutex mutex;
  mutable DenseMap<int64_t, Row> rows;
};

LogicalResult
Reduction::bindExtents(ReduceOp op,
                       function_ref<int64_t(OpFoldResult)> getInteger) {
  for (auto [term, input] : llvm::zip_equal(letters.operands, inputs))
    if (failed(extents.bind(term, input->shape)))
      return failure();
  for (auto [term, type] :
       llvm::zip_equal(letters.results, op.getResultTypes()))
    for (auto [letter, extent] :
         llvm::zip_equal(term, cast<ShapedType>(type).getShape()))
      if (ShapedType::isStatic(extent) &&
          failed(extents.bind({&letter, 1}, extent)))
        return failure();

  isGradient = letters.isGradient();
  ConvGeometry geometry = op.getGeometry();
  for (auto [axis, names, taps] :
       llvm::enumerate(letters.windows, op.getMixedWindow())) {
    FailureOr<WindowAxis> window =
        WindowAxis::get(op, geometry, axis, getInteger);
    if (failed(window) ||
        failed(extents.bind(names.substr(2), getInteger(taps))) ||
        (!geometry.sizes.empty() &&
         failed(extents.bind(names.substr(isGradient ? 0 : 1, 1),
                             getInteger(geometry.sizes[axis])))) ||
        failed(extents.bind(
            names.substr(1, 1),
            window->getOutputExtent(extents[names[0]], extents[names[2]]))))
      return failure();
    windows.push_back(*window);
  }
  kept = letters.getKept();
  all = kept + letters.over + letters.getDerived();
  shape = extents.getShape(all);
  return success();
}

LogicalResult
Reduction::prepareCode(ReduceOp op,
                       function_ref<const Tensor &(Value)> getTensor) {
  Block &body = *op.getBody();
  SmallVector<Value> arguments(body.getArguments());
  for (Type type : body.getArgumentTypes())
    paddings.push_back(
        Interval::real(isa<Float8E8M0FNUType>(type) ? 0x1p-127 : 0));
  for (IndexOp index : body.getOps<IndexOp>()) {
    arguments.push_back(index);
    indices.push_back(index.getLetters().str());
  }
  for (FoldOp fold : body.getOps<FoldOp>())
    llvm::append_range(arguments, fold.getResults());

  auto compile = [&](Operation *user, SmallVectorImpl<ScalarCode> &codes) {
    for (Value operand : user->getOperands()) {
      FailureOr<ScalarCode> code =
          ScalarCode::create(body, arguments, operand, [&](Value value) {
            return getTensor(value).getElement(0);
          });
      if (failed(code))
        return failure();
      codes.push_back(std::move(*code));
    }
    return success();
  };
  for (FoldOp fold : body.getOps<FoldOp>())
    if (failed(compile(fold, folds.emplace_back(Fold{fold, {}}).operands)))
      return failure();
  return compile(body.getTerminator(), yields);
}

void Reduction::place(Point &point, StringRef term, int64_t position) const {
  for (char letter : llvm::reverse(term)) {
    size_t axis = all.find(letter);
    point.coordinates[axis] = position % shape[axis];
    position /= shape[axis];
  }
}

int64_t Reduction::getPosition(const Point &point, StringRef term) const {
  int64_t position = 0;
  for (char letter : term) {
    size_t axis = all.find(letter);
    position = position * shape[axis] + point.coordinates[axis];
  }
  return position;
}

void Reduction::derive(Point &point) const {
  point.outside = 0;
  for (auto [axis, names, window] : llvm::enumerate(letters.windows, windows)) {
    auto at = [&](unsigned role) -> int64_t & {
      return point.coordinates[all.find(names[role])];
    };
    int64_t shift = at(2) * window.dilation - window.padBegin;
    bool isBetween = isGradient && (at(0) - shift) % window.stride != 0;
    int64_t derived = at(isGradient) = isGradient
                                           ? (at(0) - shift) / window.stride
                                           : at(1) * window.stride + shift;
    if (isBetween || derived < 0 || derived >= extents[names[isGradient]])
      point.outside |= uint64_t(1) << axis;
  }
}

std::vector<Interval> Reduction::read(unsigned input,
                                      ArrayRef<Point> points) const {
  StringRef term = letters.operands[input];
  uint64_t derived = 0;
  for (auto [axis, names] : llvm::enumerate(letters.windows))
    derived |= uint64_t(term.contains(names[isGradient])) << axis;
  SmallVector<int64_t> positions;
  for (const Point &point : points)
    if (!(point.outside & derived))
      positions.push_back(getPosition(point, term));
  Batch batch(positions);
  const Interval *next = batch.evaluate(*inputs[input]).begin();
  std::vector<Interval> elements;
  for (const Point &point : points)
    elements.push_back(point.outside & derived ? paddings[input] : *next++);
  return elements;
}

void Reduction::run(const ScalarCode &code, ArrayRef<Point> points,
                    const Columns &folded,
                    MutableArrayRef<Interval> results) const {
  Columns columns(inputs.size() + indices.size());
  for (auto [argument, column] : llvm::enumerate(columns)) {
    if (!code.reads(argument))
      continue;
    if (argument < inputs.size()) {
      column = read(argument, points);
      continue;
    }
    for (const Point &point : points)
      column.push_back(Interval::integer(
          getPosition(point, indices[argument - inputs.size()])));
  }
  SmallVector<ArrayRef<Interval>> arguments(columns.begin(), columns.end());
  arguments.append(folded.begin(), folded.end());
  code.run(arguments, results);
}

Row Reduction::foldRow(Point point) const {
  constexpr size_t kBatchSize = 512;
  int64_t count = llvm::product_of(extents.getShape(letters.over));
  Row row;
  Columns folded;
  for (const Fold &fold : folds) {
    FoldOp op = fold.op;
    auto accumulator = Accumulator::create(op.getKind(), op.getOperandTypes());
    for (int64_t position = 0; position < count;) {
      std::vector<Point> points;
      for (; position < count && points.size() < kBatchSize; ++position) {
        place(point, letters.over, position);
        derive(point);
        if (!point.outside)
          points.push_back(point);
      }
      Columns operands;
      for (const ScalarCode &code : fold.operands)
        run(code, points, folded, operands.emplace_back(points.size()));
      for (auto [value, where] :
           llvm::zip_equal(operands.front(), operands.back()))
        accumulator->add(value, where);
    }
    for (const Interval &result : accumulator->finish()) {
      row.push_back(result);
      folded.push_back({result});
    }
  }
  return row;
}

Row Reduction::getRow(const Point &point) const {
  if (folds.empty())
    return {};
  int64_t number = getPosition(point, kept);
  {
    std::lock_guard lock(mutex);
    if (auto found = rows.find(number); found != rows.end())
      return found->second;
  }
  Row row = foldRow(point);
  std::lock_guard lock(mutex);
  // Rows are many only where each is cheap.
  constexpr size_t kMaxRows = 1 << 18;
  if (rows.size() == kMaxRows)
    rows.clear();
  return rows[number] = row;
}

void Reduction::evaluate(unsigned result, ArrayRef<int64_t> positions,
                         MutableArrayRef<Interval> results) const {
  std::vector<Point> points;
  Columns folded;
  for (int64_t position : positions) {
    Point &point = points.emplace_back();
    point.coordinates.resize(all.size());
    place(point, letters.results[result], position);
    derive(point);
    Row row = getRow(point);
    folded.resize(row.size());
    for (auto [column, value] : llvm::zip_equal(folded, row))
      column.push_back(value);
  }
  run(yields[result], points, folded, results);
}

namespace {
struct ReducedTensor final : Tensor {
  ReducedTensor(const Reduction &reduction, unsigned result)
      : Tensor(reduction.extents.getShape(reduction.letters.results[result])),
        reduction(reduction), result(result) {}

  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final {
    reduction.evaluate(result, batch.positions, results);
  }

  int64_t getSumLength() const final { return reduction.getSumLength(); }

  const Reduction &reduction;
  unsigned result;
};
} // namespace

std::shared_ptr<Reduction>
ck::createReduction(ReduceOp op, function_ref<const Tensor &(Value)> getTensor,
                    function_ref<int64_t(OpFoldResult)> getInteger) {
  auto reduction = std::make_shared<Reduction>(op);
  for (Value input : op.getInputs())
    reduction->inputs.push_back(&getTensor(input));
  if (failed(reduction->bindExtents(op, getInteger)) ||
      failed(reduction->prepareCode(op, getTensor)))
    return nullptr;
  return reduction;
}

std::unique_ptr<Tensor> ck::createReducedTensor(const Reduction &reduction,
                                                unsigned result) {
  return std::make_unique<ReducedTensor>(reduction, result);
}

//===- TileInterpreter.cpp - Runs one point of a grid ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Each op follows its description in TileOps.td, on intervals. A scalar is a
// tile of one element.
//
//===----------------------------------------------------------------------===//

#include "TileInterpreter.h"

#include "Folds.h"
#include "TileProduct.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::ck;

Interval ck::unite(const Interval &x, const Interval &y, Type type) {
  if (x.isPoison || y.isPoison)
    return Interval::poison();
  if (type.isFloat())
    return Interval(x).include(y);
  auto [xMin, xMax] = x.getRange(getWidth(type), /*isSigned=*/true);
  auto [yMin, yMax] = y.getRange(getWidth(type), /*isSigned=*/true);
  return Interval::integer(std::min(xMin, yMin), std::max(xMax, yMax));
}

namespace {
using Elements = std::vector<Interval>;

/// A product's elements are worked out only when another kind of op reads them.
struct TileValue {
  Elements elements;
  std::optional<TileProduct> product = std::nullopt;
};
using Shared = std::shared_ptr<TileValue>;

class Point {
public:
  Point(const TileInterpreter &kernel, bool withValues,
        function_ref<void(const TileStore &)> store)
      : kernel(kernel), code(kernel.code), withValues(withValues), store(store),
        values(code.rules.size()) {}

  void run(ArrayRef<int64_t> indices);

  int64_t longestSum = 0;

private:
  /// In place of a position: outside the tensor, or not known.
  static constexpr int64_t kOutside = -1, kUnknown = -2;

  Shared &at(Value value) { return values[code.slots.at(value)]; }
  ArrayRef<Interval> get(Value value);
  void set(Value value, Elements elements) {
    at(value) = std::make_shared<TileValue>(std::move(elements));
  }
  std::optional<int64_t> getInteger(Value value, int64_t row = 0);
  std::array<int64_t, 2> getShape(Value value) const;
  const Tensor &getTensor(Value argument) const;
  bool isWanted(Value value) const {
    return withValues || code.addressing.contains(value);
  }

  SmallVector<Shared> run(Block &block);
  void run(Operation *op);
  void runElementwise(OpResult result);
  void runLoop(scf::ForOp op);
  void runBranch(scf::IfOp op);
  void runMma(tile::MmaOp op);
  void runFold(Operation *op, FoldKind kind, std::optional<uint64_t> side);
  void runRead(tile::AccessOpInterface op, Value padding);
  void runWrite(tile::AccessOpInterface op, std::optional<FoldKind> atomic);
  void reportUnknownStores(Operation *op);
  std::vector<int64_t> locate(tile::AccessOpInterface op);
  /// Makes the result of `element(row, column)`.
  template <typename Function>
  void generate(Value result, Function element);

  const TileInterpreter &kernel;
  const TileCode &code;
  bool withValues;
  function_ref<void(const TileStore &)> store;
  std::vector<Shared> values;
  /// Whether the ops that are running might not run in a right kernel.
  bool isSpeculative = false;
};
} // namespace

static ArrayRef<Interval> getElements(TileValue &value) {
  if (value.elements.empty())
    value.elements = value.product->getBounds();
  return value.elements;
}

ArrayRef<Interval> Point::get(Value value) { return getElements(*at(value)); }

std::optional<int64_t> Point::getInteger(Value value, int64_t row) {
  ArrayRef<Interval> elements = get(value);
  auto [least, greatest] = elements[elements.size() == 1 ? 0 : row].getRange(
      getWidth(getElementTypeOrSelf(value)), /*isSigned=*/true);
  return least == greatest ? std::optional(least) : std::nullopt;
}

std::array<int64_t, 2> Point::getShape(Value value) const {
  if (!isa<RankedTensorType>(value.getType()))
    return {1, 1};
  auto [rows, columns] = tile::getShape(value.getType());
  return {kernel.resolve(rows), kernel.resolve(columns)};
}

const Tensor &Point::getTensor(Value argument) const {
  size_t fromEnd = argument.getParentBlock()->getNumArguments() -
                   cast<BlockArgument>(argument).getArgNumber();
  return *kernel.tensors[kernel.tensors.size() - fromEnd];
}

template <typename Function>
void Point::generate(Value result, Function element) {
  auto [rows, columns] = getShape(result);
  Elements elements;
  elements.reserve(rows * columns);
  for (int64_t row : llvm::seq(rows))
    for (int64_t column : llvm::seq(columns))
      elements.push_back(element(row, column));
  set(result, std::move(elements));
}

void Point::runElementwise(OpResult result) {
  Operation *op = result.getOwner();
  const Rule &rule = code.rules[code.slots.at(result)];
  auto lists = llvm::map_to_vector<3>(op->getOperands(),
                                      [&](Value value) { return get(value); });
  // A selection passes on the poison of only the operand that it takes.
  size_t numPoisoning = isa<arith::SelectOp>(op) ? 1 : lists.size();
  int64_t columns = getShape(result)[1];
  generate(result, [&](int64_t row, int64_t column) {
    Operands operands = {};
    for (auto [i, list] : llvm::enumerate(lists)) {
      operands[i] = &list[list.size() == 1 ? 0 : row * columns + column];
      if (i < numPoisoning && operands[i]->isPoison)
        return Interval::poison();
    }
    return rule(operands);
  });
}

//===----------------------------------------------------------------------===//
// Control
//===----------------------------------------------------------------------===//

void Point::reportUnknownStores(Operation *op) {
  llvm::SaveAndRestore speculation(isSpeculative, true);
  op->walk([&](tile::AccessOpInterface access) {
    if (access->getNumResults() == 0)
      run(access);
  });
}

void Point::runLoop(scf::ForOp op) {
  std::optional<int64_t> begin = getInteger(op.getLowerBound()),
                         end = getInteger(op.getUpperBound()),
                         step = getInteger(op.getStep());
  if (!begin || !end || step.value_or(0) < 1) {
    reportUnknownStores(op);
    for (Value result : op.getResults())
      generate(result, [](int64_t, int64_t) { return Interval::poison(); });
    return;
  }
  SmallVector<Shared> carried = llvm::map_to_vector(
      op.getInitArgs(), [&](Value value) { return at(value); });
  for (int64_t i = *begin; i < *end;) {
    set(op.getInductionVar(), {Interval::integer(i)});
    for (auto [argument, value] : llvm::zip(op.getRegionIterArgs(), carried))
      at(argument) = std::move(value);
    carried = run(*op.getBody());
    if (llvm::AddOverflow(i, *step, i))
      break;
  }
  for (auto [result, value] : llvm::zip(op.getResults(), carried))
    at(result) = std::move(value);
}

void Point::runBranch(scf::IfOp op) {
  auto runSide = [&](bool isTaken) {
    Region &region = isTaken ? op.getThenRegion() : op.getElseRegion();
    return region.empty() ? SmallVector<Shared>() : run(region.front());
  };
  if (std::optional<int64_t> condition = getInteger(op.getCondition())) {
    for (auto [result, value] :
         llvm::zip(op.getResults(), runSide(*condition != 0)))
      at(result) = std::move(value);
    return;
  }
  llvm::SaveAndRestore speculation(isSpeculative, true);
  SmallVector<Shared> first = runSide(true), second = runSide(false);
  for (auto [result, x, y] : llvm::zip(op.getResults(), first, second)) {
    if (!isWanted(result))
      continue;
    Elements elements;
    for (auto [p, q] : llvm::zip_equal(getElements(*x), getElements(*y)))
      elements.push_back(unite(p, q, getElementTypeOrSelf(result)));
    set(result, std::move(elements));
  }
}

//===----------------------------------------------------------------------===//
// Arithmetic across elements
//===----------------------------------------------------------------------===//

void Point::runMma(tile::MmaOp op) {
  auto getFactor = [&](Value value) {
    return TileProduct::Factor{get(value), getElementTypeOrSelf(value)};
  };
  const TileValue &acc = *at(op.getAcc());
  TileProduct product = acc.product
                            ? *acc.product
                            : TileProduct(acc.elements, getShape(op)[1],
                                          getElementTypeOrSelf(op.getType()));
  product.add(getFactor(op.getLhs()), getFactor(op.getRhs()));
  longestSum = std::max(longestSum, product.getSumLength());
  at(op) = std::make_shared<TileValue>(Elements(), std::move(product));
}

void Point::runFold(Operation *op, FoldKind kind,
                    std::optional<uint64_t> side) {
  ArrayRef<Interval> source = get(op->getOperand(0));
  Type type = getElementTypeOrSelf(op->getOperand(0));
  auto [rows, columns] = getShape(op->getOperand(0));
  int64_t length = !side ? rows * columns : *side ? columns : rows;
  int64_t stride = side == 0u ? columns : 1;
  if (kind == FoldKind::Sum && type.isFloat())
    longestSum = std::max(longestSum, length);

  bool isScan = isa<tile::ScanOp>(op);
  bool isQuiet = !isScan && cast<tile::ReduceOp>(op).getQuiet();
  Elements results(source.size() / (isScan ? 1 : length));
  for (int64_t line : llvm::seq(int64_t(source.size()) / length)) {
    std::unique_ptr<Accumulator> fold = Accumulator::create(kind, type);
    bool mayPassOver = false;
    for (int64_t i : llvm::seq(length)) {
      int64_t position = (side == 0u ? line : line * length) + i * stride;
      fold->add(source[position], {});
      // A quiet fold may give the extreme of any terms that are numbers.
      mayPassOver |= isQuiet && source[position].nan;
      if (isScan || i + 1 == length)
        results[isScan ? position : line] =
            mayPassOver ? Interval::unbounded() : fold->finish().front();
    }
  }
  set(op->getResult(0), std::move(results));
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// The tensor's axes that the rows and the columns run along, or -1.
static std::array<int64_t, 2> getAxes(tile::AccessOpInterface op,
                                      int64_t columns) {
  int64_t last = std::ssize(op.getPosition()) - 1;
  std::optional<ArrayRef<int64_t>> along = op.getAlong();
  if (!isa<RankedTensorType>(op.getValue().getType()) ||
      (along && along->empty()))
    return {-1, -1};
  if (isa<tile::GatherOp, tile::ScatterOp>(op))
    return {-1, along                                         ? along->front()
                : op.getPosition().back().getType().isIndex() ? last
                                                              : -1};
  if (along ? along->size() == 2 : last >= 1)
    return {along ? along->front() : last - 1, along ? along->back() : last};
  int64_t only = along ? along->front() : last;
  return {columns == 1 ? only : -1, columns == 1 ? -1 : only};
}

std::vector<int64_t> Point::locate(tile::AccessOpInterface op) {
  const Shape &shape = getTensor(op.getMemory()).shape;
  auto [rows, columns] = getShape(op.getValue());
  auto [rowAxis, columnAxis] = getAxes(op, columns);
  std::optional<int64_t> rowEnd =
      op.getRowEnd() ? getInteger(op.getRowEnd(), 0) : INT64_MAX;
  std::vector<int64_t> positions(rows * columns, rowEnd ? kOutside : kUnknown);
  if (!rowEnd)
    return positions;
  for (int64_t row : llvm::seq(rows)) {
    MutableArrayRef<int64_t> line(&positions[row * columns], columns);
    // The columns from `begin` to `end` are inside, `stride` apart.
    int64_t offset = 0, stride = 1, begin = 0, end = columns;
    for (auto [axis, entry] : llvm::enumerate(op.getPosition())) {
      std::optional<int64_t> index = getInteger(entry, row);
      if (!index) {
        llvm::fill(line, kUnknown);
        end = 0;
        break;
      }
      // No tensor is this long, and sums of such numbers cannot overflow.
      int64_t start = std::clamp(*index, -(1L << 60), 1L << 60) +
                      (int64_t(axis) == rowAxis ? row : 0);
      stride *= shape[axis];
      if (int64_t(axis) == columnAxis) {
        begin = std::max<int64_t>(-start, 0);
        end = std::min(end, shape[axis] - start);
        start += begin;
        stride = 1;
      }
      if (start < 0 || start >= shape[axis] ||
          (int64_t(axis) == rowAxis && start >= *rowEnd))
        end = 0;
      offset = end > begin ? offset * shape[axis] + start : 0;
    }
    for (int64_t column = begin; column < end; ++column)
      line[column] = offset + (column - begin) * stride;
  }
  return positions;
}

void Point::runRead(tile::AccessOpInterface op, Value padding) {
  std::vector<int64_t> positions = locate(op), inside;
  llvm::copy_if(positions, std::back_inserter(inside),
                [](int64_t position) { return position >= 0; });
  Elements found(inside.size());
  Batch batch(inside);
  if (!inside.empty())
    getTensor(op.getMemory()).evaluate(batch, found);

  Interval outside = padding ? get(padding).front()
                     : getElementTypeOrSelf(op.getValue()).isFloat()
                         ? Interval::real(0)
                         : Interval::integer(0);
  Elements elements(positions.size(), outside);
  auto next = found.begin();
  for (auto [element, position] : llvm::zip(elements, positions))
    if (position != kOutside)
      element = position == kUnknown ? Interval::unbounded() : *next++;
  set(op.getValue(), std::move(elements));
}

void Point::runWrite(tile::AccessOpInterface op,
                     std::optional<FoldKind> atomic) {
  unsigned first =
      tile::KernelOp(code.kernel).getOutputArguments()[0].getArgNumber();
  TileStore made = {op,
                    cast<BlockArgument>(op.getMemory()).getArgNumber() - first,
                    atomic,
                    std::nullopt,
                    {}};
  if (isSpeculative)
    return store(made);
  std::vector<int64_t> inside;
  Elements elements;
  ArrayRef<Interval> all =
      withValues ? get(op.getValue()) : ArrayRef<Interval>();
  for (auto [i, position] : llvm::enumerate(locate(op))) {
    if (position == kUnknown)
      return store(made);
    if (position == kOutside)
      continue;
    inside.push_back(position);
    if (withValues)
      elements.push_back(all[i]);
  }
  made.positions = inside;
  made.values = elements;
  store(made);
}

//===----------------------------------------------------------------------===//
// The body
//===----------------------------------------------------------------------===//

static bool hasStores(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return WalkResult(failure(isa<tile::StoreOp, tile::ScatterOp>(inner)));
      })
      .wasInterrupted();
}

void Point::run(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([&](scf::ForOp op) { runLoop(op); })
      .Case([&](scf::IfOp op) { runBranch(op); })
      .Case([&](tile::MmaOp op) { runMma(op); })
      .Case<tile::LoadOp, tile::GatherOp>(
          [&](auto op) { runRead(op, op.getPadding()); })
      .Case<tile::StoreOp, tile::ScatterOp>(
          [&](auto op) { runWrite(op, op.getAtomic()); })
      .Case<tile::ReduceOp, tile::ScanOp>(
          [&](auto op) { runFold(op, op.getKind(), op.getSide()); })
      .Case([&](tile::SizeOp op) {
        auto extent = tile::Extent::open(op.getLetter().front());
        set(op, {Interval::integer(kernel.resolve(extent))});
      })
      .Case([&](tensor::DimOp op) {
        const Shape &shape = getTensor(op.getSource()).shape;
        set(op, {Interval::integer(shape[*op.getConstantIndex()])});
      })
      .Case([&](tile::IotaOp op) {
        generate(op, [side = op.getSide()](int64_t row, int64_t column) {
          return Interval::integer(side ? column : row);
        });
      })
      .Case([&](tile::BroadcastOp op) {
        ArrayRef<Interval> source = get(op.getSource());
        auto [rows, columns] = getShape(op.getSource());
        generate(op, [&](int64_t row, int64_t column) {
          return source[(rows == 1 ? 0 : row * columns) +
                        (columns == 1 ? 0 : column)];
        });
      })
      .Case([&](tile::TransposeOp op) {
        ArrayRef<Interval> source = get(op.getTile());
        int64_t columns = getShape(op.getTile())[1];
        generate(op, [&](int64_t row, int64_t column) {
          return source[column * columns + row];
        });
      })
      .Default([&](Operation *) {
        for (OpResult result : op->getResults())
          runElementwise(result);
      });
}

/// Returns what the block yields. A value that is not wanted may be null.
SmallVector<Shared> Point::run(Block &block) {
  for (Operation &op : block) {
    if (isa<scf::YieldOp>(op))
      return llvm::map_to_vector(op.getOperands(),
                                 [&](Value value) { return at(value); });
    if (llvm::any_of(op.getResults(),
                     [&](Value value) { return isWanted(value); }) ||
        hasStores(&op))
      run(&op);
  }
  return {};
}

void Point::run(ArrayRef<int64_t> indices) {
  tile::KernelOp op = code.kernel;
  for (auto [argument, index] : llvm::zip_equal(op.getIndices(), indices))
    set(argument, {Interval::integer(index)});
  for (Value argument : op.getInputArguments())
    if (!isa<RankedTensorType>(argument.getType()))
      set(argument, {getTensor(argument).getElement(0)});
  run(*op.getBody());
}

int64_t
TileInterpreter::run(ArrayRef<int64_t> indices, bool withValues,
                     function_ref<void(const TileStore &)> store) const {
  Point point(*this, withValues, store);
  point.run(indices);
  return point.longestSum;
}

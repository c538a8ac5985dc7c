//===- Attention.cpp - Which keys a query sees, and their scores ----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Attention.h"

#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Reference/Reference.h"
#include "llvm/Support/Parallel.h"

using namespace mlir;
using namespace mlir::ck;
using Estimate = Attention::Estimate;
using Point = Attention::Point;
using TensorGetter = function_ref<const Tensor &(Value)>;

//===----------------------------------------------------------------------===//
// Numbers and operands
//===----------------------------------------------------------------------===//

static Estimate getBetween(double lo, double hi) {
  return lo == hi ? Estimate{lo} : Estimate{(lo + hi) / 2, (hi - lo) / 2};
}

Estimate Estimate::of(const Interval &x) {
  return x.nan ? Estimate{NAN} : getBetween(x.lo, x.hi);
}

Interval Estimate::getInterval(const FloatFormat &format) const {
  if (!isFinite())
    return Interval::unbounded();
  return Interval::real(middle - radius)
      .include(middle + radius)
      .withBothZeros()
      .round(format);
}

Estimate Estimate::flush(const FloatFormat &format) const {
  if (std::abs(middle) - radius >= format.smallestNormal)
    return *this;
  return {middle, radius + std::min(std::abs(middle), format.smallestNormal)};
}

/// The row-major position of `point` in a tensor, or none if it lies outside.
static std::optional<int64_t> getPosition(const Point &point, StringRef term,
                                          ArrayRef<int64_t> shape) {
  int64_t position = 0;
  for (auto [letter, extent] : llvm::zip_equal(term, shape)) {
    if (point[letter] < 0 || point[letter] >= extent)
      return std::nullopt;
    position = position * extent + point[letter];
  }
  return position;
}

Point Attention::getPoint(int64_t position, StringRef term,
                          ArrayRef<int64_t> shape) {
  Point point = {};
  for (size_t axis = term.size(); axis--; position /= shape[axis])
    point[term[axis]] = position % shape[axis];
  return point;
}

Attention::Operand::Operand(const Tensor &tensor, StringRef term)
    : elements(tensor.getNumElements()), term(term), shape(tensor.shape) {
  constexpr size_t kBatchSize = 1024;
  llvm::parallelFor(
      0, llvm::divideCeil(elements.size(), kBatchSize), [&](size_t i) {
        auto positions = llvm::to_vector(llvm::seq<int64_t>(
            i * kBatchSize, std::min(elements.size(), (i + 1) * kBatchSize)));
        Batch batch(positions);
        for (auto [position, x] : llvm::zip(positions, batch.evaluate(tensor)))
          elements[position] = {x.nan ? NAN : float(x.lo), float(x.hi)};
      });
}

Estimate Attention::Operand::get(const Point &point) const {
  std::optional<int64_t> position = getPosition(point, term, shape);
  return position && !elements.empty()
             ? std::apply(getBetween, elements[*position])
             : Estimate();
}

Estimate Attention::multiply(const Operand &lhs, Point at, const Operand &rhs,
                             Point other, char letter) const {
  int64_t length = extents[letter];
  at[letter] = other[letter] = 0;
  std::optional<int64_t> i = getPosition(at, lhs.term, lhs.shape),
                         j = getPosition(other, rhs.term, rhs.shape);
  if (!i || !j)
    return {};
  auto getStride = [&](const Operand &operand) {
    return llvm::product_of(
        ArrayRef(operand.shape).drop_front(operand.term.find(letter) + 1));
  };
  int64_t lhsStride = getStride(lhs), rhsStride = getStride(rhs);
  auto read = [&](const Operand &operand, int64_t position) {
    return std::apply(getBetween, operand.elements[position]).flush(*format);
  };
  Estimate sum;
  for (int64_t d : llvm::seq(length))
    sum = sum + (read(lhs, *i + d * lhsStride) * read(rhs, *j + d * rhsStride))
                    .widen(kUnit * double(length + 8));
  return sum;
}

//===----------------------------------------------------------------------===//
// Sequences and pages
//===----------------------------------------------------------------------===//

static std::vector<int64_t> readIntegers(Value list, TensorGetter getTensor) {
  std::vector<int64_t> entries(list ? getTensor(list).getNumElements() : 0);
  for (auto [i, entry] : llvm::enumerate(entries))
    entry = getTensor(list)
                .getElement(i)
                .getRange(getWidth(list.getType()), true)
                .first;
  return entries;
}

std::vector<Attention::Range>
Attention::getRanges(AttentionClauses::Ranges lists, bool isPacked,
                     int64_t extent, TensorGetter getTensor) {
  std::vector<int64_t> offsets = readIntegers(lists.offsets, getTensor),
                       lengths = readIntegers(lists.lengths, getTensor);
  for (int64_t &offset : offsets)
    offset = std::clamp<int64_t>(offset, 0, extent);
  isDefined &= !isPacked || llvm::is_sorted(offsets);
  std::vector<Range> ranges(letters.sequence ? extents[letters.sequence] : 1);
  for (auto [i, range] : llvm::enumerate(ranges)) {
    range.offset = i < offsets.size() ? offsets[i] : 0;
    int64_t end = isPacked && i + 1 < offsets.size() ? offsets[i + 1] : extent;
    range.length = std::max<int64_t>(end - range.offset, 0);
    if (lists.lengths)
      range.length = std::clamp<int64_t>(lengths[i], 0, range.length);
  }
  return ranges;
}

bool Attention::findSequence(Point &point, char letter) const {
  bool isQuery = letter == letters.query;
  bool isPacked =
      letters.sequence && (isQuery || !clauses.pages.value) &&
      !StringRef(isQuery ? query.term : key.term).contains(letters.sequence) &&
      (isQuery ? clauses.queries : clauses.keys).offsets;
  for (auto [i, range] : llvm::enumerate(isQuery ? queries : keys)) {
    int64_t position = point[letter] - range.offset;
    if ((isPacked || int64_t(i) == point[letters.sequence]) && position >= 0 &&
        position < range.length) {
      point[letters.sequence] = i;
      point[letter] = position;
      return true;
    }
  }
  return false;
}

Point Attention::locateQuery(Point point) const {
  point[letters.query] += queries[point[letters.sequence]].offset;
  return point;
}

Point Attention::locateKey(Point point) const {
  int64_t &index = point[letters.key];
  index += keys[point[letters.sequence]].offset;
  if (clauses.pages.value) {
    int64_t slots = extents[letters.key], entry = index / slots;
    int64_t sequence = point[letters.sequence];
    point[letters.page] = pages[clauses.pages.term.front() == letters.sequence
                                    ? sequence * pagesPerSequence + entry
                                    : entry * keys.size() + sequence];
    index %= slots;
  }
  return point;
}

//===----------------------------------------------------------------------===//
// Scores
//===----------------------------------------------------------------------===//

int64_t Attention::getAlignedQuery(const Point &point) const {
  int64_t i = point[letters.sequence];
  return point[letters.query] +
         (clauses.isBottomRight ? keys[i].length - queries[i].length : 0);
}

Interval Attention::run(const Code &code, const Point &point,
                        ArrayRef<Interval> score) const {
  SmallVector<Interval> arguments(score);
  for (const auto &[tensor, term] : code.inputs) {
    std::optional<int64_t> position = getPosition(point, term, tensor->shape);
    arguments.push_back(position ? tensor->getElement(*position)
                                 : Interval::real(0));
  }
  for (char letter : code.letters)
    arguments.push_back(Interval::integer(
        letter == letters.query ? getAlignedQuery(point) : point[letter]));
  Interval result;
  code.code.run(llvm::map_to_vector(
                    arguments, [](const Interval &x) { return ArrayRef(x); }),
                result);
  return result;
}

std::optional<bool> Attention::isVisible(const Point &point) const {
  int64_t ahead = point[letters.key] - getAlignedQuery(point);
  if ((clauses.isCausal && ahead > 0) ||
      (window[0] >= 0 && -ahead > window[0]) ||
      (window[1] >= 0 && ahead > window[1]))
    return false;
  if (!mask)
    return true;
  auto [least, most] = run(*mask, point).getRange(1, /*isSigned=*/false);
  return least == most ? std::optional<bool>(least) : std::nullopt;
}

void Attention::forEachPosition(Point point, StringRef walked,
                                function_ref<void(const Point &)> visit) const {
  if (walked.empty())
    return visit(point);
  char letter = walked.front();
  int64_t count = letter == letters.query
                      ? queries[point[letters.sequence]].length
                  : letter == letters.key ? keys[point[letters.sequence]].length
                                          : extents[letter];
  for (point[letter] = 0; point[letter] < count; ++point[letter])
    forEachPosition(point, walked.drop_front(), visit);
}

void Attention::visitPair(const Point &point, Visitor visit) const {
  std::optional<bool> visible = isVisible(point);
  if (!visible)
    return visit(point, {.score = {NAN}});
  Pair pair;
  if (!*visible) {
    bool isSeenByAny = false;
    if (hasNonFinite)
      forEachPosition(point, letters.groups + letters.query,
                      [&](const Point &other) {
                        isSeenByAny = isSeenByAny || isVisible(other) != false;
                      });
    if (isSeenByAny)
      visit(point, pair);
    return;
  }

  pair.score = scale * multiply(query, locateQuery(point), key,
                                locateKey(point), letters.head);
  pair.slope = {1};
  if (score) {
    Interval argument = pair.score.getInterval(FloatFormat::get(CKTypeF32));
    pair.score = Estimate::of(run(*score, point, argument)).widen(8 * kUnit);
    if (slope)
      pair.slope = Estimate::of(run(*slope, point, argument));
  }
  if (Estimate added = bias.get(point);
      added.middle == -INFINITY && pair.score.isFinite())
    pair.score = added;
  else
    pair.score = pair.score + added.widen(8 * kUnit);
  if (pair.score.middle == -INFINITY)
    pair.score.radius = 0;
  if (dropout)
    pair.dropout = Estimate::of(run(*dropout, point));
  visit(point, pair);
}

void Attention::forEachKey(Point point, Visitor visit) const {
  forEachPosition(point, {&letters.key, 1},
                  [&](const Point &at) { visitPair(at, visit); });
}

void Attention::forEachQuery(Point point, Visitor visit) const {
  forEachPosition(point, letters.groups + letters.query,
                  [&](const Point &at) { visitPair(at, visit); });
}

//===----------------------------------------------------------------------===//
// Reading the op
//===----------------------------------------------------------------------===//

LogicalResult Attention::addCode(std::optional<Code> &code,
                                 const AttentionClauses::Code &source,
                                 Value result, TensorGetter getTensor) {
  if (!source.body)
    return success();
  SmallVector<Value> arguments(source.body->getArguments());
  std::string indexed;
  for (IndexOp index : source.body->getOps<IndexOp>()) {
    arguments.push_back(index);
    indexed += index.getLetters();
  }
  FailureOr<ScalarCode> made = ScalarCode::create(
      *source.body, arguments,
      result ? result : source.body->getTerminator()->getOperand(0),
      [&](Value outer) { return getTensor(outer).getElement(0); });
  if (failed(made))
    return failure();
  code = {std::move(*made), {}, indexed};
  for (const AttentionClauses::Input &input : source.inputs)
    code->inputs.emplace_back(&getTensor(input.value), input.term);
  return success();
}

LogicalResult Attention::bind(TensorGetter getTensor) {
  auto bindLetters = [&](Value tensor, StringRef term,
                         StringRef unmatched = "") {
    return !tensor || llvm::all_of(llvm::seq(term.size()), [&](size_t axis) {
      return unmatched.contains(term[axis]) ||
             succeeded(extents.bind(term.substr(axis, 1),
                                    getTensor(tensor).shape[axis]));
    });
  };
  for (const AttentionClauses::Input &input :
       {clauses.query, clauses.key, clauses.value})
    if (!bindLetters(input.value, input.term))
      return failure();
  StringRef sequence(&letters.sequence, 1);
  if (!bindLetters(clauses.pages.value, clauses.pages.term, {&letters.page, 1}))
    return failure();
  std::array lists = {clauses.queries, clauses.keys};
  std::array isPacked = {
      lists[0].offsets &&
          !StringRef(clauses.query.term).contains(letters.sequence),
      lists[1].offsets &&
          !StringRef(clauses.key.term).contains(letters.sequence) &&
          !clauses.pages.value};
  for (auto [own, packed] : llvm::zip_equal(lists, isPacked))
    if (!bindLetters(own.lengths, sequence) ||
        (!packed && !bindLetters(own.offsets, sequence)))
      return failure();
  for (auto [own, packed] : llvm::zip_equal(lists, isPacked))
    if (packed && !extents.has(letters.sequence))
      (void)extents.bind(
          sequence, std::max<int64_t>(getTensor(own.offsets).shape[0] - 1, 0));
  for (const AttentionClauses::Input &input : clauses.getOtherInputs())
    if (!bindLetters(input.value, input.term, clauses.getUnmatchedLetters()))
      return failure();

  numKeys = extents[letters.key];
  if (Value table = clauses.pages.value) {
    pages = readIntegers(table, getTensor);
    pagesPerSequence =
        getTensor(table).shape[clauses.pages.term.find(letters.page)];
    numKeys *= pagesPerSequence;
  }
  queries = getRanges(lists[0], isPacked[0], extents[letters.query], getTensor);
  keys = getRanges(lists[1], isPacked[1], numKeys, getTensor);
  return success();
}

std::shared_ptr<Attention>
Attention::create(Operation *op, TensorGetter getTensor,
                  function_ref<int64_t(OpFoldResult)> getInteger) {
  auto self = std::make_shared<Attention>(op);
  const AttentionClauses &clauses = self->clauses;
  Value slope;
  if (Block *body = clauses.score.body; body && isa<AttentionBwdOp>(op)) {
    Block derivative;
    ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
    b.setInsertionPointToEnd(&derivative);
    slope = differentiate(b, *body, [](Value value) { return value; });
    slope = slope ? slope : createFloat(b, b.getF32Type(), 0);
    body->getOperations().splice(std::prev(body->end()),
                                 derivative.getOperations());
  }
  if (failed(self->bind(getTensor)) ||
      failed(self->addCode(self->score, clauses.score, {}, getTensor)) ||
      (slope &&
       failed(self->addCode(self->slope, clauses.score, slope, getTensor))) ||
      failed(self->addCode(self->mask, clauses.mask, {}, getTensor)) ||
      failed(self->addCode(self->dropout, clauses.dropout, {}, getTensor)))
    return nullptr;

  auto read = [&](const AttentionClauses::Input &input) {
    return input.value ? Operand(getTensor(input.value), input.term)
                       : Operand();
  };
  self->query = read(clauses.query);
  self->key = read(clauses.key);
  self->value = read(clauses.value);
  self->bias = read(clauses.bias);
  self->sink = read(clauses.sink);
  for (const Operand *operand : {&self->query, &self->key, &self->value})
    self->hasNonFinite |=
        llvm::any_of(operand->elements, [](std::array<float, 2> ends) {
          return !std::isfinite(ends[0]) || !std::isfinite(ends[1]);
        });
  for (auto [reach, entry] : llvm::zip(self->window, clauses.window))
    reach = getInteger(entry);
  self->scale = clauses.scale
                    ? Estimate::of(getTensor(clauses.scale).getElement(0))
                    : Estimate{1 / std::sqrt(std::max<int64_t>(
                                       self->extents[self->letters.head], 1))};
  self->format = &FloatFormat::get(CKTypeBF16);
  for (const AttentionClauses::Input &input :
       {clauses.query, clauses.key, clauses.value})
    if (!isFloat8(getElementTypeOrSelf(input.value)))
      self->format = &FloatFormat::get(*getRuntimeType(input.value.getType()));
  return self;
}

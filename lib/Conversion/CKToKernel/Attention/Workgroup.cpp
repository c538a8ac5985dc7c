//===- Workgroup.cpp - What attention's kernels share ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Workgroup.h"

#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::attention;
using tile::Extent;

static Int clamp(Int value, Int most) { return max(min(value, most), 0); }

//===----------------------------------------------------------------------===//
// Sequences
//===----------------------------------------------------------------------===//

/// An entry that the list lacks counts as `most`.
Int Workgroup::loadEntry(const Tensor &list, Int sequence, Int most) {
  Type type = list.getElementType();
  Int entry(b, load(list, Place().with(letters.sequence, sequence),
                    most.get(b, type)));
  return clamp(entry, most.castTo(type)).castTo(i32);
}

Sequence Workgroup::loadRange(const SequenceAxis &axis, Int sequence) {
  Int extent = pass(axis.extent);
  Sequence range = {0, extent, extent};
  if (axis.offsets) {
    range.offset = loadEntry(axis.offsets, sequence, extent);
    Int end =
        axis.isPacked ? loadEntry(axis.offsets, sequence + 1, extent) : extent;
    range.length = ck::max(end - range.offset, 0);
  }
  // The last of packed sequences also has all that follows it.
  if (axis.isPacked)
    range.end = select(
        ck::isLess(sequence + 1, pass(problem.getExtent(letters.sequence))),
        ck::min(range.offset + range.length, extent), extent);
  if (axis.lengths)
    range.length = loadEntry(axis.lengths, sequence, range.length);
  return range;
}

/// Each sequence may leave a tile unfinished, and so may the rows before the
/// first.
Int Workgroup::getFirstTile(const SequenceAxis &axis, Int sequence, Int size,
                            Int rows) {
  Int offset = loadEntry(axis.offsets, sequence, pass(axis.extent));
  return select(ck::isEqual(sequence, 0), 0,
                offset * rows / size + sequence + 1, i32);
}

/// A binary search for the sequence that has tile `number`.
Int Workgroup::findSequence(const SequenceAxis &axis, Int number, Int size,
                            Int rows) {
  Int count = ck::max(pass(problem.getExtent(letters.sequence)), 1);
  Int bits = 32 - Int(b, b.createOrFold<math::CountLeadingZerosOp>(
                             (count - 1).get(b, i32)));
  Value found = Int(0).get(b, i32);
  loop(0, clamp(bits, 32), 1, &found, [&](Int step) {
    Int next = Int(b, found) + (Int(1) << (bits - 1 - step));
    found = select(ck::isLess(next, count) &&
                       isAtMost(getFirstTile(axis, next, size, rows), number),
                   next, Int(b, found), i32)
                .get(b, i32);
  });
  return ck::max(Int(b, found), 0);
}

void Workgroup::setWindow() {
  // No distance between a query and a key is larger.
  constexpr int64_t kFar = 2 * kMaxExtent;
  auto getReach = [&](int direction) -> std::optional<Int> {
    if (!problem.isBounded(direction))
      return std::nullopt;
    if (direction == 1 && clauses.isCausal)
      return 0;
    OpFoldResult entry = clauses.window[direction];
    Int reach = isa<Value>(entry) ? Int(b, capture(cast<Value>(entry)))
                                  : Int::of(b, entry);
    return select(ck::isLess(reach, 0), kFar, clamp(reach, kFar),
                  b.getIndexType())
        .castTo(i32);
  };
  left = getReach(0);
  right = getReach(1);
  shift = clauses.isBottomRight ? keys.length - queries.length : 0;
}

//===----------------------------------------------------------------------===//
// The grid
//===----------------------------------------------------------------------===//

void Workgroup::setDigits(StringRef term, Int number) {
  for (size_t position : llvm::reverse(llvm::seq(term.size()))) {
    char letter = term[position];
    Int extent =
        position == 0 ? 0 : ck::max(pass(problem.getExtent(letter)), 1);
    place.indices[letter] = problem.getExtent(letter).is(1) ? 0
                            : position == 0                 ? number
                                                            : number % extent;
    number = position == 0 ? number : number / extent;
  }
}

std::pair<Int, Int> Workgroup::addAxes(StringRef outer,
                                       const SequenceAxis &axis, Extent size,
                                       Int rows) {
  Int heads = problem.count(outer);
  Int spare = axis.isPacked
                  ? ck::max(problem.getExtent(letters.sequence), 1) + 1
                  : Int(bool(axis.offsets));
  // Hopper's persistent workgroups take a long causal tile with a short one.
  const Target &target = problem.target;
  if (!problem.isBounded(1) || problem.isBounded(0) || axis.isPacked ||
      !size.letter || target.has(Feature::WarpgroupMma)) {
    setDigits(outer, addAxis(heads));
    return {addAxis(rows, size, spare), 1};
  }

  // Elsewhere the long ones should start first. So several heads run side by
  // side: as many as have room for their operands in an XCD's cache, or as fill
  // its CUs twice.
  constexpr int kUsualRows = 128;
  Int bytes =
      problem.keys.extent * plan::getStorageBytes(problem.weightType) *
      (problem.getExtent(letters.head) + problem.getExtent(letters.value));
  Int most = ck::max(target.speeds.cacheBytes / ck::max(bytes, 1),
                     ceilDiv(2 * target.numCUs / target.numXCDs,
                             ck::max(rows / kUsualRows, 1)));
  Int share =
      select(ck::isEqual(heads % target.numXCDs, 0),
             ck::max(heads / target.numXCDs, 1), 1, problem.b.getIndexType());
  Int turns = ceilDiv(share, most), together = ceilDiv(share, turns);

  Int turn = addAxis(heads / share * turns);
  Int first = addAxis(rows, size, spare);
  Int own = addAxis(together), divisor = ck::max(pass(turns), 1);
  own = turn % divisor * pass(together) + own;
  setDigits(outer, turn / divisor * pass(share) + own);
  return {first, ck::isEqual(turns * together, share).is(1)
                     ? 1
                     : ck::isLess(own, pass(share))};
}

void Workgroup::forEachTile(
    StringRef outer, const SequenceAxis &axis, Extent extent, StringRef packed,
    function_ref<void(const Span &, const Place &)> buildTile) {
  auto [row, exists] =
      addAxes(outer, axis, extent, axis.extent * problem.count(packed));
  Int size = getSize(extent), rows = ck::max(pass(problem.count(packed)), 1);
  if (axis.isPacked)
    place.indices[letters.sequence] =
        findSequence(axis, row / size, size, rows);
  Int sequence = place.indices.lookup(letters.sequence).first;
  queries = loadRange(problem.queries, sequence);
  keys = loadRange(problem.keys, sequence);
  setWindow();

  // Tiles start where the sequence does. Those before it only store zeros.
  const Sequence &own = &axis == &problem.queries ? queries : keys;
  if (axis.offsets) {
    Int before = ceilDiv(own.offset * rows, size);
    if (axis.isPacked)
      before = select(ck::isEqual(sequence, 0), before,
                      getFirstTile(axis, sequence, size, rows), i32);
    row = row - before * size;
    exists = exists && ck::isLess(row, (own.end - own.offset) * rows);
  }

  branch(exists, {}, [&] {
    Int first = axis.offsets ? ck::max(row, 0) : row;
    Int end = axis.offsets ? ck::max(row + size, 0) : row + size;
    Span span = {first / rows, ck::min(ceilDiv(end, rows), own.length) - 1,
                 Index(row, 0)};
    if (axis.offsets || axis.lengths)
      span.last = select(isAtMost(end, 0) | ck::isLess(span.last, span.first),
                         span.first - 1, span.last, i32);
    place.shape = {extent, 1};
    if (packed.empty()) {
      Index results(row, 0);
      if (axis.offsets)
        results = {ck::max(own.offset + row, 0), 0,
                   clamp(own.offset + row + size, own.end)};
      return buildTile(span, place.with(axis.letter, results));
    }
    // A row before the axis wraps to one beyond it.
    Value number = getIndices({own.offset * rows + row, 0}, place.shape);
    Value digits = rem(number, rows), position = div(number, rows);
    for (char letter : llvm::reverse(packed)) {
      Int count = ck::max(pass(problem.getExtent(letter)), 1);
      place.indices[letter] = Index(rem(digits, count));
      digits = div(digits, count);
    }
    span.positions = Index(sub(position, own.offset));
    buildTile(span, place.with(
                        axis.letter,
                        Index(where(isLess(position, own.end), position, -1))));
  });
}

//===----------------------------------------------------------------------===//
// Which queries see which keys
//===----------------------------------------------------------------------===//

std::pair<Int, Int> Workgroup::getSeenKeys(const Span &span) {
  Int begin = left ? clamp(span.first + shift - *left, keys.length) : 0;
  Int end =
      right ? clamp(span.last + shift + *right + 1, keys.length) : keys.length;
  if (problem.queries.offsets || problem.queries.lengths)
    end = select(ck::isLess(span.last, span.first), 0, end, i32);
  return {begin, end};
}

std::pair<Int, Int> Workgroup::getSeeingQueries(const Span &span) {
  Int begin = right ? clamp(span.first - shift - *right, queries.length) : 0;
  Int end = left ? clamp(span.last - shift + *left + 1, queries.length)
                 : queries.length;
  if (problem.keys.offsets || problem.keys.lengths)
    end = select(ck::isLess(span.last, span.first), 0, end, i32);
  return {begin, end};
}

Span Workgroup::getSpan(Int first, Extent size, int side) {
  return {first, first + getSize(size) - 1, Index(first, side)};
}

Value Workgroup::isInSequence(const Span &span) {
  if (!problem.queries.offsets && !problem.queries.lengths)
    return nullptr;
  Value position = getIndices(span.positions, place.shape);
  return both(isLess(-1, position), isLess(position, queries.length));
}

Place Workgroup::locateScores(const Span &rows, const Span &columns,
                              tile::Shape shape) {
  return place.withShape(shape)
      .with(letters.query, rows.positions)
      .with(letters.key, columns.positions);
}

/// Each bound is worked out for a row, so that an element takes one comparison.
Value Workgroup::isBeforeEnd(const Place &scores) {
  const Index &rows = scores.indices.at(letters.query);
  Value query = getIndices(rows, scores.shape);
  Value key = getIndices(scores.indices.at(letters.key), scores.shape);
  if (rows.side != 1)
    return isLess(
        key, right ? Operand(min(add(query, shift + *right + 1), keys.length))
                   : keys.length);
  return both(isLess(query, where(isLess(key, keys.length), queries.length, 0)),
              right ? isLess(sub(key, shift + *right + 1), query) : nullptr);
}

Value Workgroup::isAfterStart(const Place &scores) {
  if (!left)
    return nullptr;
  const Index &rows = scores.indices.at(letters.query);
  Value query = getIndices(rows, scores.shape);
  Value key = getIndices(scores.indices.at(letters.key), scores.shape);
  return rows.side == 1 ? isLess(query, add(key, *left - shift + 1))
                        : isLess(add(query, shift - *left - 1), key);
}

Value Workgroup::hide(Value tile, const Span &rows, const Span &columns,
                      double filler, Int scales, Value factor) {
  Place scores = locateScores(rows, columns, tile::getShape(tile.getType()));
  // Rows past the end have no result, but columns would add to all.
  Int crossesEnd =
      rows.positions.side == 1
          ? isAtMost(queries.length, rows.last) |
                ck::isLess(keys.length, columns.first + getSize(kKeys))
          : isAtMost(keys.length, columns.last);
  if (right)
    crossesEnd =
        crossesEnd | ck::isLess(rows.first + shift + *right, columns.last);
  branch(crossesEnd | scales, &tile, [&] {
    tile = where(isBeforeEnd(scores), scales.is(0) ? tile : mul(tile, factor),
                 filler);
  });
  branch(left ? ck::isLess(columns.first, rows.last + shift - *left) : 0, &tile,
         [&] { tile = where(isAfterStart(scores), tile, filler); });
  return tile;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

Place Workgroup::locateQueries(Int first, Extent size) {
  Index rows(queries.offset + first, 0);
  if (problem.queries.offsets || problem.queries.lengths)
    rows.end = queries.offset + queries.length;
  return place.withShape({size, 1}).with(letters.query, rows);
}

Place Workgroup::locateKeys(Int first, Extent size, bool mayStartEarly) {
  auto [begin, end] = getSeenKeys({0, queries.length - 1, {}});
  mayStartEarly &= left && clauses.isBottomRight;
  Place rows = place.withShape({size, 1});
  if (!problem.pages && !clauses.mask.body && !mayStartEarly) {
    Index index(keys.offset + first, 0);
    if (problem.keys.offsets || problem.keys.lengths ||
        (right && !clauses.isBottomRight &&
         !ck::isEqual(end, pass(problem.keys.extent)).is(1)))
      index.end = keys.offset + end;
    return rows.with(letters.key, index);
  }

  Place logical = rows.with(letters.key, {first, 0});
  Value position = getIndices({first, 0}, rows.shape),
        isSeen = isLess(position, end);
  if (mayStartEarly)
    isSeen = both(isSeen, isLess(begin - 1, position));
  if (problem.seenKeys)
    isSeen = both(isSeen, load(problem.seenKeys, logical));
  else if (clauses.mask.body)
    isSeen = both(isSeen, getMask(logical));
  position = add(position, keys.offset);
  if (!problem.pages)
    return rows.with(letters.key, Index(where(isSeen, position, -1)));

  // With 64 bits for the page, the cache may have any size.
  Int slots = ck::max(pass(problem.getExtent(letters.key)), 1);
  Value page =
      load(problem.pages, rows.with(letters.page, Index(div(position, slots))));
  return rows.with(letters.page, Index(convert(page, b.getI64Type())))
      .with(letters.key, Index(where(isSeen, rem(position, slots), -1)));
}

Place Workgroup::locateHead(const Place &rows, char letter, int width,
                            Int part) {
  return rows.withShape({rows.shape[0], width}).with(letter, {part * width, 1});
}

Value Workgroup::loadHead(const Tensor &tensor, const Place &rows, char letter,
                          int width, Int part) {
  return load(tensor, locateHead(rows, letter, width, part));
}

std::function<Value(const Place &, Value *)>
Workgroup::prepareProduct(const Tensor &kept, const Place &rows,
                          const Tensor &other, char letter, HeadParts head,
                          Value *whole) {
  if (head.count.is(1)) {
    Value lhs = loadHead(kept, rows, letter, head.width);
    if (whole)
      *whole = lhs;
    return [=, this, &other](const Place &columns, Value *rhs) {
      Value own = loadHead(other, columns, letter, head.width);
      if (rhs)
        *rhs = own;
      return multiply(lhs, transpose(own));
    };
  }
  return [=, this, &kept, &other](const Place &columns, Value *) {
    Value sums = fill({rows.shape[0], columns.shape[0]}, 0);
    loop(0, pass(head.count), 1, &sums, [&](Int part) {
      Value lhs = loadHead(kept, rows, letter, head.width, part);
      sums = multiply(
          lhs, transpose(loadHead(other, columns, letter, head.width, part)),
          sums);
    });
    return sums;
  };
}

//===----------------------------------------------------------------------===//
// Scores
//===----------------------------------------------------------------------===//

Value Workgroup::getScale() {
  return clauses.scale
             ? capture(clauses.scale)
             : getDefaultScale(b, pass(problem.getExtent(letters.head)));
}

Value Workgroup::run(const AttentionClauses::Code &code, const Place &scores,
                     Value score, Value *slope) {
  if (!code.body)
    return score;
  SmallVector<Value> arguments(score ? 1 : 0, score);
  for (const AttentionClauses::Input &input : code.inputs)
    arguments.push_back(isa<TensorType>(input.value.getType())
                            ? load(problem.getTensor(input), scores)
                            : capture(input.value));
  auto getIndex = [&](StringRef term) {
    char letter = term.front();
    Value index = getIndices(scores.indices.at(letter), scores.shape);
    return letter == letters.query ? add(index, shift) : index;
  };
  IRMapping mapping;
  mapping.map(code.body->getArguments(), arguments);
  Value result = inlineCode(*code.body, mapping, getIndex);
  if (!slope)
    return result;

  // The derivative is scalar code too, which reads the values above.
  Block derivative;
  ImplicitLocOpBuilder scalar(b.getLoc(), b.getContext());
  scalar.setInsertionPointToEnd(&derivative);
  Value found =
      differentiate(scalar, *code.body, [](Value own) { return own; });
  YieldOp::create(scalar, found ? found : createFloat(scalar, f32, 0));
  *slope = inlineCode(derivative, mapping);
  return result;
}

Value Workgroup::getScores(Value products, const Place &scores, Value *slope) {
  Value bias;
  if (clauses.bias.value)
    bias = convert(load(problem.getTensor(clauses.bias), scores), f32);
  if (bias && !clauses.score.body)
    return apply<math::FmaOp>({products, getScale(), bias});
  Value own = run(clauses.score, scores, mul(products, getScale()), slope);
  return broadcast(bias ? add(own, bias) : own, scores.shape);
}

Value Workgroup::roundWeights(Value weights) {
  if (!problem.weightType.isBF16() || problem.target.has(Feature::RoundsToBf16))
    return convert(weights, problem.weightType);
  // Ties round away from zero, which takes one addition where rounding to even
  // takes four instructions.
  Value bits = apply<arith::ShRUIOp>({add(bitcast(weights, i32), 0x8000), 16});
  return bitcast(convert(bits, b.getI16Type()), problem.weightType);
}

//===----------------------------------------------------------------------===//
// Keys that a mask hides from all queries
//===----------------------------------------------------------------------===//

LogicalResult attention::findSeenKeys(Problem &problem) {
  const AttentionLetters &letters = problem.letters;
  const AttentionClauses::Code &mask = problem.clauses.mask;
  if (!mask.body)
    return success();
  std::string used;
  for (const AttentionClauses::Input &input : mask.inputs)
    used += input.term;
  for (IndexOp index : mask.body->getOps<IndexOp>())
    used += index.getLetters();
  std::string groups = getCommonLetters(letters.groups, used);
  if (groups.empty() && !StringRef(used).contains(letters.query))
    return success();

  // Each sequence has room for the longest, and is taken as if it were alone.
  std::string outer = std::string(letters.sequence != 0, letters.sequence) +
                      getCommonLetters(letters.batch, used);
  SmallVector<Int> shape = problem.extents.getExtents(outer);
  shape.push_back(problem.keys.extent);
  FailureOr<Storage> storage =
      problem.storages.allocate(problem.b.getI1Type(), shape);
  if (failed(storage))
    return failure();
  Tensor seen = {*storage, outer + letters.key, /*isMinor=*/true};
  SequenceAxis positions = {letters.key, problem.keys.extent, {}, {}, false};

  Workgroup w(problem);
  w.b.setLoc(NameLoc::get(w.b.getStringAttr("seen keys"), w.b.getLoc()));
  w.forEachTile(
      outer, positions, kKeys, "", [&](const Span &keys, const Place &results) {
        Value found = w.fill({kKeys, kQueries}, 0);
        auto [begin, end] = w.getSeeingQueries(keys);
        w.loop(0, w.pass(problem.count(groups)), 1, &found, [&](Int group) {
          w.setDigits(groups, group);
          w.loop(begin, end, w.getSize(kQueries), &found, [&](Int first) {
            Place scores = w.locateScores(w.getSpan(first, kQueries, 1), keys,
                                          {kKeys, kQueries});
            Value isInWindow =
                w.both(w.isBeforeEnd(scores), w.isAfterStart(scores));
            found = w.where(w.both(isInWindow, w.getMask(scores)), 1.0, found);
          });
        });
        w.store(w.isLess(0.0, w.reduce(FoldKind::Max, found, 1)), seen,
                results);
      });
  w.finish(1);
  problem.seenKeys = seen;
  return success();
}

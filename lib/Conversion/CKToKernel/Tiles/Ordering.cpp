//===- Ordering.cpp - Scans, top-k and grouping ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Generators.h"
#include "TileGrid.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/IR/Folds.h"
#include "CK/Dialect/Kernel/Scheduling/Candidates.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tiles;

static Value scan(TileGrid &w, FoldKind kind, Value tile, int side) {
  return tile::ScanOp::create(w.b, kind, tile, side);
}

/// Unlike `TileProgram::reduce`, this keeps NaN.
static Value reduce(TileGrid &w, FoldKind kind, Value tile, int side) {
  tile::Shape shape = tile::getShape(tile.getType());
  shape[side] = 1;
  return tile::ReduceOp::create(
      w.b, tile::getTileType(shape, getElementTypeOrSelf(tile)), kind, tile,
      w.b.getI64IntegerAttr(side), /*quiet=*/false);
}

/// Runs `buildBody` for each tile along `letter`.
static void forEachTile(TileGrid &w, char letter, int side, tile::Extent step,
                        ArrayRef<Value *> carried,
                        function_ref<void()> buildBody) {
  w.loop(0, step.letter ? w.pass(w.getExtent(letter)) : 1, w.getSize(step),
         carried, [&](Int first) {
           w.setSide(letter, {first, side}, step);
           buildBody();
         });
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

LogicalResult tiles::convert(ImplicitLocOpBuilder &b, Storages &storages,
                             ScanOp op) {
  Notation notation = *Notation::parse(op.getLayout());
  const Storage input = storages.get(op.getInput());
  TileGrid w(b);
  std::string letters = w.addLetters(input.extents);
  auto rename = [&](StringRef term) {
    return renameLetters(term, notation.operands[0], letters);
  };
  std::string term = rename(notation.result);
  FailureOr<Storage> output = storages.addComputed(op, w.getExtents(term));
  if (failed(output))
    return failure();

  // The columns follow memory, and the scan runs along them or down the rows.
  char over = rename(op.getOver())[0];
  std::string others = w.dropUnits(getOtherLetters(letters, {&over, 1}));
  int side = others.empty() || letters.find(others.back()) < letters.find(over);
  tile::Shape shape = {1, 1};
  if (side == 1) {
    w.addRows(others);
    shape[0] = others.empty() ? 1 : kRows;
  } else {
    w.addOuter(StringRef(others).drop_back());
    w.addColumns(StringRef(others).take_back());
    shape[1] = kColumns;
  }

  FoldKind kind = op.getKind();
  Type type = op.getComputeType();
  auto merge = [&](Value l, Value r) {
    return w.map({l, r}, [&](ImplicitLocOpBuilder &b, ValueRange x) {
      return kernel::mergeStates(
                 b, kind, {kernel::Elements{x[0]}, kernel::Elements{x[1]}})
          .front();
    });
  };
  Value carry = w.broadcast(
      arith::ConstantOp::create(w.b, kernel::getEmptyState(kind, type).front()),
      shape);
  forEachTile(w, over, side, side ? kColumns : kRows, &carry, [&] {
    Value x = w.convertAs(w.load(input, letters),
                          getElementTypeOrSelf(op.getInput()), type);
    w.store(w.convertAs(merge(carry, scan(w, kind, x, side)), type,
                        op.getType().getElementType()),
            *output, term);
    carry = merge(carry, reduce(w, kind, x, side));
  });
  return w.finish();
}

FailureOr<Storage> tiles::findGroupOffsets(ImplicitLocOpBuilder &b,
                                           Storages &storages,
                                           const Storage &sizes, Int rows) {
  FailureOr<Storage> offsets = storages.allocate(
      b.getI32Type(), {kernel::kMaxChosenTile, sizes.extents[0] + 1});
  if (failed(offsets))
    return failure();
  TileGrid w(b);
  std::string groups = w.addLetters(sizes.extents),
              entries = w.addLetters(offsets->extents);
  w.addOuter(entries.substr(0, 1));
  Type i64 = b.getI64Type();
  Value most = w.pass(rows).get(w.b, i64);
  Value spare = w.convert(w.getIndex(entries[0]), i64),
        height = w.add(spare, 1);
  Value rowsBefore = w.broadcast(createInteger(w.b, i64, 0), {1, 1}),
        tilesBefore = rowsBefore;
  auto sumBefore = [&](Value &carry, Value own) {
    Value before = w.add(carry, w.sub(scan(w, FoldKind::Sum, own, 1), own));
    carry = w.add(carry, reduce(w, FoldKind::Sum, own, 1));
    return before;
  };
  constexpr int64_t kWidth = 256;
  w.loop(0, w.pass(offsets->extents[1]), kWidth, {&rowsBefore, &tilesBefore},
         [&](Int first) {
           w.setSide(groups[0], {first, 1}, kWidth);
           w.setSide(entries[1], {first, 1}, kWidth);
           Value own = w.convert(w.max(w.load(sizes, groups), 0), i64);
           own = w.min(own, w.max(w.sub(most, sumBefore(rowsBefore, own)), 0));
           w.store(sumBefore(tilesBefore, w.div(w.add(own, spare), height)),
                   *offsets, entries);
         });
  if (failed(w.finish()))
    return failure();
  return offsets;
}

//===----------------------------------------------------------------------===//
// Top-k
//===----------------------------------------------------------------------===//

/// An integer that is greater for an element that comes earlier.
static Value getRank(ImplicitLocOpBuilder &b, Value element, Type type,
                     bool isSmallest) {
  unsigned width = type.getIntOrFloatBitWidth() == 64 ? 64 : 32;
  Type integer = b.getIntegerType(width);
  Int rank;
  if (type.isFloat()) {
    Value real =
        convertElement(b, element, type, width == 64 ? type : b.getF32Type());
    Int bits(b, arith::BitcastOp::create(b, integer, real));
    Int isNaN(b,
              arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, real, real));
    // Both zeros have a magnitude of 0.
    Int magnitude = bits & llvm::maxIntN(width);
    rank = select(isNaN, llvm::maxIntN(width),
                  select(isLess(bits, 0), 0 - magnitude, magnitude));
  } else {
    rank = Int(b, convertElement(b, element, type, integer));
  }
  return (isSmallest ? rank ^ -1 : rank).get(b, integer);
}

/// Takes k passes over each row. Each finds the first element after the one
/// that the pass before it found.
LogicalResult tiles::convert(ImplicitLocOpBuilder &b, Storages &storages,
                             TopKOp op) {
  Terms terms = *Terms::parse(op.getLayout());
  const Storage input = storages.get(op.getInput());
  auto [searched, counted] = op.getRankedLetters();
  int64_t k =
      op.getValues().getType().getDimSize(terms.results[0].find(counted));
  TileGrid w(b);
  std::string letters = w.addLetters(input.extents);
  char along = letters[terms.operands[0].find(searched)],
       place = w.addLetter(k);
  Int length = w.getExtent(along);
  if (failed(addCheck(b, isAtMost(k, length), "cannot take {} of {} elements",
                      {k, length})))
    return failure();
  SmallVector<Storage, 2> outputs;
  std::string from = terms.operands[0] + counted, to = letters + place;
  for (auto [result, term] : llvm::zip_equal(op.getResults(), terms.results)) {
    term = renameLetters(term, from, to);
    FailureOr<Storage> output =
        storages.addComputed(result, w.getExtents(term));
    if (failed(output))
      return failure();
    outputs.push_back(*output);
  }
  if (k == 0)
    return success();

  std::string rows = w.dropUnits(getOtherLetters(letters, {&along, 1}));
  w.addRows(rows);
  Type type = getElementTypeOrSelf(op.getInput());
  auto loadRanks = [&] {
    return w.map(w.load(input, letters),
                 [&](ImplicitLocOpBuilder &b, ValueRange x) {
                   return getRank(b, x[0], type, op.getSmallest());
                 });
  };
  // A short row stays in registers.
  constexpr int64_t kLongestResident = 1024;
  bool isResident =
      length.getConstant().value_or(INT64_MAX) <= kLongestResident;
  tile::Shape column = {rows.empty() ? 1 : kRows, 1},
              shape = {column[0],
                       isResident ? *length.getConstant() : kColumns};
  w.setSide(along, {0, 1}, shape[1]);
  Value resident = loadRanks();
  Type integer = getElementTypeOrSelf(resident);
  auto [lowest, highest] = getIntegerRange(integer);
  auto fill = [&](Type type, int64_t number, tile::Shape shape) {
    return w.broadcast(createInteger(w.b, type, number), shape);
  };
  auto precedes = [&](Value rank, Value position, Value otherRank,
                      Value otherPosition) {
    return w.apply<arith::OrIOp>(
        {w.isLess(otherRank, rank), w.both(w.isEqual(rank, otherRank),
                                           w.isLess(position, otherPosition))});
  };

  Value lastRank = fill(integer, highest, column),
        last = fill(w.i32, -1, column);
  w.loop(0, k, 1, {&lastRank, &last}, [&](Int pass) {
    Value bestRank = fill(integer, lowest, shape),
          best = fill(w.i32, INT32_MAX, shape);
    forEachTile(w, along, 1, shape[1], {&bestRank, &best}, [&] {
      Value ranks = isResident ? resident : loadRanks(),
            positions = w.getIndex(along);
      Value wins = w.both(
          w.both(w.isInside(along), precedes(lastRank, last, ranks, positions)),
          precedes(ranks, positions, bestRank, best));
      bestRank = w.where(wins, ranks, bestRank);
      best = w.where(wins, positions, best);
    });
    lastRank = reduce(w, FoldKind::Max, bestRank, 1);
    last = reduce(w, FoldKind::Min,
                  w.where(w.isEqual(bestRank, lastRank), best, INT32_MAX), 1);
    w.setIndex(place, pass.get(w.b, w.i32));
    w.setIndex(along, last);
    w.store(w.load(input, letters), outputs[0], terms.results[0]);
    w.store(last, outputs[1], terms.results[1]);
  });
  return w.finish();
}

//===----------------------------------------------------------------------===//
// Grouping
//===----------------------------------------------------------------------===//

/// A workgroup for each key counts the entries before its own, and then places
/// those. One more takes the entries that have no group.
LogicalResult tiles::convert(ImplicitLocOpBuilder &b, Storages &storages,
                             GroupOp op) {
  const Storage keys = storages.get(op.getKeys());
  int64_t count = op.getSizes().getType().getDimSize(0);
  FailureOr<Storage> sizes = storages.addComputed(op.getSizes(), Int(count)),
                     order = storages.addComputed(op.getOrder(), keys.extents),
                     places =
                         storages.addComputed(op.getPlaces(), keys.extents);
  if (failed(sizes) || failed(order) || failed(places))
    return failure();
  TileGrid w(b);
  std::string all = w.addLetters(Int(count + 1)),
              group = w.addLetters(Int(count)),
              entry = w.addLetters(keys.extents),
              target = w.addLetters(keys.extents);
  w.addOuter(all);
  Value own = w.getIndex(all[0]);
  auto loadKeys = [&] {
    Value key = w.load(keys, entry);
    key = w.convert(w.apply<arith::MinUIOp>({key, Int(count)}), w.i32);
    return w.where(w.isInside(entry[0]), key, INT32_MAX);
  };
  auto toCount = [&](Value condition) { return w.where(condition, 1, 0); };

  Value before = w.broadcast(Int(0).get(w.b, w.i32), {kRows, 1}), size = before;
  forEachTile(w, entry[0], 0, kRows, {&before, &size}, [&] {
    Value key = loadKeys();
    before = w.add(before, toCount(w.isLess(key, own)));
    size = w.add(size, toCount(w.isEqual(key, own)));
  });
  w.setIndex(group[0], own);
  w.store(reduce(w, FoldKind::Sum, size, 0), *sizes, group);

  Value next = reduce(w, FoldKind::Sum, before, 0);
  forEachTile(w, entry[0], 0, kRows, &next, [&] {
    Value isOwn = w.isEqual(loadKeys(), own), ones = toCount(isOwn),
          position = w.getIndex(entry[0]);
    Value place = w.add(next, w.sub(scan(w, FoldKind::Sum, ones, 0), ones));
    w.setIndex(target[0], w.where(isOwn, place, -1));
    w.store(position, *order, target);
    w.setIndex(target[0], w.where(isOwn, position, -1));
    w.store(place, *places, target);
    next = w.add(next, reduce(w, FoldKind::Sum, ones, 0));
  });
  return w.finish();
}

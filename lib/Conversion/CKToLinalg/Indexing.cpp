//===- Indexing.cpp - Gathers, scans and sorts as linalg ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// linalg has no scatter, scan or sort. So each element looks at all others
// along the axis, which takes quadratic time.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Nest.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::lowering;

/// A second loop along the axis that is scanned or sorted.
constexpr char kOther = '#';

static SmallVector<Operand> bindAll(Nest &nest, Operation *op,
                                    const Terms &terms) {
  SmallVector<Operand> operands =
      getOperands(terms.operands, op->getOperands());
  for (const Operand &operand : operands)
    nest.bind(operand);
  nest.bindResults(terms.results);
  return operands;
}

static Operand alongOther(Nest &nest, Operand operand, char letter) {
  nest.extents[kOther] = nest.extents.lookup(letter);
  llvm::replace(operand.term, letter, kOther);
  return operand;
}

static Int toIndex(ImplicitLocOpBuilder &b, Value integer) {
  return Int(b, integer).castTo(b.getIndexType());
}

Values lowering::lower(Nest &nest, GatherOp op) {
  Terms terms = *Terms::parse(op.getLayout());
  SmallVector<Operand> operands = bindAll(nest, op, terms);
  std::string indexed = op.getIndexedLetters();
  auto read = [&](ValueRange indices) {
    return nest.read(operands[0], [&](char letter) {
      size_t number = indexed.find(letter);
      return number == std::string::npos ? nest.getIndex(letter)
                                         : toIndex(nest.b, indices[number]);
    });
  };
  return {nest.map(ArrayRef(operands).drop_front(), terms.results[0],
                   op.getType().getElementType(), read)
              .value};
}

Values lowering::lower(Nest &nest, ScatterOp op) {
  SmallVector<Operand> operands =
      bindAll(nest, op, *Terms::parse(op.getLayout()));
  auto update = [&](ValueRange elements) {
    Int hits = 1;
    for (auto [letter, index] :
         llvm::zip(op.getIndexedLetters(), elements.drop_front()))
      hits = hits && isEqual(nest.getIndex(letter), toIndex(nest.b, index));
    return Values{arith::SelectOp::create(nest.b, hits.getBool(nest.b),
                                          elements.front(), elements.back())};
  };
  return {
      nest.run(ArrayRef(operands).drop_front(), operands[0], update)[0].value};
}

Values lowering::lower(Nest &nest, ScanOp op) {
  Terms terms = *Terms::parse(op.getLayout());
  char over = op.getOver()[0];
  Operand input = alongOther(nest, bindAll(nest, op, terms)[0], over);
  Type from = getElementTypeOrSelf(input.value), wide = op.getComputeType(),
       to = op.getType().getElementType();
  Operand totals = nest.fold(
      op.getKind(), input, terms.results[0], wide, [&](ValueRange elements) {
        return nest.keepIf(isAtMost(nest.getIndex(kOther), nest.getIndex(over)),
                           convertElement(nest.b, elements[0], from, wide),
                           op.getKind());
      });
  auto narrow = [&](ValueRange elements) {
    return convertElement(nest.b, elements[0], wide, to);
  };
  return {nest.map(totals, totals.term, to, narrow).value};
}

/// For each element of `input`, how many come before it along `letter`. Of two
/// that are level, the earlier comes first.
static Operand rank(Nest &nest, const Operand &input, char letter, Type type,
                    function_ref<Int(Value, Value)> precedes) {
  return nest.fold(
      FoldKind::Sum, {input, alongOther(nest, input, letter)}, input.term, type,
      [&](ValueRange elements) {
        Int isBefore = precedes(elements[1], elements[0]) |
                       (isLess(nest.getIndex(kOther), nest.getIndex(letter)) &&
                        !precedes(elements[0], elements[1]));
        return select(isBefore, 1, 0, type).get(nest.b, type);
      });
}

/// The positions along `letter` in the order of their `ranks`, along `place`.
static Operand invert(Nest &nest, const Operand &ranks, char letter, char place,
                      StringRef term) {
  Type type = getElementTypeOrSelf(ranks.value);
  return nest.fold(FoldKind::Sum, ranks, term, type, [&](ValueRange elements) {
    return nest.keepIf(
        isEqual(toIndex(nest.b, elements[0]), nest.getIndex(place)),
        nest.getIndex(letter).get(nest.b, type));
  });
}

Values lowering::lower(Nest &nest, TopKOp op) {
  Terms terms = *Terms::parse(op.getLayout());
  Operand input = bindAll(nest, op, terms)[0];
  auto [searched, place] = op.getRankedLetters();
  Type type = getElementTypeOrSelf(input.value);
  Type wide = type.getIntOrFloatBitWidth() == 64 ? type
              : type.isFloat()                   ? Type(nest.b.getF32Type())
                                                 : nest.b.getI32Type();
  Operand ranks = rank(
      nest, input, searched, getElementTypeOrSelf(op.getPositions()),
      [&](Value x, Value y) {
        x = convertElement(nest.b, x, type, wide);
        y = convertElement(nest.b, y, type, wide);
        return op.getSmallest() ? nest.isGreater(y, x) : nest.isGreater(x, y);
      });
  Operand positions = invert(nest, ranks, searched, place, terms.results[1]);
  Operand values =
      nest.map(positions, terms.results[0], type, [&](ValueRange elements) {
        return nest.read(input, [&](char letter) {
          return letter == searched ? toIndex(nest.b, elements[0])
                                    : nest.getIndex(letter);
        });
      });
  return {values.value, positions.value};
}

Values lowering::lower(Nest &nest, GroupOp op) {
  Operand keys = bindAll(nest, op, {{"n"}, {"g", "p"}})[0];
  Type type = nest.b.getI32Type();
  Operand sizes =
      nest.fold(FoldKind::Sum, keys, "g", type, [&](ValueRange elements) {
        return select(isEqual(toIndex(nest.b, elements[0]), nest.getIndex('g')),
                      1, 0, type)
            .get(nest.b, type);
      });
  auto getGroup = [&](Value key) {
    Int own = toIndex(nest.b, key), count = nest.getExtent('g');
    return select(isBelow(own, count), own, count);
  };
  Operand places = rank(nest, keys, 'n', type, [&](Value x, Value y) {
    return isLess(getGroup(x), getGroup(y));
  });
  return {sizes.value, invert(nest, places, 'n', 'p', "p").value, places.value};
}

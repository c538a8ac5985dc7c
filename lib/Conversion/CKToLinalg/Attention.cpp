//===- Attention.cpp - Attention and its gradient as linalg ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Packed and paged operands are first laid out with a row for each sequence.
// The scores are a tensor of their own.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Nest.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::lowering;

namespace {
class Attention {
public:
  Attention(Nest &nest, const AttentionClauses &op);
  Values lowerForward(AttentionOp forward);
  Values lowerBackward(AttentionBwdOp backward);

private:
  /// Where the current sequence's queries or keys are.
  struct Range {
    Int offset, length;
  };
  Range getRange(char letter);
  Int getAlignedQuery();
  /// The term of a tensor with a row for each sequence, and without pages.
  std::string getDenseTerm(StringRef term) const;
  /// Between that form, in f32, and the op's own, which has `letter` for
  /// positions.
  Operand unpack(const Operand &tensor, char letter);
  Value pack(const Operand &dense, StringRef term, char letter, Value like,
             FoldKind kind = FoldKind::Sum);

  Value runCode(const AttentionClauses::Code &code, Value score,
                IRMapping &mapping);
  Value getScale();
  Value getDropout();
  /// Gives the scaled products, and the scores, which are -inf for a hidden
  /// key.
  std::pair<Operand, Operand> getScores(const Operand &query,
                                        const Operand &key);
  Int isHidden(Value score);
  Value getWeight(Value score, Value lse);
  /// Sums `weights` times `rows` over the pairs that see each other.
  Operand addRows(const Operand &scores, const Operand &weights,
                  const Operand &rows, StringRef term);

  template <typename OpTy, typename... Operands>
  Value apply(Operands... operands) {
    return OpTy::create(b, operands...);
  }
  Value widen(Value element) {
    return convertElement(b, element, element.getType(), f32);
  }

  Nest &nest;
  ImplicitLocOpBuilder &b;
  const AttentionClauses &op;
  const AttentionLetters &letters;
  Type f32;
  /// The extent of the keys' letter in memory.
  OpFoldResult slots;
};
} // namespace

Attention::Attention(Nest &nest, const AttentionClauses &op)
    : nest(nest), b(nest.b), op(op), letters(op.letters), f32(b.getF32Type()) {
  for (const Operand &operand : {op.query, op.key, op.value})
    nest.bind(operand);
  slots = nest.extents.lookup(letters.key);
  if (op.pages.value) {
    nest.extents.erase(letters.page);
    nest.bind(op.pages);
    nest.extents[letters.key] = getAsOpFoldResult(
        (Int::of(b, slots) * nest.getExtent(letters.page)).getIndex(b));
  }
  if (!letters.sequence || nest.extents.contains(letters.sequence))
    return;
  // A list of offsets without lengths has one more entry, for the end.
  Value list = op.queries.lengths ? op.queries.lengths : op.queries.offsets;
  Int count =
      Int(b, b.createOrFold<tensor::DimOp>(list, 0)) - !op.queries.lengths;
  nest.extents[letters.sequence] = getAsOpFoldResult(count.getIndex(b));
}

Attention::Range Attention::getRange(char letter) {
  bool isQuery = letter == letters.query;
  auto [offsets, lengths] = isQuery ? op.queries : op.keys;
  Int extent = nest.getExtent(letter), end = extent;
  auto read = [&](Value list, int ahead) {
    Value entry = nest.read({list, "s"}, [&](char) {
      return nest.getIndex(letters.sequence) + ahead;
    });
    return max(min(Int(b, entry).castTo(b.getIndexType()), extent), 0);
  };
  Int offset = offsets ? read(offsets, 0) : 0;
  if (offsets && (isQuery || !op.pages.value) &&
      !llvm::is_contained((isQuery ? op.query : op.key).term, letters.sequence))
    end = select(isLess(nest.getIndex(letters.sequence) + 1,
                        Int(b, b.createOrFold<tensor::DimOp>(offsets, 0))),
                 read(offsets, 1), extent);
  Int length = max(end - offset, 0);
  return {offset, lengths ? min(read(lengths, 0), length) : length};
}

Int Attention::getAlignedQuery() {
  return nest.getIndex(letters.query) +
         (op.isBottomRight
              ? getRange(letters.key).length - getRange(letters.query).length
              : 0);
}

std::string Attention::getDenseTerm(StringRef term) const {
  return getDistinctLetters(
      std::string(letters.sequence != 0, letters.sequence) +
      getOtherLetters(term, {&letters.page, 1}));
}

Operand Attention::unpack(const Operand &tensor, char letter) {
  return nest.map({}, getDenseTerm(tensor.term), f32, [&](ValueRange) {
    auto [offset, length] = getRange(letter);
    Int position = nest.getIndex(letter) + offset, page = 0;
    if (op.pages.value && letter == letters.key) {
      Value entry = nest.read(op.pages, [&](char own) {
        return own == letters.page ? position / Int::of(b, slots)
                                   : nest.getIndex(own);
      });
      page = Int(b, entry).castTo(b.getIndexType());
      position = position % Int::of(b, slots);
    }
    auto locate = [&](char own) {
      return own == letter         ? position
             : own == letters.page ? page
                                   : nest.getIndex(own);
    };
    return widen(
        nest.read(tensor, locate, isLess(nest.getIndex(letter), length)));
  });
}

Value Attention::pack(const Operand &dense, StringRef term, char letter,
                      Value like, FoldKind kind) {
  // With pages, the result has one for each entry of the table.
  constexpr char kEntry = '#', kSlot = '$';
  std::string own = term.str();
  bool isPaged = op.pages.value && letter == letters.key;
  if (isPaged) {
    llvm::replace(own, letters.page, kEntry);
    llvm::replace(own, letter, kSlot);
    nest.extents[kSlot] = slots;
    nest.extents[kEntry] = getAsOpFoldResult(
        (nest.getExtent(letters.page) * nest.getExtent(letters.sequence))
            .getIndex(b));
  }
  auto read = [&](ValueRange) {
    auto [offset, length] = getRange(letter);
    Int position = nest.getIndex(isPaged ? kSlot : letter) - offset, isOwn = 1;
    if (isPaged) {
      Int entry = nest.getIndex(kEntry),
          columns = nest.getExtent(op.pages.term[1]);
      std::array<Int, 2> at = {entry / columns, entry % columns};
      position =
          position + at[op.pages.term.find(letters.page)] * Int::of(b, slots);
      isOwn = isEqual(at[op.pages.term.find(letters.sequence)],
                      nest.getIndex(letters.sequence));
    }
    Value element = nest.read(dense, [&](char other) {
      return other == letter ? position : nest.getIndex(other);
    });
    return nest.keepIf(isOwn && isBelow(position, length), element, kind);
  };
  Operand packed = letters.sequence ? nest.fold(kind, {}, own, f32, read,
                                                StringRef(&letters.sequence, 1))
                                    : dense;
  Type type = getElementTypeOrSelf(like);
  return nest
      .map(packed, own, type,
           [&](ValueRange elements) {
             return convertElement(b, elements[0], f32, type);
           })
      .value;
}

Value Attention::runCode(const AttentionClauses::Code &code, Value score,
                         IRMapping &mapping) {
  Values arguments(score ? 1 : 0, score);
  for (const Operand &input : code.inputs)
    arguments.push_back(
        nest.read(input, [&](char letter) { return nest.getIndex(letter); }));
  return nest.inlineCode(*code.body, arguments, mapping, [&](StringRef letter) {
    return letter[0] == letters.query ? getAlignedQuery()
                                      : nest.getIndex(letter[0]);
  })[0];
}

Value Attention::getScale() {
  if (op.scale)
    return op.scale;
  Value head = nest.getExtent(letters.head).get(b, b.getI64Type());
  return apply<math::RsqrtOp>(apply<arith::SIToFPOp>(f32, head));
}

Value Attention::getDropout() {
  IRMapping mapping;
  return op.dropout.body ? runCode(op.dropout, {}, mapping)
                         : createFloat(b, f32, 1);
}

Int Attention::isHidden(Value score) {
  return {b, apply<arith::CmpFOp>(arith::CmpFPredicate::OEQ, score,
                                  createFloat(b, f32, -INFINITY))};
}

std::pair<Operand, Operand> Attention::getScores(const Operand &query,
                                                 const Operand &key) {
  std::string term = letters.getScores();
  Operand products = nest.fold(
      FoldKind::Sum, {query, key}, term, f32, [&](ValueRange elements) {
        return apply<arith::MulFOp>(elements[0], elements[1]);
      });
  products = nest.map(products, term, f32, [&](ValueRange elements) {
    return apply<arith::MulFOp>(elements[0], getScale());
  });
  auto mask = [&](ValueRange elements) {
    IRMapping mapping;
    Value score =
        op.score.body ? runCode(op.score, elements[0], mapping) : elements[0];
    Int ahead = nest.getIndex(letters.key) - getAlignedQuery();
    Int isSeen = op.isCausal ? isAtMost(ahead, 0) : 1;
    for (char letter : {letters.query, letters.key})
      isSeen = isSeen && isLess(nest.getIndex(letter), getRange(letter).length);
    for (auto [distance, bound] :
         llvm::zip(std::array{0 - ahead, ahead}, op.window))
      isSeen = isSeen && !(isAtMost(0, Int::of(b, bound)) &&
                           isLess(Int::of(b, bound), distance));
    if (op.mask.body)
      isSeen = isSeen && Int(b, runCode(op.mask, {}, mapping));
    if (op.bias.value) {
      Value bias = widen(nest.read(
          op.bias, [&](char letter) { return nest.getIndex(letter); }));
      isSeen = isSeen && !isHidden(bias);
      score = apply<arith::AddFOp>(score, bias);
    }
    return nest.keepIf(isSeen, score, FoldKind::Max);
  };
  return {products, nest.map(products, term, f32, mask)};
}

Value Attention::getWeight(Value score, Value lse) {
  return nest.keepIf(!isHidden(score),
                     apply<math::ExpOp>(apply<arith::SubFOp>(score, lse)));
}

Operand Attention::addRows(const Operand &scores, const Operand &weights,
                           const Operand &rows, StringRef term) {
  return nest.fold(FoldKind::Sum, {scores, weights, rows}, getDenseTerm(term),
                   f32, [&](ValueRange elements) {
                     return nest.keepIf(
                         !isHidden(elements[0]),
                         apply<arith::MulFOp>(elements[1], elements[2]));
                   });
}

Values Attention::lowerForward(AttentionOp forward) {
  Operand scores =
      getScores(unpack(op.query, letters.query), unpack(op.key, letters.key))
          .second;
  std::string rows = getDenseTerm(op.getRowTerm());
  auto getSink = [&] {
    return op.sink.value ? widen(nest.read(op.sink,
                                           [&](char letter) {
                                             return nest.getIndex(letter);
                                           }))
                         : createFloat(b, f32, -INFINITY);
  };
  Operand peak = nest.run(
      scores, nest.map({}, rows, f32, [&](ValueRange) { return getSink(); }),
      [&](ValueRange elements) {
        return Values{nest.combine(FoldKind::Max, elements[1], elements[0])};
      })[0];
  Operand total = nest.fold(
      FoldKind::Sum, {scores, peak}, rows, f32,
      [&](ValueRange elements) { return getWeight(elements[0], elements[1]); });
  total = nest.map({total, peak}, rows, f32, [&](ValueRange elements) {
    return apply<arith::AddFOp>(elements[0], getWeight(getSink(), elements[1]));
  });
  Operand weights = nest.map(
      {scores, peak, total}, scores.term, f32, [&](ValueRange elements) {
        return apply<arith::MulFOp>(
            apply<arith::DivFOp>(getWeight(elements[0], elements[1]),
                                 elements[2]),
            getDropout());
      });
  Operand output =
      addRows(scores, weights, unpack(op.value, letters.key), op.result);
  Values results = {
      pack(output, op.result, letters.query, forward.getResult())};
  if (!forward.getLse())
    return results;
  Operand lse = nest.map({peak, total}, rows, f32, [&](ValueRange elements) {
    return apply<arith::AddFOp>(elements[0], apply<math::LogOp>(elements[1]));
  });
  results.push_back(pack(lse, op.getRowTerm(), letters.query, forward.getLse(),
                         FoldKind::Max));
  // A row of no sequence has only the sink.
  if (op.sink.value && letters.sequence)
    results[1] =
        nest.map(Operand{results[1], op.getRowTerm()}, op.getRowTerm(), f32,
                 [&](ValueRange elements) {
                   return nest.combine(FoldKind::Max, elements[0], getSink());
                 })
            .value;
  return results;
}

Values Attention::lowerBackward(AttentionBwdOp backward) {
  auto multiply = [&](ValueRange elements) {
    return apply<arith::MulFOp>(elements[0], elements[1]);
  };
  Operand query = unpack(op.query, letters.query),
          key = unpack(op.key, letters.key),
          given =
              unpack({backward.getOutputGradient(), op.result}, letters.query),
          lse = unpack({backward.getLse(), op.getRowTerm()}, letters.query);
  auto [products, scores] = getScores(query, key);
  Operand mean = nest.fold(
      FoldKind::Sum,
      {given, unpack({backward.getOutput(), op.result}, letters.query)},
      lse.term, f32, multiply);
  Operand pull =
      nest.fold(FoldKind::Sum, {given, unpack(op.value, letters.key)},
                scores.term, f32, multiply);
  Operand weights =
      nest.map({scores, lse}, scores.term, f32, [&](ValueRange elements) {
        return apply<arith::MulFOp>(getWeight(elements[0], elements[1]),
                                    getDropout());
      });
  Operand ofScores = nest.map(
      {scores, lse, pull, mean}, scores.term, f32, [&](ValueRange elements) {
        Value excess = apply<arith::SubFOp>(
            apply<arith::MulFOp>(elements[2], getDropout()), elements[3]);
        return nest.keepIf(
            !isHidden(elements[0]),
            apply<arith::MulFOp>(getWeight(elements[0], elements[1]), excess));
      });
  Operand ofProducts = nest.map(
      {ofScores, products}, scores.term, f32, [&](ValueRange elements) {
        Value gradient = apply<arith::MulFOp>(elements[0], getScale());
        if (!op.score.body)
          return gradient;
        IRMapping mapping;
        runCode(op.score, elements[1], mapping);
        Value slope = differentiate(b, *op.score.body, [&](Value value) {
          return mapping.lookupOrDefault(value);
        });
        return slope ? apply<arith::MulFOp>(gradient, slope)
                     : createFloat(b, f32, 0);
      });

  auto getGradient = [&](const Operand &factors, const Operand &rows,
                         const Operand &of, char letter, Value like) {
    return pack(addRows(scores, factors, rows, of.term), of.term, letter, like);
  };
  Values results = {getGradient(ofProducts, key, op.query, letters.query,
                                backward.getQueryGradient()),
                    getGradient(ofProducts, query, op.key, letters.key,
                                backward.getKeyGradient()),
                    getGradient(weights, given, op.value, letters.key,
                                backward.getValueGradient())};
  if (Value gradient = backward.getBiasGradient()) {
    nest.extents.clear();
    nest.bind(op.bias);
    Type type = getElementTypeOrSelf(gradient);
    auto read = [&](ValueRange) {
      return convertElement(
          b,
          nest.read(ofScores,
                    [&](char letter) { return nest.getIndex(letter); }),
          f32, type);
    };
    results.push_back(nest.map({}, op.bias.term, type, read).value);
  }
  return results;
}

Values lowering::lower(Nest &nest, const AttentionClauses &op) {
  Attention attention(nest, op);
  auto forward = dyn_cast<AttentionOp>(op.op);
  return forward ? attention.lowerForward(forward)
                 : attention.lowerBackward(cast<AttentionBwdOp>(op.op));
}

//===- Reductions.cpp - Maps and reductions as linalg ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Nest.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::lowering;

Values lowering::lower(Nest &nest, MapOp op) {
  Notation notation = op.getNotation();
  nest.bindResults(notation.result);
  auto compute = [&](ValueRange elements) {
    IRMapping mapping;
    return nest.inlineCode(*op.getBody(), elements, mapping)[0];
  };
  return {nest.map(getOperands(notation.operands, op.getInputs()),
                   notation.result, op.getType().getElementType(), compute)
              .value};
}

static Value getFirst(ValueRange values) { return values[0]; }

namespace {
/// Each fold and each result gets a nest, with the scalar code that it needs.
class Reduction {
public:
  Reduction(Nest &nest, ReduceOp op);
  Values lower();

private:
  /// Takes `values` of the op's body, whether their point counts for a fold,
  /// and the elements of the outputs.
  using Body = function_ref<Values(ValueRange, Int, ValueRange)>;
  SmallVector<Operand> run(ValueRange values, ArrayRef<Operand> outputs,
                           StringRef over, Body body);
  Int getIndex(char letter, Int &isValid);
  /// `getTerm` takes the `values` of the body.
  Operand sum(FoldOp fold, ValueRange values,
              function_ref<Value(ValueRange)> getTerm);
  Operand countTerms();
  SmallVector<Operand> foldMoments(FoldOp fold);
  SmallVector<Operand> foldPosition(FoldOp fold);

  Nest &nest;
  ImplicitLocOpBuilder &b;
  ReduceOp op;
  ReductionLetters letters;
  std::string kept;
  /// What gives each argument of the body, and each result of a fold.
  llvm::MapVector<Value, Operand> sources;
};
} // namespace

Reduction::Reduction(Nest &nest, ReduceOp op)
    : nest(nest), b(nest.b), op(op), letters(op.getLetters()),
      kept(letters.getKept()) {
  for (auto [element, operand] :
       llvm::zip_equal(op.getBody()->getArguments(),
                       getOperands(letters.operands, op.getInputs())))
    nest.bind(sources[element] = operand);
  for (auto [window, taps] :
       llvm::zip_equal(letters.windows, op.getMixedWindow()))
    nest.extents[window[2]] = taps;
  nest.bindResults(letters.results);
}

Int Reduction::getIndex(char letter, Int &isValid) {
  size_t axis = letters.getDerived().find(letter);
  if (axis == std::string::npos)
    return nest.getIndex(letter);
  ConvGeometry geometry = op.getGeometry();
  StringRef window = letters.windows[axis];
  Int stride = Int::of(b, geometry.strides[axis]),
      shift = nest.getIndex(window[2]) * Int::of(b, geometry.dilations[axis]) -
              Int::of(b, geometry.padBegin[axis]);
  Int index = letters.isGradient() ? nest.getIndex(window[0]) - shift
                                   : nest.getIndex(window[1]) * stride + shift;
  if (letters.isGradient())
    index = select(isAtMost(0, index) && isEqual(index % stride, 0),
                   index / stride, -1, b.getIndexType());
  isValid = isValid && isBelow(index, nest.getExtent(letter));
  return index;
}

SmallVector<Operand> Reduction::run(ValueRange values,
                                    ArrayRef<Operand> outputs, StringRef over,
                                    Body body) {
  DenseSet<Value> needed(llvm::from_range, values);
  SmallVector<Operation *> ops;
  for (Operation &scalar : llvm::reverse(*op.getBody())) {
    if (isa<FoldOp>(scalar) ||
        llvm::none_of(scalar.getResults(),
                      [&](Value result) { return needed.contains(result); }))
      continue;
    ops.push_back(&scalar);
    needed.insert_range(scalar.getOperands());
  }
  Values direct, windowed;
  SmallVector<Operand> inputs;
  for (const auto &[value, source] : sources) {
    bool isDirect = getCommonLetters(source.term, letters.getDerived()).empty();
    if (needed.contains(value))
      (isDirect ? direct : windowed).push_back(value);
    if (needed.contains(value) && isDirect)
      inputs.push_back(source);
  }
  auto compute = [&](ValueRange elements) {
    Int isValid = 1;
    auto locate = [&](char letter) { return getIndex(letter, isValid); };
    for (char letter : over.empty() ? "" : letters.getDerived())
      locate(letter);
    Int counts = isValid;
    IRMapping mapping;
    mapping.map(direct, elements);
    for (Value value : windowed)
      mapping.map(value, nest.read(sources[value], locate));
    for (Operation *scalar : llvm::reverse(ops)) {
      auto index = dyn_cast<IndexOp>(scalar);
      if (!index) {
        b.clone(*scalar, mapping);
        continue;
      }
      Int position = 0;
      for (char letter : index.getLetters())
        position = position * nest.getExtent(letter) + locate(letter);
      mapping.map(index.getResult(), position.getIndex(b));
    }
    return body(llvm::map_to_vector(values,
                                    [&](Value value) {
                                      return mapping.lookupOrDefault(value);
                                    }),
                counts, elements.take_back(outputs.size()));
  };
  return nest.run(inputs, outputs, compute, over);
}

Operand Reduction::sum(FoldOp fold, ValueRange values,
                       function_ref<Value(ValueRange)> getTerm) {
  FoldKind kind =
      fold.getKind() == FoldKind::Moments ? FoldKind::Sum : fold.getKind();
  return run(values, nest.fill(kept, nest.getNeutral(kind, fold.getType(0))),
             letters.over, [&](ValueRange own, Int counts, ValueRange total) {
               return Values{nest.combine(
                   kind, total[0], nest.keepIf(counts, getTerm(own), kind))};
             })[0];
}

Operand Reduction::countTerms() {
  // f32 would stop counting at 2^24.
  Type i64 = b.getI64Type();
  if (letters.windows.empty()) {
    Int count = 1;
    for (char letter : letters.over)
      count = count * nest.getExtent(letter);
    return nest.fill(kept, count.castTo(i64).get(b, i64));
  }
  return run({}, nest.fill(kept, createInteger(b, i64, 0)), letters.over,
             [&](ValueRange, Int counts, ValueRange total) {
               return Values{
                   (Int(b, total[0]) + select(counts, 1, 0, i64)).get(b, i64)};
             })[0];
}

SmallVector<Operand> Reduction::foldMoments(FoldOp fold) {
  Type type = fold.getType(0);
  Operand count = countTerms();
  auto divide = [&](const Operand &total) {
    return nest.map({total, count}, kept, type, [&](ValueRange elements) {
      return arith::DivFOp::create(
          b, elements[0], arith::SIToFPOp::create(b, type, elements[1]));
    });
  };
  Operand mean = divide(sum(fold, fold.getValues(), getFirst));
  sources[fold.getResult(0)] = mean;
  auto square = [&](ValueRange values) -> Value {
    Value distance = arith::SubFOp::create(b, values[0], values[1]);
    return arith::MulFOp::create(b, distance, distance);
  };
  return {mean,
          divide(sum(fold, {fold.getValues()[0], fold.getResult(0)}, square))};
}

SmallVector<Operand> Reduction::foldPosition(FoldOp fold) {
  bool isMax = fold.getKind() == FoldKind::ArgMax;
  auto isBetter = [&](Value x, Value y) {
    if (isMax || x.getType().isInteger())
      return isMax ? nest.isGreater(x, y) : nest.isGreater(y, x);
    return nest.isGreater(arith::NegFOp::create(b, x),
                          arith::NegFOp::create(b, y));
  };
  SmallVector<Operand> initial = {
      nest.fill(kept, nest.getNeutral(fold.getKind(), fold.getType(0))),
      nest.fill(kept, nest.getNeutral(FoldKind::Min, fold.getType(1)))};
  return run(
      fold.getValues(), initial, letters.over,
      [&](ValueRange own, Int counts, ValueRange best) {
        Int wins = counts && !isBetter(best[0], own[0]) &&
                   (isBetter(own[0], best[0]) |
                    isLess(Int(b, own[1]), Int(b, best[1])));
        return Values{
            arith::SelectOp::create(b, wins.getBool(b), own[0], best[0]),
            arith::SelectOp::create(b, wins.getBool(b), own[1], best[1])};
      });
}

Values Reduction::lower() {
  for (FoldOp fold : op.getBody()->getOps<FoldOp>()) {
    SmallVector<Operand> folded =
        fold.getKind() == FoldKind::Moments ? foldMoments(fold)
        : fold.getNumResults() == 2
            ? foldPosition(fold)
            : SmallVector<Operand>{sum(fold, fold.getValues(), getFirst)};
    for (auto [result, tensor] : llvm::zip_equal(fold.getResults(), folded))
      sources[result] = tensor;
  }
  Values results;
  for (auto [yielded, term, type] :
       llvm::zip_equal(op.getBody()->back().getOperands(), letters.results,
                       op.getResultTypes()))
    results.push_back(run(yielded,
                          nest.makeEmpty(term, getElementTypeOrSelf(type)), "",
                          [](ValueRange values, Int, ValueRange) {
                            return Values(values);
                          })[0]
                          .value);
  return results;
}

Values lowering::lower(Nest &nest, ReduceOp op) {
  return Reduction(nest, op).lower();
}

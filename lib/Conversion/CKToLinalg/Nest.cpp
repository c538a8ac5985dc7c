//===- Nest.cpp - linalg.generic over letters -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Nest.h"

#include "CK/Dialect/CK/IR/Shapes.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::lowering;

/// Between a ui8 and the i8 that `arith` takes, as in upstream's TOSA.
static Value castSign(ImplicitLocOpBuilder &b, Value value, Type type) {
  return value.getType() == type
             ? value
             : UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

SmallVector<Operand> lowering::getOperands(ArrayRef<std::string> terms,
                                           ValueRange values) {
  SmallVector<Operand> operands;
  for (auto [term, value] : llvm::zip(terms, values))
    operands.push_back({value, term});
  return operands;
}

void Nest::bind(const Operand &operand) {
  for (auto [axis, letter, extent] :
       llvm::enumerate(operand.term, getShapeOf(operand.value)))
    if (!extents.contains(letter) || ShapedType::isStatic(extent))
      extents[letter] =
          tensor::getMixedSize(b, b.getLoc(), operand.value, axis);
}

void Nest::bindResults(ArrayRef<std::string> terms) {
  for (auto [term, shape] : llvm::zip(terms, inferExtents(b, op)))
    for (auto [letter, extent] : llvm::zip_equal(term, shape))
      if (!extents.contains(letter) || isa<Attribute>(extent))
        extents[letter] = extent;
}

Operand Nest::makeEmpty(StringRef term, Type type) {
  auto shape = llvm::map_to_vector(
      term, [&](char letter) { return extents.at(letter); });
  return {tensor::EmptyOp::create(b, shape, type), term.str()};
}

Operand Nest::fill(StringRef term, Value scalar) {
  return {
      linalg::FillOp::create(b, scalar, makeEmpty(term, scalar.getType()).value)
          .getResult(0),
      term.str()};
}

SmallVector<Operand> Nest::run(ArrayRef<Operand> inputs,
                               ArrayRef<Operand> outputs, Body body,
                               StringRef further) {
  std::string read;
  for (const Operand &operand : llvm::concat<const Operand>(outputs, inputs))
    read += operand.term;
  llvm::erase_if(read, [&](char letter) { return windows.contains(letter); });
  // linalg takes a loop's extent from an operand.
  SmallVector<Operand> operands(inputs);
  if (std::string unread = getOtherLetters(getDistinctLetters(further), read);
      !unread.empty())
    operands.push_back(makeEmpty(unread, b.getI8Type()));
  size_t numInputs = operands.size();
  llvm::append_range(operands, outputs);
  loops = getDistinctLetters(read + further.str());

  auto getLoop = [&](char letter) {
    return b.getAffineDimExpr(loops.find(letter));
  };
  auto maps = llvm::map_to_vector(operands, [&](const Operand &operand) {
    auto indices = llvm::map_to_vector(operand.term, [&](char letter) {
      if (!windows.contains(letter))
        return getLoop(letter);
      auto [output, tap] = windows.at(letter);
      return getLoop(output.first) * output.second +
             getLoop(tap.first) * tap.second;
    });
    return AffineMap::get(loops.size(), 0, indices, b.getContext());
  });
  auto iterators = llvm::map_to_vector(loops, [&](char letter) {
    return llvm::is_contained(outputs[0].term, letter)
               ? utils::IteratorType::parallel
               : utils::IteratorType::reduction;
  });
  Values values = llvm::map_to_vector(operands, std::mem_fn(&Operand::value));
  ValueRange initial = ArrayRef(values).drop_front(numInputs);
  // The callback's builder is `b` itself, moved into the body.
  auto buildBody = [&](OpBuilder &, Location, ValueRange arguments) {
    Values elements = llvm::map_to_vector(
        llvm::concat<Value>(arguments.take_front(inputs.size()),
                            arguments.take_back(outputs.size())),
        [&](Value element) {
          return castSign(b, element, getSignlessType(element.getType()));
        });
    Values results = body(elements);
    for (auto [result, tensor] : llvm::zip_equal(results, initial))
      result = castSign(b, result, getElementTypeOrSelf(tensor));
    linalg::YieldOp::create(b, results);
  };
  auto generic = linalg::GenericOp::create(
      b, initial.getTypes(), ArrayRef(values).take_front(numInputs), initial,
      maps, iterators, buildBody);
  SmallVector<Operand> results(outputs);
  for (auto [result, value] : llvm::zip_equal(results, generic.getResults()))
    result.value = value;
  return results;
}

Operand Nest::map(ArrayRef<Operand> inputs, StringRef term, Type type,
                  function_ref<Value(ValueRange)> body) {
  return run(inputs, makeEmpty(term, type), [&](ValueRange elements) {
    return Values{body(elements.drop_back())};
  })[0];
}

Operand Nest::fold(FoldKind kind, ArrayRef<Operand> inputs, StringRef term,
                   Type type, function_ref<Value(ValueRange)> body,
                   StringRef further) {
  auto step = [&](ValueRange elements) {
    return Values{combine(kind, elements.back(), body(elements.drop_back()))};
  };
  return run(inputs, fill(term, getNeutral(kind, type)), step, further)[0];
}

//===----------------------------------------------------------------------===//
// Bodies
//===----------------------------------------------------------------------===//

Int Nest::getIndex(char letter) {
  return {b, linalg::IndexOp::create(b, loops.find(letter))};
}

Value Nest::read(const Operand &tensor, function_ref<Int(char)> position,
                 Int isWanted) {
  if (!isa<TensorType>(tensor.value.getType()))
    return tensor.value;
  auto indices = llvm::map_to_vector(tensor.term, position);
  for (auto [axis, index] : llvm::enumerate(indices))
    isWanted = isWanted && isBelow(index, Int(b, b.createOrFold<tensor::DimOp>(
                                                     tensor.value, axis)));
  Type type = getSignlessType(getElementTypeOrSelf(tensor.value));
  auto extract = [&] {
    auto values = llvm::map_to_vector(
        indices, [&](Int index) { return index.getIndex(b); });
    return castSign(b, tensor::ExtractOp::create(b, tensor.value, values),
                    type);
  };
  if (isWanted.is(1))
    return extract();
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
  // A read without a branch can be vectorized, but needs an element to read.
  if (llvm::all_of(getShapeOf(tensor.value),
                   [](int64_t extent) { return extent > 0; })) {
    for (Int &index : indices)
      index = select(isWanted, index, 0, b.getIndexType());
    return arith::SelectOp::create(b, isWanted.getBool(b), extract(), zero);
  }
  return scf::IfOp::create(
             b, isWanted.getBool(b),
             [&](OpBuilder &, Location) { scf::YieldOp::create(b, extract()); },
             [&](OpBuilder &, Location) { scf::YieldOp::create(b, zero); })
      .getResult(0);
}

Value Nest::keepIf(Int condition, Value value, FoldKind kind) {
  if (condition.is(1))
    return value;
  return arith::SelectOp::create(b, condition.getBool(b), value,
                                 getNeutral(kind, value.getType()));
}

Values Nest::inlineCode(Block &code, ValueRange arguments, IRMapping &mapping,
                        function_ref<Int(StringRef)> position) {
  mapping.map(code.getArguments(), arguments);
  for (Operation &scalar : code.without_terminator()) {
    if (auto index = dyn_cast<IndexOp>(scalar))
      mapping.map(index.getResult(), position(index.getLetters()).getIndex(b));
    else
      b.clone(scalar, mapping);
  }
  return llvm::map_to_vector(code.back().getOperands(), [&](Value value) {
    return mapping.lookupOrDefault(value);
  });
}

Value Nest::getNeutral(FoldKind kind, Type type) {
  using enum FoldKind;
  bool isMax = kind == Max || kind == ArgMax,
       isMin = kind == Min || kind == ArgMin;
  if (type.isFloat())
    return createFloat(b, type,
                       isMax   ? -INFINITY
                       : isMin ? INFINITY
                               : float(kind == Product));
  auto [least, greatest] = getIntegerRange(type);
  return createInteger(b, type,
                       isMax   ? least
                       : isMin ? greatest
                               : kind == Product);
}

Value Nest::combine(FoldKind kind, Value lhs, Value rhs) {
  using enum arith::AtomicRMWKind;
  auto [real, integer] = kind == FoldKind::Sum       ? std::pair(addf, addi)
                         : kind == FoldKind::Product ? std::pair(mulf, muli)
                         : kind == FoldKind::Max ? std::pair(maximumf, maxs)
                                                 : std::pair(minimumf, mins);
  return arith::getReductionOp(lhs.getType().isFloat() ? real : integer, b,
                               b.getLoc(), lhs, rhs);
}

Int Nest::isGreater(Value x, Value y) {
  if (x.getType().isInteger())
    return isLess(Int(b, y), Int(b, x));
  return Int(b, arith::CmpFOp::create(b, arith::CmpFPredicate::UGT, x, y)) &&
         Int(b, arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, y, y));
}

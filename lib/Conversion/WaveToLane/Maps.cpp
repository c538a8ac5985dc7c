//===- Maps.cpp - Scalar code for each of a lane's elements ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Maps.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "Registers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

namespace {
class LaneMap {
public:
  LaneMap(ImplicitLocOpBuilder &b, wave::MapOp op,
          ArrayRef<ValueRange> fragments);

  void buildElements();
  void buildPairs();

  Registers result;

private:
  /// The register of `input` that the result's register `number` needs.
  int getSource(const Registers &input, int number) const {
    return input.layout.getRegister(result.layout.getPointOfRegister(number));
  }
  Value toPair(Value word);
  Value convertPair(Registers &input, int number, bool isSigned);
  Value buildPair(int number);

  ImplicitLocOpBuilder &b;
  Block &body;
  std::vector<Registers> inputs;
};
} // namespace

LaneMap::LaneMap(ImplicitLocOpBuilder &b, wave::MapOp op,
                 ArrayRef<ValueRange> fragments)
    : result(b, op.getType()), b(b), body(*op.getBody()) {
  for (auto [input, own] : llvm::zip_equal(op.getInputs(), fragments))
    inputs.emplace_back(b, input.getType(), own);
}

void LaneMap::buildElements() {
  // Code that no element enters is emitted once.
  IRMapping mapping;
  SmallVector<Operation *> perElement;
  for (Operation &inner : body.without_terminator()) {
    if (llvm::any_of(inner.getOperands(), [&](Value operand) {
          return operand.getParentBlock() == &body &&
                 !mapping.contains(operand);
        }))
      perElement.push_back(&inner);
    else
      b.clone(inner, mapping);
  }

  for (int number : llvm::seq(result.layout.getRegisterCount())) {
    for (auto [argument, input] : llvm::zip_equal(body.getArguments(), inputs))
      mapping.map(argument, input.get(getSource(input, number)));
    for (Operation *inner : perElement)
      b.clone(*inner, mapping);
    result.set(number,
               mapping.lookupOrDefault(body.getTerminator()->getOperand(0)));
  }
}

/// `word` as a vector of `count` elements of `type`.
static Value splitWord(ImplicitLocOpBuilder &b, Value word, int count,
                       Type type) {
  Value whole =
      vector::BroadcastOp::create(b, VectorType::get(1, word.getType()), word);
  return vector::BitCastOp::create(b, VectorType::get(count, type), whole);
}

static Value joinWord(ImplicitLocOpBuilder &b, Value parts) {
  Value whole =
      vector::BitCastOp::create(b, VectorType::get(1, b.getI32Type()), parts);
  return vector::ExtractOp::create(b, whole, 0);
}

Value LaneMap::toPair(Value word) {
  return splitWord(b, word, 2, b.getF16Type());
}

/// Puts each integer in the fraction of the power of two whose bits there count
/// whole numbers, and subtracts that power.
Value LaneMap::convertPair(Registers &input, int number, bool isSigned) {
  constexpr int kByte = 8, kBytes = 4, kHalf = 16, kFraction = 10,
                kExponentOf1024 = 25;
  Type i32 = b.getI32Type();
  int bits = input.elementType.getIntOrFloatBitWidth();
  // With its sign flipped, a signed integer is unsigned and this much more.
  int64_t sign = isSigned ? 1 << (bits - 1) : 0, ones = llvm::maxUIntN(bits);

  std::array<Value, 2> words;
  SmallVector<int64_t, kBytes> picks(kBytes);
  int64_t mask = 0, powers = 0, signs = 0;
  for (int half : {0, 1}) {
    auto [word, first] = input.getWord(getSource(input, number + half));
    Int flipped = Int(b, word).castTo(i32) ^ UINT32_MAX / ones * sign;
    words[half] = splitWord(b, flipped.get(b, i32), kBytes, b.getI8Type());
    picks[2 * half] = picks[2 * half + 1] = half * kBytes + first / kByte;
    int shift = first % kByte;
    mask |= ones << (half * kHalf + shift);
    signs |= sign << (half * kHalf + shift);
    powers |= (kExponentOf1024 - shift) << (half * kHalf + kFraction);
  }
  Int placed(
      b, joinWord(b, vector::ShuffleOp::create(b, words[0], words[1], picks)));
  return arith::SubFOp::create(b,
                               toPair(((placed & mask) | powers).get(b, i32)),
                               toPair(Int(powers | signs).get(b, i32)));
}

Value LaneMap::buildPair(int number) {
  IRMapping mapping;
  auto getInput = [&](Value value) -> Registers & {
    return inputs[cast<BlockArgument>(value).getArgNumber()];
  };
  auto getPair = [&](Value value) -> Value {
    if (Value known = mapping.lookupOrNull(value))
      return known;
    if (value.getParentBlock() != &body)
      return toPair(createPackedSplat(b, value, 2));
    Registers &input = getInput(value);
    return toPair(
        input.gather({getSource(input, number), getSource(input, number + 1)}));
  };

  Value pair;
  for (Operation &inner : body.without_terminator()) {
    if (isa<arith::ConstantOp>(inner)) {
      pair = toPair(createPackedSplat(b, b.clone(inner)->getResult(0), 2));
    } else if (isa<arith::SIToFPOp, arith::UIToFPOp>(inner)) {
      pair = convertPair(getInput(inner.getOperand(0)), number,
                         isa<arith::SIToFPOp>(inner));
    } else {
      auto operands = llvm::map_to_vector(inner.getOperands(), getPair);
      pair = b.OpBuilder::create(b.getLoc(), inner.getName().getIdentifier(),
                                 operands, operands.front().getType(),
                                 inner.getAttrs())
                 ->getResult(0);
    }
    mapping.map(inner.getResult(0), pair);
  }
  return joinWord(b, getPair(body.getTerminator()->getOperand(0)));
}

void LaneMap::buildPairs() {
  for (int number = 0; number < result.layout.getRegisterCount(); number += 2)
    result.scatter({number, number + 1}, buildPair(number));
}

SmallVector<Value> wave::unrollMap(ImplicitLocOpBuilder &b, wave::MapOp op,
                                   ArrayRef<ValueRange> fragments) {
  LaneMap map(b, op, fragments);
  if (map.result.layout.fragment % 2 == 0 && runsInPairs(*op.getBody()))
    map.buildPairs();
  else
    map.buildElements();
  return map.result.getFragments();
}

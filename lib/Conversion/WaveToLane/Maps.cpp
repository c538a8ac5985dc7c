//===- Maps.cpp - Scalar code for each of a lane's elements ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Maps.h"

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "CK/Dialect/Wave/IR/TileBuilder.h"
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
  void buildDequantization(const Dequantization &code);
  void buildRecoding();

  Registers result;

private:
  /// The register of `input` that the result's register `number` needs.
  int getSource(const Registers &input, int number) const {
    return input.layout.getRegister(result.layout.getPointOfRegister(number));
  }
  Value buildElement(ArrayRef<Value> arguments);
  /// Computes `count` registers from `first` on in a loop.
  void buildLoop(int first, int count);
  static constexpr int kElementsInLoop = 2;
  Value toPair(Value word);
  Value toPair(Int word) { return toPair(word.get(b, b.getI32Type())); }
  /// Two integers as floats, which are too large by a pair of `biases`.
  struct Biased {
    Value floats, biases;
  };
  Biased convertWithBias(Registers &input, int number, bool isSigned);
  Value convertPair(Registers &input, int number, bool isSigned) {
    auto [floats, biases] = convertWithBias(input, number, isSigned);
    return arith::SubFOp::create(b, floats, biases);
  }
  Value buildPair(int number);

  ImplicitLocOpBuilder &b;
  Block &body;
  std::vector<Registers> inputs;
  IRMapping mapping;
  SmallVector<Operation *> perElement;
};
} // namespace

LaneMap::LaneMap(ImplicitLocOpBuilder &b, wave::MapOp op,
                 ArrayRef<ValueRange> fragments)
    : result(b, op.getType()), b(b), body(*op.getBody()) {
  for (auto [input, own] : llvm::zip_equal(op.getInputs(), fragments))
    inputs.emplace_back(b, input.getType(), own);
}

Value LaneMap::buildElement(ArrayRef<Value> arguments) {
  mapping.map(body.getArguments(), arguments);
  for (Operation *inner : perElement)
    b.clone(*inner, mapping);
  return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
}

// Registers cannot be indexed, so the elements of each input and of the result
// move through queues.
void LaneMap::buildLoop(int first, int count) {
  Type type = result.elementType;
  SmallVector<Value, 0> queues;
  for (Registers &input : inputs)
    for (int number : llvm::seq(first, first + count))
      queues.push_back(input.get(getSource(input, number)));
  queues.append(count, arith::ConstantOp::create(b, b.getZeroAttr(type)));
  TileBuilder(b, b.getI32Type())
      .loop({0, count, kElementsInLoop},
            SmallVector<Value *>(llvm::make_pointer_range(queues)), {},
            [&](Int) {
              for (int i : llvm::seq(kElementsInLoop))
                queues[inputs.size() * count + i] =
                    buildElement(llvm::map_to_vector(
                        llvm::seq(inputs.size()), [&](size_t input) {
                          return queues[input * count + i];
                        }));
              for (Value *queue = queues.begin(); queue != queues.end();
                   queue += count)
                std::rotate(queue, queue + kElementsInLoop, queue + count);
            });
  for (auto [i, element] : llvm::enumerate(ArrayRef(queues).take_back(count)))
    result.set(first + i, element);
}

void LaneMap::buildElements() {
  // Unrolled, long code takes seconds to compile and outgrows the instruction
  // cache. Short code would not repay the moves of a loop.
  constexpr double kLongCode = 100, kMostUnrolled = 3000;
  constexpr int kLongestLoop = 16;

  // Code that no element enters is emitted once.
  for (Operation &inner : body.without_terminator()) {
    if (llvm::any_of(inner.getOperands(), [&](Value operand) {
          return operand.getParentBlock() == &body &&
                 !mapping.contains(operand);
        }))
      perElement.push_back(&inner);
    else
      b.clone(inner, mapping);
  }
  int count = result.layout.getRegisterCount(), number = 0;
  if (double size = estimateCodeSize(body);
      size >= kLongCode && count * size > kMostUnrolled)
    for (; number + kLongestLoop <= count; number += kLongestLoop)
      buildLoop(number, kLongestLoop);
  for (; number < count; ++number)
    result.set(number,
               buildElement(llvm::map_to_vector(inputs, [&](Registers &input) {
                 return input.get(getSource(input, number));
               })));
}

void LaneMap::buildRecoding() {
  int count = std::gcd(result.layout.fragment, 4);
  Registers &input = inputs.front();
  for (int first = 0; first < result.layout.getRegisterCount();
       first += count) {
    auto numbers = llvm::to_vector(llvm::seq(first, first + count));
    Value bytes = input.gather(llvm::map_to_vector(
        numbers, [&](int n) { return getSource(input, n); }));
    result.scatter(numbers,
                   RecodeOp::apply(Int(b, bytes)).get(b, bytes.getType()));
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
  return splitWord(b, word, 2, result.elementType);
}

/// Puts each integer in the fraction of the power of two whose bits there count
/// whole numbers.
LaneMap::Biased LaneMap::convertWithBias(Registers &input, int number,
                                         bool isSigned) {
  constexpr int kByte = 8, kBytes = 4, kHalf = 16;
  constexpr int64_t kBoth = 1 << kHalf | 1;
  Type i32 = b.getI32Type();
  const llvm::fltSemantics &format =
      cast<FloatType>(result.elementType).getFloatSemantics();
  int fraction = APFloat::semanticsPrecision(format) - 1;
  int wholeExponent = APFloat::semanticsMaxExponent(format) + fraction;
  int bits = input.elementType.getIntOrFloatBitWidth();
  // bf16 has no room for a byte's top bit, which goes to the bias instead.
  bool splitsTop = bits > fraction;
  // With its sign flipped, a signed integer is unsigned and this much more.
  int64_t top = 1 << (bits - 1), ones = llvm::maxUIntN(bits);
  int64_t sign = isSigned != splitsTop ? top : 0;

  std::array<Value, 2> words;
  SmallVector<int64_t, kBytes> picks(kBytes);
  int64_t mask = 0, powers = 0, signs = 0;
  for (int half : {0, 1}) {
    auto [word, first] = input.getWord(getSource(input, number + half));
    Int flipped = Int(b, word).castTo(i32) ^ UINT32_MAX / ones * sign;
    int shift = first % kByte;
    if (shift + bits > fraction)
      flipped = flipped >> std::exchange(shift, 0);
    words[half] = splitWord(b, flipped.get(b, i32), kBytes, b.getI8Type());
    picks[2 * half] = picks[2 * half + 1] = half * kBytes + first / kByte;
    mask |= (splitsTop ? top - 1 : ones) << (half * kHalf + shift);
    signs |= sign << (half * kHalf + shift);
    powers |= (wholeExponent - shift) << (half * kHalf + fraction);
  }
  Int placed(
      b, joinWord(b, vector::ShuffleOp::create(b, words[0], words[1], picks)));
  Value floats = toPair((placed & mask) | powers);
  if (!splitsTop)
    return {floats, toPair(Int(powers | signs))};
  // That bit doubles the power of two, or if it was flipped takes it away.
  Value biases = toPair((placed & top * kBoth) | powers);
  if (!isSigned)
    biases = arith::SubFOp::create(b, biases, toPair(Int(powers)));
  return {floats, biases};
}

void LaneMap::buildDequantization(const Dequantization &code) {
  auto convert = [&](Dequantization::Integer integer, int number) {
    return convertWithBias(inputs[integer.argument.getArgNumber()], number,
                           integer.isSigned);
  };
  Registers &scales = inputs[code.scale.getArgNumber()];
  for (int number = 0; number < result.layout.getRegisterCount(); number += 2) {
    auto [weights, biases] = convert(code.weight, number);
    Value zeroPoints;
    if (code.zeroPoint) {
      Biased own = convert(*code.zeroPoint, number);
      zeroPoints = arith::SubFOp::create(b, own.floats, own.biases);
    }
    if (code.incrementsZeroPoint)
      zeroPoints = arith::AddFOp::create(
          b, zeroPoints,
          toPair(
              createPackedSplat(b, createFloat(b, result.elementType, 1), 2)));
    // One sum of a bias and a zero point serves many weights, if it is exact.
    if (zeroPoints && (result.elementType.isF16() ||
                       (code.weight.argument.getType().isInteger(4) &&
                        code.zeroPoint->argument.getType().isInteger(4))))
      biases = arith::AddFOp::create(b, biases, std::exchange(zeroPoints, {}));
    weights = arith::SubFOp::create(b, weights, biases);
    if (zeroPoints)
      weights = arith::SubFOp::create(b, weights, zeroPoints);
    Value scale = toPair(scales.gather(
        {getSource(scales, number), getSource(scales, number + 1)}));
    result.scatter({number, number + 1},
                   joinWord(b, arith::MulFOp::create(b, weights, scale)));
  }
}

Value LaneMap::buildPair(int number) {
  mapping.clear();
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
  bool hasPairs = map.result.layout.fragment % 2 == 0;
  std::optional<Dequantization> code = Dequantization::match(*op.getBody());
  if (onlyRecodes(*op.getBody()))
    map.buildRecoding();
  else if (hasPairs && code &&
           (map.result.elementType.isF16() ||
            getTargetId(op)->target->has(Feature::PackedBf16)))
    map.buildDequantization(*code);
  else if (hasPairs && runsInPairs(*op.getBody()))
    map.buildPairs();
  else
    map.buildElements();
  return map.result.getFragments();
}

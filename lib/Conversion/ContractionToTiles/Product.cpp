//===- Product.cpp - The pipelined k loop ---------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// While one step's tiles are multiplied from shared memory, the next step's are
// on their way from global memory into registers. Once the last slice has been
// read, they replace the old ones, and that slice's multiplication covers it:
//
//     stage(load(0)); next = load(1); barrier
//     for each step i:
//       read and multiply every slice but the last; read the last
//       barrier
//       stage(next); next = load(i + 2); multiply the last slice
//       barrier
//
// Loads past the last step are disabled and give zeros, so the loop needs no
// second copy to drain it.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "ZeroPoints.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

namespace {
using Tiles = std::array<Value, 2>;

class Product {
public:
  Product(Workgroup &workgroup, const ProductTiling &tiling,
          const Target &target);
  Value build();

private:
  /// The type that registers and shared memory hold a factor in.
  Type getHeldType(int factor) const;
  Tiles load(const Step &step, Int enabled, bool staysWithinK);
  Value convert(int factor, Value tile);
  void stage(Tiles tiles, const Step &step, bool staysWithinK);
  Tiles read(int slice);
  void multiply(Tiles operands, MutableArrayRef<Value> sums);
  /// Multiplies all slices but the last, which it returns.
  Tiles multiplyLeadingSlices(MutableArrayRef<Value> sums);

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const Contraction &contraction;
  const ProductTiling &tiling;
  ZeroPoints zeroPoints;
  Tiles shared;
};
} // namespace

Product::Product(Workgroup &workgroup, const ProductTiling &tiling,
                 const Target &target)
    : workgroup(workgroup), b(workgroup.b), contraction(workgroup.contraction),
      tiling(tiling), zeroPoints(workgroup, tiling) {
  for (int factor : {0, 1}) {
    Type type = getHeldType(factor);
    Point shape = {tiling.tile[factor], tiling.tile[2]};
    SmallVector<int> swizzle =
        findSwizzle(target, shape, plan::getStorageBits(type) / 8,
                    tiling.loads[factor], tiling.layouts.operands[factor]);
    shared[factor] = AllocSharedOp::create(
        b, SharedType::get(b.getContext(), shape[0], shape[1], type, swizzle));
  }
}

Type Product::getHeldType(int factor) const {
  Type type = tiling.multiplier.getOperandType(factor);
  return type.isTF32() ? b.getF32Type() : getSignlessType(type);
}

Tiles Product::load(const Step &step, Int enabled, bool staysWithinK) {
  Tiles tiles;
  for (int factor : {0, 1})
    tiles[factor] =
        workgroup.load(contraction.factors[factor], tiling.loads[factor], step,
                       enabled, staysWithinK);
  return tiles;
}

Value Product::convert(int factor, Value tile) {
  Type stored = contraction.factors[factor].getElementType();
  Type rounded = contraction.computeTypes[factor];
  Type operand = tiling.multiplier.getOperandType(factor);
  if (tiling.multiplier.isFlipped[factor])
    stored = rounded = b.getI8Type();
  // A tf32 instruction truncates by itself.
  if (operand.isTF32()) {
    operand = b.getF32Type();
    rounded = rounded.isTF32() ? operand : rounded;
  }
  if (stored == rounded && rounded == operand)
    return tile;
  return workgroup.map(
      tile, tiling.loads[factor], [&](ImplicitLocOpBuilder &b, ValueRange x) {
        return convertElement(b, convertElement(b, x[0], stored, rounded),
                              rounded, operand);
      });
}

void Product::stage(Tiles tiles, const Step &step, bool staysWithinK) {
  for (int factor : {0, 1}) {
    Value tile = zeroPoints.prepare(factor, tiles[factor], step, staysWithinK);
    WriteSharedOp::create(b, convert(factor, tile), shared[factor]);
  }
}

Tiles Product::read(int slice) {
  Tiles operands;
  for (int factor : {0, 1})
    operands[factor] = ReadSharedOp::create(
        b, tiling.layouts.operands[factor].getType(getHeldType(factor)),
        shared[factor], slice * tiling.sliceDepth);
  return operands;
}

/// `sums` has the products, and then the sums of the factors that need them.
void Product::multiply(Tiles operands, MutableArrayRef<Value> sums) {
  Value *sum = sums.begin();
  auto accumulate = [&](Tiles tiles) {
    const Instruction &instruction = tiling.multiplier.instruction;
    int fastSide = tiling.multiplier.fastSide;
    *sum = MultiplyOp::create(b, instruction.name, instruction.aType,
                              instruction.bType, tiles[fastSide],
                              tiles[1 - fastSide], *sum, fastSide == 1);
    ++sum;
  };
  accumulate(operands);
  for (int factor : {0, 1}) {
    if (!zeroPoints.needsSums(factor))
      continue;
    Tiles withOnes = operands;
    withOnes[1 - factor] =
        workgroup.splat(tiling.layouts.operands[1 - factor].broadcast(0),
                        b.getOneAttr(getHeldType(1 - factor)));
    accumulate(withOnes);
  }
}

Tiles Product::multiplyLeadingSlices(MutableArrayRef<Value> sums) {
  int last = tiling.tile[2] / tiling.sliceDepth - 1;
  for (int slice : llvm::seq(last))
    multiply(read(slice), sums);
  return read(last);
}

Value Product::build() {
  TypedAttr zero = b.getZeroAttr(contraction.sumType);
  SmallVector<Value> carried = {workgroup.splat(tiling.layouts.sum, zero)};
  for (int factor : {0, 1})
    if (zeroPoints.needsSums(factor))
      carried.push_back(
          workgroup.splat(tiling.layouts.sum.broadcast(1 - factor), zero));
  size_t sumCount = carried.size();
  auto getSums = [&] { return MutableArrayRef(carried).take_front(sumCount); };

  // Without step axes only the last tile can cross the end of k. Taking it
  // first keeps its masks, and its narrow loads, out of the loop.
  Steps steps(workgroup);
  bool takesLastFirst = contraction.getAxes(AxisKind::Step).empty() &&
                        !contraction.isWholeTiles(AxisKind::K);
  Step first = steps.getStep(
      takesLastFirst ? max(steps.begin + steps.count - 1, 0) : steps.begin);
  stage(load(first, isLess(0, steps.count), /*staysWithinK=*/false), first,
        /*staysWithinK=*/false);

  if (steps.count.is(1)) {
    BarrierOp::create(b);
    multiply(multiplyLeadingSlices(getSums()), getSums());
  } else {
    Step step =
        takesLastFirst ? steps.getStep(steps.begin) : steps.getNext(first);
    llvm::append_range(carried,
                       load(step, isLess(1, steps.count), takesLastFirst));
    BarrierOp::create(b);
    Int loadsLeft = steps.count - 2;
    workgroup.loop(steps.count, carried, step, [&](Int number) {
      Tiles lastSlice = multiplyLeadingSlices(getSums());
      BarrierOp::create(b);
      stage({carried[sumCount], carried[sumCount + 1]}, step, takesLastFirst);
      step = steps.getNext(step);
      llvm::copy(load(step, isLess(number, loadsLeft), takesLastFirst),
                 carried.begin() + sumCount);
      multiply(lastSlice, getSums());
      BarrierOp::create(b);
    });
  }
  return zeroPoints.correct(carried.front(),
                            ArrayRef<Value>(getSums()).drop_front(), steps);
}

Value tile::buildProduct(Workgroup &workgroup, const ProductTiling &tiling,
                         const Target &target) {
  return Product(workgroup, tiling, target).build();
}

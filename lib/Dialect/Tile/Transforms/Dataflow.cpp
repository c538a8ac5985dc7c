//===- Dataflow.cpp - Where a kernel's tiles come from --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Transforms/Dataflow.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

Value tile::getPadding(AccessOpInterface op) {
  Value padding =
      TypeSwitch<Operation *, Value>(op)
          .Case<LoadOp, GatherOp>([](auto load) { return load.getPadding(); })
          .Default(Value());
  return padding && !matchPattern(padding, m_Zero()) &&
                 !matchPattern(padding, m_PosZeroFloat())
             ? padding
             : nullptr;
}

scf::ForOp tile::getLoopAround(Block *block) {
  return block->getParent()->getParentOfType<scf::ForOp>();
}

/// Follows a result forward, through elementwise ops, loops and accumulators.
static void findUser(Mma &mma) {
  SetVector<llvm::PointerIntPair<Value, 1, bool>> reached;
  reached.insert({mma.op.getResult(), false});
  for (size_t i = 0; i < reached.size(); ++i) {
    auto [value, isTransposed] = reached[i];
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      bool isMma = isa<MmaOp>(user), isFirst = use.getOperandNumber() == 0;
      if (isFirst && (isMma ? !isa_and_present<MmaOp>(mma.user)
                            : isa<StoreOp, ScatterOp>(user) && !mma.user))
        std::tie(mma.user, mma.isUserTransposed) =
            std::pair(user, isTransposed);
      if (isa<scf::YieldOp>(user))
        reached.insert({user->getParentOp()->getResult(use.getOperandNumber()),
                        isTransposed});
      else if (auto loop = dyn_cast<scf::ForOp>(user))
        reached.insert({loop.getTiedLoopRegionIterArg(&use), isTransposed});
      else if (isElementwise(user) || isa<TransposeOp>(user) ||
               (isMma && use == cast<MmaOp>(user).getAccMutable()))
        reached.insert(
            {user->getResult(0), isTransposed != isa<TransposeOp>(user)});
    }
  }
}

Dataflow::Dataflow(kernel::TilesOp op) : op(op), body(*op.getBody()) {
  if (kernel::VariantAttr variant = op.getVariantAttr()) {
    alignment = variant.getAlignment();
    has64BitOffsets = variant.getOffsetBits() == 64;
  }
  auto views = op.getViews().getAsRange<kernel::ViewAttr>().begin();
  for (auto [source, argument] :
       llvm::zip_equal(op.getSources(),
                       body.getArguments().drop_front(op.getSteps().size())))
    if (isa<ShapedType>(argument.getType()))
      tensors[argument] = {source, kernel::View((*views++).getCoordinates())};

  Operation *firstScalar = nullptr;
  body.walk([&](Operation *inner) {
    auto access = dyn_cast<AccessOpInterface>(inner);
    if (access)
      accesses.push_back(access);
    if (auto mma = dyn_cast<MmaOp>(inner)) {
      mmas.push_back({mma, {describe(mma, 0), describe(mma, 1)}});
      findUser(mmas.back());
    }
    if (auto loop = dyn_cast<scf::ForOp>(inner);
        loop && findOnlyAccumulates(loop))
      accumulating.insert(loop);
    if (auto reduce = dyn_cast<tile::ReduceOp>(inner);
        reduce && !reduce.getSide() && !firstScalar)
      firstScalar = body.findAncestorOpInBlock(*inner);
    if ((isElementwise(inner) ||
         isa<LoadOp, GatherOp, IotaOp, BroadcastOp, TransposeOp>(inner)) &&
        llvm::all_of(inner->getOperands(), [&](Value operand) {
          return !isa<ShapedType>(operand.getType()) ||
                 tensors.contains(operand) || isRematerializable(operand);
        }))
      rematerializable.insert_range(inner->getResults());
  });
  // Only consumers have the scalars that reductions give.
  allowsProducers = !mmas.empty() &&
                    (!firstScalar || body.findAncestorOpInBlock(*mmas.back().op)
                                         ->isBeforeInBlock(firstScalar));
  findGridSides();
}

bool Dataflow::isUnaligned(Value argument) const {
  kernel::TilesOp launch = op;
  return llvm::is_contained(launch.getUnaligned(),
                            cast<BlockArgument>(argument).getArgNumber() -
                                launch.getSteps().size());
}

const Mma *Dataflow::getChainEnd(Operation *loop) const {
  SmallVector<const Mma *, 4> own;
  for (const Mma &mma : mmas)
    if (isa<scf::ForOp>(loop) && mma.op->getParentOp() == loop)
      own.push_back(&mma);
  return own.size() > 1 && llvm::all_of(llvm::drop_end(own),
                                        [&](const Mma *mma) {
                                          return mma->user == own.back()->op;
                                        })
             ? own.back()
             : nullptr;
}

AffineExpr Dataflow::getDim(Value value) const {
  auto dim = value.getDefiningOp<tensor::DimOp>();
  return dim ? getTensor(dim.getSource()).view[*dim.getConstantIndex()].bound
             : nullptr;
}

bool Dataflow::canRunAhead(Value value, scf::ForOp loop) const {
  SetVector<Value> needed;
  needed.insert(value);
  for (size_t i = 0; i < needed.size(); ++i) {
    Value next = needed[i];
    if (next.getParentBlock() != loop.getBody() ||
        next == loop.getInductionVar())
      continue;
    Operation *source = next.getDefiningOp();
    if (!source && !isTile(next.getType()))
      needed.insert(
          loop.getTiedLoopYieldedValue(cast<BlockArgument>(next))->get());
    else if (source &&
             (isRematerializable(next) || isa<tensor::DimOp, SizeOp>(source)))
      needed.insert_range(source->getOperands());
    else
      return false;
  }
  return true;
}

void Dataflow::findLoad(MmaOperand &operand) const {
  SetVector<llvm::PointerIntPair<Value, 1, bool>> parts;
  parts.insert({operand.tile, operand.isTransposed});
  auto getBits = [](Value tile) {
    return getElementTypeOrSelf(tile).getIntOrFloatBitWidth();
  };
  for (size_t i = 0; i < parts.size(); ++i) {
    auto [value, isTransposed] = parts[i];
    Operation *source = value.getDefiningOp();
    if (!isTile(value.getType()) || isa<BroadcastOp>(source))
      continue;
    if (auto load = dyn_cast<AccessOpInterface>(source)) {
      if (!operand.load || getBits(value) > getBits(operand.load.getValue()))
        std::tie(operand.load, operand.isLoadTransposed) =
            std::pair(load, isTransposed);
      continue;
    }
    operand.instructions += isElementwise(source);
    for (Value input : source->getOperands())
      parts.insert({input, isTransposed != isa<TransposeOp>(source)});
  }
}

MmaOperand Dataflow::describe(MmaOp mma, int number) const {
  MmaOperand operand = {};
  operand.tile = mma->getOperand(number);
  operand.isTransposed = number == 1;
  while (auto transpose = operand.tile.getDefiningOp<TransposeOp>()) {
    operand.tile = transpose.getTile();
    operand.isTransposed = !operand.isTransposed;
  }
  Block *block = operand.tile.getParentBlock();
  operand.isInvariant = getLoopAround(block) != getLoopAround(mma->getBlock());
  operand.isRematerializable = isRematerializable(operand.tile);
  if (!operand.isRematerializable)
    return operand;
  findLoad(operand);
  if (auto loop = dyn_cast<scf::ForOp>(block->getParentOp());
      loop && canRunAhead(operand.tile, loop))
    operand.loop = loop;
  return operand;
}

bool Dataflow::findOnlyAccumulates(scf::ForOp loop) const {
  size_t count = 0;
  for (BlockArgument argument : loop.getRegionIterArgs()) {
    Value acc = argument, end = loop.getTiedLoopYieldedValue(argument)->get();
    for (; acc != end; ++count) {
      auto mma = acc.hasOneUse() ? dyn_cast<MmaOp>(*acc.user_begin()) : nullptr;
      if (!mma || mma.getAcc() != acc || mma->getParentOp() != loop)
        return false;
      acc = mma.getResult();
    }
    if (!acc.hasOneUse())
      return false;
  }
  return count != 0 && count == llvm::range_size(loop.getOps<MmaOp>()) &&
         llvm::all_of(loop.getBody()->without_terminator(), [&](Operation &op) {
           return isa<MmaOp, tensor::DimOp, SizeOp>(op) ||
                  (op.getNumResults() != 0 &&
                   isRematerializable(op.getResult(0)));
         });
}

void Dataflow::findGridSides() {
  ArrayAttr steps = op.getSteps();
  if (!mmas.empty()) {
    Shape shape = getShape(mmas.back().op.getType());
    for (int side : {0, 1})
      for (unsigned axis = 0; axis < steps.size() && !gridSides[side]; ++axis)
        if (shape[side] != 1 && Extent::get(steps[axis]) == shape[side] &&
            axis != gridSides[0])
          gridSides[side] = axis;
  }
  // With fewer than two sides, the points are numbered as they were written.
  if ((!gridSides[0] || !gridSides[1]) && !steps.empty() &&
      gridSides[1] != steps.size() - 1)
    gridSides = {steps.size() - 1, std::nullopt};
}

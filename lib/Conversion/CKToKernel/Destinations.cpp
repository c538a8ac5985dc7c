//===- Destinations.cpp - Where tensors are best computed -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Destinations.h"

#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "CK/Dialect/Kernel/IR/Fusion.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "Storages.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::ck;

bool ck::keepsOrder(Operation *op) {
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ReshapeOp>(op);
}

/// The value by which the host's block knows `result`, or null.
static Value getOuter(Value result) {
  Operation *parent = result.getParentBlock()->getParentOp();
  if (isa<func::FuncOp, scf::ForOp>(parent))
    return result;
  for (OpOperand &use : result.getUses())
    if (isa<kernel::YieldOp>(use.getOwner()))
      return parent->getResult(use.getOperandNumber());
  return nullptr;
}

Value Destinations::getUpdated(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(user)) {
    BlockArgument argument = loop.getTiedLoopRegionIterArg(&use);
    return argument && loop.getTiedLoopYieldedValue(argument)->get() != argument
               ? loop.getTiedLoopResult(&use)
               : Value();
  }
  bool isDest = isa<ScatterOp>(user) ? use.getOperandNumber() == 0
                                     : isa<tensor::InsertSliceOp>(user) &&
                                           use.getOperandNumber() == 1;
  return isDest ? getOuter(user->getResult(0)) : nullptr;
}

Destinations::Destinations(func::FuncOp function) {
  for (Block *block : getHostBlocks(function))
    analyze(*block);
}

void Destinations::analyze(Block &block) {
  // An update reads its destination just before it writes there.
  for (auto [number, op] : llvm::enumerate(block))
    positions[&op] = 2 * number + 2;
  SmallVector<Value> all;
  for (Operation &op : llvm::reverse(block))
    llvm::append_range(all, op.getResults());
  llvm::append_range(all, block.getArguments());
  llvm::erase_if(
      all, [](Value value) { return !isa<RankedTensorType>(value.getType()); });
  for (Value tensor : all)
    findLastRead(tensor);
  for (Value tensor : all) {
    chooseDestination(tensor);
    chooseChannels(tensor);
  }
}

void Destinations::findLastRead(Value tensor) {
  int last = 0;
  for (OpOperand &use : tensor.getUses()) {
    Operation *user = use.getOwner();
    if (auto loop = dyn_cast<scf::ForOp>(user); loop && !getUpdated(use))
      last =
          std::max(last, tensors.lookup(loop.getTiedLoopResult(&use)).lastRead);
    if (keepsOrder(user) || isa<tensor::ExtractSliceOp>(user))
      last = std::max(last, tensors.lookup(user->getResult(0)).lastRead);
    if (!isa<tensor::DimOp>(user))
      last = std::max(last, getPosition(user) - bool(getUpdated(use)));
  }
  tensors[tensor].lastRead = last;
}

void Destinations::chooseDestination(Value tensor) {
  int lastRead = tensors[tensor].lastRead;
  for (OpOperand &use : tensor.getUses()) {
    Operation *user = use.getOwner();
    Value updated = getUpdated(use);
    if (!updated && !positions.contains(user))
      continue;
    Tensor next = user->getNumResults()
                      ? tensors.lookup(updated ? updated : user->getResult(0))
                      : Tensor();
    auto insert = dyn_cast<tensor::InsertSliceOp>(user);
    if (auto end = dyn_cast<func::ReturnOp>(user)) {
      next.isReturned = true;
      if (auto alias = end.getParentOp().getResultAttrOfType<IntegerAttr>(
              use.getOperandNumber(), CKDialect::kAliasAttrName))
        next.aliased =
            end->getBlock()->getArgument(alias.getValue().getZExtValue());
    } else if (isa<scf::YieldOp>(user)) {
      next.aliased = user->getBlock()->getArgument(use.getOperandNumber() + 1);
    } else if (updated) {
      next.overwrite = getPosition(user);
    } else if (insert) {
      // Nothing else reads the argument, so its update may come sooner.
      Value dest = insert.getDest();
      if (!isa<BlockArgument>(dest) || !dest.hasOneUse() ||
          (next.aliased && next.aliased != dest))
        continue;
      next.aliased = nullptr;
    } else if (!isa<tensor::ConcatOp>(user) &&
               (!keepsOrder(user) || use.getOperandNumber() != 0 ||
                !next.destination)) {
      continue;
    }
    Tensor &own = tensors[tensor];
    // Of several returns, the first is the destination.
    bool isBetter =
        !own.destination || updated ||
        (own.destination->getOwner() == user &&
         use.getOperandNumber() < own.destination->getOperandNumber());
    if (isBetter && lastRead < next.overwrite)
      own = {&use,
             lastRead,
             next.overwrite,
             next.aliased,
             next.isReturned && (keepsOrder(user) || isa<func::ReturnOp>(user)),
             {}};
  }
}

/// The op that makes `tensor`, or what it is a reshape of.
static Operation *getWriter(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return op && keepsOrder(op) ? getWriter(op->getOperand(0)) : op;
}

bool Destinations::allowsWrite(Value tensor, Operation *writer) const {
  Tensor own = tensors.lookup(tensor);
  // Kernels that work element by element may run in place, which is verified.
  bool mayRunInPlace = own.isReturned &&
                       isa<MapOp, ReduceOp, ProductOpInterface,
                           kernel::FusionOp, tile::KernelOp>(writer) &&
                       getWriter(tensor) == writer;
  return !own.aliased || mayRunInPlace ||
         tensors.lookup(own.aliased).lastRead < getPosition(writer);
}

/// The axis of `use` that has the letter of axis `channels` of its owner's
/// result, if it has all the result's letters.
static std::optional<unsigned> followLetter(OpOperand &use, unsigned channels) {
  Operation *user = use.getOwner();
  if (isa<tensor::CastOp, tensor::ConcatOp, tensor::PadOp>(user))
    return channels;
  std::string term;
  char letter = 0;
  if (auto conv = dyn_cast<ConvOpInterface>(user)) {
    auto product = cast<ProductOpInterface>(user);
    OperandRange inputs = product.getEpilogueInputs();
    if (inputs.empty() ||
        use.getOperandNumber() < inputs.getBeginOperandIndex())
      return std::nullopt;
    Notation epilogue = *Notation::parse(*product.getEpilogueLayout());
    term = epilogue.operands[1 + use.getOperandNumber() -
                             inputs.getBeginOperandIndex()];
    letter = epilogue.result[channels];
  } else if (isa<MapOp, ReduceOp>(user)) {
    Signature signature = *Signature::get(user);
    term = signature.operands[use.getOperandNumber()];
    letter = signature.results[0][channels];
  }
  if (term.size() != getShapeOf(user->getResult(0)).size() ||
      !llvm::is_contained(term, letter))
    return std::nullopt;
  return term.find(letter);
}

/// A convolution would copy a channels-first image. Its producer writes it
/// channels last instead, and so do the ops before that one.
void Destinations::chooseChannels(Value tensor) {
  std::optional<unsigned> channels;
  for (OpOperand &use : tensor.getUses()) {
    Operation *user = use.getOwner();
    if (isa<tensor::CollapseShapeOp, tensor::ReshapeOp, tile::KernelOp, GemmOp>(
            user))
      return;
    auto conv = dyn_cast<ConvOpInterface>(user);
    if (conv && use.getOperandNumber() < 2) {
      ConvRole role = conv.getRoles()[use.getOperandNumber()];
      std::string term = cast<ProductOpInterface>(user)
                             .getNotation()
                             .operands[use.getOperandNumber()];
      if (role != ConvRole::Filter && !llvm::is_contained(term, 'g'))
        channels = term.find(role == ConvRole::Input ? 'c' : 'k');
    } else if (Value result = user->getNumResults() && !isa<scf::ForOp>(user)
                                  ? getOuter(user->getResult(0))
                                  : nullptr;
               !channels && result && getChannelAxis(result)) {
      channels = followLetter(use, *getChannelAxis(result));
    }
  }
  ArrayRef<int64_t> shape = getShapeOf(tensor);
  if (channels && *channels + 1 != shape.size() &&
      shape[*channels] >= kLeastChannels)
    tensors[tensor].channels = channels;
}

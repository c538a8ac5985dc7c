//===- Neighbours.cpp - What a product's kernel takes in ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Neighbours.h"
#include "Letters.h"

#include "CK/Dialect/CK/Utils/Aliases.h"
#include "CK/Dialect/CK/Utils/KernelLimits.h"
#include "CK/Dialect/Tile/Utils/Schedule.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

//===----------------------------------------------------------------------===//
// Prologues
//===----------------------------------------------------------------------===//

static SmallVector<unsigned> findFullOperands(MapOp map) {
  Notation notation = map.getNotation();
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(notation.operands.size()), [&](unsigned position) {
        return isa<TensorType>(map.getInputs()[position].getType()) &&
               notation.operands[position].size() == notation.result.size();
      });
}

std::optional<unsigned> ck::findFullOperand(MapOp map) {
  SmallVector<unsigned> full = findFullOperands(map);
  return full.empty() ? std::nullopt : std::optional(full.front());
}

/// A prologue runs again for each tile that reads an element, and keeps the
/// operand from being copied. So it must be short, and spare more than a copy.
static bool paysAsPrologue(MapOp map) {
  constexpr int kMostOps = 16, kMostFullOperands = 3;
  SmallVector<unsigned> full = findFullOperands(map);
  if (full.empty() || full.size() > kMostFullOperands)
    return false;
  auto getBits = [](Value tensor) {
    return getElementTypeOrSelf(tensor).getIntOrFloatBitWidth();
  };
  auto ops = map.getBody()->without_terminator();
  return (full.size() > 1 ||
          getBits(map.getInputs()[full.front()]) < getBits(map)) &&
         llvm::count_if(
             ops, [](Operation &op) { return !isa<arith::ConstantOp>(op); }) <=
             kMostOps &&
         llvm::none_of(ops, [](Operation &op) {
           return isa<math::MathDialect>(op.getDialect())
                      ? !isa<math::FmaOp, math::AbsFOp>(op)
                      : isa<arith::DivFOp, arith::RemFOp>(op);
         });
}

static bool isAliased(Value tensor) {
  while (Operation *op = tensor.getDefiningOp()) {
    // Anything else is a constant, or is computed into a buffer of its own.
    if (op->getNumOperands() == 0 ||
        (isa<CKDialect>(op->getDialect()) && op->getNumOperands() > 1))
      return false;
    tensor = op->getOperand(0);
  }
  return isAliasedArgument(tensor);
}

bool Neighbours::hasRoomFor(Operation *product, Operation *op) const {
  SmallVector<Operation *> ops = {product, op};
  for (Value operand : product->getOperands())
    if (MapOp map = getPrologue(operand))
      ops.push_back(map);
  for (const Follower &follower : getFollowers(product))
    ops.push_back(follower.op);
  return fitOneKernel(ops);
}

void Neighbours::findPrologues(ProductOpInterface product) {
  // A direct copy takes an operand as it is.
  if (!product.getZeroPoints().empty() ||
      tile::Schedule(product.getScheduleAttr()).copy == CopyKind::Direct)
    return;
  for (Value operand : product->getOperands().take_front(2)) {
    auto map = operand.getDefiningOp<MapOp>();
    if (map && map->hasOneUse() && !isTakenIn(map) && paysAsPrologue(map) &&
        llvm::none_of(map.getInputs(), isAliased) && hasRoomFor(product, map))
      prologues.insert(map);
  }
}

MapOp Neighbours::getPrologue(Value operand) const {
  auto map = operand.getDefiningOp<MapOp>();
  return prologues.contains(map) ? map : MapOp();
}

//===----------------------------------------------------------------------===//
// Followers
//===----------------------------------------------------------------------===//

/// Whether `op` is a map but for its last result, which comes from the greatest
/// of some f32 over everything. That is the same in any order, so waves can
/// merge it atomically.
static bool findsMaximum(ReduceOp op) {
  ReductionLetters letters = op.getLetters();
  auto folds = op.getBody()->getOps<FoldOp>();
  if (!letters.windows.empty() || !letters.results.back().empty() ||
      !op.getBody()->getOps<IndexOp>().empty() ||
      !llvm::hasSingleElement(folds))
    return false;
  FoldOp fold = *folds.begin();
  SetVector<Operation *> after;
  getForwardSlice(fold.getOperation(), &after);
  auto isAfter = [&](Value value) {
    return value.getDefiningOp() == fold ||
           after.contains(value.getDefiningOp());
  };
  return fold.getKind() == FoldKind::Max &&
         fold.getResult(0).getType().isF32() &&
         !llvm::is_contained(ArrayRef(letters.results).drop_back(), "") &&
         llvm::none_of(op.getBody()->getTerminator()->getOperands().drop_back(),
                       isAfter) &&
         llvm::none_of(op.getInputs(), [](Value input) {
           auto tensor = dyn_cast<RankedTensorType>(input.getType());
           return tensor && tensor.getRank() == 0;
         });
}

/// `op` as a follower, if it reads each of `members` at the point that it
/// writes.
static std::optional<Neighbours::Follower>
asFollower(Operation *op, const DenseMap<Value, std::string> &members) {
  Neighbours::Follower follower = {op, {}, {}};
  std::string letters;
  if (auto map = dyn_cast<MapOp>(op)) {
    follower.inputs = map.getInputs();
    follower.terms = *Terms::parse(map.getLayout());
    letters = follower.terms.results[0];
  } else if (auto reduce = dyn_cast<ReduceOp>(op);
             reduce && findsMaximum(reduce)) {
    follower.inputs = reduce.getInputs();
    follower.terms = *Terms::parse(reduce.getLayout());
    letters = reduce.getOver();

  } else {
    return std::nullopt;
  }

  size_t first =
      llvm::find_if(follower.inputs,
                    [&](Value input) { return members.contains(input); }) -
      follower.inputs.begin();
  std::string from = follower.terms.operands[first];
  StringRef to = members.at(follower.inputs[first]);
  if (from.size() != letters.size())
    return std::nullopt;
  for (std::string &term : llvm::concat<std::string>(follower.terms.operands,
                                                     follower.terms.results))
    term = renameLetters(term, from, to);
  for (auto [input, term] :
       llvm::zip_equal(follower.inputs, follower.terms.operands))
    if (members.contains(input) && members.at(input) != term)
      return std::nullopt;
  return follower;
}

void Neighbours::findFollowers(Operation *product, StringRef term) {
  // More would crowd the epilogue's registers.
  constexpr size_t kMostFollowers = 4;
  SmallVector<Follower, 0> &found = followers[product];
  DenseMap<Value, std::string> members = {{product->getResult(0), term.str()}};
  SmallVector<Operation *> readers(product->getUsers());
  while (!readers.empty() && found.size() < kMostFollowers) {
    Operation *next =
        *llvm::min_element(readers, std::mem_fn(&Operation::isBeforeInBlock));
    std::optional<Follower> follower =
        isTakenIn(next) ? std::nullopt : asFollower(next, members);
    if (!follower || !hasRoomFor(product, next))
      break;
    found.push_back(*follower);
    llvm::erase(readers, next);
    for (auto [result, own] :
         llvm::zip(follower->getTensors(), follower->terms.results))
      members[result] = own;
    // Nothing that reads a maximum can join, so the kernel must come before it.
    if (isa<ReduceOp>(next) &&
        !llvm::all_of(next->getResults().back().getUsers(),
                      llvm::IsaPred<func::ReturnOp>))
      break;
    llvm::append_range(readers, next->getUsers());
  }

  // The kernel's tiles follow a tensor that it stores.
  if (llvm::none_of(llvm::make_first_range(members),
                    [&](Value tensor) { return isStored(tensor, product); }))
    found.clear();
  if (found.empty())
    return;
  product->moveBefore(found.back().op);
  for (Follower &follower : found) {
    if (&follower != &found.back())
      follower.op->moveBefore(found.back().op);
    following.insert(follower.op);
  }
}

ArrayRef<Neighbours::Follower>
Neighbours::getFollowers(Operation *product) const {
  auto found = followers.find(product);
  return found == followers.end() ? ArrayRef<Follower>() : found->second;
}

bool Neighbours::isStored(Value tensor, Operation *product) const {
  ArrayRef<Follower> own = getFollowers(product);
  return own.empty() || llvm::any_of(tensor.getUsers(), [&](Operation *user) {
           return llvm::none_of(own, [&](const Follower &follower) {
             return follower.op == user;
           });
         });
}

Neighbours::Neighbours(func::FuncOp function) {
  // A follower is written sooner than the program says.
  bool hasAlias = hasAliasedArgument(function);
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(function.front()))) {
    auto product = dyn_cast<ProductOpInterface>(op);
    auto attention = dyn_cast<AttentionOp>(op);
    if (product)
      findPrologues(product);
    if ((product || attention) && !hasAlias)
      findFollowers(
          op, (product ? getDistinctNotation(product) : attention.getNotation())
                  .result);
  }
}

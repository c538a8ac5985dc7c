//===- FuseTiles.cpp - Ops that become one kernel on tiles ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/Utils/Aliases.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/GemmFusion.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/KernelLimits.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "CK/Dialect/Kernel/IR/Fusion.h"
#include "CK/Dialect/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::ck::kernel {
#define GEN_PASS_DEF_FUSETILESPASS
#include "CK/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::ck::kernel

using namespace mlir;
using namespace mlir::ck;

/// Whether two values are one, or equal reshapes of one.
static bool isSame(Value l, Value r) {
  Operation *first = l.getDefiningOp(), *second = r.getDefiningOp();
  return l == r ||
         (second &&
          isa_and_present<tensor::ExpandShapeOp, tensor::CollapseShapeOp,
                          tensor::CastOp, tensor::DimOp,
                          arith::ConstantIndexOp>(first) &&
          OperationEquivalence::isEquivalentTo(
              first, second,
              [](Value x, Value y) { return success(isSame(x, y)); }, nullptr,
              OperationEquivalence::IgnoreLocations));
}

/// Whether `op` adds up a few terms for each result, as the experts of a token
/// are added.
static bool isShortSum(Operation *op) {
  constexpr int64_t kMostTerms = 16;
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce || reduce.getOver().size() != 1 || !reduce.getWindows().empty() ||
      op->getNumResults() != 1)
    return false;
  Signature signature = *Signature::get(op);
  auto folds = reduce.getBody()->getOps<FoldOp>();
  return llvm::hasSingleElement(folds) &&
         (*folds.begin()).getKind() == FoldKind::Sum &&
         !StringRef(signature.results[0]).contains(reduce.getOver()) &&
         llvm::all_of(signature.getInputs(), [&](auto entry) {
           auto [input, term] = entry;
           size_t axis = term.find(reduce.getOver());
           return axis == std::string::npos ||
                  (getShapeOf(input->get())[axis] > 0 &&
                   getShapeOf(input->get())[axis] <= kMostTerms);
         });
}

/// The parts that a scatter can store one by one: those of a concatenation, if
/// they are alike and have their own places, and else its updates.
static SmallVector<Value> getParts(ScatterOp op) {
  auto concat = op.getUpdates().getDefiningOp<tensor::ConcatOp>();
  if (!concat || !concat->hasOneUse() ||
      !llvm::all_equal(concat.getInputs().getTypes()) ||
      ShapedType::isDynamic(getShapeOf(concat.getInputs()[0])[concat.getDim()]))
    return {op.getUpdates()};
  Signature signature = *Signature::get(op);
  char letter = signature.operands[1][concat.getDim()];
  auto has = [&](StringRef term) { return term.contains(letter); };
  if (!has(signature.operands[0]) ||
      llvm::any_of(llvm::drop_begin(signature.operands, 2), has))
    return {op.getUpdates()};
  return concat.getInputs();
}

namespace {
/// The ops of one kernel. See `ck_kernel.tile_fusion`.
class Fusion {
public:
  explicit Fusion(Operation *seed);

  /// Whether the kernel is faster than those that its ops would have.
  bool pays() const;
  void create();

private:
  bool hasRoom(Operation *op) const;
  /// Adds `op` with the letters `to` in place of its own `from`.
  void add(Operation *op, StringRef from, StringRef to);
  /// Whether `op` reads members only at the points where they are computed, and
  /// none before its input `first`.
  bool readsAtPoints(const Signature &signature, size_t first, StringRef from,
                     StringRef to) const;
  bool addSibling(GemmOp op);
  bool addReader(Operation *op);
  bool addScatter(ScatterOp op);
  void addConsumers();
  void addGemmProducers();
  void addProducers();
  /// Whether `op`, which comes before a member, may run as late as the last
  /// one.
  bool canDelay(Operation *op) const {
    return !hasAliasedWriter(
               op, *llvm::max_element(
                       members, std::mem_fn(&Operation::isBeforeInBlock))) &&
           llvm::none_of(op->getOperands(),
                         [&](Value operand) {
                           return members.contains(operand.getDefiningOp()) ||
                                  dependents.contains(operand.getDefiningOp());
                         }) &&
           !dependents.contains(op);
  }
  bool isOnlyReadHere(Operation *op) const {
    return llvm::all_of(op->getUsers(), [&](Operation *user) {
      return members.contains(user);
    });
  }

  Operation *seed;
  SetVector<Operation *> members;
  /// The term of each tensor that is computed at the kernel's points.
  DenseMap<Value, std::string> terms;
  SmallVector<GemmOp> gemms;
  /// Ops among the members that depend on one, and so must follow the kernel.
  SetVector<Operation *> dependents;
  ScatterOp scatter;
  bool isChained = false;
};
} // namespace

bool Fusion::hasRoom(Operation *op) const {
  // Each member takes a few letters, and each of a scatter's parts a store.
  constexpr size_t kMostMembers = 12;
  SmallVector<Operation *> ops(members.getArrayRef());
  ops.push_back(op);
  return ops.size() <= kMostMembers && kernel::fitsTiles(op) &&
         fitOneKernel(ops) && !isAliasedWriter(op);
}

void Fusion::add(Operation *op, StringRef from, StringRef to) {
  members.insert(op);
  Signature signature = *Signature::get(op);
  if (auto gemm = dyn_cast<GemmOp>(op))
    gemms.push_back(gemm);
  auto own = dyn_cast<ScatterOp>(op);
  for (auto [result, term] :
       llvm::zip_equal(op->getResults(), signature.results))
    terms[result] = renameLetters(own ? signature.operands[1] : term, from, to);
  if (!own)
    return;
  scatter = own;
  if (getParts(own)[0] != own.getUpdates()) {
    members.insert(own.getUpdates().getDefiningOp());
    dependents.remove(own.getUpdates().getDefiningOp());
  }
}

bool Fusion::readsAtPoints(const Signature &signature, size_t first,
                           StringRef from, StringRef to) const {
  for (auto [number, input, term] :
       llvm::enumerate(signature.inputs, signature.operands)) {
    Operation *producer = input->get().getDefiningOp();
    if (members.contains(producer) &&
        (number < first || isa<ScatterOp>(producer) ||
         terms.lookup(input->get()) != renameLetters(term, from, to)))
      return false;
  }
  return true;
}

bool Fusion::addSibling(GemmOp op) {
  GemmOp first = gemms.empty() ? nullptr : gemms[0];
  if (!first || gemms.size() == kMostJointGemms ||
      !isSame(op.getLhs(), first.getLhs()) ||
      op.getRhs().getType() != first.getRhs().getType() ||
      op.getGroupSizes() != first.getGroupSizes() || !fitsTileKernel(op))
    return false;
  Signature own = *Signature::get(op), known = *Signature::get(first);
  std::string from = own.operands[0] + own.operands[1],
              to = known.operands[0] + known.operands[1];
  if (renameLetters(from, from, to) != to ||
      renameLetters(to, to, from) != from ||
      !std::ranges::is_permutation(renameLetters(own.results[0], from, to),
                                   known.results[0]) ||
      !readsAtPoints(own, 2, from, to))
    return false;
  op.getLhsMutable().assign(first.getLhs());
  add(op, from, to);
  return true;
}

bool Fusion::addReader(Operation *op) {
  Signature signature = *Signature::get(op);
  for (auto [input, term] : signature.getInputs()) {
    auto known = terms.find(input->get());
    if (known == terms.end() || term.size() != signature.results[0].size())
      continue;
    std::string to = known->second;
    if (!readsAtPoints(signature, 0, term, to))
      return false;
    add(op, term, to);
    return true;
  }
  return false;
}

bool Fusion::addScatter(ScatterOp op) {
  Signature signature = *Signature::get(op);
  SmallVector<Value> parts = getParts(op);
  std::string term = terms.lookup(parts[0]);
  bool isSibling =
      scatter && op.getLayout() == scatter.getLayout() &&
      llvm::equal(op.getIndices(), scatter.getIndices()) &&
      getShapeOf(parts[0]) == getShapeOf(getParts(scatter)[0]) &&
      llvm::all_of(
          llvm::zip_equal(signature.operands[1], getShapeOf(parts[0])),
          [&](auto axis) {
            return ShapedType::isStatic(std::get<1>(axis)) ||
                   llvm::is_contained(
                       llvm::join(llvm::drop_begin(signature.operands, 2), ""),
                       std::get<0>(axis));
          });
  if (!terms.contains(parts[0]) && !isSibling)
    return false;
  if (!terms.contains(parts[0]))
    term = terms.at(scatter);
  auto isOutside = [&](Value value) {
    return !members.contains(value.getDefiningOp()) &&
           !dependents.contains(value.getDefiningOp());
  };
  auto isAtPoints = [&](Value part) {
    return isOutside(part) || (terms.contains(part) && terms.at(part) == term &&
                               !part.getDefiningOp<ScatterOp>());
  };
  if (!llvm::all_of(parts, isAtPoints) || !isOutside(op.getDest()) ||
      !llvm::all_of(op.getIndices(), isOutside))
    return false;
  // An index is one for each row of a GEMM's tile.
  if (!gemms.empty()) {
    std::string indexed =
        renameLetters(llvm::join(llvm::drop_begin(signature.operands, 2), ""),
                      signature.operands[1], term);
    if (!getCommonLetters(indexed, GemmLetters(gemms[0]).n).empty())
      return false;
  }
  add(op, signature.operands[1], term);
  return true;
}

/// Goes through the ops after the seed, and takes those that can join.
void Fusion::addConsumers() {
  // Looking further would make fusion slower than linear.
  constexpr int kMostSkipped = 64;
  int skipped = 0;
  for (Operation *op = seed->getNextNode();
       op->getNextNode() && skipped != kMostSkipped; op = op->getNextNode()) {
    if (isAliasedWriter(op))
      break;
    bool readsMember = false, readsDependent = false;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands()) {
        readsMember |= members.contains(operand.getDefiningOp());
        readsDependent |= dependents.contains(operand.getDefiningOp());
      }
    });
    bool joins = false;
    if (auto own = dyn_cast<ScatterOp>(op))
      joins = hasRoom(op) && addScatter(own);
    else if (auto gemm = dyn_cast<GemmOp>(op); gemm && !readsDependent)
      joins = hasRoom(op) && addSibling(gemm);
    else if (readsMember && !readsDependent && isPointwise(op))
      joins = hasRoom(op) && addReader(op);
    if (!joins && (readsMember || readsDependent))
      dependents.insert(op);
    skipped = joins ? 0 : skipped + !op->hasTrait<OpTrait::ConstantLike>();
  }
}

/// Takes a gather of the first operand's rows, or a small GEMM that makes it.
void Fusion::addGemmProducers() {
  // What a workgroup can keep of the first GEMM's operand and the second's
  // result.
  constexpr double kLongestChained = 128;
  GemmOp gemm = gemms[0];
  Operation *op = gemm.getLhs().getDefiningOp();
  if (!op || !isOnlyReadHere(op) || !hasRoom(op) ||
      hasAliasedWriter(op, seed) || !gemm.getLhs().hasNUses(gemms.size()))
    return;
  GemmLetters letters(gemm);
  std::string lhs = Signature::get(gemm)->operands[0];
  if (isa<GatherOp>(op)) {
    Signature signature = *Signature::get(op);
    std::string varying =
        renameLetters(llvm::join(llvm::drop_begin(signature.operands), ""),
                      signature.results[0], lhs);
    if (paysToGather(gemm, gemms.size()) &&
        getCommonLetters(varying, letters.k).empty() &&
        getOtherLetters(signature.results[0],
                        llvm::join(signature.operands, ""))
            .empty())
      members.insert(op);
    return;
  }
  auto first = dyn_cast<GemmOp>(op);
  if (!first || !fitsTileKernel(first) || first.getGroupSizes() ||
      gemm.getGroupSizes() || gemms.size() != 1)
    return;
  GemmLetters own(first);
  isChained = own.k.size() == 1 && own.n.size() == 1 && letters.n.size() == 1 &&
              renameLetters(own.n, Signature::get(first)->results[0], lhs) ==
                  letters.k &&
              std::ranges::is_permutation(
                  renameLetters(own.m, Signature::get(first)->results[0], lhs),
                  letters.m) &&
              GemmSize(first).k <= kLongestChained &&
              GemmSize(gemm).n <= kLongestChained;
  if (isChained)
    members.insert(op);
}

/// Takes the gathers and the elementwise ops that only members read.
void Fusion::addProducers() {
  for (size_t i = 0; i < members.size(); ++i) {
    Operation *reader = members[i];
    for (OpOperand &use :
         reader->getOpOperands().drop_front(isa<GatherOp, ScatterOp>(reader))) {
      Operation *op = use.get().getDefiningOp();
      // What a gather reads and a scatter updates must be in memory.
      auto isSource = [](OpOperand &own) {
        return isa<GatherOp, ScatterOp>(own.getOwner()) &&
               own.getOperandNumber() == 0;
      };
      if (op && (isPointwise(op) || isa<GatherOp>(op)) &&
          !members.contains(op) && isOnlyReadHere(op) &&
          llvm::none_of(op->getUses(), isSource) && hasRoom(op) && canDelay(op))
        members.insert(op);
    }
  }
}

Fusion::Fusion(Operation *seed) : seed(seed) {
  std::string letters = llvm::join(Signature::get(seed)->operands, "") +
                        Signature::get(seed)->results[0];
  add(seed, letters, letters);
  addConsumers();
  gemms.empty() ? addProducers() : addGemmProducers();
}

bool Fusion::pays() const {
  if (gemms.empty())
    return true;
  // Our own matmul takes one GEMM with its maps as well, and a copy costs a
  // launch.
  Savings savings;
  savings.launches = -1;
  for (Operation *op : members) {
    savings.launches += !isa<MapOp, tensor::ConcatOp>(op);
    for (Value result : op->getResults())
      if (!isa<tensor::ConcatOp, ScatterOp>(op) &&
          llvm::any_of(result.getUsers(), [&](Operation *user) {
            return members.contains(user) && !isa<MapOp>(user);
          }))
        savings.bytes += 2 * estimateBytes(result);
  }
  // A chain has one workgroup for all columns.
  GemmSize size(gemms[0]);
  if (isChained)
    size.n = std::min(size.n, 1.0);
  return savings.launches > 0 &&
         paysOnTiles(gemms[0], size, gemms.size(), savings);
}

void Fusion::create() {
  SmallVector<Operation *> ops(members.getArrayRef());
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  SmallVector<Value> stored;
  SmallVector<StringRef> storedTerms;
  for (Operation *op : ops) {
    for (Value result : op->getResults()) {
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !members.contains(user);
          })) {
        stored.push_back(result);
        storedTerms.push_back(terms.at(result));
      }
    }
  }
  if (stored.empty())
    return;

  OpBuilder b(ops.back());
  auto fusion = kernel::TileFusionOp::create(
      b,
      b.getFusedLoc(
          llvm::map_to_vector(ops, [](Operation *op) { return op->getLoc(); })),
      ValueRange(stored).getTypes(), b.getStrArrayAttr(storedTerms));
  for (Operation *op : llvm::reverse(dependents))
    if (op->isBeforeInBlock(fusion))
      op->moveAfter(fusion);
  kernel::fillFusion(fusion, ops, stored);
}

namespace {
struct FuseTiles : kernel::impl::FuseTilesPassBase<FuseTiles> {
  void runOnOperation() override {
    for (Block *block : getHostBlocks(getOperation()))
      fuse(*block);
  }

  static void fuse(Block &block) {
    auto fuseAll = [&](function_ref<Operation *(Operation *)> getSeed) {
      for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
        Operation *seed = op->getBlock() == &block ? getSeed(op) : nullptr;
        if (!seed || seed->use_empty() || !kernel::fitsTiles(seed) ||
            isAliasedWriter(seed))
          continue;
        if (Fusion fusion(seed); fusion.pays())
          fusion.create();
      }
    };
    fuseAll([](Operation *op) {
      auto gemm = dyn_cast<GemmOp>(op);
      return gemm && fitsTileKernel(gemm) ? op : nullptr;
    });
    fuseAll([](Operation *op) -> Operation * {
      if (!isa<GatherOp>(op))
        return isa<ScatterOp>(op) ? op : nullptr;
      // Such a reader takes the gather along.
      Operation *reader = op->hasOneUse() ? *op->user_begin() : op;
      bool isTaken =
          reader->getBlock() == op->getBlock() &&
          (isShortSum(reader) || (isa<GatherOp, ScatterOp>(reader) &&
                                  reader->getOperand(0).getDefiningOp() != op));
      return isTaken ? reader : op;
    });
  }
};
} // namespace

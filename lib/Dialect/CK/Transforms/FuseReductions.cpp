//===- FuseReductions.cpp - Maps and reductions in one region -------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Aliases.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/KernelLimits.h"
#include "Fusion.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
/// A reduction, or a map as one that is over no letters.
struct Stage {
  explicit Stage(Operation *op) : op(op), body(op->getRegion(0).front()) {
    if (auto reduce = dyn_cast<ReduceOp>(op))
      letters = reduce.getLetters();
    else
      letters = {*Terms::parse(cast<MapOp>(op).getLayout()), "", {}};
    inputs = op->getOperands().take_front(letters.operands.size());
  }

  /// The extent of `letter` as far as the inputs' types tell, or the results'
  /// too. Nothing if none of them has the letter.
  std::optional<int64_t> getExtent(char letter, bool withResults = true) const;

  Operation *op;
  Block &body;
  ReductionLetters letters;
  ValueRange inputs;
};

/// The letters of one stage, and those of another that they stand for.
struct Renaming {
  /// Changes nothing if the terms contradict what is known.
  LogicalResult unify(StringRef source, StringRef target);
  std::string operator()(StringRef term) const {
    return renameLetters(term, from, to);
  }

  std::string from, to;
};

/// Builds a reduction with the letters and the windows of an existing one.
class Merger {
public:
  Merger(ReduceOp reduce, PatternRewriter &rewriter)
      : reduce(reduce), rewriter(rewriter), scratch(reduce.getContext()),
        body(&block, scratch) {}

  /// Copies the scalar code of `stage`, which may read those added before it.
  void add(const Stage &stage, const Renaming &rename = {});
  /// Puts the new op before `place`. It gives those results of the added
  /// stages that any other op reads.
  void finish(Operation *place);

private:
  struct Computed {
    Value result;
    std::string term;
    Value element;
  };

  ReduceOp reduce;
  PatternRewriter &rewriter;
  /// The driver must not hear of the ops in `block`, which is not in the IR.
  IRRewriter scratch;
  Block block;
  FusedBody body;
  SmallVector<Computed> computed;
  SetVector<Operation *> ops;
};
} // namespace

std::optional<int64_t> Stage::getExtent(char letter, bool withResults) const {
  std::optional<int64_t> extent;
  auto learn = [&](ArrayRef<std::string> terms, ValueRange values) {
    for (auto [term, value] : llvm::zip_equal(terms, values))
      if (size_t axis = term.find(letter);
          axis != std::string::npos &&
          (!extent || ShapedType::isDynamic(*extent)))
        extent = cast<ShapedType>(value.getType()).getDimSize(axis);
  };
  learn(letters.operands, inputs);
  if (withResults)
    learn(letters.results, op->getResults());
  return extent;
}

LogicalResult Renaming::unify(StringRef source, StringRef target) {
  Renaming grown = *this;
  for (auto [letter, other] : llvm::zip_equal(source, target)) {
    size_t place = grown.from.find(letter);
    if (place != grown.to.find(other))
      return failure();
    if (place == std::string::npos) {
      grown.from += letter;
      grown.to += other;
    }
  }
  *this = grown;
  return success();
}

void Merger::add(const Stage &stage, const Renaming &rename) {
  auto getTerm = [&](StringRef term) {
    return stage.op == reduce ? term.str() : rename(term);
  };
  SmallVector<Value> arguments;
  for (auto [input, term, type] :
       llvm::zip_equal(stage.inputs, stage.letters.operands,
                       stage.body.getArgumentTypes())) {
    std::string renamed = getTerm(term);
    const Computed *known = llvm::find_if(computed, [&](const Computed &entry) {
      return entry.result == input && entry.term == renamed;
    });
    arguments.push_back(known != computed.end()
                            ? known->element
                            : body.getElement(input, renamed, type));
  }
  for (auto [result, term, element] : llvm::zip_equal(
           stage.op->getResults(), stage.letters.results,
           body.append(stage.body, arguments, rename.from, rename.to)))
    computed.push_back({result, getTerm(term), element});
  ops.insert(stage.op);
}

void Merger::finish(Operation *place) {
  // The last stage keeps a result even if nothing reads it.
  Value last = computed.back().result;
  llvm::erase_if(computed, [&](const Computed &entry) {
    return entry.result != last &&
           llvm::all_of(entry.result.getUsers(),
                        [&](Operation *user) { return ops.contains(user); });
  });
  ReductionLetters letters = reduce.getLetters();
  letters.operands.assign(body.terms.begin(), body.terms.end());
  letters.results.clear();
  SmallVector<Type> types;
  SmallVector<Value> elements;
  for (const Computed &entry : computed) {
    letters.results.push_back(entry.term);
    types.push_back(entry.result.getType());
    elements.push_back(entry.element);
  }

  rewriter.setInsertionPoint(place);
  auto merged =
      ReduceOp::create(rewriter, reduce.getLoc(), types, letters, body.inputs,
                       reduce.getMixedWindow(), reduce.getGeometry());
  merged.createBody(rewriter,
                    [&](ImplicitLocOpBuilder &b, ValueRange arguments) {
                      IRMapping mapping;
                      mapping.map(block.getArguments(), arguments);
                      for (Operation &op : block)
                        b.clone(op, mapping);
                      return llvm::map_to_vector(elements, [&](Value element) {
                        return mapping.lookupOrDefault(element);
                      });
                    });
  for (auto [entry, result] : llvm::zip_equal(computed, merged.getResults()))
    rewriter.replaceAllUsesWith(entry.result, result);
  for (Operation *op : llvm::reverse(ops))
    rewriter.eraseOp(op);
}

/// Whether `op` reads an argument whose buffer a result may share. Moving that
/// read, or joining it with the write, could make the program invalid.
static bool readsAliased(Operation *op) {
  return llvm::any_of(op->getOperands(), [](Value value) {
    return isAliasedArgument(skipReshapes(value));
  });
}

/// Whether `first` could run where `second` does.
static bool canDelay(Operation *first, Operation *second) {
  return first->getBlock() == second->getBlock() && !readsAliased(first) &&
         llvm::all_of(first->getUsers(), [&](Operation *user) {
           user = second->getBlock()->findAncestorOpInBlock(*user);
           return user && !user->isBeforeInBlock(second);
         });
}

/// Whether an element in the padding can reach a result, and not just folds.
static bool showsPadding(ReduceOp reduce) {
  std::string derived = reduce.getLetters().getDerived();
  DenseSet<Value> padded = reduce.getDependents(
      [&](StringRef term) { return !getCommonLetters(term, derived).empty(); });
  return llvm::any_of(reduce.getBody()->getTerminator()->getOperands(),
                      [&](Value value) { return padded.contains(value); });
}

/// Lets a reduction read through a transpose.
static LogicalResult foldPermutation(ReduceOp reduce,
                                     PatternRewriter &rewriter) {
  ReductionLetters letters = reduce.getLetters();
  for (auto [input, term] :
       llvm::zip(reduce->getOpOperands(), letters.operands)) {
    auto map = input.get().getDefiningOp<MapOp>();
    if (!map || !isPermutation(map) || readsAliased(map))
      continue;
    term = renameLetters(map.getNotation().operands[0],
                         map.getNotation().result, term);
    rewriter.modifyOpInPlace(reduce, [&] {
      reduce.setLayout(letters.str());
      input.set(map.getInputs()[0]);
    });
    return success();
  }
  return failure();
}

/// Makes a map part of the prologue of a reduction that reads it. If other ops
/// read it later, it becomes one more result.
static LogicalResult fuseProducer(ReduceOp reduce, PatternRewriter &rewriter) {
  Stage consumer(reduce);
  const ReductionLetters &letters = consumer.letters;
  for (auto [input, term] :
       llvm::zip_equal(consumer.inputs, letters.operands)) {
    auto map = input.getDefiningOp<MapOp>();
    if (!map || isPermutation(map) || !canDelay(map, reduce) ||
        !fitOneKernel({map, reduce}))
      continue;
    Stage producer(map);
    bool isPadded = !getCommonLetters(term, letters.getDerived()).empty();
    bool canBeResult =
        std::ranges::is_permutation(term, letters.getKept() + letters.over);
    auto isReadAlike = [&](OpOperand &use) {
      return use.getOwner() == reduce
                 ? letters.operands[use.getOperandNumber()] == term
                 : canBeResult;
    };
    // The map's operands must tell the extents as its result does.
    auto isTold = [&](auto axis) {
      return producer.getExtent(std::get<0>(axis), /*withResults=*/false) ==
             std::get<1>(axis);
    };
    if ((isPadded && showsPadding(reduce)) ||
        !llvm::all_of(input.getUses(), isReadAlike) ||
        !llvm::all_of(llvm::zip_equal(producer.letters.results[0],
                                      map.getType().getShape()),
                      isTold))
      continue;
    Merger merger(reduce, rewriter);
    merger.add(producer, {producer.letters.results[0], term});
    merger.add(consumer);
    merger.finish(reduce);
    return success();
  }
  return failure();
}

/// The letters of `first` that those of `second` stand for, if `second` can run
/// at the same points, or once for each of the folds' results.
static FailureOr<Renaming> matchLetters(const Stage &first,
                                        const Stage &second) {
  Renaming rename;
  auto reads = llvm::zip_equal(second.inputs, second.letters.operands);
  for (auto [input, term] : reads)
    if (input.getDefiningOp() == first.op &&
        failed(rename.unify(
            term,
            first.letters.results[cast<OpResult>(input).getResultNumber()])))
      return failure();
  if (first.letters.windows.empty())
    for (auto [input, term] : reads)
      for (auto [shared, known] :
           llvm::zip_equal(first.inputs, first.letters.operands))
        if (input == shared)
          (void)rename.unify(term, known);

  std::string kept = first.letters.getKept(), over = first.letters.over;
  auto isSame = [](StringRef lhs, StringRef rhs) {
    return std::ranges::is_permutation(lhs, rhs);
  };
  if (!second.letters.windows.empty() ||
      !isSame(rename.from, second.letters.getKept() + second.letters.over) ||
      !(isSame(rename.to, kept) || isSame(rename.to, kept + over)))
    return failure();
  // Folds must combine the same points.
  bool isMap =
      second.letters.over.empty() && second.body.getOps<FoldOp>().empty();
  if (!isMap && (!first.letters.windows.empty() ||
                 !isSame(rename(second.letters.over), over)))
    return failure();
  for (auto [letter, other] : llvm::zip_equal(rename.from, rename.to))
    if (second.getExtent(letter) != first.getExtent(other))
      return failure();
  return rename;
}

/// Merges a reduction with a later map or reduction that reads its results, or
/// with a later reduction of the same tensor.
static LogicalResult fuseConsumer(ReduceOp reduce, PatternRewriter &rewriter) {
  Stage first(reduce);
  SetVector<Operation *> candidates(llvm::from_range, reduce->getUsers());
  for (Value input : first.inputs)
    for (Operation *user : input.getUsers())
      if (isa<ReduceOp>(user))
        candidates.insert(user);
  for (Operation *op : candidates) {
    if (!isa<MapOp, ReduceOp>(op) || op->getBlock() != reduce->getBlock() ||
        !reduce->isBeforeInBlock(op) || !canDelay(reduce, op) ||
        (isa<ReduceOp>(op) && readsAliased(op)) || !fitOneKernel({reduce, op}))
      continue;
    Stage second(op);
    FailureOr<Renaming> rename = matchLetters(first, second);
    // All threads of a row would read what one of them overwrites.
    if (failed(rename) || (readsAliased(op) &&
                           rename->to.size() == first.letters.getKept().size()))
      continue;
    Merger merger(reduce, rewriter);
    merger.add(first);
    merger.add(second, *rename);
    merger.finish(op);
    return success();
  }
  return failure();
}

void ck::populateFuseReductionPatterns(RewritePatternSet &patterns) {
  patterns.add(foldPermutation).add(fuseConsumer).add(fuseProducer);
}

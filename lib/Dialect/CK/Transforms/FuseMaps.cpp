//===- FuseMaps.cpp - Maps into maps --------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/KernelLimits.h"
#include "Fusion.h"

#include <queue>
#include <ranges>

using namespace mlir;
using namespace mlir::ck;

namespace {
/// A map with the maps that compute its operands for it alone, directly or
/// through each other. All are merged at once, so that a long chain is copied
/// only once.
class Tree {
public:
  explicit Tree(MapOp root);

  /// Whether merging would change anything.
  bool isTrivial() const { return members.size() == 1 && !readsPermutation; }
  void merge(PatternRewriter &rewriter);

private:
  void add(MapOp map, const std::string &term);
  /// Adds the latest map that can join, if there is one.
  bool grow();
  bool fits(size_t count) const {
    return fitOneKernel(ArrayRef(members).take_front(count));
  }
  /// Whether the root states all static extents of `value`, which has `term`.
  bool keeps(Value value, StringRef term) const {
    return keepsExtents(value, term, root->getResult(0), letters);
  }

  struct Reads {
    std::string term;
    size_t count = 0;
    bool isAlike = true;
  };
  struct IsEarlier {
    bool operator()(Operation *l, Operation *r) const {
      return l->isBeforeInBlock(r);
    }
  };

  MapOp root;
  std::string letters;
  /// From the last to the first.
  SmallVector<Operation *> members;
  /// How members read each map, in the root's letters.
  DenseMap<Operation *, Reads> reads;
  std::priority_queue<Operation *, SmallVector<Operation *>, IsEarlier>
      candidates;
  bool readsPermutation = false;
};
} // namespace

void Tree::add(MapOp map, const std::string &term) {
  members.push_back(map);
  Notation notation = map.getNotation();
  for (auto [input, own] :
       llvm::zip_equal(map.getInputs(), notation.operands)) {
    auto producer = input.getDefiningOp<MapOp>();
    std::string renamed = renameLetters(own, notation.result, term);
    if (!producer || producer->getBlock() != root->getBlock() ||
        !keeps(input, renamed))
      continue;
    readsPermutation |= map == root && isPermutation(producer);
    auto [entry, isNew] = reads.try_emplace(producer, Reads{renamed});
    ++entry->second.count;
    entry->second.isAlike &= entry->second.term == renamed;
    if (isNew)
      candidates.push(producer);
  }
}

bool Tree::grow() {
  while (!candidates.empty()) {
    Operation *next = candidates.top();
    candidates.pop();
    if (Reads own = reads.at(next);
        own.isAlike && next->getResult(0).hasNUses(own.count)) {
      add(cast<MapOp>(next), own.term);
      return true;
    }
  }
  return false;
}

Tree::Tree(MapOp root) : root(root), letters(root.getNotation().result) {
  reads[root].term = letters;
  add(root, letters);
  // The limits are checked each time that the tree has doubled.
  size_t fitting = 1;
  while (true) {
    while (members.size() < 2 * fitting && grow())
      ;
    if (members.size() == fitting)
      return;
    if (!fits(members.size()))
      break;
    fitting = members.size();
  }
  members.truncate(*std::ranges::partition_point(
      std::views::iota(fitting, members.size()),
      [&](size_t count) { return fits(count + 1); }));
}

void Tree::merge(PatternRewriter &rewriter) {
  auto fused =
      MapOp::create(rewriter, root.getLoc(), root.getType(), "", ValueRange());
  FusedBody body(rewriter.createBlock(&fused.getBodyRegion()), rewriter);
  DenseMap<Value, Value> elements;
  auto getElement = [&](Value input, StringRef term) {
    // A permutation takes the place of its result, and adds nothing.
    auto producer = input.getDefiningOp<MapOp>();
    if (!elements.contains(input) && producer && isPermutation(producer) &&
        keeps(input, term))
      return body.append(producer, term);
    return elements.lookup(input);
  };
  for (Operation *member : llvm::reverse(members)) {
    Value element =
        body.append(cast<MapOp>(member), reads.at(member).term, getElement);
    elements[member->getResult(0)] = element;
  }
  YieldOp::create(rewriter, root.getLoc(), elements[root]);
  fused.setLayout(Notation{body.terms, letters}.str());
  fused.getInputsMutable().assign(body.inputs);
  rewriter.replaceOp(root, fused);
  for (Operation *member : llvm::drop_begin(members))
    rewriter.eraseOp(member);
}

static LogicalResult fuseMaps(MapOp map, PatternRewriter &rewriter) {
  Tree tree(map);
  if (tree.isTrivial())
    return failure();
  tree.merge(rewriter);
  return success();
}

void ck::populateFuseMapPatterns(RewritePatternSet &patterns) {
  patterns.add(fuseMaps);
}

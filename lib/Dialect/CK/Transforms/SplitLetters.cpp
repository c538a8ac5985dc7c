//===- SplitLetters.cpp - Gemms that read maps of blocks ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Weights with a scale per block are a map of tensors with more axes than the
// gemm has letters. Only a map that is directly an operand can be a prologue.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
/// The letters and the extents that take the place of one letter.
struct Parts {
  std::string letters;
  SmallVector<int64_t, 2> extents;
};
using Splits = llvm::SmallDenseMap<char, Parts>;

/// A tensor with its letters split.
struct Split {
  std::string term;
  SmallVector<int64_t> shape;
  SmallVector<ReassociationIndices, 4> groups;
};
} // namespace

static tensor::CollapseShapeOp getCollapsedMap(Value operand) {
  auto collapse = operand.getDefiningOp<tensor::CollapseShapeOp>();
  if (!collapse || !collapse->hasOneUse() || !collapse.getSrc().hasOneUse() ||
      collapse.getType().getRank() == 0)
    return nullptr;
  auto map = collapse.getSrc().getDefiningOp<MapOp>();
  return map && !isPermutation(map) ? collapse : nullptr;
}

/// The first part of a letter takes what the others leave of its extent.
static FailureOr<Split> split(StringRef term, Value tensor,
                              const Splits &splits) {
  Split result;
  for (auto [letter, extent] :
       llvm::zip_equal(term, cast<ShapedType>(tensor.getType()).getShape())) {
    Parts parts = splits.lookup_or(letter, Parts{{letter}, {extent}});
    int64_t rest = llvm::product_of(llvm::drop_begin(parts.extents));
    if (ShapedType::isStatic(extent) && extent % rest != 0)
      return failure();
    parts.extents[0] = ShapedType::isStatic(extent) ? extent / rest : extent;
    result.groups.push_back(llvm::to_vector<2>(llvm::seq<int64_t>(
        result.term.size(), result.term.size() + parts.letters.size())));
    result.term += parts.letters;
    result.shape.append(parts.extents);
  }
  if (std::ssize(result.shape) > kMaxRank)
    return failure();
  return result;
}

/// Adds the splits that undo `collapse`, unless they contradict the known ones.
static void addSplits(GemmOp op, StringRef term,
                      tensor::CollapseShapeOp collapse, Splits &splits,
                      std::string &spare) {
  Splits added = splits;
  for (auto [letter, group] :
       llvm::zip_equal(term, collapse.getReassociationIndices())) {
    if (group.size() == 1)
      continue;
    ArrayRef<int64_t> extents =
        collapse.getSrcType().getShape().slice(group[0], group.size());
    std::optional<StringRef> grouped = op.getGroupLetters();
    if ((grouped && (letter == 'g' || grouped->contains(letter))) ||
        spare.size() < group.size() ||
        llvm::any_of(extents.drop_front(),
                     [](int64_t extent) { return extent < 1; }))
      return;
    auto [entry, isNew] = added.try_emplace(
        letter, Parts{letter + spare.substr(0, group.size() - 1),
                      SmallVector<int64_t, 2>(extents)});
    if (isNew)
      spare.erase(0, group.size() - 1);
    else if (ArrayRef(entry->second.extents).drop_front() !=
             extents.drop_front())
      return;
  }
  splits = added;
}

static LogicalResult splitLetters(GemmOp op, PatternRewriter &rewriter) {
  if (!op.getEpilogue().empty() || !op.getZeroPoints().empty())
    return failure();
  Notation notation = ProductOpInterface(op).getNotation();
  std::string alphabet = Notation::getAlphabet(26);
  std::string spare = getOtherLetters(StringRef(alphabet).upper() + alphabet,
                                      op.getLayout().str() + "g");
  Splits splits;
  for (unsigned operand : {1, 0})
    if (auto collapse = getCollapsedMap(op->getOperand(operand)))
      addSplits(op, notation.operands[operand], collapse, splits, spare);
  if (splits.empty())
    return failure();

  SmallVector<Value, 3> tensors = {op.getLhs(), op.getRhs(), op.getResult()};
  SmallVector<Split, 3> parts;
  for (auto [position, tensor] : llvm::enumerate(tensors)) {
    FailureOr<Split> found = split(notation.getTerm(position), tensor, splits);
    if (failed(found))
      return failure();
    parts.push_back(*found);
  }

  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  for (auto [tensor, part] :
       llvm::zip(MutableArrayRef(tensors).drop_back(), parts)) {
    Type type = cast<ShapedType>(tensor.getType()).clone(part.shape);
    auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>();
    if (collapse && collapse.getSrcType() == type &&
        collapse.getReassociationIndices() == part.groups)
      tensor = collapse.getSrc();
    else if (type != tensor.getType())
      tensor = tensor::ExpandShapeOp::create(b, type, tensor, part.groups);
  }
  auto wider = cast<GemmOp>(b.clone(*op));
  wider.setLayout(
      Notation{{parts[0].term, parts[1].term}, parts[2].term}.str());
  wider.getLhsMutable().assign(tensors[0]);
  wider.getRhsMutable().assign(tensors[1]);
  wider.getResult().setType(op.getType().clone(parts[2].shape));
  if (wider.getType() == op.getType())
    rewriter.replaceOp(op, wider);
  else
    rewriter.replaceOpWithNewOp<tensor::CollapseShapeOp>(
        op, op.getType(), wider, parts[2].groups);
  return success();
}

void ck::populateSplitLetterPatterns(RewritePatternSet &patterns) {
  patterns.add(splitLetters);
}

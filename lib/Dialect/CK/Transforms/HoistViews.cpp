//===- HoistViews.cpp - Views of results become views of operands ---------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/Utils/Aliases.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/GemmFusion.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "CK/Dialect/CK/Utils/Slices.h"
#include "Fusion.h"

using namespace mlir;
using namespace mlir::ck;

GemmOp ck::findGemmBefore(Value value) {
  // Maps have been merged, so few lie between.
  for (int steps = 8; steps != 0 && value; --steps) {
    Operation *op = value.getDefiningOp();
    if (!isa_and_present<MapOp, tensor::ExpandShapeOp>(op))
      return dyn_cast_if_present<GemmOp>(op);
    size_t rank = isa<MapOp>(op) ? getShapeOf(value).size()
                                 : getShapeOf(op->getOperand(0)).size();
    auto next = llvm::find_if(op->getOperands(), [&](Value input) {
      return getShapeOf(input).size() == rank &&
             llvm::all_equal(input.getUsers()) &&
             isa_and_present<GemmOp, MapOp, tensor::ExpandShapeOp>(
                 input.getDefiningOp());
    });
    value = next != op->operand_end() ? *next : nullptr;
  }
  return nullptr;
}

/// Whether the letters of `gemm` can be cut or split: nothing but its terms
/// depends on them.
static bool isPlain(GemmOp gemm) {
  return !gemm.getScheduleAttr() &&
         llvm::all_of(gemm.getZeroPoints(),
                      [](Value zero) { return getShapeOf(zero).empty(); });
}

//===----------------------------------------------------------------------===//
// Expansions
//===----------------------------------------------------------------------===//

namespace {
/// For each axis of a tensor, the extents that it becomes, or none if it stays.
using Parts = SmallVector<SmallVector<OpFoldResult, 2>, 4>;
} // namespace

static Value createExpansion(ImplicitLocOpBuilder &b, Value tensor,
                             const Parts &parts) {
  SmallVector<OpFoldResult> extents;
  SmallVector<ReassociationIndices> groups;
  SmallVector<int64_t> shape;
  for (auto [axis, own] : llvm::enumerate(parts)) {
    int64_t first = extents.size();
    extents.append(own.empty() ? SmallVector<OpFoldResult, 2>{getMixedExtent(
                                     b, tensor, axis)}
                               : own);
    groups.push_back(
        llvm::to_vector<2>(llvm::seq<int64_t>(first, extents.size())));
    auto [known, unknown] =
        decomposeMixedValues(ArrayRef(extents).drop_front(first));
    shape.push_back(unknown.empty() ? llvm::product_of(known)
                                    : ShapedType::kDynamic);
  }
  auto type = cast<RankedTensorType>(tensor.getType());
  if (type.getShape() != ArrayRef(shape))
    tensor = tensor::CastOp::create(b, type.clone(shape), tensor);
  return tensor::ExpandShapeOp::create(
      b, type.clone(decomposeMixedValues(extents).first), tensor, groups,
      extents);
}

static bool canSplit(GemmOp gemm) {
  return gemm && isPlain(gemm) && !gemm.getGroupSizes() &&
         gemm.getEpilogue().empty();
}

/// Whether `op` is a map that a GEMM could take as a prologue, which a reshape
/// between them would prevent.
static bool isPrologue(Operation *op) {
  return isa<MapOp>(op) && llvm::none_of(op->getOperands(), [](Value input) {
           Operation *source = skipReshapes(input).getDefiningOp();
           return source && source->getNumOperands() != 0;
         });
}

/// The expansion of `tensor`. If `recomputes`, it is a copy of the op that
/// makes `tensor`, with more letters.
static Value expand(ImplicitLocOpBuilder &b, Value tensor, const Parts &parts,
                    bool recomputes) {
  if (llvm::all_of(parts, [](auto &own) { return own.empty(); }))
    return tensor;
  if (!recomputes)
    return createExpansion(b, tensor, parts);
  Operation *op = tensor.getDefiningOp();
  Signature signature = *Signature::get(op);
  std::string letters = signature.results[0],
              alphabet = Notation::getAlphabet(26);
  std::string spare =
      getOtherLetters(StringRef(alphabet).upper() + alphabet, signature.str());
  llvm::SmallDenseMap<char, std::string> splits;
  SmallVector<int64_t> shape;
  for (auto [letter, own, extent] :
       llvm::zip_equal(letters, parts, getShapeOf(tensor))) {
    shape.append(own.empty() ? SmallVector<int64_t>{extent}
                             : decomposeMixedValues(own).first);
    splits[letter] = spare.substr(0, std::max<size_t>(own.size(), 1) - 1);
    spare.erase(0, splits[letter].size());
  }
  SmallVector<Value> inputs;
  for (auto [input, term] : signature.getInputs()) {
    Parts own(term.size());
    for (auto [letter, extents] : llvm::zip_equal(term, own))
      if (size_t axis = letters.find(letter); axis != std::string::npos)
        extents = parts[axis];
    Operation *producer = input->get().getDefiningOp();
    bool goesOn =
        producer && input->get().hasOneUse() &&
        (isa<GemmOp>(op) ? isPrologue(producer)
                         : isa<GemmOp, MapOp>(producer) &&
                               canSplit(findGemmBefore(input->get())));
    inputs.push_back(expand(b, input->get(), own, goesOn));
  }
  for (std::string &term :
       llvm::concat<std::string>(signature.operands, signature.results)) {
    std::string longer;
    for (char letter : term)
      longer += letter + splits.lookup(letter);
    term = longer;
  }
  Operation *copy = b.clone(*op);
  copy->setOperands(0, inputs.size(), inputs);
  copy->setAttr("layout", b.getStringAttr(signature.str()));
  copy->getResult(0).setType(cast<ShapedType>(tensor.getType()).clone(shape));
  return copy->getResult(0);
}

/// Gives the GEMM before `op` the letters of its result.
static LogicalResult hoist(tensor::ExpandShapeOp op,
                           PatternRewriter &rewriter) {
  // The letters of both must fit a tensor's axes and the alphabet.
  constexpr int64_t kMostAxes = 8;
  GemmOp gemm = findGemmBefore(op);
  // The GEMM moves, and could then read what a result has replaced.
  if (!canSplit(gemm) || !isa<GemmOp, MapOp>(op.getSrc().getDefiningOp()) ||
      op.getSrcType().getRank() == 0 || op.getType().getRank() > kMostAxes ||
      gemm.getLayout().size() > 3 * kMostAxes || hasAliasedWriter(gemm, op))
    return failure();
  SmallVector<OpFoldResult> extents = op.getMixedOutputShape();
  Parts parts;
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    // An axis that stays must have its own extent, as the op would have
    // checked.
    bool stays =
        group.size() == 1 && ExtentOrigin::of(extents[group[0]]) ==
                                 ExtentOrigin::of(op.getSrc(), parts.size());
    parts.emplace_back(
        ArrayRef(extents).slice(group[0], stays ? 0 : group.size()));
  }
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  b.setInsertionPoint(op);
  Value result = expand(b, op.getSrc(), parts, /*recomputes=*/true);
  rewriter.replaceOp(op, b.createOrFold<tensor::CastOp>(op.getType(), result));
  return success();
}

/// A map that could not move before an expansion needs its letters, as one that
/// splits heads and transposes them does.
static LogicalResult hoistForMap(tensor::ExpandShapeOp op,
                                 PatternRewriter &rewriter) {
  auto map = llvm::all_equal(op->getUsers()) && !op->use_empty()
                 ? dyn_cast<MapOp>(*op->user_begin())
                 : nullptr;
  return success(map && map.getType().getRank() == op.getType().getRank() &&
                 succeeded(hoist(op, rewriter)));
}

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

namespace {
/// All readers of a tensor, by what they take of it.
using Slices = SmallVector<std::pair<Cuts, SmallVector<Operation *, 2>>, 2>;
} // namespace

static FailureOr<Slices> getSlices(Value tensor) {
  Slices slices;
  for (Operation *user : tensor.getUsers()) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    std::optional<Cuts> cuts = slice ? getCuts(slice, tensor) : std::nullopt;
    if (!cuts || slices.size() > kMostJointGemms)
      return failure();
    auto *known = llvm::find_if(
        slices, [&](auto &entry) { return entry.first == *cuts; });
    (known != slices.end()
         ? *known
         : slices.emplace_back(*cuts, SmallVector<Operation *, 2>()))
        .second.push_back(user);
  }
  llvm::sort(slices, [](auto &l, auto &r) {
    return l.second[0]->isBeforeInBlock(r.second[0]);
  });
  return slices;
}

/// Whether elementwise ops lead from all of `slices` to one op.
static bool meet(const Slices &slices) {
  constexpr size_t kMostOps = 16;
  DenseMap<Operation *, size_t> arrivals;
  for (auto &[cuts, ops] : slices) {
    SetVector<Operation *> reached(llvm::from_range, ops);
    for (size_t i = 0; i < std::min(reached.size(), kMostOps); ++i)
      if (!isa<tensor::ConcatOp>(reached[i]))
        for (Operation *user : reached[i]->getUsers())
          if (isPointwise(user) ||
              (isa<tensor::ConcatOp>(user) && user->hasOneUse() &&
               isa<ScatterOp>(*user->user_begin())))
            reached.insert(user);
    for (Operation *op : reached)
      if (++arrivals[op] == slices.size())
        return true;
  }
  return false;
}

/// Whether several slices of `tensor` are faster as GEMMs in one kernel.
static bool paysAsJointGemms(Value tensor, const Slices &slices) {
  GemmOp gemm = findGemmBefore(tensor);
  Value first = slices[0].second[0]->getResult(0);
  if (!gemm || !fitsTileKernel(gemm) || slices.size() > kMostJointGemms ||
      estimateBytes(first) * slices.size() > estimateBytes(tensor) ||
      llvm::any_of(slices, [&](auto &entry) {
        return entry.second[0]->getResult(0).getType() != first.getType();
      }))
    return false;
  GemmSize size(gemm);
  size.n *= estimateBytes(first) / estimateBytes(tensor);
  return meet(slices) &&
         paysOnTiles(gemm, size, slices.size(), {2 * estimateBytes(tensor), 1});
}

/// The cuts of an operand that has `term`, for those of a result.
static Cuts project(const Cuts &cuts, StringRef result, StringRef term) {
  return llvm::map_to_vector<4>(term, [&](char letter) {
    return result.contains(letter) ? cuts[result.find(letter)] : std::nullopt;
  });
}

static bool canCut(Operation *op, const Signature &signature,
                   const Slices &slices) {
  auto gemm = dyn_cast<GemmOp>(op);
  if (gemm && !isPlain(gemm))
    return false;
  for (auto [input, term] : signature.getInputs()) {
    Value value = input->get();
    bool isOperand = gemm && input->getOperandNumber() < 2;
    for (const Cuts &cuts : llvm::make_first_range(slices)) {
      for (auto [letter, cut, extent] :
           llvm::zip_equal(term, project(cuts, signature.results[0], term),
                           getShapeOf(value))) {
        // Joint GEMMs share their first operand. No slice may part a prologue
        // from its GEMM, nor make a GEMM's loads narrow.
        if (cut &&
            (ShapedType::isDynamic(extent) ||
             isStorageOnly(getElementTypeOrSelf(value)) ||
             (isOperand && (value.getDefiningOp<MapOp>() ||
                            (cut->step != 1 && letter == term.back()))) ||
             (isOperand && input->getOperandNumber() == 0 &&
              (slices.size() > 1 || gemm.getGroupSizes())) ||
             (gemm && gemm.getGroupSizes() &&
              (letter == 'g' || gemm.getGroupLetters()->contains(letter)))))
          return false;
      }
    }
  }
  return true;
}

/// Computes only the slices that are read of a result, each by an op of its
/// own.
static LogicalResult hoistSlices(tensor::ExtractSliceOp slice,
                                 PatternRewriter &rewriter) {
  Value tensor = slice.getSource();
  Operation *op = tensor.getDefiningOp();
  if (!isa_and_present<GatherOp, GemmOp, MapOp, tensor::ExpandShapeOp>(op))
    return failure();
  FailureOr<Slices> slices = getSlices(tensor);
  if (failed(slices) ||
      (slices->size() > 1 && !paysAsJointGemms(tensor, *slices)))
    return failure();
  if (auto expansion = dyn_cast<tensor::ExpandShapeOp>(op))
    return hoist(expansion, rewriter);
  Signature signature = *Signature::get(op);
  if (!canCut(op, signature, *slices))
    return failure();

  ImplicitLocOpBuilder b(op->getLoc(), rewriter);
  b.setInsertionPoint(op);
  for (auto &[cuts, readers] : *slices) {
    auto inputs = llvm::map_to_vector(signature.getInputs(), [&](auto entry) {
      auto [input, term] = entry;
      return createSlice(b, input->get(),
                         project(cuts, signature.results[0], term));
    });
    Operation *copy = b.clone(*op);
    for (auto [input, value] : llvm::zip_equal(signature.inputs, inputs))
      copy->setOperand(input->getOperandNumber(), value);
    copy->getResult(0).setType(readers[0]->getResult(0).getType());
    for (Operation *reader : readers)
      rewriter.replaceOp(reader, copy);
  }
  rewriter.eraseOp(op);
  return success();
}

void ck::populateHoistViewPatterns(RewritePatternSet &patterns) {
  patterns.add(hoistForMap).add(hoistSlices);
}

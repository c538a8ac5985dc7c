//===- FuseEpilogues.cpp - Fuse maps and products -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/KernelLimits.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Fusion.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::ck {
#define GEN_PASS_DEF_FUSEEPILOGUESPASS
#include "CK/Dialect/CK/Transforms/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

/// The one term through which `map` reads `input`, if it is the only reader.
static std::optional<std::string> getOnlyUse(Value input, MapOp map) {
  Notation notation = map.getNotation();
  std::optional<std::string> term;
  for (OpOperand &use : input.getUses()) {
    if (use.getOwner() != map)
      return std::nullopt;
    StringRef used = notation.operands[use.getOperandNumber()];
    if (term && *term != used)
      return std::nullopt;
    term = used;
  }
  return term;
}

namespace {
/// Computes a map's operand in place, if another map makes it for this one
/// alone or merely permutes it.
struct FuseMaps : OpRewritePattern<MapOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(MapOp consumer,
                                PatternRewriter &rewriter) const override {
    Notation notation = consumer.getNotation();
    SmallVector<Operation *> ops = {consumer};
    for (auto [input, term] :
         llvm::zip_equal(consumer.getInputs(), notation.operands)) {
      auto producer = input.getDefiningOp<MapOp>();
      if (!producer || llvm::is_contained(ops, producer) ||
          !(getOnlyUse(input, consumer) || isPermutation(producer)) ||
          !keepsExtents(input, term, consumer, notation.result))
        continue;
      // A permutation takes the place of its result, and adds nothing.
      ops.push_back(producer);
      if (!isPermutation(producer) && !fitOneKernel(ops))
        ops.pop_back();
    }
    if (ops.size() == 1)
      return failure();

    auto fused = MapOp::create(rewriter, consumer.getLoc(), consumer.getType(),
                               "", ValueRange());
    FusedBody body(rewriter.createBlock(&fused.getBodyRegion()), rewriter);
    Value element = body.append(
        consumer, notation.result, [&](Value input, StringRef term) {
          auto producer = input.getDefiningOp<MapOp>();
          bool fuses = llvm::is_contained(ops, producer) &&
                       keepsExtents(input, term, consumer, notation.result);
          return fuses ? body.append(producer, term) : Value();
        });
    YieldOp::create(rewriter, consumer.getLoc(), element);
    fused.setLayout(Notation{body.terms, notation.result}.str());
    fused.getInputsMutable().assign(body.inputs);
    rewriter.replaceOp(consumer, fused);
    return success();
  }
};

/// Makes a map the end of the epilogue of a product that only it reads.
struct FuseIntoProduct : OpRewritePattern<MapOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(MapOp map,
                                PatternRewriter &rewriter) const override {
    std::string letters = map.getNotation().result;
    for (Value input : map.getInputs()) {
      auto product = input.getDefiningOp<ProductOpInterface>();
      std::optional<std::string> term =
          product ? getOnlyUse(input, map) : std::nullopt;
      if (!term || term->size() != letters.size() ||
          !keepsExtents(input, *term, map, letters) ||
          !fitOneKernel({product, map}))
        continue;
      fuse(product, map,
           renameLetters(letters, *term, product.getNotation().result),
           rewriter);
      return success();
    }
    return failure();
  }

  /// `letters` is the result of `map` in the letters of `product`.
  static void fuse(ProductOpInterface product, MapOp map, StringRef letters,
                   PatternRewriter &rewriter) {
    auto fused =
        cast<ProductOpInterface>(rewriter.cloneWithoutRegions(*product));
    FusedBody body(rewriter.createBlock(&fused.getEpilogue()), rewriter);

    Value element;
    if (Region &epilogue = product.getEpilogue(); epilogue.empty()) {
      Type type = product.getResult().getType().getElementType();
      element =
          body.getElement(product.getResult(), letters, getSignlessType(type));
    } else {
      Notation notation = *Notation::parse(*product.getEpilogueLayout());
      notation.operands.front() = letters;
      SmallVector<Value> inputs = {product.getResult()}, arguments;
      llvm::append_range(inputs, product.getEpilogueInputs());
      for (auto [input, term, type] : llvm::zip_equal(
               inputs, notation.operands, epilogue.getArgumentTypes()))
        arguments.push_back(body.getElement(input, term, type));
      element = body.append(epilogue.front(), arguments).front();
    }
    element = body.append(map, letters, [&](Value input, StringRef) {
      return input == product.getResult() ? element : Value();
    });
    YieldOp::create(rewriter, map.getLoc(), element);

    fused.setLayout(
        Notation{product.getNotation().operands, letters.str()}.str());
    fused.setEpilogueLayout(Notation{body.terms, letters.str()}.str());
    fused.getEpilogueInputsMutable().assign(ArrayRef(body.inputs).drop_front());
    fused.getResult().setType(map.getType());
    rewriter.replaceOp(map, fused);
  }
};

/// Lets a product read through a transpose.
struct FoldPermutation : OpInterfaceRewritePattern<ProductOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(ProductOpInterface product,
                                PatternRewriter &rewriter) const override {
    for (unsigned operand : {0, 1}) {
      auto map = product->getOperand(operand).getDefiningOp<MapOp>();
      if (!map || !isPermutation(map))
        continue;
      Notation notation = product.getNotation();
      std::string term =
          renameLetters(map.getNotation().operands[0], map.getNotation().result,
                        notation.operands[operand]);
      if (operand == 1 && reordersZeroPoints(product, term))
        continue;
      notation.operands[operand] = term;
      rewriter.modifyOpInPlace(product, [&] {
        product.setLayout(notation.str());
        product->setOperand(operand, map.getInputs()[0]);
      });
      return success();
    }
    return failure();
  }

  /// A GEMM's zero points follow the order of its second operand's n axes.
  static bool reordersZeroPoints(ProductOpInterface product, std::string term) {
    if (!isa<GemmOp>(*product) || product.getZeroPoints().empty())
      return false;
    std::string channels = product.getChannelLetters();
    llvm::erase_if(term,
                   [&](char c) { return !StringRef(channels).contains(c); });
    return term != channels;
  }
};

struct FuseEpilogues : ck::impl::FuseEpiloguesPassBase<FuseEpilogues> {
  void runOnOperation() override {
    // Maps are merged first: one that has become an epilogue takes in no more
    // of those that compute its other operands.
    RewritePatternSet expansion(&getContext()), maps(&getContext()),
        products(&getContext()), reductions(&getContext());
    populateExpandElementwisePatterns(expansion);
    populateUnfuseAttentionPatterns(expansion);
    maps.add<FuseMaps, FoldPermutation>(&getContext());
    populateSinkReshapePatterns(maps);
    populateSplitLetterPatterns(maps);
    populateAttentionLayoutPatterns(maps);
    products.add<FuseIntoProduct>(&getContext());
    // A map between a product and a reduction goes with the product, whose
    // sums it usually narrows.
    populateFuseReductionPatterns(reductions);

    // Folding could drop a cast pair or a check that the program asks for.
    GreedyRewriteConfig config;
    config.enableFolding(false).enableConstantCSE(false);
    for (RewritePatternSet *patterns :
         {&expansion, &maps, &products, &reductions})
      if (failed(applyPatternsGreedily(getOperation(), std::move(*patterns),
                                       config)))
        return signalPassFailure();
  }
};
} // namespace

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
#include "CK/Dialect/CK/Utils/Signature.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "Fusion.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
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

/// Leaves the widening at the end of an epilogue to the maps and reductions
/// that read the result, which is then stored in half the bytes.
struct WidenInReaders : OpInterfaceRewritePattern<ProductOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(ProductOpInterface product,
                                PatternRewriter &rewriter) const override {
    Operation *yield = product.getEpilogue().empty()
                           ? nullptr
                           : &product.getEpilogue().front().back();
    Operation *cast = yield ? yield->getOperand(0).getDefiningOp() : nullptr;
    if (!isa_and_present<arith::ExtFOp, arith::ExtSIOp>(cast) ||
        getElementTypeOrSelf(product.getResult()).isUnsignedInteger() ||
        !llvm::all_of(product->getUsers(), llvm::IsaPred<MapOp, ReduceOp>))
      return failure();
    Value narrow = cast->getOperand(0);
    if (!isSupportedElementType(narrow.getType()) ||
        isStorageOnly(narrow.getType()))
      return failure();
    for (OpOperand &use : product->getUses()) {
      Block &body = use.getOwner()->getRegion(0).front();
      BlockArgument element = body.getArgument(use.getOperandNumber());
      rewriter.setInsertionPointToStart(&body);
      Operation *widening = rewriter.clone(*cast);
      rewriter.replaceAllUsesWith(element, widening->getResult(0));
      element.setType(narrow.getType());
      widening->setOperand(0, element);
    }
    rewriter.modifyOpInPlace(product, [&] {
      yield->setOperand(0, narrow);
      product.getResult().setType(
          product.getResult().getType().clone(narrow.getType()));
    });
    return success();
  }
};
} // namespace

/// Asking a result for an extent would count as reading it, and prevent fusion.
static LogicalResult resolveExtent(tensor::DimOp op,
                                   PatternRewriter &rewriter) {
  ExtentOrigin origin = ExtentOrigin::of(op.getResult());
  if (origin.value == op.getSource() || origin.value == op ||
      op->getParentOfType<tile::KernelOp>())
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, origin.materialize(b));
  return success();
}

/// Makes zeros around the image part of a convolution's padding.
static LogicalResult foldPadding(ForwardConvOp op, PatternRewriter &rewriter) {
  auto pad = op.getLhs().getDefiningOp<tensor::PadOp>();
  Value value = pad ? pad.getConstantPaddingValue() : nullptr;
  if (!value || !op.getZeroPoints().empty() || !op.getPadBegin().empty() ||
      !op.getPadEnd().empty() ||
      !(matchPattern(value, m_AnyZeroFloat()) || matchPattern(value, m_Zero())))
    return failure();
  auto conv = cast<ConvOpInterface>(*op);
  ConvGeometry geometry = conv.getGeometry();
  std::array sides = {decomposeMixedValues(geometry.padBegin).first,
                      decomposeMixedValues(geometry.padEnd).first};
  std::array added = {pad.getMixedLowPad(), pad.getMixedHighPad()};
  std::string term = cast<ProductOpInterface>(*op).getNotation().operands[0];
  for (auto [side, amounts] : llvm::zip_equal(sides, added)) {
    for (auto [letter, entry] : llvm::zip_equal(term, amounts)) {
      int64_t amount = getConstantIntValue(entry).value_or(-1);
      size_t axis = conv.getImageLetters().find(letter);
      if (amount < 0 || amount > INT16_MAX ||
          (amount != 0 && axis == StringRef::npos))
        return failure();
      if (amount != 0)
        side[axis] += amount;
    }
  }
  rewriter.modifyOpInPlace(op, [&] {
    op.getLhsMutable().assign(pad.getSource());
    op.setStaticPadBegin(sides[0]);
    op.setStaticPadEnd(sides[1]);
  });
  return success();
}

namespace {
struct FuseEpilogues : ck::impl::FuseEpiloguesPassBase<FuseEpilogues> {
  void runOnOperation() override {
    expandShorthands(getOperation());
    MLIRContext *context = &getContext();
    RewritePatternSet constants(context), maps(context), views(context),
        products(context), reductions(context), results(context);
    constants.add(resolveExtent).add(foldPadding);
    populateFoldConstantPatterns(constants);
    populateUnfuseAttentionPatterns(constants);
    populateExpandElementwisePatterns(constants);
    // Maps are merged first: one that has become an epilogue takes in no more
    // of those that compute its other operands.
    maps.add<FoldPermutation>(context);
    populateFuseMapPatterns(maps);
    populateSinkReshapePatterns(maps);
    populateSplitLetterPatterns(maps);
    populateAttentionLayoutPatterns(maps);
    // Apart from those, which move reshapes the other way.
    populateFuseMapPatterns(views);
    populateHoistViewPatterns(views);
    populateConcatPatterns(views);
    populateFoldConstantPatterns(views);
    products.add<FuseIntoProduct>(context);
    // A map between a product and a reduction goes with the product, whose
    // sums it usually narrows.
    populateFuseReductionPatterns(reductions);
    populateMergePartPatterns(results);
    results.add<WidenInReaders>(context);

    // Folding could drop a cast pair or a check that the program asks for.
    GreedyRewriteConfig config;
    config.enableFolding(false).enableConstantCSE(false).setMaxIterations(
        GreedyRewriteConfig::kNoLimit);
    for (RewritePatternSet *patterns :
         {&constants, &maps, &views, &products, &reductions, &results})
      if (failed(applyPatternsGreedily(
              getOperation(), std::move(*patterns),
              config.setUseTopDownTraversal(patterns == &constants))))
        return signalPassFailure();
  }
};
} // namespace

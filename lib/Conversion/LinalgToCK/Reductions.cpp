//===- Reductions.cpp - Reducing generics to ck.reduce --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Also takes the ops without a reduction loop that no map can stand for: those
// with several results, or that read their indices.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Slices.h"
#include "Combiners.h"
#include "Importer.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

/// Describes one op as a `ck.reduce`, whose letters are its loops.
class Importer::Reduction {
public:
  explicit Reduction(Importer &importer)
      : importer(importer), op(importer.op), b(importer.b),
        loops(Notation::getAlphabet(op.getNumLoops())) {}

  LogicalResult matchBody();
  LogicalResult addOperands();
  SmallVector<Value> create();

private:
  LogicalResult addPlain(OpOperand &operand);
  LogicalResult addImage(OpOperand &operand);
  LogicalResult addWindow(AffineExpr index, Int extent, OpFoldResult begin);
  bool ignoresPadding(tensor::PadOp pad, BlockArgument element);

  Importer &importer;
  linalg::LinalgOp op;
  ImplicitLocOpBuilder &b;
  std::string loops;

  /// The results that are read, and with reduction loops their combiners.
  SmallVector<OpResult> results;
  SmallVector<Combiner, 1> combiners;
  /// The results' types without the axes that stay of reduced ones, and those
  /// axes.
  SmallVector<Type> types;
  SmallVector<SmallVector<unsigned>, 1> unitAxes;
  /// The values of the body that give those results.
  SmallVector<Value> roots;

  ReductionLetters letters;
  SmallVector<BlockArgument> elements;
  SmallVector<View, 4> views;
  SmallVector<OpFoldResult> window;
  ConvGeometry geometry;
};

LogicalResult Importer::Reduction::matchBody() {
  for (auto [letter, iterator] :
       llvm::zip_equal(loops, op.getIteratorTypesArray()))
    if (iterator == utils::IteratorType::reduction)
      letters.over += letter;
  for (OpResult result : op->getResults()) {
    if (result.use_empty() && !op->use_empty())
      continue;
    auto type = cast<RankedTensorType>(result.getType());
    std::string &term = letters.results.emplace_back();
    SmallVector<int64_t> shape;
    SmallVector<unsigned> &units = unitAxes.emplace_back();
    for (auto [axis, index, extent] :
         llvm::enumerate(op.getIndexingMapMatchingResult(result).getResults(),
                         type.getShape())) {
      if (auto loop = dyn_cast<AffineDimExpr>(index)) {
        term += loops[loop.getPosition()];
        shape.push_back(extent);
      } else if (index == 0 && extent == 1) {
        units.push_back(axis);
      }
    }
    types.push_back(type.clone(shape));
    if (std::ssize(term) + std::ssize(units) != type.getRank() ||
        !std::ranges::is_permutation(term,
                                     getOtherLetters(loops, letters.over)))
      return importer.refuse(
          "its result is not indexed by the parallel loops alone");
    results.push_back(result);
    if (letters.over.empty()) {
      roots.push_back(
          op.getBlock()->getTerminator()->getOperand(result.getResultNumber()));
      continue;
    }
    FailureOr<Combiner> combiner =
        Combiner::match(op, result.getResultNumber());
    if (failed(combiner))
      return importer.refuse("result " + Twine(result.getResultNumber()) +
                             " is not a sum, a product, a maximum, a minimum "
                             "or the position of one");
    combiners.push_back(*combiner);
    roots.append({combiner->term, combiner->accumulator});
    if (combiner->position)
      roots.append({combiner->position, combiner->bestPosition});
  }
  for (Operation &inner : op.getBlock()->without_terminator())
    if (!isScalarCode(&inner) && !isa<linalg::IndexOp>(inner))
      return importer.refuse("scalar code cannot hold this '" +
                             inner.getName().getStringRef() + "'");
  return success();
}

OpFoldResult ck::getLoopExtent(ImplicitLocOpBuilder &b, linalg::LinalgOp op,
                               unsigned loop) {
  if (int64_t extent = op.getStaticLoopRanges()[loop];
      ShapedType::isStatic(extent))
    return b.getIndexAttr(extent);
  Value tensor;
  unsigned axis = 0;
  for (OpOperand &operand : op->getOpOperands()) {
    if (auto found = op.getMatchingIndexingMap(&operand).getResultPosition(
            b.getAffineDimExpr(loop))) {
      tensor = operand.get();
      axis = *found;
    }
  }
  return getAsOpFoldResult(getExtent(b, tensor, axis).getIndex(b));
}

LogicalResult Importer::Reduction::addPlain(OpOperand &operand) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  // Only an initial value may be a broadcast: an input gives its loops'
  // extents.
  ViewLimits limits = {.broadcast = op.isDpsInit(&operand)};
  FailureOr<View> view = lookThrough(b, operand.get(), limits).index(b, map);
  if (failed(view))
    return importer.refuse("operand " + Twine(operand.getOperandNumber()) +
                           " is neither permuted nor broadcast");
  std::string &term = letters.operands.emplace_back();
  for (unsigned loop : view->axes)
    term += loops[loop];
  views.push_back(*view);
  return success();
}

/// Whether skipping the padding gives what folding it would.
bool Importer::Reduction::ignoresPadding(tensor::PadOp pad,
                                         BlockArgument element) {
  Attribute value;
  if (!pad.getConstantPaddingValue() ||
      !matchPattern(pad.getConstantPaddingValue(), m_Constant(&value)))
    return false;
  return llvm::all_of(combiners, [&](const Combiner &combiner) {
    Attribute initial;
    OpOperand *init =
        op.getMatchingOpOperand(cast<BlockArgument>(combiner.accumulator));
    matchPattern(lookThrough(b, init->get(), {.broadcast = true}).source,
                 m_Constant(&initial));
    // Widening keeps a zero.
    Operation *cast = combiner.term.getDefiningOp();
    bool isWidened =
        combiner.kind == FoldKind::Sum &&
        isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(cast);
    return (isWidened ? cast->getOperand(0) : combiner.term) == element &&
           combiner.ignores(value, initial);
  });
}

LogicalResult Importer::Reduction::addWindow(AffineExpr index, Int extent,
                                             OpFoldResult begin) {
  // The output's loop and the tap's, each with its factor.
  std::optional<unsigned> roles[2];
  int64_t factors[2] = {};
  auto sum = dyn_cast<AffineBinaryOpExpr>(index);
  if (index.getKind() != AffineExprKind::Add)
    return failure();
  for (AffineExpr term : {sum.getLHS(), sum.getRHS()}) {
    int64_t factor = 1;
    if (term.getKind() == AffineExprKind::Mul) {
      auto constant =
          dyn_cast<AffineConstantExpr>(cast<AffineBinaryOpExpr>(term).getRHS());
      factor = constant ? constant.getValue() : 0;
      term = cast<AffineBinaryOpExpr>(term).getLHS();
    }
    auto loop = dyn_cast<AffineDimExpr>(term);
    if (!loop || factor < 1 || factor > INT32_MAX ||
        StringRef(llvm::join(letters.windows, ""))
            .contains(loops[loop.getPosition()]))
      return failure();
    bool isTap = StringRef(letters.over).contains(loops[loop.getPosition()]);
    roles[isTap] = loop.getPosition();
    factors[isTap] = factor;
  }
  if (!roles[0] || !roles[1])
    return failure();

  OpFoldResult outputs = getLoopExtent(b, op, *roles[0]),
               taps = getLoopExtent(b, op, *roles[1]);
  if (isZeroInteger(taps))
    return failure();
  // linalg may leave the end of the padding unread.
  Int needed = (Int::of(b, outputs) - 1) * factors[0] +
               (Int::of(b, taps) - 1) * factors[1] + 1 - Int::of(b, begin) -
               extent;
  if (isAtMost(needed, -factors[0]).is(1))
    return failure();
  OpFoldResult end = getAsOpFoldResult(max(needed, 0).getIndex(b));

  char output = loops[*roles[0]];
  letters.windows.push_back({llvm::toUpper(output), output, loops[*roles[1]]});
  window.push_back(taps);
  geometry.strides.push_back(b.getIndexAttr(factors[0]));
  geometry.dilations.push_back(b.getIndexAttr(factors[1]));
  geometry.padBegin.push_back(begin);
  geometry.padEnd.push_back(end);
  geometry.sizes.push_back(outputs);
  return success();
}

LogicalResult Importer::Reduction::addImage(OpOperand &operand) {
  if (!letters.windows.empty())
    return importer.refuse("several of its operands have windows");
  Value image = operand.get();
  ArrayRef<AffineExpr> indices =
      op.getMatchingIndexingMap(&operand).getResults();
  SmallVector<OpFoldResult> low(indices.size(), b.getIndexAttr(0)), high = low;
  auto pad = image.getDefiningOp<tensor::PadOp>();
  if (pad && ignoresPadding(pad, op.getMatchingBlockArgument(&operand))) {
    image = pad.getSource();
    low = pad.getMixedLowPad();
    high = pad.getMixedHighPad();
  }

  std::string &term = letters.operands.emplace_back();
  for (auto [axis, index, begin, end] : llvm::enumerate(indices, low, high)) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (loop ? !isZeroInteger(begin) || !isZeroInteger(end) ||
                   llvm::is_contained(term, loops[loop.getPosition()])
             : getConstantIntValue(begin).value_or(0) < 0 ||
                   getConstantIntValue(end).value_or(0) < 0 ||
                   failed(addWindow(index, getExtent(b, image, axis), begin)))
      return importer.refuse("axis " + Twine(axis) +
                             " of its image is not read as a pooling reads it");
    term += loop ? loops[loop.getPosition()] : letters.windows.back()[0];
  }
  views.emplace_back(image);
  return success();
}

LogicalResult Importer::Reduction::addOperands() {
  elements = Slice(*op.getBlock(), roots).arguments;
  for (BlockArgument element : elements) {
    OpOperand &operand = *op.getMatchingOpOperand(element);
    bool hasWindow =
        llvm::any_of(op.getMatchingIndexingMap(&operand).getResults(),
                     llvm::IsaPred<AffineBinaryOpExpr>);
    if (failed(hasWindow ? addImage(operand) : addPlain(operand)))
      return failure();
  }
  // A reduction has at least one operand.
  if (views.empty()) {
    views.emplace_back(createInteger(b, b.getI32Type(), 0));
    letters.operands.emplace_back();
  }

  std::string read =
      llvm::join(letters.operands, "") + llvm::join(letters.windows, "");
  for (char letter : getOtherLetters(loops, read)) {
    bool isStated =
        llvm::all_of(llvm::zip_equal(letters.results, types), [&](auto entry) {
          size_t axis = std::get<0>(entry).find(letter);
          return axis != std::string::npos &&
                 !cast<ShapedType>(std::get<1>(entry)).isDynamicDim(axis);
        });
    if (!isStated) {
      views.emplace_back(
          createShapeCarrier(b, getLoopExtent(b, op, loops.find(letter))));
      letters.operands.push_back({letter});
    }
  }
  return success();
}

SmallVector<Value> Importer::Reduction::create() {
  auto reduce = ReduceOp::create(
      b, types, letters,
      llvm::map_to_vector(views, [](const View &view) { return view.source; }),
      window, geometry);
  reduce.createBody(b, [&](ImplicitLocOpBuilder &inner, ValueRange arguments) {
    IRMapping mapping;
    for (auto [element, view, argument] :
         llvm::zip(elements, views, arguments)) {
      // What is known of an initial value may save a fold.
      Value read = matchPattern(view.source, m_Constant()) &&
                           !isa<ShapedType>(view.source.getType())
                       ? view.source
                       : argument;
      mapping.map(element, convertElement(inner, read, view.elementType,
                                          element.getType()));
    }
    for (Operation *scalar : Slice(*op.getBlock(), roots).ops) {
      if (auto index = dyn_cast<linalg::IndexOp>(scalar))
        mapping.map(index.getResult(),
                    IndexOp::create(inner, loops.substr(index.getDim(), 1)));
      else
        copyScalarOp(inner, *scalar, mapping);
    }
    auto map = [&](Value value) { return mapping.lookupOrDefault(value); };
    if (combiners.empty())
      return llvm::to_vector(llvm::map_range(roots, map));
    return llvm::map_to_vector(combiners, [&](const Combiner &combiner) {
      return combiner.fold(inner, map);
    });
  });
  expandRescales(reduce);
  SmallVector<Value> replacements(op->getNumResults());
  for (auto [result, replacement, units] :
       llvm::zip_equal(results, reduce.getResults(), unitAxes))
    replacements[result.getResultNumber()] =
        restoreUnitAxes(b, replacement, result, units);
  return replacements;
}

FailureOr<SmallVector<Value>> Importer::importReduction() {
  Reduction reduction(*this);
  if (failed(reduction.matchBody()) || failed(reduction.addOperands()))
    return failure();
  return reduction.create();
}

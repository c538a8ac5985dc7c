//===- Convolutions.cpp - Sliding windows as ck.conv ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Slices.h"
#include "Importer.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <map>

using namespace mlir;
using namespace mlir::ck;

namespace {
/// An axis of the image, read at `output * stride + tap * dilation`. A loop
/// that is missing stands for one of extent 1.
struct Window {
  unsigned position;
  std::optional<unsigned> output = {}, tap = {};
  int64_t stride = 1, dilation = 1;
  /// How far apart the image's own positions are, with padding between them.
  int64_t spacing = 1;
  OpFoldResult padBegin = {}, padEnd = {};
};

/// Gives the loops of an op the letters of `ck.conv`.
struct Convolution {
  LogicalResult addImageAxis(unsigned position, AffineExpr index);
  LogicalResult addTerm(Window &window, AffineExpr term);

  const View &image;
  /// The loops that index the filter and the result, axis by axis.
  ArrayRef<unsigned> filterLoops, resultLoops;
  SmallVector<Window, 3> windows = {};
  std::map<unsigned, char> letters = {};
  /// Has a blank for each window.
  std::string imageTerm = {};
};
} // namespace

LogicalResult Convolution::addTerm(Window &window, AffineExpr term) {
  int64_t factor = 1;
  if (auto binary = dyn_cast<AffineBinaryOpExpr>(term)) {
    if (term.getKind() == AffineExprKind::Add)
      return success(succeeded(addTerm(window, binary.getLHS())) &&
                     succeeded(addTerm(window, binary.getRHS())));
    auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
    if (term.getKind() != AffineExprKind::Mul || !constant)
      return failure();
    factor = constant.getValue();
    term = binary.getLHS();
  }
  auto dim = dyn_cast<AffineDimExpr>(term);
  if (!dim || factor < 1 || factor > INT32_MAX)
    return failure();
  unsigned loop = dim.getPosition();
  bool isTap = llvm::is_contained(filterLoops, loop);
  std::optional<unsigned> &role = isTap ? window.tap : window.output;
  if (isTap == llvm::is_contained(resultLoops, loop) || role ||
      !letters.try_emplace(loop, ' ').second)
    return failure();
  role = loop;
  (isTap ? window.dilation : window.stride) = factor;
  return success();
}

LogicalResult Convolution::addImageAxis(unsigned position, AffineExpr index) {
  unsigned axis = image.axes[position];
  if (auto dim = dyn_cast<AffineDimExpr>(index); dim && !image.isPadded(axis)) {
    unsigned loop = dim.getPosition();
    bool inFilter = llvm::is_contained(filterLoops, loop);
    bool inResult = llvm::is_contained(resultLoops, loop);
    char letter = !inFilter ? 'n' : inResult ? 'g' : 'c';
    // A second batch or channel axis is a window with one tap or one output.
    if (!StringRef(imageTerm).contains(letter)) {
      imageTerm += letter;
      return success((inFilter || inResult) &&
                     letters.try_emplace(loop, letter).second);
    }
  }
  imageTerm += ' ';
  Window &window = windows.emplace_back(Window{position});
  window.padBegin = window.padEnd =
      getAsIndexOpFoldResult(index.getContext(), 0);
  if (image.isPadded(axis)) {
    auto [low, high, step] = image.padding.at(axis);
    std::tie(window.padBegin, window.padEnd, window.spacing) =
        std::tie(low, high, step);
  }
  return addTerm(window, index);
}

/// What is left of the padded image after the last window, if that is known.
static std::optional<int64_t> getExcess(const Window &window, const View &image,
                                        ArrayRef<int64_t> loopExtents) {
  int64_t extent = image.getSourceShape()[window.position];
  int64_t outputs = window.output ? loopExtents[*window.output] : 1;
  int64_t taps = window.tap ? loopExtents[*window.tap] : 1;
  std::optional<int64_t> begin = getConstantIntValue(window.padBegin);
  std::optional<int64_t> end = getConstantIntValue(window.padEnd);
  if (ShapedType::isDynamicShape({extent, outputs, taps}) || !begin || !end)
    return std::nullopt;
  return extent + *begin + *end - (outputs - 1) * window.stride -
         (taps - 1) * window.dilation - 1;
}

/// Makes `window` that of a gradient for the input, whose filter is reversed.
static LogicalResult transposeWindow(Window &window, const View &image,
                                     ArrayRef<int64_t> loopExtents) {
  int64_t extent = image.getSourceShape()[window.position];
  int64_t outputs = window.output ? loopExtents[*window.output] : 1;
  int64_t taps = window.tap ? loopExtents[*window.tap] : 1;
  std::optional<int64_t> before = getConstantIntValue(window.padBegin);
  if (ShapedType::isDynamicShape({extent, outputs, taps}) || !before ||
      window.stride != 1 || std::min({extent, outputs, taps}) < 1)
    return failure();
  int64_t reach = (taps - 1) * window.dilation, begin = reach - *before;
  int64_t end = (extent - 1) * window.spacing + reach + 1 - begin - outputs;
  if (begin < 0 || end <= -window.spacing)
    return failure();
  Builder b(image.source.getContext());
  window.stride = window.spacing;
  window.padBegin = b.getIndexAttr(begin);
  window.padEnd = b.getIndexAttr(std::max<int64_t>(end, 0));
  return success();
}

/// The view of a filter's loops. An index may count down from the last
/// position.
static FailureOr<View> indexFilter(ImplicitLocOpBuilder &b, View filter,
                                   AffineMap map, bool mayReverse) {
  SmallVector<AffineExpr> indices(map.getResults());
  for (auto [axis, extent] :
       llvm::zip_equal(filter.axes, filter.getSourceShape())) {
    if (!mayReverse || extent < 1 || !isCountdown(indices[axis]))
      continue;
    indices[axis] =
        simplifyAffineExpr(extent - 1 - indices[axis], map.getNumDims(), 0);
    if (!filter.padding.erase(axis))
      filter.padding[axis] = {b.getIndexAttr(0), b.getIndexAttr(0), -1};
  }
  return filter.index(
      b, AffineMap::get(map.getNumDims(), 0, indices, b.getContext()));
}

bool ck::isCountdown(AffineExpr index) {
  auto sum = dyn_cast<AffineBinaryOpExpr>(index);
  return index.getKind() == AffineExprKind::Add &&
         isa<AffineConstantExpr>(sum.getRHS()) &&
         isa<AffineDimExpr>(-sum.getLHS());
}

/// Adds to `term` the letters of `required` that it lacks, and counts them.
static unsigned prependMissing(std::string &term, std::string required) {
  llvm::erase_if(required, [&](char c) { return StringRef(term).contains(c); });
  term.insert(0, required);
  return required.size();
}

template <typename OpTy>
static Value create(ImplicitLocOpBuilder &b, Type type,
                    const Notation &notation, const ProductOperands &operands,
                    const ConvGeometry &geometry, ScheduleAttr schedule) {
  struct Clause {
    SmallVector<Value> values;
    DenseI64ArrayAttr literals;
  };
  auto split = [&](ArrayRef<OpFoldResult> entries, int64_t usual) -> Clause {
    if (areAllConstantIntValue(entries, usual))
      return {};
    auto [literals, values] = decomposeMixedValues(entries);
    return {values, b.getDenseI64ArrayAttr(literals)};
  };
  Clause strides = split(geometry.strides, 1),
         dilations = split(geometry.dilations, 1),
         begin = split(geometry.padBegin, 0), end = split(geometry.padEnd, 0),
         sizes = split(geometry.sizes, -1);
  return OpTy::create(
      b, type, b.getStringAttr(notation.str()), operands.factors[0],
      operands.factors[1], strides.values, strides.literals, dilations.values,
      dilations.literals, begin.values, begin.literals, end.values,
      end.literals, sizes.values, sizes.literals, operands.compute,
      operands.zeroPoints, schedule, /*epilogue_layout=*/nullptr,
      /*epilogue_inputs=*/{});
}

FailureOr<Value> Importer::importConvolution(std::array<Factor, 2> factors,
                                             ViewLimits limits) {
  FailureOr<View> image = getView(factors[0], limits);
  FailureOr<View> filter = getView(factors[1], {.reversal = limits.gaps});
  if (failed(image) || failed(filter))
    return failure();
  filter = indexFilter(
      b, *filter, op.getMatchingIndexingMap(factors[1].operand), limits.gaps);
  if (failed(filter))
    return refuse("neither operand is indexed by loops alone");
  auto resultLoops =
      llvm::map_to_vector(getResultMap().getResults(), [](AffineExpr index) {
        return cast<AffineDimExpr>(index).getPosition();
      });

  Convolution convolution = {*image, filter->axes, resultLoops};
  SmallVector<Window, 3> &windows = convolution.windows;
  std::map<unsigned, char> &letters = convolution.letters;
  AffineMap imageMap = op.getMatchingIndexingMap(factors[0].operand);
  for (auto [position, axis] : llvm::enumerate(image->axes))
    if (failed(convolution.addImageAxis(position, imageMap.getResult(axis))))
      return refuse("axis " + Twine(axis) +
                    " of its image is not read as a convolution reads it");
  if (windows.size() > 3)
    return refuse("it has more than 3 spatial axes");
  SmallVector<unsigned> channels;
  for (auto [loop, letter] : letters)
    if (letter == 'g')
      channels.push_back(loop);
  size_t groups = channels.size();
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    if (!letters.try_emplace(loop, 'k').second)
      continue;
    channels.push_back(loop);
    if (channels.size() > groups + 1 ||
        !llvm::is_contained(filter->axes, loop) ||
        !llvm::is_contained(resultLoops, loop))
      return refuse("loop " + Twine(loop) + " has no part in a convolution");
  }

  // A transposed convolution has gaps in its image, or a reversed filter.
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  bool isTransposed =
      !filter->padding.empty() ||
      llvm::any_of(windows, [](const Window &own) { return own.spacing > 1; });
  for (Window &window : windows) {
    if (isTransposed && failed(transposeWindow(window, *image, extents)))
      return refuse("it is not the gradient of a convolution");
    if (int64_t taps = window.tap ? extents[*window.tap] : 1;
        isTransposed && window.tap && !filter->padding.erase(*window.tap) &&
        taps > 1)
      filter->source = createSlice(b, filter->source,
                                   llvm::find(filter->axes, *window.tap) -
                                       filter->axes.begin(),
                                   {taps - 1, taps, -1});
  }
  if (!filter->padding.empty())
    return refuse("its filter is reversed along another axis than its taps");

  // A filter's gradient has the same maps, with taps and outputs exchanged. It
  // shows by leaving a part of a window over where no convolution would.
  auto leavesLessThan = [&](int64_t Window::*step) {
    return llvm::all_of(windows, [&](const Window &window) {
      return getExcess(window, *image, extents).value_or(0) -
                 getConstantIntValue(window.padEnd).value_or(0) <
             window.*step;
    });
  };
  bool isGradient = !isTransposed && !leavesLessThan(&Window::stride);
  if (isGradient && !leavesLessThan(&Window::dilation))
    return refuse("it reads only a part of its image");

  std::string imageLetters = StringRef("dhw").take_back(windows.size()).str();
  std::string tapLetters = StringRef("zyx").take_back(windows.size()).str();
  ConvGeometry geometry;
  bool hasDynamicSize = false;
  for (auto [window, letter, tap] :
       llvm::zip_equal(windows, imageLetters, tapLetters)) {
    convolution.imageTerm[window.position] = letter;
    if (window.tap)
      letters[*window.tap] = tap;
    OpFoldResult size = b.getIndexAttr(1);
    if (window.output) {
      letters[*window.output] = letter;
      unsigned axis =
          llvm::find(resultLoops, *window.output) - resultLoops.begin();
      hasDynamicSize |= getResultType().isDynamicDim(axis);
      size = getAsOpFoldResult(
          getExtent(b, op.getDpsInits()[0], axis).getIndex(b));
    }
    int64_t stride = isGradient ? window.dilation : window.stride;
    if (std::optional<int64_t> excess = getExcess(window, *image, extents);
        !isTransposed && excess >= stride)
      window.padEnd = b.getIndexAttr(
          std::max<int64_t>(*getConstantIntValue(window.padEnd) - *excess, 0));
    geometry.strides.push_back(b.getIndexAttr(stride));
    geometry.dilations.push_back(
        b.getIndexAttr(isGradient ? window.stride : window.dilation));
    geometry.padBegin.push_back(window.padBegin);
    geometry.padEnd.push_back(window.padEnd);
    geometry.sizes.push_back(size);
  }
  // linalg takes the sizes from the result, so the two must be seen to agree.
  if (!hasDynamicSize)
    geometry.sizes.clear();

  if (isGradient)
    channels.clear();
  FailureOr<ProductOperands> operands =
      getOperands(factors, {*image, *filter}, channels);
  if (failed(operands))
    return failure();

  Notation notation = {{convolution.imageTerm, ""}, ""};
  for (unsigned loop : filter->axes)
    notation.operands[1] += letters[loop];
  for (unsigned loop : resultLoops)
    notation.result += letters[loop];
  for (auto [factor, term, required] :
       llvm::zip_equal(operands->factors, notation.operands,
                       std::array<std::string, 2>{"nc", "kc" + tapLetters}))
    factor = prependUnitAxes(b, factor, prependMissing(term, required));
  unsigned added = prependMissing(notation.result, "nk" + imageLetters);
  SmallVector<int64_t> shape(added, 1);
  llvm::append_range(shape, getResultType().getShape());
  auto type = RankedTensorType::get(shape, operands->sumType);

  auto schedule = op->getAttrOfType<ScheduleAttr>("schedule");
  Value sums;
  if (isGradient) {
    notation = {{renameLetters(notation.operands[1], "gkczyx", "gkndhw"),
                 renameLetters(notation.operands[0], "gncdhw", "gcndhw")},
                renameLetters(notation.result, "gkndhw", "gkczyx")};
    std::ranges::reverse(operands->factors);
    std::ranges::reverse(operands->zeroPoints);
    sums = create<ConvBwdWeightOp>(b, type, notation, *operands, geometry,
                                   schedule);
  } else if (isTransposed) {
    for (std::string *term :
         {&notation.operands[0], &notation.operands[1], &notation.result})
      *term = renameLetters(*term, "ngckdhwzyx", "ngkcdhwzyx");
    sums =
        create<ConvBwdDataOp>(b, type, notation, *operands, geometry, schedule);
  } else {
    sums =
        create<ForwardConvOp>(b, type, notation, *operands, geometry, schedule);
  }
  return dropUnitAxes(b, sums, llvm::to_vector(llvm::seq(added)));
}

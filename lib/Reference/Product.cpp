//===- Product.cpp - GEMM and the convolutions, with bounds ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// docs/numerics.md derives the error bound.
//
//===----------------------------------------------------------------------===//

#include "Product.h"

#include "CK/Runtime/Value.h"
#include "ComputedFactor.h"
#include "Folds.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;

LogicalResult Extents::bind(StringRef term, ArrayRef<int64_t> shape) {
  for (auto [letter, extent] : llvm::zip_equal(term, shape)) {
    int64_t known = extents.try_emplace(letter, extent).first->second;
    if (known != extent || extent < 0)
      return op->emitOpError("is called with the extents ")
             << known << " and " << extent << " for '" << Twine(letter) << "'";
  }
  return success();
}

Shape Extents::getShape(StringRef term) const {
  return llvm::map_to_vector(term, [&](char c) { return extents.at(c); });
}

FailureOr<WindowAxis>
WindowAxis::get(Operation *op, const ConvGeometry &geometry, unsigned axis,
                function_ref<int64_t(OpFoldResult)> getInteger) {
  WindowAxis clauses = {
      getInteger(geometry.strides[axis]), getInteger(geometry.dilations[axis]),
      getInteger(geometry.padBegin[axis]), getInteger(geometry.padEnd[axis])};
  if (clauses.stride < 1 || clauses.dilation < 1)
    return op->emitOpError("is called with a stride or dilation below 1");
  return clauses;
}

static FloatFormat getFormat(Type type) {
  return FloatFormat(cast<FloatType>(type).getFloatSemantics());
}

std::function<Interval(const Interval &)> ck::getConversion(Type from,
                                                            Type to) {
  if (to.isInteger() && getWidth(from) < getWidth(to))
    return [width = getWidth(from),
            isSigned = !from.isUnsignedInteger()](const Interval &x) {
      auto [least, greatest] = x.getRange(width, isSigned);
      return Interval::integer(least, greatest);
    };
  if (to.isInteger())
    return [](const Interval &x) { return x; };
  return [format = getFormat(to), width = from.isInteger() ? getWidth(from) : 0,
          isSigned = !from.isUnsignedInteger(),
          mayTruncate = to.isTF32()](Interval x) {
    if (width)
      x = x.toReals(width, isSigned, FloatFormat::get(CKTypeF64));
    if (mayTruncate)
      return x.round(format).include(
          x.round(format, llvm::RoundingMode::TowardZero));
    return format.width == 8 ? x.saturate(format) : x.round(format);
  };
}

/// Whether an operand is multiplied as 8-bit floats of the OCP's, as it is too
/// if its scale may go to partial sums.
static bool takesFloat8(ProductOpInterface op, unsigned operand) {
  auto isOcp = llvm::IsaPred<Float8E4M3FNType, Float8E5M2Type>;
  Value tensor = op->getOperand(operand);
  while (isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto map = tensor.getDefiningOp<MapOp>();
  return isOcp(op.getComputeType(operand)) ||
         (map && llvm::any_of(map.getBody()->getArgumentTypes(), isOcp) &&
          llvm::any_of(map.getOps<arith::MulFOp>(), [](arith::MulFOp product) {
            return bitEnumContainsAll(product.getFastmath(),
                                      arith::FastMathFlags::reassoc);
          }));
}

namespace {
class ProductTensor final : public Tensor {
public:
  using Tensor::Tensor;

  LogicalResult initialize(ProductOpInterface op, Type resultType,
                           function_ref<const Tensor &(Value)> getTensor);
  void evaluate(Batch &batch, MutableArrayRef<Interval> results) const final;

  int64_t getSumLength() const final {
    return summation.isInteger ? 0 : numTerms;
  }

  bool hasShortSums() const final { return isShort; }

  /// Reads the sizes of a grouped GEMM, clamped to the `extents`.
  LogicalResult setGroups(GemmOp op, const Tensor &sizes,
                          const Extents &extents);

  Summation summation;
  /// Which of the op's operands is the whole factor.
  unsigned wholeOperand = 1;
  bool isShort = false;

private:
  LogicalResult prepareFactor(ProductOpInterface op, unsigned operand,
                              const Tensor &tensor);
  void orderLoops();
  Interval bound(const Sums &sums, double peak, bool hasRadii) const;

  int64_t placeInGroup(SumRequest &request) const;

  std::unique_ptr<ComputedFactor> computed[2];
  /// The letters that differ by group, and each group's sizes of them.
  std::string groupLetters;
  std::vector<int64_t> groupSizes;
  /// By operand, with their strides along the result's axes.
  std::pair<const Tensor *, Shape> zeroPoints[2];
  int64_t numTerms = 1;
  std::optional<FloatFormat> sumFormat;
  std::function<Interval(const Interval &)> convertSum;
  /// Absent if every sum is empty.
  std::optional<SumKernel> kernel;
};
} // namespace

LogicalResult ProductTensor::prepareFactor(ProductOpInterface op,
                                           unsigned operand,
                                           const Tensor &tensor) {
  Summation::Factor &factor =
      operand == wholeOperand ? summation.whole : summation.windowed;
  Type stored = getElementTypeOrSelf(op->getOperand(operand));
  Type compute = op.getComputeType(operand);
  // An 8-bit float may be multiplied as f16, which can hold it as a denormal.
  if (compute.isFloat())
    factor.flushBelow = getWidth(compute) == 8
                            ? FloatFormat::get(CKTypeF16).smallestNormal
                            : getFormat(compute).smallestNormal;

  if (tensor.getStorage() && compute == stored && tensor.getNumElements()) {
    factor.values = *tensor.getStorage();
    return success();
  }
  Type multiplied = summation.isInteger || compute.isFloat()
                        ? compute
                        : Float64Type::get(op.getContext());
  // A value whose rounding may have been skipped must not be rounded here.
  computed[operand] = ComputedFactor::create(
      factor, summation, tensor, stored,
      stored == multiplied ? [](const Interval &x) { return x; }
                           : getConversion(stored, multiplied));
  if (!computed[operand])
    return op.emitOpError("computes an operand of ")
           << tensor.getNumElements()
           << " elements, for which the CPU reference has too little memory";
  return success();
}

/// Puts the axis that moves least through memory innermost.
void ProductTensor::orderLoops() {
  for (char letter : summation.whole.term) {
    if (!StringRef(summation.resultTerm).contains(letter)) {
      summation.summed += letter;
      numTerms *= summation.getSummedExtent(letter);
    }
  }
  auto getDistance = [&](char letter) {
    if (summation.getSummedExtent(letter) == 1)
      return INT64_MAX;
    int64_t distance = 0;
    for (const auto *factor : {&summation.whole, &summation.windowed})
      if (size_t axis = factor->term.find(letter); axis != std::string::npos)
        distance = std::max(distance, factor->values.strides[axis]);
    return distance;
  };
  llvm::sort(summation.summed, [&](char lhs, char rhs) {
    return std::pair(getDistance(lhs), lhs) > std::pair(getDistance(rhs), rhs);
  });
}

LogicalResult
ProductTensor::initialize(ProductOpInterface op, Type resultType,
                          function_ref<const Tensor &(Value)> getTensor) {
  Type sumType = op.getSumType();
  summation.isInteger = sumType.isInteger();
  if (!summation.isInteger)
    sumFormat = getFormat(sumType);
  convertSum = getConversion(sumType, resultType);

  for (auto [operand, value] : llvm::enumerate(op.getZeroPoints())) {
    const Tensor &tensor = getTensor(value);
    std::string term = tensor.shape.empty() ? "" : op.getChannelLetters();
    Shape channels = llvm::map_to_vector(term, [&](char letter) {
      return getTensor(op.getRhs())
          .shape[op.getNotation().getTerm(1).find(letter)];
    });
    if (llvm::product_of(channels) != tensor.getNumElements())
      return op.emitOpError("is called with ")
             << tensor.getNumElements() << " zero points for "
             << llvm::product_of(channels) << " channels";
    zeroPoints[operand] = {
        &tensor, getStridesAlong(summation.resultTerm, term, channels)};
  }

  for (unsigned operand : {0, 1}) {
    const Tensor &tensor = getTensor(op->getOperand(operand));
    if (tensor.shape.size() > CKMaxRank)
      return op.emitOpError("has too many axes for the CPU reference");
    if (failed(prepareFactor(op, operand, tensor)))
      return failure();
  }
  orderLoops();
  if (numTerms == 0 || getNumElements() == 0)
    return success();
  FailureOr<SumKernel> compiled = SumKernel::compile(
      summation, op.getLoc(), double(numTerms) * getNumElements() > 2e6);
  kernel = compiled;
  return compiled;
}

LogicalResult ProductTensor::setGroups(GemmOp op, const Tensor &sizes,
                                       const Extents &extents) {
  groupLetters = op.getGroupLetters()->str();
  if (sizes.shape[0] != extents['g'] ||
      sizes.getNumElements() != extents['g'] * std::ssize(groupLetters))
    return op.emitOpError("is called with ")
           << sizes.getNumElements() << " sizes for " << extents['g']
           << " groups";
  for (int64_t i : llvm::seq(sizes.getNumElements())) {
    auto [least, greatest] =
        sizes.getElement(i).getRange(32, /*isSigned=*/true);
    if (least != greatest)
      return op.emitOpError(
          "has sizes that are not exact, so it cannot be verified");
    groupSizes.push_back(std::clamp<int64_t>(
        least, 0, extents[groupLetters[i % groupLetters.size()]]));
  }
  // Where the groups are stacked, theirs is one more coordinate of a request.
  if (!llvm::is_contained(summation.resultTerm, 'g'))
    summation.resultTerm += 'g';
  return success();
}

/// Gives `request` its group, and returns how far its outermost loop may run.
int64_t ProductTensor::placeInGroup(SumRequest &request) const {
  if (groupLetters.empty())
    return INT64_MAX;
  StringRef term = summation.resultTerm;
  int64_t &group = request.coordinates[term.find('g')];
  if (term.size() > shape.size()) {
    int64_t row = request.coordinates[term.find(groupLetters[0])];
    for (group = 0; group < std::ssize(groupSizes); ++group) {
      row -= groupSizes[group];
      if (row < 0)
        return INT64_MAX;
    }
    return 0;
  }
  int64_t end = INT64_MAX;
  for (auto [letter, size] : llvm::zip(
           groupLetters,
           ArrayRef(groupSizes).drop_front(group * groupLetters.size()))) {
    if (!term.contains(letter))
      end = size;
    else if (request.coordinates[term.find(letter)] >= size)
      return 0;
  }
  return end;
}

/// `peak` is the largest magnitude that the total was seen to have.
Interval ProductTensor::bound(const Sums &sums, double peak,
                              bool hasRadii) const {
  if (summation.isInteger) {
    if (!(sums.radius < 0x1p32))
      return Interval::unbounded();
    int64_t total = sums.total, radius = sums.radius;
    return Interval::integer(total - radius, total + radius);
  }

  if (hasRadii && !std::isfinite(sums.radius))
    return Interval::unbounded();
  if (!std::isfinite(sums.total)) {
    // An infinity that meets a flushed denormal becomes NaN.
    Interval result = Interval::real(sums.total);
    result.nan |= !std::isfinite(sums.radius);
    return result;
  }
  double magnitude = sums.magnitude + sums.radius;
  if (magnitude > sumFormat->largest)
    return Interval::unbounded();
  if (magnitude == 0)
    return Interval::real(0);

  double error = boundProductError(*sumFormat, magnitude, sums.radius, peak,
                                   numTerms, sums.quantum);
  if (isShort)
    error += boundShortSumError(magnitude, sums.radius, peak, numTerms,
                                sums.quantum);
  return Interval::real(sums.total - error).include(sums.total + error);
}

void ProductTensor::evaluate(Batch &batch,
                             MutableArrayRef<Interval> results) const {
  std::vector<SumRequest> requests(results.size());
  std::vector<Sums> sums(results.size());
  std::vector<double> peaks(results.size());
  std::vector<int64_t> ends;
  for (auto [request, position] : llvm::zip(requests, batch.positions)) {
    int64_t rest = position;
    for (size_t axis = shape.size(); axis--; rest /= shape[axis])
      request.coordinates[axis] = rest % shape[axis];
    ends.push_back(placeInGroup(request));
  }
  for (auto [operand, zeroPoint] : llvm::enumerate(zeroPoints)) {
    if (!zeroPoint.first || zeroPoint.first->getNumElements() == 0)
      continue;
    // A row after the last of the stacked groups has no zero point.
    auto strides =
        ArrayRef(zeroPoint.second).take_front(summation.resultTerm.size());
    SmallVector<int64_t> positions;
    for (auto [request, end] : llvm::zip(requests, ends))
      positions.push_back(
          end == 0 ? 0
                   : std::inner_product(strides.begin(), strides.end(),
                                        std::begin(request.coordinates),
                                        int64_t(0)));
    Batch channels(positions);
    for (auto [request, sum, value] :
         llvm::zip(requests, sums, channels.evaluate(*zeroPoint.first))) {
      request.zeroPoints[operand != wholeOperand] = value.min;
      if (value.min != value.max)
        sum.radius = INFINITY;
    }
  }

  SmallVector<bool> hasRadii(results.size());
  for (auto [request, end, isInexact] : llvm::zip(requests, ends, hasRadii))
    for (const std::unique_ptr<ComputedFactor> &factor : computed)
      if (factor && kernel && end > 0)
        isInexact |= factor->prepare(request);

  // All elements take one stretch of the sum before any takes the next, so that
  // they share it in the cache.
  if (kernel) {
    int64_t extent = summation.summed.empty()
                         ? 1
                         : summation.getSummedExtent(summation.summed[0]);
    int64_t step = std::max<int64_t>(1, 256 / (numTerms / extent));
    for (int64_t begin = 0; begin < extent; begin += step) {
      for (auto [request, sum, peak, end] :
           llvm::zip(requests, sums, peaks, ends)) {
        request.begin = begin;
        request.count = std::min({step, extent - begin, end - begin});
        if (request.count <= 0)
          continue;
        kernel->run(request, sum);
        peak = std::max(peak, std::abs(sum.total));
      }
    }
  }
  for (auto [result, sum, peak, isInexact] :
       llvm::zip(results, sums, peaks, hasRadii))
    result = convertSum(bound(sum, peak, isInexact));
}

/// Adds a window per spatial axis, and binds the result's spatial extents. The
/// forward output's spatial letters become capitals, to tell them from the
/// input's.
static LogicalResult
describeConvolution(ConvOpInterface op, std::array<std::string, 3> &terms,
                    std::array<const Tensor *, 2> operands, Extents &extents,
                    SmallVectorImpl<Summation::Window> &windows,
                    function_ref<int64_t(OpFoldResult)> getInteger) {
  for (char &letter : terms[op.getPosition(ConvRole::Output)])
    if (op.getImageLetters().contains(letter))
      letter = llvm::toUpper(letter);
  for (unsigned operand : {0, 1})
    if (failed(extents.bind(terms[operand], operands[operand]->shape)))
      return failure();

  ConvGeometry geometry = op.getGeometry();
  ConvRole resultRole = op.getRoles()[2];
  for (auto [axis, input, tap] :
       llvm::enumerate(op.getImageLetters(), op.getFilterLetters())) {
    char output = llvm::toUpper(input);
    FailureOr<WindowAxis> clauses =
        WindowAxis::get(op, geometry, axis, getInteger);
    if (failed(clauses))
      return failure();
    auto [stride, dilation, padBegin, padEnd] = *clauses;

    if (resultRole != ConvRole::Output) {
      char letter = resultRole == ConvRole::Input ? input : tap;
      int64_t size =
          geometry.sizes.empty()
              ? op.getResult().getType().getDimSize(terms[2].find(letter))
              : getInteger(geometry.sizes[axis]);
      if (failed(extents.bind({&letter, 1}, size)))
        return failure();
    }
    if (failed(extents.bind({&output, 1}, clauses->getOutputExtent(
                                              extents[input], extents[tap]))))
      return failure();

    // input = output * stride + tap * dilation - padBegin
    if (resultRole == ConvRole::Input)
      windows.push_back({output, input, tap, 1, -dilation, padBegin, stride});
    else
      windows.push_back({input, output, tap, stride, dilation, -padBegin, 1});
  }
  return success();
}

FailureOr<std::unique_ptr<Tensor>>
ck::createProductTensor(ProductOpInterface op, Type resultType, bool hasWgmma,
                        function_ref<const Tensor &(Value)> getTensor,
                        function_ref<int64_t(OpFoldResult)> getInteger) {
  Notation notation = op.getNotation();
  std::array terms = {notation.operands[0], notation.operands[1],
                      notation.result};
  std::array operands = {&getTensor(op.getLhs()), &getTensor(op.getRhs())};
  Extents extents(op);
  Summation summation;
  if (auto conv = dyn_cast<ConvOpInterface>(*op)) {
    if (failed(describeConvolution(conv, terms, operands, extents,
                                   summation.windows, getInteger)))
      return failure();
  } else if (failed(extents.bind(terms[0], operands[0]->shape)) ||
             failed(extents.bind(terms[1], operands[1]->shape))) {
    return failure();
  }

  unsigned whole = isa<ConvBwdWeightOp>(op) ? 0 : 1;
  summation.whole.term = terms[whole];
  summation.windowed.term = terms[1 - whole];
  summation.resultTerm = terms[2];
  summation.skipsOutside = isa<ConvBwdDataOp>(op);

  auto tensor = std::make_unique<ProductTensor>(extents.getShape(terms[2]));
  tensor->summation = std::move(summation);
  tensor->wholeOperand = whole;
  tensor->isShort = hasWgmma && takesFloat8(op, 0) && takesFloat8(op, 1);
  if (auto gemm = dyn_cast<GemmOp>(*op);
      gemm && gemm.getGroupSizes() &&
      failed(tensor->setGroups(gemm, getTensor(gemm.getGroupSizes()), extents)))
    return failure();
  if (failed(tensor->initialize(op, resultType, getTensor)))
    return failure();
  return std::unique_ptr<Tensor>(std::move(tensor));
}

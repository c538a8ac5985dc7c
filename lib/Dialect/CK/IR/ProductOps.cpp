//===- ProductOps.cpp - GEMM and the convolutions -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Verification.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/DynamicAPInt.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::ck;

//===----------------------------------------------------------------------===//
// All products
//===----------------------------------------------------------------------===//

static std::array<Type, 3> getTensorTypes(ProductOpInterface op) {
  return {op.getLhs().getType(), op.getRhs().getType(),
          op.getResult().getType()};
}

static Type getStoredType(ProductOpInterface op, unsigned operand) {
  return getElementTypeOrSelf(getTensorTypes(op)[operand]);
}

/// The extent of `letter` in an operand, or in the result at position 2.
static int64_t getExtent(ProductOpInterface op, unsigned position,
                         char letter) {
  return getShapeOrEmpty(getTensorTypes(
      op)[position])[op.getNotation().getTerm(position).find(letter)];
}

Notation ProductOpInterface::getNotation() {
  return *Notation::parse(getLayout());
}

Type ProductOpInterface::getComputeType(unsigned operand) {
  if (ArrayAttr types = getComputeAttr())
    return cast<TypeAttr>(types[operand % types.size()]).getValue();
  // Beside a float, an i32 takes part as the float that the sum is.
  Type type = getStoredType(*this, operand);
  Type other = getStoredType(*this, 1 - operand);
  if (type.isInteger(32) && !other.isInteger())
    return other.isF64() ? other : Float32Type::get(type.getContext());
  return type;
}

Type ProductOpInterface::getSumType() {
  Builder b(getOperation());
  Type lhs = getComputeType(0), rhs = getComputeType(1);
  if (lhs.isInteger() && rhs.isInteger())
    return b.getI32Type();
  auto isF64 = [](Type type) { return type.isF64(); };
  if (llvm::any_of(std::array{lhs, rhs, getStoredType(*this, 0),
                              getStoredType(*this, 1)},
                   isF64))
    return b.getF64Type();
  return b.getF32Type();
}

static LogicalResult verifyCompute(ProductOpInterface op) {
  ArrayAttr types = op.getComputeAttr();
  if (!types)
    return success();
  if (types.empty() || types.size() > 2)
    return op.emitOpError("'compute' must have 1 or 2 types, but has ")
           << types.size();
  for (Type type : types.getAsValueRange<TypeAttr>())
    if (!type.isTF32() && !(type.isFloat() && isSupportedElementType(type)))
      return op.emitOpError("'compute' must name tf32 or a float type that "
                            "operands may have, but names ")
             << type;
  return success();
}

static LogicalResult verifyZeroPoints(ProductOpInterface op) {
  TypeRange types = op.getZeroPoints().getTypes();
  if (types.empty())
    return success();
  if (types.size() != 2)
    return op.emitOpError("must have a zero point per operand, but has ")
           << types.size();
  for (unsigned operand : {0, 1})
    if (!op.getComputeType(operand).isInteger(8))
      return op.emitOpError("zero points need 8-bit integers, but operand ")
             << operand << " is multiplied as " << op.getComputeType(operand);
  if (isa<TensorType>(types[0]))
    return op.emitOpError("first zero point must be a scalar, but is ")
           << types[0];
  if (!isa<TensorType>(types[1]))
    return success();

  std::string letters = op.getChannelLetters();
  SmallVector<int64_t> channels;
  SaturatedInteger count = SaturatedInteger::wrap(1);
  for (char letter : letters) {
    channels.push_back(getExtent(op, 1, letter));
    count = count * SaturatedInteger::wrap(channels.back());
  }
  ArrayRef<int64_t> shape = getShapeOrEmpty(types[1]);
  if (succeeded(verifyCompatibleShape(shape, channels)) ||
      succeeded(verifyCompatibleShape(shape, count.asInteger())))
    return success();
  return op.emitOpError("second zero point must have a value per channel '")
         << letters << "', as " << cast<TensorType>(types[1]).clone(channels)
         << " has, but is " << types[1];
}

/// Checks the epilogue, and gives the type that the sum is converted to.
static FailureOr<Type> verifyEpilogue(ProductOpInterface op) {
  RankedTensorType resultType = op.getResult().getType();
  std::optional<StringRef> layout = op.getEpilogueLayout();
  if (!layout && op.getEpilogue().empty() && op.getEpilogueInputs().empty())
    return resultType.getElementType();
  if (!layout || op.getEpilogue().getNumArguments() == 0 ||
      !op.getEpilogue().getArgument(0).getType().isIntOrFloat())
    return op.emitOpError("epilogue must have a layout, and a body that takes "
                          "the product first");

  Type productType = op.getEpilogue().getArgument(0).getType();
  SmallVector<Type> types = {resultType.clone(productType)};
  llvm::append_range(types, op.getEpilogueInputs().getTypes());
  types.push_back(resultType);
  if (failed(verifyMap(op, *layout, types, op.getEpilogue().front())))
    return failure();
  Notation notation = *Notation::parse(*layout);
  std::string term = op.getNotation().result;
  if (notation.operands.front() != term || notation.result != term)
    return op.emitOpError("epilogue must map '")
           << term << "' to '" << term << "', but is \"" << *layout << "\"";
  return productType;
}

/// Checks all that does not depend on what the letters mean.
static LogicalResult verifyProduct(ProductOpInterface op) {
  if (failed(verifyCompute(op)) || failed(verifyZeroPoints(op)))
    return failure();
  FailureOr<Type> productType = verifyEpilogue(op);
  if (failed(productType))
    return failure();
  if (productType->isInteger() && !op.getSumType().isInteger())
    return op.emitOpError("sums in ")
           << op.getSumType() << ", which takes 'ck.requant' to become "
           << *productType;
  return success();
}

//===----------------------------------------------------------------------===//
// GemmOp
//===----------------------------------------------------------------------===//

std::string GemmOp::getChannelLetters() {
  Notation notation = *Notation::parse(getLayout());
  // The second operand's order, which fusing a transpose of the result keeps.
  std::string letters = notation.operands[1];
  llvm::erase_if(letters,
                 [&](char c) { return notation.getTerm(0).contains(c); });
  return letters;
}

LogicalResult GemmOp::verifyRegions() {
  std::array<Type, 3> types = getTensorTypes(*this);
  FailureOr<Notation> notation = verifyNotation(*this, getLayout(), types);
  if (failed(notation))
    return failure();
  for (char letter : getLayout())
    if (llvm::isAlpha(letter) && getLayout().count(letter) < 2)
      return emitOpError("each letter must be in at least two terms, but '")
             << Twine(letter) << "' is in one of \"" << getLayout() << "\"";
  if (failed(verifyExtents(*this, *notation, types)))
    return failure();
  return verifyProduct(*this);
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

// An interface repeats the declarations of its base.
Notation ConvOpInterface::getNotation() {
  return ProductOpInterface(*this).getNotation();
}
Type ConvOpInterface::getComputeType(unsigned operand) {
  return ProductOpInterface(*this).getComputeType(operand);
}
Type ConvOpInterface::getSumType() {
  return ProductOpInterface(*this).getSumType();
}

unsigned ConvOpInterface::getPosition(ConvRole role) {
  std::array<ConvRole, 3> roles = getRoles();
  return llvm::find(roles, role) - roles.begin();
}

StringRef ConvOpInterface::getImageLetters() {
  StringRef layout = getLayout();
  return layout.contains('d') ? "dhw" : layout.contains('h') ? "hw" : "w";
}

StringRef ConvOpInterface::getFilterLetters() {
  return StringRef("zyx").take_back(getImageLetters().size());
}

ConvGeometry ConvOpInterface::getGeometry() {
  ConvGeometry geometry = getClauses();
  auto fill = [&](SmallVectorImpl<OpFoldResult> &clause, int64_t value) {
    clause.resize(getImageLetters().size(),
                  getAsIndexOpFoldResult(getOperation()->getContext(), value));
  };
  fill(geometry.strides, 1);
  fill(geometry.dilations, 1);
  fill(geometry.padBegin, 0);
  fill(geometry.padEnd, 0);
  return geometry;
}

static LogicalResult verifyConvLetters(ConvOpInterface op,
                                       const Notation &notation) {
  std::string group = op.getLayout().contains('g') ? "g" : "";
  const std::tuple<ConvRole, StringRef, std::string> rules[] = {
      {ConvRole::Input, "input", group + "nc" + op.getImageLetters().str()},
      {ConvRole::Filter, "filter", group + "kc" + op.getFilterLetters().str()},
      {ConvRole::Output, "output", group + "nk" + op.getImageLetters().str()}};
  for (const auto &[role, name, letters] : rules) {
    StringRef term = notation.getTerm(op.getPosition(role));
    if (!std::ranges::is_permutation(term, letters))
      return op.emitOpError("the ")
             << name << "'s term must have the letters '" << letters
             << "' in any order, but is '" << term << "'";
  }
  return success();
}

/// The value of a clause's entry, unless it is an SSA value: one that folds
/// later must not turn a valid op into an invalid one.
static std::optional<int64_t> getLiteral(OpFoldResult entry) {
  return isa<Attribute>(entry) ? getConstantIntValue(entry) : std::nullopt;
}

static LogicalResult verifyConvClauses(ConvOpInterface op) {
  ConvGeometry clauses = op.getClauses();
  size_t rank = op.getImageLetters().size();
  const std::tuple<StringRef, ArrayRef<OpFoldResult>, int64_t> rules[] = {
      {"strides", clauses.strides, 1},
      {"dilations", clauses.dilations, 1},
      {"pad_begin", clauses.padBegin, 0},
      {"pad_end", clauses.padEnd, 0},
      {"sizes", clauses.sizes, 0}};
  for (auto [name, entries, least] : rules) {
    if (!entries.empty() && entries.size() != rank)
      return op.emitOpError("'")
             << name << "' must have an entry per spatial axis, but has "
             << entries.size() << " for " << rank;
    for (OpFoldResult entry : entries)
      if (getLiteral(entry).value_or(least) < least)
        return op.emitOpError("'") << name << "' must be at least " << least
                                   << ", but has " << *getLiteral(entry);
  }
  return success();
}

static LogicalResult verifyConvAxis(ConvOpInterface op,
                                    const ConvGeometry &geometry,
                                    unsigned axis) {
  auto getLetter = [&](ConvRole role) {
    return (role == ConvRole::Filter ? op.getFilterLetters()
                                     : op.getImageLetters())[axis];
  };
  std::array<int64_t, 3> extents;
  for (auto [position, role] : llvm::enumerate(op.getRoles()))
    extents[position] = getExtent(op, position, getLetter(role));

  Twine resultLetter(getLetter(op.getRoles()[2]));
  int64_t &resultExtent = extents[2];
  if (geometry.sizes.empty()) {
    if (ShapedType::isDynamic(resultExtent) &&
        op.getRoles()[2] != ConvRole::Output)
      return op.emitOpError("needs 'sizes', as the result's extent of '")
             << resultLetter << "' is dynamic";
  } else if (std::optional<int64_t> size = getLiteral(geometry.sizes[axis])) {
    if (ShapedType::isStatic(resultExtent) && *size != resultExtent)
      return op.emitOpError("'sizes' must match the result, but gives ")
             << *size << " for '" << resultLetter << "', which is "
             << resultExtent;
    resultExtent = *size;
  }

  int64_t input = extents[op.getPosition(ConvRole::Input)];
  int64_t filter = extents[op.getPosition(ConvRole::Filter)];
  int64_t output = extents[op.getPosition(ConvRole::Output)];
  std::optional<int64_t> stride = getLiteral(geometry.strides[axis]);
  std::optional<int64_t> dilation = getLiteral(geometry.dilations[axis]);
  std::optional<int64_t> begin = getLiteral(geometry.padBegin[axis]);
  std::optional<int64_t> end = getLiteral(geometry.padEnd[axis]);
  if (ShapedType::isDynamic(input) || ShapedType::isDynamic(filter) ||
      !stride || !dilation || !begin || !end)
    return success();

  using llvm::DynamicAPInt;
  DynamicAPInt slack = DynamicAPInt(input) + *begin + *end -
                       DynamicAPInt(*dilation) * (filter - 1) - 1;
  DynamicAPInt expected = floorDiv(slack, DynamicAPInt(*stride)) + 1;
  if (ShapedType::isDynamic(output) ? expected >= 0 : expected == output)
    return success();
  InFlightDiagnostic error =
      op.emitOpError("along '")
      << Twine(getLetter(ConvRole::Input)) << "', an input of " << input
      << " padded by " << *begin << " and " << *end << ", a filter of "
      << filter << ", stride " << *stride << " and dilation " << *dilation;
  if (expected < 0)
    return error << " leave no room for a window";
  return error << " give an output of " << llvm::to_string(expected)
               << ", but it is " << output;
}

static LogicalResult verifyConv(ConvOpInterface op) {
  std::array<Type, 3> types = getTensorTypes(op);
  FailureOr<Notation> notation = verifyNotation(op, op.getLayout(), types);
  if (failed(notation) || failed(verifyConvLetters(op, *notation)) ||
      failed(verifyExtents(op, *notation, types, op.getImageLetters())) ||
      failed(verifyConvClauses(op)))
    return failure();
  ConvGeometry geometry = op.getGeometry();
  for (unsigned axis : llvm::seq(op.getImageLetters().size()))
    if (failed(verifyConvAxis(op, geometry, axis)))
      return failure();
  return verifyProduct(op);
}

LogicalResult ForwardConvOp::verifyRegions() { return verifyConv(*this); }
LogicalResult ConvBwdDataOp::verifyRegions() { return verifyConv(*this); }
LogicalResult ConvBwdWeightOp::verifyRegions() { return verifyConv(*this); }

//===- ProductOps.cpp - GEMM and the convolutions -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Verification.h"
#include "Windows.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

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
    if (!type.isTF32() && (!type.isFloat() || !isSupportedElementType(type) ||
                           isStorageOnly(type)))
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
  if (!getShapeOrEmpty(types[0]).empty())
    return op.emitOpError("first zero point must be a scalar, but is ")
           << types[0];
  if (getShapeOrEmpty(types[1]).empty())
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

/// Whether the rows of the groups follow each other, as in "mk,gnk->mn".
static bool isStacked(GemmOp op, const Notation &notation) {
  return op.getGroupLetters() && !notation.getTerm(2).contains('g');
}

static LogicalResult verifyGroups(GemmOp op, const Notation &notation) {
  StringRef named = *op.getGroupLetters();
  auto getTermsWith = [&](char letter) {
    return llvm::filter_to_vector(llvm::seq(3u), [&](unsigned position) {
      return notation.getTerm(position).contains(letter);
    });
  };
  if (named.empty() || getDistinctLetters(named) != named)
    return op.emitOpError("'groups' must name letters, each once, but has '")
           << named << "'";
  for (char letter : named) {
    auto isAlike = [&](char other) {
      return other != 'g' && getTermsWith(other) == getTermsWith(letter);
    };
    if (letter == 'g' || getTermsWith(letter).size() != 2 ||
        llvm::count_if(op.getLayout(), isAlike) != 2)
      return op.emitOpError(
                 "'groups' must name the only m, n or k letter of \"")
             << op.getLayout() << "\", but names '" << Twine(letter) << "'";
  }
  SmallVector<unsigned> grouped = getTermsWith('g');
  bool fitsStack = grouped.size() == 1 && named.size() == 1 &&
                   !llvm::is_contained(getTermsWith(named[0]), grouped[0]);
  if (grouped.empty() ||
      (isStacked(op, notation) ? !fitsStack : grouped.size() < 2))
    return op.emitOpError(
               "with 'groups', 'g' must be in the result and an operand, "
               "or else in the one operand that lacks the one named letter, "
               "but the layout is \"")
           << op.getLayout() << "\"";

  Value sizes = op.getGroupSizes();
  SmallVector<int64_t> shape = {getExtent(op, grouped[0], 'g')};
  if (named.size() > 1 || getShapeOrEmpty(sizes.getType()).size() == 2)
    shape.push_back(named.size());
  if (failed(verifyCompatibleShape(getShapeOrEmpty(sizes.getType()), shape)))
    return op.emitOpError("'groups' must have a size per group and letter, as ")
           << RankedTensorType::get(shape, Builder(op).getI32Type())
           << " has, but has " << sizes.getType();
  return success();
}

LogicalResult GemmOp::verifyRegions() {
  if (!getGroupLetters() != !getGroupSizes())
    return emitOpError("'groups' needs both letters and sizes");
  std::array<Type, 3> types = getTensorTypes(*this);
  FailureOr<Notation> notation = verifyNotation(*this, getLayout(), types);
  if (failed(notation))
    return failure();
  for (char letter : getLayout())
    if (llvm::isAlpha(letter) && getLayout().count(letter) < 2 &&
        (letter != 'g' || !isStacked(*this, *notation)))
      return emitOpError("each letter must be in at least two terms, but '")
             << Twine(letter) << "' is in one of \"" << getLayout() << "\"";
  if (failed(verifyExtents(*this, *notation, types)) ||
      (getGroupLetters() && failed(verifyGroups(*this, *notation))))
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
  return fillDefaults(getClauses(), getImageLetters().size(),
                      getOperation()->getContext());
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

  if (failed(verifyResultExtent(op, geometry, axis, getLetter(op.getRoles()[2]),
                                op.getRoles()[2] == ConvRole::Output,
                                extents[2])))
    return failure();
  return verifyWindowCount(op, geometry, axis, getLetter(ConvRole::Input),
                           "filter", extents[op.getPosition(ConvRole::Input)],
                           extents[op.getPosition(ConvRole::Filter)],
                           extents[op.getPosition(ConvRole::Output)]);
}

static LogicalResult verifyConv(ConvOpInterface op) {
  std::array<Type, 3> types = getTensorTypes(op);
  FailureOr<Notation> notation = verifyNotation(op, op.getLayout(), types);
  if (failed(notation) || failed(verifyConvLetters(op, *notation)) ||
      failed(verifyExtents(op, *notation, types, op.getImageLetters())) ||
      failed(verifyClauses(op, op.getClauses(), op.getImageLetters().size())))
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

//===- Shapes.cpp - Shapes of tiles, and open sizes -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

std::optional<Extent> Extent::get(Attribute step) {
  if (auto number = dyn_cast<IntegerAttr>(step);
      number && number.getValue().isStrictlyPositive() &&
      number.getValue().ule(INT32_MAX))
    return Extent(number.getValue().getZExtValue());
  if (auto name = dyn_cast<StringAttr>(step);
      name && name.size() == 1 && kSizeLetters.contains(name.strref()))
    return open(name.strref().front());
  return std::nullopt;
}

static StringRef getLetters(RankedTensorType type) {
  auto letters = dyn_cast_if_present<StringAttr>(type.getEncoding());
  return letters ? letters.strref() : "";
}

bool tile::isTile(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getRank() != 2)
    return false;
  Type element = tensor.getElementType();
  StringRef letters = getLetters(tensor);
  return isSupportedElementType(element) && !isStorageOnly(element) &&
         !element.isUnsignedInteger() &&
         letters.empty() == !tensor.getEncoding() &&
         letters.size() == tensor.getNumDynamicDims() &&
         letters.find_first_not_of(kSizeLetters) == StringRef::npos &&
         llvm::all_of(tensor.getShape(), [](int64_t extent) {
           return ShapedType::isDynamic(extent) ||
                  (extent >= 1 && extent <= kMaxExtent);
         });
}

Shape tile::getShape(Type tile) {
  auto type = cast<RankedTensorType>(tile);
  StringRef letters = getLetters(type);
  return {
      type.isDynamicDim(0) ? Extent::open(letters.front()) : type.getDimSize(0),
      type.isDynamicDim(1) ? Extent::open(letters.back()) : type.getDimSize(1)};
}

RankedTensorType tile::getTileType(Shape shape, Type elementType) {
  std::string letters;
  for (Extent extent : shape)
    if (extent.letter)
      letters += extent.letter;
  return RankedTensorType::get(
      {shape[0].number, shape[1].number}, elementType,
      letters.empty() ? nullptr
                      : StringAttr::get(elementType.getContext(), letters));
}

/// Visits the values that `body` and its regions define, but for its arguments.
static void forEachValue(Block &body, function_ref<void(Value)> visit) {
  body.walk([&](Operation *op) {
    llvm::for_each(op->getResults(), visit);
    for (Region &region : op->getRegions())
      llvm::for_each(region.getArguments(), visit);
  });
}

std::string tile::getOpenSizes(ArrayAttr steps, Block &body) {
  std::string used;
  for (Attribute step : steps)
    used += Extent::get(step)->letter;
  forEachValue(body, [&](Value value) {
    if (auto size = value.getDefiningOp<SizeOp>())
      used += size.getLetter();
    else if (auto type = dyn_cast<RankedTensorType>(value.getType()))
      used += getLetters(type);
  });
  std::string letters(kSizeLetters);
  llvm::erase_if(letters, [&](char c) { return !StringRef(used).contains(c); });
  return letters;
}

/// The open size by which `index` steps, or 0.
static char getStepLetter(Value index, ArrayAttr steps, Block &body) {
  if (scf::ForOp loop = scf::getForInductionVarOwner(index)) {
    auto size = loop.getStep().getDefiningOp<SizeOp>();
    return size ? size.getLetter().front() : 0;
  }
  auto argument = dyn_cast<BlockArgument>(index);
  return argument && argument.getOwner() == &body &&
                 argument.getArgNumber() < steps.size()
             ? Extent::get(steps[argument.getArgNumber()])->letter
             : 0;
}

std::array<int64_t, 3> tile::getGroupSizes(ArrayAttr steps, Block &body) {
  std::array<int64_t, 3> groups = {};
  body.walk([&](Operation *op) {
    if (!isa<arith::FloorDivSIOp, arith::DivSIOp, arith::DivUIOp>(op) ||
        llvm::none_of(op->getUsers(), llvm::IsaPred<LoadOp, GatherOp>))
      return;
    std::optional<int64_t> group = getConstantIntValue(op->getOperand(1));
    if (char letter = getStepLetter(op->getOperand(0), steps, body);
        letter && group > 1) {
      int64_t &known = groups[kSizeLetters.find(letter)];
      known = std::gcd(known, *group);
    }
  });
  return groups;
}

ArrayAttr tile::setOpenSizes(ArrayAttr steps, Block &body,
                             ArrayRef<int> sizes) {
  auto resolve = [&](Extent extent) -> int64_t {
    return extent.letter ? sizes[kSizeLetters.find(extent.letter)]
                         : extent.number;
  };
  forEachValue(body, [&](Value value) {
    if (!isTile(value.getType()))
      return;
    auto [rows, columns] = getShape(value.getType());
    value.setType(getTileType({resolve(rows), resolve(columns)},
                              getElementTypeOrSelf(value)));
  });
  body.walk([&](SizeOp op) {
    IRRewriter(op).replaceOpWithNewOp<arith::ConstantIndexOp>(
        op, resolve(*Extent::get(op.getLetterAttr())));
  });
  return Builder(steps.getContext())
      .getI64ArrayAttr(llvm::map_to_vector(
          steps, [&](Attribute step) { return resolve(*Extent::get(step)); }));
}

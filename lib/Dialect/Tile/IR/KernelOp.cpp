//===- KernelOp.cpp - ck_tile.kernel --------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

SmallVector<OpFoldResult> KernelOp::getMixedExtents() {
  return getMixedValues(getStaticExtents(), getExtents(), getContext());
}

Block::BlockArgListType KernelOp::getIndices() {
  return getBody()->getArguments().take_front(getSteps().size());
}

Block::BlockArgListType KernelOp::getInputArguments() {
  return getBody()->getArguments().slice(getSteps().size(), getInputs().size());
}

Block::BlockArgListType KernelOp::getOutputArguments() {
  return getBody()->getArguments().take_back(getOutputs().size());
}

static Type getOutputArgumentType(Type output) {
  auto tensor = cast<RankedTensorType>(output);
  return MemRefType::get(tensor.getShape(), tensor.getElementType());
}

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

/// Parses `(%inside = %outside : type, ...)`, and resolves the operands.
static ParseResult
parseBindings(OpAsmParser &parser, OperationState &state,
              SmallVectorImpl<OpAsmParser::Argument> &arguments) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, [&] {
    OpAsmParser::Argument &argument = arguments.emplace_back();
    OpAsmParser::UnresolvedOperand operand;
    return failure(
        parser.parseArgument(argument) || parser.parseEqual() ||
        parser.parseOperand(operand) || parser.parseColonType(argument.type) ||
        parser.resolveOperand(operand, argument.type, state.operands));
  });
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &state) {
  constexpr auto kParen = AsmParser::Delimiter::Paren;
  Builder &b = parser.getBuilder();
  auto &properties = state.getOrAddProperties<Properties>();
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<OpAsmParser::UnresolvedOperand> extents;
  SmallVector<Attribute> steps;
  if (parser.parseArgumentList(arguments, kParen) ||
      parser.parseKeyword("in") ||
      parseDynamicIndexList(parser, extents, properties.static_extents,
                            /*valueTypes=*/nullptr, kParen) ||
      parser.resolveOperands(extents, b.getIndexType(), state.operands) ||
      parser.parseKeyword("step") ||
      parser.parseCommaSeparatedList(
          kParen, [&] { return parser.parseAttribute(steps.emplace_back()); }))
    return failure();
  properties.steps = b.getArrayAttr(steps);
  for (OpAsmParser::Argument &index : arguments)
    index.type = b.getIndexType();

  size_t firstInput = arguments.size();
  if (succeeded(parser.parseOptionalKeyword("ins")) &&
      parseBindings(parser, state, arguments))
    return failure();
  size_t firstOutput = arguments.size();
  if (parser.parseKeyword("outs") || parseBindings(parser, state, arguments))
    return failure();
  for (OpAsmParser::Argument &output : drop_begin(arguments, firstOutput)) {
    auto tensor = dyn_cast<RankedTensorType>(output.type);
    if (!tensor || !MemRefType::isValidElementType(tensor.getElementType()))
      return parser.emitError(output.ssaName.location,
                              "an output must be a tensor of numbers, but is ")
             << output.type;
    state.addTypes(std::exchange(output.type, getOutputArgumentType(tensor)));
  }
  properties.operandSegmentSizes = {int32_t(extents.size()),
                                    int32_t(firstOutput - firstInput),
                                    int32_t(state.types.size())};
  SMLoc location = parser.getCurrentLocation();
  return failure(
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      failed(verifyInherentAttrs(state.name, state.attributes,
                                 [&] { return parser.emitError(location); })) ||
      parser.parseRegion(*state.addRegion(), arguments));
}

void KernelOp::print(OpAsmPrinter &printer) {
  auto printBindings = [&](StringRef keyword, ValueRange arguments,
                           ValueRange operands) {
    printer << ' ' << keyword << '(';
    llvm::interleaveComma(
        llvm::zip_equal(arguments, operands), printer, [&](auto pair) {
          auto [argument, operand] = pair;
          printer << argument << " = " << operand << " : " << operand.getType();
        });
    printer << ')';
  };
  printer << " (" << ValueRange(getIndices()) << ") in ";
  printDynamicIndexList(printer, *this, getExtents(), getStaticExtents(),
                        /*valueTypes=*/TypeRange(),
                        AsmParser::Delimiter::Paren);
  printer << " step (";
  llvm::interleaveComma(getSteps(), printer, [&](Attribute step) {
    printer.printAttributeWithoutType(step);
  });
  printer << ')';
  if (!getInputs().empty())
    printBindings("ins", getInputArguments(), getInputs());
  printBindings("outs", getOutputArguments(), getOutputs());
  printer.printOptionalAttrDictWithKeyword(
      (*this)->getAttrs(), {getOperandSegmentSizeAttr(), getStepsAttrName(),
                            getStaticExtentsAttrName()});
  printer << ' ';
  printer.printRegion(getBodyRegion(), /*printEntryBlockArgs=*/false);
}

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

LogicalResult KernelOp::verify() {
  if (failed(verifyListOfOperandsOrIntegers(*this, "extent", getSteps().size(),
                                            getStaticExtents(), getExtents())))
    return failure();
  for (int64_t extent : getStaticExtents())
    if (ShapedType::isStatic(extent) && (extent < 0 || extent > INT32_MAX))
      return emitOpError("needs grid extents from 0 to ")
             << INT32_MAX << ", but has " << extent;
  for (Attribute step : getSteps())
    if (!Extent::get(step))
      return emitOpError("needs steps from 1 to ")
             << INT32_MAX << R"(, or "m", "n" or "k", but has )" << step;
  if (getOutputs().empty())
    return emitOpError("needs an output");
  SmallVector<Type> expected(getSteps().size(), IndexType::get(getContext()));
  llvm::append_range(expected, getInputs().getTypes());
  llvm::append_range(expected, llvm::map_range(getOutputs().getTypes(),
                                               getOutputArgumentType));
  if (getBody()->getArgumentTypes() != TypeRange(expected))
    return emitOpError("body must take (")
           << expected << "), but takes (" << getBody()->getArgumentTypes()
           << ")";
  return success();
}

bool tile::isElementwise(Operation *op) {
  return llvm::is_contained({"arith", "math"},
                            op->getName().getDialectNamespace());
}

/// Checks an op that is not of this dialect.
static LogicalResult verifyUpstreamOp(Operation *op, Block &body) {
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    std::optional<int64_t> axis = dim.getConstantIndex();
    if (!llvm::is_contained(body.getArguments(), dim.getSource()) || !axis ||
        *axis < 0 || *axis >= dim.getSource().getType().getRank())
      return op->emitOpError("needs one of the kernel's inputs, and one of its "
                             "axes as a constant");
    return success();
  }
  if (!isElementwise(op) && !isa<scf::ForOp, scf::IfOp, scf::YieldOp>(op))
    return op->emitOpError(
        "cannot be in a kernel, which holds ck_tile, arith and math ops, "
        "'scf.for', 'scf.if' and 'tensor.dim'");
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (!loop.getStep().getType().isIndex() || loop.getUnsignedCmp())
      return op->emitOpError("must count with a signed index in a kernel");
    if (getConstantIntValue(loop.getStep()).value_or(1) < 1)
      return op->emitOpError("needs a step of at least 1");
  }
  std::optional<Shape> shape;
  for (Value value :
       llvm::concat<Value>(SmallVector<Value>(op->getOperands()),
                           SmallVector<Value>(op->getResults()))) {
    Type type = value.getType();
    if (type.isIntOrIndexOrFloat())
      continue;
    if (!isTile(type) || llvm::is_contained(body.getArguments(), value))
      return op->emitOpError("takes scalars and tiles in a kernel, but has ")
             << (isTile(type) ? "an input that is not loaded, of " : "")
             << type;
    if (isElementwise(op) && shape && *shape != getShape(type))
      return op->emitOpError("needs tiles of one shape, but makes (")
             << op->getResultTypes() << ") of (" << op->getOperandTypes()
             << ")";
    shape = getShape(type);
  }
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && shape && !isa<SplatElementsAttr>(constant.getValue()))
    return op->emitOpError("must have one value for all of a tile; pass other "
                           "constants to the kernel as inputs");
  return success();
}

LogicalResult tile::verifyKernelBody(Block &body) {
  auto verify = [&](Operation *op) -> LogicalResult {
    for (Type type : op->getResultTypes())
      if (auto tile = dyn_cast<RankedTensorType>(type);
          tile && tile.hasStaticShape() && isTile(tile) &&
          tile.getNumElements() > kMaxElements)
        return op->emitOpError("may make a tile of at most ")
               << kMaxElements << " elements, but makes " << tile;
    if (isa<KernelOp>(op) || !isa_and_present<TileDialect>(op->getDialect()))
      return verifyUpstreamOp(op, body);
    auto access = dyn_cast<AccessOpInterface>(op);
    for (OpOperand &operand : op->getOpOperands()) {
      bool isMemory =
          access && operand.getOperandNumber() == isa<StoreOp, ScatterOp>(op);
      bool isArgument = isa<ShapedType>(operand.get().getType()) &&
                        llvm::is_contained(body.getArguments(), operand.get());
      if (isMemory != isArgument)
        return op->emitOpError("operand ")
               << operand.getOperandNumber()
               << (isMemory ? " must be one of the kernel's tensors, not a tile"
                            : " must be a tile, but is an input that is not "
                              "loaded");
    }
    return success();
  };
  return failure(body.walk<WalkOrder::PreOrder>(
                         [&](Operation *op) { return WalkResult(verify(op)); })
                     .wasInterrupted());
}

LogicalResult KernelOp::verifyRegions() {
  if (failed(verifyKernelBody(*getBody())))
    return failure();
  ScheduleAttr schedule = getScheduleAttr();
  if (!schedule)
    return success();
  if (schedule.getSplitK().value_or(1) != 1 || schedule.getAtomics() ||
      schedule.getGrid() == GridKind::StreamK)
    return emitOpError("cannot have a schedule that splits sums; give the grid "
                       "an axis for that, and store atomically");
  if (llvm::product_of(schedule.getCluster()) != 1)
    return emitOpError("cannot have a schedule with a cluster");
  std::string open = getOpenSizes(getSteps(), *getBody());
  for (auto [letter, size, group] :
       llvm::zip(kSizeLetters, schedule.getTile(),
                 getGroupSizes(getSteps(), *getBody()))) {
    if (group % size != 0)
      return emitOpError("loads by groups of ")
             << group << ", so its size '" << Twine(letter)
             << "' must divide that, but the schedule has " << size;
    if (size != 1 && !StringRef(open).contains(letter))
      return emitOpError("has no open size '")
             << Twine(letter)
             << "', so its schedule's tile needs 1 there, but has " << size;
  }
  return success();
}

//===- CKToContraction.cpp - Ops to contractions --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Passes.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "ScalarCode.h"
#include "Storages.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTCKTOCONTRACTIONPASS
#include "CK/Conversion/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;
using tile::AxisKind;

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

namespace {
/// Converts one op that becomes a kernel.
class KernelConverter {
public:
  KernelConverter(ImplicitLocOpBuilder &b, Storages &storages)
      : b(b), storages(storages), letters(b), contraction(letters.contraction) {
  }

  LogicalResult convert(MapOp op);
  LogicalResult convert(ProductOpInterface op);

private:
  LogicalResult bind(ValueRange operands, ArrayRef<std::string> terms);
  LogicalResult bindResult(Value result, StringRef term);
  LogicalResult addZeroPoints(ProductOpInterface op);
  /// Adds the tensors among `inputs`, and the output.
  LogicalResult addEpilogue(ValueRange inputs, ArrayRef<std::string> terms,
                            Value result, StringRef resultTerm);

  ImplicitLocOpBuilder &b;
  Storages &storages;
  Letters letters;
  tile::Contraction &contraction;
};
} // namespace

LogicalResult KernelConverter::bind(ValueRange operands,
                                    ArrayRef<std::string> terms) {
  for (auto [operand, term] : llvm::zip_equal(operands, terms))
    if (isTensor(operand) &&
        failed(letters.bind(term, storages.get(operand).extents)))
      return failure();
  return success();
}

LogicalResult KernelConverter::bindResult(Value result, StringRef term) {
  for (auto [letter, extent] :
       llvm::zip_equal(term, cast<ShapedType>(result.getType()).getShape()))
    if (ShapedType::isStatic(extent) &&
        failed(letters.bind(letter, extent, "in the result")))
      return failure();
  return success();
}

LogicalResult KernelConverter::addEpilogue(ValueRange inputs,
                                           ArrayRef<std::string> terms,
                                           Value result, StringRef resultTerm) {
  for (auto [input, term] : llvm::zip_equal(inputs, terms))
    if (isTensor(input))
      contraction.inputs.push_back(
          letters.getAccess(storages.get(input), term));
  FailureOr<Storage> output =
      storages.addComputed(result, letters.getExtents(resultTerm));
  if (failed(output))
    return failure();
  contraction.output = letters.getAccess(*output, resultTerm);
  return success();
}

/// The body's arguments for `inputs`: tensors take the next of `elements`, and
/// scalars are used as they are.
static void appendArguments(ImplicitLocOpBuilder &b, ValueRange inputs,
                            ValueRange elements,
                            SmallVector<Value> &arguments) {
  for (Value input : inputs) {
    if (isTensor(input)) {
      input = elements.front();
      elements = elements.drop_front();
    } else if (Type type = getSignlessType(input.getType());
               type != input.getType()) {
      input = UnrealizedConversionCastOp::create(b, type, input).getResult(0);
    }
    arguments.push_back(input);
  }
}

LogicalResult KernelConverter::convert(MapOp op) {
  Notation notation = op.getNotation();
  if (failed(bind(op.getInputs(), notation.operands)) ||
      failed(bindResult(op, notation.result)))
    return failure();
  for (char letter : notation.result)
    letters.addAxis(letter, AxisKind::M);
  if (failed(
          addEpilogue(op.getInputs(), notation.operands, op, notation.result)))
    return failure();
  contraction.create(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    SmallVector<Value> arguments;
    appendArguments(b, op.getInputs(), elements, arguments);
    return tile::inlineBody(b, *op.getBody(), arguments);
  });
  return success();
}

LogicalResult KernelConverter::addZeroPoints(ProductOpInterface op) {
  std::string channels = op.getChannelLetters();
  for (Value zeroPoint : op.getZeroPoints()) {
    if (!isTensor(zeroPoint)) {
      contraction.zeroPoints.push_back({zeroPoint, {}});
      continue;
    }
    Storage storage = storages.get(zeroPoint);
    SmallVector<Int> extents = letters.getExtents(channels);
    if (storage.extents.size() != channels.size()) {
      // One flat axis: view it as an axis per letter.
      SmallVector<Int> strides(extents.size());
      Int count = 1, step = storage.strides ? storage.strides->front() : 1;
      for (size_t axis : llvm::reverse(llvm::seq(extents.size()))) {
        strides[axis] = count * step;
        count = count * extents[axis];
      }
      if (failed(addCheck(b, isEqual(count, storage.extents[0]),
                          "{} channels need as many zero points, but have {}",
                          {count, storage.extents[0]})))
        return failure();
      storage = {storage.buffer, extents, strides};
    }
    for (auto [extent, given] : llvm::zip_equal(extents, storage.extents))
      if (failed(addCheck(b, isEqual(extent, given),
                          "{} channels need as many zero points, but have {}",
                          {extent, given})))
        return failure();
    contraction.zeroPoints.push_back(letters.getAccess(storage, channels));
  }
  return success();
}

static void addGemmAxes(const Notation &notation, Letters &letters) {
  for (char letter : notation.result)
    letters.addAxis(letter, !notation.getTerm(1).contains(letter) ? AxisKind::M
                            : notation.getTerm(0).contains(letter)
                                ? AxisKind::Batch
                                : AxisKind::N);
  for (char letter : notation.operands[0])
    if (!notation.getTerm(2).contains(letter))
      letters.addAxis(letter, AxisKind::K);
}

LogicalResult KernelConverter::convert(ProductOpInterface op) {
  auto conv = dyn_cast<ConvOpInterface>(*op);
  Notation notation = conv ? getDistinctNotation(conv) : op.getNotation();
  SmallVector<std::string> terms;
  if (std::optional<StringRef> layout = op.getEpilogueLayout()) {
    Notation epilogue = *Notation::parse(*layout);
    for (StringRef term : llvm::drop_begin(epilogue.operands))
      terms.push_back(renameLetters(term, epilogue.result, notation.result));
  }

  ValueRange factors = op->getOperands().take_front(2);
  if (failed(bind(factors, notation.operands)) ||
      failed(bindResult(op.getResult(), notation.result)) ||
      failed(bind(op.getEpilogueInputs(), terms)))
    return failure();
  if (!conv)
    addGemmAxes(notation, letters);
  else if (failed(addConvolutionAxes(conv, letters)))
    return failure();

  for (auto [position, factor] : llvm::enumerate(factors)) {
    contraction.factors.push_back(
        letters.getAccess(storages.get(factor), notation.operands[position]));
    contraction.computeTypes.push_back(op.getComputeType(position));
  }
  contraction.sumType = op.getSumType();
  contraction.schedule = op.getScheduleAttr();
  // A product stays one even where there is nothing to sum over.
  if (contraction.isDirect())
    contraction.addAxis(AxisKind::K, letters.getExpression(1));
  if (failed(addZeroPoints(op)) ||
      failed(addEpilogue(op.getEpilogueInputs(), terms, op.getResult(),
                         notation.result)))
    return failure();

  contraction.create(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    Region &epilogue = op.getEpilogue();
    Type type = epilogue.empty() ? op.getResult().getType().getElementType()
                                 : epilogue.getArgument(0).getType();
    SmallVector<Value> arguments = {
        convertElement(b, elements[0], contraction.sumType, type)};
    if (epilogue.empty())
      return arguments[0];
    appendArguments(b, op.getEpilogueInputs(), elements.drop_front(),
                    arguments);
    return tile::inlineBody(b, epilogue.front(), arguments);
  });
  return success();
}

/// Checks that nothing reads an argument after a result may have replaced it.
static LogicalResult verifyAliases(func::FuncOp function) {
  for (auto writer : function.getOps<tile::ContractionOp>()) {
    auto result = writer.getOutput().getDefiningOp<plan::ResultOp>();
    auto alias = result ? function.getResultAttrOfType<IntegerAttr>(
                              result.getIndex(), CKDialect::kAliasAttrName)
                        : nullptr;
    if (!alias)
      continue;
    for (Operation *op = writer; op; op = op->getNextNode()) {
      auto reader = dyn_cast<tile::ContractionOp>(op);
      if (!reader)
        continue;
      tile::Contraction contraction(reader);
      auto isUnsafe = [&](const tile::Access *access) {
        auto argument = access->source.getDefiningOp<plan::ArgumentOp>();
        if (!argument || alias.getValue() != argument.getIndex())
          return false;
        return reader != writer ||
               !llvm::is_contained(llvm::make_pointer_range(contraction.inputs),
                                   access) ||
               !std::ranges::equal(access->view, contraction.output.view, {},
                                   &tile::Coordinate::index,
                                   &tile::Coordinate::index);
      };
      if (llvm::any_of(contraction.getAccesses(), isUnsafe))
        return emitError(reader.getLoc(), "result ")
               << result.getIndex() << " may share the buffer of argument "
               << alias.getValue().getZExtValue()
               << ", which must then be read only at the element being written";
    }
  }
  return success();
}

static LogicalResult convertDim(tensor::DimOp op, Storages &storages,
                                ImplicitLocOpBuilder &b) {
  ArrayRef<Int> extents = storages.get(op.getSource()).extents;
  std::optional<int64_t> axis = op.getConstantIndex();
  if (!axis || uint64_t(*axis) >= extents.size())
    return op.emitOpError("needs a constant axis below ") << extents.size();
  op.replaceAllUsesWith(extents[*axis].getIndex(b));
  return success();
}

/// Whether `op` only describes the shape that a `tensor.reshape` takes.
static bool isShape(Operation *op) {
  return isa<arith::ConstantOp, tensor::FromElementsOp>(op) &&
         llvm::all_of(op->getUses(), [](OpOperand &use) {
           return isa<tensor::ReshapeOp>(use.getOwner()) &&
                  use.getOperandNumber() == 1;
         });
}

static LogicalResult convertFunction(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("a program must be a single block");
  Block &block = function.front();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
  if (failed(checkScalarCode(function)))
    return failure();
  auto ops = llvm::to_vector(llvm::make_pointer_range(block));

  auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &block);
  Storages storages(function, b);
  for (BlockArgument argument : block.getArguments())
    if (failed(storages.addArgument(argument)))
      return failure();

  SmallVector<Operation *> replaced;
  for (Operation *op : ops) {
    if (isScalarOp(op))
      continue;
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    LogicalResult result =
        TypeSwitch<Operation *, LogicalResult>(op)
            .Case([&](MapOp map) {
              return storages.addSignCast(map)
                         ? success()
                         : KernelConverter(b, storages).convert(map);
            })
            .Case([&](ProductOpInterface product) {
              return KernelConverter(b, storages).convert(product);
            })
            .Case([&](cf::AssertOp check) {
              // In a plan's message, "{}" stands for a value.
              return addCheck(
                  b, Int(b, check.getArg()),
                  llvm::join(llvm::split(check.getMsg(), "{}"), "{ }"), {});
            })
            .Case(
                [&](tensor::DimOp dim) { return convertDim(dim, storages, b); })
            .Case([&](func::ReturnOp end) { return storages.addReturn(end); })
            .Default([&](Operation *) {
              return success(isShape(op) || succeeded(storages.addView(op)));
            });
    if (failed(result))
      return failure();
    if (op != ops.back())
      replaced.push_back(op);
  }
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
  for (auto op : function.getOps<tile::ContractionOp>())
    sinkScalarCode(op.getBodyRegion());
  return verifyAliases(function);
}

namespace {
struct ConvertCKToContraction
    : ck::impl::ConvertCKToContractionPassBase<ConvertCKToContraction> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || !function.getOps<plan::TensorOp>().empty())
      return;
    RewritePatternSet patterns(&getContext());
    populateExpandElementwisePatterns(patterns);
    walkAndApplyPatterns(function, std::move(patterns));
    if (failed(convertFunction(function)))
      signalPassFailure();
  }
};
} // namespace

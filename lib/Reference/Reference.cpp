//===- Reference.cpp - What a program must compute ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Reference/Reference.h"

#include "Attention.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Runtime/Value.h"
#include "Indexing.h"
#include "Reduction.h"
#include "TileKernel.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/ScopedPrinter.h"

#include <map>

using namespace mlir;
using namespace mlir::ck;

std::optional<CKType> ck::getRuntimeType(Type type) {
  return ckrt::parseType(llvm::to_string(getElementTypeOrSelf(type)));
}

/// Gives each value of a function its `Tensor`.
class Reference::Impl {
public:
  LogicalResult build(func::FuncOp function, ArrayRef<CKValue> arguments);

  /// Holds the copy of the function that the tensors refer to.
  OwningOpRef<ModuleOp> module;
  SmallVector<const Tensor *> results;
  bool hasWgmma = false, mayHideTerms = false;

private:
  const Tensor &get(Value value) const { return *tensors.at(value); }
  int64_t getInteger(OpFoldResult value) const;

  void unroll(scf::ForOp loop);
  TensorOrError create(OpResult result);
  TensorOrError createMap(Operation *op, StringRef layout,
                          ArrayRef<const Tensor *> inputs, Block &body);
  TensorOrError createProduct(ProductOpInterface op);
  TensorOrError createReshape(Operation *op, ArrayRef<int64_t> shape);
  TensorOrError createScalar(OpResult result);

  DenseMap<Value, std::unique_ptr<Tensor>> tensors;
  DenseMap<Operation *, std::shared_ptr<Reduction>> reductions;
  DenseMap<Operation *, std::shared_ptr<Attention>> attentions;
  /// The products that fused epilogues read.
  std::vector<std::unique_ptr<Tensor>> unnamed;
};

int64_t Reference::Impl::getInteger(OpFoldResult value) const {
  if (auto literal = dyn_cast<Attribute>(value))
    return getConstant(literal).min;
  return get(cast<Value>(value)).getElement(0).min;
}

static TensorOrError createConstant(arith::ConstantOp op) {
  auto type = cast<RankedTensorType>(op.getType());
  if (auto dense = dyn_cast<DenseElementsAttr>(op.getValue())) {
    std::vector<Interval> elements;
    for (Attribute element : dense.getValues<Attribute>()) {
      elements.push_back(getConstant(element));
      if (dense.isSplat())
        break;
    }
    return createListedTensor(type.getShape(), std::move(elements));
  }

  auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
  std::optional<CKType> element = getRuntimeType(type);
  if (!resource || !element || type.getRank() > CKMaxRank ||
      resource.getData().size() !=
          type.getNumElements() * ckTypeGetSize(*element))
    return op.emitOpError("has no data that the CPU reference can read");
  return createStoredTensor(
      ckTensor(*element, type.getRank(), type.getShape().data(),
               const_cast<char *>(resource.getData().data())));
}

TensorOrError Reference::Impl::createMap(Operation *op, StringRef layout,
                                         ArrayRef<const Tensor *> inputs,
                                         Block &body) {
  Notation notation = *Notation::parse(layout);
  Extents extents(op);
  for (auto [term, input] : llvm::zip_equal(notation.operands, inputs))
    if (failed(extents.bind(term, input->shape)))
      return failure();
  // A letter that only the result has is static.
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  for (auto [letter, extent] : llvm::zip(notation.result, type.getShape()))
    if (ShapedType::isStatic(extent) &&
        failed(extents.bind({&letter, 1}, extent)))
      return failure();

  FailureOr<ScalarCode> code = ScalarCode::create(
      body, body.getArguments(), body.getTerminator()->getOperand(0),
      [&](Value value) { return get(value).getElement(0); });
  if (failed(code))
    return failure();
  return createMappedTensor(extents.getShape(notation.result), notation.result,
                            inputs, notation.operands, std::move(*code));
}

TensorOrError Reference::Impl::createProduct(ProductOpInterface op) {
  Region &epilogue = op.getEpilogue();
  TensorOrError product = createProductTensor(
      op,
      epilogue.empty() ? getElementTypeOrSelf(op.getResult())
                       : epilogue.getArgument(0).getType(),
      hasWgmma, [&](Value value) -> const Tensor & { return get(value); },
      [&](OpFoldResult value) { return getInteger(value); });
  if (failed(product) || epilogue.empty())
    return product;
  SmallVector<const Tensor *> inputs = {
      unnamed.emplace_back(std::move(*product)).get()};
  for (Value input : op.getEpilogueInputs())
    inputs.push_back(&get(input));
  return createMap(op, *op.getEpilogueLayout(), inputs, epilogue.front());
}

TensorOrError Reference::Impl::createReshape(Operation *op,
                                             ArrayRef<int64_t> shape) {
  const Tensor &source = get(op->getOperand(0));
  if (llvm::any_of(shape, [](int64_t extent) { return extent < 0; }) ||
      llvm::product_of(shape) != source.getNumElements())
    return op->emitOpError("is called with a shape that changes the number of "
                           "elements");
  return createReshapedTensor(shape, source);
}

TensorOrError Reference::Impl::createScalar(OpResult result) {
  if (isa<ShapedType>(result.getType()))
    return result.getOwner()->emitOpError(
        "has no CPU reference, so it cannot be verified");
  FailureOr<Rule> rule = getRule(result);
  if (failed(rule))
    return failure();
  std::array<Interval, 3> values;
  for (auto [value, operand] :
       llvm::zip(values, result.getOwner()->getOperands()))
    value = get(operand).getElement(0);
  return createListedTensor({},
                            {(*rule)({&values[0], &values[1], &values[2]})});
}

TensorOrError Reference::Impl::create(OpResult result) {
  auto getIntegers = [&](ArrayRef<OpFoldResult> values) {
    return llvm::map_to_vector(
        values, [&](OpFoldResult value) { return getInteger(value); });
  };
  auto getTensor = [&](Value value) -> const Tensor & { return get(value); };
  auto getScalar = [&](OpFoldResult value) { return getInteger(value); };
  Environment call = {getTensor, getScalar};
  return TypeSwitch<Operation *, TensorOrError>(result.getOwner())
      .Case<GatherOp, ScanOp, ScatterOp, tensor::ConcatOp,
            tensor::ExtractSliceOp, tensor::InsertSliceOp, tensor::PadOp>(
          [&](auto op) { return createTensor(op, call); })
      .Case<GroupOp, TopKOp>([&](auto op) {
        return createTensor(op, result.getResultNumber(), call);
      })
      .Case([&](tensor::SplatOp op) {
        return createListedTensor(
            getIntegers(getMixedValues(op.getType().getShape(),
                                       op.getDynamicSizes(), op.getContext())),
            {get(op.getInput()).getElement(0)});
      })
      .Case<AttentionOp, AttentionBwdOp>([&](Operation *op) -> TensorOrError {
        std::shared_ptr<Attention> &shared = attentions[op];
        if (!shared)
          shared = Attention::create(op, getTensor, getScalar);
        if (!shared)
          return failure();
        unsigned number = result.getResultNumber();
        return isa<AttentionOp>(op)
                   ? createAttentionTensor(shared, number)
                   : createAttentionGradient(shared, number, getTensor);
      })
      .Case([&](ReduceOp op) -> TensorOrError {
        std::shared_ptr<Reduction> &shared = reductions[op];
        if (!shared)
          shared = createReduction(op, getTensor, getScalar);
        if (!shared)
          return failure();
        return createReducedTensor(*shared, result.getResultNumber());
      })
      .Case([&](ProductOpInterface op) { return createProduct(op); })
      .Case([&](MapOp op) {
        auto inputs = llvm::map_to_vector(
            op.getInputs(), [&](Value input) { return &get(input); });
        return createMap(op, op.getLayout(), inputs, *op.getBody());
      })
      .Case([&](arith::ConstantOp op) {
        return isa<RankedTensorType>(op.getType()) ? createConstant(op)
                                                   : createScalar(result);
      })
      .Case([&](tensor::CastOp op) {
        return createReshape(op, get(op.getSource()).shape);
      })
      .Case([&](tensor::ExpandShapeOp op) {
        return createReshape(op, getIntegers(op.getMixedOutputShape()));
      })
      .Case([&](tensor::CollapseShapeOp op) {
        Shape shape;
        for (const ReassociationIndices &group : op.getReassociationIndices())
          shape.push_back(llvm::product_of(
              ArrayRef(get(op.getSrc()).shape).slice(group[0], group.size())));
        return createReshape(op, shape);
      })
      .Case([&](tensor::ReshapeOp op) {
        const Tensor &extents = get(op.getShape());
        unsigned width = getWidth(getElementTypeOrSelf(op.getShape()));
        Shape shape;
        for (int64_t axis : llvm::seq(extents.getNumElements()))
          shape.push_back(extents.getElement(axis)
                              .getRange(width, /*isSigned=*/true)
                              .first);
        return createReshape(op, shape);
      })
      .Case([&](tensor::FromElementsOp op) {
        std::vector<Interval> elements;
        for (Value element : op.getElements())
          elements.push_back(get(element).getElement(0));
        return createListedTensor(op.getType().getShape(), std::move(elements));
      })
      .Case([&](tensor::EmptyOp op) {
        return createListedTensor(getIntegers(op.getMixedSizes()),
                                  {Interval::unwritten()});
      })
      .Case([&](tensor::DimOp op) -> TensorOrError {
        const Shape &shape = get(op.getSource()).shape;
        uint64_t axis = getInteger(op.getIndex());
        if (axis >= shape.size())
          return op.emitOpError("is called with axis ") << int64_t(axis);
        return createListedTensor({}, {Interval::integer(shape[axis])});
      })
      .Default([&](Operation *) { return createScalar(result); });
}

/// Puts the iterations that this call has after `loop`, in its place.
void Reference::Impl::unroll(scf::ForOp loop) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop->getNextNode());
  SmallVector<Value> carried(loop.getInitArgs());
  for (int64_t i = getInteger(loop.getLowerBound());
       i < getInteger(loop.getUpperBound()); i += getInteger(loop.getStep())) {
    IRMapping mapping;
    mapping.map(loop.getRegionIterArgs(), carried);
    mapping.map(loop.getInductionVar(),
                createInteger(b, loop.getInductionVar().getType(), i));
    for (Operation &op : loop.getBody()->without_terminator())
      b.clone(op, mapping);
    for (auto [value, next] : llvm::zip_equal(carried, loop.getYieldedValues()))
      value = mapping.lookupOrDefault(next);
  }
  loop.replaceAllUsesWith(carried);
}

LogicalResult Reference::Impl::build(func::FuncOp function,
                                     ArrayRef<CKValue> arguments) {
  Block &body = function.front();
  for (auto [value, argument] : llvm::zip_equal(body.getArguments(), arguments))
    tensors[value] = createStoredTensor(argument);
  SmallVector<Block *> blocks = getHostBlocks(function);
  for (Block *block : llvm::reverse(blocks))
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*block)))
      if (op.use_empty() && &op != block->getTerminator())
        op.erase();

  for (Operation &op : body.without_terminator()) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      unroll(loop);
      continue;
    }
    if (auto kernel = dyn_cast<tile::KernelOp>(op)) {
      auto made = createKernelTensors(
          kernel, [&](Value value) -> const Tensor & { return get(value); },
          [&](OpFoldResult value) { return getInteger(value); });
      if (failed(made))
        return failure();
      for (auto [result, tensor] : llvm::zip(op.getResults(), *made))
        tensors[result] = std::move(tensor);
      continue;
    }
    for (OpResult result : op.getResults()) {
      TensorOrError tensor = create(result);
      if (failed(tensor))
        return failure();
      tensors[result] = std::move(*tensor);
    }
  }
  for (Value value : body.getTerminator()->getOperands())
    results.push_back(&get(value));
  // On random data, the bound reaches a sixteenth of a term at about 3,000.
  constexpr int64_t kLongSum = 2048;
  for (const std::unique_ptr<Tensor> &tensor :
       llvm::concat<std::unique_ptr<Tensor>>(llvm::make_second_range(tensors),
                                             unnamed))
    mayHideTerms |= tensor->getSumLength() > kLongSum || tensor->hasShortSums();
  return success();
}

/// The bodies of tile kernels are kept from the pass, so that they are run as
/// they were written.
static LogicalResult expandOutsideKernels(func::FuncOp function) {
  std::map<Operation *, Region> bodies;
  for (auto kernel : getHostOps<tile::KernelOp>(function))
    bodies[kernel].takeBody(kernel.getBodyRegion());
  PassManager passes(function.getContext(), function.getOperationName());
  passes.enableVerifier(false);
  passes.addPass(createExpandElementwisePass());
  LogicalResult result = passes.run(function);
  for (auto kernel : getHostOps<tile::KernelOp>(function))
    kernel.getBodyRegion().takeBody(bodies[kernel]);
  return result;
}

FailureOr<Reference> Reference::create(Operation *function, ValueRange values,
                                       ArrayRef<CKValue> arguments,
                                       StringRef target) {
  if (!function->getRegion(0).hasOneBlock())
    return function->emitOpError("must have one block to be verified");

  // A copy of the function returns `values`.
  Reference reference;
  Impl &impl = *(reference.impl = std::make_shared<Impl>());
  impl.module = ModuleOp::create(function->getLoc());
  impl.hasWgmma = target == "sm_90a";
  IRMapping mapping;
  auto copy = cast<func::FuncOp>(function->clone(mapping));
  impl.module->push_back(copy);
  copy.front().getTerminator()->setOperands(llvm::map_to_vector(
      values, [&](Value value) { return mapping.lookup(value); }));
  copy.removeResAttrsAttr();
  copy.setType(FunctionType::get(copy.getContext(), copy.getArgumentTypes(),
                                 values.getTypes()));

  if (failed(expandOutsideKernels(copy)) || failed(impl.build(copy, arguments)))
    return failure();
  return reference;
}

ArrayRef<int64_t> Reference::getShape(unsigned index) const {
  return impl->results[index]->shape;
}

bool Reference::mayHideTerms() const { return impl->mayHideTerms; }

std::vector<Interval> Reference::evaluate(unsigned index,
                                          ArrayRef<int64_t> positions) const {
  std::vector<Interval> results(positions.size());
  Batch batch(positions);
  impl->results[index]->evaluate(batch, results);
  return results;
}

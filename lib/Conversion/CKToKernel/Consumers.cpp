//===- Consumers.cpp - The results of a product's kernel ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "KernelConverter.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"

using namespace mlir;
using namespace mlir::ck;
using kernel::Elements;

/// Turns the bits of an f32 into an i32 of the same order, and back.
static Int flipNegative(Int bits, Type i32) {
  return select(isLess(bits, 0), bits ^ INT32_MAX, bits, i32);
}

static Value getRank(ImplicitLocOpBuilder &b, Value real) {
  Type i32 = b.getI32Type();
  Int isNaN(b, arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, real, real));
  return select(
             isNaN, INT32_MAX,
             flipNegative(Int(b, arith::BitcastOp::create(b, i32, real)), i32))
      .get(b, i32);
}

/// Copies the code of `body` that can be computed from what `mapping` has.
static void inlineKnown(OpBuilder &b, Block &body, IRMapping &mapping) {
  for (Operation &op : body.without_terminator())
    if (!isa<FoldOp>(op) && llvm::all_of(op.getOperands(), [&](Value operand) {
          return operand.getParentBlock() != &body || mapping.contains(operand);
        }))
      b.clone(op, mapping);
}

static FoldOp getOnlyFold(Operation *reduce) {
  return *reduce->getRegion(0).getOps<FoldOp>().begin();
}

/// Emits a kernel of one element.
static void createScalarKernel(ImplicitLocOpBuilder &b, ValueRange inputs,
                               Value output, kernel::ElementBuilder buildBody) {
  kernel::KernelSpec spec(b.getContext());
  for (Value input : inputs)
    spec.inputs.push_back({input, {}});
  spec.outputs.push_back({output, {}});
  spec.create(b, buildBody);
}

LogicalResult KernelConverter::finish(
    Operation *product, StringRef term,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange &)> buildResult) {
  SmallVector<kernel::Consumer, 0> consumers = fused.getConsumers(term);
  // The tensors that the kernel computes, with their terms.
  llvm::SmallMapVector<Value, std::string, 4> members;
  members[product->getResult(0)] = term;
  SmallVector<const kernel::Consumer *> reductions;
  for (const kernel::Consumer &consumer : consumers) {
    for (auto [input, own] :
         llvm::zip_equal(consumer.inputs, consumer.terms.operands)) {
      if (members.contains(input))
        continue;
      if (failed(bind(input, own)))
        return failure();
      addAccesses(spec.inputs, input, own);
    }
    if (isa<ReduceOp>(consumer.op))
      reductions.push_back(&consumer);
    for (auto [result, own] :
         llvm::zip(consumer.getTensors(), consumer.terms.results)) {
      members[result] = own;
      if (failed(letters.bindResult(result, own)))
        return failure();
    }
  }
  for (auto &[tensor, own] : members)
    if (Value stored = fused.getStored(tensor);
        stored && failed(addOutput(stored, own)))
      return failure();

  Type i32 = b.getI32Type();

  for ([[maybe_unused]] auto *reduction : reductions) {
    Value rank = plan::AllocOp::create(b, plan::BufferType::get(i32),
                                       Int(1).getIndex(b));
    createScalarKernel(b, {}, rank, [](ImplicitLocOpBuilder &b, ValueRange) {
      return Elements{getRank(b, createFloat(b, b.getF32Type(), -INFINITY))};
    });
    spec.maxima.push_back({rank, {}});
  }

  auto buildBody = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    DenseMap<Value, Value> computed = {
        {product->getResult(0), buildResult(b, elements)}};
    Elements results, ranks;
    for (const kernel::Consumer &consumer : consumers) {
      Block &body = consumer.op->getRegion(0).front();
      IRMapping mapping;
      for (auto [input, argument] :
           llvm::zip_equal(consumer.inputs, body.getArguments()))
        mapping.map(argument, members.contains(input)
                                  ? computed[input]
                                  : takeArguments(b, input, elements).front());
      inlineKnown(b, body, mapping);
      if (isa<ReduceOp>(consumer.op))
        ranks.push_back(getRank(
            b,
            mapping.lookupOrDefault(getOnlyFold(consumer.op)->getOperand(0))));
      for (auto [result, element] : llvm::zip(
               consumer.getTensors(), body.getTerminator()->getOperands()))
        computed[result] = mapping.lookupOrDefault(element);
    }
    for (Value tensor : llvm::make_first_range(members))
      if (fused.getStored(tensor))
        results.push_back(computed[tensor]);
    results.append(ranks);
    return results;
  };
  auto createKernel = [&] { spec.create(b, buildBody); };
  if (auto convolution = dyn_cast<ConvOpInterface>(product); !convolution)
    createKernel();
  else if (failed(storeConvolution(convolution, term, createKernel)))
    return failure();

  for (auto [reduction, rank] : llvm::zip_equal(reductions, spec.maxima)) {
    FailureOr<Storage> result = storages.addComputed(
        fused.getStored(reduction->op->getResults().back()), {});
    if (failed(result))
      return failure();
    createScalarKernel(
        b, rank.source, result->buffer,
        [&](ImplicitLocOpBuilder &b, ValueRange elements) {
          Block &body = reduction->op->getRegion(0).front();
          IRMapping mapping;
          mapping.map(getOnlyFold(reduction->op).getResult(0),
                      arith::BitcastOp::create(
                          b, b.getF32Type(),
                          flipNegative(Int(b, elements[0]), i32).get(b, i32))
                          .getResult());
          for (auto [input, argument] :
               llvm::zip_equal(reduction->inputs, body.getArguments()))
            if (!isa<TensorType>(input.getType()))
              mapping.map(argument, takeArguments(b, input, elements).front());
          inlineKnown(b, body, mapping);
          return Elements{mapping.lookupOrDefault(
              body.getTerminator()->getOperands().back())};
        });
  }
  return success();
}

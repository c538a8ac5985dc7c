//===- Loops.cpp - Reductions that no fold can say ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// What does not depend on the results is computed for all steps at once. Each
// lane of a tile kernel then runs the rest for one result, in the order of the
// loops.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "Combiners.h"
#include "Importer.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

/// The results that one workgroup carries.
constexpr int64_t kWidth = 64;

namespace {
/// The ops of a body that depend on its results, and the values that they read.
struct Recurrence {
  explicit Recurrence(linalg::LinalgOp op) {
    DenseSet<Value> carried(llvm::from_range, op.getRegionOutputArgs());
    for (Operation &inner : *op.getBlock()) {
      auto isCarried = [&](Value value) { return carried.contains(value); };
      if (llvm::none_of(inner.getOperands(), isCarried) &&
          !isa<linalg::YieldOp>(inner))
        continue;
      carried.insert_range(inner.getResults());
      ops.push_back(&inner);
      for (Value operand : inner.getOperands())
        if (!isCarried(operand))
          (matchPattern(operand, m_Constant()) ? constants : terms)
              .insert(operand);
    }
  }

  SmallVector<Operation *> ops;
  SetVector<Value> terms, constants;
};
} // namespace

static Value reshape(ImplicitLocOpBuilder &b, Value tensor,
                     ArrayRef<OpFoldResult> extents) {
  auto values = llvm::map_to_vector(extents, [&](OpFoldResult extent) {
    return Int::of(b, extent).get(b, b.getI64Type());
  });
  Value shape = tensor::FromElementsOp::create(
      b, RankedTensorType::get(values.size(), b.getI64Type()), values);
  return tensor::ReshapeOp::create(
      b,
      RankedTensorType::get(decomposeMixedValues(extents).first,
                            getElementTypeOrSelf(tensor)),
      tensor, shape);
}

/// Computes `term`, of the body of `op`, at every point of `loops`.
static Value createTerms(ImplicitLocOpBuilder &b, linalg::LinalgOp op,
                         Value term, ArrayRef<unsigned> loops) {
  auto extents = llvm::map_to_vector(
      loops, [&](unsigned loop) { return getLoopExtent(b, op, loop); });
  Value empty = tensor::EmptyOp::create(b, extents, term.getType());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.truncate(op.getNumDpsInputs());
  maps.push_back(AffineMap::getMultiDimMapWithTargets(loops.size(), loops,
                                                      b.getContext()));
  auto buildBody = [&](OpBuilder &b, Location loc, ValueRange elements) {
    IRMapping mapping;
    mapping.map(op.getRegionInputArgs(), elements);
    for (Operation *scalar : Slice(*op.getBlock(), term).ops)
      b.clone(*scalar, mapping);
    linalg::YieldOp::create(b, loc, mapping.lookupOrDefault(term));
  };
  return linalg::GenericOp::create(
             b, empty.getType(), op.getDpsInputs(), empty, maps,
             SmallVector<utils::IteratorType>(loops.size(),
                                              utils::IteratorType::parallel),
             buildBody)
      .getResult(0);
}

/// `inputs` are the terms, with a row for each step, and the initial values.
static ResultRange createKernel(ImplicitLocOpBuilder &b, linalg::LinalgOp op,
                                const Recurrence &recurrence,
                                ArrayRef<Value> inputs, Int steps,
                                OpFoldResult count) {
  size_t numTerms = recurrence.terms.size();
  auto outputs = llvm::map_to_vector(
      inputs.drop_front(numTerms), [&](Value initial) -> Value {
        return tensor::EmptyOp::create(b, ArrayRef(count),
                                       getElementTypeOrSelf(initial));
      });
  SmallVector<Value> operands(inputs);
  operands.push_back(steps.getIndex(b));
  auto [literals, extents] = decomposeMixedValues(count);
  auto kernel = tile::KernelOp::create(
      b, ValueRange(outputs).getTypes(), extents, literals,
      b.getI64ArrayAttr(kWidth), operands, outputs, ScheduleAttr());
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&kernel.getBodyRegion());
  Value first = body->addArgument(b.getIndexType(), b.getLoc());
  for (Value operand : operands)
    body->addArgument(operand.getType(), b.getLoc());
  for (Value output : outputs)
    body->addArgument(
        MemRefType::get(getShapeOf(output), getElementTypeOrSelf(output)),
        b.getLoc());

  auto getTileType = [](Value value) {
    return RankedTensorType::get({1, kWidth}, getElementTypeOrSelf(value));
  };
  auto load = [&](Value memory, ValueRange position) -> Value {
    return tile::LoadOp::create(b, getTileType(memory), memory, position,
                                DenseI64ArrayAttr(), Value(), Value());
  };
  ValueRange memories = kernel.getInputArguments().drop_back();
  IRMapping tiles;
  for (Value constant : recurrence.constants)
    tiles.map(constant, tile::BroadcastOp::create(
                            b, getTileType(constant),
                            b.clone(*constant.getDefiningOp())->getResult(0)));
  auto initial =
      llvm::map_to_vector(memories.drop_front(numTerms),
                          [&](Value memory) { return load(memory, first); });
  // The callback's builder is `b` itself, moved into the body.
  auto buildStep = [&](OpBuilder &, Location, Value step, ValueRange carried) {
    tiles.map(op.getRegionOutputArgs(), carried);
    for (auto [term, memory] : llvm::zip(recurrence.terms, memories))
      tiles.map(term, load(memory, {step, first}));
    for (Operation *scalar : llvm::drop_end(recurrence.ops))
      for (Value result : b.clone(*scalar, tiles)->getResults())
        result.setType(getTileType(result));
    scf::YieldOp::create(
        b,
        llvm::map_to_vector(recurrence.ops.back()->getOperands(),
                            [&](Value value) { return tiles.lookup(value); }));
  };
  Value zero = Int(0).getIndex(b), one = Int(1).getIndex(b);
  auto loop = scf::ForOp::create(b, zero, kernel.getInputArguments().back(),
                                 one, initial, buildStep);
  for (auto [result, memory] :
       llvm::zip_equal(loop.getResults(), kernel.getOutputArguments()))
    tile::StoreOp::create(b, result, memory, first, DenseI64ArrayAttr(),
                          Value(), FoldKindAttr());
  return kernel.getResults();
}

FailureOr<SmallVector<Value>> Importer::importLoop() {
  Recurrence recurrence(op);
  auto fitsTile = [](Type type) {
    return isSupportedElementType(type) && !isStorageOnly(type) &&
           !type.isUnsignedInteger();
  };
  for (Operation *scalar : recurrence.ops)
    if ((scalar != recurrence.ops.back() && !tile::isElementwise(scalar)) ||
        !llvm::all_of(scalar->getOperandTypes(), fitsTile))
      return refuse(
          "what it carries passes through this '" +
          scalar->getName().getStringRef() +
          "', which is no arith or math op on a tensor's element type");

  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  Int steps = 1, count = 1;
  for (unsigned loop : loops)
    steps = steps * Int::of(b, getLoopExtent(b, op, loop));
  AffineMap map = getResultMap().dropZeroResults();
  for (OpOperand &initial : op.getDpsInitsMutable())
    if (op.getMatchingIndexingMap(&initial).dropZeroResults() != map ||
        !map.isProjectedPermutation() ||
        map.getNumResults() != op.getNumParallelLoops() ||
        llvm::any_of(loops,
                     [&](unsigned loop) { return map.isFunctionOfDim(loop); }))
      return refuse("its results are not all indexed by the parallel loops "
                    "alone, in one order");
  for (unsigned axis : llvm::seq(map.getNumResults()))
    count =
        count *
        Int::of(b, getLoopExtent(b, op,
                                 loops.emplace_back(map.getDimPosition(axis))));

  OpFoldResult rows = getAsOpFoldResult(steps.getIndex(b)),
               columns = getAsOpFoldResult(count.getIndex(b));
  SmallVector<Value> inputs;
  for (Value term : recurrence.terms)
    inputs.push_back(
        reshape(b, createTerms(b, op, term, loops), {rows, columns}));
  for (Value initial : op.getDpsInits())
    inputs.push_back(reshape(b, initial, columns));
  SmallVector<Value> results;
  for (auto [flat, initial] :
       llvm::zip_equal(createKernel(b, op, recurrence, inputs, steps, columns),
                       op.getDpsInits())) {
    auto extents = llvm::map_to_vector(
        llvm::seq<unsigned>(getShapeOf(initial).size()),
        [&](unsigned axis) { return getTypedExtent(b, initial, axis); });
    results.push_back(b.createOrFold<tensor::CastOp>(
        initial.getType(), reshape(b, flat, extents)));
  }
  return results;
}

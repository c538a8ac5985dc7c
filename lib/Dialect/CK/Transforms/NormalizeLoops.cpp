//===- NormalizeLoops.cpp - One form for loops and branches ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::ck {
#define GEN_PASS_DEF_NORMALIZELOOPSPASS
#include "CK/Dialect/CK/Transforms/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

constexpr int kMaxDepth = 16;

static bool isScalarCode(Operation *op) {
  return op && op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
         op->getNumResults() != 0 &&
         llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
}

/// Whether `scalar` is computed from the result of one of `OpTys`.
template <typename... OpTys>
static bool dependsOn(Value scalar) {
  SetVector<Value> sources;
  sources.insert(scalar);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (isa_and_present<OpTys...>(op))
      return true;
    if (isScalarCode(op) && !isa<tensor::DimOp>(op))
      sources.insert_range(op->getOperands());
  }
  return false;
}

static bool isLoaded(Value scalar) {
  return dependsOn<tensor::ExtractOp>(scalar);
}

/// The host reads no device memory, and a launch plan has no floats.
static bool isOnDevice(Value scalar) {
  return dependsOn<arith::CmpFOp, arith::FPToSIOp, arith::FPToUIOp,
                   tensor::ExtractOp>(scalar);
}

/// A scalar that changes from one iteration to the next lives in a tensor.
static Value toTensor(ImplicitLocOpBuilder &b, Value value) {
  if (isa<TensorType>(value.getType()))
    return value;
  if (value.getType().isIndex())
    value = arith::IndexCastOp::create(b, b.getI64Type(), value);
  return tensor::FromElementsOp::create(
      b, RankedTensorType::get({}, value.getType()), value);
}

static Value fromTensor(ImplicitLocOpBuilder &b, Value tensor, Type type) {
  if (isa<TensorType>(type))
    return tensor;
  Value value = tensor::ExtractOp::create(b, tensor, ValueRange());
  return type.isIndex() ? arith::IndexCastOp::create(b, type, value) : value;
}

//===----------------------------------------------------------------------===//
// scf.for
//===----------------------------------------------------------------------===//

static void carryScalarsInTensors(scf::ForOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto retype = [&](Value value, Type type) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
    Type own = value.getType();
    value.setType(type);
    b.setInsertionPointAfterValue(value);
    Value scalar = fromTensor(b, value, own);
    for (OpOperand *use : uses)
      use->set(scalar);
  };
  for (auto [initial, argument, next, result] :
       llvm::zip_equal(op.getInitArgsMutable(), op.getRegionIterArgs(),
                       *op.getYieldedValuesMutable(), op.getResults())) {
    for (OpOperand *use : {&initial, &next}) {
      b.setInsertionPoint(use->getOwner());
      use->set(toTensor(b, use->get()));
    }
    retype(argument, initial.get().getType());
    retype(result, initial.get().getType());
  }
}

/// Copies into the body what takes no memory, and scalars that are loaded. The
/// tensors that it then still reads from outside are returned.
static SetVector<Value> sinkOperands(scf::ForOp loop) {
  auto b = OpBuilder::atBlockBegin(loop.getBody());
  IRMapping copies;
  SetVector<Value> used, tensors;
  auto visit = [&](auto &self, Value value) -> void {
    Operation *op = value.getDefiningOp();
    bool isTensor = isa<TensorType>(value.getType());
    if (copies.contains(value))
      return;
    if (isTensor ? isa_and_present<arith::ConstantOp, tensor::EmptyOp>(op)
                 : isLoaded(value)) {
      for (Value operand : op->getOperands())
        self(self, operand);
      b.clone(*op, copies);
    } else if (isTensor) {
      tensors.insert(value);
    }
  };
  getUsedValuesDefinedAbove(loop.getRegion(), used);
  for (Value value : used)
    visit(visit, value);
  for (Value value : used)
    replaceAllUsesInRegionWith(value, copies.lookupOrDefault(value),
                               loop.getRegion());
  return tensors;
}

static bool isNormal(scf::ForOp op) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(op.getRegion(), used);
  return op.getInductionVar().getType().isIndex() && !op.getUnsignedCmp() &&
         isZeroInteger(op.getLowerBound()) && isOneInteger(op.getStep()) &&
         llvm::none_of(used, [](Value value) {
           return isa<TensorType>(value.getType()) || isLoaded(value);
         });
}

static LogicalResult normalize(scf::ForOp op) {
  if (llvm::any_of(op->getOperands().take_front(op.getNumControlOperands()),
                   isOnDevice))
    return op.emitOpError(
        "needs bounds and a step that the host can compute, from integer "
        "arguments and extents, but one of them comes from a tensor or a "
        "float");
  if (isNormal(op))
    return success();
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto toIndex = [&](Value value) {
    return value.getType().isIndex() ? value
           : op.getUnsignedCmp()
               ? b.createOrFold<arith::IndexCastUIOp>(b.getIndexType(), value)
               : b.createOrFold<arith::IndexCastOp>(b.getIndexType(), value);
  };
  Value zero = arith::ConstantIndexOp::create(b, 0),
        one = arith::ConstantIndexOp::create(b, 1),
        first = toIndex(op.getLowerBound()), step = toIndex(op.getStep());
  if (Value advances =
          b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sgt, step, zero);
      !matchPattern(advances, m_One()))
    cf::AssertOp::create(b, advances, "a loop's step must be positive");
  Value count = b.createOrFold<arith::CeilDivSIOp>(
      b.createOrFold<arith::SubIOp>(toIndex(op.getUpperBound()), first), step);

  SetVector<Value> captured = sinkOperands(op);
  SmallVector<Value> initial(op.getInitArgs());
  llvm::append_range(initial, captured);
  auto loop =
      scf::ForOp::create(b, zero, count, one, initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  Block &body = *loop.getBody();
  auto invariants = body.getArguments().take_back(captured.size());
  for (auto [tensor, argument] : llvm::zip_equal(captured, invariants))
    replaceAllUsesInRegionWith(tensor, argument, op.getRegion());

  b.setInsertionPointToStart(&body);
  Value position = b.createOrFold<arith::AddIOp>(
      first, b.createOrFold<arith::MulIOp>(loop.getInductionVar(), step));
  if (Type type = op.getInductionVar().getType(); !type.isIndex())
    position = arith::IndexCastOp::create(b, type, position);
  op.getInductionVar().replaceAllUsesWith(position);
  for (auto [old, own] :
       llvm::zip(op.getRegionIterArgs(), loop.getRegionIterArgs()))
    old.replaceAllUsesWith(own);
  body.getOperations().splice(body.end(), op.getBody()->getOperations());
  Operation *yield = body.getTerminator();
  yield->insertOperands(yield->getNumOperands(), invariants);
  op.replaceAllUsesWith(loop.getResults().drop_back(captured.size()));
  op.erase();
  return success();
}

//===----------------------------------------------------------------------===//
// scf.if
//===----------------------------------------------------------------------===//

/// An operand that must have the shape of `result`, or null.
static Value getOperandLike(OpResult result) {
  Operation *op = result.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return loop.getTiedLoopInit(result)->get();
  if (auto update = dyn_cast<DestinationStyleOpInterface>(op))
    return update.getTiedOpOperand(result)->get();
  if (op->hasTrait<OpTrait::Elementwise>() || isa<tensor::CastOp>(op))
    return op->getOperands().back();
  return nullptr;
}

static Value selectExtent(ImplicitLocOpBuilder &b, scf::IfOp op,
                          OpResult result, int64_t axis);

/// Computes `scalar`, of a branch of `op`, before it. Null if that takes more
/// than arithmetic on extents.
static Value hoist(ImplicitLocOpBuilder &b, scf::IfOp op, Value scalar,
                   IRMapping &hoisted) {
  if (!op->isAncestor(scalar.getParentBlock()->getParentOp()))
    return scalar;
  if (hoisted.contains(scalar))
    return hoisted.lookup(scalar);
  Operation *source = scalar.getDefiningOp();
  if (auto dim = dyn_cast_if_present<tensor::DimOp>(source);
      dim && op->isAncestor(dim.getSource().getParentBlock()->getParentOp())) {
    auto tensor = dyn_cast<OpResult>(dim.getSource());
    std::optional<int64_t> axis = dim.getConstantIndex();
    if (!tensor || !axis || *axis < 0 ||
        *axis >= dim.getSource().getType().getRank())
      return nullptr;
    OpBuilder inside(dim);
    if (Value like = getOperandLike(tensor))
      return hoist(
          b, op, inside.createOrFold<tensor::DimOp>(dim.getLoc(), like, *axis),
          hoisted);
    if (auto inner = dyn_cast<scf::IfOp>(tensor.getOwner())) {
      ImplicitLocOpBuilder before(inner.getLoc(), inner);
      Value extent = selectExtent(before, inner, tensor, *axis);
      return extent ? hoist(b, op, extent, hoisted) : nullptr;
    }
    FailureOr<OpFoldResult> extent = reifyDimOfResult(
        inside, tensor.getOwner(), tensor.getResultNumber(), *axis);
    return failed(extent) ? nullptr
                          : hoist(b, op,
                                  getValueOrCreateConstantIndexOp(
                                      inside, dim.getLoc(), *extent),
                                  hoisted);
  }
  if (!isScalarCode(source))
    return nullptr;
  for (Value operand : source->getOperands()) {
    Value outside = hoist(b, op, operand, hoisted);
    if (!outside)
      return nullptr;
    hoisted.map(operand, outside);
  }
  b.clone(*source, hoisted);
  if (auto apply =
          hoisted.lookup(scalar).getDefiningOp<affine::AffineApplyOp>())
    hoisted.map(scalar,
                affine::expandAffineMap(b, b.getLoc(), apply.getAffineMap(),
                                        apply.getOperands())
                    ->front());
  return hoisted.lookup(scalar);
}

/// The value that `get` gives for the branch that is taken, or null.
static Value selectOnHost(ImplicitLocOpBuilder &b, scf::IfOp op,
                          function_ref<Value(scf::YieldOp)> get) {
  IRMapping hoisted;
  Value taken = hoist(b, op, get(op.thenYield()), hoisted),
        other = hoist(b, op, get(op.elseYield()), hoisted);
  return taken && other
             ? b.createOrFold<arith::SelectOp>(op.getCondition(), taken, other)
             : nullptr;
}

static Value selectExtent(ImplicitLocOpBuilder &b, scf::IfOp op,
                          OpResult result, int64_t axis) {
  auto getExtent = [&](scf::YieldOp yield) {
    return OpBuilder(yield).createOrFold<tensor::DimOp>(
        yield.getLoc(), yield.getOperand(result.getResultNumber()), axis);
  };
  // Both sides of a select must have one shape.
  IRMapping hoisted;
  return isOnDevice(op.getCondition())
             ? hoist(b, op, getExtent(op.thenYield()), hoisted)
             : selectOnHost(b, op, getExtent);
}

/// A tensor that can take `result` from either branch.
static FailureOr<Value> createRoom(ImplicitLocOpBuilder &b, scf::IfOp op,
                                   OpResult result) {
  auto type = dyn_cast<RankedTensorType>(result.getType());
  if (!type)
    return toTensor(
        b, arith::ConstantOp::create(b, b.getZeroAttr(result.getType())));
  SmallVector<Value> extents;
  for (int64_t axis : llvm::seq(type.getRank())) {
    if (!type.isDynamicDim(axis))
      continue;
    extents.push_back(selectExtent(b, op, result, axis));
    if (!extents.back())
      return op.emitOpError("gives a result whose extent along axis ")
             << axis << " is not known before it; make that extent static";
  }
  return tensor::EmptyOp::create(b, type, extents).getResult();
}

/// Runs both branches, since the host cannot know which is taken.
static LogicalResult speculate(scf::IfOp op) {
  if (!isMemoryEffectFree(op))
    return op.emitOpError(
        "has a condition that the host cannot compute, and so "
        "cannot hold an assertion");
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (Region &branch : op->getRegions())
    for (Operation &inner : llvm::make_early_inc_range(branch.getOps()))
      if (!isa<scf::YieldOp>(inner))
        inner.moveBefore(op);
  for (OpResult result : op.getResults()) {
    unsigned number = result.getResultNumber();
    result.replaceAllUsesWith(arith::SelectOp::create(
        b, op.getCondition(), op.thenYield().getOperand(number),
        op.elseYield().getOperand(number)));
  }
  op.erase();
  return success();
}

static LogicalResult normalize(scf::IfOp op) {
  if (isOnDevice(op.getCondition()))
    return speculate(op);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<OpResult> carried;
  SmallVector<Value> values;
  for (OpResult result : op.getResults()) {
    if (!isa<ShapedType>(result.getType())) {
      if (Value known = selectOnHost(b, op, [&](scf::YieldOp yield) {
            return yield.getOperand(result.getResultNumber());
          })) {
        result.replaceAllUsesWith(known);
        continue;
      }
    }
    FailureOr<Value> room = createRoom(b, op, result);
    if (failed(room))
      return failure();
    carried.push_back(result);
    values.push_back(*room);
  }

  Value zero = arith::ConstantIndexOp::create(b, 0),
        one = arith::ConstantIndexOp::create(b, 1);
  for (Region &branch : op->getRegions()) {
    if (branch.empty())
      continue;
    bool isThen = &branch == &op.getThenRegion();
    Value count = b.createOrFold<arith::SelectOp>(
        op.getCondition(), isThen ? one : zero, isThen ? zero : one);
    auto loop =
        scf::ForOp::create(b, zero, count, one, values,
                           [](OpBuilder &, Location, Value, ValueRange) {});
    loop.getBody()->getOperations().splice(loop.getBody()->end(),
                                           branch.front().getOperations());
    Operation *yield = loop.getBody()->getTerminator();
    ImplicitLocOpBuilder inside(op.getLoc(), yield);
    yield->setOperands(llvm::map_to_vector(carried, [&](OpResult result) {
      return toTensor(inside, yield->getOperand(result.getResultNumber()));
    }));
    values = loop.getResults();
  }
  for (auto [result, value] : llvm::zip_equal(carried, values))
    result.replaceAllUsesWith(fromTensor(b, value, result.getType()));
  op.erase();
  return success();
}

/// Branches come first, while the ops in them still tell their extents. A loop
/// is isolated after those inside it.
static LogicalResult normalize(Block &block, int depth) {
  for (bool isChanged = true; std::exchange(isChanged, false);)
    for (scf::IfOp op : llvm::to_vector(block.getOps<scf::IfOp>())) {
      isChanged = true;
      if (failed(normalize(op)))
        return failure();
    }
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto check = dyn_cast<cf::AssertOp>(op);
        check && isOnDevice(check.getArg()))
      return check.emitOpError(
          "can test only integer arguments and extents, and neither the "
          "elements of a tensor nor floats; remove it");
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop && isa_and_present<scf::SCFDialect>(op.getDialect()) &&
        op.getNumRegions() != 0)
      return emitError(
                 op.getLoc(),
                 "a program's control flow must be 'scf.if', or 'scf.for' "
                 "with a count that the host can compute, but this is '")
             << op.getName() << "'";
    if (loop && depth == kMaxDepth)
      return emitError(op.getLoc(), "loops and branches may nest at most ")
             << kMaxDepth << " deep";
    if (loop && (failed(normalize(*loop.getBody(), depth + 1)) ||
                 failed(normalize(loop))))
      return failure();
  }
  return success();
}

namespace {
struct NormalizeLoops : ck::impl::NormalizeLoopsPassBase<NormalizeLoops> {
  void runOnOperation() override {
    getOperation()->walk<WalkOrder::PreOrder>([&](func::FuncOp function) {
      function.walk<WalkOrder::PreOrder>([](Operation *op) {
        if (auto loop = dyn_cast<scf::ForOp>(op))
          carryScalarsInTensors(loop);
        return isa<func::FuncOp, scf::ForOp, scf::IfOp>(op)
                   ? WalkResult::advance()
                   : WalkResult::skip();
      });
      if (function.getBody().hasOneBlock() &&
          failed(normalize(function.front(), 0)))
        signalPassFailure();
      return WalkResult::skip();
    });
  }
};
} // namespace

//===- PipelineLoops.cpp - Software pipelines -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Lane/IR/Lane.h"
#include "CK/Dialect/Wave/Transforms/Passes.h"
#include "Pipelines.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::ck::wave {
#define GEN_PASS_DEF_PIPELINELOOPSPASS
#include "CK/Dialect/Wave/Transforms/Passes.h.inc"
} // namespace mlir::ck::wave

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

static PipelineAttr getPipeline(Operation *op) {
  return isa<scf::ForOp>(op)
             ? op->getAttrOfType<PipelineAttr>(WaveDialect::kPipelineAttrName)
             : nullptr;
}

static bool hasMbarriers(Operation *op) {
  RolesAttr roles = getRoles(op);
  return roles && roles.getMbarriers();
}

static bool isAhead(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<LoadOp, ProduceOp>([](auto early) { return early.getAhead(); })
      .Default(false);
}

static SmallVector<Operation *> getOps(Block &block) {
  return llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
}

/// The ops of a production that write shared memory.
static SmallVector<Operation *> getWrites(const Production &production) {
  return llvm::to_vector(llvm::concat<Operation *const>(
      production.copies, production.tmaLoads, production.stores));
}

//===----------------------------------------------------------------------===//
// Role
//===----------------------------------------------------------------------===//

/// The ops that a pipeline moves are copied with a cursor, so of the code that
/// leads to them the role's own copy needs only what is around the loop.
void Role::addAhead(Operation *op, ArrayRef<Operation *> roots) {
  Slice slice(isAhead(op) ? op->getParentOp() : op);
  for (Operation *root : roots)
    slice.add(root);
  for (Value input : slice.inputs)
    live.add(input);
}

Role::Role(ImplicitLocOpBuilder &b, plan::KernelOp kernel,
           ArrayRef<Production> productions, Synchronization &synchronization,
           bool produces, bool consumes)
    : b(b), produces(produces), consumes(consumes),
      live(kernel,
           [](Operation *op) { return isa<ProduceOp>(op) || isAhead(op); }),
      productions(productions), synchronization(synchronization) {
  for (const Production &production : productions) {
    live.add(production.op);
    if (produces)
      addAhead(production.op, getWrites(production));
  }
  if (consumes)
    kernel.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<scf::ForOp, scf::IfOp>(op))
        return WalkResult::advance();
      if (!isa<scf::YieldOp>(op) && !wouldOpBeTriviallyDead(op))
        live.add(op);
      return WalkResult::skip();
    });
  // NOLINTNEXTLINE(modernize-loop-convert): the slice grows meanwhile.
  for (size_t i = 0; i < live.ops.size(); ++i)
    if (Operation *op = live.ops[i]; isa<LoadOp>(op) && isAhead(op))
      addAhead(op, op);

  for (const Production &production : productions) {
    if (!consumes || isAhead(production.op))
      continue;
    Operation *last = production.op;
    for (Operation *op = last; (op = op->getNextNode());)
      if (live.contains(op) &&
          (production.isUsedBy(op) ||
           (isa<WgmmaOp>(last) && llvm::is_contained(last->getUsers(), op))))
        last = op;
    lastReaders[last].push_back(&production);
  }
}

void Role::releaseAfter(Operation *op) {
  for (const Production *production : lastReaders.lookup(op))
    synchronization.releaseOnce(*production);
}

const Production &Role::getProduction(Operation *op) const {
  return *llvm::find_if(productions,
                        [&](const Production &p) { return p.op == op; });
}

SmallVector<Int *> Role::getState(Operation *op) {
  SmallVector<Int *> state;
  for (const Production &production : productions)
    if (op->isAncestor(production.op))
      state.append(synchronization.getState(production));
  return state;
}

void Role::read(const Production &production, Int number) {
  for (Value buffer : production.buffers)
    turns[buffer] = number;
}

void Role::clone(Operation *op) {
  if (skipped.contains(op))
    return mapping.map(op->getResult(0), mapping.lookup(op->getOperand(0)));
  Value number;
  for (Value operand : op->getOperands())
    if (auto turn = turns.find(operand);
        turn != turns.end() &&
        cast<SharedType>(operand.getType()).getBuffers() > 1)
      number = turn->second.get(b, b.getI32Type());
  Operation *copy = cloneAgain(b, op, mapping);
  if (number)
    TypeSwitch<Operation *>(copy).Case<LoadSharedOp, WgmmaOp>(
        [&](auto reader) { reader.getNumberMutable().assign(number); });
}

void Role::branch(Int condition, MutableArrayRef<Value> values,
                  ArrayRef<Int *> state, function_ref<void()> buildBody,
                  function_ref<void()> buildOther) {
  if (condition.is(1))
    return buildBody();
  auto pack = [&] {
    SmallVector<Value> all(values);
    for (Int *counter : state)
      all.push_back(counter->get(b, b.getI32Type()));
    return all;
  };
  auto unpack = [&](ValueRange all) {
    llvm::copy(all.take_front(values.size()), values.begin());
    for (auto [counter, value] :
         llvm::zip_equal(state, all.drop_front(values.size())))
      *counter = Int(b, value);
  };
  SmallVector<Value> before = pack();
  Region regions[2];
  {
    OpBuilder::InsertionGuard restore(b);
    for (auto [region, build] :
         llvm::zip(regions, std::array{buildBody, buildOther})) {
      b.createBlock(&region);
      unpack(before);
      if (build)
        build();
      scf::YieldOp::create(b, pack());
    }
  }
  auto op = scf::IfOp::create(b, regions[0].front().back().getOperandTypes(),
                              condition.getBool(b), /*addThenBlock=*/false,
                              /*addElseBlock=*/false);
  op.getThenRegion().takeBody(regions[0]);
  op.getElseRegion().takeBody(regions[1]);
  unpack(op.getResults());
}

void Role::emit(scf::IfOp op) {
  SmallVector<unsigned> positions = live.getResults(op);
  SmallVector<Value> results(positions.size());
  auto emitRegion = [&](Region &region) {
    if (region.empty())
      return;
    emit(getOps(region.front()));
    for (auto [position, result] : llvm::zip_equal(positions, results))
      result = mapping.lookupOrDefault(
          region.front().getTerminator()->getOperand(position));
  };
  branch(
      get(op.getCondition()), results, getState(op),
      [&] { emitRegion(op.getThenRegion()); },
      [&] { emitRegion(op.getElseRegion()); });
  for (auto [position, result] : llvm::zip_equal(positions, results))
    mapping.map(op.getResult(position), result);
}

void Role::emit(scf::ForOp op) {
  Loop loop(*this, op);
  if (!loop.productions.empty())
    synchronization.emitLoop(loop);
  else if (!loop.loads.empty())
    emitMultistageLoop(loop);
  else
    loop.build(
        {get(op.getLowerBound()), get(op.getUpperBound()), get(op.getStep())},
        {}, {}, [&](Int index) {
          loop.begin(index.get(b, op.getStep().getType()));
          emit(loop.body);
          loop.end();
        });
  loop.finish();
}

void Role::emit(ArrayRef<Operation *> ops) {
  for (Operation *op : ops) {
    if (!live.contains(op))
      continue;
    // A loop may take over the releases that follow it.
    SmallVector<const Production *, 2> released = lastReaders.lookup(op);
    TypeSwitch<Operation *>(op)
        .Case([&](ProduceOp) {
          synchronization.emitOnce(*this, getProduction(op));
        })
        .Case<scf::ForOp, scf::IfOp>([&](auto control) { emit(control); })
        .Default([&](Operation *) { clone(op); });
    releaseAfter(op);
    lastReaders[op] = released;
  }
}

//===----------------------------------------------------------------------===//
// Loop
//===----------------------------------------------------------------------===//

Loop::Loop(Role &role, scf::ForOp op)
    : role(role), op(op), pipeline(getPipeline(op)),
      positions(role.live.getResults(op)) {
  for (Operation *inner : getOps(*op.getBody())) {
    if (!role.live.contains(inner))
      continue;
    if (!isAhead(inner))
      body.push_back(inner);
    else if (isa<LoadOp>(inner))
      loads.push_back(inner);
    else
      productions.push_back(&role.getProduction(inner));
  }
  for (unsigned position : positions)
    carried.push_back(role.mapping.lookupOrDefault(op.getInitArgs()[position]));
  if (!pipeline)
    return;
  count = role.get(op.getUpperBound()) - role.get(op.getLowerBound());
  if (Int step = role.get(op.getStep()); !step.is(1))
    count = ceilDiv(max(count, 0), step);
}

Value Loop::getInductionVar(Int number) const {
  scf::ForOp loop = op;
  return (role.get(loop.getLowerBound()) + number * role.get(loop.getStep()))
      .get(role.b, loop.getStep().getType());
}

void Loop::begin(Value inductionVar) {
  role.mapping.map(op.getInductionVar(), inductionVar);
  for (auto [position, value] : llvm::zip_equal(positions, carried))
    role.mapping.map(op.getRegionIterArg(position), value);
}

void Loop::end() {
  for (auto [position, value] : llvm::zip_equal(positions, carried))
    value = role.mapping.lookupOrDefault(op.getYieldedValues()[position]);
}

Operation *Loop::build(TileBuilder::Range range,
                       function_ref<SmallVector<Value *>()> getHeld,
                       ArrayRef<Int *> counters,
                       function_ref<void(Int)> buildBody) {
  auto getPlaces = [&] {
    SmallVector<Value *> places(llvm::make_pointer_range(carried));
    if (getHeld)
      places.append(getHeld());
    return places;
  };
  SmallVector<Value> copies(llvm::make_pointee_range(getPlaces()));
  auto trade = [&] {
    for (auto [place, copy] : llvm::zip_equal(getPlaces(), copies))
      std::swap(*place, copy);
  };
  SmallVector<Int *> state = role.getState(op);
  llvm::append_range(state, counters);
  Operation *built =
      TileBuilder(role.b, op.getStep().getType())
          .loop(range, SmallVector<Value *>(llvm::make_pointer_range(copies)),
                state, [&](Int index) {
                  trade();
                  buildBody(index);
                  trade();
                });
  trade();
  if (Attribute overlap = op->getAttr(WaveDialect::kOverlapAttrName);
      overlap && role.consumes && !hasMbarriers(op))
    built->setAttr(WaveDialect::kOverlapAttrName, overlap);
  return built;
}

void Loop::finish() {
  for (auto [position, value] : llvm::zip_equal(positions, carried))
    role.mapping.map(op.getResult(position), value);
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

/// Checks that `roots`, for which `op` stands, can run before their iteration.
static LogicalResult checkAhead(Operation *op, ArrayRef<Operation *> roots) {
  Operation *loop = op->getParentOp();
  PipelineAttr pipeline = getPipeline(loop);
  if (!pipeline)
    return op->emitOpError("can be 'ahead' only in a loop with a pipeline");
  Slice slice(loop);
  for (Operation *root : roots)
    slice.add(root);
  for (Operation *source : slice.ops)
    if (!op->isAncestor(source) &&
        !isa<LoadOp, scf::ForOp, scf::IfOp>(source) &&
        !isMemoryEffectFree(source))
      return op->emitOpError("cannot run ahead of the '")
             << source->getName() << "' that it depends on";
  if (pipeline.getTailFirst() && !slice.getResults(loop).empty())
    return op->emitOpError(
        "cannot take the tail first, since it depends on a carried value");
  return success();
}

static LogicalResult check(const Production &production) {
  ProduceOp op = production.op;
  if (!production.tmaLoads.empty() && !hasMbarriers(op))
    return op.emitOpError("needs producers with mbarriers for TMA");
  if (!production.copies.empty() && !production.stores.empty())
    return op.emitOpError("cannot both store and copy asynchronously");
  for (Value buffer : production.buffers)
    if (int turns = cast<SharedType>(buffer.getType()).getBuffers();
        turns != (op.getAhead() ? production.turns : 1))
      return op.emitOpError("needs ") << (op.getAhead() ? production.turns : 1)
                                      << " buffers in " << buffer.getType();
  if (!op.getAhead())
    return success();
  if (failed(checkAhead(op, getWrites(production))))
    return failure();
  if (llvm::count_if(op->getBlock()->getOps<ProduceOp>(), isAhead) > 1 &&
      (!hasMbarriers(op) ||
       llvm::any_of(op->getBlock()->getOps<LoadOp>(), isAhead)))
    return op.emitOpError("must be the only one in its loop that is 'ahead'");
  if (int prefetch = getPipeline(op->getParentOp()).getPrefetch();
      !hasMbarriers(op) && !production.copies.empty() &&
      production.turns != prefetch + 1)
    return op.emitOpError("needs ")
           << prefetch + 1 << " buffers for its copies, but has "
           << production.turns;
  return success();
}

static LogicalResult pipeline(plan::KernelOp kernel, const Target &target) {
  auto roles = kernel->getAttrOfType<RolesAttr>(WaveDialect::kRolesAttrName);
  SmallVector<Production, 2> productions;
  bool hasWork = false;
  auto collect = [&](Operation *op) -> WalkResult {
    if (!isa<ProduceOp>(op) && !isAhead(op))
      return WalkResult::advance();
    hasWork = true;
    for (Operation *outer = op->getParentOp(); outer != kernel;
         outer = outer->getParentOp())
      if (!isa<scf::ForOp, scf::IfOp>(outer))
        return op->emitOpError("cannot be pipelined within '")
               << outer->getName() << "'";
    if (auto produce = dyn_cast<ProduceOp>(op))
      return check(productions.emplace_back(produce));
    return checkAhead(op, op);
  };
  Block &block = *kernel.getBody();
  if (block.walk(collect).wasInterrupted())
    return failure();
  if (!hasWork)
    return success();
  if (roles && (roles.getConsumers() % target.waveSize != 0 ||
                roles.getConsumers() >= int(kernel.getThreads())))
    return kernel.emitOpError(
               "needs whole waves of consumers and of producers, "
               "but has ")
           << roles.getConsumers() << " consumers among " << kernel.getThreads()
           << " threads";

  // All roles share the memory.
  SmallVector<Operation *> allocations;
  block.walk([&](Operation *op) {
    if (isa<AllocSharedOp, TransposeSharedOp>(op))
      allocations.push_back(op);
  });
  for (Operation *op : llvm::reverse(allocations))
    op->moveBefore(&block.front());
  auto ops = llvm::to_vector(
      llvm::drop_begin(llvm::make_pointer_range(block), allocations.size()));

  auto b = ImplicitLocOpBuilder::atBlockEnd(kernel.getLoc(), &block);
  std::unique_ptr<Synchronization> synchronization =
      roles && roles.getMbarriers()
          ? createMbarrierPipelines(b, kernel, productions, target.waveSize)
          : createBarrierPipelines();
  // The roles are found before any is emitted into the same kernel.
  Role consumers(b, kernel, productions, *synchronization, /*produces=*/!roles,
                 /*consumes=*/true);
  Role producers(b, kernel, productions, *synchronization, /*produces=*/true,
                 /*consumes=*/false);
  auto emit = [&](Role &role, int registers) {
    if (registers != 0)
      SetMaxRegistersOp::create(b, registers, /*takes=*/role.consumes);
    synchronization->emitRole(role, [&] { role.emit(ops); });
  };
  if (roles) {
    Int first(b, lane::ReadFirstLaneOp::create(
                     b, TileBuilder(b, {}).getThread().get(b, b.getI32Type())));
    consumers.branch(
        isLess(first, roles.getConsumers()), {}, {},
        [&] { emit(consumers, roles.getConsumerRegisters()); },
        [&] { emit(producers, roles.getProducerRegisters()); });
  } else {
    emit(consumers, 0);
  }
  for (Operation *op : llvm::reverse(ops))
    op->erase();
  return success();
}

namespace {
struct PipelineLoops : wave::impl::PipelineLoopsPassBase<PipelineLoops> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    for (auto kernel : getHostOps<plan::KernelOp>(getOperation()))
      if (failed(pipeline(kernel, *id->target)))
        return signalPassFailure();
  }
};
} // namespace

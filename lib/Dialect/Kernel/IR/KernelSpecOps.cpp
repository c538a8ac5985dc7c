//===- KernelSpecOps.cpp - A KernelSpec from an op, and back --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/IR/KernelSpec.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

//===----------------------------------------------------------------------===//
// From an op
//===----------------------------------------------------------------------===//

/// The views follow once all sources are known.
static SmallVector<Access, 2> toAccesses(ValueRange sources) {
  return llvm::map_to_vector<2>(
      sources, [](Value source) { return Access{source, {}}; });
}

static ScalarRegion toRegion(Region &region, ValueRange inputs) {
  return {region.empty() ? nullptr : &region.front(),
          llvm::to_vector<0>(toAccesses(inputs))};
}

static void readOwn(KernelSpec &spec, kernel::MapOp op) {
  spec.opKind = OpKind::Map;
  spec.maxima = toAccesses(op.getMaxima());
}

static void readOwn(KernelSpec &spec, kernel::ReduceOp op) {
  spec.opKind = OpKind::Reduce;
  spec.hasFolds = !op.getBody()->getOps<kernel::FoldOp>().empty();
  if (RowScheduleAttr rows = op.getRowsAttr()) {
    spec.isResident = rows.getResident();
    spec.isPeeled = rows.getPeeled();
    spec.isRedundant = rows.getRedundant();
  }
}

static void readOwn(KernelSpec &spec, MatmulOp op) {
  spec.opKind = OpKind::Matmul;
  spec.allowsPromotion = true;
  spec.operands = toAccesses({op.getLhs(), op.getRhs()});
  spec.computeTypes = {op.getLhsType(), op.getRhsType()};
  spec.accType = op.getAccType();
  spec.zeroPoints = toAccesses(op.getZeroPoints());
  spec.prologues = {toRegion(op.getLhsPrologue(), op.getLhsInputs()),
                    toRegion(op.getRhsPrologue(), op.getRhsInputs())};
  spec.sizes = {Access{op.getMSizes(), {}}, Access{op.getNSizes(), {}},
                Access{op.getKSizes(), {}}};
  spec.isStacked = op.getStacked();
  spec.isAtomic = op.getAtomic();
  spec.maxima = toAccesses(op.getMaxima());
}

static void readOwn(KernelSpec &spec, SumPartialsOp op) {
  spec.opKind = OpKind::SumPartials;
  spec.operands = {Access{op.getPartials(), {}}};
  spec.accType = spec.operands.front().getElementType();
  spec.computeTypes = {spec.accType};
  spec.isAtomic = op.getAtomic();
  spec.maxima = toAccesses(op.getMaxima());
}

KernelSpec::KernelSpec(KernelOpInterface op)
    : context(op.getContext()), condition(op.getCondition()),
      axes(op.getAxes().getAxes()), symbols(op.getSymbols()),
      inputs(toAccesses(op.getInputs())), outputs(toAccesses(op.getOutputs())),
      schedule(op.getScheduleAttr()) {
  if (VariantAttr variant = op.getVariantAttr()) {
    isSpecialized = true;
    alignment = variant.getAlignment();
    has64BitOffsets = variant.getOffsetBits() == 64;
    isFallback = variant.getFallback();
  }
  TypeSwitch<Operation *>(op)
      .Case<kernel::MapOp, kernel::ReduceOp, MatmulOp, SumPartialsOp>(
          [&](auto own) { readOwn(*this, own); });
  for (auto [access, view] : llvm::zip_equal(getAccesses(), op.getViews()))
    access->view = View(cast<ViewAttr>(view).getCoordinates());
}

//===----------------------------------------------------------------------===//
// To an op
//===----------------------------------------------------------------------===//

/// Drops the symbols that no expression uses.
static void compactSymbols(KernelSpec &spec) {
  SmallVector<bool> isUsed(spec.symbols.size());
  spec.transform([&](AffineExpr expr) {
    expr.walk([&](AffineExpr part) {
      if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
        isUsed[symbol.getPosition()] = true;
    });
    return expr;
  });
  SmallVector<Value> kept;
  SmallVector<AffineExpr> renumbered;
  for (auto [symbol, used] : llvm::zip_equal(spec.symbols, isUsed)) {
    renumbered.push_back(getAffineSymbolExpr(kept.size(), spec.context));
    if (used)
      kept.push_back(symbol);
  }
  spec.symbols = kept;
  spec.transform(
      [&](AffineExpr expr) { return expr.replaceSymbols(renumbered); });
}

static SmallVector<Value> getSources(ArrayRef<Access> accesses) {
  return llvm::map_to_vector(accesses, std::mem_fn(&Access::source));
}

static void fillRegion(ImplicitLocOpBuilder &b, Region &region, TypeRange taken,
                       ElementBuilder build) {
  OpBuilder::InsertionGuard restore(b);
  Block *body =
      b.createBlock(&region, {}, taken, SmallVector(taken.size(), b.getLoc()));
  kernel::YieldOp::create(b, build(b, body->getArguments()));
}

static void copyRegion(ImplicitLocOpBuilder &b, Region &region,
                       const ScalarRegion &original) {
  if (Block *body = original.body)
    fillRegion(b, region, body->getArgumentTypes(),
               [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                 return inlineBody(b, *body, elements);
               });
}

/// Makes the op of `spec` with all its regions but the body.
static KernelOpInterface createOp(ImplicitLocOpBuilder &b,
                                  const KernelSpec &spec) {
  MLIRContext *context = spec.context;
  Value condition = spec.condition ? spec.condition : Int(1).getBool(b);
  SmallVector<Value> operands = getSources(spec.operands),
                     inputs = getSources(spec.inputs),
                     outputs = getSources(spec.outputs),
                     maxima = getSources(spec.maxima);
  auto axes = AxesAttr::get(context, spec.axes);
  ArrayAttr views = b.getArrayAttr(llvm::map_to_vector(
      spec.getAccesses(), [&](const Access *access) -> Attribute {
        return ViewAttr::get(context, access->view);
      }));
  ScheduleAttr schedule = spec.schedule.getAttr(context);
  VariantAttr variant;
  if (spec.isSpecialized)
    variant = VariantAttr::get(context, spec.alignment,
                               spec.has64BitOffsets ? 64 : 32, spec.isFallback);

  switch (spec.opKind) {
  case OpKind::Map:
    return kernel::MapOp::create(b, condition, spec.symbols, inputs, outputs,
                                 maxima, axes, views, schedule, variant);
  case OpKind::Reduce: {
    RowScheduleAttr rows;
    if (spec.isResident || spec.isPeeled || spec.isRedundant)
      rows = RowScheduleAttr::get(context, spec.isResident, spec.isPeeled,
                                  spec.isRedundant);
    return kernel::ReduceOp::create(b, condition, spec.symbols, inputs, outputs,
                                    rows, axes, views, schedule, variant);
  }
  case OpKind::Matmul: {
    auto op = MatmulOp::create(
        b, condition, spec.symbols, operands[0], operands[1],
        getSources(spec.zeroPoints), getSources(spec.prologues[0].inputs),
        getSources(spec.prologues[1].inputs), spec.sizes[0].source,
        spec.sizes[1].source, spec.sizes[2].source, inputs, outputs, maxima,
        spec.computeTypes[0], spec.computeTypes[1], spec.accType,
        spec.isStacked, spec.isAtomic, axes, views, schedule, variant);
    copyRegion(b, op.getLhsPrologue(), spec.prologues[0]);
    copyRegion(b, op.getRhsPrologue(), spec.prologues[1]);
    return op;
  }
  case OpKind::SumPartials:
    return SumPartialsOp::create(b, condition, spec.symbols, operands[0],
                                 inputs, outputs, maxima, spec.isAtomic, axes,
                                 views, schedule, variant);
  }
  llvm_unreachable("unknown kind of kernel");
}

KernelOpInterface KernelSpec::create(ImplicitLocOpBuilder &b,
                                     ElementBuilder buildBody) const {
  KernelSpec compact = *this;
  compactSymbols(compact);
  KernelOpInterface op = createOp(b, compact);
  SmallVector<Type> arguments(hasAccumulator(), accType);
  for (const Access &input : inputs)
    arguments.push_back(getSignlessType(input.getElementType()));
  fillRegion(b, op->getRegion(0), arguments, buildBody);
  return op;
}

KernelOpInterface KernelSpec::create(ImplicitLocOpBuilder &b,
                                     KernelOpInterface original) const {
  return create(b, [&](ImplicitLocOpBuilder &b, ValueRange arguments) {
    return inlineBody(b, *original.getBody(), arguments);
  });
}

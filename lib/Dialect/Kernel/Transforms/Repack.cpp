//===- Repack.cpp - Copies that speed a matmul up -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// With three channels no access is wider than an element, and every element is
// read once for each tap. Copying both operands first, with a fourth channel of
// zeros and with their padding written out, leaves long runs without masks.
//
//===----------------------------------------------------------------------===//

#include "Repack.h"
#include "Arrangement.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/Scheduling/Tiling.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

/// The k axis that is the last coordinate of both operands, if it is short and
/// of a length that no wide access divides.
static std::optional<unsigned> findChannels(const KernelSpec &spec) {
  AffineExpr channels;
  for (const Access &operand : spec.operands) {
    if (operand.view.empty() || operand.view.back().stride != 1)
      return std::nullopt;
    auto last = dyn_cast<AffineDimExpr>(operand.view.back().index);
    if (!last || (channels && channels != last))
      return std::nullopt;
    channels = last;
  }
  Axis axis = spec.axes[cast<AffineDimExpr>(channels).getPosition()];
  int64_t count = getConstant(axis.extent).value_or(0);
  if (axis.kind != K || count < 3 || llvm::isPowerOf2_64(count) ||
      count * spec.operands[0].getElementBytes() > Target::kAccessBytes)
    return std::nullopt;
  return cast<AffineDimExpr>(channels).getPosition();
}

/// A copy of all that `operand` touches into a packed tensor, with `channels`
/// of them last, and the view by which `matmul` would read that.
static std::pair<KernelSpec, View>
planCopy(const KernelSpec &matmul, const Access &operand, int64_t channels) {
  KernelSpec copy(matmul.context);
  copy.condition = matmul.condition;
  copy.symbols = matmul.symbols;
  copy.inputs = {operand};
  copy.outputs.emplace_back();
  View repacked;
  auto constant = [&](int64_t value) {
    return getAffineConstantExpr(value, matmul.context);
  };
  for (Coordinate &coordinate : copy.inputs.front().view) {
    auto [low, high] =
        std::pair<int64_t, int64_t>(*getRange(matmul, coordinate.index));
    int64_t extent = high - low + 1;
    if (&coordinate == &copy.inputs.front().view.back())
      coordinate.bound = constant(std::exchange(extent, channels));
    // An even length keeps rows aligned to two pixels.
    else if (&coordinate + 1 == &copy.inputs.front().view.back() &&
             coordinate.bound)
      extent = llvm::alignTo(extent, 2);
    repacked.push_back({coordinate.index - low, {}, constant(1)});
    AffineExpr axis = copy.addAxis(M, constant(extent));
    coordinate.index = axis + low;
    copy.getOutput().view.push_back({axis, {}, constant(1)});
    for (View *view : {&repacked, &copy.getOutput().view})
      for (Coordinate &slower : llvm::drop_end(*view))
        slower.stride = slower.stride * extent;
  }
  return {copy, repacked};
}

SmallVector<KernelSpec, 2> kernel::padChannels(KernelSpec &matmul,
                                               ImplicitLocOpBuilder &b) {
  // The copies must be small beside the loads that they widen, and those must
  // be worth two more launches.
  constexpr double kMinReuse = 4, kMinLoads = 1 << 25;
  std::optional<unsigned> axis =
      matmul.isSimt() || matmul.opKind != OpKind::Matmul ||
              !matmul.zeroPoints.empty() || matmul.hasGroups() ||
              matmul.hasPrologue()
          ? std::nullopt
          : findChannels(matmul);
  if (!axis || llvm::any_of(matmul.operands, [&](const Access &operand) {
        return llvm::any_of(operand.view, [&](const Coordinate &coordinate) {
          auto range = getRange(matmul, coordinate.index);
          return !range || range->second - range->first >= INT32_MAX;
        });
      }))
    return {};

  AffineExpr &extent = matmul.axes[*axis].extent;
  int64_t channels = llvm::PowerOf2Ceil(*getConstant(extent));
  SmallVector<KernelSpec, 2> copies;
  SmallVector<View, 2> views;
  double copied = 0;
  for (const Access &operand : matmul.operands) {
    auto [copy, view] = planCopy(matmul, operand, channels);
    copied += estimate(copy.getExtent(M));
    copies.push_back(copy);
    views.push_back(view);
  }
  double loads = estimate(matmul.getExtent(Batch)) *
                 estimate(matmul.getExtent(M)) * estimate(matmul.getExtent(K));
  if (loads < std::max(kMinLoads, kMinReuse * copied))
    return {};

  extent = getAffineConstantExpr(channels, matmul.context);
  for (auto [operand, copy, view] :
       llvm::zip_equal(matmul.operands, copies, views)) {
    copy.getOutput().source =
        plan::AllocOp::create(b, operand.source.getType(),
                              copy.evaluate(b, copy.getExtent(M)).getIndex(b));
    operand = {copy.getOutput().source, view};
  }
  return copies;
}

KernelSpec kernel::repack(const KernelSpec &matmul, Access &operand,
                          ArrayRef<unsigned> axes, Type type,
                          ImplicitLocOpBuilder &b, int alignment) {
  KernelSpec copy(matmul.context);
  copy.condition = matmul.condition;
  copy.symbols = matmul.symbols;
  for (const Axis &axis : matmul.axes)
    copy.addAxis(M, axis.extent);
  copy.inputs = {operand};
  KernelSpec padded = copy;
  if (alignment != 1) {
    AffineExpr &length = padded.axes[axes.back()].extent;
    length = length.ceilDiv(alignment) * alignment;
  }
  copy.outputs = {{operand.source, getPackedView(padded, axes)}};
  operand.view = copy.getOutput().view;
  copy.keepAxes(axes);
  padded.keepAxes(axes);
  operand.source = copy.getOutput().source = plan::AllocOp::create(
      b, plan::BufferType::get(type),
      padded.evaluate(b, padded.getExtent(M)).getIndex(b));
  return copy;
}

/// The axes of `kinds` that `access` has, if each is a coordinate of its own.
static std::optional<SmallVector<unsigned>>
listPlainAxes(const KernelSpec &matmul, const Access &access,
              ArrayRef<AxisKind> kinds) {
  SmallVector<unsigned> axes;
  for (AxisKind kind : kinds)
    for (unsigned axis : matmul.getAxes(kind))
      if (dependsOn(access.view, axis))
        axes.push_back(axis);
  bool isPlain =
      axes.size() == access.view.size() &&
      llvm::all_of(access.view, [](const Coordinate &coordinate) {
        return !coordinate.bound && isa<AffineDimExpr>(coordinate.index);
      });
  return isPlain ? std::optional(axes) : std::nullopt;
}

static double countElements(const KernelSpec &matmul, ArrayRef<unsigned> axes) {
  double elements = 1;
  for (unsigned axis : axes)
    elements *= estimate(matmul.axes[axis].extent);
  return elements;
}

SmallVector<KernelSpec, 2> kernel::repackScales(KernelSpec &matmul,
                                                const Target &target,
                                                ImplicitLocOpBuilder &b) {
  // The rows of the other operand for which a wave loads a scale once.
  constexpr double kWaveRows = 128;
  if (matmul.opKind != OpKind::Matmul || !matmul.hasPrologue())
    return {};
  KernelSpec spec = matmul;
  simplifyAxes(spec);
  std::optional<MmaConfig> mma = MmaConfig::select(spec, target, Schedule());
  SmallVector<unsigned> sum = spec.getAxes(K);
  if (!mma || mma->scaling != MmaConfig::Scaling::Instruction ||
      sum.size() != 2 ||
      spec.axes[sum[1]].extent != mma->instruction.getScaleBlock())
    return {};
  int count = getExtent(mma->instruction.layout.scales);
  if (!spec.axes[sum[0]].extent.isMultipleOf(count))
    return {};

  std::array<std::optional<SmallVector<unsigned>>, 2> orders;
  for (auto [operand, prologue, order] :
       llvm::enumerate(spec.prologues, orders)) {
    const Access &scales = prologue.inputs[0];
    order = listPlainAxes(spec, scales, {Batch, K, M, N});
    if (!order || !dependsOn(scales.view, sum[0]))
      return {};
    // In place, each row's scales take a cycle of the L1 cache for each MMA.
    double cycles =
        countElements(spec, *order) / count / target.numCUs *
        std::ceil(estimate(spec.getExtent(operand ? M : N)) / kWaveRows);
    // Beside tensor DMA, scales have that cache to themselves.
    if ((cycles < 2 * target.speeds.launch || target.has(Feature::TensorDma)) &&
        !scales.source.getDefiningOp<plan::ConstantOp>())
      order.reset();
  }
  if (!orders[0] && !orders[1])
    return {};
  unsigned inner = spec.splitAxis(sum[0], count, K);
  SmallVector<KernelSpec, 2> copies;
  for (auto [prologue, order] : llvm::zip_equal(spec.prologues, orders)) {
    if (!order)
      continue;
    order->push_back(inner);
    Access &scales = prologue.inputs[0];
    copies.push_back(repack(spec, scales, *order, scales.getElementType(), b));
  }
  matmul = spec;
  return copies;
}

SmallVector<KernelSpec, 2> kernel::repackForWgmma(KernelSpec &matmul,
                                                  const Target &target,
                                                  ImplicitLocOpBuilder &b) {
  // Without wgmma and TMA, a large matmul takes twice as long, and more if its
  // rows are misaligned. A copy of those runs at a part of memory's rate.
  constexpr double kMisalignedLoss = 4, kMisalignedCost = 2;
  if (matmul.opKind != OpKind::Matmul || matmul.isSimt() ||
      matmul.hasPrologue() || matmul.hasGroups() ||
      !matmul.zeroPoints.empty() || !target.has(Feature::WarpgroupMma))
    return {};
  KernelSpec spec = matmul;
  simplifyAxes(spec);
  spec.alignment = Target::kAccessBytes;
  // A schedule that was chosen for the copies must find them again.
  Schedule withProducers = spec.schedule.withoutTiling();
  withProducers.copy = CopyKind::Engine;
  withProducers.loaders = target.countEngineLoaders();
  std::optional<MmaConfig> mma = MmaConfig::select(spec, target, withProducers);
  if (!mma || !mma->isWarpSpecialized || spec.isSimt())
    return {};

  double terms = 1;
  for (const Axis &axis : spec.axes)
    terms *= getConstant(axis.extent).value_or(0);
  double cost = 0, loss = 1,
         cycles = terms / mma->instruction.getRate() / Target::kSimdsPerCU /
                  target.numCUs;
  std::array<SmallVector<unsigned>, 2> orders;
  for (auto [number, operand, order] : llvm::enumerate(spec.operands, orders)) {
    Type type = operand.getElementType(), taken = mma->getOperandType(number);
    if (spec.computeTypes[number] != taken ||
        (type != taken && !(type.isF32() && taken.isTF32())))
      return {};
    AxisKind rows = number == 0 ? M : N;
    int bytes = operand.getElementBytes();
    bool isTurned = spec.getFastSide(operand) == 0;
    bool keepsOrder = !isTurned || mma->getTransposingRead(target);
    bool isAligned = spec.getWidest(operand) * bytes == Target::kAccessBytes;
    if (keepsOrder && isAligned)
      continue;
    auto axes = isTurned && keepsOrder
                    ? listPlainAxes(spec, operand, {Batch, K, rows})
                    : listPlainAxes(spec, operand, {Batch, rows, K});
    if (!axes || spec.getAxes(K).size() != 1)
      return {};
    order = *axes;
    if (spec.getWidest(operand) * bytes < 4)
      loss = kMisalignedLoss;
    if (!operand.source.getDefiningOp<plan::ConstantOp>())
      cost += 2 * countElements(spec, order) * bytes *
                  (isAligned ? 1 : kMisalignedCost) /
                  target.memoryBytesPerCycle +
              target.speeds.launch / 2.0;
  }
  if (cost >= loss * cycles || (orders[0].empty() && orders[1].empty()))
    return {};
  spec.alignment = matmul.alignment;
  SmallVector<KernelSpec, 2> copies;
  for (auto [operand, order] : llvm::zip_equal(spec.operands, orders))
    if (!order.empty())
      copies.push_back(
          repack(spec, operand, order, operand.getElementType(), b,
                 Target::kAccessBytes / operand.getElementBytes()));
  matmul = spec;
  return copies;
}

/// The axes of `operand` in the order of a tile, if it is better recoded once
/// than by each tile that loads it.
static std::optional<SmallVector<unsigned>>
planRecodedCopy(const KernelSpec &matmul, int operand, const Target &target) {
  // The vector instructions for an element, and the usual side of a tile.
  constexpr double kInstructions = 2, kTile = 256;
  const Access &access = matmul.operands[operand];
  auto axes = listPlainAxes(matmul, access, {Batch, M, N, K});
  if (!axes)
    return std::nullopt;
  double elements = countElements(matmul, *axes);
  double loads = std::ceil(estimate(matmul.getExtent(operand ? M : N)) / kTile);
  double inLoop = elements * loads * kInstructions / target.getVectorRate();
  double once =
      2 * elements / target.memoryBytesPerCycle + target.speeds.launch;
  if (inLoop < once && !access.source.getDefiningOp<plan::ConstantOp>())
    return std::nullopt;
  return axes;
}

void kernel::recodeOperands(KernelOpInterface op, const Target &target) {
  KernelSpec spec(op);
  // Halving commutes with a scale, unless the result is f16, whose range is
  // short.
  auto isRecoded = [&](int operand) {
    const ScalarRegion &prologue = spec.prologues[operand];
    Type rounded = spec.computeTypes[operand];
    return isa<Float8E4M3FNType>(spec.operands[operand].getElementType()) &&
           (prologue.body
                ? isa_and_present<Float8E4M3FNType>(getScaledType(prologue)) &&
                      !rounded.isF16()
                : isa<Float8E4M3FNType>(rounded));
  };
  if (spec.opKind != OpKind::Matmul || !target.has(Feature::Float8Fnuz) ||
      !isRecoded(0) || !isRecoded(1))
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto recode = [](ImplicitLocOpBuilder &b, ValueRange x) -> Elements {
    return {RecodeOp::create(b, x[0])};
  };
  Type fnuz = b.getType<Float8E4M3FNUZType>();
  Region prologues;
  for (auto [number, operand, prologue] :
       llvm::enumerate(spec.operands, spec.prologues)) {
    auto axes = planRecodedCopy(spec, number, target);
    if (axes)
      repack(spec, operand, *axes, fnuz, b).create(b, recode);
    if (!prologue.body)
      spec.computeTypes[number] = fnuz;
    if (!prologue.body && axes)
      continue;
    OpBuilder::InsertionGuard restore(b);
    Block *body =
        b.createBlock(&prologues, {}, operand.getElementType(), b.getLoc());
    for (const Access &input : prologue.inputs)
      body->addArgument(input.getElementType(), b.getLoc());
    Elements elements(body->getArguments());
    if (!axes)
      elements[0] = recode(b, elements).front();
    kernel::YieldOp::create(
        b, prologue.body ? inlineBody(b, *prologue.body, elements) : elements);
    prologue.body = body;
  }
  spec.create(b, [&](ImplicitLocOpBuilder &b, ValueRange arguments) {
    Elements whole = arguments;
    whole[0] =
        arith::MulFOp::create(b, whole[0], createFloat(b, spec.accType, 4));
    return inlineBody(b, *op.getBody(), whole);
  });
  op.erase();
}

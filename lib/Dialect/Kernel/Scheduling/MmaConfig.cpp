//===- MmaConfig.cpp - The choice of an MMA instruction -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/Tiling.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

/// Whether `instruction` sees every value of `type` when it is given as
/// `operand`. A chip may flush the denormals of a program's own type, but not
/// values that only widening would make denormal.
static bool takes(const Target &target, const Instruction &instruction,
                  Type operand, Type type) {
  if (!isExactlyConvertible(type, operand))
    return false;
  bool flushes = target.has(instruction.family == Instruction::Family::Dot
                                ? Feature::DotFlushes
                                : Feature::MatrixFlushes);
  if (!flushes || !operand.isF16() || !isFloat8(type))
    return true;
  const llvm::fltSemantics &narrow = cast<FloatType>(type).getFloatSemantics();
  return ilogb(APFloat::getSmallest(narrow)) >=
         APFloat::semanticsMinExponent(APFloat::IEEEhalf());
}

/// The fastest instruction that `schedule` allows and that `isWanted`, which
/// accumulates in `accType` and whose operands hold every value of `aType` and
/// `bType`.
static std::optional<Instruction>
selectInstruction(const Target &target, Type aType, Type bType, Type accType,
                  const Schedule &schedule,
                  function_ref<bool(const Instruction &)> isWanted) {
  auto getMerit = [&](const Instruction &instruction) {
    int unconverted =
        (instruction.aType == aType) + (instruction.bType == bType);
    return std::pair(instruction.getRate(), unconverted);
  };
  std::optional<InstructionKind> kind = schedule.instruction;
  int depth = schedule.tile.empty() ? 0 : schedule.tile[2];
  std::optional<Instruction> best;
  for (const Instruction &instruction :
       getInstructions(target, accType.getContext())) {
    if (instruction.accType == accType && isWanted(instruction) &&
        plan::isNibble(instruction.aType) == plan::isNibble(aType) &&
        depth % instruction.getDepth() == 0 &&
        (instruction.promotionDepth == 0 ||
         depth <= instruction.promotionDepth) &&
        (!kind ||
         instruction.isMatrix() == (kind != InstructionKind::Vector)) &&
        instruction.is32x32() == (kind == InstructionKind::Matrix32x32) &&
        takes(target, instruction, instruction.aType, aType) &&
        takes(target, instruction, instruction.bType, bType) &&
        (!best || getMerit(instruction) > getMerit(*best)))
      best = instruction;
  }
  return best;
}

constexpr int kSkinny = 32;

static bool isSkinny(const KernelSpec &spec, int side) {
  return getConstant(spec.getExtent(side ? N : M)).value_or(INT64_MAX) <=
         kSkinny;
}

/// Whether the four waves of a group lie along the output's fast side. That
/// costs wide stores, but a skinny matmul would not fill them otherwise.
static bool transposesWarpgroups(const KernelSpec &spec,
                                 const Schedule &schedule, int fastSide) {
  constexpr int kGroup = 4;
  if (!schedule.waves.empty())
    return schedule.waves[1 - fastSide] % kGroup != 0 &&
           schedule.waves[fastSide] % kGroup == 0;
  if (!schedule.tile.empty())
    return schedule.tile[1 - fastSide] <= kSkinny;
  return isSkinny(spec, 1 - fastSide);
}

/// Whether `prologue` is its element times one f8E8M0FNU, in a type that keeps
/// the product exact.
static bool onlyScales(const ScalarRegion &prologue) {
  if (prologue.inputs.size() != 1 ||
      !isa<Float8E8M0FNUType>(prologue.inputs[0].getElementType()))
    return false;
  Block &body = *prologue.body;
  Value product = body.getTerminator()->getOperand(0);
  if (auto narrowed = product.getDefiningOp<arith::TruncFOp>();
      narrowed && product.getType().isBF16())
    product = narrowed.getIn();
  auto widened = [&](int number) {
    return m_Op<arith::ExtFOp>(matchers::m_Val(body.getArgument(number)));
  };
  return product.getType().isF32() &&
         (matchPattern(product, m_Op<arith::MulFOp>(widened(0), widened(1))) ||
          matchPattern(product, m_Op<arith::MulFOp>(widened(1), widened(0))));
}

/// The instruction that applies the block scales of both operands, if any does.
static std::optional<MmaConfig> selectScaled(const KernelSpec &spec,
                                             const Target &target,
                                             const Schedule &schedule) {
  if (spec.isSimt() || spec.hasGroups() ||
      !llvm::all_of(spec.prologues, onlyScales))
    return std::nullopt;
  int fastSide = spec.getFastSide(spec.getOutput());
  // Shared memory holds whole bytes.
  auto getType = [&](int operand) {
    const Access &access = spec.operands[operand];
    Type type = access.getElementType();
    return isa<Float4E2M1FNType>(type) && !access.isPaired
               ? Float8E4M3FNType::get(spec.context)
               : type;
  };
  std::optional<Instruction> instruction = selectInstruction(
      target, getType(fastSide), getType(1 - fastSide), spec.accType, schedule,
      std::mem_fn(&Instruction::takesScales));
  if (!instruction)
    return std::nullopt;
  unsigned fastest = spec.getAxes(K).back();
  if (!spec.axes[fastest].extent.isMultipleOf(instruction->getScaleBlock()))
    return std::nullopt;
  // Padding would meet a scale, which may be NaN.
  for (auto [operand, prologue] : llvm::zip(spec.operands, spec.prologues))
    if (isBounded(operand.view) || dependsOn(prologue.inputs[0].view, fastest))
      return std::nullopt;
  return MmaConfig{*instruction, fastSide, {}, MmaConfig::Scaling::Instruction};
}

Type kernel::getScaledType(const ScalarRegion &prologue) {
  auto hasFlag = [](arith::ArithFastMathInterface op,
                    arith::FastMathFlags flag) {
    return op.getFastMathFlagsAttr() &&
           bitEnumContainsAll(op.getFastMathFlagsAttr().getValue(), flag);
  };
  Block &body = *prologue.body;
  Value result = body.getTerminator()->getOperand(0);
  if (auto narrowed = result.getDefiningOp<arith::TruncFOp>();
      narrowed && hasFlag(narrowed, arith::FastMathFlags::contract))
    result = narrowed.getIn();
  auto product = result.getDefiningOp<arith::MulFOp>();
  if (prologue.inputs.size() != 1 || !product || !result.getType().isF32() ||
      !hasFlag(product, arith::FastMathFlags::reassoc))
    return nullptr;
  auto getNarrow = [](Value value) -> Value {
    auto widened = value.getDefiningOp<arith::ExtFOp>();
    return widened ? widened.getIn() : value;
  };
  Value element = getNarrow(product.getLhs());
  auto recoded = element.getDefiningOp<RecodeOp>();
  return (recoded ? recoded.getValue() : element) == body.getArgument(0) &&
                 getNarrow(product.getRhs()) == body.getArgument(1) &&
                 isFloat8(element.getType())
             ? element.getType()
             : nullptr;
}

/// The 8-bit instruction, if scales by row or by long blocks of k are all that
/// the prologues apply.
static std::optional<MmaConfig> selectScalingSums(const KernelSpec &spec,
                                                  const Target &target,
                                                  const Schedule &schedule,
                                                  bool readsShared) {
  // Shorter blocks would cost as many vector instructions as the prologues.
  constexpr int64_t kLeastBlock = 64;
  if (!spec.hasPrologue() || spec.isSimt() || spec.isRagged(K))
    return std::nullopt;
  std::array<Type, 2> types;
  int64_t block = 0;
  for (auto [operand, prologue, rounded, type] : llvm::zip_equal(
           spec.operands, spec.prologues, spec.computeTypes, types)) {
    type = prologue.body ? getScaledType(prologue) : operand.getElementType();
    // Padding would meet a scale, which may be NaN.
    if (!type || !isFloat8(type) || isBounded(operand.view) ||
        (!prologue.body && rounded != type))
      return std::nullopt;
    if (!prologue.body || !spec.variesWithinSum(prologue.inputs[0]))
      continue;
    int64_t shared = 1;
    for (SmallVector<unsigned> axes = spec.getAxes(K);
         !axes.empty() && !dependsOn(prologue.inputs[0].view, axes.back());)
      shared *= spec.axes[axes.pop_back_val()].extent.getLargestKnownDivisor();
    block = std::gcd(block, std::max<int64_t>(shared, 1));
  }
  int fastSide = spec.getFastSide(spec.getOutput());
  if (readsShared && transposesWarpgroups(spec, schedule, fastSide))
    fastSide = 1 - fastSide;
  // The instruction must be no deeper than a block.
  std::optional<Instruction> instruction =
      selectInstruction(target, types[fastSide], types[1 - fastSide],
                        spec.accType, schedule, [&](const Instruction &row) {
                          return isFloat8(row.aType) &&
                                 row.readsShared() == readsShared &&
                                 block % row.getDepth() == 0;
                        });
  if (!instruction || block % kLeastBlock != 0 ||
      (!schedule.tile.empty() && block % schedule.tile[2] != 0))
    return std::nullopt;
  return MmaConfig{*instruction,
                   fastSide,
                   {},
                   MmaConfig::Scaling::Sums,
                   /*isWarpSpecialized=*/readsShared,
                   block};
}

std::optional<KernelSpec> kernel::takeInPairs(const KernelSpec &matmul,
                                              const Target &target) {
  if (matmul.opKind != OpKind::Matmul || matmul.isSimt())
    return std::nullopt;
  KernelSpec paired = matmul;
  unsigned fastest = matmul.getAxes(K).back();
  AffineExpr &extent = paired.axes[fastest].extent;
  if (!extent.isMultipleOf(2))
    return std::nullopt;
  extent = extent.floorDiv(2);
  if (SmallVector<int, 3> &tile = paired.schedule.tile; !tile.empty()) {
    if (tile[2] % 2 != 0)
      return std::nullopt;
    tile[2] /= 2;
  }
  for (auto [operand, pairs] :
       llvm::zip_equal(matmul.operands, paired.operands)) {
    Side along = matmul.getSide(operand, K);
    if (!isa<Float4E2M1FNType>(operand.getElementType()) || operand.isPaired ||
        isBounded(operand.view) || !along.isContiguous ||
        along.parts.size() != 1)
      return std::nullopt;
    pairs.isPaired = true;
    pairs.view.clear();
    for (auto [index, bound, stride] : operand.view) {
      // The fastest axis counts pairs itself, so the rest of its index is
      // halved.
      AffineExpr dim = getAffineDimExpr(fastest, matmul.context);
      bool isFastest = index.isFunctionOfDim(fastest);
      if (isFastest)
        index = index.replace(dim, getAffineConstantExpr(0, matmul.context));
      AffineExpr &halved = stride.isMultipleOf(2) ? stride : index;
      if (!halved.isMultipleOf(2))
        return std::nullopt;
      halved = halved.floorDiv(2);
      pairs.view.push_back({isFastest ? index + dim : index, bound, stride});
    }
  }
  if (!selectScaled(paired, target, paired.schedule))
    return std::nullopt;
  return paired;
}

std::optional<MmaConfig> MmaConfig::select(const KernelSpec &spec,
                                           const Target &target,
                                           const Schedule &schedule) {
  if (std::optional<MmaConfig> scaled = selectScaled(spec, target, schedule))
    return scaled;
  bool hasProducers =
      schedule.loaders > 0 && schedule.copy > CopyKind::Registers;
  if (auto scaled = selectScalingSums(spec, target, schedule,
                                      /*readsShared=*/hasProducers &&
                                          target.has(Feature::WarpgroupMma)))
    return scaled;
  auto selectWith = [&](bool flips,
                        bool readsShared) -> std::optional<MmaConfig> {
    int fastSide = spec.getFastSide(spec.getOutput());
    if (readsShared && spec.firstOperand == KernelSpec::Place::Streamed &&
        transposesWarpgroups(spec, schedule, fastSide))
      fastSide = 1 - fastSide;
    // mma.sync wants its larger operand's rows interleaved in registers.
    // Weights that lanes compute get there for free, and what is read would be
    // moved.
    if (!readsShared && target.has(Feature::Ldmatrix) &&
        spec.prologues[fastSide].body && !spec.prologues[1 - fastSide].body &&
        isSkinny(spec, 1 - fastSide))
      fastSide = 1 - fastSide;
    std::array<Type, 2> types;
    std::array<bool, 2> isFlipped;
    for (auto [operand, type] : llvm::enumerate(spec.computeTypes)) {
      isFlipped[operand] = flips && type.isUnsignedInteger();
      types[operand] =
          isFlipped[operand] ? IntegerType::get(spec.context, 8) : type;
    }
    auto selectFor = [&](int side) {
      return selectInstruction(
          target, types[side], types[1 - side], spec.accType, schedule,
          [&](const Instruction &row) {
            return row.readsShared() == readsShared &&
                   (row.promotionDepth == 0 || spec.allowsPromotion);
          });
    };
    std::optional<Instruction> instruction = selectFor(fastSide);
    // Where stores take single elements, neighbouring lanes should have them.
    // A split sum stores elsewhere, so this must not change which tiles fit.
    if (const Access &output = spec.getOutput();
        instruction && instruction->getRows() == instruction->getColumns() &&
        !readsShared && output.isBuffer() && !target.has(Feature::Ldmatrix) &&
        spec.getRunWidth(output, fastSide ? N : M) == 1)
      instruction = selectFor(fastSide = 1 - fastSide);
    if (!instruction)
      return std::nullopt;
    return MmaConfig{*instruction, fastSide, isFlipped, Scaling::None,
                     /*isWarpSpecialized=*/readsShared};
  };
  if (hasProducers)
    if (auto shared = selectWith(/*flips=*/false, /*readsShared=*/true))
      return shared;

  // Flipping costs corrections, so it must gain a faster instruction.
  auto plain = selectWith(/*flips=*/false, /*readsShared=*/false);
  if (!spec.accType.isInteger())
    return plain;
  auto flipped = selectWith(/*flips=*/true, /*readsShared=*/false);
  bool gains = flipped && (!plain || flipped->instruction.getRate() >
                                         plain->instruction.getRate());
  return gains ? flipped : plain;
}

std::optional<wave::ReadKind>
MmaConfig::getTransposingRead(const Target &target) const {
  using enum wave::ReadKind;
  int bytes = plan::getStorageBytes(instruction.aType);
  // Such elements are worth a read each. FMA's come in runs along the rows.
  if (bytes >= 4 && target.has(Feature::Ldmatrix) && !instruction.readsShared())
    return Plain;
  if (!instruction.isMatrix() || bytes > 2)
    return std::nullopt;
  if (target.has(Feature::DsReadTranspose))
    return DsReadTranspose;
  if (target.has(Feature::DsLoadTranspose))
    return DsLoadTranspose;
  if (!target.has(Feature::Ldmatrix) || bytes != 2)
    return std::nullopt;
  return instruction.readsShared() ? Plain : LdmatrixTranspose;
}

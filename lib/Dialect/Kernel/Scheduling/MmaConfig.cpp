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

/// The fastest instruction, of `kind` if that is given, that accumulates in
/// `accType` and whose operands hold every value of `aType` and `bType`. Its
/// depth divides `depth`, which may be 0.
static std::optional<Instruction>
selectInstruction(const Target &target, Type aType, Type bType, Type accType,
                  std::optional<InstructionKind> kind, int depth,
                  bool readsShared = false) {
  auto getMerit = [&](const Instruction &instruction) {
    int unconverted =
        (instruction.aType == aType) + (instruction.bType == bType);
    return std::pair(instruction.getRate(), unconverted);
  };
  std::optional<Instruction> best;
  for (const Instruction &instruction :
       getInstructions(target, accType.getContext())) {
    if (instruction.accType == accType &&
        instruction.readsShared() == readsShared &&
        depth % instruction.getDepth() == 0 &&
        (!kind ||
         instruction.isMatrix() == (kind == InstructionKind::Matrix)) &&
        takes(target, instruction, instruction.aType, aType) &&
        takes(target, instruction, instruction.bType, bType) &&
        (!best || getMerit(instruction) > getMerit(*best)))
      best = instruction;
  }
  return best;
}

/// Whether the four waves of a group lie along the output's fast side. That
/// costs wide stores, but a skinny matmul would not fill them otherwise.
static bool transposesWarpgroups(const KernelSpec &spec,
                                 const Schedule &schedule, int fastSide) {
  constexpr int kGroup = 4, kSkinny = 32;
  if (!schedule.waves.empty())
    return schedule.waves[1 - fastSide] % kGroup != 0 &&
           schedule.waves[fastSide] % kGroup == 0;
  if (!schedule.tile.empty())
    return schedule.tile[1 - fastSide] <= kSkinny;
  return getConstant(spec.getExtent(fastSide ? M : N)).value_or(INT64_MAX) <=
         kSkinny;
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
    Type type = spec.operands[operand].getElementType();
    return isa<Float4E2M1FNType>(type) ? Float8E4M3FNType::get(spec.context)
                                       : type;
  };
  std::optional<Instruction> instruction = selectInstruction(
      target, getType(fastSide), getType(1 - fastSide), spec.accType,
      schedule.instruction, schedule.tile.empty() ? 0 : schedule.tile[2]);
  if (!instruction || instruction->scaleBlock == 0)
    return std::nullopt;
  unsigned fastest = spec.getAxes(K).back();
  if (!spec.axes[fastest].extent.isMultipleOf(instruction->scaleBlock))
    return std::nullopt;
  // Padding would meet a scale, which may be NaN.
  for (auto [operand, prologue] : llvm::zip(spec.operands, spec.prologues))
    if (isBounded(operand.view) || dependsOn(prologue.inputs[0].view, fastest))
      return std::nullopt;
  return MmaConfig{*instruction, fastSide, {}, /*isScaled=*/true};
}

std::optional<MmaConfig> MmaConfig::select(const KernelSpec &spec,
                                           const Target &target,
                                           const Schedule &schedule) {
  if (std::optional<MmaConfig> scaled = selectScaled(spec, target, schedule))
    return scaled;
  auto selectWith = [&](bool flips,
                        bool readsShared) -> std::optional<MmaConfig> {
    int fastSide = spec.getFastSide(spec.getOutput());
    if (readsShared && spec.firstOperand == KernelSpec::Place::Streamed &&
        transposesWarpgroups(spec, schedule, fastSide))
      fastSide = 1 - fastSide;
    std::array<Type, 2> types;
    std::array<bool, 2> isFlipped;
    for (auto [operand, type] : llvm::enumerate(spec.computeTypes)) {
      isFlipped[operand] = flips && type.isUnsignedInteger();
      types[operand] =
          isFlipped[operand] ? IntegerType::get(spec.context, 8) : type;
    }
    std::optional<Instruction> instruction = selectInstruction(
        target, types[fastSide], types[1 - fastSide], spec.accType,
        schedule.instruction, schedule.tile.empty() ? 0 : schedule.tile[2],
        readsShared);
    if (!instruction)
      return std::nullopt;
    return MmaConfig{*instruction, fastSide, isFlipped, /*isScaled=*/false,
                     /*isWarpSpecialized=*/readsShared};
  };
  if (schedule.loaders > 0 && schedule.copy > CopyKind::Registers)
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

Type MmaConfig::getHeldType(int operand) const {
  Type type = getOperandType(operand);
  return type.isTF32() ? Float32Type::get(type.getContext())
                       : getSignlessType(type);
}

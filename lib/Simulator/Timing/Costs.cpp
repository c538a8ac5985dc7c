//===- Costs.cpp - What each instruction costs ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Timing/Costs.h"
#include "Syntax.h"

#include "llvm/ADT/StringExtras.h"

using namespace ck::sim;

static bool startsWithAny(StringRef name, StringRef prefixes) {
  return llvm::any_of(llvm::split(prefixes, ' '), [&](StringRef prefix) {
    return name.starts_with(prefix);
  });
}

static unsigned getImmediate(const Instruction &instruction) {
  return instruction.firstWord & 0xffff;
}

/// Returns how many times as long as an addition a vector instruction takes.
static unsigned getVectorFactor(StringRef name, const Parameters &parameters) {
  unsigned factor = name.contains("f64") ? parameters.doubleFactor : 1;
  if (startsWithAny(
          name, "v_exp_ v_log_ v_rcp_ v_rsq_ v_sqrt_ v_sin_ v_cos_ v_tanh_"))
    return std::max(factor, parameters.transcendentalFactor);
  if (startsWithAny(name,
                    "v_mul_lo_u32 v_mul_hi_u32_e v_mul_hi_i32_e "
                    "v_mad_u64 v_mad_i64 v_mad_co_ v_mad_nc_ v_mul_u64") ||
      name == "v_mul_hi_u32" || name == "v_mul_hi_i32")
    return parameters.integerMultiplyFactor;
  return factor;
}

static bool keepsVectorPort(StringRef name, const Parameters &parameters) {
  return !parameters.matrixIssueCycles || name.ends_with("f64") ||
         (parameters.wideMatrixBlocks && name.ends_with("_f32"));
}

static Cost getCost(const Instruction &instruction, unsigned waveSize,
                    const Parameters &parameters, bool matrixStallsWave) {
  StringRef name = instruction.getMnemonic();
  Cost cost;
  cost.kind = instruction.kind;
  cost.queue = instruction.queue;
  cost.waveCycles = cost.portCycles = parameters.issueInterval;
  switch (instruction.kind) {
  case InstructionClass::Scalar:
  case InstructionClass::ScalarMemory:
    cost.port = ScalarPort;
    break;
  case InstructionClass::Vector:
    cost.port = VectorPort;
    cost.waveCycles = cost.portCycles =
        waveSize / parameters.lanesPerClock * getVectorFactor(name, parameters);
    cost.awaitsMatrixUnit =
        parameters.packedDelay &&
        startsWithAny(
            name, "v_dot v_pk_add_f32 v_pk_mul_f32 v_pk_fma_f32 v_pk_mov_b32");
    break;
  case InstructionClass::Matrix:
    cost.port = VectorPort;
    if (matrixStallsWave)
      cost.waveCycles = instruction.matrixCycles;
    cost.matrixCycles = instruction.matrixCycles;
    cost.portCycles =
        keepsVectorPort(name, parameters)
            ? instruction.matrixCycles
            : std::min(parameters.matrixIssueCycles, instruction.matrixCycles);
    break;
  case InstructionClass::Lds:
    cost.port = LdsPort;
    break;
  case InstructionClass::VectorMemory:
    cost.port = MemoryPort;
    break;
  case InstructionClass::Branch:
    cost.port = BranchPort;
    break;
  case InstructionClass::Barrier:
  case InstructionClass::Wait:
    break;
  case InstructionClass::Other:
    if (name == "s_nop")
      cost.waveCycles *= getImmediate(instruction) % 16 + 1;
    else if (name == "s_sleep")
      cost.waveCycles += getImmediate(instruction) % 128 * 64;
    else if (name == "s_setprio")
      cost.priority = getImmediate(instruction) % 4;
    break;
  }
  return cost;
}

static bool overlapsAny(RegisterRange range, ArrayRef<RegisterRange> others) {
  return llvm::any_of(others, [&](RegisterRange other) {
    return range.first < other.end() && other.first < range.end();
  });
}

/// Notes the latest producers of the operands, within straight-line code.
static void findDependencies(ArrayRef<Instruction> instructions,
                             MutableArrayRef<Cost> costs, unsigned index,
                             const Parameters &parameters) {
  const Instruction &user = instructions[index];
  for (unsigned distance = 1; distance <= std::min(index, Cost::kWindow);
       ++distance) {
    const Instruction &producer = instructions[index - distance];
    const Cost &cost = costs[index - distance];
    if (!producer.fallsThrough)
      return;
    bool isMatrix = cost.matrixCycles;
    Cost::Dependency &dependency = costs[index].dependencies[isMatrix];
    if (cost.port != VectorPort || dependency.distance)
      continue;
    for (RegisterRange operand : user.reads) {
      if (!overlapsAny(operand, producer.writes))
        continue;
      // The matrix unit forwards its result to the next addend.
      bool accumulates = user.matrixCycles && overlapsAny(operand, user.writes);
      unsigned latency =
          isMatrix
              ? cost.matrixCycles + (accumulates ? 0 : parameters.matrixDrain)
              : cost.portCycles + parameters.vectorDrain;
      dependency = {uint8_t(distance),
                    std::max<uint8_t>(dependency.latency, latency)};
    }
  }
}

std::vector<Cost> ck::sim::getCosts(const Kernel &kernel,
                                    const Parameters &parameters) {
  ArrayRef<Instruction> instructions = kernel.program->instructions;
  std::vector<Cost> costs;
  // DISABLE_XDL_ARB_STALL is taken to hold for the code that follows its write.
  constexpr uint32_t kNoStall = 1 << 2;
  bool isStallOff = false;
  for (auto [index, instruction] : llvm::enumerate(instructions)) {
    if (auto write = parseHardwareWrite(instruction);
        write && write->first.name == "SCHED_MODE" &&
        write->first.getMask() & kNoStall)
      isStallOff = write->second.value_or(0) & kNoStall;
    costs.push_back(getCost(instruction, kernel.waveSize, parameters,
                            parameters.matrixStallsWave && !isStallOff));
    findDependencies(instructions, costs, index, parameters);
  }
  return costs;
}

//===- Program.cpp - Decoding a kernel's machine code ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CodeObject.h"
#include "Disassembler.h"
#include "Semantics/Decoder.h"
#include "Workgroup.h"

#include "llvm/ADT/BitVector.h"

using namespace ck::sim;

static std::vector<Instruction> decodeFunction(const Kernel &kernel,
                                               const Symbol &function,
                                               Disassembler &disassembler) {
  std::vector<Instruction> instructions;
  ArrayRef<uint8_t> bytes = kernel.codeObject->getBytes(function);
  auto append = [&]() -> Instruction & {
    Instruction &instruction = instructions.emplace_back();
    instruction.function = function.name;
    instruction.offset = function.size - bytes.size();
    instruction.address = function.address + instruction.offset;
    return instruction;
  };
  DecoderState state;
  while (bytes.size() >= sizeof(uint32_t)) {
    Instruction &instruction = append();
    memcpy(&instruction.firstWord, bytes.data(), sizeof(uint32_t));
    instruction.text = disassembler.take(bytes);
    instruction.size = function.size - bytes.size() - instruction.offset;
    instruction.source = kernel.codeObject->findSource(instruction.address);
    Decoder(kernel, state, instruction).run();
  }
  Instruction &end = append();
  end.text = "(end of the code)";
  end.fallsThrough = false;
  end.execute = [](Wave &wave) {
    wave.group.abort(wave, Fault::BadJump, "runs past the end of its code");
  };
  return instructions;
}

static bool onlyComputes(const Instruction &instruction) {
  using enum InstructionClass;
  return llvm::is_contained({Scalar, Vector, Matrix, Other},
                            instruction.kind) &&
         instruction.fallsThrough && instruction.queue == NoQueue &&
         !instruction.movesUndefinedBits && !instruction.applyIndex;
}

static std::unique_ptr<Burst> makeBurst(ArrayRef<Instruction> instructions) {
  llvm::BitVector used(kNumRegisters);
  for (const Instruction &instruction : instructions)
    for (RegisterRange range : llvm::concat<const RegisterRange>(
             instruction.reads, instruction.writes))
      used.set(range.first, range.end());
  auto burst = std::make_unique<Burst>();
  burst->size = instructions.size();
  for (Register reg : used.set_bits())
    burst->registers.push_back(reg);
  return burst;
}

static void findBursts(Program &program) {
  std::vector<Instruction> &instructions = program.instructions;
  llvm::BitVector isTarget(instructions.size());
  for (const Instruction &instruction : instructions)
    if (std::optional<unsigned> target = program.getTarget(instruction))
      isTarget.set(*target);
  for (unsigned begin = 0, end = 1; end < instructions.size(); ++end) {
    if (onlyComputes(instructions[begin]) && onlyComputes(instructions[end]) &&
        !isTarget[end])
      continue;
    if (end - begin > 1)
      instructions[begin].burst =
          makeBurst(ArrayRef(instructions).slice(begin, end - begin));
    begin = end;
  }
}

Program::Program(const Kernel &kernel) {
  Disassembler disassembler(kernel);
  instructions = decodeFunction(kernel, kernel.code, disassembler);
  if (llvm::any_of(instructions, [](const Instruction &instruction) {
        return instruction.kind == InstructionClass::Branch &&
               (!instruction.target || !instruction.writes.empty());
      })) {
    std::vector<Instruction> before;
    for (const Symbol &callee : kernel.codeObject->getCallees())
      llvm::move(decodeFunction(kernel, callee, disassembler),
                 std::back_inserter(callee.address < kernel.code.address
                                        ? before
                                        : instructions));
    instructions.insert(instructions.begin(),
                        std::make_move_iterator(before.begin()),
                        std::make_move_iterator(before.end()));
  }
  unsigned maxVgprs = kernel.codeObject->getChip().architecture.maxVgprs;
  if (maxVgprs > 256)
    applyVgprMsbs(kernel, *this);

  for (const Instruction &instruction : instructions) {
    for (RegisterRange range : llvm::concat<const RegisterRange>(
             instruction.reads, instruction.writes)) {
      if (range.first >= kFirstAgpr)
        numAgprs = std::max(numAgprs, range.end() - kFirstAgpr);
      else if (isVector(range.first))
        numVgprs = std::max(numVgprs, range.end() - kFirstVgpr);
    }
    comparesAndSwaps |= instruction.comparesAndSwaps;
    copiesAsynchronously |= isAsynchronous(instruction.queue);
    usesNamedBarriers |= instruction.barrier == BarrierKind::Named;
    indexesRegisters |= bool(instruction.applyIndex);
    // Relative indexing can reach any register.
    if (instruction.applyIndex ||
        (instruction.movesUndefinedBits &&
         instruction.kind == InstructionClass::Vector))
      numVgprs = std::max(numVgprs, maxVgprs);
  }
  findBursts(*this);
}

const Instruction *Program::find(uint64_t address) const {
  // The last match, since a function's end may be the next one's start.
  auto next = llvm::partition_point(instructions, [&](const Instruction &at) {
    return at.address <= address;
  });
  if (next == instructions.begin() || std::prev(next)->address != address)
    return nullptr;
  return &*std::prev(next);
}

std::optional<unsigned> Program::getTarget(const Instruction &branch) const {
  const Instruction *target = branch.target ? find(*branch.target) : nullptr;
  return target ? std::optional(getIndex(*target)) : std::nullopt;
}

std::string Listing::describe() const {
  return (function + "+" + toHex(offset) + " `" + text + "`" +
          (source.empty() ? "" : " (" + source + ")"))
      .str();
}

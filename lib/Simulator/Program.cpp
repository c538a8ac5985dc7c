//===- Program.cpp - Decoding a kernel's machine code ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CodeObject.h"
#include "Semantics/Decoder.h"
#include "Workgroup.h"

#include "llvm-c/Disassembler.h"
#include "llvm-c/Target.h"
#include "llvm/ADT/BitVector.h"

using namespace ck::sim;

namespace {
class Disassembler {
public:
  explicit Disassembler(const Kernel &kernel) {
    static std::once_flag registered;
    std::call_once(registered, [] {
      LLVMInitializeAMDGPUTargetInfo();
      LLVMInitializeAMDGPUTargetMC();
      LLVMInitializeAMDGPUDisassembler();
    });
    const Chip &chip = kernel.codeObject->getChip();
    std::string features = "+wavefrontsize" + std::to_string(kernel.waveSize);
    // Without this, the upper half of v1 is printed as v129.
    if (chip.isAtLeast(Generation::Gfx11))
      features += ",+real-true16";
    context = LLVMCreateDisasmCPUFeatures(
        "amdgcn-amd-amdhsa", chip.name.str().c_str(), features.c_str(), nullptr,
        0, nullptr, nullptr);
  }
  Disassembler(const Disassembler &) = delete;
  ~Disassembler() { LLVMDisasmDispose(context); }

  /// Returns the text of the first instruction and drops it from `bytes`.
  std::string take(ArrayRef<uint8_t> &bytes) const {
    char text[512];
    size_t size =
        LLVMDisasmInstruction(context, const_cast<uint8_t *>(bytes.data()),
                              bytes.size(), 0, text, sizeof text);
    if (size) {
      bytes = bytes.drop_front(size);
      return StringRef(text).trim().str();
    }
    uint32_t word = 0;
    memcpy(&word, bytes.data(), sizeof word);
    bytes = bytes.drop_front(sizeof word);
    return ".long " + toHex(word);
  }

private:
  LLVMDisasmContextRef context;
};
} // namespace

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
        return StringRef(instruction.text).starts_with("s_swappc") ||
               StringRef(instruction.text).starts_with("s_setpc") ||
               StringRef(instruction.text).starts_with("s_call");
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

  for (const Instruction &instruction : instructions) {
    for (RegisterRange range : llvm::concat<const RegisterRange>(
             instruction.reads, instruction.writes)) {
      if (range.first >= kFirstAgpr)
        numAgprs = std::max(numAgprs, range.end() - kFirstAgpr);
      else if (isVector(range.first))
        numVgprs = std::max(numVgprs, range.end() - kFirstVgpr);
    }
    comparesAndSwaps |= instruction.comparesAndSwaps;
    // Relative indexing can reach any register.
    if (instruction.applyIndex ||
        (instruction.movesUndefinedBits &&
         instruction.kind == InstructionClass::Vector))
      numVgprs = 256;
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

//===- Disassembler.cpp - From machine code to text -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Disassembler.h"

#include "llvm-c/Disassembler.h"
#include "llvm-c/Target.h"

using namespace ck::sim;

namespace {
using Words = std::array<uint32_t, 5>;

/// Bits that select nothing, for which LLVM accepts only the value that it
/// writes itself. AMD's own code objects have other values there.
struct UnusedBits {
  Generation generation;
  /// The instructions whose first word, under `opcodeMask`, is `opcode`.
  uint32_t opcodeMask;
  uint32_t opcode;
  /// The bits, and LLVM's value, in the first word and the second.
  uint64_t mask;
  uint64_t value;
};
} // namespace

constexpr UnusedBits kUnusedBits[] = {
    // DIM, DMASK and VADDR4 of tensor_load_to_lds and tensor_store_from_lds.
    {Generation::Gfx125, 0xfc3f8000, 0xd0310000, 0xff00000003c00007,
     0x7c00000000400001},
    // SRC2 of the first half of v_wmma_scale and of v_wmma_scale16.
    {Generation::Gfx125, 0xffff0000, 0xcc350000, 0x07fc000000000000,
     0x0400000000000000},
    {Generation::Gfx125, 0xffff0000, 0xcc3a0000, 0x07fc000000000000,
     0x0400000000000000},
    // OPSEL_HI of v_wmma_f32_32x16x128_f4, which has only one type.
    {Generation::Gfx125, 0xffff0000, 0xcc880000, 0x1800000000004000,
     0x1800000000004000},
};

/// A scaled WMMA is two instructions of two words each, so this recurs once.
static void setUnusedBits(Generation generation, Words &words,
                          unsigned at = 0) {
  for (const UnusedBits &row : kUnusedBits) {
    if (row.generation != generation ||
        (words[at] & row.opcodeMask) != row.opcode)
      continue;
    for (unsigned word = 0; word < 2; ++word)
      words[at + word] = (words[at + word] & ~(row.mask >> 32 * word)) |
                         row.value >> 32 * word;
    if (!at && (row.opcode == 0xcc350000 || row.opcode == 0xcc3a0000))
      setUnusedBits(generation, words, 2);
  }
}

Disassembler::Disassembler(const Kernel &kernel)
    : generation(kernel.codeObject->getChip().architecture.generation) {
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

Disassembler::~Disassembler() { LLVMDisasmDispose(context); }

std::string Disassembler::take(ArrayRef<uint8_t> &bytes) const {
  Words words = {};
  size_t available = std::min(bytes.size(), sizeof words);
  memcpy(words.data(), bytes.data(), available);
  uint32_t first = words[0];
  setUnusedBits(generation, words);
  char text[512];
  size_t size =
      LLVMDisasmInstruction(context, reinterpret_cast<uint8_t *>(words.data()),
                            available, 0, text, sizeof text);
  bytes = bytes.drop_front(size ? size : sizeof first);
  return size ? StringRef(text).trim().str() : ".long " + toHex(first);
}

//===- CodeObject.h - A loaded HSACO and its kernels ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_CODEOBJECT_H
#define CK_SIMULATOR_CODEOBJECT_H

#include "Chip.h"
#include "Finding.h"
#include "Memory.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/AMDHSAKernelDescriptor.h"

namespace ck::sim {

class CodeObject;
class LineTables;

struct Symbol {
  std::string name;
  uint64_t address;
  uint64_t size;
};

struct KernelArgument {
  /// The metadata's `.value_kind`.
  std::string kind;
  uint64_t offset;
  uint64_t size;

  bool isHidden() const { return StringRef(kind).starts_with("hidden_"); }
};

struct Kernel {
  const CodeObject *codeObject = nullptr;
  /// The name, entry point and extent of the code.
  Symbol code;
  llvm::amdhsa::kernel_descriptor_t descriptor = {};
  std::vector<KernelArgument> arguments;
  /// The size of the argument segment, hidden arguments included.
  uint64_t argumentBytes = 0;
  unsigned maxWorkgroupSize = 1024;
  unsigned waveSize = 64;
  /// The extents of a cluster, if the kernel was compiled for them.
  std::optional<Dim3> cluster;
  /// Decoded at the first launch.
  std::unique_ptr<Program> program;
  /// Found at the first launch with checks.
  std::optional<Hazards> hazards;

  /// The vector registers that each lane is given, of both files if they are
  /// one.
  unsigned getNumVectorRegisters() const;
};

/// Reads a field of a kernel descriptor, given its mask.
constexpr unsigned getField(uint32_t word, uint32_t mask) {
  return (word & mask) >> std::countr_zero(mask);
}

/// A code object, placed in device memory and relocated.
class CodeObject {
public:
  /// Returns the bytes of the ELF file at `image`, for callers that were given
  /// no length. They are empty if it is not one.
  static StringRef measure(const void *image);

  static Expected<std::unique_ptr<CodeObject>> load(StringRef bytes,
                                                    AddressSpace &memory);
  ~CodeObject();

  const Chip &getChip() const { return *chip; }
  uint64_t getAddress() const { return image->address; }
  /// Whether the code may run with SRAM error correction on.
  bool allowsEcc() const { return ecc; }
  ArrayRef<uint8_t> getBytes(const Symbol &symbol) const {
    return {image->getHostPointer(symbol.address), symbol.size};
  }
  /// The functions that are not kernels, in order of address.
  ArrayRef<Symbol> getCallees() const { return callees; }

  /// Returns the file and line of an instruction, or "" if they are not known.
  std::string findSource(uint64_t address) const;

  Kernel *findKernel(StringRef name);
  const Symbol *findVariable(StringRef name) const;
  bool owns(const Kernel *kernel) const;

private:
  class Loader;
  explicit CodeObject(AddressSpace &memory);

  AddressSpace &memory;
  Allocation *image = nullptr;
  const Chip *chip = nullptr;
  bool ecc = false;
  llvm::StringMap<Kernel> kernels;
  llvm::StringMap<Symbol> variables;
  std::vector<Symbol> callees;
  std::unique_ptr<LineTables> lineTables;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_CODEOBJECT_H

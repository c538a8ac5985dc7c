//===- Fixtures.h - Code objects made by hand -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TEST_RUNTIME_FIXTURES_H
#define CK_TEST_RUNTIME_FIXTURES_H

#include "CK/Runtime/Module.h"
#include "gtest/gtest.h"

#include <cstring>
#include <elf.h>

namespace ckrt::test {

/// The smallest ELF file that carries `plan`.
inline std::string wrapPlan(std::string_view plan) {
  constexpr char names[] = "\0.shstrtab\0.ck.plan";
  struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
  } head = {};
  std::memcpy(head.header.e_ident, ELFMAG, SELFMAG);
  head.header.e_ident[EI_CLASS] = ELFCLASS64;
  head.header.e_ident[EI_DATA] = ELFDATA2LSB;
  head.header.e_machine = EM_AMDGPU;
  head.header.e_shoff = sizeof(Elf64_Ehdr);
  head.header.e_shentsize = sizeof(Elf64_Shdr);
  head.header.e_shnum = 3;
  head.header.e_shstrndx = 1;
  size_t planOffset = sizeof(head) + sizeof(names);
  head.sections[1] = {1, SHT_STRTAB, 0, 0, sizeof(head), sizeof(names),
                      0, 0,          1, 0};
  head.sections[2] = {11, SHT_PROGBITS, 0, 0, planOffset, plan.size(), 0, 0, 1,
                      0};
  return std::string(reinterpret_cast<char *>(&head), sizeof(head))
      .append(names, sizeof(names))
      .append(plan);
}

/// A plan of format version 1, which every later release must still read.
/// `axpy` takes x (? by 64, any row stride), y (packed) and two scalars.
constexpr std::string_view versionOnePlan = R"({
  "version": 1, "target": "gfx942", "later_key": true,
  "functions": [{
    "name": "axpy",
    "arguments": [{"type": "f16", "shape": [null, 64], "strides": [null, 1]},
                  {"type": "f16", "shape": [null, 64]},
                  {"type": "f64"}, {"type": "i8"}],
    "results": [{"type": "f16", "shape": [0, 1], "strides": [null, 1],
                 "alias": 1}],
    "values": [["dim", 0, 0], ["const", 64], ["const", 0], ["const", 1],
               ["ceildiv", 0, 1], ["dim", 1, 0], ["eq", 0, 5], ["mul", 0, 1],
               ["scalar", 3], ["alignment", 0], ["lt", 9, 1],
               ["result_stride", 0, 0]],
    "checks": [{"condition": 6, "message": "rows differ: {} and {}",
                "values": [0, 5]}],
    "workspace": 7,
    "launches": [
      {"kernel": "main", "when": 3, "grid": [4, 3, 3], "block": [256, 1, 1],
       "arguments": [{"kind": "argument", "index": 0, "offset": 2},
                     {"kind": "result", "index": 0, "offset": 1},
                     {"kind": "workspace", "offset": 3},
                     {"kind": "constant", "symbol": "table", "offset": 1},
                     {"kind": "i32", "value": 11},
                     {"kind": "i32_high", "value": 8},
                     {"kind": "scalar", "index": 2, "word": 1},
                     {"kind": "scalar", "index": 3, "word": 0}]},
      {"kernel": "unaligned", "when": 10, "grid": [3, 3, 3],
       "block": [64, 1, 1], "arguments": []}]
  }]
})";

/// `text` with the first `from` replaced by `to`.
inline std::string replace(std::string_view text, std::string_view from,
                           std::string_view to) {
  size_t position = text.find(from);
  EXPECT_NE(position, std::string_view::npos) << from;
  return std::string(text).replace(position, from.size(), to);
}

inline testing::AssertionResult fails(CKStatus status, CKStatus expected,
                                      std::string_view reason) {
  if (status == expected &&
      std::string_view(ckGetLastError()).find(reason) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "status " << status << ", last error: " << ckGetLastError();
}

} // namespace ckrt::test

#endif // CK_TEST_RUNTIME_FIXTURES_H

//===- Fuzzer.h - What the harnesses share ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TEST_FUZZ_FUZZER_H
#define CK_TEST_FUZZ_FUZZER_H

#include "llvm/ADT/StringRef.h"

#include <cstdlib>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

/// Each harness defines this.
void fuzz(llvm::StringRef input);

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  fuzz({data, size});
  return 0;
}

inline void require(bool condition) {
  if (!condition)
    std::abort();
}

/// The path of a file with these contents, until the next call.
inline std::string getFileWith(llvm::StringRef contents) {
  static int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 &&
          pwrite(file, contents.data(), contents.size(), 0) ==
              ssize_t(contents.size()));
  return "/proc/self/fd/" + std::to_string(file);
}

#endif // CK_TEST_FUZZ_FUZZER_H

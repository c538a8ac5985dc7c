//===- Npy.cpp - Fuzzes NumPy's files -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// An array that is accepted must survive being written and read again.
//
//===----------------------------------------------------------------------===//

#include "Runner/Npy.h"

#include "Fuzzer.h"

using namespace mlir::ck;
using llvm::StringRef;

static std::optional<NpyFile> read(StringRef bytes, CKType type) {
  return llvm::expectedToOptional(NpyFile::parse(
      llvm::MemoryBuffer::getMemBuffer(bytes, "input", false), type));
}

void fuzz(StringRef input) {
  for (CKType type : {CKTypeF64, CKTypeI32, CKTypeBF16, CKTypeI4, CKTypeI1}) {
    std::optional<NpyFile> file = read(input, type);
    if (!file)
      continue;
    HostTensor tensor = llvm::cantFail(HostTensor::create(file->getLayout()));
    llvm::cantFail(file->copyTo(tensor));
    std::string bytes;
    llvm::raw_string_ostream os(bytes);
    writeNpy(tensor, os);
    std::optional<NpyFile> again = read(bytes, type);
    require(again && describe(again->getLayout()) == describe(tensor.value));
    for (int64_t position = 0; position < tensor.getNumElements(); ++position)
      require(again->getBits(position) == file->getBits(position));
  }
}

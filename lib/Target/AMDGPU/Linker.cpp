//===- Linker.cpp - lld, as a guest in someone's process ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// lld expects a process of its own. Two of the functions that it calls are
// therefore wrapped at link time (see CMakeLists.txt): one would reset the
// host's command line, and the other install signal handlers and keep a name
// for ever.
//
//===----------------------------------------------------------------------===//

#include "Toolchain.h"

#include "lld/Common/Driver.h"
#include "llvm/Support/FileOutputBuffer.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

#include <fstream>
#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace mlir;
using namespace mlir::ck;

/// Where the output goes, while this thread runs lld for us.
static thread_local SmallVector<char, 0> *linked = nullptr;

namespace {
struct MemoryOutput : llvm::FileOutputBuffer {
  MemoryOutput(StringRef path, SmallVector<char, 0> &bytes)
      : FileOutputBuffer(path), bytes(bytes) {}

  uint8_t *getBufferStart() const override {
    return reinterpret_cast<uint8_t *>(bytes.data());
  }
  uint8_t *getBufferEnd() const override {
    return getBufferStart() + bytes.size();
  }
  size_t getBufferSize() const override { return bytes.size(); }
  llvm::Error commit() override { return llvm::Error::success(); }

  SmallVector<char, 0> &bytes;
};
} // namespace

using Output = llvm::Expected<std::unique_ptr<llvm::FileOutputBuffer>>;

namespace mlir::ck::wrapped {
void resetOptions() asm("__wrap_" CK_RESET_OPTIONS);
void reallyResetOptions() asm("__real_" CK_RESET_OPTIONS);
Output createOutput(StringRef, size_t,
                    unsigned) asm("__wrap_" CK_CREATE_OUTPUT);
Output reallyCreateOutput(StringRef, size_t,
                          unsigned) asm("__real_" CK_CREATE_OUTPUT);
} // namespace mlir::ck::wrapped

void wrapped::resetOptions() {
  if (!linked)
    reallyResetOptions();
}

Output wrapped::createOutput(StringRef path, size_t size, unsigned flags) {
  if (!linked)
    return reallyCreateOutput(path, size, flags);
  linked->assign(size, 0);
  return std::make_unique<MemoryOutput>(path, *linked);
}

CodeOrError ck::linkCodeObject(ArrayRef<SmallVector<char, 0>> objects) {
  SmallVector<const char *> arguments = {
      "ld.lld", "-shared", "--no-undefined", "--threads=1", "-o", "/dev/null"};
  std::vector<SmallString<128>> inputs(objects.size());
  std::vector<llvm::FileRemover> removers(objects.size());
  for (auto [object, input, remover] :
       llvm::zip_equal(objects, inputs, removers)) {
    if (std::error_code error =
            llvm::sys::fs::createTemporaryFile("ck-mlir", "o", input))
      return llvm::createStringError("cannot make a temporary file: " +
                                     error.message());
    remover.setFile(input);
    // Not `writeToOutput`, which installs signal handlers too.
    std::ofstream file(arguments.emplace_back(input.c_str()), std::ios::binary);
    if (!file.write(object.data(), object.size()).flush())
      return llvm::createStringError("cannot write " + input);
  }

  SmallVector<char, 0> output;
  llvm::SaveAndRestore redirect(linked, &output);
  std::string messages;
  llvm::raw_string_ostream log(messages);
  // lld keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  lld::Result result =
      lld::lldMain(arguments, log, log, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0)
    return llvm::createStringError("cannot link the code object: " + messages);
  return output;
}

//===- OutputFiles.cpp - Files that appear whole or not at all ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "OutputFiles.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::ck;
namespace fs = llvm::sys::fs;

static Error cannotWrite(StringRef path, std::error_code error) {
  return error ? badInput("cannot write '{0}': {1}", path, error.message())
               : Error::success();
}

static std::error_code fill(llvm::raw_fd_ostream &os,
                            function_ref<void(raw_ostream &)> write) {
  write(os);
  os.flush();
  std::error_code error = os.error();
  os.clear_error();
  return error;
}

OutputFiles::~OutputFiles() {
  for (auto &[file, destination] : staged)
    llvm::consumeError(file.discard());
}

Error OutputFiles::add(StringRef path,
                       function_ref<void(raw_ostream &)> write) {
  // A pipe or a device cannot be replaced, and holds nothing to spare.
  fs::file_status status;
  bool exists = !fs::status(path, status);
  if (exists && !fs::is_regular_file(status)) {
    std::error_code error;
    llvm::raw_fd_ostream os(path, error);
    return cannotWrite(path, error ? error : fill(os, write));
  }

  // Through a symbolic link, it is the file that is replaced.
  SmallString<128> destination = path;
  if (exists)
    if (std::error_code error = fs::real_path(path, destination))
      return cannotWrite(path, error);
  SmallString<128> model = llvm::sys::path::parent_path(destination);
  llvm::sys::path::append(model, ".ck-run-%%%%%%%%");
  Expected<fs::TempFile> file = fs::TempFile::create(
      model, exists ? status.permissions() : fs::all_read | fs::all_write);
  if (!file)
    return cannotWrite(path, llvm::errorToErrorCode(file.takeError()));
  llvm::raw_fd_ostream os(file->FD, /*shouldClose=*/false);
  staged.emplace_back(std::move(*file), destination);
  return cannotWrite(path, fill(os, write));
}

Error OutputFiles::commit() {
  while (!staged.empty()) {
    auto [file, destination] = std::move(staged.back());
    staged.pop_back();
    if (Error error = file.keep(destination))
      return cannotWrite(destination, llvm::errorToErrorCode(std::move(error)));
  }
  return Error::success();
}

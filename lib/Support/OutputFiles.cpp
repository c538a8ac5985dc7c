//===- OutputFiles.cpp - Files that appear whole or not at all ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Support/OutputFiles.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <fcntl.h>
#include <filesystem>
#include <random>
#include <unistd.h>

using namespace mlir;
using namespace mlir::ck;
using llvm::Error;
namespace fs = llvm::sys::fs;

static Error cannotWrite(StringRef path, std::error_code error) {
  return error ? llvm::createStringError("cannot write '" + path +
                                         "': " + error.message())
               : Error::success();
}

static std::error_code writeTo(llvm::raw_fd_ostream &os,
                               function_ref<void(raw_ostream &)> write) {
  write(os);
  os.flush();
  std::error_code error = os.error();
  os.clear_error();
  return error;
}

OutputFiles::Staged::~Staged() {
  if (descriptor >= 0)
    close(descriptor);
  if (hasName)
    unlink(temporary.c_str());
}

std::error_code OutputFiles::Staged::open() {
  std::string folder = llvm::sys::path::parent_path(destination).str();
  temporary = folder + "/.ck-" + std::to_string(std::random_device()());

  // A file without a name vanishes even if the process is killed outright.
  if (fs::exists("/proc/self/fd"))
    descriptor = ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor >= 0)
    return {};
  std::error_code error =
      fs::openFileForWrite(temporary, descriptor, fs::CD_CreateNew);
  hasName = !error;
  if (hasName)
    llvm::sys::RemoveFileOnSignal(temporary);
  return error;
}

std::error_code OutputFiles::Staged::moveIntoPlace() {
  std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  if (!hasName && linkat(AT_FDCWD, link.c_str(), AT_FDCWD, temporary.c_str(),
                         AT_SYMLINK_FOLLOW))
    return llvm::errnoAsErrorCode();
  // A network's file system may say only now that it is full.
  std::error_code error = close(std::exchange(descriptor, -1))
                              ? llvm::errnoAsErrorCode()
                              : fs::rename(temporary, destination);
  hasName = bool(error);
  return error;
}

/// The absolute name of the file behind `path`, which need not exist.
static std::string followLinks(std::filesystem::path path,
                               std::error_code &error) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    path = std::filesystem::weakly_canonical(
        std::filesystem::current_path(error) / path, error);
    std::error_code isNoLink;
    std::filesystem::path next = std::filesystem::read_symlink(path, isNoLink);
    if (error || isNoLink)
      return path;
    path.replace_filename(next);
  }
  error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  return path;
}

Error OutputFiles::add(StringRef path,
                       function_ref<void(raw_ostream &)> write) {
  // A pipe or a device cannot be replaced, and holds nothing to spare.
  fs::file_status status;
  bool exists = !fs::status(path, status);
  // Replacing the file behind /dev/stdout would lose what others write to it.
  for (auto [descriptor, os] : {std::pair(STDOUT_FILENO, &llvm::outs()),
                                std::pair(STDERR_FILENO, &llvm::errs())})
    if (fs::file_status own;
        exists && !fs::status(descriptor, own) && fs::equivalent(status, own))
      return cannotWrite(path, writeTo(*os, write));
  if (exists && !fs::is_regular_file(status)) {
    std::error_code error;
    llvm::raw_fd_ostream os(path, error);
    return cannotWrite(path, error ? error : writeTo(os, write));
  }

  // Through a symbolic link, it is the file that is replaced.
  std::error_code error;
  std::string destination = followLinks(path.str(), error);
  if (error)
    return cannotWrite(path, error);
  if (llvm::is_contained(
          llvm::map_range(staged, std::mem_fn(&Staged::destination)),
          destination))
    return llvm::createStringError("'" + path + "' is named for two outputs");
  Staged &file = staged.emplace_back();
  file.destination = destination;
  if (std::error_code error = file.open())
    return cannotWrite(path, error);
  // Some file systems have no permissions to keep.
  if (exists)
    std::ignore = fs::setPermissions(file.descriptor, status.permissions());
  llvm::raw_fd_ostream os(file.descriptor, /*shouldClose=*/false);
  return cannotWrite(path, writeTo(os, write));
}

Error OutputFiles::commit() {
  for (; !staged.empty(); staged.pop_back())
    if (std::error_code error = staged.back().moveIntoPlace())
      return cannotWrite(staged.back().destination, error);
  return Error::success();
}

Error ck::writeOutput(StringRef path, StringRef bytes) {
  auto write = [&](raw_ostream &os) { os << bytes; };
  if (path == "-")
    return cannotWrite(path, writeTo(llvm::outs(), write));
  OutputFiles files;
  if (Error error = files.add(path, write))
    return error;
  return files.commit();
}

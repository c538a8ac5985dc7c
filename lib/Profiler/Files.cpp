//===- Files.cpp - Read problems from commands and files ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "Table.h"

#include "CK/Support/InputFiles.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

static Expected<SmallVector<std::string>> readLines(StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return badInput("cannot read '{0}': {1}", path, file.getError().message());
  std::unique_ptr<llvm::MemoryBuffer> decoded = decodeText(**file);
  StringRef text = decoded->getBuffer();

  SmallVector<std::string> lines(1);
  while (!text.empty()) {
    if (text.consume_front("\r\n") || text.consume_front("\n") ||
        text.consume_front("\r")) {
      lines.emplace_back();
    } else if (text.consume_front("\u00A0")) {
      lines.back() += ' ';
    } else if (text.consume_front("\x1B[")) {
      // A terminal's colour.
      text = text.ltrim("0123456789;");
      text.consume_front("m");
    } else {
      lines.back() += text.front();
      text = text.drop_front();
    }
  }
  return lines;
}

/// Adds the commands of a line, and says whether it has any.
static bool readCommands(StringRef line, StringRef place, Workload &workload) {
  size_t count = workload.problems.size() + workload.refusals.size();
  for (ArrayRef<StringRef> words : splitCommands(line)) {
    if (Expected<Problems> found = parseCommand(words))
      llvm::append_range(workload.problems, *found);
    else
      workload.refusals.push_back(
          (place + (place.empty() ? "" : ": ") + toString(found.takeError()))
              .str());
  }
  return workload.problems.size() + workload.refusals.size() > count;
}

static Error refuseTableOptions() {
  return badInput("--type, --direction and --layout are for a table; a command "
                  "gives its own");
}

static Expected<Workload> readFile(StringRef path,
                                   const ProfileOptions &options) {
  Expected<SmallVector<std::string>> lines = readLines(path);
  if (!lines)
    return lines.takeError();

  Workload workload;
  Problems &problems = workload.problems;
  std::optional<Table> table;
  bool hasHeader = false;
  for (size_t index = 0; index < lines->size(); ++index) {
    std::string place = llvm::formatv("{0}:{1}", path, index + 1);
    std::string line = StringRef((*lines)[index]).rtrim().str();
    if (line.empty() || StringRef(line).ltrim().starts_with("#"))
      continue;
    size_t count = problems.size();
    Expected<std::optional<Table>> header = Table::parseHeader(line);
    hasHeader |= !header || *header;
    if (!header) {
      workload.refusals.push_back(place + ": " + toString(header.takeError()));
      table.reset();
    } else if (*header) {
      table = *header;
      // What stands above the first header is a title.
      if (problems.empty() && workload.refusals.empty())
        workload.otherLines = 0;
    } else if (table) {
      Expected<std::optional<Problem>> row = table->parseRow(line, options);
      if (!row)
        return badInput("{0}: {1}", place, toString(row.takeError()));
      if (*row)
        problems.push_back(**row);
    } else {
      while (line.ends_with('\\') && index + 1 < lines->size()) {
        line.back() = ' ';
        line += StringRef((*lines)[++index]).rtrim();
      }
      // One word, such as "GEMM", is a heading.
      workload.otherLines +=
          StringRef(line).ltrim().find_first_of(" \t") == StringRef::npos ||
          !readCommands(line, place, workload);
    }
    for (Problem &problem : llvm::drop_begin(problems, count))
      problem.place = place;
  }
  if (problems.empty() && workload.refusals.empty())
    return badInput("'{0}' has no command and no table of problems", path);
  if (options.expectsTable && !hasHeader)
    return refuseTableOptions();
  return workload;
}

Expected<Workload> profiler::readWorkload(const ProfileOptions &options) {
  StringRef first = options.words.front();
  if (options.words.size() == 1 && !isCkProfilerOperation(first) &&
      (first == "-" || llvm::sys::fs::exists(first)))
    return readFile(first, options);
  Workload workload;
  std::string line = llvm::join(options.words, " ");
  if (readCommands(line, "", workload)) {
    if (options.expectsTable)
      return refuseTableOptions();
    return workload;
  }
  return badInput(
      "'{0}' is no file, no command of MIOpenDriver, hipblaslt-bench "
      "or rocblas-bench, and none of the operations {1} with its numbers",
      line, listCkProfilerOperations());
}

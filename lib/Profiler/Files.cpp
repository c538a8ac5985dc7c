//===- Files.cpp - Read problems from commands and files ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Table.h"

#include "CK/Support/InputFiles.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

/// Leaves out quotes, a comment and a closing semicolon.
static SmallVector<StringRef> splitWords(StringRef line) {
  SmallVector<StringRef> words;
  llvm::SplitString(line, words, " \t\"'");
  words.erase(
      llvm::find_if(words, [](StringRef w) { return w.starts_with("#"); }),
      words.end());
  // A shell needs some of MIOpenDriver's flags escaped.
  for (StringRef &word : words)
    word = word.rtrim(';').ltrim('\\');
  llvm::erase(words, "");
  return words;
}

/// The words after the program's name, if the line has it.
static std::optional<ArrayRef<StringRef>> findProgram(ArrayRef<StringRef> words,
                                                      StringRef name) {
  for (auto [i, word] : llvm::enumerate(words))
    if (llvm::sys::path::stem(word, llvm::sys::path::Style::windows)
            .equals_insensitive(name))
      return words.drop_front(i + 1);
  return std::nullopt;
}

static Expected<Problems> parseCommand(ArrayRef<StringRef> words) {
  auto driver = findProgram(words, "MIOpenDriver");
  words = driver ? *driver : findProgram(words, "ckProfiler").value_or(words);
  if (words.empty())
    return badInput("the command has no operation");
  if (driver ||
      (words[0].starts_with_insensitive("conv") && !words[0].contains('_')))
    return parseMIOpenDriver(words);
  Expected<Problem> problem = parseCkProfiler(words);
  if (!problem)
    return problem.takeError();
  return Problems{*problem};
}

/// A log also has messages, and commands for MIOpen's other operations.
static bool isOtherLogLine(ArrayRef<StringRef> words) {
  if (auto command = findProgram(words, "MIOpenDriver"))
    return !command->empty() &&
           !command->front().starts_with_insensitive("conv");
  return words[0].starts_with("MIOpen(") || words[0] == "MIOpen:";
}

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
    } else {
      lines.back() += text.front();
      text = text.drop_front();
    }
  }
  return lines;
}

static Expected<Problems> readFile(StringRef path,
                                   const ProfileOptions &options) {
  Expected<SmallVector<std::string>> lines = readLines(path);
  if (!lines)
    return lines.takeError();
  auto getPlace = [&](size_t index) {
    return llvm::formatv("{0}:{1}", path, index + 1).str();
  };
  auto locate = [&](size_t index, Error error) {
    return badInput("{0}: {1}", getPlace(index), toString(std::move(error)));
  };

  Problems problems;
  std::optional<Table> table;
  // What stands above a header is a title, so these errors wait.
  std::string firstError;
  for (size_t index = 0; index < lines->size(); ++index) {
    size_t first = index;
    std::string line = StringRef((*lines)[index]).rtrim().str();
    if (line.empty() || StringRef(line).ltrim().starts_with("#"))
      continue;
    Expected<std::optional<Table>> header = Table::parseHeader(line);
    if (!header)
      return locate(first, header.takeError());
    size_t count = problems.size();
    if (*header) {
      table = *header;
      if (problems.empty())
        firstError.clear();
    } else if (table) {
      Expected<std::optional<Problem>> row = table->parseRow(line, options);
      if (!row)
        return locate(first, row.takeError());
      if (*row)
        problems.push_back(**row);
    } else {
      while (line.ends_with('\\') && index + 1 < lines->size())
        line = (StringRef(line).drop_back() + " " +
                StringRef((*lines)[++index]).rtrim())
                   .str();
      SmallVector<StringRef> words = splitWords(line);
      if (words.empty() || isOtherLogLine(words))
        continue;
      Expected<Problems> found = parseCommand(words);
      if (found)
        llvm::append_range(problems, *found);
      else if (std::string error = toString(locate(first, found.takeError()));
               firstError.empty())
        firstError = error;
    }
    for (Problem &problem : llvm::drop_begin(problems, count))
      problem.place = getPlace(first);
  }
  if (!firstError.empty())
    return badInput("{0}", firstError);
  if (problems.empty())
    return badInput("'{0}' has no GEMM and no convolution", path);
  return problems;
}

Expected<Problems> profiler::readProblems(const ProfileOptions &options) {
  StringRef first = options.words.front();
  if (options.words.size() == 1 && !isCkProfilerOperation(first) &&
      (first == "-" || llvm::sys::fs::exists(first)))
    return readFile(first, options);
  std::string line = llvm::join(options.words, " ");
  return parseCommand(splitWords(line));
}

//===- Commands.cpp - Find commands among other text ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Commands.h"

#include "Flags.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

SmallVector<SmallVector<StringRef>> profiler::splitCommands(StringRef line) {
  SmallVector<StringRef> words;
  llvm::SplitString(line, words, " \t\"'`");
  SmallVector<SmallVector<StringRef>> commands(1);
  bool isRedirected = false;
  for (StringRef word : words) {
    if (word.starts_with("#"))
      break;
    bool isOperator = llvm::is_contained({"&", "&&", "|", "||", "|&"}, word);
    bool ends = isOperator || word.ends_with(";");
    // A shell needs some of MIOpenDriver's flags escaped.
    word = word.rtrim(';').ltrim('\\');
    StringRef redirection = word.ltrim("12&");
    if (redirection.starts_with(">"))
      isRedirected = redirection.ltrim('>').empty();
    else if (!std::exchange(isRedirected, false) && !isOperator &&
             !word.empty())
      commands.back().push_back(word);
    if (ends)
      commands.emplace_back();
  }
  llvm::erase_if(commands, [](const auto &words) { return words.empty(); });
  return commands;
}

namespace {
struct DriverOperation {
  StringLiteral name;
  Expected<Problems> (*parse)(ArrayRef<StringRef> words, StringRef type);
  bool takesIntegers = false;
};
} // namespace

static constexpr DriverOperation kDriverOperations[] = {
    {"conv", parseMIOpenConv, /*takesIntegers=*/true},
    {"CBAInfer", parseMIOpenFusion},
    {"gemm", parseMIOpenGemm},
    {"pool", parseMIOpenPool}};

/// The operation and the type that MIOpenDriver's first argument names.
static std::pair<const DriverOperation *, StringRef>
findDriverOperation(StringRef word) {
  for (const DriverOperation &operation : kDriverOperations)
    for (auto [suffix, type] :
         {std::pair("", "f32"), std::pair("fp16", "f16"),
          std::pair("bfp16", "bf16"), std::pair("int8", "i8")})
      if (word.equals_insensitive(operation.name.str() + suffix) &&
          (operation.takesIntegers || StringRef(type) != "i8"))
        return {&operation, type};
  return {};
}

static bool isDriverOperation(StringRef word) {
  return findDriverOperation(word).first;
}

static Expected<Problems> parseDriver(ArrayRef<StringRef> words) {
  if (auto [operation, type] = findDriverOperation(words.front()); operation)
    return operation->parse(words, type);
  return badInput("MIOpenDriver's '{0}' is not supported. Only conv, CBAInfer, "
                  "gemm and pool are, also with fp16 or bfp16, and convint8",
                  words.front());
}

namespace {
struct Program {
  StringLiteral name;
  Expected<Problems> (*parse)(ArrayRef<StringRef> words);
  /// Null if its first argument is no operation.
  bool (*isOperation)(StringRef word) = nullptr;
};
} // namespace

static constexpr Program kPrograms[] = {
    {"ckProfiler", parseCkProfiler, isCkProfilerOperation},
    {"MIOpenDriver", parseDriver, isDriverOperation},
    {"hipblaslt-bench", parseHipblasltBench},
    {"rocblas-bench", parseRocblasBench}};

static const Program *findProgram(StringRef word) {
  word = llvm::sys::path::filename(word, llvm::sys::path::Style::windows);
  word.consume_back_insensitive(".exe");
  for (const Program &program : kPrograms)
    if (word.equals_insensitive(program.name))
      return &program;
  return nullptr;
}

/// A number, a flag or a shell's variable, and so no word of a sentence.
static bool isArgument(StringRef word) {
  return llvm::isDigit(word.front()) || StringRef("-+$").contains(word.front());
}

/// Tells "ckProfiler softmax 0 1" from "Building ckProfiler for gfx942".
static bool isCommand(const Program &program, ArrayRef<StringRef> arguments,
                      bool beginsLine) {
  if (arguments.empty() ||
      llvm::is_contained({"-h", "--help", "--version"}, arguments.front()))
    return false;
  if (!program.isOperation)
    return isFlag(arguments.front());
  return program.isOperation(arguments.front()) ||
         (arguments.size() > 1 ? isArgument(arguments[1]) : beginsLine);
}

/// No operation of ckProfiler has fewer arguments.
constexpr size_t kFewestCkArguments = 8;

Expected<Problems> profiler::parseCommand(ArrayRef<StringRef> words) {
  for (auto [i, word] : llvm::enumerate(words))
    if (const Program *program = findProgram(word);
        program && isCommand(*program, words.drop_front(i + 1), i == 0))
      return program->parse(words.drop_front(i + bool(program->isOperation)));

  // The program's name may be left out. Only MIOpenDriver's gemm has flags.
  StringRef operation = words.front();
  ArrayRef<StringRef> arguments = words.drop_front();
  bool hasFlags = !arguments.empty() && isFlag(arguments.front());
  if (!hasFlags && !arguments.empty() &&
      2 * llvm::count_if(arguments, isArgument) <= std::ssize(arguments))
    return Problems();
  if (isDriverOperation(operation) &&
      (hasFlags || !isCkProfilerOperation(operation)))
    return parseDriver(words);
  bool looksLikeCk =
      arguments.size() >= kFewestCkArguments &&
      llvm::isAlpha(operation.front()) && llvm::isAlnum(operation.back()) &&
      llvm::all_of(arguments, [](StringRef word) {
        return word.find_first_not_of("0123456789,-") == StringRef::npos;
      });
  if (isCkProfilerOperation(operation) || looksLikeCk)
    return parseCkProfiler(words);
  return Problems();
}

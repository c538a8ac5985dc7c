//===- InputFiles.cpp - Text as users save it -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Support/InputFiles.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;
using llvm::MemoryBuffer;

constexpr unsigned kMaxNesting = 256;
/// At a use such as `%x#7`, MLIR's parser makes room for all earlier results.
constexpr unsigned kMaxResultNumber = 1 << 20;
constexpr StringLiteral kBytecodeMagic = "ML\xEFR";

std::unique_ptr<MemoryBuffer> ck::decodeText(llvm::MemoryBufferRef file) {
  StringRef text = file.getBuffer();
  std::string converted;
  if (ArrayRef<char> bytes(text.data(), text.size());
      llvm::hasUTF16ByteOrderMark(bytes) &&
      llvm::convertUTF16ToUTF8String(bytes, converted))
    text = converted;
  text.consume_front("\xEF\xBB\xBF");

  // Bytecode's resources are used in place, and may ask for any alignment.
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      text.size(), file.getBufferIdentifier(), llvm::Align(4096));
  llvm::copy(text, copy->getBufferStart());
  return copy;
}

namespace {
/// Follows how deep a parser would be. A level is a bracket or an operator of
/// an affine expression, and an alias has the levels of its definition.
class LimitScanner {
public:
  explicit LimitScanner(StringRef text) : rest(text) {}

  /// What is left of the text where it passes a limit, and the complaint.
  std::optional<std::pair<StringRef, std::string>> findExcess() {
    while (!rest.empty()) {
      StringRef start = rest;
      takeToken();
      if (std::max(depth, deepest) > kMaxNesting)
        return {
            {start,
             llvm::formatv("the text nests deeper than the limit of {0} levels",
                           kMaxNesting)}};
      StringRef token = start.drop_back(rest.size());
      unsigned number = 0;
      if (token.consume_front("#") && !token.consumeInteger(10, number) &&
          number > kMaxResultNumber)
        return {{start, llvm::formatv("a result's number can be at most {0}",
                                      kMaxResultNumber)}};
    }
    return std::nullopt;
  }

private:
  void takeToken();
  void takeAlias(StringRef name);
  void descend() { deepest = std::max(deepest, ++depth); }

  struct Bracket {
    bool isAngle;
    unsigned depthOutside;
  };
  StringRef rest;
  SmallVector<Bracket> open;
  unsigned depth = 0;
  /// The alias that is being defined, and the greatest depth since it began.
  StringRef defined;
  unsigned deepest = 0;
  llvm::StringMap<unsigned> aliases;
};
} // namespace

void LimitScanner::takeAlias(StringRef name) {
  bool begins = open.empty() && rest.ltrim().starts_with("=");
  if (begins || name == defined) {
    aliases[defined] = std::exchange(deepest, 0);
    defined = begins ? name : "";
  }
  deepest = std::max(deepest, depth + aliases.lookup(name));
}

void LimitScanner::takeToken() {
  if (rest.consume_front("->") || rest.consume_front("<="))
    return;
  if (rest.starts_with("//")) {
    rest = rest.substr(rest.find_first_of("\r\n"));
    return;
  }
  char first = rest.front();
  bool isAlias = first == '#' || first == '!';
  size_t length = 1;
  if (first == '"') {
    for (; length < rest.size() && rest[length] != '"'; ++length)
      length += rest[length] == '\\';
    ++length;
  } else if (isAlias || llvm::isAlpha(first)) {
    length = rest.find_if_not(
        [&](char c) {
          return llvm::isAlnum(c) || StringRef("_$.").contains(c) ||
                 (isAlias && c == '-');
        },
        1);
  }
  StringRef token = rest.take_front(length);
  rest = rest.substr(token.size());

  if (isAlias) {
    takeAlias(token);
  } else if (StringRef("([{<").contains(first)) {
    open.push_back({first == '<', depth});
    descend();
  } else if (StringRef(")]}").contains(first)) {
    // A comparison leaves its `<` open.
    while (open.size() > 1 && open.back().isAngle)
      open.pop_back();
    depth = open.empty() ? 0 : open.pop_back_val().depthOutside;
  } else if (first == '>' && !open.empty() && open.back().isAngle) {
    depth = open.pop_back_val().depthOutside;
  } else if (StringRef(",:=").contains(first)) {
    depth = open.empty() ? 0 : open.back().depthOutside + 1;
  } else if (StringRef("+-*").contains(first) || token == "mod" ||
             token == "floordiv" || token == "ceildiv") {
    descend();
  }
}

Error ck::checkParserLimits(StringRef text) {
  auto excess = LimitScanner(text).findExcess();
  if (!excess)
    return Error::success();
  StringRef before = text.drop_back(excess->first.size());
  return llvm::createStringError(
      llvm::formatv("{0}:{1}: {2}", before.count('\n') + 1,
                    before.size() - before.rfind('\n'), excess->second));
}

Expected<std::unique_ptr<MemoryBuffer>>
ck::prepareSource(llvm::MemoryBufferRef file) {
  std::unique_ptr<MemoryBuffer> source = decodeText(file);
  if (!source->getBuffer().starts_with(kBytecodeMagic))
    if (Error error = checkParserLimits(source->getBuffer()))
      return llvm::createStringError(file.getBufferIdentifier() + ":" +
                                     toString(std::move(error)));
  return source;
}

Expected<std::unique_ptr<MemoryBuffer>> ck::readSource(StringRef path) {
  auto file = MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return llvm::createStringError("cannot read '" + path +
                                   "': " + file.getError().message());
  return prepareSource(**file);
}

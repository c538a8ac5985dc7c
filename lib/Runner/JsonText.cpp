//===- JsonText.cpp - JSON laid out for reading ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "JsonText.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;

static constexpr size_t maxShortLength = 80;

/// Takes a string, or else one character.
static StringRef takeToken(StringRef &text) {
  text = text.ltrim();
  size_t last = 0;
  if (text.starts_with("\""))
    for (last = 1; last < text.size() && text[last] != '"'; ++last)
      last += text[last] == '\\';
  StringRef token = text.take_front(last + 1);
  text = text.substr(token.size());
  return token;
}

static int getDepthChange(StringRef token) {
  return (token == "[" || token == "{") - (token == "]" || token == "}");
}

/// `text` follows an opening bracket.
static bool closesSoon(StringRef text) {
  int depth = 1;
  for (size_t length = 0; depth && !text.empty();) {
    StringRef token = takeToken(text);
    depth += getDepthChange(token);
    length += token.size();
    if (length > maxShortLength)
      return false;
  }
  return true;
}

void ck::printJson(StringRef text, raw_ostream &os) {
  // Only the outermost `numBroken` of the open brackets span lines.
  int depth = 0, numBroken = 0;
  auto startLine = [&] { (os << "\n").indent(2 * std::min(numBroken, 20)); };
  for (StringRef token; !(token = takeToken(text)).empty();) {
    int change = getDepthChange(token);
    bool isBroken = depth == numBroken;
    depth += change;
    if (isBroken && change < 0) {
      --numBroken;
      startLine();
    }
    os << token;
    if (isBroken && change > 0 && !closesSoon(text)) {
      ++numBroken;
      startLine();
    } else if (isBroken && token == ",") {
      startLine();
    } else if (token == "," || token == ":") {
      os << " ";
    }
  }
  os << "\n";
}

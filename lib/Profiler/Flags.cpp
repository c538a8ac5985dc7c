//===- Flags.cpp - Read another program's flags ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Flags.h"

#include "llvm/ADT/StringExtras.h"

#include <cfloat>
#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

bool profiler::isFlag(StringRef word) {
  return word.size() > 1 && word[0] == '-' && !llvm::isDigit(word[1]) &&
         word[1] != '.';
}

static const Flag *findFlag(StringRef word, ArrayRef<ArrayRef<Flag>> tables) {
  for (ArrayRef<Flag> table : tables)
    for (const Flag &flag : table)
      if ((flag.letter && word == std::string{'-', flag.letter}) ||
          word.equals_insensitive("--" + flag.name.str()))
        return &flag;
  return nullptr;
}

Flags::Flags(ArrayRef<StringRef> words, ArrayRef<ArrayRef<Flag>> tables) {
  for (ArrayRef<Flag> table : tables)
    for (const Flag &flag : table)
      defaults.try_emplace(flag.name, flag.otherwise);
  StringRef command = words.consume_front();
  while (!words.empty()) {
    auto [word, text] = words.consume_front().split('=');
    const Flag *flag = findFlag(word, tables);
    if (!flag) {
      fail("'{0}' is no flag of {1}", word, command);
      return;
    }
    bool isOptional = flag->value == Flag::Optional;
    if (text.empty() && !words.empty() &&
        !(isOptional && isFlag(words.front())))
      text = words.consume_front();
    if (text.empty() && !isOptional)
      fail("{0} needs a value", word);
    std::string value = text.empty() ? "1" : text.lower();
    if (flag->use == Flag::OnlyDefault && value != flag->otherwise)
      fail("--{0} {1}is not supported", flag->name,
           text.empty() ? "" : text.str() + " ");
    auto [entry, isNew] = given.try_emplace(flag->name, value);
    if (entry->second != value)
      fail("--{0} is both {1} and {2}", flag->name, entry->second, value);
    if (isNew && flag->use == Flag::Ignored)
      ignore(flag->name);
  }
}

StringRef Flags::get(StringRef name) const {
  return isGiven(name) ? StringRef(given.at(name)) : defaults.at(name);
}

int64_t Flags::getNumber(StringRef name, int64_t least, int64_t most) {
  Expected<int64_t> number = parseNumber(get(name), "--" + name.str(), least);
  if (!number)
    fail("{0}", toString(number.takeError()));
  else if (*number > most)
    fail("--{0} must be at most {1}, but is {2}", name, most, *number);
  else
    return *number;
  return std::max<int64_t>(least, 0);
}

double Flags::getFloat(StringRef name) {
  double number = 0;
  if (llvm::to_float(get(name), number) && std::abs(number) <= FLT_MAX)
    return number;
  fail("--{0} must be a finite number, but is '{1}'", name, get(name));
  return 0;
}

size_t Flags::choose(StringRef name, ArrayRef<StringRef> words) {
  const StringRef *found = llvm::find(words, get(name));
  if (found != words.end())
    return found - words.begin();
  fail("--{0} must be one of {1}, but is '{2}'", name, llvm::join(words, ", "),
       get(name));
  return 0;
}

void Flags::readDriverFlags(Problem &problem) {
  problem.verifies = isSet("verify");
  problem.isTimed = isSet("time");
  problem.calls = getNumber("iter", 1);
}

void Flags::ignore(StringRef name) {
  if (isGiven(name))
    ignored.push_back(("--" + name + " " + get(name)).str());
}

Error Flags::complete(Problem &problem) {
  llvm::append_range(problem.ignored, ignored);
  return error.empty() ? problem.complete() : badInput("{0}", error);
}

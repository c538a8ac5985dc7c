//===- Flags.h - Read another program's flags -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_PROFILER_FLAGS_H
#define CK_LIB_PROFILER_FLAGS_H

#include "Problem.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::ck::profiler {

struct Flag {
  /// An `Ignored` flag steers only the other program's own work. With any other
  /// value, an `OnlyDefault` flag asks for something that we cannot run.
  enum Use { Read, Ignored, OnlyDefault };
  /// Without a value, an `Optional` flag is 1.
  enum Value { Required, Optional };

  /// 0 if there is no short form.
  char letter;
  StringLiteral name, otherwise = "";
  Use use = Read;
  Value value = Required;
};

/// The values of a command's flags. It keeps the first error and gives harmless
/// values after it, so that flags can be read one after another.
class Flags {
public:
  /// `words` begin with the command's name. A flag in an earlier table hides
  /// one of the same letter or name in a later.
  Flags(ArrayRef<StringRef> words, ArrayRef<ArrayRef<Flag>> tables);

  bool isGiven(StringRef name) const { return given.contains(name); }
  /// In lower case.
  StringRef get(StringRef name) const;
  int64_t getNumber(StringRef name, int64_t least, int64_t most = INT32_MAX);
  bool isSet(StringRef name) { return getNumber(name, INT32_MIN); }
  /// A number that is finite as an f32.
  double getFloat(StringRef name);
  /// The position of the flag's value among `words`.
  size_t choose(StringRef name, ArrayRef<StringRef> words);

  /// Reads `--verify`, `--time` and `--iter`, which MIOpenDriver always has.
  void readDriverFlags(Problem &problem);
  /// Records that the flag, if given, has no effect.
  void ignore(StringRef name);

  template <typename... Ts>
  void fail(const char *format, Ts &&...values) {
    if (error.empty())
      error = llvm::formatv(format, values...);
  }
  /// Gives the first error, or else completes the problem.
  Error complete(Problem &problem);

private:
  llvm::StringMap<std::string> given;
  llvm::StringMap<StringRef> defaults;
  SmallVector<std::string, 0> ignored;
  std::string error;
};

/// Whether a word of a command is a flag, and no negative number.
bool isFlag(StringRef word);

} // namespace mlir::ck::profiler

#endif // CK_LIB_PROFILER_FLAGS_H

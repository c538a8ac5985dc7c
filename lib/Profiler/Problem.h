//===- Problem.h - One product to profile -----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_PROFILER_PROBLEM_H
#define CK_LIB_PROFILER_PROBLEM_H

#include "CK/Profiler/Profiler.h"
#include "Errors.h"
#include "llvm/ADT/SmallVector.h"

#include <array>
#include <map>

namespace mlir::ck::profiler {

enum class Kind { Gemm, Forward, BackwardData, BackwardWeight };

/// Whose summary is printed.
enum class Style { Gemm, SplitGemm, BatchedGemm, Conv, SplitConv, MIOpen };

/// For an operand. Without `isRandom`, it is all ones.
struct Data {
  double low = -1, high = 1;
  bool isWhole = false;
};

/// A convolution's three tensors are its input, filter and output, whichever of
/// them it computes.
struct Problem {
  using Sizes = SmallVector<int64_t, 3>;

  /// Takes layouts for three dimensions, and drops the letters not needed.
  void setConvLayouts(StringRef layouts);
  void setGemmLayouts(bool isRowA, bool isRowB, bool isBatched);

  /// Checks the sizes, and works out a convolution's output.
  Error complete();

  /// Which of the three tensors the first operand, the second and the result
  /// are.
  std::array<int, 3> getRoles() const;
  Sizes getShape(int tensor) const;
  double getOperations() const;
  double getBytes(int tensor) const;
  double getBytes() const { return getBytes(0) + getBytes(1) + getBytes(2); }

  /// `fp8` and `bf8` become the formats that CK uses on `target`. A `split` of
  /// 0 is left to the compiler.
  std::string toMlir(StringRef target, int64_t split = 0) const;

  /// Where it was written, and what it is called there, if in a file.
  std::string place, name;
  /// The name and the sizes in MIOpen's `stats:` line, if it prints one.
  std::string statistics;
  Kind op = Kind::Gemm;
  Style style = Style::BatchedGemm;

  std::array<std::string, 3> terms, types;
  /// What the operands are rounded to, if anything.
  SmallVector<std::string, 2> compute;
  /// By letter. An output's spatial extents are in `output`.
  std::map<char, int64_t> extents;
  /// Empty for a packed tensor.
  std::array<Sizes, 3> tensorStrides;
  Sizes filter, input, strides, dilations, padBegin, padEnd, output;
  bool hasBias = false;

  Sizes splits = {0};
  std::array<Data, 2> data;
  bool verifies = true, logs = false, isTimed = true;
  int64_t warmUps = 5, calls = 50;
};

using Problems = std::vector<Problem>;

/// Reads a whole number that is at least `least`. `name` is for the message.
Expected<int64_t> parseNumber(StringRef text, StringRef name, int64_t least);

bool isCkProfilerOperation(StringRef word);
/// `words` begin with the operation.
Expected<Problem> parseCkProfiler(ArrayRef<StringRef> words);
/// `words` begin with the base, such as `convfp16`.
Expected<Problems> parseMIOpenDriver(ArrayRef<StringRef> words);

/// The problems of a command line, or of the file that it names.
Expected<Problems> readProblems(const ProfileOptions &options);

} // namespace mlir::ck::profiler

#endif // CK_LIB_PROFILER_PROBLEM_H

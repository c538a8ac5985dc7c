//===- Problem.h - One problem to profile -----------------------*- C++ -*-===//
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

/// An `Elementwise` problem is only an epilogue.
enum class Kind {
  Gemm,
  Forward,
  BackwardData,
  BackwardWeight,
  Pool,
  PoolBackward,
  Elementwise
};

/// Whose summary is printed.
enum class Style { Gemm, SplitGemm, BatchedGemm, Conv, SplitConv };

/// The range of an argument's random elements.
struct Data {
  double low = -1, high = 1;
  bool isWhole = false;
};

/// A tensor that the program takes or returns.
struct Tensor {
  using Sizes = SmallVector<int64_t, 3>;

  std::string name, term, type;
  Data data = {};
  /// Empty for a packed tensor.
  Sizes strides = {};
  Sizes shape = {};
};

/// A convolution's three tensors are its input, filter and output, whichever of
/// them it computes. In place of a filter, max pooling may have the positions
/// of its maxima. A tensor that a problem lacks has an empty term.
struct Problem {
  using Sizes = Tensor::Sizes;

  /// Takes layouts for three dimensions, and drops the letters not needed.
  void setConvLayouts(StringRef layouts);
  void setGemmLayouts(bool isRowA, bool isRowB, bool isBatched);

  /// Checks the sizes, and works out a convolution's output.
  Error complete();

  /// Which of the three tensors the first operand, the second and the result
  /// are.
  std::array<int, 3> getRoles() const;
  Sizes getShape(int tensor) const;
  bool isPooling() const {
    return op == Kind::Pool || op == Kind::PoolBackward;
  }
  /// The program's, in order.
  SmallVector<Tensor> getArguments() const;
  SmallVector<Tensor> getResults() const;
  double getOperations() const;
  double getBytes(int tensor) const;
  /// Of all tensors but an epilogue's vectors and scalars.
  double getBytes() const;

  /// `fp8` and `bf8` become the formats that CK uses on `target`. A `split` of
  /// 0 is left to the compiler.
  std::string toMlir(StringRef target, int64_t split = 0) const;

  /// Where it was written, and what it is called there, if in a file.
  std::string place, name;
  /// The flags that were given and have no effect here.
  SmallVector<std::string, 0> ignored;
  /// MIOpen's line for the time, as a format, if it prints one.
  std::string timeLine;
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
  /// The kind of `ck.pool`.
  std::string pooling;

  /// The steps after a product, before its sums are rounded. Each is a kind of
  /// `ck.activation`, or a formula in postfix notation. Its words are numbers,
  /// ops of `arith` or `math`, `x` for the value so far, and the names of
  /// `epilogueInputs`, as in "x bias add".
  SmallVector<std::string, 0> epilogue;
  /// Their terms have the result's letters, which give their shapes.
  SmallVector<Tensor, 0> epilogueInputs;

  Sizes splits = {0};
  std::array<Data, 2> data;
  bool verifies = true, logs = false, isTimed = true;
  int64_t warmUps = 5, calls = 50;
};

using Problems = std::vector<Problem>;

/// Reads a whole number that is at least `least`. `name` is for the message.
Expected<int64_t> parseNumber(StringRef text, StringRef name, int64_t least);

/// A number as a word of an epilogue's formula.
std::string formatConstant(double number);

} // namespace mlir::ck::profiler

#endif // CK_LIB_PROFILER_PROBLEM_H

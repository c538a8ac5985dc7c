//===- Plan.h - The launch plan in memory -----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Mirrors docs/launch-plan.md. Every index in a parsed plan is in range.
//
//===----------------------------------------------------------------------===//

#ifndef CK_RUNTIME_PLAN_H
#define CK_RUNTIME_PLAN_H

#include "CK/Runtime/Value.h"

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace ckrt {

constexpr int64_t planVersion = 2;
constexpr size_t maxKernelArgumentBytes = 4096;
constexpr int64_t maxAlignment = 256;
/// Of all loops in one call together.
constexpr int64_t maxIterations = 1 << 20;

/// A position in a function's `values`.
using ValueNumber = uint32_t;

/// The declared form of an argument or a result.
struct Parameter {
  /// Its extents and strides may be `dynamic`, and it has no data.
  CKValue type = {};
  /// Whether the tensor must be packed and row-major.
  bool packed = true;
  /// For a result, its extents and the argument whose buffer it may share.
  std::vector<ValueNumber> extents;
  std::optional<uint32_t> alias;
};

enum class Opcode {
  Const,
  Dim,
  Stride,
  ResultStride,
  Alignment,
  ResultAlignment,
  InPlace,
  Scalar,
  ComputeUnits,
  Counter,
  Add,
  Sub,
  Mul,
  Min,
  Max,
  And,
  Or,
  Xor,
  Div,
  CeilDiv,
  Rem,
  Eq,
  Ne,
  Lt,
  Le,
  Select,
  Gcd,
  MagicShift,
  MagicMultiplier,
};

struct Expression {
  Opcode opcode;
  std::array<int64_t, 3> operands;
};

struct Check {
  ValueNumber condition;
  std::string message;
  std::vector<ValueNumber> values;
};

struct KernelArgument {
  enum Kind { Argument, Result, Workspace, Constant, I32, I32High, Scalar };
  Kind kind;
  /// Which argument, result or entry of the plan's `constants`.
  uint32_t index = 0;
  /// A pointer's offset, an integer's value, or which word of a scalar.
  uint32_t value = 0;

  size_t getSize() const { return kind <= Constant ? 8 : 4; }
};

/// A tensor as NVIDIA's TMA is told of it.
struct TensorMap {
  static constexpr size_t size = 128, maxRank = 5;

  KernelArgument pointer;
  uint32_t elementBytes, swizzle;
  std::vector<ValueNumber> extents, strides;
  std::vector<uint32_t> box, steps;
  std::vector<int32_t> lower, upper;
};

struct Launch {
  /// A position in the plan's `kernels`.
  uint32_t kernel;
  ValueNumber when;
  std::array<ValueNumber, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t sharedBytes;
  /// Whether the kernel updates the workspace with atomics.
  bool hasAtomics;
  /// Whether the kernel itself waits for earlier ones, and so may start early.
  bool isDependent;
  /// These come before the other arguments.
  std::vector<TensorMap> tensorMaps;
  std::vector<KernelArgument> arguments;
};

struct Loop;

/// What a function does once, or a loop in each iteration.
struct Body {
  std::vector<Check> checks;
  ValueNumber workspace = 0;
  /// Its range of the function's `launches`, with those of its loops.
  size_t firstLaunch = 0, endLaunch = 0;
  std::vector<Loop> loops;
};

struct Loop : Body {
  ValueNumber count;
  /// The values from the counter to the last change with each iteration.
  ValueNumber counter, lastValue;
};

struct Function : Body {
  std::string name;
  std::vector<Parameter> arguments, results;
  std::vector<Expression> values;
  std::vector<Launch> launches;

  /// Room for the values, if they are more than a call keeps on its stack.
  /// Calls take turns at it. If it is removed, each allocates its own.
  struct Scratch {
    std::mutex mutex;
    std::vector<int64_t> values;
  };
  static constexpr size_t maxStackValues = 2048;
  std::unique_ptr<Scratch> scratch;
};

struct Plan {
  std::string target;
  std::vector<Function> functions;
  /// The symbols that the launches need from the code object.
  std::vector<std::string> kernels, constants;
};

CKStatus parsePlan(std::string_view json, Plan &plan);

} // namespace ckrt

#endif // CK_RUNTIME_PLAN_H

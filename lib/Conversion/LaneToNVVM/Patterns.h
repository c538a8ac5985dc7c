//===- Patterns.h - NVIDIA's forms of the lane ops --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_LANETONVVM_PATTERNS_H
#define CK_LIB_CONVERSION_LANETONVVM_PATTERNS_H

#include "../LaneCommon/LaneCommon.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::ck::nvidia {

/// Global and shared memory, and TMA.
void populateMemoryPatterns(const TypeConverter &types,
                            RewritePatternSet &patterns);

/// Barriers, mbarriers and waits.
void populateSynchronizationPatterns(const TypeConverter &types,
                                     RewritePatternSet &patterns);

/// Lets TMA and the matrix units see what lanes wrote.
void createProxyFence(ImplicitLocOpBuilder &b);

/// Has `kernel` wait for earlier ones before it first touches global memory, so
/// that it may be launched while they still run.
void waitForEarlierKernels(gpu::GPUFuncOp kernel);

/// MMA instructions of all kinds.
void populateInstructionPatterns(const TypeConverter &types,
                                 const Target &target,
                                 RewritePatternSet &patterns);

/// `math` ops that are no single instruction, which become illegal.
void populateMathPatterns(RewritePatternSet &patterns, ConversionTarget &legal);

Value lowerFastExp2(ImplicitLocOpBuilder &b, kernel::FastExp2Op op,
                    kernel::FastExp2Op::Adaptor adaptor);

/// Inline PTX, for predicated instructions and those that NVVM lacks. Operands
/// are numbered as they are added, results first.
class Ptx {
public:
  explicit Ptx(ImplicitLocOpBuilder &b) : b(b) {}

  /// Each returns the text for its operands: one, or a list in braces.
  std::string addResults(Type type, int count);
  /// Results that start as `values`.
  std::string addUpdated(ValueRange values);
  std::string add(Value value);
  std::string addList(ValueRange values);

  SmallVector<Value> emit(const Twine &text, bool hasSideEffects = true);

private:
  ImplicitLocOpBuilder &b;
  SmallVector<Type> results;
  SmallVector<Value> inputs;
  SmallVector<std::string> inputConstraints;
};

/// The scalars of a packed value, and the reverse.
SmallVector<Value> split(ImplicitLocOpBuilder &b, Value packed);
Value join(ImplicitLocOpBuilder &b, Type type, ValueRange scalars);

/// `arith.remf` of f32 or f64.
Value createRemainder(ImplicitLocOpBuilder &b, Value x, Value y);

} // namespace mlir::ck::nvidia

#endif // CK_LIB_CONVERSION_LANETONVVM_PATTERNS_H

//===- Mma.cpp - MFMA, WMMA, dot and FMA ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"

#include "Patterns.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::ck;

/// A packed fragment as `count` elements, or pairs, of their own type.
static Value unpack(ImplicitLocOpBuilder &b, Value fragment, Type type,
                    int count) {
  if (plan::getStorageBits(type) >= 32)
    return fragment;
  if (!isa<VectorType>(fragment.getType()))
    fragment = vector::BroadcastOp::create(
        b, VectorType::get(1, fragment.getType()), fragment);
  if (plan::isNibble(type))
    count *= 2;
  return vector::BitCastOp::create(
      b, VectorType::get(count, getSignlessType(type)), fragment);
}

/// Upstream has no ops for the dot products.
static Value createDot(ImplicitLocOpBuilder &b, const Instruction &instruction,
                       Value x, Value y, Value acc) {
  auto flag = [&](bool value) {
    return createInteger(b, b.getI1Type(), value);
  };
  auto call = [&](StringRef name, SmallVector<Value> operands) {
    operands.append({acc, /*clamp=*/flag(false)});
    return LLVM::CallIntrinsicOp::create(b, acc.getType(),
                                         b.getStringAttr("llvm.amdgcn." + name),
                                         operands)
        .getResult(0);
  };
  Type type = instruction.aType;
  if (type.isFloat())
    return call(type.isF16() ? "fdot2" : "fdot2.f32.bf16",
                {unpack(b, x, type, 2), unpack(b, y, type, 2)});
  if (type == instruction.bType)
    return call(type.isUnsignedInteger() ? "udot4" : "sdot4", {x, y});
  return call("sudot4", {flag(!type.isUnsignedInteger()), x,
                         flag(type.isUnsignedInteger()), y});
}

static Value createInstruction(ImplicitLocOpBuilder &b,
                               const Instruction &instruction,
                               lane::MmaOp::Adaptor operands) {
  Value x = operands.getA(), y = operands.getB(), acc = operands.getAcc();
  using enum Instruction::Family;
  if (instruction.family == Dot)
    return createDot(b, instruction, x, y, acc);
  if (instruction.family == Fma)
    return createFma(b, x, y, acc);

  x = unpack(b, x, instruction.aType, instruction.getOperandItems());
  y = unpack(b, y, instruction.bType, instruction.getOperandItems());
  int m = instruction.getRows(), n = instruction.getColumns();
  int k = instruction.getDepth() * (plan::isNibble(instruction.aType) ? 2 : 1);
  SmallVector<Value, 2> scales = operands.getScales();
  // The instruction has no form without scales.
  constexpr int64_t kFourOnes = 0x7F7F7F7F;
  if (instruction.family == Wmma && instruction.takesScales()) {
    if (scales.empty())
      scales.assign(2, createInteger(b, b.getI32Type(), kFourOnes));
    for (Value &scale : scales)
      scale = unpack(b, scale, b.getF8E8M0Type(), 4);
    return amdgpu::ScaledWMMAOp::create(b, acc.getType(), m, n, k, x, y, acc,
                                        scales[0], /*a_first_scale_lane=*/0,
                                        scales[1], /*b_first_scale_lane=*/0);
  }
  if (instruction.family == Wmma)
    return amdgpu::WMMAOp::create(
        b, acc.getType(), m, n, k, x, y, acc, /*subwordOffset=*/0,
        instruction.aType.isUnsignedInteger(),
        instruction.bType.isUnsignedInteger(), /*clamp=*/false);
  if (!scales.empty()) {
    auto getScale = [&](int operand) {
      return arith::BitcastOp::create(b, b.getF8E8M0Type(), scales[operand]);
    };
    return amdgpu::ScaledMFMAOp::create(b, acc.getType(), m, n, k, x, y, acc,
                                        getScale(0), getScale(1),
                                        /*scalesIdxA=*/0, /*scalesIdxB=*/0);
  }
  return amdgpu::MFMAOp::create(b, acc.getType(), m, n, k, /*blocks=*/1, x, y,
                                acc, /*cbsz=*/0, /*abid=*/0,
                                amdgpu::MFMAPermB::none,
                                /*reducePrecision=*/instruction.aType.isTF32());
}

void amd::populateInstructionPatterns(const TypeConverter &types,
                                      const Target &target,
                                      RewritePatternSet &patterns) {
  addInstructionLowering(types, target, patterns, createInstruction);
}

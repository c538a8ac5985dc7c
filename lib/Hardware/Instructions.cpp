//===- Instructions.cpp - The table of multiply instructions --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Shapes, layouts and cycles are from AMD's ISA guides and Matrix Instruction
// Calculator. An MFMA's 16x16 form is as fast as its 32x32 form and draws less
// power. The latter leaves more issue slots to a softmax, and so is here for
// 16-bit floats. NVIDIA's are from the PTX manual. There a lane's accumulators
// run along n, so its B is our A, and one of our 16x16 `MmaSync` rows is two of
// its 16x8.
//
//===----------------------------------------------------------------------===//

#include "CK/Hardware/Instructions.h"

using namespace mlir;
using namespace mlir::ck;
using enum Feature;
using enum Instruction::Family;

static constexpr Digit item(int size, int stride = 1) {
  return {Digit::Register, size, stride};
}
static constexpr Digit lane(int size, int stride = 1) {
  return {Digit::Thread, size, stride};
}

template <Digit... Digits>
constexpr Digit kDigits[] = {Digits...};

constexpr ArrayRef<Digit> kSixteen = kDigits<lane(16)>;

/// Each quarter of the wave holds `Items` consecutive values of k.
template <int Items>
constexpr InstructionLayout kMfma = {kSixteen, kSixteen,
                                     kDigits<item(Items), lane(4, 16)>,
                                     kDigits<item(4), lane(4, 16)>, kSixteen};
template <int Items>
constexpr InstructionLayout kMfma32 = {
    kDigits<lane(32)>, kDigits<lane(32)>, kDigits<item(Items), lane(2, 32)>,
    kDigits<item(4), lane(2, 32), item(4, 4)>, kDigits<lane(32)>};
constexpr InstructionLayout kMfmaF64 = {
    kSixteen, kSixteen, kDigits<lane(4, 16)>, kDigits<lane(4, 16), item(4)>,
    kSixteen};
constexpr InstructionLayout kMfmaF8f6f4 = {
    kSixteen,
    kSixteen,
    kDigits<item(16), lane(4, 16), item(2, 16)>,
    kDigits<item(4), lane(4, 16)>,
    kSixteen,
    kDigits<lane(4, 16)>};

constexpr InstructionLayout kMfmaF4 = {kSixteen,
                                       kSixteen,
                                       kDigits<item(16), lane(4, 16)>,
                                       kDigits<item(4), lane(4, 16)>,
                                       kSixteen,
                                       kDigits<lane(4, 16)>};
constexpr InstructionLayout kWmmaRepeated = {
    kSixteen, kSixteen, kDigits<item(16)>, kDigits<lane(2, 16), item(8)>,
    kSixteen};
/// The half-waves take turns at `Run` values of k, and have `Runs` of them
/// each.
template <int Run, int Runs>
constexpr InstructionLayout kWmma = {
    kSixteen, kSixteen,
    ArrayRef(kDigits<item(Run), lane(2, 16), item(Runs, Run)>,
             Runs > 1 ? 3 : 2),
    kDigits<item(8), lane(2, 16)>, kSixteen};
/// A lane has all four scales of its row.
template <int Runs>
constexpr InstructionLayout kWmmaScaled = {
    kSixteen, kSixteen,        kWmma<16, Runs>.k, kDigits<item(8), lane(2, 16)>,
    kSixteen, kDigits<item(4)>};

/// A word holds `Items` values of k, and four lanes share a row.
template <int Items>
constexpr InstructionLayout kMma = {
    kDigits<lane(8, 4), item(2, Items)>, kDigits<lane(8, 4), item(2, Items)>,
    kDigits<item(Items), lane(4), item(2, 2 * Items)>,
    kDigits<item(2), lane(4), item(2, 4)>, kDigits<lane(8, 4), item(2, 2)>};
template <int Items>
constexpr InstructionLayout kWgmma = {
    kMma<Items>.aRow, kDigits<lane(8, 4), item(2, Items), lane(4, 32)>,
    kMma<Items>.k, kDigits<item(2), lane(4)>,
    kDigits<lane(8, 4), item(2, 2), lane(4, 32)>};

constexpr InstructionLayout kMma8x8 = {
    kDigits<lane(8, 4)>, kDigits<lane(8, 4)>, kDigits<lane(4)>,
    kDigits<item(2), lane(4)>, kDigits<lane(8, 4)>};

/// Each lane shares its row with one close neighbour and its column with
/// another, which halves the time of NVIDIA's widest reads.
constexpr InstructionLayout kInQuads = {
    kDigits<lane(2), lane(4, 4)>, kDigits<lane(2, 2), lane(2, 16)>,
    kDigits<item(1)>, kDigits<lane(2), lane(4, 4)>,
    kDigits<lane(2, 2), lane(2, 16)>};

/// Lanes as a grid of 8 rows. `getInstructions` adds the columns.
template <int Items>
constexpr InstructionLayout kPerLane = {
    kDigits<lane(8)>, {}, kDigits<item(Items)>, kDigits<lane(8)>, {}};

namespace {
enum class Element { F64, F32, Tf32, F16, Bf16, I32, I8, U8, Fp8, Bf8, Fp4 };

struct Row {
  StringLiteral name;
  /// Any of these.
  Feature needs;
  Instruction::Family family;
  Element a, b, acc;
  InstructionLayout layout;
  /// For dot and FMA, on a SIMD that is as wide as the wave.
  int cycles;
  int promotionDepth = 0;
};
} // namespace
using enum Element;

// Among equally fast rows the first wins.
// clang-format off
constexpr Row kRows[] = {
  {"mfma_f32_16x16x128_f8f6f4", Mfma4,         Mfma, Fp8,  Fp8,  F32, kMfmaF8f6f4,   32},
  {"mfma_f32_16x16x128_f8f6f4", Mfma4,         Mfma, Fp8,  Bf8,  F32, kMfmaF8f6f4,   32},
  {"mfma_f32_16x16x128_f8f6f4", Mfma4,         Mfma, Bf8,  Fp8,  F32, kMfmaF8f6f4,   32},
  {"mfma_f32_16x16x128_f8f6f4", Mfma4,         Mfma, Bf8,  Bf8,  F32, kMfmaF8f6f4,   32},
  {"mfma_f32_16x16x128_f8f6f4", Mfma4,         Mfma, Fp4,  Fp4,  F32, kMfmaF4,       16},
  {"mfma_i32_16x16x64_i8",      Mfma4,         Mfma, I8,   I8,   I32, kMfma<16>,     16},
  {"mfma_f32_16x16x32_f16",     Mfma4,         Mfma, F16,  F16,  F32, kMfma<8>,      16},
  {"mfma_f32_16x16x32_bf16",    Mfma4,         Mfma, Bf16, Bf16, F32, kMfma<8>,      16},
  {"mfma_f64_16x16x4_f64",      Mfma4,         Mfma, F64,  F64,  F64, kMfmaF64,      64},
  {"mfma_f32_16x16x32_fp8_fp8", Mfma3 | Mfma4, Mfma, Fp8,  Fp8,  F32, kMfma<8>,      16},
  {"mfma_f32_16x16x32_fp8_bf8", Mfma3 | Mfma4, Mfma, Fp8,  Bf8,  F32, kMfma<8>,      16},
  {"mfma_f32_16x16x32_bf8_fp8", Mfma3 | Mfma4, Mfma, Bf8,  Fp8,  F32, kMfma<8>,      16},
  {"mfma_f32_16x16x32_bf8_bf8", Mfma3 | Mfma4, Mfma, Bf8,  Bf8,  F32, kMfma<8>,      16},
  {"mfma_i32_16x16x32_i8",      Mfma3 | Mfma4, Mfma, I8,   I8,   I32, kMfma<8>,      16},
  {"mfma_f32_16x16x16_f16",     Mfma3 | Mfma4, Mfma, F16,  F16,  F32, kMfma<4>,      16},
  {"mfma_f32_16x16x16_bf16",    Mfma3 | Mfma4, Mfma, Bf16, Bf16, F32, kMfma<4>,      16},
  {"mfma_f32_16x16x4_f32",      Mfma3 | Mfma4, Mfma, F32,  F32,  F32, kMfma<1>,      32},
  {"mfma_f32_16x16x8_xf32",     Mfma3,         Mfma, Tf32, Tf32, F32, kMfma<2>,      16},
  {"mfma_f64_16x16x4_f64",      Mfma3,         Mfma, F64,  F64,  F64, kMfmaF64,      32},
  {"mfma_f32_32x32x16_f16",     Mfma4,         Mfma, F16,  F16,  F32, kMfma32<8>,    32},
  {"mfma_f32_32x32x16_bf16",    Mfma4,         Mfma, Bf16, Bf16, F32, kMfma32<8>,    32},
  {"mfma_f32_32x32x8_f16",      Mfma3 | Mfma4, Mfma, F16,  F16,  F32, kMfma32<4>,    32},
  {"mfma_f32_32x32x8_bf16",     Mfma3 | Mfma4, Mfma, Bf16, Bf16, F32, kMfma32<4>,    32},
  {"mfma_i32_16x16x16i8",       Mfma1 | Mfma2, Mfma, I8,   I8,   I32, kMfma<4>,      32},
  {"mfma_f32_16x16x16f16",      Mfma1 | Mfma2, Mfma, F16,  F16,  F32, kMfma<4>,      32},
  {"mfma_f32_16x16x16bf16_1k",  Mfma2,         Mfma, Bf16, Bf16, F32, kMfma<4>,      32},
  {"mfma_f32_16x16x8bf16",      Mfma1 | Mfma2, Mfma, Bf16, Bf16, F32, kMfma<2>,      32},
  {"mfma_f32_32x32x8f16",       Mfma2,         Mfma, F16,  F16,  F32, kMfma32<4>,    64},
  {"mfma_f32_32x32x8bf16_1k",   Mfma2,         Mfma, Bf16, Bf16, F32, kMfma32<4>,    64},
  {"mfma_f32_16x16x4f32",       Mfma1 | Mfma2, Mfma, F32,  F32,  F32, kMfma<1>,      32},
  {"mfma_f64_16x16x4f64",       Mfma2,         Mfma, F64,  F64,  F64, kMfmaF64,      32},
  {"wmma_f32_16x16x128_fp8_fp8", WmmaDeep,      Wmma, Fp8,  Fp8,  F32, kWmma<8, 8>,   8},
  {"wmma_f32_16x16x128_fp8_bf8", WmmaDeep,      Wmma, Fp8,  Bf8,  F32, kWmma<8, 8>,   8},
  {"wmma_f32_16x16x128_bf8_fp8", WmmaDeep,      Wmma, Bf8,  Fp8,  F32, kWmma<8, 8>,   8},
  {"wmma_f32_16x16x128_bf8_bf8", WmmaDeep,      Wmma, Bf8,  Bf8,  F32, kWmma<8, 8>,   8},
  {"wmma_scale_f32_16x16x128_f8f6f4", WmmaDeep,      Wmma, Fp8,  Fp8,  F32, kWmmaScaled<4>, 8},
  {"wmma_scale_f32_16x16x128_f8f6f4", WmmaDeep,      Wmma, Fp8,  Bf8,  F32, kWmmaScaled<4>, 8},
  {"wmma_scale_f32_16x16x128_f8f6f4", WmmaDeep,      Wmma, Bf8,  Fp8,  F32, kWmmaScaled<4>, 8},
  {"wmma_scale_f32_16x16x128_f8f6f4", WmmaDeep,      Wmma, Bf8,  Bf8,  F32, kWmmaScaled<4>, 8},
  {"wmma_scale_f32_16x16x128_f8f6f4", WmmaDeep,      Wmma, Fp4,  Fp4,  F32, kWmmaScaled<2>, 4},
  {"wmma_f32_16x16x64_fp8_fp8", WmmaDeep,      Wmma, Fp8,  Fp8,  F32, kWmma<8, 4>,   4},
  {"wmma_f32_16x16x64_fp8_bf8", WmmaDeep,      Wmma, Fp8,  Bf8,  F32, kWmma<8, 4>,   4},
  {"wmma_f32_16x16x64_bf8_fp8", WmmaDeep,      Wmma, Bf8,  Fp8,  F32, kWmma<8, 4>,   4},
  {"wmma_f32_16x16x64_bf8_bf8", WmmaDeep,      Wmma, Bf8,  Bf8,  F32, kWmma<8, 4>,   4},
  {"wmma_i32_16x16x64_iu8",     WmmaDeep,      Wmma, I8,   I8,   I32, kWmma<8, 4>,   16},
  {"wmma_i32_16x16x64_iu8",     WmmaDeep,      Wmma, I8,   U8,   I32, kWmma<8, 4>,   16},
  {"wmma_i32_16x16x64_iu8",     WmmaDeep,      Wmma, U8,   I8,   I32, kWmma<8, 4>,   16},
  {"wmma_i32_16x16x64_iu8",     WmmaDeep,      Wmma, U8,   U8,   I32, kWmma<8, 4>,   16},
  {"wmma_f32_16x16x32_f16",     WmmaDeep,      Wmma, F16,  F16,  F32, kWmma<8, 2>,   8},
  {"wmma_f32_16x16x32_bf16",    WmmaDeep,      Wmma, Bf16, Bf16, F32, kWmma<8, 2>,   8},
  {"wmma_f32_16x16x4_f32",      WmmaDeep,      Wmma, F32,  F32,  F32, kWmma<2, 1>,   16},
  {"wmma_f32_16x16x16_fp8_fp8", WmmaHalved,    Wmma, Fp8,  Fp8,  F32, kWmma<8, 1>,   8},
  {"wmma_f32_16x16x16_fp8_bf8", WmmaHalved,    Wmma, Fp8,  Bf8,  F32, kWmma<8, 1>,   8},
  {"wmma_f32_16x16x16_bf8_fp8", WmmaHalved,    Wmma, Bf8,  Fp8,  F32, kWmma<8, 1>,   8},
  {"wmma_f32_16x16x16_bf8_bf8", WmmaHalved,    Wmma, Bf8,  Bf8,  F32, kWmma<8, 1>,   8},
  {"wmma_i32_16x16x16_iu8",     WmmaHalved,    Wmma, I8,   I8,   I32, kWmma<8, 1>,   8},
  {"wmma_i32_16x16x16_iu8",     WmmaHalved,    Wmma, I8,   U8,   I32, kWmma<8, 1>,   8},
  {"wmma_i32_16x16x16_iu8",     WmmaHalved,    Wmma, U8,   I8,   I32, kWmma<8, 1>,   8},
  {"wmma_i32_16x16x16_iu8",     WmmaHalved,    Wmma, U8,   U8,   I32, kWmma<8, 1>,   8},
  {"wmma_f32_16x16x16_f16",     WmmaHalved,    Wmma, F16,  F16,  F32, kWmma<4, 2>,   16},
  {"wmma_f32_16x16x16_bf16",    WmmaHalved,    Wmma, Bf16, Bf16, F32, kWmma<4, 2>,   16},
  {"wmma_i32_16x16x16_iu8",     WmmaRepeated,  Wmma, I8,   I8,   I32, kWmmaRepeated, 32},
  {"wmma_i32_16x16x16_iu8",     WmmaRepeated,  Wmma, I8,   U8,   I32, kWmmaRepeated, 32},
  {"wmma_i32_16x16x16_iu8",     WmmaRepeated,  Wmma, U8,   I8,   I32, kWmmaRepeated, 32},
  {"wmma_i32_16x16x16_iu8",     WmmaRepeated,  Wmma, U8,   U8,   I32, kWmmaRepeated, 32},
  {"wmma_f32_16x16x16_f16",     WmmaRepeated,  Wmma, F16,  F16,  F32, kWmmaRepeated, 32},
  {"wmma_f32_16x16x16_bf16",    WmmaRepeated,  Wmma, Bf16, Bf16, F32, kWmmaRepeated, 32},
  {"wgmma_k32",                 WarpgroupMma,      Wgmma,I8,   I8,   I32, kWgmma<4>,  4},
  {"wgmma_k32",                 WarpgroupMma,      Wgmma,I8,   U8,   I32, kWgmma<4>,  4},
  {"wgmma_k32",                 WarpgroupMma,      Wgmma,U8,   I8,   I32, kWgmma<4>,  4},
  {"wgmma_k32",                 WarpgroupMma,      Wgmma,U8,   U8,   I32, kWgmma<4>,  4},
  {"wgmma_k32",                 WarpgroupMma,      Wgmma,Fp8,  Fp8,  F32, kWgmma<4>,  4, 128},
  {"wgmma_k32",                 WarpgroupMma,      Wgmma,Fp8,  Bf8,  F32, kWgmma<4>,  4, 128},
  {"wgmma_k32",                 WarpgroupMma,      Wgmma,Bf8,  Fp8,  F32, kWgmma<4>,  4, 128},
  {"wgmma_k32",                 WarpgroupMma,      Wgmma,Bf8,  Bf8,  F32, kWgmma<4>,  4, 128},
  {"wgmma_k16",                 WarpgroupMma,      Wgmma,F16,  F16,  F32, kWgmma<2>,  4},
  {"wgmma_k16",                 WarpgroupMma,      Wgmma,Bf16, Bf16, F32, kWgmma<2>,  4},
  {"wgmma_k8",                  WarpgroupMma,      Wgmma,Tf32, Tf32, F32, kWgmma<1>,  4},
  {"mma_m16n8k32",              Mma,           MmaSync, I8,   I8,   I32, kMma<4>,       16},
  {"mma_m16n8k32",              Mma,           MmaSync, I8,   U8,   I32, kMma<4>,       16},
  {"mma_m16n8k32",              Mma,           MmaSync, U8,   I8,   I32, kMma<4>,       16},
  {"mma_m16n8k32",              Mma,           MmaSync, U8,   U8,   I32, kMma<4>,       16},
  {"mma_m16n8k32",              MmaFloat8,     MmaSync, Fp8,  Fp8,  F32, kMma<4>,       32},
  {"mma_m16n8k32",              MmaFloat8,     MmaSync, Fp8,  Bf8,  F32, kMma<4>,       32},
  {"mma_m16n8k32",              MmaFloat8,     MmaSync, Bf8,  Fp8,  F32, kMma<4>,       32},
  {"mma_m16n8k32",              MmaFloat8,     MmaSync, Bf8,  Bf8,  F32, kMma<4>,       32},
  {"mma_m16n8k16",              Mma,           MmaSync, F16,  F16,  F32, kMma<2>,       16},
  {"mma_m16n8k16",              Mma,           MmaSync, Bf16, Bf16, F32, kMma<2>,       16},
  {"mma_m16n8k8",               Mma,           MmaSync, Tf32, Tf32, F32, kMma<1>,       16},
  {"mma_m16n8k8",               MmaF64,        MmaSync, F64,  F64,  F64, kMma<1>,       64},
  {"mma_m8n8k4",                Mma,           MmaSync, F64,  F64,  F64, kMma8x8,       16},
  {"dot4_i32_i8",               Vector,        Dot,  I8,   I8,   I32, kPerLane<4>,   1},
  {"dot4_u32_u8",               Vector,        Dot,  U8,   U8,   I32, kPerLane<4>,   1},
  {"dot4_i32_iu8",              DotMixedSign,  Dot,  I8,   U8,   I32, kPerLane<4>,   1},
  {"dot4_i32_iu8",              DotMixedSign,  Dot,  U8,   I8,   I32, kPerLane<4>,   1},
  {"dot2_f32_f16",              DotF16,        Dot,  F16,  F16,  F32, kPerLane<2>,   1},
  {"dot2_f32_bf16",             DotBf16,       Dot,  Bf16, Bf16, F32, kPerLane<2>,   1},
  {"fma_f32",                   Mma,           Fma,  F32,  F32,  F32, kInQuads,      1},
  {"fma_f32",                   Vector,        Fma,  F32,  F32,  F32, kPerLane<1>,   1},
  {"fma_f64",                   Vector,        Fma,  F64,  F64,  F64, kPerLane<1>,   2},
  {"mul_lo_u32",                Vector,        Fma,  I32,  I32,  I32, kPerLane<1>,   5},
};
// clang-format on

static Type resolve(Element element, const Target &target, MLIRContext *ctx) {
  bool isFnuz = target.has(Float8Fnuz);
  switch (element) {
  case F64:
    return Float64Type::get(ctx);
  case F32:
    return Float32Type::get(ctx);
  case Tf32:
    return FloatTF32Type::get(ctx);
  case F16:
    return Float16Type::get(ctx);
  case Bf16:
    return BFloat16Type::get(ctx);
  case I32:
    return IntegerType::get(ctx, 32);
  case I8:
    return IntegerType::get(ctx, 8);
  case U8:
    return IntegerType::get(ctx, 8, IntegerType::Unsigned);
  case Fp8:
    return isFnuz ? Type(Float8E4M3FNUZType::get(ctx))
                  : Float8E4M3FNType::get(ctx);
  case Bf8:
    return isFnuz ? Type(Float8E5M2FNUZType::get(ctx))
                  : Float8E5M2Type::get(ctx);
  case Fp4:
    return Float4E2M1FNType::get(ctx);
  }
  llvm_unreachable("unknown element");
}

SmallVector<Instruction, 0> ck::getInstructions(const Target &target,
                                                MLIRContext *context) {
  SmallVector<Instruction, 0> instructions;
  for (const Row &row : kRows) {
    if (!target.has(row.needs))
      continue;
    InstructionLayout layout = row.layout;
    int cycles = row.cycles;
    if (layout.dColumn.empty()) {
      layout.bColumn = layout.dColumn =
          target.waveSize == 64 ? kDigits<lane(8, 8)> : kDigits<lane(4, 8)>;
      cycles *= target.speeds.issueCycles;
    }
    instructions.push_back(
        {row.name, row.family, resolve(row.a, target, context),
         resolve(row.b, target, context), resolve(row.acc, target, context),
         layout, cycles, row.promotionDepth});
  }
  return instructions;
}

Type ck::getHeldType(Type type) {
  MLIRContext *context = type.getContext();
  if (type.isTF32())
    return Float32Type::get(context);
  if (type.isInteger() || isa<Float4E2M1FNType>(type))
    return IntegerType::get(context,
                            std::max(type.getIntOrFloatBitWidth(), 8U));
  return type;
}

const Instruction *ck::findInstruction(ArrayRef<Instruction> instructions,
                                       StringRef name, Type aType, Type bType) {
  const Instruction *found =
      llvm::find_if(instructions, [&](const Instruction &row) {
        return row.name == name && row.aType == aType && row.bType == bType;
      });
  return found == instructions.end() ? nullptr : found;
}

int ck::getExtent(ArrayRef<Digit> digits) {
  return getExtent(digits, Digit::Register) * getExtent(digits, Digit::Thread);
}

int ck::getExtent(ArrayRef<Digit> digits, Digit::Owner owner) {
  int extent = 1;
  for (const Digit &digit : digits)
    if (digit.owner == owner)
      extent *= digit.size;
  return extent;
}

int Instruction::getRows() const { return getExtent(layout.dRow); }
int Instruction::getColumns() const { return getExtent(layout.dColumn); }
int Instruction::getDepth() const { return getExtent(layout.k); }

int Instruction::getScaleBlock() const {
  return getDepth() / getExtent(layout.scales);
}

int Instruction::getOperandItems() const {
  return getExtent(layout.aRow, Digit::Register) *
         getExtent(layout.k, Digit::Register);
}

int Instruction::getAccItems() const {
  return getExtent(layout.dRow, Digit::Register) *
         getExtent(layout.dColumn, Digit::Register);
}

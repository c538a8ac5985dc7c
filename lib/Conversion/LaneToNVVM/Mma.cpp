//===- Mma.cpp - mma, wgmma, dp4a and FMA ---------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// NVIDIA's B is our operand `a`, along whose rows a lane's accumulators run.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Plan/Utils/Int.h"
#include "CK/Dialect/Wave/IR/SharedLayout.h"
#include "Patterns.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::nvidia;

static NVVM::MMATypes getPtxType(Type type) {
  using enum NVVM::MMATypes;
  if (type.isInteger())
    return type.isInteger(32) ? s32 : type.isUnsignedInteger() ? u8 : s8;
  return TypeSwitch<Type, NVVM::MMATypes>(type)
      .Case([](Float16Type) { return f16; })
      .Case([](BFloat16Type) { return bf16; })
      .Case([](FloatTF32Type) { return tf32; })
      .Case([](Float8E4M3FNType) { return e4m3; })
      .Case([](Float8E5M2Type) { return e5m2; })
      .Case([](Float64Type) { return f64; })
      .Default(f32);
}

static StringRef getName(Type type) { return stringifyEnum(getPtxType(type)); }

/// For the types that NVVM's op lacks.
static SmallVector<Value> spellMma(ImplicitLocOpBuilder &b,
                                   const Instruction &instruction,
                                   ValueRange rows, ValueRange columns,
                                   ValueRange accs) {
  Ptx ptx(b);
  std::string d = ptx.addUpdated(accs);
  std::string left = ptx.addList(rows), right = ptx.addList(columns);
  return ptx.emit(
      llvm::formatv("mma.sync.aligned.m{0}n8k{1}.row.col.{2}.{3}.{4}.{2} {5}, "
                    "{6}, {7}, {5};",
                    instruction.getColumns(), instruction.getDepth(),
                    getName(instruction.accType), getName(instruction.bType),
                    getName(instruction.aType), d, left, right),
      /*hasSideEffects=*/false);
}

/// Our 16x16 instruction is two of `mma.sync`'s 16x8, with A and B swapped.
static Value createMma(ImplicitLocOpBuilder &b, const Instruction &instruction,
                       Value x, Value y, Value acc) {
  constexpr int kItems = 4;
  auto getWords = [&](Value packed) {
    if (instruction.aType.isF64())
      return split(b, packed);
    SmallVector<Value> words =
        split(b, createBitcast(b, getRawType(packed.getType()), packed));
    if (instruction.aType.isF16())
      for (Value &word : words)
        word = createBitcast(b, VectorType::get(2, instruction.aType), word);
    return words;
  };
  SmallVector<Value> columns = getWords(x), rows = getWords(y);
  SmallVector<Value> accs = split(b, acc), results;
  if (columns.size() == 1)
    return join(b, acc.getType(),
                spellMma(b, instruction, rows, columns, accs));
  for (int half : {0, 1}) {
    if (instruction.aType.isFloat(8) || instruction.aType.isF64()) {
      results.append(spellMma(b, instruction, rows,
                              {columns[half], columns[half + 2]},
                              ArrayRef(accs).slice(kItems * half, kItems)));
      continue;
    }
    Value sums = NVVM::MmaOp::create(
        b,
        LLVM::LLVMStructType::getLiteral(
            b.getContext(), SmallVector<Type>(kItems, instruction.accType)),
        rows, {columns[half], columns[half + 2]},
        ArrayRef(accs).slice(kItems * half, kItems),
        {16, 8, instruction.getDepth()}, /*b1Op=*/std::nullopt,
        instruction.accType.isInteger()
            ? std::optional(NVVM::MMAIntOverflow::wrapped)
            : std::nullopt,
        std::array{getPtxType(instruction.bType),
                   getPtxType(instruction.aType)},
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
    for (int64_t item : llvm::seq(kItems))
      results.push_back(LLVM::ExtractValueOp::create(b, sums, item));
  }
  return join(b, acc.getType(), results);
}

static Value createInstruction(ImplicitLocOpBuilder &b,
                               const Instruction &instruction,
                               lane::MmaOp::Adaptor operands) {
  Value x = operands.getA(), y = operands.getB(), acc = operands.getAcc();
  if (instruction.family == Instruction::Family::Fma)
    return createFma(b, x, y, acc);
  if (instruction.family == Instruction::Family::MmaSync)
    return createMma(b, instruction, x, y, acc);
  auto getSign = [](Type type) {
    return type.isUnsignedInteger() ? NVVM::DotAccumulateType::UNSIGNED
                                    : NVVM::DotAccumulateType::SIGNED;
  };
  Type bytes = VectorType::get(4, b.getI8Type());
  x = createBitcast(b, bytes, x);
  y = createBitcast(b, bytes, y);
  return NVVM::DotAccumulate4WayOp::create(b, acc.getType(), x,
                                           getSign(instruction.aType), y,
                                           getSign(instruction.bType), acc);
}

/// Tells wgmma where an operand starts, and how far apart its panels and its
/// groups of 8 rows in memory are. All of these count 16 bytes.
static Value createDescriptor(ImplicitLocOpBuilder &b, wave::SharedType type,
                              Value shared, Value offset) {
  wave::SharedLayout layout(type);
  int64_t row = layout.getPanelBytes();
  int64_t panels = layout.fastSide == 1 ? 1 : row * layout.shape[1] / 16;
  int64_t groups = 8 * row / 16;
  uint64_t swizzle = 8 - llvm::Log2_32(row);
  // In a cluster, an address has the workgroup's rank in its high bits.
  constexpr int kAddressMask = (1 << 18) - 1;
  Int start(b, LLVM::PtrToIntOp::create(b, b.getI32Type(), shared));
  Int address = ((start & kAddressMask) + Int(b, offset)) >> 4;
  Value low = arith::ExtUIOp::create(
      b, b.getI64Type(), (address + (panels << 16)).get(b, b.getI32Type()));
  return (Int(b, low) | int64_t(swizzle << 62 | groups << 32))
      .get(b, b.getI64Type());
}

static SmallVector<Value> splitAll(ImplicitLocOpBuilder &b,
                                   ValueRange fragments) {
  SmallVector<Value> scalars;
  for (Value fragment : fragments)
    scalars.append(split(b, fragment));
  return scalars;
}

static SmallVector<Value> joinAll(ImplicitLocOpBuilder &b, TypeRange types,
                                  ArrayRef<Value> scalars) {
  size_t size = scalars.size() / std::max<size_t>(types.size(), 1);
  SmallVector<Value> fragments;
  for (auto [number, type] : llvm::enumerate(types))
    fragments.push_back(join(b, type, scalars.slice(number * size, size)));
  return fragments;
}

/// NVVM's op takes no operand from registers.
static SmallVector<Value> lowerWgmma(ImplicitLocOpBuilder &b, lane::WgmmaOp op,
                                     lane::WgmmaOp::Adaptor adaptor) {
  wave::SharedType x = op.getA().getType();
  auto y = dyn_cast<wave::SharedType>(op.getB().getType());
  SmallVector<Value> accs = splitAll(b, adaptor.getAccs());
  Ptx ptx(b);
  std::string d = op.getOverwrites()
                      ? ptx.addResults(accs.front().getType(), accs.size())
                      : ptx.addUpdated(accs);
  std::string left =
      y ? ptx.add(createDescriptor(b, y, adaptor.getB(), adaptor.getBOffset()))
        : ptx.addList(split(b, adaptor.getB()));
  std::string right =
      ptx.add(createDescriptor(b, x, adaptor.getA(), adaptor.getAOffset()));
  // Floats can be negated, and 16-bit ones transposed.
  std::string modes = op.getAType().isInteger() ? "" : ", 1, 1";
  for (wave::SharedType type : {y, x})
    if (type && op.getAType().isFloat(16))
      modes += llvm::formatv(", {}", 1 - type.getFast());

  if (op.getFirst())
    NVVM::WgmmaFenceAlignedOp::create(b);
  accs = ptx.emit(llvm::formatv(
      "wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {}, {}, {}, {}{};",
      2 * accs.size(), 32 / plan::getStorageBytes(x.getElementType()),
      getName(accs.front().getType()), getName(op.getBType()),
      getName(op.getAType()), d, left, right, int(!op.getOverwrites()), modes));
  if (op.getLast())
    NVVM::WgmmaGroupSyncAlignedOp::create(b);
  return joinAll(b, op.getResultTypes(), accs);
}

/// The accumulators pass through the wait, so that no use of them comes before
/// it. NVVM's op cannot pass them.
static SmallVector<Value> lowerWgmmaWait(ImplicitLocOpBuilder &b,
                                         lane::WgmmaWaitOp op,
                                         lane::WgmmaWaitOp::Adaptor adaptor) {
  Ptx ptx(b);
  if (!adaptor.getAccs().empty())
    ptx.addUpdated(splitAll(b, adaptor.getAccs()));
  return joinAll(b, op.getResultTypes(),
                 ptx.emit("wgmma.wait_group.sync.aligned " +
                          Twine(op.getPending()) + ";"));
}

void nvidia::populateInstructionPatterns(const TypeConverter &types,
                                         const Target &target,
                                         RewritePatternSet &patterns) {
  addInstructionLowering(types, target, patterns, createInstruction);
  addLowering(types, patterns, lowerWgmma);
  addLowering(types, patterns, lowerWgmmaWait);
}

//===- MatrixDecode.cpp - The operands of MFMA and WMMA -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Matrix.h"
#include "Semantics/Numerics.h"

using namespace ck::sim;
using enum Element;

template <const SmallFloat &Format>
static const F32 *getValues() {
  static const std::array<F32, 256> values = [] {
    std::array<F32, 256> values;
    for (auto [bits, value] : llvm::enumerate(values))
      value = Format.decode(bits);
    return values;
  }();
  return values.data();
}

static const F32 *getValues(Element element, bool isFnuz) {
  switch (element) {
  case Fp8:
    return isFnuz ? getValues<kE4M3Fnuz>() : getValues<kE4M3>();
  case Bf8:
    return isFnuz ? getValues<kE5M2Fnuz>() : getValues<kE5M2>();
  case Fp6:
    return getValues<kE2M3>();
  case Bf6:
    return getValues<kE3M2>();
  case Fp4:
    return getValues<kE2M1>();
  default:
    return nullptr;
  }
}

static const F32 *getPowersOfTwo() {
  static const std::array<F32, 256> values = [] {
    std::array<F32, 256> values;
    for (auto [bits, value] : llvm::enumerate(values))
      value = decodeScale(bits);
    return values;
  }();
  return values.data();
}

/// Takes a modifier whose value is `prefix` and one of `names`, and returns its
/// index there. The first is the default.
static unsigned takeChoice(Decoder &decoder, const Twine &modifier,
                           StringRef prefix, ArrayRef<StringRef> names) {
  std::optional<StringRef> text = decoder.takeText(modifier.str());
  if (!text)
    return 0;
  text->consume_front(prefix);
  const StringRef *found = llvm::find(names, *text);
  if (found == names.end())
    decoder.reject();
  return (found - names.begin()) % names.size();
}

/// Returns the lane of B that `lane` reads under a `blgp` pattern.
static unsigned applyLanePattern(unsigned lane, unsigned pattern) {
  if (pattern >= 4)
    return lane % 16 + 16 * (pattern - 4);
  if (pattern == 3)
    return (lane + 16) % 64;
  return pattern ? lane % 32 + 32 * (pattern - 1) : lane;
}

static void decodeFactors(Decoder &decoder, Multiplication &mul) {
  const MatrixOp &op = *mul.op;
  unsigned cbsz = decoder.takeNumber("cbsz").value_or(0);
  unsigned abid = decoder.takeNumber("abid").value_or(0);
  unsigned blgp = decoder.takeNumber("blgp").value_or(0);
  std::array elements = {op.a, op.b};
  if (op.a == Chosen) {
    auto choose = [&](unsigned &format, StringRef modifier) {
      format |= takeChoice(decoder, modifier, "MATRIX_FMT_",
                           {"FP8", "BF8", "FP6", "BF6", "FP4"});
      if (format > 4)
        decoder.reject();
      return Element(unsigned(Fp8) + std::exchange(format, 0) % 5);
    };
    elements = {choose(cbsz, "matrix_a_fmt"), choose(blgp, "matrix_b_fmt")};
  }
  // A group of lanes that these move must not be split.
  if (1u << cbsz > op.blocks || abid >> cbsz || (blgp > 2 && op.size > 16))
    return decoder.reject();

  for (auto [index, factor] : llvm::enumerate(mul.factors)) {
    factor.element = elements[index];
    factor.values =
        getValues(factor.element, decoder.chip.architecture.fnuzFloat8);
    factor.flushesDenormals =
        mul.unit == Cdna2 || (mul.unit == Rdna3 && factor.element == BFloat16);
    unsigned lastItem = 0;
    for (unsigned block = 0; block < op.blocks; ++block) {
      for (unsigned k = 0; k < op.depth; ++k) {
        unsigned from = index == 0          ? (block >> cbsz << cbsz) + abid
                        : mul.unit == Cdna5 ? 0
                                            : block;
        auto [item, lane] = locateFactor(op, mul.unit, factor.element, from, k);
        factor.places.push_back(item * kMaxLanes +
                                applyLanePattern(lane, index == 1 ? blgp : 0));
        lastItem = std::max(lastItem, item);
        factor.numLanes = std::max<unsigned>(
            factor.numLanes,
            llvm::alignTo(factor.places.back() % kMaxLanes + op.size, 16));
      }
    }
    factor.registers = decoder.read(
        decoder.takeVectors((lastItem + 1) * getBits(factor.element) / 32));
  }
}

static void decodeSums(Decoder &decoder, Multiplication &mul) {
  const MatrixOp &op = *mul.op;
  for (unsigned block = 0; block < op.blocks; ++block) {
    for (unsigned row = 0; row < op.size; ++row) {
      auto [item, lane] = locateSum(op, mul.unit, block, row);
      mul.rows.push_back(item * kMaxLanes + lane);
      mul.numSumItems = std::max(mul.numSumItems, item + 1);
    }
  }
  Type type = op.c == Float64    ? kTypeOf<F64>
              : op.c == Float16  ? kTypeOf<F16>
              : op.c == BFloat16 ? kTypeOf<BF16>
                                 : kTypeOf<F32>;
  if (getBits(op.d) == 16 && mul.unit != Rdna3) {
    mul.sumsPerRegister = 2;
  } else if (getBits(op.d) == 16) {
    mul.sumShift = decoder.takeBits("op_sel") & 4 ? 16 : 0;
    mul.result.halves = mul.sumShift ? HighHalf : LowHalf;
  }
  Operand addend = decoder.takeOperand();
  addend.range.halves = mul.result.halves;
  if (addend.isVector())
    mul.addend = decoder.read(addend.range);
  mul.constant = encodeConstant(addend, type);
  // This also rejects WMMA in a wave of 64, which has fewer registers.
  auto count = [&](Element element) {
    return getBits(element) == 16 ? mul.numSumItems / mul.sumsPerRegister
                                  : mul.numSumItems * getBits(element) / 32;
  };
  if (mul.result.count != count(op.d) ||
      (addend.isRegister() && addend.range.count != count(op.c)))
    decoder.reject();
}

static void decodeModifiers(Decoder &decoder, Multiplication &mul) {
  U32 negateLow = decoder.takeBits("neg_lo");
  U32 negateHigh = decoder.takeBits("neg_hi");
  negateLow |= decoder.takeBits("neg");
  if (mul.op->d != Int32) {
    mul.negatesAddend = negateLow & 4;
    mul.takesAbsoluteAddend = negateHigh & 4;
  } else {
    mul.saturates = decoder.takeFlag("clamp");
  }
  for (auto [index, factor] : llvm::enumerate(mul.factors)) {
    if (mul.op->d != Int32)
      factor.negatedItems = (negateLow >> index & 1) | (negateHigh >> index & 1)
                                                           << 1;
    else if (mul.unit & (Rdna3 | Rdna4 | Cdna5))
      factor.isSigned = negateLow >> index & 1;
    // LLVM can encode this, but the guide needs those bits to be zero.
    if (factor.negatedItems && mul.unit == Cdna5)
      decoder.reject();
  }
  // These only say what to cache.
  decoder.takeFlag("matrix_a_reuse");
  decoder.takeFlag("matrix_b_reuse");
}

static Scales takeScales(Decoder &decoder) {
  Scales scales;
  scales.values = getPowersOfTwo();
  Operand operand = decoder.takeOperand();
  if (operand.isRegister())
    scales.uniform.range = decoder.read(operand.range);
  if (operand.isVector())
    scales.first = operand.range.first;
  scales.uniform.constant = encodeConstant(operand, kTypeOf<F32>);
  return scales;
}

/// Each group of lanes has the scales of one run, in the byte that is selected.
static void decodeMfmaScales(Decoder &decoder, Multiplication &mul) {
  U32 low = decoder.takeBits("op_sel"), high = decoder.takeBits("op_sel_hi");
  for (auto [index, factor] : llvm::enumerate(mul.factors)) {
    Scales &scales = factor.scales.emplace(takeScales(decoder));
    U8 byte = (low >> index & 1) | (high >> index & 1) << 1;
    for (unsigned run = 0; run < mul.op->depth / scales.depth; ++run)
      scales.places.push_back({0, U8(run * mul.op->size), byte});
  }
}

/// A lane has the scales of all runs, in the half of the wave that is selected.
static void decodeWmmaScales(Decoder &decoder, Multiplication &mul) {
  std::array<unsigned, 2> formats;
  for (auto [index, factor] : llvm::enumerate(mul.factors)) {
    Scales &scales = factor.scales.emplace(takeScales(decoder));
    scales.depth = mul.op->name.contains("scale16") ? 16 : 32;
    StringRef modifier = index ? "matrix_b_scale" : "matrix_a_scale";
    unsigned half =
        takeChoice(decoder, modifier, "MATRIX_SCALE_", {"ROW0", "ROW1"});
    formats[index] = takeChoice(decoder, modifier + "_fmt", "MATRIX_SCALE_FMT_",
                                {"E8", "E5M3", "E4M3"});
    if (formats[index] && factor.element != Fp4)
      decoder.reject();
    // The only constant is 0, which stands for a scale of 1.
    if (!scales.uniform.range && std::exchange(scales.uniform.constant, 127))
      decoder.reject();
    if (formats[index] && scales.uniform.range)
      scales.values =
          formats[index] == 1 ? getValues<kE5M3>() : getValues<kE4M3>();

    unsigned blocks = index ? 1 : mul.op->blocks;
    for (unsigned block = 0; block < blocks; ++block)
      for (unsigned run = 0; run < mul.op->depth / scales.depth; ++run)
        scales.places.push_back({U8(run / 4),
                                 U8(16 * (blocks > 1 ? block : half)),
                                 U8(scales.first ? run % 4 : 0)});
  }
  if (mul.factors[0].element == mul.factors[1].element &&
      formats[0] != formats[1])
    decoder.reject();
}

bool ck::sim::decodeMatrix(Decoder &decoder) {
  Multiplication mul;
  mul.unit = decoder.chip.architecture.matrixUnit;
  mul.op = findMatrixOp(decoder.getMnemonic(), mul.unit);
  if (!mul.op)
    return false;
  mul.result = decoder.takeVectors();
  decodeFactors(decoder, mul);
  decodeSums(decoder, mul);
  decodeModifiers(decoder, mul);
  if (mul.op->name.contains("_scale"))
    (mul.unit == Cdna5 ? decodeWmmaScales : decodeMfmaScales)(decoder, mul);
  decoder.write(mul.result);
  if (mul.op->d == Float32 && mul.addend && !mul.factors[0].scales &&
      !mul.negatesAddend && !mul.takesAbsoluteAddend) {
    int distance = std::abs(mul.addend->first - mul.result.first);
    mul.sumsInPlace = distance == 0 || distance >= mul.result.count;
  }

  Instruction &instruction = decoder.instruction;
  instruction.kind = InstructionClass::Matrix;
  instruction.crossLane = true;
  instruction.matrixCycles = getCycles(
      *mul.op, mul.unit, mul.factors[0].element, mul.factors[1].element);
  instruction.execute = makeExecutor(std::move(mul));
  return true;
}

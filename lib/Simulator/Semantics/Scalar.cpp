//===- Scalar.cpp - The scalar integer ALU --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Scalar float instructions borrow the semantics of their vector twins.
//
//===----------------------------------------------------------------------===//

#include "Semantics/Decoder.h"
#include "Semantics/Numerics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MathExtras.h"

using namespace ck::sim;

namespace {
using Arguments = std::array<U64, 3>;

struct ScalarOp {
  Flagged<U64> (*compute)(const Arguments &);
  SmallVector<Type, 3> sources;
  bool writesValue;
  bool writesScc;
  U32 immediate = 0;
};

class ScalarTable {
public:
  ScalarTable();

  const ScalarOp *find(StringRef name) const {
    auto entry = ops.find(name);
    return entry == ops.end() ? nullptr : &entry->second;
  }

private:
  template <typename Function, typename Result, typename... Params>
  static ScalarOp describe(Result (Function::*)(Params...) const);

  template <typename Function>
  void add(const Twine &names, Function, U32 immediate = 0) {
    ScalarOp op = describe(&Function::operator());
    op.immediate = immediate;
    std::string list = names.str();
    for (StringRef name : llvm::split(list, ' '))
      ops[name] = op;
  }

  void addArithmetic();
  template <typename T>
  void addBitwise();
  template <typename T>
  void addComparisons(StringRef type);

  llvm::StringMap<ScalarOp> ops;
};

struct LogicOp {
  StringRef name;
  /// Bit `2 * a + b` is the result for bits `a` and `b`.
  U32 truthTable;
};
} // namespace

constexpr LogicOp kLogicOps[] = {
    {"and", 0b1000},      {"or", 0b1110},       {"xor", 0b0110},
    {"nand", 0b0111},     {"nor", 0b0001},      {"xnor", 0b1001},
    {"andn2", 0b0100},    {"orn2", 0b1101},     {"andn1", 0b0010},
    {"orn1", 0b1011},     {"and_not1", 0b0100}, {"or_not1", 0b1101},
    {"and_not0", 0b0010}, {"or_not0", 0b1011}};

static U64 applyLogic(U64 a, U64 b, U32 truthTable) {
  auto when = [&](unsigned bit) { return -U64(truthTable >> bit & 1); };
  return (~a & ~b & when(0)) | (~a & b & when(1)) | (a & ~b & when(2)) |
         (a & b & when(3));
}

template <typename Function, typename Result, typename... Params>
ScalarOp ScalarTable::describe(Result (Function::*)(Params...) const) {
  constexpr bool kOnlyScc = std::is_same_v<Result, bool>;
  auto compute = [](const Arguments &arguments) -> Flagged<U64> {
    Result result = [&]<size_t... Index>(std::index_sequence<Index...>) {
      return Function()(fromBits<Params>(arguments[Index])...);
    }(std::index_sequence_for<Params...>());
    if constexpr (kOnlyScc)
      return {0, result};
    else if constexpr (kIsFlagged<Result>)
      return {toBits(result.value), result.flag};
    else
      return {toBits(result), false};
  };
  return {
      compute, {kTypeOf<Params>...}, !kOnlyScc, kOnlyScc || kIsFlagged<Result>};
}

template <typename T>
static Flagged<T> nonZero(T value) {
  return {value, value != 0};
}
static Flagged<U32> withCarry(U64 sum) { return {U32(sum), sum >> 32 != 0}; }
static Flagged<I32> withOverflow(I64 sum) {
  return {I32(sum), sum != I32(sum)};
}

/// `field` holds the offset in its low half and the width in its high half.
template <typename T>
static Flagged<T> extractField(T value, U32 field) {
  constexpr unsigned kBits = sizeof(T) * 8;
  unsigned spare = kBits - std::min(field >> 16 & 0x7f, kBits);
  if (spare == kBits)
    return {0, false};
  return nonZero<T>(T(BitsOf<T>(value >> field % kBits) << spare) >> spare);
}

void ScalarTable::addArithmetic() {
  add("s_add_u32 s_add_co_u32",
      [](U32 a, U32 b) { return withCarry(U64(a) + b); });
  add("s_sub_u32 s_sub_co_u32",
      [](U32 a, U32 b) { return withCarry(U64(a) - b); });
  add("s_addc_u32 s_add_co_ci_u32",
      [](U32 a, U32 b, bool carry) { return withCarry(U64(a) + b + carry); });
  add("s_subb_u32 s_sub_co_ci_u32",
      [](U32 a, U32 b, bool borrow) { return withCarry(U64(a) - b - borrow); });
  add("s_add_i32 s_add_co_i32 s_addk_i32 s_addk_co_i32",
      [](I32 a, I32 b) { return withOverflow(I64(a) + b); });
  add("s_sub_i32 s_sub_co_i32",
      [](I32 a, I32 b) { return withOverflow(I64(a) - b); });
  add("s_add_nc_u64", [](U64 a, U64 b) { return a + b; });
  add("s_sub_nc_u64", [](U64 a, U64 b) { return a - b; });
  add("s_mul_u64", [](U64 a, U64 b) { return a * b; });
  add("s_mul_i32 s_mulk_i32", [](I32 a, I32 b) { return U32(a) * U32(b); });
  add("s_mul_hi_u32", [](U32 a, U32 b) { return U32(U64(a) * b >> 32); });
  add("s_mul_hi_i32", [](I32 a, I32 b) { return I32(I64(a) * b >> 32); });
  for (unsigned shift = 1; shift <= 4; ++shift)
    add(
        "s_lshl" + Twine(shift) + "_add_u32",
        [](U32 a, U32 b, Immediate by) {
          return withCarry((U64(a) << by.value) + b);
        },
        shift);
  add("s_min_i32",
      [](I32 a, I32 b) { return Flagged<I32>{std::min(a, b), a < b}; });
  add("s_min_u32",
      [](U32 a, U32 b) { return Flagged<U32>{std::min(a, b), a < b}; });
  add("s_max_i32",
      [](I32 a, I32 b) { return Flagged<I32>{std::max(a, b), a > b}; });
  add("s_max_u32",
      [](U32 a, U32 b) { return Flagged<U32>{std::max(a, b), a > b}; });
  add("s_abs_i32", [](I32 a) { return nonZero<U32>(std::abs(I64(a))); });
  add("s_absdiff_i32",
      [](U32 a, U32 b) { return nonZero<U32>(std::abs(I64(I32(a - b)))); });
  add("s_movk_i32", [](I32 a) { return a; });
  add("s_cmovk_i32", [](I32 old, I32 a, bool scc) { return scc ? a : old; });
  add("s_sext_i32_i8", [](U32 a) { return llvm::SignExtend32(a, 8); });
  add("s_sext_i32_i16", [](U32 a) { return llvm::SignExtend32(a, 16); });
  add("s_pack_ll_b32_b16", [](U32 a, U32 b) { return (a & 0xffff) | b << 16; });
  add("s_pack_lh_b32_b16",
      [](U32 a, U32 b) { return (a & 0xffff) | b >> 16 << 16; });
  add("s_pack_hl_b32_b16", [](U32 a, U32 b) { return a >> 16 | b << 16; });
  add("s_pack_hh_b32_b16",
      [](U32 a, U32 b) { return a >> 16 | b >> 16 << 16; });
  add("s_flbit_i32 s_cls_i32", [](I32 a) { return countLeadingSigns(a); });
  add("s_flbit_i32_i64 s_cls_i32_i64",
      [](I64 a) { return countLeadingSigns(a); });
  add("s_bitreplicate_b64_b32", [](U32 a) {
    U64 result = 0;
    forEachLane(a, [&](unsigned bit) { result |= U64(3) << 2 * bit; });
    return result;
  });
}

template <typename T>
void ScalarTable::addBitwise() {
  using Signed = std::make_signed_t<T>;
  static constexpr unsigned kBits = sizeof(T) * 8;
  std::string bits = std::to_string(kBits);
  for (const LogicOp &op : kLogicOps)
    add(
        "s_" + op.name + "_b" + bits,
        [](T a, T b, Immediate table) {
          return nonZero<T>(applyLogic(a, b, table.value));
        },
        op.truthTable);
  add("s_mov_b" + bits, [](T a) { return a; });
  add("s_cmov_b" + bits, [](T old, T a, bool scc) { return scc ? a : old; });
  add("s_cselect_b" + bits, [](T a, T b, bool scc) { return scc ? a : b; });
  add("s_not_b" + bits, [](T a) { return nonZero<T>(~a); });
  add("s_lshl_b" + bits,
      [](T a, U32 by) { return nonZero<T>(a << by % kBits); });
  add("s_lshr_b" + bits,
      [](T a, U32 by) { return nonZero<T>(a >> by % kBits); });
  add("s_ashr_i" + bits,
      [](Signed a, U32 by) { return nonZero<T>(a >> by % kBits); });
  add("s_bfe_u" + bits, [](T a, U32 field) { return extractField(a, field); });
  add("s_bfe_i" + bits,
      [](Signed a, U32 field) { return extractField(a, field); });
  add("s_bfm_b" + bits, [](U32 width, U32 at) {
    return T(lowBits(width % kBits) << at % kBits);
  });
  add("s_brev_b" + bits, [](T a) { return llvm::reverseBits(a); });
  add("s_bcnt0_i32_b" + bits, [](T a) { return nonZero(std::popcount(~a)); });
  add("s_bcnt1_i32_b" + bits, [](T a) { return nonZero(std::popcount(a)); });
  add("s_ff0_i32_b" + bits, [](T a) { return findFirstOne(~a); });
  add("s_ff1_i32_b" + bits + " s_ctz_i32_b" + bits,
      [](T a) { return findFirstOne(a); });
  add("s_flbit_i32_b" + bits + " s_clz_i32_u" + bits,
      [](T a) { return countLeadingZeros(a); });
  add("s_bitset0_b" + bits,
      [](T old, U32 at) { return old & ~(T(1) << at % kBits); });
  add("s_bitset1_b" + bits,
      [](T old, U32 at) { return old | T(1) << at % kBits; });
  add("s_bitcmp0_b" + bits,
      [](T a, U32 at) { return !hasLane(a, at % kBits); });
  add("s_bitcmp1_b" + bits, [](T a, U32 at) { return hasLane(a, at % kBits); });
  add("s_wqm_b" + bits, [](T a) {
    return nonZero<T>(((a | a >> 1 | a >> 2 | a >> 3) & T(-1) / 15) * 15);
  });
  add("s_quadmask_b" + bits, [](T a) {
    T result = 0;
    forEachLane(a, [&](unsigned bit) { result |= T(1) << bit / 4; });
    return nonZero(result);
  });
}

template <typename T>
void ScalarTable::addComparisons(StringRef type) {
  // The order is that of the predicates' bits.
  U32 predicate = 0;
  for (StringRef name : {"lt_", "eq_", "le_", "gt_", "lg_", "ge_"})
    add(
        "s_cmp_" + name + type + " s_cmpk_" + name + type,
        [](T a, T b, Immediate holds) { return satisfies(a, b, holds.value); },
        ++predicate);
}

ScalarTable::ScalarTable() {
  addArithmetic();
  addBitwise<U32>();
  addBitwise<U64>();
  addComparisons<I32>("i32");
  addComparisons<U32>("u32");
  addComparisons<U64>("u64");
}

static void decodeOp(Decoder &decoder, const ScalarOp &op) {
  StringRef name = decoder.getMnemonic();
  RegisterRange result = op.writesValue ? decoder.takeScalarDestination()
                                        : RegisterRange{kDiscard};
  // With an operand too few, the destination is the first source.
  bool readsResult = llvm::count_if(op.sources, [](Type type) {
                       return type.isOperand();
                     }) > decoder.getNumOperands();
  bool hasShortConstant = name.drop_front(2).split('_').first.ends_with("k");

  std::array<ScalarSource, 3> sources;
  for (auto [source, type] : llvm::zip(sources, op.sources)) {
    if (type.kind == Type::Flag)
      source.range = decoder.read({kScc});
    else if (type.kind == Type::ImmediateValue)
      source.constant = op.immediate;
    else if (std::exchange(readsResult, false))
      source.range = decoder.read(result);
    else
      source = decoder.takeScalarSource(type);
    if (hasShortConstant && type.kind == Type::Signed)
      source.constant = I16(source.constant);
  }
  if (op.writesScc)
    decoder.write({kScc});

  decoder.instruction.execute = [=, &op](Wave &wave) {
    auto [value, flag] = op.compute(
        {sources[0].get(wave), sources[1].get(wave), sources[2].get(wave)});
    wave.registers.set(result, value);
    if (op.writesScc)
      wave.registers.scalars[kScc] = flag;
  };
}

/// Decodes s_and_saveexec_b64 and its like.
static bool decodeExecUpdate(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  bool isWide = name.consume_back("_b64");
  name.consume_back("_b32");
  bool savesOld = name.consume_back("_saveexec");
  if (!(savesOld || name.consume_back("_wrexec")) || !name.consume_front("s_"))
    return false;
  const LogicOp *op = llvm::find_if(
      kLogicOps, [&](const LogicOp &row) { return row.name == name; });
  if (op == std::end(kLogicOps))
    return false;

  RegisterRange result = decoder.takeScalarDestination();
  ScalarSource source =
      decoder.takeScalarSource(isWide ? kTypeOf<U64> : kTypeOf<U32>);
  RegisterRange exec = decoder.write(decoder.read({kExec, isWide ? 2u : 1u}));
  decoder.write({kScc});
  decoder.instruction.execute = [=](Wave &wave) {
    U64 old = wave.registers.get(exec);
    U64 updated = applyLogic(source.get(wave), old, op->truthTable) &
                  lowBits(32 * exec.count);
    wave.registers.set(result, savesOld ? old : updated);
    wave.registers.set(exec, updated);
    wave.registers.scalars[kScc] = updated != 0;
  };
  return true;
}

bool ck::sim::decodeScalar(Decoder &decoder) {
  static const ScalarTable table;
  if (const ScalarOp *op = table.find(decoder.getMnemonic()))
    decodeOp(decoder, *op);
  else if (!decodeExecUpdate(decoder))
    return false;
  decoder.instruction.kind = InstructionClass::Scalar;
  return true;
}

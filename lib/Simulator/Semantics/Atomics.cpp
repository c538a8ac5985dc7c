//===- Atomics.cpp - Read-modify-write operations -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Numerics.h"
#include "Semantics/Transfer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace ck::sim;

namespace {
class AtomicTable {
public:
  AtomicTable();

  llvm::StringMap<AtomicOp> ops;

private:
  /// `Function` maps the old value and one or two operands to the new value.
  template <typename T, typename Function>
  void add(const Twine &names, Function, bool ignoresOld = false) {
    constexpr bool kHasSecond = std::is_invocable_v<Function, T, T, T>;
    auto apply = [](U64 old, U64 data, U64 second) -> U64 {
      if constexpr (kHasSecond)
        return toBits<T>(Function()(old, data, second));
      else
        return toBits<T>(Function()(fromBits<T>(old), fromBits<T>(data)));
    };
    std::string list = names.str();
    for (StringRef name : llvm::split(list, ' '))
      ops[name] = {sizeof(T), apply, kHasSecond, ignoresOld};
  }

  template <typename T>
  void addForWidth(StringRef oldSuffix);
};
} // namespace

/// Before gfx11, vector memory names have `oldSuffix` in place of a type.
template <typename T>
void AtomicTable::addForWidth(StringRef oldSuffix) {
  using Signed = std::make_signed_t<T>;
  using Real = std::conditional_t<sizeof(T) == 4, F32, F64>;
  auto both = [&](StringRef oldName, StringRef name) {
    return (oldName + oldSuffix + " " + name + Twine(sizeof(T) * 8)).str();
  };
  auto typed = [](StringRef name) {
    return (name + Twine(sizeof(T) * 8)).str();
  };
  add<T>(both("add", "add_u"), [](T old, T a) { return old + a; });
  add<T>(both("sub", "sub_u"), [](T old, T a) { return old - a; });
  add<T>(typed("rsub_u"), [](T old, T a) { return a - old; });
  add<T>(both("csub", "csub_u") + typed(" sub_clamp_u"),
         [](T old, T a) { return old < a ? 0 : old - a; });
  add<T>(typed("cond_sub_u"),
         [](T old, T a) { return old < a ? old : old - a; });
  add<T>(both("inc", "inc_u"),
         [](T old, T a) { return old >= a ? 0 : old + 1; });
  add<T>(both("dec", "dec_u"),
         [](T old, T a) { return old == 0 || old > a ? a : old - 1; });
  add<T>(both("umin", "min_u"), [](T old, T a) { return std::min(old, a); });
  add<T>(both("umax", "max_u"), [](T old, T a) { return std::max(old, a); });
  add<Signed>(both("smin", "min_i"),
              [](Signed old, Signed a) { return std::min(old, a); });
  add<Signed>(both("smax", "max_i"),
              [](Signed old, Signed a) { return std::max(old, a); });
  add<Real>(both("fmin", "min_f") + typed(" min_num_f"),
            [](Real old, Real a) { return minNumber(old, a); });
  add<Real>(both("fmax", "max_f") + typed(" max_num_f"),
            [](Real old, Real a) { return maxNumber(old, a); });
  add<Real>(typed("add_f"), [](Real old, Real a) { return old + a; });
  add<T>(both("and", "and_b"), [](T old, T a) { return old & a; });
  add<T>(both("or", "or_b"), [](T old, T a) { return old | a; });
  add<T>(both("xor", "xor_b"), [](T old, T a) { return old ^ a; });
  add<T>(typed("mskor_b"),
         [](T old, T mask, T bits) { return (old & ~mask) | bits; });
  add<T>(
      both("swap", "swap_b") + typed(" wrxchg_b") + typed(" storexchg_b"),
      [](T, T a) { return a; }, /*ignoresOld=*/true);
  add<T>(both("cmpswap", "cmpswap_b") + typed(" cmpstore_b"),
         [](T old, T a, T expected) { return old == expected ? a : old; });
  add<T>(typed("cmpst_b"),
         [](T old, T expected, T a) { return old == expected ? a : old; });
}

template <typename T>
static Pair<T> addPairs(Pair<T> a, Pair<T> b) {
  return {narrow<T>(widen(a.low) + widen(b.low)),
          narrow<T>(widen(a.high) + widen(b.high))};
}

AtomicTable::AtomicTable() {
  addForWidth<U32>("");
  addForWidth<U64>("_x2");
  add<Pair<F16>>("pk_add_f16",
                 [](Pair<F16> old, Pair<F16> a) { return addPairs(old, a); });
  add<Pair<BF16>>("pk_add_bf16", [](Pair<BF16> old, Pair<BF16> a) {
    return addPairs(old, a);
  });
}

const AtomicOp *ck::sim::findAtomicOp(StringRef name) {
  static const AtomicTable table;
  auto entry = table.ops.find(name);
  return entry == table.ops.end() ? nullptr : &entry->second;
}

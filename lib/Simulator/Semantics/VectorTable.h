//===- VectorTable.h - Vector opcodes, lane by lane -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SEMANTICS_VECTORTABLE_H
#define CK_SIMULATOR_SEMANTICS_VECTORTABLE_H

#include "Semantics/Numerics.h"

#include "llvm/ADT/StringMap.h"

namespace ck::sim {

constexpr unsigned kMaxSources = 5;

/// A source's words for every lane, with modifiers applied. Only a 64-bit
/// source has `high`.
struct SourceRows {
  const U32 *low;
  const U32 *high;
};

/// The rows of a result. Only a 64-bit one has `HighRow`, and the words of
/// `FlagRow` are 0 or 1.
enum ResultRow { LowRow, HighRow, FlagRow, kNumResultRows };

/// Computes all lanes, active or not, and writes only the rows that the result
/// has. They may be rows of the sources.
using LaneLoop = void (*)(const SourceRows *, Row *results, unsigned lanes);

struct VectorOp {
  LaneLoop loop = nullptr;
  /// The loop for an integer result with `clamp`.
  LaneLoop saturatingLoop = nullptr;
  std::array<Type, kMaxSources> sourceTypes;
  unsigned numSources = 0;
  /// None for a comparison.
  Type result;
  bool writesFlag = false;

  /// The value of an Immediate parameter, unless `modifier` names its source.
  U32 immediate = 0;
  StringRef modifier;
  /// Denormals count as zero whatever the mode says.
  bool flushes = false;
  /// It rounds to nearest and keeps denormals whatever the mode says.
  bool ignoresMode = false;

  ArrayRef<Type> getSources() const { return {sourceTypes.data(), numSources}; }
  VectorOp with(U32 value) const {
    VectorOp op = *this;
    op.immediate = value;
    return op;
  }
  VectorOp with(StringRef name) const {
    VectorOp op = *this;
    op.modifier = name;
    return op;
  }
  VectorOp flushing() const {
    VectorOp op = *this;
    op.flushes = true;
    return op;
  }
  VectorOp ignoringMode() const {
    VectorOp op = *this;
    op.ignoresMode = true;
    return op;
  }
};

namespace detail {
VectorOp makeVectorOp(LaneLoop loop, LaneLoop saturatingLoop,
                      ArrayRef<Type> sources, Type result, bool writesFlag);

template <typename T>
[[gnu::always_inline]] inline T getLane(SourceRows rows, size_t lane) {
  if constexpr (sizeof(T) == 8)
    return fromBits<T>(rows.low[lane] | U64(rows.high[lane]) << 32);
  else
    return fromBits<T>(rows.low[lane]);
}

template <typename T>
inline constexpr bool kIsExact = false;
template <typename T>
inline constexpr bool kIsExact<Exact<T>> = true;

template <typename T>
[[gnu::always_inline]] inline T fit(Exact<T> exact, bool saturating) {
  return saturating ? saturate<T>(exact.value) : T(exact.value);
}

/// The results of the lanes that every wave has a multiple of.
constexpr unsigned kBatchLanes = 32;
using Batch = std::array<std::array<U32, kBatchLanes>, kNumResultRows>;

template <bool Saturating, typename T>
[[gnu::always_inline]] inline void setLane(Batch &batch, unsigned lane,
                                           T value) {
  if constexpr (std::is_same_v<T, bool>) {
    batch[FlagRow][lane] = value;
  } else if constexpr (kIsFlagged<T>) {
    setLane<Saturating>(batch, lane, value.value);
    batch[FlagRow][lane] = value.flag;
  } else if constexpr (kIsExact<T>) {
    batch[LowRow][lane] = toBits(fit(value, Saturating));
  } else {
    batch[LowRow][lane] = toBits(value);
    if constexpr (sizeof(T) == 8)
      batch[HighRow][lane] = toBits(value) >> 32;
  }
}

template <typename Function, typename Indices, typename... Params>
struct Loop;

template <typename Function, size_t... Index, typename... Params>
struct Loop<Function, std::index_sequence<Index...>, Params...> {
  using Result = std::invoke_result_t<Function, Params...>;
  static constexpr bool kOnlyFlag = std::is_same_v<Result, bool>;
  static constexpr bool kHasFlag = kOnlyFlag || kIsFlagged<Result>;
  static constexpr Type kResult = kOnlyFlag ? Type() : kTypeOf<Result>;

  template <bool Saturating>
  [[gnu::always_inline]] static void run(const SourceRows *__restrict sources,
                                         Row *results, unsigned lanes) {
    for (size_t base = 0; base < lanes; base += kBatchLanes) {
      // The compiler knows that a local overlaps no source.
      alignas(32) Batch batch;
      for (size_t lane = 0; lane < kBatchLanes; ++lane)
        setLane<Saturating>(
            batch, lane,
            Function()(getLane<Params>(sources[Index], base + lane)...));
      auto deliver = [&](ResultRow row) {
        memcpy(&results[row][base], &batch[row], sizeof batch[row]);
      };
      if constexpr (!kOnlyFlag)
        deliver(LowRow);
      if constexpr (kResult.getTotalBits() == 64)
        deliver(HighRow);
      if constexpr (kHasFlag)
        deliver(FlagRow);
    }
  }
};

template <typename Function, typename Result, typename... Params>
VectorOp describe(Result (Function::*)(Params...) const) {
  using Lanes = Loop<Function, std::index_sequence_for<Params...>, Params...>;
  static constexpr std::array<Type, sizeof...(Params)> kSources = {
      kTypeOf<Params>...};
  LaneLoop saturatingLoop = nullptr;
  if constexpr (kIsExact<Result> || std::is_same_v<Result, Flagged<Exact<U32>>>)
    saturatingLoop = Vectorized<Lanes::template run<true>>::get();
  return makeVectorOp(Vectorized<Lanes::template run<false>>::get(),
                      saturatingLoop, kSources, Lanes::kResult,
                      Lanes::kHasFlag);
}
} // namespace detail

/// Makes an opcode of a lambda that computes one lane.
template <typename Function>
VectorOp lanewise(Function) {
  return detail::describe(&Function::operator());
}

class VectorTable {
public:
  static const VectorTable &get();

  const VectorOp *find(const Twine &name) const;

  /// Gives an opcode its space-separated names. Where an instruction has an
  /// operand too few, its destination is its last source.
  void add(const Twine &names, const VectorOp &op);
  template <typename Function>
  void add(const Twine &names, Function function) {
    add(names, lanewise(function));
  }

private:
  llvm::StringMap<VectorOp> ops;
};

void addIntegerOps(VectorTable &table);
void addFloatOps(VectorTable &table);
void addApproximateOps(VectorTable &table);
void addConversionOps(VectorTable &table);
void addDotOps(VectorTable &table);

} // namespace ck::sim

#endif // CK_SIMULATOR_SEMANTICS_VECTORTABLE_H

//===- Support.h - Lanes, and names used throughout -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SUPPORT_H
#define CK_SIMULATOR_SUPPORT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/Error.h"

#include <array>
#include <bit>
#include <cstdint>
#include <string>

namespace ck::sim {

using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using llvm::SmallVector;
using llvm::StringRef;
using llvm::Twine;

constexpr unsigned kMaxLanes = 64;

/// One bit for each lane of a wave.
using LaneMask = uint64_t;

/// One 32-bit value for each lane of a wave.
using Row = std::array<uint32_t, kMaxLanes>;

constexpr uint64_t lowBits(unsigned count) {
  return count >= 64 ? ~uint64_t(0) : (uint64_t(1) << count) - 1;
}

constexpr bool hasLane(LaneMask lanes, unsigned lane) {
  return lanes >> lane & 1;
}

constexpr unsigned firstLane(LaneMask lanes) {
  return lanes ? std::countr_zero(lanes) : 0;
}

template <typename Function>
[[gnu::always_inline]] inline void forEachLane(LaneMask lanes,
                                               Function function) {
  for (; lanes; lanes &= lanes - 1)
    function(unsigned(std::countr_zero(lanes)));
}

/// Calls `function` with the first lane and the bits of each 32 lanes that hold
/// one of `lanes`. A loop over those needs no code for a remainder.
template <typename Function>
[[gnu::always_inline, gnu::flatten]] inline void
forEachHalf(LaneMask lanes, Function function) {
  for (size_t base = 0; base < kMaxLanes; base += 32)
    if (uint32_t half = lanes >> base)
      function(base, half);
}

/// Scrambles `value`, in the same way on every host (SplitMix64's finalizer).
constexpr uint64_t scramble(uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

inline std::string toHex(uint64_t value) {
  return ("0x" + Twine::utohexstr(value)).str();
}

/// `Vectorized<f>::call` is `f`, compiled for the widest vectors of the host
/// that runs it. Unlike `target_clones`, this works for templates. `f` should
/// be `always_inline`.
template <auto Function>
struct Vectorized;

template <typename Result, typename... Args, Result (*Function)(Args...)>
struct Vectorized<Function> {
#ifdef __x86_64__
  static Result call(Args... args) {
    return isWide() ? callWide(args...) : callNarrow(args...);
  }
  /// Makes the choice once, for a caller that keeps a pointer.
  static auto *get() { return isWide() ? callWide : callNarrow; }

private:
  static bool isWide() {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  }
  [[gnu::target("avx2,fma,f16c,bmi,bmi2,popcnt")]] static Result
  callWide(Args... args) {
    return Function(args...);
  }
  [[gnu::cold, gnu::noinline]] static Result callNarrow(Args... args) {
    return Function(args...);
  }
#else
  static Result call(Args... args) { return Function(args...); }
  static auto *get() { return call; }
#endif
};

} // namespace ck::sim

#endif // CK_SIMULATOR_SUPPORT_H

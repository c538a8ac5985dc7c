//===- VectorApproximate.cpp - Transcendental vector opcodes --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The ISA guides bound the error of rcp, rsq, sqrt, exp and log, and do not
// give their bits. So a result is the nearest one, or on request the farthest
// that the bound allows.
//
//===----------------------------------------------------------------------===//

#include "Semantics/VectorTable.h"

#include <numbers>

using namespace ck::sim;

/// A type with enough further bits to stand for the true value of a result.
template <typename T>
using Wide = std::conditional_t<sizeof(T) == 8, long double, F64>;

/// Returns the value at the end of the error bound around `exact` that lies in
/// the direction `sign`.
template <typename T>
static T moveToBound(Wide<T> exact, int sign, Approximation approximation) {
  constexpr int kFractionBits = sizeof(T) == 2 ? 10 : sizeof(T) == 4 ? 23 : 52;
  constexpr int kLeastExponent = sizeof(T) == 2   ? -14
                                 : sizeof(T) == 4 ? -126
                                                  : -1022;
  // f64 leaves one of its 2^29 ULPs for a result that rounds in the next
  // binade.
  Wide<T> bound = sizeof(T) == 8   ? 0x1p29 - 1
                  : sizeof(T) == 4 ? 1
                                   : approximation.f16ErrorCentiUlps / 100.0;
  int ulp = std::max(std::ilogb(exact), kLeastExponent) - kFractionBits;
  Wide<T> ulps = std::floor(sign * std::ldexp(exact, -ulp) + bound);
  return T(std::copysign(std::ldexp(ulps, ulp), exact));
}

template <typename T>
[[gnu::noinline]] static T move(T operand, T nearest, Wide<T> exact,
                                Approximation approximation) {
  // The guides' examples of exact results are all of these kinds.
  int exponent = 0;
  if (!std::isfinite(widen(nearest)) || nearest == 0 ||
      std::abs(std::frexp(exact, &exponent)) == 0.5)
    return nearest;
  int sign = approximation.mode == ApproximationMode::Mixed
                 ? int(scramble(toBits(operand)) % 3) - 1
             : approximation.mode == ApproximationMode::Up ? 1
                                                           : -1;
  T moved = sign ? moveToBound<T>(exact, sign, approximation) : nearest;
  return std::isinf(widen(moved)) ? nearest : moved;
}

template <typename T, typename Function>
static T approximate(T a, Approximation approximation) {
  T nearest = T(Function()(widen(a)));
  if (approximation.mode == ApproximationMode::Nearest)
    return nearest;
  return move(a, nearest, Function()(Wide<T>(a)), approximation);
}

/// The guides promise that a Newton-Raphson step makes an f32 reciprocal
/// correctly rounded, and IEEE division needs that of two steps in f64. The few
/// results from which those steps would not arrive are not moved.
template <typename T>
static T reciprocal(T a, Approximation approximation) {
  auto invert = [](auto x) { return 1 / x; };
  T result = approximate<T, decltype(invert)>(a, approximation);
  if constexpr (sizeof(T) > 2) {
    T nearest = 1 / a;
    if (result == nearest)
      return result;
    T refined = result;
    for (unsigned step = 0; step < sizeof(T) / 4; ++step)
      refined = std::fma(std::fma(-a, refined, T(1)), refined, refined);
    if (refined != nearest)
      return nearest;
  }
  return result;
}

/// The sine of a number of whole turns, exact at the quarters.
static F64 sinOfTurns(F64 turns) {
  F64 rest = std::remainder(turns, 1.0);
  if (std::abs(rest) > 0.25)
    rest = std::copysign(0.5, rest) - rest;
  // Only the sine of -0 is -0.
  return rest == 0 && turns != 0 ? 0 : std::sin(2 * std::numbers::pi * rest);
}
static F64 cosOfTurns(F64 turns) {
  return sinOfTurns(0.25 - std::abs(std::remainder(turns, 1.0)));
}

template <typename T, typename Function>
static VectorOp approximating(Function) {
  return lanewise([](T a, Approximation approximation) {
    return approximate<T, Function>(a, approximation);
  });
}

template <typename T>
static void addOps(VectorTable &table, StringRef type) {
  // These cannot handle f32 denormals, so compilers scale around them.
  auto add = [&](StringRef name, const VectorOp &op) {
    table.add(name + type, sizeof(T) == 4 ? op.flushing() : op);
  };
  add("v_rcp_", lanewise([](T a, Approximation approximation) {
        return reciprocal(a, approximation);
      }));
  add("v_sqrt_", approximating<T>([](auto x) { return std::sqrt(x); }));
  add("v_rsq_",
      approximating<T>([](auto x) { return 1 / std::sqrt(Wide<T>(x)); }));
  if constexpr (sizeof(T) < 8) {
    add("v_exp_", approximating<T>([](auto x) { return std::exp2(x); }));
    add("v_log_", approximating<T>([](auto x) { return std::log2(x); }));
    // The guides give these no bound, so they take that of the others.
    table.add("v_sin_" + type,
              approximating<T>([](F64 x) { return sinOfTurns(x); }));
    table.add("v_cos_" + type,
              approximating<T>([](F64 x) { return cosOfTurns(x); }));
    table.add("v_tanh_" + type,
              approximating<T>([](F64 x) { return std::tanh(x); }));
  }
}

/// The guide gives these no bound. They are taken to round the f32 result.
template <typename Function>
static void addBrainFloat(VectorTable &table, StringRef name, Function) {
  table.add(name + "_bf16", lanewise([](BF16 a, Approximation approximation) {
                              return narrow<BF16>(approximate<F32, Function>(
                                  widen(a), approximation));
                            }).ignoringMode());
}

void ck::sim::addApproximateOps(VectorTable &table) {
  addOps<F16>(table, "f16");
  addOps<F32>(table, "f32");
  addOps<F64>(table, "f64");
  addBrainFloat(table, "v_rcp", [](F64 x) { return 1 / x; });
  addBrainFloat(table, "v_sqrt", [](F64 x) { return std::sqrt(x); });
  addBrainFloat(table, "v_rsq", [](F64 x) { return 1 / std::sqrt(x); });
  addBrainFloat(table, "v_exp", [](F64 x) { return std::exp2(x); });
  addBrainFloat(table, "v_log", [](F64 x) { return std::log2(x); });
  addBrainFloat(table, "v_sin", [](F64 x) { return sinOfTurns(x); });
  addBrainFloat(table, "v_cos", [](F64 x) { return cosOfTurns(x); });
  addBrainFloat(table, "v_tanh", [](F64 x) { return std::tanh(x); });
  table.add("v_rcp_iflag_f32", *table.find("v_rcp_f32"));
}

//===- Wave.cpp - The state of one wave -----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Wave.h"

#include <cstring>

using namespace ck::sim;

void RegisterFile::fillWithOnes(const Program &program) {
  scalars.fill(~0u);
  memset(&(*this)[kFirstVgpr], 0xff, program.numVgprs * sizeof(Row));
  memset(&(*this)[kFirstAgpr], 0xff, program.numAgprs * sizeof(Row));
}

void UndefinedBits::reset(const Program &program) {
  bits.fillWithOnes(program);
  for (auto [first, end] : program.getRegisterSpans()) {
    memset(&lanes[first], 0xff, (end - first) * sizeof lanes[0]);
    std::fill_n(&origins[first], end - first, nullptr);
  }
}

[[gnu::always_inline]] static inline LaneMask findLanes(const Row &row,
                                                        uint32_t bits) {
  LaneMask result = 0;
  for (unsigned lane = 0; lane < kMaxLanes; ++lane)
    result |= LaneMask((row[lane] & bits) != 0) << lane;
  return result;
}

[[gnu::always_inline]] static inline void clearLanes(Row &row, uint32_t bits,
                                                     LaneMask active) {
  for (unsigned lane = 0; lane < kMaxLanes; ++lane)
    row[lane] &= ~(-uint32_t(hasLane(active, lane)) & bits);
}

void UndefinedBits::update(Register reg, const Instruction *origin) {
  for (unsigned half = 0; half < 2; ++half) {
    uint32_t mask = 0xffffu << 16 * half;
    lanes[reg][half] = isVector(reg)
                           ? Vectorized<findLanes>::call(bits[reg], mask)
                           : -LaneMask((bits.scalars[reg] & mask) != 0);
  }
  origins[reg] = origin;
}

void UndefinedBits::clear(RegisterRange range, LaneMask active) {
  for (Register reg = range.first; reg < range.end(); ++reg) {
    if (isVector(reg))
      Vectorized<clearLanes>::call(bits[reg], getBits(range.halves), active);
    else
      bits.scalars[reg] &= ~getBits(range.halves);
    for (unsigned half = 0; half < 2; ++half)
      if (range.halves >> half & 1)
        lanes[reg][half] &= isVector(reg) ? ~active : 0;
  }
}

void LocalMemory::extendDefinedPrefix() {
  // Short steps bound what it costs if the prefix is cut back again and again.
  static constexpr std::array<uint8_t, 512> kDefined = {};
  size_t step = std::min(kDefined.size(), undefined.size() - definedPrefix);
  if (!memcmp(undefined.data() + definedPrefix, kDefined.data(), step))
    definedPrefix += step;
}

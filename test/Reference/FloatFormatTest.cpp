//===- FloatFormatTest.cpp - Our floats against APFloat -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Reference/FloatFormat.h"

#include "llvm/ADT/APFloat.h"
#include "gtest/gtest.h"

#include <bit>
#include <cmath>

using llvm::APFloat;
using llvm::RoundingMode;
using mlir::ck::FloatFormat;

static constexpr APFloat::Semantics narrowFormats[] = {
    APFloat::S_IEEEhalf,       APFloat::S_BFloat,
    APFloat::S_Float8E4M3FNUZ, APFloat::S_Float8E5M2FNUZ,
    APFloat::S_Float8E4M3FN,   APFloat::S_Float8E5M2};

static bool areSame(double lhs, double rhs) {
  return std::isnan(lhs)
             ? std::isnan(rhs)
             : std::bit_cast<uint64_t>(lhs) == std::bit_cast<uint64_t>(rhs);
}

TEST(FloatFormat, EveryEncoding) {
  for (APFloat::Semantics name : narrowFormats) {
    const llvm::fltSemantics &semantics = APFloat::EnumToSemantics(name);
    FloatFormat format(semantics);
    for (uint64_t bits = 0; bits >> format.width == 0; ++bits) {
      double value =
          APFloat(semantics, llvm::APInt(format.width, bits)).convertToDouble();
      ASSERT_TRUE(areSame(format.decode(bits), value)) << bits;
      if (std::isnan(value))
        ASSERT_TRUE(std::isnan(format.decode(format.encode(value))));
      else
        ASSERT_EQ(format.encode(value), bits);
    }
  }
}

TEST(FloatFormat, RoundingAroundEveryNumber) {
  for (APFloat::Semantics name : narrowFormats) {
    const llvm::fltSemantics &semantics = APFloat::EnumToSemantics(name);
    FloatFormat format(semantics);
    uint64_t step = format.width == 8 ? 1 : 31;
    for (uint64_t bits = 0; bits >> format.width == 0; bits += step) {
      double number = format.decode(bits);
      for (double ulps : {0.0, 0.3, 0.5, -0.5, 0.7, 9.0}) {
        double value = number + ulps * format.getUlp(number);
        for (RoundingMode mode :
             {RoundingMode::NearestTiesToEven, RoundingMode::TowardZero,
              RoundingMode::TowardPositive, RoundingMode::NearestTiesToAway}) {
          APFloat expected(value);
          bool losesInfo = false;
          expected.convert(semantics, mode, &losesInfo);
          ASSERT_TRUE(
              areSame(format.round(value, mode), expected.convertToDouble()))
              << value << " in mode " << int(mode);
        }
      }
    }
  }
}

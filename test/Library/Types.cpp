//===- Types.cpp - The instances of types beyond int8 and fp16 ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Common.h"

#include <ck_mlir/Conv.h>
#include <ck_mlir/Gemm.h>
#include <ck_mlir/Reduction.h>

using namespace ck_mlir;

namespace {
/// A narrow float, for zero and for normal numbers within its range.
template <typename Bits, int Fraction, int Bias>
class Narrow {
public:
  Narrow() = default;
  explicit Narrow(double value) {
    if (value == 0)
      return;
    int exponent = std::ilogb(value);
    int steps =
        int(std::nearbyint(std::ldexp(std::abs(value), Fraction - exponent)));
    bits = Bits((value < 0 ? kSign : 0) + ((exponent + Bias - 1) << Fraction) +
                steps);
  }
  explicit operator double() const {
    int magnitude = bits & ~kSign, unit = 1 << Fraction;
    double value = magnitude ? std::ldexp(unit + magnitude % unit,
                                          magnitude / unit - Bias - Fraction)
                             : 0;
    return bits & kSign ? -value : value;
  }

private:
  static constexpr int kSign = 1 << (8 * sizeof(Bits) - 1);
  Bits bits = 0;
};
} // namespace

using BFloat = Narrow<uint16_t, 7, 127>;

template <typename T, typename Result = T>
static void testProducts(const Device &device, CKType type, CKType resultType,
                         Precision precision = Precision::Full) {
  Array<T> a(device, type, {40, 72}, {0, 1}), b(device, type, {72, 24}, {1, 0});
  Array<Result> c(device, resultType, {40, 24}, {0, 1});
  a.randomize(-4, 4);
  b.randomize(-4, 4, 0.25);
  run(device, gemm(a.tensor, b.tensor, c.tensor, precision));
  check(c, multiply(a, b));

  Convolution<T> problem(device, type);
  Array<Result> output(device, resultType, problem.output.tensor.lengths,
                       {1, 3, 4, 0, 2});
  problem.input.randomize(-2, 2);
  problem.weights.randomize(-2, 2, 0.25);
  run(device, convForward(problem.input.tensor, problem.weights.tensor,
                          output.tensor, problem.geometry, precision));
  check(output, problem.sumForward());
}

template <typename T>
static void testRows(const Device &device, CKType type) {
  constexpr int64_t rows = 24, length = 200;
  Array<T> x(device, type, {rows, length}, {0, 1});
  Array<float> sums(device, CKTypeF32, {rows}, {0});
  x.randomize(-16, 16);
  std::vector<double> expected(rows);
  for (size_t i = 0; i < x.host.size(); ++i)
    expected[i / length] += double(x.host[i]);
  run(device, reduce(Reduction::Sum, x.tensor, sums.tensor));
  check(sums, expected);
}

template <int Bias>
static void testFloat8(const Device &device, CKType fp8, CKType bf8) {
  using Fp8 = Narrow<uint8_t, 3, Bias>;
  using Bf8 = Narrow<uint8_t, 2, Bias + 8>;
  testProducts<Fp8>(device, fp8, fp8);
  testProducts<Bf8, Fp8>(device, bf8, fp8);
}

/// Takes an argument if the chip has OCP's 8-bit floats.
int main(int argc, char **) {
  bool isOcp = argc > 1;
  return runClient([=](const Device &device) {
    testProducts<double>(device, CKTypeF64, CKTypeF64);
    testProducts<float>(device, CKTypeF32, CKTypeF32);
    testProducts<float>(device, CKTypeF32, CKTypeF32, Precision::TF32);
    testProducts<BFloat>(device, CKTypeBF16, CKTypeBF16);
    if (isOcp)
      testFloat8<7>(device, CKTypeF8E4M3FN, CKTypeF8E5M2);
    else
      testFloat8<8>(device, CKTypeF8E4M3FNUZ, CKTypeF8E5M2FNUZ);
    testRows<float>(device, CKTypeF32);
    testRows<BFloat>(device, CKTypeBF16);
  });
}

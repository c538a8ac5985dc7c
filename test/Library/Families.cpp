//===- Families.cpp - What examples/client leaves out ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Common.h"

#include <ck_mlir/Contraction.h>
#include <ck_mlir/Gemm.h>
#include <ck_mlir/Other.h>
#include <ck_mlir/Reduction.h>

using namespace ck_mlir;

static Array<Half> draw(const Device &device, const Lengths &lengths,
                        const std::vector<int> &order) {
  Array<Half> array(device, CKTypeF16, lengths, order);
  array.randomize(-16, 16, 1.0 / 16);
  return array;
}

template <typename Action>
static void expectError(const std::string &part, Action action) {
  try {
    action();
  } catch (const Error &error) {
    if (std::string(error.what()).find(part) != std::string::npos)
      return;
    throw;
  }
  throw std::runtime_error("there was no error about " + part);
}

static void testEveryGemmInstance(const Device &device) {
  for (auto [rowsOfA, rowsOfB] : {std::pair(0, 0), {0, 1}, {1, 0}, {1, 1}}) {
    Array<Half> a = draw(device, {40, 72}, {rowsOfA, 1 - rowsOfA});
    Array<Half> b = draw(device, {72, 24}, {rowsOfB, 1 - rowsOfB});
    Array<Half> c = draw(device, {40, 24}, {0, 1});
    Problem problem = gemm(a.tensor, b.tensor, c.tensor);
    std::vector<Instance> instances = Instance::list(device, problem);
    std::string likeliest = std::string("gemm fp16 ") +
                            (rowsOfA ? "bkm," : "bmk,") +
                            (rowsOfB ? "bnk,bmn" : "bkn,bmn");
    if (instances.at(0).getName() != likeliest)
      throw std::runtime_error(instances[0].getName() + " comes first");
    for (const Instance &instance : instances) {
      if (!instance.supports(problem))
        continue;
      c.randomize(0, 9);
      DeviceMemory workspace(device, instance.getWorkspaceSize(problem));
      instance.run(problem, workspace.getData(), workspace.getSize());
      check(c, multiply(a, b));
    }
  }
}

static void testErrors(const Device &device) {
  Array<Half> a = draw(device, {8, 16}, {0, 1}),
              c = draw(device, {8, 9}, {0, 1});
  Array<Half> b = draw(device, {16, 8}, {0, 1});
  expectError("length along n must be 8, but is 9",
              [&] { run(device, gemm(a.tensor, b.tensor, c.tensor)); });
  Tensor wide(CKTypeI16, a.tensor.data, {2, 2});
  expectError("see DTYPES", [&] { run(device, gemm(wide, wide, wide)); });
  expectError("axes", [&] { sumOfProducts(a.tensor, a.tensor, a.tensor); });
  expectError("strides",
              [&] { return Tensor(CKTypeF16, nullptr, {2, 2}, {1}); });
}

/// With the same data, and axes of length 1 around the spatial one.
static void testConvolutionRanks(const Device &device) {
  Array<Half> x = draw(device, {1, 1, 5, 20}, {0, 1, 2, 3});
  Array<Half> w = draw(device, {1, 6, 5, 3}, {0, 1, 2, 3});
  Array<Half> y = draw(device, {1, 1, 6, 9}, {0, 1, 2, 3});
  std::vector<double> expected(y.host.size());
  for (int64_t i = 0; i < std::ptrdiff_t(expected.size()) * 15; ++i)
    expected[i / 15] += x.at({0, 0, i % 5, i / 15 % 9 * 2 + i / 5 % 3}) *
                        w.at({0, i / 15 / 9, i % 5, i / 5 % 3});
  run(device, convForward(x.tensor, w.tensor, y.tensor, {{2}, {}, {}, {}}));
  check(y, expected);

  auto deepen = [](const Tensor &tensor) {
    Lengths lengths = tensor.lengths;
    lengths.insert(lengths.end(), {1, 1});
    return Tensor(tensor.type, tensor.data, lengths);
  };
  y.randomize(0, 9);
  run(device, convForward(deepen(x.tensor), deepen(w.tensor), deepen(y.tensor),
                          {{2, 1, 1}, {}, {}, {}}));
  check(y, expected);
}

static void testContractions(const Device &device) {
  // As matrices, these are the same bytes.
  Array<Half> a = draw(device, {12, 40}, {0, 1}),
              b = draw(device, {40, 14}, {1, 0});
  Array<Half> d = draw(device, {12, 14}, {0, 1}),
              e = draw(device, {12, 14}, {0, 1});
  Tensor a4(CKTypeF16, a.tensor.data, {3, 4, 5, 8}),
      b4(CKTypeF16, b.tensor.data, {2, 7, 5, 8});
  Tensor d4(CKTypeF16, d.tensor.data, {3, 4, 2, 7}),
      e4(CKTypeF16, e.tensor.data, {3, 4, 2, 7});
  std::vector<double> expected = multiply(a, b);
  for (double &value : expected)
    value *= 1.5;
  run(device, contractionScale(a4, b4, e4, 1.5));
  check(e, expected);
  for (size_t i = 0; i < expected.size(); ++i)
    expected[i] -= 2 * double(d.host[i]);
  run(device, contractionBilinear(a4, b4, d4, e4, 1.5, -2));
  check(e, expected);
}

static void testReductionAndPermutation(const Device &device) {
  Array<Half> from = draw(device, {30, 50}, {0, 1}),
              to = draw(device, {30, 50}, {1, 0});
  Array<float> sums(device, CKTypeF32, {30}, {0});
  std::vector<double> squares(30), scaled(to.host.size());
  for (int64_t m = 0; m < 30; ++m) {
    for (int64_t k = 0; k < 50; ++k) {
      squares[m] += from.at({m, k}) * from.at({m, k});
      scaled[to.locate({m, k})] = 3 * from.at({m, k});
    }
  }
  run(device, sumOfProducts(from.tensor, from.tensor, sums.tensor));
  check(sums, squares);
  run(device, permuteScale(from.tensor, to.tensor, 3));
  check(to, scaled);
}

static void testRows(const Device &device) {
  constexpr int64_t rows = 24, length = 200;
  for (int fastest : {0, 1}) {
    Array<Half> x = draw(device, {rows, length}, {1 - fastest, fastest});
    Array<Half> y = draw(device, {rows, length}, {1 - fastest, fastest});
    Array<float> sums(device, CKTypeF32, {rows}, {0});
    Array<int32_t> positions(device, CKTypeI32, {rows}, {0});
    std::vector<double> total(rows), best(rows), shares(y.host.size());
    for (int64_t m = 0; m < rows; ++m) {
      double powers = 0;
      for (int64_t k = 0; k < length; ++k) {
        total[m] += x.at({m, k});
        powers += std::exp(x.at({m, k}));
        best[m] =
            x.at({m, k}) > x.at({m, int64_t(best[m])}) ? double(k) : best[m];
      }
      for (int64_t k = 0; k < length; ++k)
        shares[y.locate({m, k})] = std::exp(x.at({m, k})) / powers;
    }
    run(device, reduce(Reduction::Sum, x.tensor, sums.tensor));
    check(sums, total);
    run(device, reduce(Reduction::ArgMax, x.tensor, positions.tensor));
    check(positions, best);
    run(device, softmax(x.tensor, y.tensor));
    check(y, shares, 1e-5);
  }
}

static void testNormalization(const Device &device) {
  constexpr int64_t pixels = 90, channels = 24;
  Array<Half> x = draw(device, {pixels, channels}, {0, 1}),
              y = draw(device, {pixels, channels}, {0, 1});
  Array<Half> dx = draw(device, {pixels, channels}, {0, 1});
  Array<Half> gamma = draw(device, {channels}, {0}),
              beta = draw(device, {channels}, {0});
  auto make = [&] { return Array<float>(device, CKTypeF32, {channels}, {0}); };
  Array<float> mean = make(), inverse = make(), dgamma = make(), dbeta = make();
  std::vector<double> means(channels), normalized(y.host.size());
  for (int64_t c = 0; c < channels; ++c) {
    double squares = 0;
    for (int64_t p = 0; p < pixels; ++p) {
      means[c] += x.at({p, c}) / pixels;
      squares += x.at({p, c}) * x.at({p, c}) / pixels;
    }
    double deviation = std::sqrt(squares - means[c] * means[c] + 0.25);
    for (int64_t p = 0; p < pixels; ++p)
      normalized[y.locate({p, c})] =
          gamma.at({c}) * (x.at({p, c}) - means[c]) / deviation + beta.at({c});
  }
  Statistics saved = {mean.tensor, inverse.tensor};
  run(device, normalize(Normalization::Batch, x.tensor, gamma.tensor,
                        beta.tensor, y.tensor, 0.25, saved));
  check(y, normalized, 2e-3);
  check(mean, means, 1e-6);

  // With x as its own gradient, that of beta is its sum.
  run(device,
      normalizeBackward(Normalization::Batch, x.tensor, x.tensor, gamma.tensor,
                        saved, dx.tensor, dgamma.tensor, dbeta.tensor));
  for (double &value : means)
    value *= pixels;
  check(dbeta, means, 1e-4);
}

static void testWindows(const Device &device) {
  constexpr int64_t channels = 8, outputs = 10, taps = 3;
  Array<Half> x = draw(device, {1, channels, 21}, {0, 2, 1});
  Array<Half> y = draw(device, {1, channels, outputs}, {0, 2, 1});
  Array<Half> columns =
      draw(device, {1, channels, outputs, taps}, {0, 2, 3, 1});
  Array<int32_t> positions(device, CKTypeI32, {1, channels, outputs},
                           {0, 2, 1});
  std::vector<double> greatest(y.host.size()), copies(columns.host.size());
  std::vector<double> routed(x.host.size()), folded(x.host.size());
  std::vector<double> means(y.host.size());
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t w = 0; w < outputs; ++w) {
      int64_t best = 2 * w;
      for (int64_t tap = 0; tap < taps; ++tap) {
        double value = x.at({0, c, 2 * w + tap});
        best = value > x.at({0, c, best}) ? 2 * w + tap : best;
        copies[columns.locate({0, c, w, tap})] = value;
        folded[x.locate({0, c, 2 * w + tap})] += value;
        means[y.locate({0, c, w})] += value / taps;
      }
      greatest[y.locate({0, c, w})] = x.at({0, c, best});
      routed[x.locate({0, c, best})] += x.at({0, c, best});
    }
  }
  ConvGeometry geometry = {{2}, {}, {}, {}};
  run(device, averagePool(x.tensor, y.tensor, {taps}, geometry));
  check(y, means);
  Array<Half> spread = draw(device, {1, channels, 21}, {0, 2, 1});
  std::vector<double> shares(spread.host.size());
  for (int64_t c = 0; c < channels; ++c)
    for (int64_t w = 0; w < outputs; ++w)
      for (int64_t tap = 0; tap < taps; ++tap)
        shares[x.locate({0, c, 2 * w + tap})] += y.at({0, c, w}) / taps;
  run(device, averagePoolBackward(spread.tensor, y.tensor, {taps}, geometry));
  check(spread, shares);
  run(device, maxPool(x.tensor, y.tensor, {taps}, geometry, positions.tensor));
  check(y, greatest);
  run(device, imageToColumn(x.tensor, columns.tensor, geometry));
  check(columns, copies);
  run(device,
      maxPoolBackward(x.tensor, y.tensor, {taps}, geometry, positions.tensor));
  check(x, routed);
  run(device, columnToImage(x.tensor, columns.tensor, geometry));
  check(x, folded);
}

static void testAttention(const Device &device) {
  constexpr int64_t length = 20;
  for (int64_t head : {64, 24}) {
    auto make = [&] {
      return draw(device, {1, 1, length, head}, {0, 1, 2, 3});
    };
    Array<Half> q = make(), k = make(), v = make(), o = make();
    std::vector<double> expected(o.host.size());
    for (int64_t i = 0; i < length; ++i) {
      std::vector<double> weights(i + 1);
      double total = 0;
      for (int64_t j = 0; j <= i; ++j) {
        for (int64_t d = 0; d < head; ++d)
          weights[j] += q.at({0, 0, i, d}) * k.at({0, 0, j, d});
        total += weights[j] = std::exp(weights[j] / 2);
      }
      for (int64_t j = 0; j <= i; ++j)
        for (int64_t d = 0; d < head; ++d)
          expected[o.locate({0, 0, i, d})] +=
              weights[j] / total * v.at({0, 0, j, d});
    }
    run(device, causalAttention(q.tensor, k.tensor, v.tensor, o.tensor, 0.5));
    check(o, expected, 2e-3);
  }
}

static void testGroupsAndWeights(const Device &device) {
  constexpr int64_t rows = 12, depth = 64, columns = 16;
  Array<Half> a = draw(device, {rows, depth}, {0, 1}),
              c = draw(device, {rows, columns}, {0, 1});
  Array<Half> b = draw(device, {2, depth, columns}, {0, 1, 2});
  Array<Half> scales = draw(device, {2, columns}, {1, 0});
  Array<int32_t> sizes(device, CKTypeI32, {2}, {0});
  sizes.randomize(rows / 2, rows / 2);
  Array<int8_t> pairs(device, CKTypeI8, {depth / 2, columns}, {1, 0});
  pairs.randomize(-128, 127);

  std::vector<double> grouped(c.host.size()), dequantized(c.host.size());
  for (int64_t i = 0; i < rows * columns * depth; ++i) {
    int64_t m = i / depth / columns, n = i / depth % columns, k = i % depth;
    int bits = int(pairs.at({k / 2, n})) >> (k % 2 * 4) & 15;
    grouped[i / depth] += a.at({m, k}) * b.at({m / (rows / 2), k, n});
    dequantized[i / depth] +=
        a.at({m, k}) * ((bits ^ 8) - 8) * scales.at({k / 32, n});
  }
  run(device, groupedGemm(a.tensor, b.tensor, c.tensor, sizes.tensor));
  check(c, grouped);
  Tensor weights(CKTypeI4, pairs.tensor.data, {depth, columns}, {1, depth});
  run(device, dequantizedGemm(a.tensor, weights, scales.tensor, c.tensor));
  check(c, dequantized);
}

int main() {
  return runClient([](const Device &device) {
    for (auto test :
         {testEveryGemmInstance, testErrors, testConvolutionRanks,
          testContractions, testReductionAndPermutation, testRows,
          testNormalization, testWindows, testAttention, testGroupsAndWeights})
      test(device);
  });
}

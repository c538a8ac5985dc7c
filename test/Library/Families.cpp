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

int main() {
  return runClient([](const Device &device) {
    for (auto test : {testEveryGemmInstance, testErrors, testConvolutionRanks,
                      testContractions, testReductionAndPermutation})
      test(device);
  });
}

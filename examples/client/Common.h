//===- Common.h - Data and checks for the clients ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_EXAMPLES_CLIENT_COMMON_H
#define CK_EXAMPLES_CLIENT_COMMON_H

#include <ck_mlir/Conv.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <set>

using Half = _Float16;
using Lengths = std::vector<int64_t>;

/// A tensor on both the host and the device.
template <typename T>
class Array {
public:
  /// `order` lists the axes as they lie in memory, slowest first.
  Array(const ck_mlir::Device &device, CKType type, const Lengths &lengths,
        const std::vector<int> &order)
      : host(count(lengths)), memory(device, host.size() * sizeof(T)),
        tensor(type, memory.getData(), lengths) {
    int64_t stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      tensor.strides[*axis] = stride;
      stride *= lengths[*axis];
    }
  }

  /// Whole numbers from `low` to `high`, times `unit`. Their sums are exact.
  void randomize(int low, int high, double unit = 1) {
    static std::mt19937 random; // NOLINT(bugprone-random-generator-seed)
    for (T &element : host)
      element = T(std::uniform_int_distribution(low, high)(random) * unit);
    memory.write(host.data());
  }

  size_t locate(std::initializer_list<int64_t> indices) const {
    size_t offset = 0, axis = 0;
    for (int64_t index : indices)
      offset += index * tensor.strides[axis++];
    return offset;
  }
  double at(std::initializer_list<int64_t> indices) const {
    return double(host[locate(indices)]);
  }

  std::vector<T> host;
  ck_mlir::DeviceMemory memory;
  ck_mlir::Tensor tensor;

private:
  static size_t count(const Lengths &lengths) {
    size_t product = 1;
    for (int64_t length : lengths)
      product *= length;
    return product;
  }
};

/// Throws unless the device's result is within `slack` of `expected`, which has
/// the same order in memory.
template <typename T>
void check(Array<T> &result, const std::vector<double> &expected,
           double slack = 0) {
  if (std::set(expected.begin(), expected.end()).size() < 10)
    throw std::runtime_error("the expected values are too alike to show much");
  result.memory.read(result.host.data());
  for (size_t i = 0; i < expected.size(); ++i)
    if (!(std::abs(double(result.host[i]) - double(T(expected[i]))) <= slack))
      throw std::runtime_error("element " + std::to_string(i) + " is " +
                               std::to_string(double(result.host[i])) +
                               ", not " + std::to_string(expected[i]));
  std::printf("all %zu elements are right\n", expected.size());
}

/// As CK's clients do: times each instance that fits, and runs the fastest.
inline void runFastest(const ck_mlir::Device &device,
                       const ck_mlir::Problem &problem) {
  std::optional<ck_mlir::Instance> best;
  double least = INFINITY;
  for (const ck_mlir::Instance &instance :
       ck_mlir::Instance::list(device, problem)) {
    if (std::string reason; !instance.supports(problem, &reason)) {
      std::printf("%s does not support this problem: %s\n",
                  instance.getName().c_str(), reason.c_str());
      continue;
    }
    double seconds = instance.time(problem);
    std::printf("Perf: %10g ms%s, %s\n", seconds * 1e3,
                device.isSimulator() ? " (modelled)" : "",
                instance.getName().c_str());
    if (seconds < least) {
      least = seconds;
      best = instance;
    }
  }
  if (!best)
    throw std::runtime_error("no instance fits; see DTYPES and GPU_TARGETS");
  ck_mlir::DeviceMemory workspace(device, best->getWorkspaceSize(problem));
  best->run(problem, workspace.getData(), workspace.getSize());
}

inline double quantize(float value) {
  return std::trunc(std::clamp(value, -128.0F, 127.0F));
}

/// The sums of a GEMM, row-major.
template <typename T>
std::vector<double> multiply(const Array<T> &a, const Array<T> &b) {
  std::vector<double> sums;
  for (int64_t m = 0; m < a.tensor.lengths[0]; ++m) {
    for (int64_t n = 0; n < b.tensor.lengths[1]; ++n) {
      double &sum = sums.emplace_back();
      for (int64_t k = 0; k < a.tensor.lengths[1]; ++k)
        sum += a.at({m, k}) * b.at({k, n});
    }
  }
  return sums;
}

/// A grouped 3x3 convolution with a stride of 2, as NHWGC, GKYXC and NHWGK.
template <typename T>
struct Convolution {
  static constexpr int64_t kG = 2, kN = 2, kK = 32, kC = 64, kIn = 15, kOut = 8;

  Convolution(const ck_mlir::Device &device, CKType type)
      : input(device, type, {kG, kN, kC, kIn, kIn}, {1, 3, 4, 0, 2}),
        weights(device, type, {kG, kK, kC, 3, 3}, {0, 1, 3, 4, 2}),
        output(device, type, {kG, kN, kK, kOut, kOut}, {1, 3, 4, 0, 2}) {}

  /// Calls `visit` with the three tensors' offsets, for each multiplication.
  template <typename Visit>
  void forEachTerm(Visit visit) const {
    for (int64_t place = 0; place < kG * kN * kOut * kOut * 9; ++place) {
      int64_t x = place % 3, y = place / 3 % 3, wo = place / 9 % kOut;
      int64_t ho = place / 9 / kOut % kOut, image = place / 9 / kOut / kOut;
      int64_t g = image % kG, n = image / kG, h = 2 * ho + y - 1,
              w = 2 * wo + x - 1;
      if (h < 0 || h >= kIn || w < 0 || w >= kIn)
        continue;
      for (int64_t k = 0; k < kK; ++k)
        for (int64_t c = 0; c < kC; ++c)
          visit(input.locate({g, n, c, h, w}), weights.locate({g, k, c, y, x}),
                output.locate({g, n, k, ho, wo}));
    }
  }

  std::vector<double> sumForward() const {
    std::vector<double> sums(output.host.size());
    forEachTerm([&](size_t x, size_t w, size_t y) {
      sums[y] += double(input.host[x]) * double(weights.host[w]);
    });
    return sums;
  }

  Array<T> input, weights, output;
  ck_mlir::ConvGeometry geometry = {{2, 2}, {1, 1}, {1, 1}, {1, 1}};
};

template <typename Client>
int runClient(Client client) {
  try {
    client(ck_mlir::Device());
    return 0;
  } catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}

#endif // CK_EXAMPLES_CLIENT_COMMON_H

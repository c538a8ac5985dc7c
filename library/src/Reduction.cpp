//===- Reduction.cpp - device_reduction_operations ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ck_mlir/Reduction.h"

#include "Code.h"

using namespace ck_mlir;
using namespace ck_mlir::detail;

Problem ck_mlir::sumOfProducts(const Tensor &a, const Tensor &b,
                               const Tensor &sums) {
  return {
      reductionCodes, "sum_of_products", {{"mk", a}, {"mk", b}, {"m", sums}}};
}

Problem ck_mlir::reduce(Reduction kind, const Tensor &input,
                        const Tensor &output) {
  const char *const names[] = {"sum", "mean", "max", "min", "amax", "argmax"};
  return {reductionCodes,
          std::string("reduce_") + names[size_t(kind)],
          {{"mkl", widen(input, 1, 3)}, {"m", output}}};
}

Problem ck_mlir::softmax(const Tensor &input, const Tensor &output) {
  return {reductionCodes,
          "softmax",
          {{"mkl", widen(input, 1, 3)}, {"mkl", widen(output, 1, 3)}}};
}

namespace {
struct NormLetters {
  std::string name, data, weights, statistics;
};
} // namespace

static NormLetters getLetters(Normalization kind) {
  const NormLetters rows[] = {{"layernorm", "mk", "k", "m"},
                              {"groupnorm", "npgc", "gc", "ng"},
                              {"batchnorm", "pc", "c", "c"}};
  return rows[size_t(kind)];
}

Problem ck_mlir::normalize(Normalization kind, const Tensor &x,
                           const Tensor &gamma, const Tensor &beta,
                           const Tensor &y, float epsilon,
                           const std::optional<Statistics> &saved) {
  auto [name, data, weights, statistics] = getLetters(kind);
  std::vector<std::pair<std::string, Tensor>> tensors = {
      {data, x}, {weights, gamma}, {weights, beta}, {data, y}};
  if (saved)
    tensors.insert(tensors.end(), {{statistics, saved->mean},
                                   {statistics, saved->inverseDeviation}});
  return {reductionCodes,  name + (saved ? "_saved" : ""),
          tensors,         {toScalar(epsilon)},
          Precision::Full, saved ? 3U : 1U};
}

Problem ck_mlir::normalizeBackward(Normalization kind, const Tensor &dy,
                                   const Tensor &x, const Tensor &gamma,
                                   const Statistics &saved, const Tensor &dx,
                                   const Tensor &dgamma, const Tensor &dbeta) {
  auto [name, data, weights, statistics] = getLetters(kind);
  return {reductionCodes,
          name + "_bwd",
          {{data, dy},
           {data, x},
           {statistics, saved.mean},
           {statistics, saved.inverseDeviation},
           {weights, gamma},
           {data, dx},
           {weights, dgamma},
           {weights, dbeta}},
          {},
          Precision::Full,
          3};
}

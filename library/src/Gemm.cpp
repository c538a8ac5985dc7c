//===- Gemm.cpp - device_gemm_operations ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ck_mlir/Gemm.h"

#include "Code.h"

using namespace ck_mlir;
using namespace ck_mlir::detail;

static std::vector<std::pair<std::string, Tensor>>
describe(const Tensor &a, const Tensor &b, const Tensor &c) {
  return {{"bmk", widen(a, 0, 3)},
          {"bkn", widen(b, 0, 3)},
          {"bmn", widen(c, 0, 3)}};
}

Problem ck_mlir::gemm(const Tensor &a, const Tensor &b, const Tensor &c,
                      Precision precision) {
  return {gemmCodes, "gemm", describe(a, b, c), {}, precision};
}

Problem ck_mlir::quantizedGemm(const Tensor &a, const Tensor &b,
                               const Tensor &c, float scale) {
  return {gemmCodes, "gemm_quantization", describe(a, b, c), {toScalar(scale)}};
}

Problem ck_mlir::groupedGemm(const Tensor &a, const Tensor &b, const Tensor &c,
                             const Tensor &sizes) {
  if (a.lengths.size() == 2)
    return {gemmCodes,
            "stacked_gemm",
            {{"mk", a}, {"gkn", b}, {"g", sizes}, {"mn", c}}};
  return {gemmCodes,
          "grouped_gemm",
          {{"gmk", a}, {"gkn", b}, {"gs", sizes}, {"gmn", c}}};
}

Problem ck_mlir::dequantizedGemm(const Tensor &a, const Tensor &b,
                                 const Tensor &scales, const Tensor &c,
                                 const std::optional<Tensor> &zeroPoints) {
  if (zeroPoints.has_value() != (b.type == CKTypeUI4))
    throw Error("weights have zero points if they are ui4, and only then");
  std::vector<std::pair<std::string, Tensor>> tensors = {
      {"mk", a}, {"kn", b}, {b.type == CKTypeI8 ? "n" : "gn", scales}};
  if (zeroPoints)
    tensors.emplace_back("gn", *zeroPoints);
  tensors.emplace_back("mn", c);
  const char *weights = b.type == CKTypeI8   ? "i8"
                        : zeroPoints         ? "ui4"
                        : b.type == CKTypeI4 ? "i4"
                                             : "f4E2M1FN";
  return {gemmCodes, std::string("gemm_weights_") + weights, tensors};
}

Problem ck_mlir::attention(const Tensor &q, const Tensor &k, const Tensor &v,
                           const Tensor &o, float scale,
                           const std::optional<Tensor> &bias) {
  std::vector<std::pair<std::string, Tensor>> tensors = {
      {"bhqd", q}, {"bhkd", k}, {"bhkv", v}};
  if (bias)
    tensors.emplace_back("bhqk", *bias);
  tensors.emplace_back("bhqv", o);
  return {gemmCodes,
          bias ? "attention_bias" : "attention",
          tensors,
          {toScalar(scale)}};
}

Problem ck_mlir::causalAttention(const Tensor &q, const Tensor &k,
                                 const Tensor &v, const Tensor &o,
                                 float scale) {
  return {gemmCodes,
          "attention_causal",
          {{"bhqd", q}, {"bhkd", k}, {"bhkv", v}, {"bhqv", o}},
          {toScalar(scale)}};
}

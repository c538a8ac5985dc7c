//===- Other.cpp - device_other_operations --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ck_mlir/Other.h"

#include "Code.h"

using namespace ck_mlir;
using namespace ck_mlir::detail;

Problem ck_mlir::permuteScale(const Tensor &from, const Tensor &to,
                              float scale) {
  return {otherCodes,
          "permute_scale",
          {{"abcde", widen(from, 0, 5)}, {"abcde", widen(to, 0, 5)}},
          {toScalar(scale)}};
}

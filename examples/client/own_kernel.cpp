//===- own_kernel.cpp - A program of the client's own ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Common.h"

#include <own_kernels.h>

static void require(CKStatus status) {
  if (status)
    throw std::runtime_error(ckGetLastError());
}

int main() {
  return runClient([](const ck_mlir::Device &device) {
    constexpr int64_t kM = 70, kN = 48, kK = 64;
    Array<int8_t> a(device, CKTypeI8, {kM, kK}, {0, 1});
    Array<int8_t> b(device, CKTypeI8, {kK, kN}, {1, 0});
    Array<float> c(device, CKTypeF32, {kM, kN}, {0, 1});
    a.randomize(-128, 127);
    b.randomize(-128, 127);
    const auto *aData = static_cast<int8_t *>(a.tensor.data);
    const auto *bData = static_cast<int8_t *>(b.tensor.data);

    own_kernels_t *kernels = nullptr;
    require(own_kernels_create(device.getHandle(), &kernels));
    std::shared_ptr<own_kernels_t> owner(kernels, own_kernels_destroy);
    CKValue result;
    size_t size = 0;
    require(own_kernels_dense_query(kernels, aData, kM, bData, 0.25F, &result,
                                    &size));
    ck_mlir::DeviceMemory workspace(device, size);
    require(own_kernels_dense(
        kernels, aData, kM, bData, 0.25F, static_cast<float *>(c.tensor.data),
        /*result0_stride0=*/kN, workspace.getData(), size, nullptr));

    std::vector<double> expected = multiply(a, b);
    for (double &value : expected)
      value = std::max(value / 4, 0.0);
    check(c, expected);
  });
}

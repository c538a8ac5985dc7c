//===- IdleHip.c - A HIP library whose kernels do nothing -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// All other functions are found in the simulator, which this library needs.
//
//===----------------------------------------------------------------------===//

int hipModuleLaunchKernel(void) { return 0; }

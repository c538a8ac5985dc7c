//===- Module.h - Finding kernels and variables -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_HIP_MODULE_H
#define CK_SIMULATOR_HIP_MODULE_H

#include "HIP/Device.h"

namespace ck::sim {

/// Returns the bytes from `image` on, for a caller that was given no length.
/// Those of an offload bundle go on beyond its end.
StringRef measureImage(const void *image);

/// If `bytes` are one of clang's offload bundles, compressed or not, returns
/// the code object in it that is for `chip`.
Expected<std::optional<std::string>> unbundle(StringRef bytes,
                                              const Chip &chip);

/// Loads a code object or an offload bundle.
Status loadModule(Device &device, CodeObject **module, StringRef bytes);

bool isKernel(const Device &device, const void *handle);
/// Finds the kernel of a module's function or of a registered host function.
Status findKernel(Device &device, const void *function, Kernel *&kernel);

} // namespace ck::sim

#endif // CK_SIMULATOR_HIP_MODULE_H

//===- Module.h - A program on a device -------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_RUNTIME_MODULE_H
#define CK_RUNTIME_MODULE_H

#include "CK/Runtime/Device.h"
#include "CK/Runtime/Program.h"

namespace ckrt {

class Module {
public:
  /// Both must outlast the module.
  Module(Device &device, const Program &program)
      : device(device), program(program) {}
  Module(const Module &) = delete;
  ~Module();

  /// Loads the code and finds every symbol, so that no launch has to.
  CKStatus load();

  /// Each launch's position among its function's, and its seconds.
  using Times = std::vector<std::pair<size_t, double>>;

  /// As ckModuleLaunch. With `times`, each kernel runs alone on the default
  /// stream, and is timed.
  CKStatus launch(const Function &function, std::span<const CKValue> arguments,
                  std::span<const CKValue> results, void *workspace,
                  size_t workspaceSize, Device::Handle stream,
                  Times *times = nullptr) const;

private:
  Device &device;
  const Program &program;
  Device::Handle handle = nullptr;
  /// In the order of the plan's lists.
  std::vector<Device::Handle> kernels;
  std::vector<void *> constants;
};

} // namespace ckrt

#endif // CK_RUNTIME_MODULE_H

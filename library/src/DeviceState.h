//===- DeviceState.h - A device and the code that is loaded on it ---------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIBRARY_SRC_DEVICESTATE_H
#define CK_LIBRARY_SRC_DEVICESTATE_H

#include "Code.h"

#include <functional>
#include <map>
#include <mutex>

namespace ck_mlir::detail {

inline void check(CKStatus status) {
  if (status)
    throw Error(ckGetLastError());
}

class DeviceState {
public:
  DeviceState(int ordinal, const char *library);

  const CKFunction *getFunction(const Code &code);
  const CKModule *getModule(const Code &code);

  /// Calls a function of HIP on this device, and throws unless it succeeds.
  template <typename... Ts>
  void call(const char *name, Ts... arguments) const {
    onDevice(name, [&] { return find<Ts...>(name)(arguments...); });
  }

  bool isSimulator() const;
  /// The seconds that the work which `submit` queues takes.
  double time(const std::function<void()> &submit) const;

  std::unique_ptr<CKDevice, decltype(&ckDeviceDestroy)> handle{nullptr,
                                                               ckDeviceDestroy};

private:
  struct Loaded {
    std::unique_ptr<CKProgram, decltype(&ckProgramDestroy)> program{
        nullptr, ckProgramDestroy};
    std::unique_ptr<CKModule, decltype(&ckModuleDestroy)> module{
        nullptr, ckModuleDestroy};
  };
  Loaded &read(const Code &code);

  void *findSymbol(const char *name) const;
  template <typename... Ts>
  auto find(const char *name) const {
    return reinterpret_cast<int (*)(Ts...)>(findSymbol(name));
  }
  void onDevice(const char *name, const std::function<int()> &action) const;

  int ordinal;
  void *hip = nullptr;
  std::mutex mutex;
  std::map<const Code *, Loaded> loaded;
};

} // namespace ck_mlir::detail

#endif // CK_LIBRARY_SRC_DEVICESTATE_H

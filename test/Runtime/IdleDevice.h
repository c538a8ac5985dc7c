//===- IdleDevice.h - A device that runs nothing ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TEST_RUNTIME_IDLEDEVICE_H
#define CK_TEST_RUNTIME_IDLEDEVICE_H

#include "CK/Runtime/Device.h"

#include <algorithm>
#include <cstdlib>

namespace ckrt::test {

/// Takes every launch, and aborts on what a launch must never ask for.
struct IdleDevice : Device {
  IdleDevice() { computeUnits = 304; }

  bool runs(std::string_view) const override { return true; }
  void *getDeviceAddress(void *address) const override { return address; }
  CKStatus load(const std::string &, Handle &) override { return {}; }
  void unload(Handle) override {}
  CKStatus getKernel(Handle, const char *, uint32_t, Handle &) override {
    return {};
  }
  CKStatus getGlobal(Handle, const char *, void *&) override { return {}; }
  CKStatus encode(const TensorMap &, void *, const uint64_t *, const uint64_t *,
                  std::byte *bytes) override {
    std::fill_n(bytes, TensorMap::size, std::byte());
    return {};
  }
  CKStatus launch(Handle, const Launch &, Extents, Arguments, Handle) override {
    return {};
  }

  CKStatus allocate(size_t, void *&) override { std::abort(); }
  void release(void *) override { std::abort(); }
  CKStatus copy(void *, const void *, size_t) override { std::abort(); }
  CKStatus synchronize() override { std::abort(); }
  CKStatus time(const std::function<CKStatus()> &, double &) override {
    std::abort();
  }
};

} // namespace ckrt::test

#endif // CK_TEST_RUNTIME_IDLEDEVICE_H

//===- Device.cpp - Devices and their memory ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "DeviceState.h"

#include "CK-c/Simulator.h"

#include <dlfcn.h>
#include <zstd.h>

using namespace ck_mlir;
using namespace ck_mlir::detail;

constexpr int kHostToDevice = 1, kDeviceToHost = 2;

DeviceState::DeviceState(int ordinal, const char *library) : ordinal(ordinal) {
  library = library ? library : std::getenv("CK_HIP_LIBRARY");
  CKDevice *created = nullptr;
  check(ckDeviceCreate(CKDriverHIP, library, ordinal, &created));
  handle.reset(created);
  // Memory and events must come from the copy that the runtime has loaded.
  for (const char *name : {library, "libamdhip64.so.7", "libamdhip64.so.6",
                           "libamdhip64.so.5", "libamdhip64.so"})
    if (name && !hip)
      hip = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (!hip)
    throw Error("cannot tell which HIP library the runtime has loaded");
}

void *DeviceState::findSymbol(const char *name) const {
  if (void *symbol = dlsym(hip, name))
    return symbol;
  throw Error(std::string("the HIP library lacks ") + name);
}

void DeviceState::onDevice(const char *name,
                           const std::function<int()> &action) const {
  auto setDevice = find<int>("hipSetDevice");
  int previous = ordinal;
  find<int *>("hipGetDevice")(&previous);
  int error = setDevice(ordinal);
  error = error ? error : action();
  setDevice(previous);
  if (error)
    throw Error(name + (" failed with error " + std::to_string(error)));
}

static std::string decompress(const Code &code) {
  size_t size = code.end - code.begin;
  unsigned long long length = ZSTD_getFrameContentSize(code.begin, size);
  std::string image(length < ZSTD_CONTENTSIZE_ERROR ? length : 0, 0);
  if (image.empty() ||
      ZSTD_decompress(image.data(), length, code.begin, size) != length)
    throw Error(std::string("the code of ") + code.operation + " is damaged");
  return image;
}

DeviceState::Loaded &DeviceState::read(const Code &code) {
  Loaded &entry = loaded[&code];
  if (!entry.program) {
    std::string image = decompress(code);
    CKProgram *program = nullptr;
    check(ckProgramCreate(image.data(), image.size(), &program));
    entry.program.reset(program);
  }
  return entry;
}

const CKFunction *DeviceState::getFunction(const Code &code) {
  std::scoped_lock lock(mutex);
  const CKFunction *function = nullptr;
  check(ckProgramGetFunction(read(code).program.get(), nullptr, &function));
  return function;
}

const CKModule *DeviceState::getModule(const Code &code) {
  std::scoped_lock lock(mutex);
  Loaded &entry = read(code);
  if (!entry.module) {
    CKModule *module = nullptr;
    check(ckModuleCreate(handle.get(), entry.program.get(), &module));
    entry.module.reset(module);
  }
  return entry.module.get();
}

bool DeviceState::isSimulator() const { return dlsym(hip, "cksimSetOption"); }

double DeviceState::time(const std::function<void()> &submit) const {
  auto createEvent = [&] {
    void *event = nullptr;
    call("hipEventCreate", &event);
    return std::shared_ptr<void>(event, find<void *>("hipEventDestroy"));
  };
  auto setTiming = [&](uint64_t timing) {
    if (isSimulator())
      find<CKSimOption, uint64_t>("cksimSetOption")(CKSimOptionTiming, timing);
  };
  setTiming(CKSimTimingOnly);
  std::shared_ptr<void> restore(nullptr,
                                [&](void *) { setTiming(CKSimTimingOff); });

  std::shared_ptr<void> start = createEvent(), stop = createEvent();
  void *stream = nullptr;
  call("hipEventRecord", start.get(), stream);
  submit();
  call("hipEventRecord", stop.get(), stream);
  call("hipEventSynchronize", stop.get());
  float milliseconds = 0;
  call("hipEventElapsedTime", &milliseconds, start.get(), stop.get());
  return milliseconds / 1e3;
}

Device::Device(int ordinal, const char *library)
    : state(std::make_shared<DeviceState>(ordinal, library)) {}

std::string Device::getTarget() const { return ckDeviceGetTarget(getHandle()); }
bool Device::isSimulator() const { return state->isSimulator(); }
CKDevice *Device::getHandle() const { return state->handle.get(); }

DeviceMemory::DeviceMemory(const Device &device, size_t size)
    : device(device), size(size) {
  if (size == 0)
    return;
  void *address = nullptr;
  device.state->call("hipMalloc", &address, size);
  data.reset(address, [state = device.state](void *owned) {
    try {
      state->call("hipFree", owned);
    } catch (const Error &) { // NOLINT(bugprone-empty-catch)
      // The device has failed, as its next use will report.
    }
  });
}

void DeviceMemory::write(const void *host) const {
  device.state->call("hipMemcpy", getData(), host, size, kHostToDevice);
}

void DeviceMemory::read(void *host) const {
  device.state->call("hipMemcpy", host, getData(), size, kDeviceToHost);
}

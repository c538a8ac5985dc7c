//===- Driver.cpp - Contexts, pools, and what is not simulated ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Runtimes that are written against the driver API, such as IREE's, look up all
// of these when they load HIP, also those that they never call.
//
//===----------------------------------------------------------------------===//

#include "HIP/Device.h"

using namespace ck::sim;

namespace {
/// The one device has one context, which holds nothing.
struct Context {
} primaryContext;
} // namespace

/// This thread's stack of contexts. Each is the primary one, so a depth will
/// do.
static thread_local unsigned contextDepth = 0;

static int refuse(StringRef function) {
  return withDevice([&](Device &device) {
    device.addFinding(function + " is not simulated");
    return NotSupported;
  });
}

static int withPrimaryContext(int ordinal, Context **context) {
  return withChip([&](Device &) {
    return ordinal == 0 ? give(context, &primaryContext) : InvalidDevice;
  });
}

extern "C" {

int hipStreamSynchronize(Stream *stream);

int hipDevicePrimaryCtxRetain(Context **context, int ordinal) {
  return withPrimaryContext(ordinal, context);
}
int hipDevicePrimaryCtxRelease(int ordinal) {
  Context *unused = nullptr;
  return withPrimaryContext(ordinal, &unused);
}

int hipCtxGetCurrent(Context **context) {
  return withChip([&](Device &) {
    return give(context, contextDepth ? &primaryContext : nullptr);
  });
}
int hipCtxSetCurrent(Context *context) {
  return withChip([&](Device &) {
    if (context && context != &primaryContext)
      return InvalidContext;
    contextDepth = std::max(contextDepth, 1u) - !context;
    return Success;
  });
}
int hipCtxPushCurrent(Context *context) {
  return withChip([&](Device &) {
    if (context != &primaryContext)
      return InvalidContext;
    ++contextDepth;
    return Success;
  });
}
int hipCtxPopCurrent(Context **context) {
  return withChip([&](Device &) {
    if (!contextDepth)
      return InvalidContext;
    --contextDepth;
    give(context, &primaryContext);
    return Success;
  });
}

int hipDeviceGetUuid(std::array<char, 16> *uuid, int ordinal) {
  return withChip([&](Device &device) {
    std::array<char, 16> bytes = {};
    llvm::copy(device.chip->name.take_front(bytes.size()), bytes.begin());
    return ordinal == 0 ? give(uuid, bytes) : InvalidDevice;
  });
}

int hipDeviceCanAccessPeer(int *can, int ordinal, int peer) {
  return withChip([&](Device &) {
    return ordinal == 0 && peer == 0 ? give(can, 0) : InvalidDevice;
  });
}
int hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  return withChip([](Device &) { return InvalidDevice; });
}

int hipFuncGetAttribute(int *value, int attribute, Kernel *kernel) {
  enum { MaxThreads = 0, StaticLds = 1, Scratch = 3, MaxDynamicLds = 8 };
  return withChip([&](Device &device) {
    if (llvm::none_of(device.modules.getAll(),
                      [&](const auto &module) { return module->owns(kernel); }))
      return InvalidHandle;
    int lds = kernel->descriptor.group_segment_fixed_size;
    switch (attribute) {
    case MaxThreads:
      return give(value, kernel->maxWorkgroupSize);
    case StaticLds:
      return give(value, lds);
    case Scratch:
      return give(value, kernel->descriptor.private_segment_fixed_size);
    case MaxDynamicLds:
      return give(value, device.chip->architecture.maxLdsBytes - lds);
    default:
      return InvalidValue;
    }
  });
}

/// All memory is already where it is needed.
int hipMemPrefetchAsync(const void *pointer, size_t size, int ordinal,
                        Stream *stream) {
  return hipStreamSynchronize(stream);
}

/// The work before it has finished, so the function runs at once.
int hipLaunchHostFunc(Stream *stream, void (*function)(void *), void *data) {
  if (!function)
    return withDevice([](Device &) { return InvalidValue; });
  int status = hipStreamSynchronize(stream);
  if (status == Success)
    function(data);
  return status;
}

#define CK_SIM_REFUSE(name)                                                    \
  int name() { return refuse(#name); }
CK_SIM_REFUSE(hipFuncSetAttribute)
CK_SIM_REFUSE(hipGraphAddEmptyNode)
CK_SIM_REFUSE(hipGraphAddEventRecordNode)
CK_SIM_REFUSE(hipGraphAddKernelNode)
CK_SIM_REFUSE(hipGraphAddMemsetNode)
CK_SIM_REFUSE(hipGraphCreate)
CK_SIM_REFUSE(hipGraphDestroy)
CK_SIM_REFUSE(hipGraphExecDestroy)
CK_SIM_REFUSE(hipGraphInstantiate)
CK_SIM_REFUSE(hipGraphLaunch)
CK_SIM_REFUSE(hipLaunchKernel)
CK_SIM_REFUSE(hipMallocFromPoolAsync)
CK_SIM_REFUSE(hipMemPoolCreate)
CK_SIM_REFUSE(hipMemPoolDestroy)
CK_SIM_REFUSE(hipMemPoolGetAttribute)
CK_SIM_REFUSE(hipMemPoolSetAttribute)
CK_SIM_REFUSE(hipMemPoolTrimTo)

} // extern "C"

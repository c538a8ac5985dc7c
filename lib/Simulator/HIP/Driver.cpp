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

#include "HIP/Work.h"

using namespace ck::sim;

namespace {
/// The one device has one context, which holds nothing.
struct Context {
} primaryContext;
} // namespace

/// This thread's stack of contexts. Each is the primary one, so a depth will
/// do.
static thread_local unsigned contextDepth = 0;

static int withPrimaryContext(int ordinal, Context **context) {
  return withChip([&](Device &) {
    return ordinal == 0 ? give(context, &primaryContext) : InvalidDevice;
  });
}

extern "C" {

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

/// All memory is already where it is needed.
int hipMemPrefetchAsync(const void *pointer, size_t size, int ordinal,
                        Stream *stream) {
  return submit(stream, [] { return Success; });
}
int hipMemAdvise(const void *pointer, size_t size, int advice, int ordinal) {
  return withChip([&](Device &) { return pointer ? Success : InvalidValue; });
}

} // extern "C"

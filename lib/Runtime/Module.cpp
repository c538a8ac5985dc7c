//===- Module.cpp - A program on a device ---------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Module.h"

#include "CK/Runtime/Call.h"

#include <algorithm>
#include <bit>
#include <cstring>

using namespace ckrt;

Module::~Module() {
  if (handle)
    device.unload(handle);
}

CKStatus Module::load() {
  const Plan &plan = program.plan;
  if (!device.runs(plan.target))
    return fail(CKStatusUnsupported,
                "the code object is for %s, but the device is %s%s",
                plan.target.c_str(), device.getTarget().c_str(),
                device.getTargetRemark().c_str());
  if (CKStatus status = device.load(program.image, handle))
    return status;
  std::vector<uint32_t> sharedBytes(plan.kernels.size());
  for (const Function &function : plan.functions)
    for (const Launch &launch : function.launches)
      sharedBytes[launch.kernel] =
          std::max(sharedBytes[launch.kernel], launch.sharedBytes);
  for (const std::string &name : plan.kernels) {
    uint32_t shared = sharedBytes[kernels.size()];
    if (CKStatus status = device.getKernel(handle, name.c_str(), shared,
                                           kernels.emplace_back()))
      return fail(status, "kernel '%s': %s", name.c_str(), ckGetLastError());
  }
  for (const std::string &name : plan.constants)
    if (CKStatus status =
            device.getGlobal(handle, name.c_str(), constants.emplace_back()))
      return fail(status, "constant '%s': %s", name.c_str(), ckGetLastError());
  return CKStatusSuccess;
}

/// Sets `isRemapped` if the device knows a tensor by another address.
static CKStatus checkReach(const Device &device, const Function &function,
                           const char *role, std::span<const CKValue> values,
                           bool &isRemapped) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (isScalar(values[i]) || isEmpty(values[i]))
      continue;
    void *address = device.getDeviceAddress(values[i].data);
    if (!address)
      return fail(CKStatusUnsupported,
                  "%s %zu of '%s' is not in memory that the device can reach",
                  role, i, function.name.c_str());
    isRemapped |= address != values[i].data;
  }
  return CKStatusSuccess;
}

/// Replaces `workspace` by its address on the device.
static CKStatus placeWorkspace(const Device &device, const Function &function,
                               Call &call, void *&workspace) {
  if (!call.getWorkspaceSize())
    return CKStatusSuccess;
  void *address = device.getDeviceAddress(workspace);
  if (!address)
    return fail(
        CKStatusUnsupported,
        "the workspace of '%s' is not in memory that the device can reach",
        function.name.c_str());
  bool hasAtomics = false;
  call.forEachLaunch([&](const Launch &launch) {
    hasAtomics |= launch.hasAtomics;
    return CKStatusSuccess;
  });
  if (hasAtomics && !device.supportsAtomics(workspace))
    return fail(CKStatusUnsupported,
                "the workspace of '%s' must come from hipMalloc: its atomics "
                "may be lost in host, managed or fine-grained memory",
                function.name.c_str());
  workspace = address;
  return CKStatusSuccess;
}

CKStatus Module::launch(const Function &function,
                        std::span<const CKValue> arguments,
                        std::span<const CKValue> results, void *workspace,
                        size_t workspaceSize, Device::Handle stream,
                        Times *times) const {
  const std::vector<Function> &functions = program.plan.functions;
  if (uintptr_t(&function) - uintptr_t(functions.data()) >=
      functions.size() * sizeof(Function))
    return fail(CKStatusInvalidCall,
                "'%s' belongs to another program than the module does",
                function.name.c_str());

  Call call(function, device.getComputeUnits(), arguments);
  if (CKStatus status = call.bind(results, workspace, workspaceSize))
    return status;
  bool isRemapped = false;
  if (CKStatus status =
          checkReach(device, function, "argument", arguments, isRemapped))
    return status;
  if (CKStatus status =
          checkReach(device, function, "result", results, isRemapped))
    return status;
  if (CKStatus status = placeWorkspace(device, function, call, workspace))
    return status;

  // Asking again is rare, and spares a list that would have to be allocated.
  auto getAddress = [&](const CKValue &tensor) {
    return isRemapped && !isEmpty(tensor) ? device.getDeviceAddress(tensor.data)
                                          : tensor.data;
  };
  auto getContent = [&](const KernelArgument &argument) -> uint64_t {
    auto offset = [&](const void *base) {
      return uintptr_t(base) + call[argument.value];
    };
    switch (argument.kind) {
    case KernelArgument::Argument:
      return offset(getAddress(arguments[argument.index]));
    case KernelArgument::Result:
      return offset(getAddress(results[argument.index]));
    case KernelArgument::Workspace:
      return offset(workspace);
    case KernelArgument::Constant:
      return offset(constants[argument.index]);
    case KernelArgument::I32:
      return call[argument.value];
    case KernelArgument::I32High:
      return call[argument.value] >> 32;
    case KernelArgument::Scalar:
      return getBits(arguments[argument.index]) >> (32 * argument.value);
    }
    __builtin_unreachable();
  };

  auto submit = [&](const Launch &launch) {
    alignas(TensorMap::size) std::byte buffer[maxKernelArgumentBytes];
    void *starts[maxKernelArgumentBytes / sizeof(uint32_t)];
    size_t size = 0, count = 0;
    for (const TensorMap &map : launch.tensorMaps) {
      uint64_t extents[TensorMap::maxRank], strides[TensorMap::maxRank];
      auto getValue = [&](ValueNumber number) { return call[number]; };
      std::ranges::transform(map.extents, extents, getValue);
      std::ranges::transform(map.strides, strides, getValue);
      auto *address = std::bit_cast<void *>(getContent(map.pointer));
      if (CKStatus status =
              device.encode(map, address, extents, strides, buffer + size))
        return status;
      starts[count++] = buffer + size;
      size += TensorMap::size;
    }
    for (const KernelArgument &argument : launch.arguments) {
      uint64_t content = getContent(argument);
      starts[count++] =
          std::memcpy(buffer + size, &content, argument.getSize());
      size += argument.getSize();
    }
    Device::Extents grid;
    for (int axis = 0; axis < 3; ++axis)
      grid[axis] = call[launch.grid[axis]];
    return device.launch(kernels[launch.kernel], launch, grid,
                         {{buffer, size}, starts}, times ? nullptr : stream);
  };
  auto measure = [&](const Launch &launch) {
    double &seconds =
        times->emplace_back(&launch - function.launches.data(), 0).second;
    CKStatus status = device.synchronize();
    return status ? status
                  : device.time([&] { return submit(launch); }, seconds);
  };
  return call.forEachLaunch([&](const Launch &launch) {
    CKStatus status = times ? measure(launch) : submit(launch);
    return status ? fail(status, "kernel '%s': %s",
                         program.plan.kernels[launch.kernel].c_str(),
                         ckGetLastError())
                  : status;
  });
}

//===- Module.cpp - HIP's modules and launches ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Checks/Hazards.h"
#include "HIP/Device.h"
#include "KernelStart.h"

#include "llvm/Support/MemoryBuffer.h"

using namespace ck::sim;

static Status loadModule(Device &device, CodeObject **module, StringRef bytes) {
  auto object = CodeObject::load(bytes, device.memory);
  if (!object) {
    device.addFinding("the code object cannot be loaded: " +
                      toString(object.takeError()));
    return InvalidImage;
  }
  if (&(*object)->getChip() != device.chip) {
    device.addFinding("the code object is for " + (*object)->getChip().name +
                      ", but the simulator presents " + device.chip->name);
    return NoBinaryForGpu;
  }
  return give(module, device.modules.add(std::move(*object)));
}

static bool isKernel(const Device &device, const Kernel *kernel) {
  return llvm::any_of(device.modules.getAll(),
                      [&](const auto &module) { return module->owns(kernel); });
}

/// Applies HIP's limits, with the status that HIP gives for each.
static Status checkLimits(const Device &device, const Launch &launch) {
  constexpr Dim3 kMaxGrid = {INT32_MAX, 65535, 65535};
  constexpr uint64_t kMaxScratchBytes = 256 << 10;
  const Kernel &kernel = launch.kernel;
  auto refuse = [&](Status status, const Twine &reason) {
    device.addFinding("kernel " + kernel.code.name + " cannot be launched on " +
                      formatId(launch.grid) + " workgroups of " +
                      formatId(launch.block) + ": " + reason);
    return status;
  };
  for (auto [grid, block, limit] :
       llvm::zip(launch.grid, launch.block, kMaxGrid)) {
    if (!grid || grid > limit)
      return refuse(InvalidValue,
                    "a grid's extents must be from 1 to " + formatId(kMaxGrid));
    if (!block || block > 1024)
      return refuse(InvalidValue,
                    "a workgroup's extents must be from 1 to 1024");
    if (uint64_t(grid) * block > UINT32_MAX)
      return refuse(InvalidConfiguration,
                    "an axis must have fewer than 2^32 work-items");
  }
  unsigned maxWorkItems = std::min(kernel.maxWorkgroupSize, 1024u);
  if (launch.getWorkItems() > maxWorkItems)
    return refuse(launch.getWorkItems() > 1024 ? InvalidValue : LaunchFailure,
                  "it allows at most " + Twine(maxWorkItems) + " work-items");
  unsigned maxLdsBytes = launch.getChip().architecture.maxLdsBytes;
  if (launch.getLdsBytes() > maxLdsBytes)
    return refuse(InvalidValue, "it needs " + Twine(launch.getLdsBytes()) +
                                    " bytes of LDS, and the chip has " +
                                    Twine(maxLdsBytes));
  if (launch.getScratchBytes() > kMaxScratchBytes)
    return refuse(LaunchOutOfResources,
                  "it needs over 256 KiB of scratch for each work-item");
  return Success;
}

/// Copies the arguments from a list of pointers or from `extra`'s buffer. As in
/// HIP, that may end before the kernel's arguments do, and so does `segment`.
static Status gatherArguments(const Device &device, const Kernel &kernel,
                              void **params, void **extra,
                              std::vector<uint8_t> &segment) {
  enum Marker : uintptr_t { BufferPointer = 1, BufferSize = 2, End = 3 };
  if (extra) {
    if (params || uintptr_t(extra[0]) != BufferPointer ||
        uintptr_t(extra[2]) != BufferSize || !extra[3] ||
        uintptr_t(extra[4]) != End)
      return InvalidValue;
    const auto *buffer = static_cast<const uint8_t *>(extra[1]);
    size_t size = *static_cast<const size_t *>(extra[3]);
    if (size && !buffer)
      return InvalidValue;
    segment.assign(buffer, buffer + std::min(size, kernel.argumentBytes));
    return Success;
  }
  segment.resize(kernel.argumentBytes);
  for (auto [index, argument] : llvm::enumerate(kernel.arguments)) {
    if (argument.isHidden())
      continue;
    const void *value = params ? params[index] : nullptr;
    if (!value) {
      device.addFinding("kernel " + kernel.code.name +
                        " was not given argument " + Twine(index));
      return InvalidValue;
    }
    memcpy(segment.data() + argument.offset, value, argument.size);
  }
  return Success;
}

static void keep(std::deque<std::string> &latest, std::string entry) {
  constexpr size_t kMaxKeptLaunches = 4096;
  latest.push_back(std::move(entry));
  if (latest.size() > kMaxKeptLaunches)
    latest.pop_front();
}

static Status runLaunch(Device &device, Launch &launch,
                        ArrayRef<uint8_t> arguments,
                        const std::atomic<bool> &interrupted) {
  LaunchMemory memory(launch, arguments);
  if (!memory.isValid())
    return OutOfMemory;
  ThreadState &thread = ThreadState::get();
  const Options &options = launch.options;

  // The model goes first, to see memory as the launch finds it.
  LaunchResult result;
  if (options.timing != TimingMode::Off)
    if (std::optional<Timing> timing =
            timeGrid(launch, device.timeline,
                     options.trace ? &thread.trace : nullptr, result))
      keep(thread.timings, timing->toJson(launch));
  if (options.timing != TimingMode::Only) {
    LaunchResult whole;
    allowForks([&] { whole = runGrid(launch, interrupted); });
    if (interrupted)
      return LaunchTimeOut;
    result.counters = std::move(whole.counters);
    if (!whole.findings.empty())
      result.findings = std::move(whole.findings);
  }

  keep(thread.counters, result.counters.toJson(launch));
  for (const Finding &finding : result.findings)
    device.addFinding(finding.format(launch.kernel.code.name));
  return result.findings.empty() ? Success : LaunchFailure;
}

extern "C" {

int hipModuleLoadData(CodeObject **module, const void *image) {
  return withChip([&](Device &device) {
    return module && image
               ? loadModule(device, module, CodeObject::measure(image))
               : InvalidValue;
  });
}

int hipModuleLoadDataEx(CodeObject **module, const void *image,
                        unsigned numOptions, int *options, void **values) {
  return hipModuleLoadData(module, image);
}

int hipModuleLoad(CodeObject **module, const char *path) {
  return withChip([&](Device &device) {
    if (!module || !path)
      return InvalidValue;
    auto file = llvm::MemoryBuffer::getFile(path);
    return file ? loadModule(device, module, (*file)->getBuffer())
                : FileNotFound;
  });
}

int hipModuleUnload(CodeObject *module) {
  return withChip(
      [&](Device &device) { return device.modules.destroy(module); });
}

int hipModuleGetFunction(Kernel **function, CodeObject *module,
                         const char *name) {
  return withChip([&](Device &device) {
    if (!device.modules.find(module))
      return InvalidHandle;
    if (!name)
      return InvalidValue;
    Kernel *kernel = module->findKernel(name);
    return kernel ? give(function, kernel) : NotFound;
  });
}

int hipModuleGetGlobal(void **address, size_t *size, CodeObject *module,
                       const char *name) {
  return withChip([&](Device &device) {
    if (!device.modules.find(module))
      return InvalidHandle;
    if (!name)
      return InvalidValue;
    const Symbol *variable = module->findVariable(name);
    if (!variable)
      return NotFound;
    give(address, toPointer(variable->address));
    give(size, variable->size);
    return Success;
  });
}

int hipModuleLaunchKernel(Kernel *kernel, unsigned gridX, unsigned gridY,
                          unsigned gridZ, unsigned blockX, unsigned blockY,
                          unsigned blockZ, unsigned dynamicLdsBytes,
                          Stream *stream, void **params, void **extra) {
  auto submit = [&](Device &device, const std::atomic<bool> &interrupted) {
    if (!isKernel(device, kernel) || !device.isStream(stream))
      return InvalidHandle;
    Launch launch{*kernel,
                  device.memory,
                  device.options,
                  {gridX, gridY, gridZ},
                  {blockX, blockY, blockZ},
                  dynamicLdsBytes};
    if (Status status = checkLimits(device, launch))
      return status;
    std::vector<uint8_t> arguments;
    if (Status status =
            gatherArguments(device, *kernel, params, extra, arguments))
      return status;
    if (!kernel->program)
      kernel->program = std::make_unique<Program>(*kernel);
    if (!kernel->hazards && launch.options.checks &&
        launch.options.timing != TimingMode::Only)
      kernel->hazards = findHazards(*kernel);
    return runLaunch(device, launch, arguments, interrupted);
  };
  return runInterruptibly([&](const std::atomic<bool> &interrupted) {
    return withChip(
        [&](Device &device) { return submit(device, interrupted); });
  });
}

} // extern "C"

//===- Kernel.cpp - HIP's launches and attributes of kernels --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Checks/Hazards.h"
#include "HIP/Module.h"
#include "HIP/Work.h"
#include "KernelStart.h"
#include "Timing/Timing.h"

#include "llvm/Support/FormatVariadic.h"

using namespace ck::sim;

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
  if (launch.cluster) {
    unsigned maxSize = launch.getChip().architecture.maxClusterSize;
    bool fits = launch.getClusterSize() <= maxSize;
    for (auto [grid, extent] : llvm::zip(launch.grid, *launch.cluster))
      fits &= extent && extent <= maxSize && grid % extent == 0;
    if (!fits)
      return refuse(InvalidValue,
                    "a cluster of " + formatId(*launch.cluster) +
                        " must divide the grid and have at most " +
                        Twine(maxSize) + " workgroups");
    if (kernel.cluster && kernel.cluster != launch.cluster)
      return refuse(InvalidValue, "it was compiled for clusters of " +
                                      formatId(*kernel.cluster));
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

/// Whether the finding comes from the null pointer that stands for a service of
/// the host.
static bool needsHostService(const Kernel &kernel, const Finding &finding) {
  return finding.fault == Fault::OutOfBounds && finding.address < 4096 &&
         llvm::any_of(
             kernel.arguments,
             [](const KernelArgument &argument) {
               return argument.kind == "hidden_hostcall_buffer" ||
                      argument.kind == "hidden_printf_buffer";
             });
}

static Status reportFindings(Device &device, const Kernel &kernel,
                             ArrayRef<Finding> findings) {
  if (findings.empty())
    return Success;
  device.options.printFindings |= device.options.exitOnFindings;
  for (const Finding &finding : findings)
    device.addFinding(finding.format(kernel.code.name));
  if (needsHostService(kernel, findings.front()))
    device.addFinding("kernel " + kernel.code.name +
                      " may have called printf, malloc or a failing assert, "
                      "which are not simulated");
  if (device.options.exitOnFindings) {
    // The program's destructors would call HIP, whose lock is held.
    fflush(nullptr);
    std::_Exit(EXIT_FAILURE);
  }
  return LaunchFailure;
}

static void timeLaunch(Device &device, const Launch &launch,
                       LaunchResult &result) {
  ThreadState &thread = ThreadState::get();
  std::optional<Timing> timing =
      timeGrid(launch, device.timeline,
               launch.options.trace ? &thread.trace : nullptr, result);
  if (!timing)
    return;
  keep(thread.timings, timing->toJson(launch));
  if (!launch.options.printTimings)
    return;
  std::string line = llvm::formatv(
      "kernel {0} on {1} workgroups of {2}: modelled {3:f2} us, of which "
      "{4:f0} "
      "cycles at {5:f0} MHz",
      launch.kernel.code.name, formatId(launch.grid), formatId(launch.block),
      timing->seconds * 1e6, timing->cycles, timing->hertz / 1e6);
  fprintf(stderr, "ck simulator: %s\n", line.c_str());
}

static Status runLaunch(Device &device, Launch launch,
                        ArrayRef<uint8_t> arguments,
                        const std::atomic<bool> &interrupted) {
  LaunchMemory memory(launch, arguments);
  if (!memory.isValid())
    return OutOfMemory;
  if (device.options.wholeLaunches) {
    --device.options.wholeLaunches;
    launch.options.sampleSize = 0;
  }

  // The model goes first, to see memory as the launch finds it.
  LaunchResult result;
  if (launch.options.isTimed())
    timeLaunch(device, launch, result);
  if (launch.options.timing != TimingMode::Only) {
    LaunchResult whole;
    allowForks([&] { whole = runGrid(launch, interrupted); });
    if (interrupted)
      return LaunchTimeOut;
    result.counters = std::move(whole.counters);
    if (!whole.findings.empty())
      result.findings = std::move(whole.findings);
  }
  keep(ThreadState::get().counters, result.counters.toJson(launch));
  return reportFindings(device, launch.kernel, result.findings);
}

static Launch describeLaunch(Device &device, const Kernel &kernel,
                             const KernelCall &call,
                             std::optional<Dim3> cluster) {
  return {kernel,
          device.memory,
          device.options,
          call.grid,
          call.block,
          call.dynamicLdsBytes,
          cluster ? cluster : kernel.cluster};
}

/// Does what is needed once for each kernel.
static void prepare(Kernel &kernel, const Options &options) {
  if (!kernel.program)
    kernel.program = std::make_unique<Program>(kernel);
  if (!kernel.hazards && options.checks && options.timing != TimingMode::Only)
    kernel.hazards = findHazards(kernel);
}

Status ck::sim::makeLaunch(Device &device, const KernelCall &call, Work &work,
                           std::optional<Dim3> cluster) {
  Kernel *kernel = nullptr;
  if (Status status = findKernel(device, call.function, kernel))
    return status;
  if (Status status =
          checkLimits(device, describeLaunch(device, *kernel, call, cluster)))
    return status;
  std::vector<uint8_t> arguments;
  if (Status status =
          gatherArguments(device, *kernel, call.params, call.extra, arguments))
    return status;
  work = [kernel, call, cluster, arguments = std::move(arguments)] {
    return runInterruptibly([&](const std::atomic<bool> &interrupted) {
      return withChip([&](Device &device) {
        // A graph may outlive the module.
        if (!isKernel(device, kernel))
          return InvalidHandle;
        prepare(*kernel, device.options);
        return runLaunch(device, describeLaunch(device, *kernel, call, cluster),
                         arguments, interrupted);
      });
    });
  };
  return Success;
}

/// `unknown` is the status for a function that is no kernel.
static int launchOn(Stream *stream, const KernelCall &call, Status unknown,
                    Event *start = nullptr, Event *stop = nullptr,
                    std::optional<Dim3> cluster = {}) {
  Work work;
  int status = withChip([&](Device &device) {
    Status made = makeLaunch(device, call, work, cluster);
    return made == InvalidDeviceFunction ? unknown : made;
  });
  if (!status && start)
    status = submit(stream, makeEventRecord(start));
  if (!status)
    status = submit(stream, std::move(work));
  return !status && stop ? submit(stream, makeEventRecord(stop)) : status;
}

namespace ck::sim {
/// HIP's `hipLaunchAttribute`.
struct LaunchAttribute {
  enum { Ignored = 0, Cooperative = 2, ClusterExtents = 4, Priority = 8 };

  int id;
  alignas(8) std::array<uint32_t, 16> value;
};

/// HIP's `HIP_LAUNCH_CONFIG` and `hipLaunchConfig_t`, which differ in one type.
template <typename Size>
struct LaunchConfig {
  HipDim3 grid, block;
  Size dynamicLdsBytes;
  Stream *stream;
  const LaunchAttribute *attributes;
  unsigned numAttributes;
};
} // namespace ck::sim

template <typename Size>
static int launchWith(const LaunchConfig<Size> *config, const void *function,
                      void **params, void **extra, Status unknown) {
  if (!config || (config->numAttributes && !config->attributes))
    return withDevice([](Device &) { return InvalidValue; });
  std::optional<Dim3> cluster;
  for (auto [id, value] : ArrayRef(config->attributes, config->numAttributes)) {
    if (id == LaunchAttribute::ClusterExtents)
      cluster = {value[0], value[1], value[2]};
    else if (id != LaunchAttribute::Ignored &&
             id != LaunchAttribute::Priority &&
             (id != LaunchAttribute::Cooperative || value[0]))
      return withDevice([&](Device &device) {
        device.addFinding("the simulator lacks launch attribute " + Twine(id));
        return InvalidValue;
      });
  }
  unsigned ldsBytes = std::min<size_t>(config->dynamicLdsBytes, UINT32_MAX);
  return launchOn(
      config->stream,
      {config->block, extra, function, config->grid, params, ldsBytes}, unknown,
      nullptr, nullptr, cluster);
}

static int
withKernel(const void *function,
           llvm::function_ref<Status(Device &, const Kernel &)> body) {
  return withChip([&](Device &device) {
    Kernel *kernel = nullptr;
    Status status = findKernel(device, function, kernel);
    return status ? status : body(device, *kernel);
  });
}

static int getMaxDynamicLds(const Kernel &kernel) {
  return kernel.codeObject->getChip().architecture.maxLdsBytes -
         kernel.descriptor.group_segment_fixed_size;
}

/// Returns how many such workgroups a compute unit holds.
static unsigned getOccupancy(Device &device, const Kernel &kernel,
                             unsigned workItems, size_t dynamicLdsBytes) {
  if (workItems > kernel.maxWorkgroupSize ||
      dynamicLdsBytes > size_t(std::max(getMaxDynamicLds(kernel), 0)))
    return 0;
  Launch launch{kernel,    device.memory,     device.options,
                {1, 1, 1}, {workItems, 1, 1}, unsigned(dynamicLdsBytes)};
  return Parameters(launch.getChip()).getOccupancy(launch).first;
}

namespace {
/// What `<<<>>>` leaves for the kernel's stand-in on the host.
struct CallConfiguration {
  HipDim3 grid;
  HipDim3 block;
  size_t dynamicLdsBytes;
  Stream *stream;
};

/// HIP's `hipFuncAttributes`.
struct FunctionAttributes {
  int binaryVersion = 0;
  int cacheMode = 0;
  size_t constantBytes = 0;
  size_t scratchBytes = 0;
  int maxDynamicLdsBytes = 0;
  int maxWorkItems = 0;
  int registers = 0;
  int preferredCarveout = 0;
  int ptxVersion = 0;
  size_t ldsBytes = 0;
};
} // namespace

static thread_local std::vector<CallConfiguration> configurations;

extern "C" {

// These names are clang's.
// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming)
int __hipPushCallConfiguration(HipDim3 grid, HipDim3 block,
                               size_t dynamicLdsBytes, Stream *stream) {
  configurations.push_back({grid, block, dynamicLdsBytes, stream});
  return Success;
}

int __hipPopCallConfiguration(HipDim3 *grid, HipDim3 *block,
                              size_t *dynamicLdsBytes, Stream **stream) {
  if (configurations.empty())
    return withDevice([](Device &) { return MissingConfiguration; });
  const CallConfiguration &top = configurations.back();
  *grid = top.grid;
  *block = top.block;
  *dynamicLdsBytes = top.dynamicLdsBytes;
  *stream = top.stream;
  configurations.pop_back();
  return Success;
}
// NOLINTEND(*-reserved-identifier, *-identifier-naming)

int hipModuleLaunchKernel(Kernel *kernel, unsigned gridX, unsigned gridY,
                          unsigned gridZ, unsigned blockX, unsigned blockY,
                          unsigned blockZ, unsigned dynamicLdsBytes,
                          Stream *stream, void **params, void **extra) {
  return launchOn(stream,
                  {{blockX, blockY, blockZ},
                   extra,
                   kernel,
                   {gridX, gridY, gridZ},
                   params,
                   dynamicLdsBytes},
                  InvalidHandle);
}

int hipDrvLaunchKernelEx(const LaunchConfig<unsigned> *config, Kernel *kernel,
                         void **params, void **extra) {
  return launchWith(config, kernel, params, extra, InvalidHandle);
}

int hipLaunchKernelExC(const LaunchConfig<size_t> *config, const void *function,
                       void **params) {
  return launchWith(config, function, params, nullptr, InvalidDeviceFunction);
}

int hipExtLaunchKernel(const void *function, HipDim3 grid, HipDim3 block,
                       void **params, size_t dynamicLdsBytes, Stream *stream,
                       Event *start, Event *stop, int flags) {
  unsigned ldsBytes = std::min<size_t>(dynamicLdsBytes, UINT32_MAX);
  return launchOn(stream, {block, nullptr, function, grid, params, ldsBytes},
                  InvalidDeviceFunction, start, stop);
}

int hipLaunchKernel(const void *function, HipDim3 grid, HipDim3 block,
                    void **params, size_t dynamicLdsBytes, Stream *stream) {
  return hipExtLaunchKernel(function, grid, block, params, dynamicLdsBytes,
                            stream, nullptr, nullptr, 0);
}

int hipFuncGetAttribute(int *value, int attribute, const void *function) {
  enum {
    MaxThreads = 0,
    StaticLds = 1,
    Scratch = 3,
    Registers = 4,
    MaxDynamicLds = 8
  };
  return withKernel(function, [&](Device &, const Kernel &kernel) {
    switch (attribute) {
    case MaxThreads:
      return give(value, kernel.maxWorkgroupSize);
    case StaticLds:
      return give(value, kernel.descriptor.group_segment_fixed_size);
    case Scratch:
      return give(value, kernel.descriptor.private_segment_fixed_size);
    case Registers:
      return give(value, kernel.getNumVectorRegisters());
    case MaxDynamicLds:
      return give(value, getMaxDynamicLds(kernel));
    default:
      return InvalidValue;
    }
  });
}

int hipFuncGetAttributes(FunctionAttributes *attributes, const void *function) {
  return withKernel(function, [&](Device &, const Kernel &kernel) {
    return give(attributes,
                {.scratchBytes = kernel.descriptor.private_segment_fixed_size,
                 .maxDynamicLdsBytes = getMaxDynamicLds(kernel),
                 .maxWorkItems = int(kernel.maxWorkgroupSize),
                 .registers = int(kernel.getNumVectorRegisters()),
                 .ldsBytes = kernel.descriptor.group_segment_fixed_size});
  });
}

/// A kernel may always use all of the LDS, so these only need to be valid.
int hipFuncSetAttribute(const void *function, int attribute, int value) {
  enum { MaxDynamicLds = 8, PreferredCarveout = 9 };
  return withKernel(function, [&](Device &, const Kernel &kernel) {
    bool isValid = attribute == MaxDynamicLds
                       ? value >= 0 && value <= getMaxDynamicLds(kernel)
                       : attribute == PreferredCarveout;
    return isValid ? Success : InvalidValue;
  });
}

int hipOccupancyMaxActiveBlocksPerMultiprocessor(int *count,
                                                 const void *function,
                                                 int workItems,
                                                 size_t dynamicLdsBytes) {
  return withKernel(function, [&](Device &device, const Kernel &kernel) {
    return workItems > 0 ? give(count, getOccupancy(device, kernel, workItems,
                                                    dynamicLdsBytes))
                         : InvalidValue;
  });
}
int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *count,
                                                       Kernel *kernel,
                                                       int workItems,
                                                       size_t dynamicLdsBytes) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(count, kernel, workItems,
                                                      dynamicLdsBytes);
}

/// Gives the largest workgroup with which a compute unit holds most work-items.
int hipOccupancyMaxPotentialBlockSize(int *grid, int *block,
                                      const void *function,
                                      size_t dynamicLdsBytes, int limit) {
  return withKernel(function, [&](Device &device, const Kernel &kernel) {
    unsigned largest =
        std::min<unsigned>(kernel.maxWorkgroupSize, limit > 0 ? limit : 1024);
    unsigned bestSize = 0, bestCount = 0;
    for (unsigned size = largest; size;
         size = (size - 1) / kernel.waveSize * kernel.waveSize) {
      unsigned count = getOccupancy(device, kernel, size, dynamicLdsBytes);
      if (size * count > bestSize * bestCount)
        std::tie(bestSize, bestCount) = std::pair(size, count);
    }
    Status status = give(block, bestSize);
    return status ? status
                  : give(grid, bestCount * Parameters(*device.chip).units);
  });
}

} // extern "C"

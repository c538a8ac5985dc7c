//===- Device.h - The state behind the C API --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Handles are pointers, and HIP's enumerations are ints, so the entry points
// match HIP's own declarations without needing its headers.
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_HIP_DEVICE_H
#define CK_SIMULATOR_HIP_DEVICE_H

#include "Timing/Timing.h"

#include <chrono>
#include <deque>

namespace ck::sim {

/// X(name, value) for each `hipError_t` that the simulator knows.
#define CK_SIM_STATUSES(X)                                                     \
  X(InvalidValue, 1)                                                           \
  X(OutOfMemory, 2)                                                            \
  X(InvalidConfiguration, 9)                                                   \
  X(InvalidSymbol, 13)                                                         \
  X(MissingConfiguration, 52)                                                  \
  X(InvalidDeviceFunction, 98)                                                 \
  X(NoDevice, 100)                                                             \
  X(InvalidDevice, 101)                                                        \
  X(InvalidImage, 200)                                                         \
  X(InvalidContext, 201)                                                       \
  X(NoBinaryForGpu, 209)                                                       \
  X(FileNotFound, 301)                                                         \
  X(InvalidHandle, 400)                                                        \
  X(IllegalState, 401)                                                         \
  X(NotFound, 500)                                                             \
  X(LaunchOutOfResources, 701)                                                 \
  X(LaunchTimeOut, 702)                                                        \
  X(HostMemoryAlreadyRegistered, 712)                                          \
  X(HostMemoryNotRegistered, 713)                                              \
  X(LaunchFailure, 719)                                                        \
  X(NotSupported, 801)                                                         \
  X(StreamCaptureUnsupported, 900)                                             \
  X(StreamCaptureUnmatched, 903)

enum Status : int {
  Success = 0,
#define CK_SIM_ENUMERATOR(name, value) name = (value),
  CK_SIM_STATUSES(CK_SIM_ENUMERATOR)
#undef CK_SIM_ENUMERATOR
};

/// Objects whose addresses are handed out, and checked when they come back.
template <typename T>
class Handles {
public:
  T *add(std::unique_ptr<T> object) {
    T *handle = object.get();
    objects.emplace(handle, std::move(object));
    return handle;
  }
  T *find(const void *handle) const {
    auto entry = objects.find(handle);
    return entry == objects.end() ? nullptr : entry->second.get();
  }
  Status destroy(const void *handle) {
    return objects.erase(handle) ? Success : InvalidHandle;
  }
  auto getAll() const { return llvm::make_second_range(objects); }

private:
  std::map<const void *, std::unique_ptr<T>> objects;
};

/// A launch, a copy or the like, with all that it needs. It takes the device's
/// lock itself, and returns a Status.
using Work = std::function<int()>;

struct GraphNode {
  Work work;
  std::vector<const GraphNode *> dependencies;
};

struct Graph {
  /// In the order of their creation.
  std::vector<std::unique_ptr<GraphNode>> nodes;
  /// Memory that was freed during capture, which must last while the graph or
  /// an instance of it does.
  std::vector<std::shared_ptr<void>> memory;
};

/// An instance of a graph: its nodes' work, in an order in which it can run.
struct GraphExec {
  std::vector<std::pair<const GraphNode *, Work>> steps;
  std::vector<std::shared_ptr<void>> memory;
};

/// Work is finished as it is submitted, unless it is being captured.
struct Stream {
  Graph *capture = nullptr;
  /// It began that capture, rather than joining it through an event.
  bool ownsCapture = false;
};

struct Event {
  bool isTimed = true;
  std::optional<std::chrono::steady_clock::time_point> recorded;
  /// The device's modelled time then, if timing was on.
  std::optional<double> modelledSeconds;
  /// The capture in which it was recorded, until that ends.
  Graph *capture = nullptr;
};

/// A pool keeps no memory back, so that use after a free is always found.
struct MemoryPool {
  std::array<int, 3> reusePolicies = {1, 1, 1};
  uint64_t releaseThreshold = 0;
  /// The sizes of its allocations, by address.
  std::map<uint64_t, uint64_t> allocations;
  uint64_t usedBytes = 0;
  uint64_t mostUsedBytes = 0;
};

/// The code objects that a compiler embedded in the program, one for each chip.
struct FatBinary {
  const char *bundle;
  /// Loaded when it is first needed.
  CodeObject *module = nullptr;
  /// The addresses of its `__managed__` variables, by name.
  std::map<std::string, uint64_t> managed;
};

/// What the host's stand-in for a kernel or a variable stands for.
struct DeviceName {
  FatBinary *binary;
  std::string name;
};

/// The process's one simulated GPU.
struct Device {
  /// The memory that it claims. Only what is touched takes up the host's.
  static constexpr uint64_t kMemoryBytes = uint64_t(192) << 30;

  Device();

  /// Whether `stream` is one of ours, or names a default stream.
  bool isStream(const void *stream) const {
    return uintptr_t(stream) <= 2 || streams.find(stream);
  }
  /// Returns the graph that `stream` is being captured into, or null.
  Graph *getCapture(const void *stream) const {
    Stream *found = streams.find(stream);
    return found ? found->capture : nullptr;
  }
  /// Frees the allocation that starts at `address`, if there is one.
  bool release(uint64_t address);
  /// Keeps a line for cksimTakeFindings, and prints it if that is wanted.
  void addFinding(const Twine &text) const;

  /// Null if CK_SIM_TARGET names no chip.
  const Chip *chip;
  Options options;
  /// Another CK_SIM_ variable is wrong, which no call can put right.
  bool hasBadEnvironment = false;
  AddressSpace memory;
  Timeline timeline;
  Handles<CodeObject> modules;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Graph> graphs;
  Handles<GraphExec> graphExecs;
  MemoryPool defaultPool;
  MemoryPool *currentPool = &defaultPool;
  Handles<MemoryPool> pools;
  Handles<FatBinary> fatBinaries;
  std::map<const void *, DeviceName> deviceNames;
};

/// What each host thread has set, and has yet to ask for.
struct ThreadState {
  static ThreadState &get();

  int (*interruptCheck)() = nullptr;
  Status lastError = Success;
  std::string findings;
  std::deque<std::string> counters;
  std::deque<std::string> timings;
  Trace trace;
};

/// Runs the body of an API call, one at a time.
int withDevice(llvm::function_ref<Status(Device &)> body);
/// Likewise, but fails unless the device has a chip.
int withChip(llvm::function_ref<Status(Device &)> body);
/// Within such a body, runs long `work` that changes only the contents of
/// memory. Other threads may fork meanwhile.
void allowForks(llvm::function_ref<void()> work);
/// Makes an API call, and sets its flag once the thread's interrupt check asks.
int runInterruptibly(llvm::function_ref<int(const std::atomic<bool> &)> call);

/// Stores the result of an API call, if the caller gave room for it.
template <typename T>
Status give(T *out, std::type_identity_t<T> value) {
  if (!out)
    return InvalidValue;
  *out = std::move(value);
  return Success;
}

inline void *toPointer(uint64_t address) {
  return std::bit_cast<void *>(address);
}

} // namespace ck::sim

#endif // CK_SIMULATOR_HIP_DEVICE_H

//===- Machine.h - Running host tensors on a device -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_MACHINE_H
#define CK_LIB_RUNNER_MACHINE_H

#include "CK/Runner/Runner.h"
#include "CK/Runtime/Device.h"
#include "HostTensor.h"
#include "Modelled.h"

namespace mlir::ck {

/// The positions of some elements of a tensor, or nothing for all of them.
using Selection = std::optional<std::vector<int64_t>>;

enum class Access { Read, Write, ReadWrite };

/// A GPU or the simulator. Both notice a store where none belongs: the first by
/// comparing memory afterwards, the second as it happens.
class Machine {
public:
  /// The GPU that the options ask for, or for `auto` one of the vendor of
  /// `wanted`, which may be empty. Null if there is none and none is needed.
  static Expected<std::unique_ptr<Machine>> findGpu(const RunOptions &options,
                                                    StringRef wanted);
  /// What `findGpu` gave, unless it is null or `auto` found the wrong chip.
  static Expected<std::unique_ptr<Machine>> choose(const RunOptions &options,
                                                   std::unique_ptr<Machine> gpu,
                                                   const std::string &target);

  static Expected<std::unique_ptr<Machine>> openGpu(const RunOptions &options,
                                                    CKDriver driver);
  static Expected<std::unique_ptr<Machine>>
  openSimulator(const RunOptions &options, const std::string &target);

  virtual ~Machine() = default;

  ckrt::Device &getDevice() const { return *device; }
  virtual bool isSimulator() const = 0;
  /// As --device names it.
  StringRef getKind() const;
  std::string getTitle() const;

  /// Has the simulator run only that many tiles, or with 0 all. Returns the
  /// earlier number.
  virtual uint64_t sampleTiles(uint64_t count) { return 0; }
  /// Exempts the next `count` launches from that.
  virtual void runWhole(uint64_t count) {}

  /// Gives the device the tensor, until `detachAll`, and returns its address
  /// there.
  virtual Expected<void *> attach(const HostTensor &tensor, Access access) = 0;
  void detachAll() { allocations.clear(); }

  /// Waits for the work whose submission gave `status`.
  virtual Error finish(CKStatus status) = 0;

  /// Brings back what kernels wrote to the attached tensor, and checks that
  /// they wrote nothing else. `name` is for messages.
  virtual Expected<Selection> collect(HostTensor &tensor, Access access,
                                      void *address, StringRef name) = 0;

  /// A JSON list with the counters of each launch, or nothing.
  virtual std::string takeCounters() { return ""; }

  /// Asks the simulator's timing model about the launches that `submit` makes,
  /// instead of running them.
  virtual Expected<ModelledCall> model(function_ref<CKStatus()> submit,
                                       bool withTrace) {
    return badInput("only the simulator has a timing model");
  }

  /// Whether a result may have elements that no kernel writes, as that of a
  /// tile kernel may.
  bool allowsUnwritten = false;

protected:
  std::unique_ptr<ckrt::Device> device;
  std::vector<std::shared_ptr<void>> allocations;

  void own(void *address) {
    allocations.emplace_back(address,
                             [this](void *owned) { device->release(owned); });
  }
};

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_MACHINE_H

//===- Utility.h - Devices, problems and instances --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// What every family of the ready-made library shares. See docs/library.md.
//
//===----------------------------------------------------------------------===//

#ifndef CK_MLIR_UTILITY_H
#define CK_MLIR_UTILITY_H

#include "CK-c/Runtime.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace ck_mlir {

/// What every function of the library throws.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

namespace detail {
struct Code;
class DeviceState;
} // namespace detail

/// An AMD GPU or the simulator. Any number of threads may use it.
class Device {
public:
  /// A null `library` stands for $CK_HIP_LIBRARY, or else the installed HIP.
  explicit Device(int ordinal = 0, const char *library = nullptr);

  std::string getTarget() const;
  /// Then every time is modelled.
  bool isSimulator() const;
  CKDevice *getHandle() const;

private:
  friend class DeviceMemory;
  friend class Instance;
  std::shared_ptr<detail::DeviceState> state;
};

class DeviceMemory {
public:
  DeviceMemory(const Device &device, size_t size);

  void *getData() const { return data.get(); }
  size_t getSize() const { return size; }

  /// These copy all of it, after the default stream's earlier work.
  void write(const void *host) const;
  void read(void *host) const;

private:
  Device device;
  size_t size;
  std::shared_ptr<void> data;
};

/// It owns nothing. Strides count elements; with none it is packed, row-major.
struct Tensor {
  Tensor(CKType type, void *data, std::vector<int64_t> lengths,
         std::vector<int64_t> strides = {});

  CKType type;
  void *data;
  std::vector<int64_t> lengths, strides;
};

/// A value for each spatial axis, or none for 1, 1, 0 and 0.
struct ConvGeometry {
  std::vector<int64_t> strides, dilations, padBegin, padEnd;
};

/// Whether f32 operands may be rounded to tf32.
enum class Precision { Full, TF32 };

/// An operation on given tensors. Each family has functions that make one.
class Problem {
public:
  /// For the families: a letter names each axis, and the results come last.
  Problem(const detail::Code *codes, const std::string &operation,
          std::vector<std::pair<std::string, Tensor>> tensors,
          std::vector<CKValue> scalars = {},
          Precision precision = Precision::Full, size_t numResults = 1);

private:
  friend class Instance;
  const detail::Code *codes;
  std::string operation;
  std::vector<std::pair<std::string, Tensor>> tensors;
  std::vector<CKValue> scalars;
  size_t numResults;
};

/// One compiled way to do an operation, for any sizes.
class Instance {
public:
  /// Those for the problem's operation and types that were built for `device`,
  /// with the likeliest first.
  static std::vector<Instance> list(const Device &device,
                                    const Problem &problem);

  std::string getName() const;

  /// If not, `reason` says why.
  bool supports(const Problem &problem, std::string *reason = nullptr) const;
  size_t getWorkspaceSize(const Problem &problem) const;

  /// Puts the kernels on `stream`. The first call loads the code.
  void run(const Problem &problem, void *workspace = nullptr,
           size_t workspaceSize = 0, void *stream = nullptr) const;

  /// The mean seconds of a call, on the default stream. The simulator gives a
  /// modelled time, and computes no result.
  double time(const Problem &problem, int warmUps = 5, int calls = 50) const;

private:
  struct Call;
  Instance(Device device, const detail::Code *code)
      : device(std::move(device)), code(code) {}
  Call prepare(const Problem &problem) const;

  Device device;
  const detail::Code *code;
};

/// Runs the first instance that supports the problem. If that needs workspace,
/// this allocates some and waits for the kernels.
void run(const Device &device, const Problem &problem, void *stream = nullptr);

} // namespace ck_mlir

#endif // CK_MLIR_UTILITY_H

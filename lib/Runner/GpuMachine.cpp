//===- GpuMachine.cpp - Host tensors on a GPU -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <cstring>

using namespace mlir;
using namespace mlir::ck;

static ptrdiff_t getLeadingBytes(const HostTensor &tensor) {
  return tensor.getData() - tensor.getBuffer().data();
}

namespace {
class GpuMachine final : public Machine {
public:
  explicit GpuMachine(std::unique_ptr<ckrt::Device> gpu) {
    device = std::move(gpu);
  }

  bool isSimulator() const override { return false; }

  Expected<void *> attach(const HostTensor &tensor, Access) override {
    ArrayRef<char> buffer = tensor.getBuffer();
    void *address = nullptr;
    if (Error error = check(device->allocate(buffer.size(), address)))
      return error;
    own(address);
    if (Error error =
            check(device->copy(address, buffer.data(), buffer.size())))
      return error;
    return static_cast<char *>(address) + getLeadingBytes(tensor);
  }

  Error finish(CKStatus status) override {
    status = status ? status : device->synchronize();
    return status == CKStatusDeviceError ? fault("{0}", ckGetLastError())
                                         : check(status);
  }

  Expected<Selection> collect(HostTensor &tensor, Access access, void *address,
                              StringRef name) override {
    MutableArrayRef<char> before = tensor.getBuffer();
    std::vector<char> after(before.size());
    if (Error error = check(
            device->copy(after.data(),
                         static_cast<char *>(address) - getLeadingBytes(tensor),
                         after.size())))
      return error;

    // Once the elements are taken over, nothing else may differ.
    int64_t numWritable = access == Access::Read ? 0 : tensor.getNumElements();
    for (int64_t position = 0; position < numWritable; ++position) {
      char *element = tensor.getAddress(position);
      std::memcpy(element, &after[element - before.data()],
                  tensor.getElementSize());
    }
    char *changed = std::ranges::mismatch(before, after).in1;
    if (changed != before.end())
      return fault("a kernel wrote at byte {0} of {1}, where it must not",
                   changed - tensor.getData(), name);
    return std::nullopt;
  }
};
} // namespace

Expected<std::unique_ptr<Machine>> Machine::openGpu(const RunOptions &options,
                                                    CKDriver driver) {
  std::unique_ptr<ckrt::Device> device;
  const std::string &library = options.hipLibrary;
  if (Error error = check(
          driver == CKDriverCUDA
              ? ckrt::openCudaDevice(nullptr, 0, device)
              : ckrt::openHipDevice(library.empty() ? nullptr : library.c_str(),
                                    0, device)))
    return error;
  return std::make_unique<GpuMachine>(std::move(device));
}

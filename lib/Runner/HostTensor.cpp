//===- HostTensor.cpp - A tensor in the host's memory ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HostTensor.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::ck;

static constexpr size_t pagesPerPeriod = 1021;
/// Keeps the mappings well below the kernel's usual limit of 65,530.
static constexpr int64_t maxTensorGiB = 64;

void HostTensor::Unmap::operator()(char *address) const {
  munmap(address, size);
}

void HostTensor::poison(MutableArrayRef<char> bytes) {
  std::memset(bytes.data(), 0xFF, bytes.size());
}

/// Fills the start of `buffer`, and makes all of it private copies of that.
static bool repeat(MutableArrayRef<char> buffer, size_t period,
                   HostTensor::Filler fill) {
  fill(buffer.take_front(period));
  if (buffer.size() <= period)
    return true;
  int file = memfd_create("ck-run", MFD_CLOEXEC);
  llvm::scope_exit closeFile([&] { close(file); });
  if (file < 0 || write(file, buffer.data(), period) != ssize_t(period))
    return false;
  for (size_t start = period; start < buffer.size(); start += period)
    if (mmap(&buffer[start], std::min(period, buffer.size() - start),
             PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
             file, 0) == MAP_FAILED)
      return false;
  return true;
}

Expected<HostTensor> HostTensor::create(const CKValue &layout, int64_t offset,
                                        Filler fill) {
  HostTensor tensor;
  tensor.value = layout;
  if (ckrt::isScalar(layout))
    return tensor;

  int64_t span = *ckrt::getElementSpan(layout) * tensor.getElementSize();
  if (span > maxTensorGiB << 30)
    return badInput("{0} spans {1} bytes, above ck-run's limit of {2} GiB",
                    describe(layout), span, maxTensorGiB);
  size_t page = getpagesize();
  size_t start = page + offset * tensor.getElementSize();
  size_t size = llvm::alignTo(start + span, page) + page;
  void *address = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address != MAP_FAILED)
    tensor.memory = {static_cast<char *>(address), {size}};
  if (!tensor.memory ||
      !repeat(tensor.getBuffer(), pagesPerPeriod * page, fill))
    return badInput("cannot allocate {0}: {1}", describe(layout),
                    std::strerror(errno));
  tensor.value.data = tensor.memory.get() + start;

  tensor.packed =
      ckTensor(layout.type, layout.rank, layout.shape, tensor.value.data);
  tensor.isPacked = ckrt::coincide(tensor.packed, tensor.value);
  for (int axis = 0; axis < layout.rank; ++axis)
    if (layout.shape[axis] > 1)
      tensor.axesInMemory.push_back(axis);
  llvm::sort(tensor.axesInMemory, [&](int lhs, int rhs) {
    return layout.strides[lhs] > layout.strides[rhs];
  });
  return tensor;
}

Expected<HostTensor> HostTensor::pack() const {
  int64_t size = *ckrt::getSpan(value);
  Expected<HostTensor> bytes = create(ckTensor(CKTypeUI8, 1, &size, nullptr),
                                      uintptr_t(value.data) % getpagesize());
  if (bytes)
    ckrt::packHalfBytes({getData(), size_t(*ckrt::getElementSpan(value))},
                        bytes->getData());
  return bytes;
}

int64_t HostTensor::getNumElements() const {
  return ckrt::isEmpty(value) ? 0 : llvm::product_of(ckrt::getShape(value));
}

SmallVector<int64_t> HostTensor::getCoordinates(int64_t position) const {
  SmallVector<int64_t> coordinates;
  for (int axis = 0; axis < value.rank; ++axis)
    coordinates.push_back(position / packed.strides[axis] % value.shape[axis]);
  return coordinates;
}

char *HostTensor::getAddress(int64_t position) const {
  int64_t offset = isPacked ? position : 0;
  for (int axis = value.rank; !isPacked && axis--;
       position /= value.shape[axis])
    offset += position % value.shape[axis] * value.strides[axis];
  return getData() + offset * getElementSize();
}

uint64_t HostTensor::getBits(int64_t position) const {
  uint64_t bits = 0;
  std::memcpy(&bits, getAddress(position), getElementSize());
  return bits;
}

std::optional<int64_t> HostTensor::getPosition(int64_t offset) const {
  if (isPacked)
    return offset;
  int64_t position = 0;
  for (int axis : axesInMemory) {
    int64_t coordinate = offset / value.strides[axis];
    if (coordinate >= value.shape[axis])
      return std::nullopt;
    position += coordinate * packed.strides[axis];
    offset %= value.strides[axis];
  }
  return offset ? std::nullopt : std::optional(position);
}

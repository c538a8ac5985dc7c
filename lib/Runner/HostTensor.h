//===- HostTensor.h - A tensor in the host's memory -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_HOSTTENSOR_H
#define CK_LIB_RUNNER_HOSTTENSOR_H

#include "Errors.h"
#include "llvm/ADT/SmallVector.h"

namespace mlir::ck {

/// A tensor and the guard bytes around it, or a scalar. A 4-bit element has
/// a byte here, whose high half is 0.
///
/// The memory costs little until it is written, whatever its size: one filled
/// stretch is mapped again and again. Its length is an odd prime number of
/// pages, so an address that is wrong by a power of two still reads other data.
class HostTensor {
public:
  using Filler = function_ref<void(MutableArrayRef<char>)>;

  /// Fills with bytes that are NaN in most float types.
  static void poison(MutableArrayRef<char> bytes);

  /// `layout` is valid. The first element is `offset` elements past a page.
  static Expected<HostTensor> create(const CKValue &layout, int64_t offset = 0,
                                     Filler fill = poison);

  /// The bytes of a 4-bit tensor as a device holds them.
  Expected<HostTensor> pack() const;

  /// With the guards and the gaps.
  MutableArrayRef<char> getBuffer() const {
    return {memory.get(), memory.get_deleter().size};
  }
  char *getData() const { return static_cast<char *>(value.data); }
  size_t getElementSize() const { return ckTypeGetSize(value.type); }
  int64_t getNumElements() const;

  /// An element's position counts in row-major order, whatever the strides.
  SmallVector<int64_t> getCoordinates(int64_t position) const;
  char *getAddress(int64_t position) const;
  uint64_t getBits(int64_t position) const;

  /// The position of the element `offset` elements into memory, unless that is
  /// a gap. The tensor must not overlap itself.
  std::optional<int64_t> getPosition(int64_t offset) const;

  CKValue value = {};

private:
  struct Unmap {
    void operator()(char *address) const;
    size_t size;
  };
  std::unique_ptr<char, Unmap> memory{nullptr, {0}};
  /// The strides that the tensor would have if it were packed.
  CKValue packed = {};
  bool isPacked = true;
  /// The axes with more than one element, from the largest stride.
  SmallVector<int> axesInMemory;
};

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_HOSTTENSOR_H

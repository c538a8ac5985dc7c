//===- Tensor.h - Tensors that are evaluated on demand ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Any elements of a tensor can be asked for, at a cost that does not depend on
// its size. An element is named by its row-major position.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_TENSOR_H
#define CK_LIB_REFERENCE_TENSOR_H

#include "ScalarCode.h"

namespace mlir::ck {

class Tensor;
using Shape = SmallVector<int64_t>;

/// Some positions, and what has been evaluated there.
class Batch {
public:
  explicit Batch(ArrayRef<int64_t> positions) : positions(positions) {}

  ArrayRef<Interval> evaluate(const Tensor &tensor);

  const ArrayRef<int64_t> positions;

private:
  DenseMap<const Tensor *, std::vector<Interval>> known;
};

/// A scalar is a tensor without axes.
class Tensor {
public:
  explicit Tensor(ArrayRef<int64_t> shape) : shape(shape) {}
  virtual ~Tensor() = default;

  /// Thread-safe.
  virtual void evaluate(Batch &batch,
                        MutableArrayRef<Interval> results) const = 0;

  /// Where the elements are, if they are in memory.
  virtual const CKValue *getStorage() const { return nullptr; }

  /// How many floats the op that makes this tensor adds up for one element.
  virtual int64_t getSumLength() const { return 0; }

  /// Whether those sums may keep fewer bits than their type has.
  virtual bool hasShortSums() const { return false; }

  Interval getElement(int64_t position) const;
  int64_t getNumElements() const { return llvm::product_of(shape); }

  const Shape shape;
};

/// The sum of the coordinates of `position` in `shape`, each times its stride.
inline int64_t getOffset(int64_t position, ArrayRef<int64_t> shape,
                         const int64_t *strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis--; position /= shape[axis])
    offset += position % shape[axis] * strides[axis];
  return offset;
}

/// For each letter of `result`, how far a step along it moves in a packed
/// tensor whose axes are `term`.
Shape getStridesAlong(StringRef result, StringRef term,
                      ArrayRef<int64_t> shape);

/// `value` is in the host's memory.
std::unique_ptr<Tensor> createStoredTensor(const CKValue &value);

/// `elements` repeat as often as needed.
std::unique_ptr<Tensor> createListedTensor(ArrayRef<int64_t> shape,
                                           std::vector<Interval> elements);

std::unique_ptr<Tensor> createReshapedTensor(ArrayRef<int64_t> shape,
                                             const Tensor &source);

/// `terms` has a term for each input, and `result` the tensor's own.
std::unique_ptr<Tensor> createMappedTensor(ArrayRef<int64_t> shape,
                                           StringRef result,
                                           ArrayRef<const Tensor *> inputs,
                                           ArrayRef<std::string> terms,
                                           ScalarCode code);

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_TENSOR_H

//===- KernelConverter.h - One op as a contraction --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOCONTRACTION_KERNELCONVERTER_H
#define CK_LIB_CONVERSION_CKTOCONTRACTION_KERNELCONVERTER_H

#include "CK/Target/Targets.h"
#include "Neighbours.h"
#include "Storages.h"

namespace mlir::ck {

/// Converts one op that becomes a kernel.
class KernelConverter {
public:
  KernelConverter(ImplicitLocOpBuilder &b, Storages &storages,
                  const Neighbours &neighbours)
      : b(b), storages(storages), neighbours(neighbours), letters(b),
        contraction(letters.contraction) {}

  LogicalResult convert(MapOp op);
  LogicalResult convert(ReduceOp op);
  LogicalResult convert(ProductOpInterface op);
  LogicalResult convert(AttentionOp op);

private:
  /// These pass over scalars.
  LogicalResult bind(ValueRange operands, ArrayRef<std::string> terms);
  LogicalResult bindResult(Value result, StringRef term);
  void addAccesses(SmallVectorImpl<tile::Access> &accesses, ValueRange operands,
                   ArrayRef<std::string> terms);
  LogicalResult addOutput(Value result, StringRef term);
  /// The arguments of scalar code for `inputs`: tensors use up the next of
  /// `elements`, and scalars are taken as they are.
  static tile::Elements takeArguments(ImplicitLocOpBuilder &b,
                                      ValueRange inputs, ValueRange &elements);
  /// Gives a factor a prologue that takes `first` and the elements of its
  /// inputs.
  void setPrologue(int factor, Type first, tile::ElementBuilder buildBody);

  LogicalResult bindFactor(Value factor, StringRef term);
  void addFactor(ProductOpInterface op, int position, StringRef term);
  LogicalResult bindProduct(ProductOpInterface op);
  void addFactors(ProductOpInterface op);
  LogicalResult addZeroPoints(ProductOpInterface op);
  LogicalResult addGroups(GemmOp op);
  /// The gradient of an input with few channels would fill little of each tile,
  /// and read its operand again for each tap. So a first kernel takes the last
  /// axis's taps as further channels, and this one adds them up.
  LogicalResult addColumns(ConvOpInterface op);

  /// Makes the op for `product` and its followers. `buildResult` uses up the
  /// sum and the elements of the inputs so far.
  LogicalResult
  finish(Operation *product, StringRef term,
         function_ref<Value(ImplicitLocOpBuilder &, ValueRange &)> buildResult);

  ImplicitLocOpBuilder &b;
  Storages &storages;
  const Neighbours &neighbours;
  Letters letters;
  tile::Contraction &contraction;
  std::array<Region, 2> prologues;
};

/// Whether `op` is faster by way of `KernelConverter::addColumns`.
bool paysAsColumns(ConvOpInterface op);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_CKTOCONTRACTION_KERNELCONVERTER_H

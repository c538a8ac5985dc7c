//===- KernelConverter.h - One op as a kernel -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_KERNELCONVERTER_H
#define CK_LIB_CONVERSION_CKTOKERNEL_KERNELCONVERTER_H

#include "CK/Dialect/Kernel/IR/Fusion.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "CK/Hardware/Targets.h"
#include "Storages.h"

namespace mlir::ck {

/// Converts one op that becomes a kernel.
class KernelConverter {
public:
  KernelConverter(ImplicitLocOpBuilder &b, Storages &storages,
                  const kernel::FusedOps &fused)
      : b(b), storages(storages), fused(fused), letters(b), spec(letters.spec) {
  }

  LogicalResult convert(MapOp op);
  LogicalResult convert(ReduceOp op);
  LogicalResult convert(ProductOpInterface op);
  LogicalResult convert(tile::KernelOp op);
  LogicalResult convert(tensor::PadOp op);

private:
  /// These two skip the operands that are scalars.
  LogicalResult bind(ValueRange operands, ArrayRef<std::string> terms);
  void addAccesses(SmallVectorImpl<kernel::Access> &accesses,
                   ValueRange operands, ArrayRef<std::string> terms);
  LogicalResult addOutput(Value result, StringRef term);
  /// The arguments of scalar code for `inputs`: tensors use up the next of
  /// `elements`, and scalars are taken as they are.
  static kernel::Elements takeArguments(ImplicitLocOpBuilder &b,
                                        ValueRange inputs,
                                        ValueRange &elements);
  /// Gives `region` a body that takes `first` and the elements of its inputs.
  void buildRegion(kernel::ScalarRegion &region, Type first,
                   kernel::ElementBuilder buildBody);

  LogicalResult bindOperand(Value operand, StringRef term);
  LogicalResult addOperand(ProductOpInterface op, int position, StringRef term);
  /// Adds an operand of a convolution, which is read from a channels-last copy
  /// where that pays.
  LogicalResult addConvolutionOperand(ConvOpInterface op, int position,
                                      StringRef term);
  /// Calls `createKernel`, for a result that goes by way of such a copy where
  /// that pays.
  LogicalResult storeConvolution(ConvOpInterface op, StringRef term,
                                 function_ref<void()> createKernel);
  LogicalResult bindProduct(ProductOpInterface op);
  LogicalResult addOperands(ProductOpInterface op);
  LogicalResult addZeroPoints(ProductOpInterface op);
  LogicalResult addGroups(GemmOp op);
  /// The gradient of an input with few channels would fill little of each tile,
  /// and read its operand again for each tap. So a first kernel takes the last
  /// axis's taps as further channels, and this one adds them up.
  LogicalResult addColumns(ConvOpInterface op);

  /// Makes the kernel op for `product` and its consumers. `buildResult` uses up
  /// the accumulator and the elements of the inputs so far.
  LogicalResult
  finish(Operation *product, StringRef term,
         function_ref<Value(ImplicitLocOpBuilder &, ValueRange &)> buildResult);

  ImplicitLocOpBuilder &b;
  Storages &storages;
  const kernel::FusedOps &fused;
  Letters letters;
  kernel::KernelSpec &spec;
  /// Owns the bodies of the prologues until the op
  /// copies them.
  Region scalarCode;
};

/// Whether `op` is faster by way of `KernelConverter::addColumns`.
bool paysAsColumns(ConvOpInterface op);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_CKTOKERNEL_KERNELCONVERTER_H

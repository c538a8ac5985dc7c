//===- KernelInterfaces.td - What all kernel ops have ------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_KERNELINTERFACES_TD
#define CK_DIALECT_KERNEL_IR_KERNELINTERFACES_TD

include "mlir/IR/Interfaces.td"

def Kernel_KernelOpInterface : OpInterface<"KernelOpInterface"> {
  let cppNamespace = "::mlir::ck::kernel";
  let description = [{
    One launch over an iteration space and views of buffers. `KernelSpec` is the
    form in which passes change such an op.
  }];
  let methods = [
    InterfaceMethod<"Whether the kernel is launched.", "::mlir::Value",
                    "getCondition">,
    InterfaceMethod<"The values of `s0`, `s1` and so on.",
                    "::mlir::OperandRange", "getSymbols">,
    InterfaceMethod<"", "::mlir::ck::kernel::AxesAttr", "getAxes">,
    InterfaceMethod<"A view for each buffer among the operands, in order.",
                    "::mlir::ArrayAttr", "getViews">,
    InterfaceMethod<"The buffers whose elements the body takes.",
                    "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"The buffers whose elements the body yields.",
                    "::mlir::OperandRange", "getOutputs">,
    InterfaceMethod<"", "::mlir::Block *", "getBody">,
    InterfaceMethod<"Null, or incomplete, before `ck-choose-schedule`.",
                    "::mlir::ck::ScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<"Null before `ck-specialize`.",
                    "::mlir::ck::kernel::VariantAttr", "getVariantAttr">,
  ];
}

#endif // CK_DIALECT_KERNEL_IR_KERNELINTERFACES_TD

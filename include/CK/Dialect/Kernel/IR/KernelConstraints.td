//===- KernelConstraints.td - Shared ODS constraints -------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_KERNELCONSTRAINTS_TD
#define CK_DIALECT_KERNEL_IR_KERNELCONSTRAINTS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Kernel_Buffer : Type<CPred<"isa<::mlir::ck::plan::BufferType>($_self)">,
                         "buffer", "::mlir::ck::plan::BufferType">;

class Kernel_ForeignAttr<string type, string summary>
    : Attr<CPred<"isa<" # type # ">($_self)">, summary> {
  let storageType = type;
  let returnType = type;
  let convertFromStorage = "$_self";
}

// A parameter that is printed only where it is true.
class Kernel_Flag : DefaultValuedParameter<"bool", "false"> {
  let printer = [{$_printer << "true"}];
}

def Kernel_FoldKind
    : Kernel_ForeignAttr<"::mlir::ck::FoldKindAttr", "kind of fold"> {
  let returnType = "::mlir::ck::FoldKind";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall =
      "::mlir::ck::FoldKindAttr::get($_builder.getContext(), $0)";
}

#endif // CK_DIALECT_KERNEL_IR_KERNELCONSTRAINTS_TD

//===- CKInterfaces.td - Interfaces of the ck ops ----------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_CKINTERFACES_TD
#define CK_DIALECT_CK_IR_CKINTERFACES_TD

include "mlir/IR/Interfaces.td"

def CK_ProductOpInterface : OpInterface<"ProductOpInterface"> {
  let cppNamespace = "::mlir::ck";
  let description = "A sum of products of two tensors, with an epilogue.";

  let methods = [
    InterfaceMethod<"", "::llvm::StringRef", "getLayout">,
    InterfaceMethod<"", "void", "setLayout", (ins "::llvm::StringRef":$layout)>,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::RankedTensorType>",
                    "getLhs">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::RankedTensorType>",
                    "getRhs">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::RankedTensorType>",
                    "getResult">,
    InterfaceMethod<"No values, or one for each operand.",
                    "::mlir::OperandRange", "getZeroPoints">,
    InterfaceMethod<"Null, or one type for both operands, or one for each.",
                    "::mlir::ArrayAttr", "getComputeAttr">,
    InterfaceMethod<"", "::mlir::ck::ScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<"The layout of the map that `getEpilogue` is the body of.",
                    "std::optional<::llvm::StringRef>", "getEpilogueLayout">,
    InterfaceMethod<"", "void", "setEpilogueLayout",
                    (ins "std::optional<::llvm::StringRef>":$layout)>,
    InterfaceMethod<"The operands of that map after the first, the product.",
                    "::mlir::OperandRange", "getEpilogueInputs">,
    InterfaceMethod<"", "::mlir::MutableOperandRange",
                    "getEpilogueInputsMutable">,
    InterfaceMethod<"Empty if nothing is fused.", "::mlir::Region &",
                    "getEpilogue">,
    InterfaceMethod<[{
        The letters of the result that a zero point of the second operand may
        vary along, slowest first.
      }], "std::string", "getChannelLetters">,
  ];

  let extraClassDeclaration = [{
    /// The parsed layout of a verified op.
    Notation getNotation();
    /// The type that operand 0 or 1 is rounded to before multiplying.
    Type getComputeType(unsigned operand);
    /// f64, f32 or i32.
    Type getSumType();
  }];
}

def CK_ConvOpInterface : OpInterface<"ConvOpInterface",
                                     [CK_ProductOpInterface]> {
  let cppNamespace = "::mlir::ck";
  let description = "A convolution or one of its gradients.";

  let methods = [
    InterfaceMethod<"What the first operand, the second and the result are.",
                    "std::array<::mlir::ck::ConvRole, 3>", "getRoles">,
    InterfaceMethod<"The clauses as written: those left out are empty.",
                    "::mlir::ck::ConvGeometry", "getClauses">,
  ];

  let extraClassDeclaration = [{
    /// Where `role` stands among the two operands and the result.
    unsigned getPosition(ConvRole role);
    /// The letters of the image's and the filter's spatial axes, slowest first.
    StringRef getImageLetters();
    StringRef getFilterLetters();
    /// The clauses, with the defaults of all but `sizes` filled in.
    ConvGeometry getGeometry();
  }];
}

#endif // CK_DIALECT_CK_IR_CKINTERFACES_TD

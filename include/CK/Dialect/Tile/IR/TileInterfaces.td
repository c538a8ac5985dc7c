//===- TileInterfaces.td - Interfaces of ck_tile -----------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_IR_TILEINTERFACES_TD
#define CK_DIALECT_TILE_IR_TILEINTERFACES_TD

include "mlir/IR/Interfaces.td"

def Tile_AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::mlir::ck::tile";
  let description = "Moves a tile or a scalar from or to one of a kernel's tensors.";
  let methods = [
    InterfaceMethod<"An argument of the kernel's body.", "::mlir::Value",
                    "getMemory">,
    InterfaceMethod<"What is loaded or stored.", "::mlir::Value", "getValue">,
    InterfaceMethod<"An index, or a column of them, for each axis of the tensor.",
                    "::mlir::OperandRange", "getPosition">,
    InterfaceMethod<"Null, or where the axis of the tile's rows ends.",
                    "::mlir::Value", "getRowEnd">,
    InterfaceMethod<"The clause as written.",
                    "std::optional<::llvm::ArrayRef<int64_t>>", "getAlong">,
  ];
  let extraClassDeclaration = [{
    /// Whether each row has a position of its own.
    bool isIndexed();
    /// The tensor's axes along the tile's rows and along its columns, where
    /// there are any.
    std::array<std::optional<unsigned>, 2> getAxes();
  }];
}

#endif // CK_DIALECT_TILE_IR_TILEINTERFACES_TD

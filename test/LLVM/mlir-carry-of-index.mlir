// The lowering of arith.addui_extended keeps the type index.
// RUN: not mlir-opt --convert-arith-to-llvm %s 2>&1 | FileCheck %s

// CHECK: must be LLVM dialect-compatible type, but got 'index'
func.func @f(%x: index, %y: index) -> index {
  %sum, %carry = arith.addui_extended %x, %y : index, i1
  return %sum : index
}

// The first release kept a GEMM's zero points and its groups in one list of operands.
module {
  func.func @plain(%arg0: tensor<8x16xi8>) -> tensor<8x8xi32> {
    %0 = ck.gemm "mk,nk->mn" %arg0, %arg0 : tensor<8x16xi8>, tensor<8x16xi8> -> tensor<8x8xi32>
    return %0 : tensor<8x8xi32>
  }
  func.func @zero_points(%arg0: tensor<8x16xi8>, %arg1: i32, %arg2: i32, %arg3: tensor<8xi32>) -> tensor<8x8xi32> {
    %0 = ck.gemm "mk,nk->mn" %arg0, %arg0 zero_points(%arg1, %arg2 : i32, i32) {schedule = #ck.schedule<split_k = 1>} : tensor<8x16xi8>, tensor<8x16xi8> -> tensor<8x8xi32> epilogue "mn,n->mn" %arg3 : tensor<8xi32> {
    ^bb0(%arg4: i32, %arg5: i32):
      %1 = arith.addi %arg4, %arg5 : i32
      ck.yield %1 : i32
    }
    return %0 : tensor<8x8xi32>
  }
  func.func @groups(%arg0: tensor<8x16xi8>, %arg1: tensor<2x8x16xi8>, %arg2: tensor<2xi32>, %arg3: tensor<8xi32>) -> tensor<8x8xi32> {
    %0 = ck.gemm "mk,gnk->mn" %arg0, %arg1 groups("m", %arg2 : tensor<2xi32>) {schedule = #ck.schedule<split_k = 1>} : tensor<8x16xi8>, tensor<2x8x16xi8> -> tensor<8x8xi32> epilogue "mn,n->mn" %arg3 : tensor<8xi32> {
    ^bb0(%arg4: i32, %arg5: i32):
      %1 = arith.addi %arg4, %arg5 : i32
      ck.yield %1 : i32
    }
    return %0 : tensor<8x8xi32>
  }
}

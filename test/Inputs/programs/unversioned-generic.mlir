"builtin.module"() ({
  "func.func"() <{function_type = (tensor<8x16xi8>) -> tensor<8x8xi32>, sym_name = "plain"}> ({
  ^bb0(%arg12: tensor<8x16xi8>):
    %4 = "ck.gemm"(%arg12, %arg12) <{layout = "mk,nk->mn", operandSegmentSizes = array<i32: 1, 1, 0, 0>}> ({
    }) : (tensor<8x16xi8>, tensor<8x16xi8>) -> tensor<8x8xi32>
    "func.return"(%4) : (tensor<8x8xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<8x16xi8>, i32, i32, tensor<8xi32>) -> tensor<8x8xi32>, sym_name = "zero_points"}> ({
  ^bb0(%arg6: tensor<8x16xi8>, %arg7: i32, %arg8: i32, %arg9: tensor<8xi32>):
    %2 = "ck.gemm"(%arg6, %arg6, %arg7, %arg8, %arg9) <{epilogue_layout = "mn,n->mn", layout = "mk,nk->mn", operandSegmentSizes = array<i32: 1, 1, 2, 1>, schedule = #ck.schedule<split_k = 1>}> ({
    ^bb0(%arg10: i32, %arg11: i32):
      %3 = "arith.addi"(%arg10, %arg11) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      "ck.yield"(%3) : (i32) -> ()
    }) : (tensor<8x16xi8>, tensor<8x16xi8>, i32, i32, tensor<8xi32>) -> tensor<8x8xi32>
    "func.return"(%2) : (tensor<8x8xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<8x16xi8>, tensor<2x8x16xi8>, tensor<2xi32>, tensor<8xi32>) -> tensor<8x8xi32>, sym_name = "groups"}> ({
  ^bb0(%arg0: tensor<8x16xi8>, %arg1: tensor<2x8x16xi8>, %arg2: tensor<2xi32>, %arg3: tensor<8xi32>):
    %0 = "ck.gemm"(%arg0, %arg1, %arg2, %arg3) <{epilogue_layout = "mn,n->mn", group_letters = "m", layout = "mk,gnk->mn", operandSegmentSizes = array<i32: 1, 1, 1, 1>, schedule = #ck.schedule<split_k = 1>}> ({
    ^bb0(%arg4: i32, %arg5: i32):
      %1 = "arith.addi"(%arg4, %arg5) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      "ck.yield"(%1) : (i32) -> ()
    }) : (tensor<8x16xi8>, tensor<2x8x16xi8>, tensor<2xi32>, tensor<8xi32>) -> tensor<8x8xi32>
    "func.return"(%0) : (tensor<8x8xi32>) -> ()
  }) : () -> ()
}) : () -> ()

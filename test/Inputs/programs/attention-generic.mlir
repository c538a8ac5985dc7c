"builtin.module"() ({
  "func.func"() <{function_type = (tensor<4x8xf16>, tensor<4xf32>, f32) -> tensor<4x8xf16>, sym_name = "f"}> ({
  ^bb0(%arg0: tensor<4x8xf16>, %arg1: tensor<4xf32>, %arg2: f32):
    %0 = "ck.attention"(%arg0, %arg0, %arg0) <{bias_layout = "", layout = "qd,kd,kv->qv", operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>}> : (tensor<4x8xf16>, tensor<4x8xf16>, tensor<4x8xf16>) -> tensor<4x8xf16>
    %1 = "ck.attention"(%0, %arg0, %arg0, %arg2) <{bias_layout = "", causal, layout = "qd,kd,kv->qv", operandSegmentSizes = array<i32: 1, 1, 1, 1, 0>}> : (tensor<4x8xf16>, tensor<4x8xf16>, tensor<4x8xf16>, f32) -> tensor<4x8xf16>
    %2 = "ck.attention"(%1, %arg0, %arg0, %arg1) <{bias_layout = "k", layout = "qd,kd,kv->qv", operandSegmentSizes = array<i32: 1, 1, 1, 0, 1>}> : (tensor<4x8xf16>, tensor<4x8xf16>, tensor<4x8xf16>, tensor<4xf32>) -> tensor<4x8xf16>
    "func.return"(%2) : (tensor<4x8xf16>) -> ()
  }) : () -> ()
}) : () -> ()


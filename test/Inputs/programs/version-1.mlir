// Each op as the first release wrote it. version-1.base64 is its bytecode. Never change either.
"builtin.module"() ({
  "func.func"() <{arg_attrs = [{ck.layout = strided<[?, 1]>}, {}, {}], function_type = (tensor<8x?xf16>, tensor<?x4xf16>, tensor<8x4xf32>) -> tensor<8x4xf32>, res_attrs = [{ck.alias = 2 : i64}], sym_name = "gemm"}> ({
  ^bb0(%arg16: tensor<8x?xf16>, %arg17: tensor<?x4xf16>, %arg18: tensor<8x4xf32>):
    %8 = "ck.gemm"(%arg16, %arg17) <{compute = [f8E5M2FNUZ, f8E4M3FNUZ], layout = "mk,kn->mn", operandSegmentSizes = array<i32: 1, 1, 0, 0>, schedule = #ck.schedule<tile = [256, 128, 64], waves = [2, 2], instruction = matrix, split_k = 2, atomics = true>}> ({
    }) : (tensor<8x?xf16>, tensor<?x4xf16>) -> tensor<8x4xf32>
    "func.return"(%8) : (tensor<8x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x8x8x4xui8>, tensor<2x3x3x4xi8>, index, i32, tensor<2xi32>) -> (), sym_name = "clauses_in_any_order"}> ({
  ^bb0(%arg11: tensor<1x8x8x4xui8>, %arg12: tensor<2x3x3x4xi8>, %arg13: index, %arg14: i32, %arg15: tensor<2xi32>):
    %7 = "ck.conv"(%arg11, %arg12, %arg13, %arg14, %arg15) <{layout = "nhwc,kyxc->nhwk", operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 0, 2, 0>, schedule = #ck.schedule<instruction = vector>, static_dilations = array<i64: 1, 2>, static_pad_begin = array<i64: 0, 1>, static_pad_end = array<i64: 1, 0>, static_strides = array<i64: -9223372036854775808, 1>}> ({
    }) : (tensor<1x8x8x4xui8>, tensor<2x3x3x4xi8>, index, i32, tensor<2xi32>) -> tensor<1x?x5x2xi32>
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x6x2xf32>, tensor<2x3x4xf32>, tensor<1x8x4xf32>, index) -> (), sym_name = "gradients"}> ({
  ^bb0(%arg7: tensor<1x6x2xf32>, %arg8: tensor<2x3x4xf32>, %arg9: tensor<1x8x4xf32>, %arg10: index):
    %5 = "ck.conv_bwd_data"(%arg7, %arg8, %arg10) <{compute = [tf32], layout = "nwk,kxc->nwc", operandSegmentSizes = array<i32: 1, 1, 0, 0, 0, 0, 1, 0, 0>, static_sizes = array<i64: -9223372036854775808>}> ({
    }) : (tensor<1x6x2xf32>, tensor<2x3x4xf32>, index) -> tensor<1x?x4xf32>
    %6 = "ck.conv_bwd_weight"(%arg7, %arg9) <{layout = "nwk,nwc->kxc", operandSegmentSizes = array<i32: 1, 1, 0, 0, 0, 0, 0, 0, 0>}> ({
    }) : (tensor<1x6x2xf32>, tensor<1x8x4xf32>) -> tensor<2x3x4xf32>
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<8x4xi32>, tensor<4xi8>, tensor<4xf32>, f32, i32) -> (), sym_name = "elementwise"}> ({
  ^bb0(%arg0: tensor<8x4xi32>, %arg1: tensor<4xi8>, %arg2: tensor<4xf32>, %arg3: f32, %arg4: i32):
    %0 = "ck.bias"(%arg0, %arg1) <{axes = array<i64: 1>}> : (tensor<8x4xi32>, tensor<4xi8>) -> tensor<8x4xi32>
    %1 = "ck.scale"(%0, %arg3, %arg4) <{axes = array<i64>}> : (tensor<8x4xi32>, f32, i32) -> tensor<8x4xf16>
    %2 = "ck.activation"(%1) <{kind = #ck<activation hard_swish>}> : (tensor<8x4xf16>) -> tensor<8x4xf16>
    %3 = "ck.requant"(%2, %arg2, %arg4) <{axes = array<i64: 1>, clamp = array<i64: 0, 200>, rounding = #ck<rounding nearest_even>}> : (tensor<8x4xf16>, tensor<4xf32>, i32) -> tensor<8x4xui8>
    %4 = "ck.map"(%3, %arg3) <{layout = "mn,->nm"}> ({
    ^bb0(%arg5: i8, %arg6: f32):
      "ck.yield"(%arg6) : (f32) -> ()
    }) : (tensor<8x4xui8>, f32) -> tensor<4x8xf32>
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

// Attention of separate ops in f16, as iree-compile imports it.
"builtin.module"() <{sym_name = "module"}> ({
  "util.func"() <{function_type = (!hal.buffer_view, !hal.buffer_view, !hal.buffer_view, !hal.fence, !hal.fence) -> !hal.buffer_view, inlining_policy = #util.inline.never, sym_name = "main$async"}> ({
  ^bb0(%arg3: !hal.buffer_view, %arg4: !hal.buffer_view, %arg5: !hal.buffer_view, %arg6: !hal.fence, %arg7: !hal.fence):
    %7 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    %8 = "arith.constant"() <{value = 0 : i64}> : () -> i64
    %9 = "arith.constant"() <{value = 0xFF800000 : f32}> : () -> f32
    %10 = "arith.constant"() <{value = 1.250000e-01 : f16}> : () -> f16
    %11 = "hal.tensor.import"(%arg3, %arg6) <{operandSegmentSizes = array<i32: 1, 0, 1, 0>, target_encoding = tensor<4x16x1024x64xf16>}> : (!hal.buffer_view, !hal.fence) -> tensor<4x16x1024x64xf16>
    %12 = "hal.tensor.import"(%arg4, %arg6) <{operandSegmentSizes = array<i32: 1, 0, 1, 0>, target_encoding = tensor<4x16x1024x64xf16>}> : (!hal.buffer_view, !hal.fence) -> tensor<4x16x1024x64xf16>
    %13 = "hal.tensor.import"(%arg5, %arg6) <{operandSegmentSizes = array<i32: 1, 0, 1, 0>, target_encoding = tensor<4x16x1024x64xf16>}> : (!hal.buffer_view, !hal.fence) -> tensor<4x16x1024x64xf16>
    %14 = "tensor.empty"() : () -> tensor<4x16x64x1024xf16>
    %15 = "linalg.transpose"(%12, %14) <{permutation = array<i64: 0, 1, 3, 2>}> ({
    ^bb0(%arg47: f16, %arg48: f16):
      "linalg.yield"(%arg47) : (f16) -> ()
    }) : (tensor<4x16x1024x64xf16>, tensor<4x16x64x1024xf16>) -> tensor<4x16x64x1024xf16>
    %16 = "tensor.collapse_shape"(%11) <{reassociation = [[0, 1], [2], [3]]}> : (tensor<4x16x1024x64xf16>) -> tensor<64x1024x64xf16>
    %17 = "tensor.collapse_shape"(%15) <{reassociation = [[0, 1], [2], [3]]}> : (tensor<4x16x64x1024xf16>) -> tensor<64x64x1024xf16>
    %18 = "tensor.empty"() : () -> tensor<64x1024x1024xf32>
    %19 = "linalg.fill"(%7, %18) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg45: f32, %arg46: f32):
      "linalg.yield"(%arg45) : (f32) -> ()
    }) : (f32, tensor<64x1024x1024xf32>) -> tensor<64x1024x1024xf32>
    %20 = "linalg.batch_matmul"(%16, %17, %19) <{indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d3, d2)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg42: f16, %arg43: f16, %arg44: f32):
      %69 = "arith.extf"(%arg42) : (f16) -> f32
      %70 = "arith.extf"(%arg43) : (f16) -> f32
      %71 = "arith.mulf"(%69, %70) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %72 = "arith.addf"(%arg44, %71) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%72) : (f32) -> ()
    }) : (tensor<64x1024x64xf16>, tensor<64x64x1024xf16>, tensor<64x1024x1024xf32>) -> tensor<64x1024x1024xf32>
    %21 = "tensor.empty"() : () -> tensor<64x1024x1024xf16>
    %22 = "linalg.generic"(%20, %21) <{indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg40: f32, %arg41: f16):
      %68 = "arith.truncf"(%arg40) : (f32) -> f16
      "linalg.yield"(%68) : (f16) -> ()
    }) : (tensor<64x1024x1024xf32>, tensor<64x1024x1024xf16>) -> tensor<64x1024x1024xf16>
    %23 = "tensor.expand_shape"(%22) <{reassociation = [[0, 1], [2], [3]], static_output_shape = array<i64: 4, 16, 1024, 1024>}> : (tensor<64x1024x1024xf16>) -> tensor<4x16x1024x1024xf16>
    %24 = "tensor.empty"() : () -> tensor<4x16x1024x1024xf16>
    %25 = "linalg.generic"(%23, %24) <{indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg38: f16, %arg39: f16):
      %67 = "arith.mulf"(%arg38, %10) <{fastmath = #arith.fastmath<none>}> : (f16, f16) -> f16
      "linalg.yield"(%67) : (f16) -> ()
    }) : (tensor<4x16x1024x1024xf16>, tensor<4x16x1024x1024xf16>) -> tensor<4x16x1024x1024xf16>
    %26 = "tensor.empty"() : () -> tensor<4x16x1024x1024xf32>
    %27 = "linalg.generic"(%25, %26) <{indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg36: f16, %arg37: f32):
      %66 = "arith.extf"(%arg36) : (f16) -> f32
      "linalg.yield"(%66) : (f32) -> ()
    }) : (tensor<4x16x1024x1024xf16>, tensor<4x16x1024x1024xf32>) -> tensor<4x16x1024x1024xf32>
    %28 = "tensor.empty"() : () -> tensor<4x16x1024xi64>
    %29 = "linalg.fill"(%8, %28) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg34: i64, %arg35: i64):
      "linalg.yield"(%arg34) : (i64) -> ()
    }) : (i64, tensor<4x16x1024xi64>) -> tensor<4x16x1024xi64>
    %30 = "tensor.empty"() : () -> tensor<4x16x1024xf32>
    %31 = "linalg.fill"(%9, %30) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg32: f32, %arg33: f32):
      "linalg.yield"(%arg32) : (f32) -> ()
    }) : (f32, tensor<4x16x1024xf32>) -> tensor<4x16x1024xf32>
    %32:2 = "linalg.generic"(%27, %31, %29) <{indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<reduction>], operandSegmentSizes = array<i32: 1, 2>}> ({
    ^bb0(%arg29: f32, %arg30: f32, %arg31: i64):
      %61 = "linalg.index"() <{dim = 3 : i64}> : () -> index
      %62 = "arith.index_cast"(%61) : (index) -> i64
      %63 = "arith.maximumf"(%arg29, %arg30) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %64 = "arith.cmpf"(%arg29, %arg30) <{fastmath = #arith.fastmath<none>, predicate = 2 : i64}> : (f32, f32) -> i1
      %65 = "arith.select"(%64, %62, %arg31) : (i1, i64, i64) -> i64
      "linalg.yield"(%63, %65) : (f32, i64) -> ()
    }) : (tensor<4x16x1024x1024xf32>, tensor<4x16x1024xf32>, tensor<4x16x1024xi64>) -> (tensor<4x16x1024xf32>, tensor<4x16x1024xi64>)
    %33 = "tensor.expand_shape"(%32#0) <{reassociation = [[0], [1], [2, 3]], static_output_shape = array<i64: 4, 16, 1024, 1>}> : (tensor<4x16x1024xf32>) -> tensor<4x16x1024x1xf32>
    %34 = "linalg.generic"(%27, %33, %26) <{indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg26: f32, %arg27: f32, %arg28: f32):
      %60 = "arith.subf"(%arg26, %arg27) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%60) : (f32) -> ()
    }) : (tensor<4x16x1024x1024xf32>, tensor<4x16x1024x1xf32>, tensor<4x16x1024x1024xf32>) -> tensor<4x16x1024x1024xf32>
    %35 = "linalg.generic"(%34, %26) <{indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg24: f32, %arg25: f32):
      %59 = "math.exp"(%arg24) <{fastmath = #arith.fastmath<none>}> : (f32) -> f32
      "linalg.yield"(%59) : (f32) -> ()
    }) : (tensor<4x16x1024x1024xf32>, tensor<4x16x1024x1024xf32>) -> tensor<4x16x1024x1024xf32>
    %36 = "tensor.empty"() : () -> tensor<4x16x1024x1xf32>
    %37 = "linalg.fill"(%7, %36) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg22: f32, %arg23: f32):
      "linalg.yield"(%arg22) : (f32) -> ()
    }) : (f32, tensor<4x16x1024x1xf32>) -> tensor<4x16x1024x1xf32>
    %38 = "linalg.generic"(%35, %37) <{indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<reduction>], operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg20: f32, %arg21: f32):
      %58 = "arith.addf"(%arg20, %arg21) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%58) : (f32) -> ()
    }) : (tensor<4x16x1024x1024xf32>, tensor<4x16x1024x1xf32>) -> tensor<4x16x1024x1xf32>
    %39 = "linalg.generic"(%35, %38, %26) <{indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg17: f32, %arg18: f32, %arg19: f32):
      %57 = "arith.divf"(%arg17, %arg18) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%57) : (f32) -> ()
    }) : (tensor<4x16x1024x1024xf32>, tensor<4x16x1024x1xf32>, tensor<4x16x1024x1024xf32>) -> tensor<4x16x1024x1024xf32>
    %40 = "linalg.generic"(%39, %24) <{indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg15: f32, %arg16: f16):
      %56 = "arith.truncf"(%arg15) : (f32) -> f16
      "linalg.yield"(%56) : (f16) -> ()
    }) : (tensor<4x16x1024x1024xf32>, tensor<4x16x1024x1024xf16>) -> tensor<4x16x1024x1024xf16>
    %41 = "tensor.collapse_shape"(%40) <{reassociation = [[0, 1], [2], [3]]}> : (tensor<4x16x1024x1024xf16>) -> tensor<64x1024x1024xf16>
    %42 = "tensor.collapse_shape"(%13) <{reassociation = [[0, 1], [2], [3]]}> : (tensor<4x16x1024x64xf16>) -> tensor<64x1024x64xf16>
    %43 = "tensor.empty"() : () -> tensor<64x1024x64xf32>
    %44 = "linalg.fill"(%7, %43) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg13: f32, %arg14: f32):
      "linalg.yield"(%arg13) : (f32) -> ()
    }) : (f32, tensor<64x1024x64xf32>) -> tensor<64x1024x64xf32>
    %45 = "linalg.batch_matmul"(%41, %42, %44) <{indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d3, d2)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg10: f16, %arg11: f16, %arg12: f32):
      %52 = "arith.extf"(%arg10) : (f16) -> f32
      %53 = "arith.extf"(%arg11) : (f16) -> f32
      %54 = "arith.mulf"(%52, %53) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %55 = "arith.addf"(%arg12, %54) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%55) : (f32) -> ()
    }) : (tensor<64x1024x1024xf16>, tensor<64x1024x64xf16>, tensor<64x1024x64xf32>) -> tensor<64x1024x64xf32>
    %46 = "tensor.empty"() : () -> tensor<64x1024x64xf16>
    %47 = "linalg.generic"(%45, %46) <{indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg8: f32, %arg9: f16):
      %51 = "arith.truncf"(%arg8) : (f32) -> f16
      "linalg.yield"(%51) : (f16) -> ()
    }) : (tensor<64x1024x64xf32>, tensor<64x1024x64xf16>) -> tensor<64x1024x64xf16>
    %48 = "tensor.expand_shape"(%47) <{reassociation = [[0, 1], [2], [3]], static_output_shape = array<i64: 4, 16, 1024, 64>}> : (tensor<64x1024x64xf16>) -> tensor<4x16x1024x64xf16>
    %49 = "hal.tensor.barrier"(%48, %arg7) : (tensor<4x16x1024x64xf16>, !hal.fence) -> tensor<4x16x1024x64xf16>
    %50 = "hal.tensor.export"(%49) <{source_encoding = tensor<4x16x1024x64xf16>}> : (tensor<4x16x1024x64xf16>) -> !hal.buffer_view
    "util.return"(%50) : (!hal.buffer_view) -> ()
  }) {iree.abi.model = "coarse-fences", iree.abi.stub} : () -> ()
  "util.func"() <{function_type = (!hal.buffer_view, !hal.buffer_view, !hal.buffer_view) -> !hal.buffer_view, sym_name = "main"}> ({
  ^bb0(%arg0: !hal.buffer_view, %arg1: !hal.buffer_view, %arg2: !hal.buffer_view):
    %0 = "util.null"() : () -> !hal.fence
    %1 = "arith.constant"() <{value = -1 : i32}> : () -> i32
    %2 = "arith.constant"() <{value = 0 : index}> : () -> index
    %3 = "hal.devices.get"(%2) : (index) -> !hal.device
    %4 = "hal.fence.create"(%3) <{flags = 0 : i64}> : (!hal.device) -> !hal.fence
    %5 = "util.call"(%arg0, %arg1, %arg2, %0, %4) <{callee = @main$async}> : (!hal.buffer_view, !hal.buffer_view, !hal.buffer_view, !hal.fence, !hal.fence) -> !hal.buffer_view
    %6 = "hal.fence.await"(%1, %4) <{flags = 0 : i64}> : (i32, !hal.fence) -> i32
    "util.return"(%5) : (!hal.buffer_view) -> ()
  }) {iree.abi.stub} : () -> ()
}) : () -> ()

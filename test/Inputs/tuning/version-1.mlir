// The products of version-1.json. Every release must find both there.
func.func @conv(%x: tensor<?x?x9x32xf32> {ck.layout = strided<[?, 320, 32, 1]>},
                %w: tensor<48x3x3x32xf32>, %s: index) -> tensor<?x?x4x48xf32> {
  %y = ck.conv "nhwc,kyxc->nhwk" %x, %w strides [%s, 2] pad_begin [1, 1] compute(bf16)
       {schedule = #ck.schedule<split_k = 1>}
     : tensor<?x?x9x32xf32>, tensor<48x3x3x32xf32> -> tensor<?x?x4x48xf32>
  return %y : tensor<?x?x4x48xf32>
}

func.func @gemm(%a: tensor<96x256xi8>, %b: tensor<80x256xi8>, %z: i32, %s: f32) -> tensor<96x80xi8> {
  %0 = ck.gemm "mk,nk->mn" %a, %b zero_points(%z, %z : i32, i32)
     : tensor<96x256xi8>, tensor<80x256xi8> -> tensor<96x80xi32>
  %1 = ck.activation relu %0 : tensor<96x80xi32>
  %2 = ck.requant nearest_even %1, %s : tensor<96x80xi32>, f32 -> tensor<96x80xi8>
  return %2 : tensor<96x80xi8>
}

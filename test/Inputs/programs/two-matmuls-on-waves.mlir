// out = relu(A B^T) W^T, one wave, written by hand for gfx942.
#L = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!h = tensor<16x16xf16, #L>
!s = tensor<16x16xf32, #L>
#mk = #ck_wave.window<m by k, #ck_kernel.axes<[m 16, k 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
#mn = #ck_wave.window<m by n, #ck_kernel.axes<[m 16, n 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
func.func @f(%a: tensor<16x16xf16>, %b: tensor<16x16xf16>, %w: tensor<16x16xf16>) -> tensor<16x16xf32> {
  %A = ck_plan.argument 0 : <f16>
  %B = ck_plan.argument 1 : <f16>
  %W = ck_plan.argument 2 : <f16>
  %O = ck_plan.result 0 : <f32>
  %t = arith.constant true
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  ck_plan.kernel when %t grid(%c1, %c1, %c1) threads 64 {
    %z = arith.constant 0 : i32
    %x = ck_wave.load %A : !ck_plan.buffer<f16> if %t through #mk[] at(%z, %z : i32, i32) in_bounds [true, true] : !h
    %y = ck_wave.load %B : !ck_plan.buffer<f16> if %t through #mk[] at(%z, %z : i32, i32) in_bounds [true, true] : !h
    %v = ck_wave.load %W : !ck_plan.buffer<f16> if %t through #mk[] at(%z, %z : i32, i32) in_bounds [true, true] : !h
    %zero = ck_wave.map() : () -> !s {
      %0 = arith.constant 0.0 : f32
      ck_wave.yield %0 : f32
    }
    %p = ck_wave.mma "mfma_f32_16x16x16_f16"(f16, f16) %y, %x, %zero {transposed} : !h, !h, !s
    %r = ck_wave.map(%p) : (!s) -> !h {
    ^bb0(%e: f32):
      %0 = arith.constant 0.0 : f32
      %1 = arith.maximumf %e, %0 : f32
      %2 = arith.truncf %1 : f32 to f16
      ck_wave.yield %2 : f16
    }
    %q = ck_wave.mma "mfma_f32_16x16x16_f16"(f16, f16) %v, %r, %zero {transposed} : !h, !h, !s
    ck_wave.store %q, %O : !ck_plan.buffer<f32> through #mn[] at(%z, %z : i32, i32) in_bounds [true, true] : !s
  }
  %out = ck_plan.tensor %O[%c16, %c16] : <f32> -> tensor<16x16xf32>
  return %out : tensor<16x16xf32>
}

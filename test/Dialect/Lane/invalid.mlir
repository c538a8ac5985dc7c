// RUN: ck-opt %s --split-input-file --verify-diagnostics

func.func @atomic_minimum(%buffer: !ck_plan.buffer<i32>, %base: i64, %i: i32) {
  // expected-error @+1 {{but is 'min' of 'i32'}}
  ck_lane.store %buffer[%base + %i] = %i {atomic = #ck<fold min>} : !ck_plan.buffer<i32>, i32, i32
  return
}

// -----

!shared = !ck_wave.shared<16 by 16, f16, buffers 1, fast 1, panel 16>
func.func @narrow_ldmatrix(%shared: !shared, %i: i32) {
  // expected-error @+1 {{bytes with 'ldmatrix', but has the type 'i16'}}
  %0 = ck_lane.load_shared ldmatrix %shared[%i] : !shared, i16
  return
}

// -----

func.func @mixed_accumulators(%a: vector<4xf32>, %b: vector<4xi32>) {
  // expected-error @+1 {{needs accumulators of one type}}
  %0:2 = ck_lane.wgmma_wait leaving 0(%a, %b : vector<4xf32>, vector<4xi32>)
  return
}

// -----

!shared = !ck_wave.shared<64 by 64, f16, buffers 1, fast 1, panel 64>
func.func @wgmma_of_two_types(%shared: !shared, %i: i32, %a: vector<4xf32>, %b: vector<4xi32>) {
  // expected-error @+1 {{needs accumulators of one type}}
  %0:2 = ck_lane.wgmma "wgmma_k16"(f16, f16) %shared[%i], %shared[%i] (%a, %b) : !shared, !shared, vector<4xf32>, vector<4xi32>
  return
}

// -----

!shared = !ck_wave.shared<64 by 48, f16, buffers 1, fast 1, panel 24>
func.func @odd_panels(%buffer: !ck_plan.buffer<f16>, %shared: !shared, %base: i64, %i: i32) {
  // expected-error @+1 {{needs panels of a power of two from 16 to 1024 bytes without a swizzle}}
  ck_lane.tensor_load 16 from %buffer[%base] stride %base within %i by %i to %shared[%i] : !ck_plan.buffer<f16>, !shared
  return
}

// RUN: ck-opt %s --convert-lane-to-amdgpu --split-input-file --verify-diagnostics | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @near(%{{.*}}: !llvm.ptr<1>
  //  CHECK-SAME: rocdl.flat_work_group_size = "512,512"
  //       CHECK: rocdl.make.buffer.rsrc
  //       CHECK: rocdl.raw.ptr.buffer.load {{.*}} : vector<2xi32>
  //       CHECK: amdgpu.mfma 16x16x16 {{.*}} : vector<4xf16>, vector<4xf16>, vector<4xf32>
  //       CHECK: amdgpu.lds_barrier
  gpu.func @near(%x: !ck_plan.buffer<f16>, %base: i64, %offset: i32, %on: i1, %sum: vector<4xf32>) kernel
      attributes {known_block_size = array<i32: 512, 1, 1>} {
    %a = ck_lane.load %x[%base + %offset] if %on : !ck_plan.buffer<f16>, i32, vector<2xi32>
    %d = ck_lane.mma "mfma_f32_16x16x16_f16"(f16, f16) %a, %a, %sum : vector<2xi32>, vector<2xi32>, vector<4xf32>
    ck_wave.barrier
    gpu.return
  }

  // CHECK-LABEL: gpu.func @far
  //   CHECK-NOT: rocdl.make.buffer.rsrc
  //       CHECK: llvm.mlir.addressof @ck.zeros
  //       CHECK: llvm.load
  gpu.func @far(%x: !ck_plan.buffer<f32>, %base: i64, %offset: i64, %on: i1) kernel {
    %a = ck_lane.load %x[%base + %offset] if %on : !ck_plan.buffer<f32>, i64, f32
    gpu.return
  }

  // Only the chip's own flavour goes to its instruction.
  // CHECK-LABEL: gpu.func @float8
  //       CHECK: amdgpu.ext_packed_fp8 {{.*}} : f8E4M3FNUZ to f32
  //   CHECK-NOT: amdgpu.
  //       CHECK: arith.bitcast %{{.*}} : i8 to f8E4M3FN{{$}}
  gpu.func @float8(%x: f8E4M3FNUZ) kernel {
    %wide = arith.extf %x : f8E4M3FNUZ to f32
    %narrow = arith.truncf %wide : f32 to f8E4M3FN
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @lacking(%a: vector<4xi32>, %sum: vector<8xf32>) kernel {
    // expected-error @+1 {{names an instruction that gfx942 lacks}}
    %d = ck_lane.mma "wmma_f32_16x16x16_f16"(f16, f16) %a, %a, %sum : vector<4xi32>, vector<4xi32>, vector<8xf32>
    gpu.return
  }
}

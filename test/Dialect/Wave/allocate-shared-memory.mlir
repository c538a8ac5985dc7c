// RUN: ck-opt %s --ck-allocate-shared-memory --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @offsets_are_aligned
//       CHECK: ck_wave.alloc_shared align 16 at 0
//       CHECK: ck_wave.alloc_shared align 1024 at 1024
module attributes {ck.target = "sm_90a"} {
  func.func @offsets_are_aligned(%on: i1, %n: index) {
    ck_plan.kernel when %on grid(%n, %n, %n) threads 32 {
      %0 = ck_wave.alloc_shared align 16 : !ck_wave.shared<4 by 4, f32, buffers 1, fast 1, panel 4>
      %1 = ck_wave.alloc_shared align 1024 : !ck_wave.shared<4 by 4, f32, buffers 2, fast 1, panel 4>
    }
    return
  }
}

// -----

module attributes {ck.target = "gfx942"} {
  func.func @too_much(%on: i1, %n: index) {
    // expected-error @+1 {{131072 bytes}}
    ck_plan.kernel when %on grid(%n, %n, %n) threads 64 {
      %0 = ck_wave.alloc_shared align 16 : !ck_wave.shared<128 by 128, f32, buffers 2, fast 1, panel 128>
    }
    return
  }
}

// RUN: ck-opt %s --ck-outline-kernels | ck-opt | FileCheck %s

// CHECK-LABEL: func.func @"a b"
//       CHECK: ck_plan.launch @kernels::@a_b_0 when {{.*}} threads 64
//  CHECK-SAME:   : !ck_plan.buffer<f32>, i64, f32)
//       CHECK: gpu.func @a_b_0(%{{.*}}: !ck_plan.buffer<f32>, %{{.*}}: i32, %{{.*}}: i32, %{{.*}}: i32) kernel
//  CHECK-SAME:   known_block_size = array<i32: 64, 1, 1>
//       CHECK:   math.sqrt
func.func @"a b"(%x: tensor<?xf32>, %n: index, %s: f32) {
  %true = arith.constant true
  %zero = arith.constant 0 : i32
  %base = arith.index_cast %n : index to i64
  %root = math.sqrt %s : f32
  %buffer = ck_plan.argument 0 : <f32>
  ck_plan.kernel when %true grid(%n, %n, %n) threads 64 {
    ck_lane.store %buffer[%base + %zero] = %root : !ck_plan.buffer<f32>, i32, f32
  }
  return
}

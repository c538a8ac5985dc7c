// The expansion of math.clampf swaps the bounds, so it always gives the upper one.
// RUN: mlir-opt --math-expand-ops=ops=clampf %s | FileCheck %s

// CHECK: arith.minimumf %arg0, %arg1
func.func @f(%x: f32, %low: f32, %high: f32) -> f32 {
  %r = math.clampf %x to [%low, %high] : f32
  return %r : f32
}

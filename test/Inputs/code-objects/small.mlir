// A small program whose plan has sizes given at run time, a constant and a scalar.
func.func @affine(%x: tensor<?x4xi32>, %s: i32) -> tensor<?x4xi32> {
  %b = arith.constant dense<[1, 20, 300, 4000]> : tensor<4xi32>
  %y = ck.map "mn,n,->mn" %x, %b, %s : tensor<?x4xi32>, tensor<4xi32>, i32 -> tensor<?x4xi32> {
  ^bb0(%u: i32, %v: i32, %w: i32):
    %p = arith.muli %u, %w : i32
    %q = arith.addi %p, %v : i32
    ck.yield %q : i32
  }
  return %y : tensor<?x4xi32>
}

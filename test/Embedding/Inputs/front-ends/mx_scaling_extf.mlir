// A product of MX operands.
func.func @main(%a: tensor<16x2x32xf4E2M1FN>, %sa: tensor<16x2xf8E8M0FNU>, %b: tensor<16x2x32xf4E2M1FN>, %sb: tensor<16x2xf8E8M0FNU>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(m, n, g, k) -> (m, g, k)>, affine_map<(m, n, g, k) -> (m, g)>, affine_map<(m, n, g, k) -> (n, g, k)>, affine_map<(m, n, g, k) -> (n, g)>, affine_map<(m, n, g, k) -> (m, n)>],
                       iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %sa, %b, %sb : tensor<16x2x32xf4E2M1FN>, tensor<16x2xf8E8M0FNU>, tensor<16x2x32xf4E2M1FN>, tensor<16x2xf8E8M0FNU>) outs(%c : tensor<16x16xf32>) {
  ^bb0(%x: f4E2M1FN, %sx: f8E8M0FNU, %y: f4E2M1FN, %sy: f8E8M0FNU, %sum: f32):
    %left = arith.scaling_extf %x, %sx : f4E2M1FN, f8E8M0FNU to f32
    %right = arith.scaling_extf %y, %sy : f4E2M1FN, f8E8M0FNU to f32
    %term = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> tensor<16x16xf32>
  return %r : tensor<16x16xf32>
}

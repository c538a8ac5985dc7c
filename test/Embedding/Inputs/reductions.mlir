// Each function's comment gives its number of kernels, and shapes for its dynamic arguments.

#each = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
#column = affine_map<(m, n) -> (n)>

// kernels 1 9x50 9
func.func @sum(%x: tensor<?x?xf32>, %first: tensor<?xf32>) -> tensor<?xf32> {
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<?x?xf32>) outs(%first : tensor<?xf32>) dimensions = [1]
  return %0 : tensor<?xf32>
}

// kernels 1
func.func @unsigned_minimum(%x: tensor<5x40xi8>, %first: tensor<40xi8>) -> tensor<40xi8> {
  %0 = linalg.reduce { arith.minui } ins(%x : tensor<5x40xi8>) outs(%first : tensor<40xi8>) dimensions = [0]
  return %0 : tensor<40xi8>
}

// kernels 1
func.func @distance(%x: tensor<9x50xf32>, %centre: tensor<50xf32>, %first: tensor<9xf32>) -> tensor<9xf32> {
  %0 = linalg.generic {indexing_maps = [#each, #column, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x, %centre : tensor<9x50xf32>, tensor<50xf32>) outs(%first : tensor<9xf32>) {
  ^bb0(%e: f32, %c: f32, %best: f32):
    %offset = arith.subf %e, %c : f32
    // NaN for about half of the elements.
    %root = math.sqrt %offset : f32
    %next = arith.maxnumf %best, %root : f32
    linalg.yield %next : f32
  } -> tensor<9xf32>
  return %0 : tensor<9xf32>
}

// kernels 1
func.func @softmax_by_parts(%x: tensor<9x50xf32>) -> tensor<9x50xf32> {
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %peak = tosa.reduce_max %x {axis = 1 : i32} : (tensor<9x50xf32>) -> tensor<9x1xf32>
  %centred = tosa.sub %x, %peak : (tensor<9x50xf32>, tensor<9x1xf32>) -> tensor<9x50xf32>
  %power = tosa.exp %centred : (tensor<9x50xf32>) -> tensor<9x50xf32>
  %total = tosa.reduce_sum %power {axis = 1 : i32} : (tensor<9x50xf32>) -> tensor<9x1xf32>
  %inverse = tosa.reciprocal %total : (tensor<9x1xf32>) -> tensor<9x1xf32>
  %y = tosa.mul %power, %inverse, %shift : (tensor<9x50xf32>, tensor<9x1xf32>, tensor<1xi8>) -> tensor<9x50xf32>
  return %y : tensor<9x50xf32>
}

// kernels 1
func.func @argmax_where_nan_wins(%x: tensor<40x3xf32>) -> tensor<40xi32> {
  %logarithms = tosa.log %x : (tensor<40x3xf32>) -> tensor<40x3xf32>
  %0 = tosa.argmax %logarithms {axis = 1 : i32} : (tensor<40x3xf32>) -> tensor<40xi32>
  return %0 : tensor<40xi32>
}

// kernels 1
func.func @argmax_until_nan(%x: tensor<40x9xf32>, %best: tensor<40xf32>, %first: tensor<40xi64>) -> tensor<40xi64> {
  %0:2 = linalg.generic {indexing_maps = [#each, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<40x9xf32>) outs(%best, %first : tensor<40xf32>, tensor<40xi64>) {
  ^bb0(%e: f32, %value: f32, %position: i64):
    %offset = arith.constant 0.7 : f32
    %moved = arith.addf %e, %offset : f32
    %root = math.sqrt %moved : f32
    %n = linalg.index 1 : index
    %here = arith.index_cast %n : index to i64
    %greater = arith.maximumf %root, %value : f32
    %improves = arith.cmpf ogt, %root, %value : f32
    %chosen = arith.select %improves, %here, %position : i64
    linalg.yield %greater, %chosen : f32, i64
  } -> (tensor<40xf32>, tensor<40xi64>)
  return %0#1 : tensor<40xi64>
}

// kernels 1
func.func @max_pool(%x: tensor<2x9x8x8xi8>) -> tensor<2x5x4x8xi8> {
  %0 = tosa.max_pool2d %x {kernel = array<i64: 3, 3>, stride = array<i64: 2, 2>, pad = array<i64: 1, 1, 0, 1>}
     : (tensor<2x9x8x8xi8>) -> tensor<2x5x4x8xi8>
  return %0 : tensor<2x5x4x8xi8>
}

// kernels 1
func.func @average_pool(%x: tensor<2x9x8x8xf32>) -> tensor<2x5x4x8xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %0 = tosa.avg_pool2d %x, %zero, %zero
       {kernel = array<i64: 3, 3>, stride = array<i64: 2, 2>, pad = array<i64: 1, 1, 0, 1>, acc_type = f32}
     : (tensor<2x9x8x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x5x4x8xf32>
  return %0 : tensor<2x5x4x8xf32>
}

// kernels 1 2x3x11x9 2x3x4x4
func.func @dilated_pool(%x: tensor<?x3x?x9xf32>, %first: tensor<?x3x?x4xf32>) -> tensor<?x3x?x4xf32> {
  %window = tensor.empty() : tensor<3x2xf32>
  %0 = linalg.pooling_nchw_max {strides = dense<2> : vector<2xi64>, dilations = dense<[2, 1]> : vector<2xi64>}
       ins(%x, %window : tensor<?x3x?x9xf32>, tensor<3x2xf32>) outs(%first : tensor<?x3x?x4xf32>) -> tensor<?x3x?x4xf32>
  return %0 : tensor<?x3x?x4xf32>
}

// kernels 1
func.func @dequantizing(%a: tensor<20x2x32xf32>, %q: tensor<24x2x32xi8>, %s: tensor<24x2xf32>, %c: tensor<20x24xf32>) -> tensor<20x24xf32> {
  %0 = linalg.generic {
      indexing_maps = [affine_map<(m, n, g, k) -> (m, g, k)>, affine_map<(m, n, g, k) -> (n, g, k)>,
                       affine_map<(m, n, g, k) -> (n, g)>, affine_map<(m, n, g, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %q, %s : tensor<20x2x32xf32>, tensor<24x2x32xi8>, tensor<24x2xf32>) outs(%c : tensor<20x24xf32>) {
  ^bb0(%e: f32, %weight: i8, %scale: f32, %sum: f32):
    %unit = arith.constant 0.0078125 : f32
    %real = arith.sitofp %weight : i8 to f32
    %small = arith.mulf %scale, %unit : f32
    %scaled = arith.mulf %real, %small : f32
    %product = arith.mulf %e, %scaled : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<20x24xf32>
  return %0 : tensor<20x24xf32>
}

// kernels 1
func.func @lower_triangle(%x: tensor<9x12xf32>) -> tensor<9x12xf32> {
  %0 = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel", "parallel"]} outs(%x : tensor<9x12xf32>) {
  ^bb0(%e: f32):
    %zero = arith.constant 0.0 : f32
    %m = linalg.index 0 : index
    %n = linalg.index 1 : index
    %below = arith.cmpi sle, %n, %m : index
    %kept = arith.select %below, %e, %zero : f32
    linalg.yield %kept : f32
  } -> tensor<9x12xf32>
  return %0 : tensor<9x12xf32>
}

// kernels 1 5x33 5x1
func.func @kept_axis(%x: tensor<?x?xf32>, %first: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(a, b) -> (a, b)>, affine_map<(a, b) -> (a, 0)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : tensor<?x?xf32>) outs(%first : tensor<?x1xf32>) {
  ^bb0(%element: f32, %sum: f32):
    %next = arith.addf %element, %sum : f32
    linalg.yield %next : f32
  } -> tensor<?x1xf32>
  return %r : tensor<?x1xf32>
}

// kernels 1
func.func @maximum_that_ignores_nan(%x: tensor<9x50xf32>, %first: tensor<9xf32>) -> tensor<9xf32> {
  %r = linalg.reduce ins(%x : tensor<9x50xf32>) outs(%first : tensor<9xf32>) dimensions = [1]
    (%element: f32, %best: f32) {
      %root = math.sqrt %element : f32
      %greater = arith.maximumf %root, %best : f32
      %is_nan = arith.cmpf uno, %root, %root : f32
      %next = arith.select %is_nan, %best, %greater : f32
      linalg.yield %next : f32
    }
  return %r : tensor<9xf32>
}

#scores = affine_map<(b, h, q, k) -> (b, h, q, k)>
#query = affine_map<(b, h, q, k) -> (b, h, q, 0)>
#mask = affine_map<(b, h, q, k) -> (h, k)>
!scores = tensor<2x3x9x20xf32>
!statistic = tensor<2x3x9x1xf32>

// kernels 1
func.func @attention_by_parts(%q: tensor<6x9x8xf32>, %k: tensor<6x8x20xf32>, %v: tensor<6x20x5xf32>, %mask: tensor<3x20xf32>)
    -> tensor<6x9x5xf32> {
  %no_scores = arith.constant dense<0.0> : tensor<6x9x20xf32>
  %no_values = arith.constant dense<0.0> : tensor<6x9x5xf32>
  %scale = arith.constant 0.3 : f64
  %empty = tensor.empty() : !scores
  %flat = linalg.batch_matmul ins(%q, %k : tensor<6x9x8xf32>, tensor<6x8x20xf32>) outs(%no_scores : tensor<6x9x20xf32>) -> tensor<6x9x20xf32>
  %products = tensor.expand_shape %flat [[0, 1], [2], [3]] output_shape [2, 3, 9, 20] : tensor<6x9x20xf32> into !scores
  %x = linalg.generic {indexing_maps = [#scores, #mask, #scores], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%products, %mask : !scores, tensor<3x20xf32>) outs(%empty : !scores) {
  ^bb0(%e: f32, %bias: f32, %out: f32):
    %narrow = arith.truncf %scale : f64 to f32
    %scaled = arith.mulf %e, %narrow : f32
    %biased = arith.addf %scaled, %bias : f32
    linalg.yield %biased : f32
  } -> !scores
  %lowest = arith.constant dense<0xFF800000> : !statistic
  %peak = linalg.generic {indexing_maps = [#scores, #query], iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%x : !scores) outs(%lowest : !statistic) {
  ^bb0(%e: f32, %best: f32):
    %next = arith.maximumf %e, %best : f32
    linalg.yield %next : f32
  } -> !statistic
  %powers = linalg.generic {indexing_maps = [#scores, #query, #scores], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%x, %peak : !scores, !statistic) outs(%empty : !scores) {
  ^bb0(%e: f32, %most: f32, %out: f32):
    %less = arith.subf %e, %most : f32
    %power = math.exp %less : f32
    linalg.yield %power : f32
  } -> !scores
  %zeros = arith.constant dense<0.0> : !statistic
  %total = linalg.generic {indexing_maps = [#scores, #query], iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%powers : !scores) outs(%zeros : !statistic) {
  ^bb0(%e: f32, %sum: f32):
    %next = arith.addf %e, %sum : f32
    linalg.yield %next : f32
  } -> !statistic
  %weights = linalg.generic {indexing_maps = [#scores, #query, #scores], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%powers, %total : !scores, !statistic) outs(%empty : !scores) {
  ^bb0(%e: f32, %sum: f32, %out: f32):
    %share = arith.divf %e, %sum : f32
    linalg.yield %share : f32
  } -> !scores
  %merged = tensor.collapse_shape %weights [[0, 1], [2], [3]] : !scores into tensor<6x9x20xf32>
  %o = linalg.batch_matmul ins(%merged, %v : tensor<6x9x20xf32>, tensor<6x20x5xf32>) outs(%no_values : tensor<6x9x5xf32>) -> tensor<6x9x5xf32>
  return %o : tensor<6x9x5xf32>
}

!square = tensor<12x12xf32>
!line = tensor<12xf32>

// Each row takes the statistics of a column.
// kernels 3
func.func @not_a_softmax(%x: tensor<12x12xf32>) -> !square {
  %lowest = arith.constant dense<0xFF800000> : !line
  %zeros = arith.constant dense<0.0> : !line
  %empty = tensor.empty() : !square
  %peak = linalg.reduce { arith.maximumf } ins(%x : !square) outs(%lowest : !line) dimensions = [0]
  %powers = linalg.generic {indexing_maps = [#each, #row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x, %peak : !square, !line) outs(%empty : !square) {
  ^bb0(%e: f32, %most: f32, %out: f32):
    %less = arith.subf %e, %most : f32
    %power = math.exp %less : f32
    linalg.yield %power : f32
  } -> !square
  %total = linalg.reduce { arith.addf } ins(%powers : !square) outs(%zeros : !line) dimensions = [0]
  %y = linalg.generic {indexing_maps = [#each, #row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%powers, %total : !square, !line) outs(%empty : !square) {
  ^bb0(%e: f32, %sum: f32, %out: f32):
    %share = arith.divf %e, %sum : f32
    linalg.yield %share : f32
  } -> !square
  return %y : !square
}

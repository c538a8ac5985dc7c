// Programs that test_import.py runs. The line before each gives its number of
// kernels, and the shapes of its dynamic arguments.

#mn = affine_map<(m, n) -> (m, n)>
#nchw = affine_map<(n, c, h, w) -> (n, c, h, w)>

// kernels 1
func.func @accumulate(%a: tensor<33x20xf16>, %b: tensor<20x17xf16>, %c: tensor<33x17xf32>) -> tensor<33x17xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<33x20xf16>, tensor<20x17xf16>) outs(%c : tensor<33x17xf32>) -> tensor<33x17xf32>
  return %0 : tensor<33x17xf32>
}

// kernels 1
func.func @unsigned(%a: tensor<9x40xi8>, %b: tensor<40x7xi8>, %c: tensor<9x7xi32>) -> tensor<9x7xi32> {
  %0 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : tensor<9x40xi8>, tensor<40x7xi8>) outs(%c : tensor<9x7xi32>) -> tensor<9x7xi32>
  return %0 : tensor<9x7xi32>
}

// kernels 1
func.func @wrapping(%a: tensor<9x40xi8>, %b: tensor<40xi8>, %c: tensor<9xi16>) -> tensor<9xi16> {
  %0 = linalg.matvec ins(%a, %b : tensor<9x40xi8>, tensor<40xi8>) outs(%c : tensor<9xi16>) -> tensor<9xi16>
  return %0 : tensor<9xi16>
}

// kernels 1
func.func @integers_as_floats(%a: tensor<40xi8>, %b: tensor<40xi32>, %c: tensor<f64>) -> tensor<f64> {
  %0 = linalg.dot ins(%a, %b : tensor<40xi8>, tensor<40xi32>) outs(%c : tensor<f64>) -> tensor<f64>
  return %0 : tensor<f64>
}

// kernels 1
func.func @packed(%a: tensor<2x3x4x5xf32>, %b: tensor<3x3x6x5xf32>, %c: tensor<2x3x4x6xf32>) -> tensor<2x3x4x6xf32> {
  %0 = linalg.mmt4d ins(%a, %b : tensor<2x3x4x5xf32>, tensor<3x3x6x5xf32>) outs(%c : tensor<2x3x4x6xf32>) -> tensor<2x3x4x6xf32>
  return %0 : tensor<2x3x4x6xf32>
}

// The zero point per channel is on the first operand, which is unsigned.
// kernels 1
func.func @channel_zero_points(%w: tensor<6x30xi8>, %x: tensor<11x30xi8>, %zw: tensor<6xi32>, %c: tensor<11x6xi32>) -> tensor<11x6xi32> {
  %zx = arith.constant -7 : i32
  %0 = linalg.generic {indexing_maps = [affine_map<(k, m, n) -> (n, k)>, affine_map<(k, m, n) -> (m, k)>, affine_map<(k, m, n) -> (n)>, affine_map<(k, m, n) -> (m, n)>], iterator_types = ["reduction", "parallel", "parallel"]}
      ins(%w, %x, %zw : tensor<6x30xi8>, tensor<11x30xi8>, tensor<6xi32>) outs(%c : tensor<11x6xi32>) {
  ^bb0(%p: i8, %q: i8, %z: i32, %sum: i32):
    %1 = arith.extui %p : i8 to i32
    %2 = arith.subi %1, %z : i32
    %3 = arith.extsi %q : i8 to i32
    %4 = arith.subi %3, %zx : i32
    %5 = arith.muli %2, %4 : i32
    %6 = arith.addi %5, %sum : i32
    linalg.yield %6 : i32
  } -> tensor<11x6xi32>
  return %0 : tensor<11x6xi32>
}

// As torch-mlir writes a linear layer.
// kernels 1 3x2x5x9
func.func @linear(%x: tensor<?x2x5x9xf32>, %w: tensor<7x9xf16>, %bias: tensor<7xf32>) -> tensor<?x2x5x7xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x2x5x9xf32>
  %e0 = tensor.empty() : tensor<9x7xf16>
  %wt = linalg.transpose ins(%w : tensor<7x9xf16>) outs(%e0 : tensor<9x7xf16>) permutation = [1, 0]
  %e1 = tensor.empty(%n) : tensor<?x2x9x7xf32>
  %many = linalg.generic {indexing_maps = [affine_map<(a, b, c, d) -> (c, d)>, #nchw], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%wt : tensor<9x7xf16>) outs(%e1 : tensor<?x2x9x7xf32>) {
  ^bb0(%in: f16, %out: f32):
    %wide = arith.extf %in : f16 to f32
    linalg.yield %wide : f32
  } -> tensor<?x2x9x7xf32>
  %a = tensor.collapse_shape %x [[0, 1], [2], [3]] : tensor<?x2x5x9xf32> into tensor<?x5x9xf32>
  %b = tensor.collapse_shape %many [[0, 1], [2], [3]] : tensor<?x2x9x7xf32> into tensor<?x9x7xf32>
  %batch = affine.apply affine_map<()[n] -> (n * 2)>()[%n]
  %e2 = tensor.empty(%batch) : tensor<?x5x7xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%e2 : tensor<?x5x7xf32>) -> tensor<?x5x7xf32>
  %0 = linalg.batch_matmul ins(%a, %b : tensor<?x5x9xf32>, tensor<?x9x7xf32>) outs(%zeros : tensor<?x5x7xf32>) -> tensor<?x5x7xf32>
  %1 = tensor.expand_shape %0 [[0, 1], [2], [3]] output_shape [%n, 2, 5, 7] : tensor<?x5x7xf32> into tensor<?x2x5x7xf32>
  %rows = tensor.dim %1, %c0 : tensor<?x2x5x7xf32>
  %e3 = tensor.empty(%rows) : tensor<?x2x5x7xf32>
  %wide = linalg.broadcast ins(%bias : tensor<7xf32>) outs(%e3 : tensor<?x2x5x7xf32>) dimensions = [0, 1, 2]
  %2 = linalg.add ins(%1, %wide : tensor<?x2x5x7xf32>, tensor<?x2x5x7xf32>) outs(%e3 : tensor<?x2x5x7xf32>) -> tensor<?x2x5x7xf32>
  return %2 : tensor<?x2x5x7xf32>
}

// Casts on both sides, and an epilogue that reads the product twice.
// kernels 1
func.func @casts(%a: tensor<12x8xf32>, %c: tensor<12x12xf32>) -> tensor<12x12xf32> {
  %loose = tensor.cast %a : tensor<12x8xf32> to tensor<?x?xf32>
  %0 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %loose : tensor<12x8xf32>, tensor<?x?xf32>) outs(%c : tensor<12x12xf32>) -> tensor<12x12xf32>
  %1 = tensor.cast %0 : tensor<12x12xf32> to tensor<?x?xf32>
  %2 = linalg.exp ins(%1 : tensor<?x?xf32>) outs(%1 : tensor<?x?xf32>) -> tensor<?x?xf32>
  %3 = linalg.map { arith.mulf } ins(%1, %2 : tensor<?x?xf32>, tensor<?x?xf32>) outs(%1 : tensor<?x?xf32>)
  %4 = tensor.cast %3 : tensor<?x?xf32> to tensor<12x12xf32>
  return %4 : tensor<12x12xf32>
}

// As torch-mlir writes a grouped convolution, a bias and a residual.
// kernels 1 2x8x9x6 2x12x5x3
func.func @grouped(%x: tensor<?x8x?x6xf32>, %w: tensor<12x2x3x3xf32>, %bias: tensor<12xf32>, %skip: tensor<?x12x?x3xf32>) -> tensor<?x12x?x3xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %zero : f32
  } : tensor<?x8x?x6xf32> to tensor<?x8x?x8xf32>
  %n = tensor.dim %padded, %c0 : tensor<?x8x?x8xf32>
  %h = tensor.dim %padded, %c2 : tensor<?x8x?x8xf32>
  %fits = arith.cmpi sgt, %h, %c2 : index
  cf.assert %fits, "the image is too small for {}"
  %ho = affine.apply affine_map<()[h] -> ((h - 3) floordiv 2 + 1)>()[%h]
  %e = tensor.empty(%n, %ho) : tensor<?x12x?x3xf32>
  %wide = linalg.broadcast ins(%bias : tensor<12xf32>) outs(%e : tensor<?x12x?x3xf32>) dimensions = [0, 2, 3]
  %xg = tensor.expand_shape %padded [[0], [1, 2], [3], [4]] output_shape [%n, 4, 2, %h, 8] : tensor<?x8x?x8xf32> into tensor<?x4x2x?x8xf32>
  %wg = tensor.expand_shape %w [[0, 1], [2], [3], [4]] output_shape [4, 3, 2, 3, 3] : tensor<12x2x3x3xf32> into tensor<4x3x2x3x3xf32>
  %bg = tensor.expand_shape %wide [[0], [1, 2], [3], [4]] output_shape [%n, 4, 3, %ho, 3] : tensor<?x12x?x3xf32> into tensor<?x4x3x?x3xf32>
  %0 = linalg.conv_2d_ngchw_gfchw {strides = dense<2> : vector<2xi64>} ins(%xg, %wg : tensor<?x4x2x?x8xf32>, tensor<4x3x2x3x3xf32>) outs(%bg : tensor<?x4x3x?x3xf32>) -> tensor<?x4x3x?x3xf32>
  %1 = tensor.collapse_shape %0 [[0], [1, 2], [3], [4]] : tensor<?x4x3x?x3xf32> into tensor<?x12x?x3xf32>
  %2 = linalg.add ins(%1, %skip : tensor<?x12x?x3xf32>, tensor<?x12x?x3xf32>) outs(%e : tensor<?x12x?x3xf32>) -> tensor<?x12x?x3xf32>
  return %2 : tensor<?x12x?x3xf32>
}

// Channels first outside and last inside, padded with the zero point.
// kernels 1
func.func @quantized_depthwise(%x: tensor<2x5x7x6xi8>, %w: tensor<3x2x5xi8>) -> tensor<2x5x5x7xi32> {
  %fill = arith.constant -9 : i8
  %zx = arith.constant -9 : i32
  %zw = arith.constant 4 : i32
  %zeros = arith.constant dense<0> : tensor<2x5x7x5xi32>
  %padded = tensor.pad %x low[0, 0, 2, 0] high[0, 0, 0, 2] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %fill : i8
  } : tensor<2x5x7x6xi8> to tensor<2x5x9x8xi8>
  %e0 = tensor.empty() : tensor<2x9x8x5xi8>
  %last = linalg.transpose ins(%padded : tensor<2x5x9x8xi8>) outs(%e0 : tensor<2x9x8x5xi8>) permutation = [0, 2, 3, 1]
  %0 = linalg.depthwise_conv_2d_nhwc_hwc_q {dilations = dense<[2, 1]> : vector<2xi64>} ins(%last, %w, %zx, %zw : tensor<2x9x8x5xi8>, tensor<3x2x5xi8>, i32, i32) outs(%zeros : tensor<2x5x7x5xi32>) -> tensor<2x5x7x5xi32>
  %e1 = tensor.empty() : tensor<2x5x5x7xi32>
  %1 = linalg.transpose ins(%0 : tensor<2x5x7x5xi32>) outs(%e1 : tensor<2x5x5x7xi32>) permutation = [0, 3, 1, 2]
  return %1 : tensor<2x5x5x7xi32>
}

// kernels 1
func.func @unsigned_padding(%x: tensor<2x9x4xi8>, %w: tensor<3x4x5xi8>, %c: tensor<2x9x5xi32>) -> tensor<2x9x5xi32> {
  %fill = arith.constant -56 : i8
  %z = arith.constant 200 : i32
  %padded = tensor.pad %x low[0, 1, 0] high[0, 1, 0] {
  ^bb0(%i: index, %j: index, %k: index):
    tensor.yield %fill : i8
  } : tensor<2x9x4xi8> to tensor<2x11x4xi8>
  %0 = linalg.generic {indexing_maps = [affine_map<(n, w, k, x, c) -> (x, c, k)>, affine_map<(n, w, k, x, c) -> (n, w + x, c)>, affine_map<(n, w, k, x, c) -> (n, w, k)>], iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction"]}
      ins(%w, %padded : tensor<3x4x5xi8>, tensor<2x11x4xi8>) outs(%c : tensor<2x9x5xi32>) {
  ^bb0(%p: i8, %q: i8, %sum: i32):
    %1 = arith.extsi %p : i8 to i32
    %2 = arith.extui %q : i8 to i32
    %3 = arith.subi %2, %z : i32
    %4 = arith.muli %1, %3 : i32
    %5 = arith.addi %sum, %4 : i32
    linalg.yield %5 : i32
  } -> tensor<2x9x5xi32>
  return %0 : tensor<2x9x5xi32>
}

// kernels 1 9x8 7x7
func.func @no_channels(%x: tensor<?x?xf32>, %w: tensor<3x2xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = linalg.conv_2d ins(%x, %w : tensor<?x?xf32>, tensor<3x2xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// kernels 1
func.func @volume(%x: tensor<2x3x5x6x7xf32>, %w: tensor<4x3x2x3x2xf32>, %c: tensor<2x4x4x2x3xf32>) -> tensor<2x4x4x2x3xf32> {
  %0 = linalg.conv_3d_ncdhw_fcdhw {strides = dense<[1, 2, 2]> : vector<3xi64>, dilations = dense<[1, 1, 2]> : vector<3xi64>} ins(%x, %w : tensor<2x3x5x6x7xf32>, tensor<4x3x2x3x2xf32>) outs(%c : tensor<2x4x4x2x3xf32>) -> tensor<2x4x4x2x3xf32>
  return %0 : tensor<2x4x4x2x3xf32>
}

// A strided 1x1 convolution of one image, with its unit axes folded away.
// kernels 1
func.func @folded(%x: tensor<7x5x6xf32>, %w: tensor<6x4xf32>, %c: tensor<4x5x4xf32>) -> tensor<4x5x4xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(h, w, k, c) -> (h * 2, w, c)>, affine_map<(h, w, k, c) -> (c, k)>, affine_map<(h, w, k, c) -> (h, w, k)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<7x5x6xf32>, tensor<6x4xf32>) outs(%c : tensor<4x5x4xf32>) {
  ^bb0(%p: f32, %q: f32, %sum: f32):
    %1 = arith.mulf %p, %q : f32
    %2 = arith.addf %sum, %1 : f32
    linalg.yield %2 : f32
  } -> tensor<4x5x4xf32>
  return %0 : tensor<4x5x4xf32>
}

// The last row of the image is in no window.
// kernels 1
func.func @filter_gradient(%dy: tensor<3x4x5xf32>, %x: tensor<3x10x2xf32>, %c: tensor<5x3x2xf32>) -> tensor<5x3x2xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(k, x, c, n, w) -> (n, w, k)>, affine_map<(k, x, c, n, w) -> (n, w * 2 + x, c)>, affine_map<(k, x, c, n, w) -> (k, x, c)>], iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction"]}
      ins(%dy, %x : tensor<3x4x5xf32>, tensor<3x10x2xf32>) outs(%c : tensor<5x3x2xf32>) {
  ^bb0(%p: f32, %q: f32, %sum: f32):
    %1 = arith.mulf %p, %q : f32
    %2 = arith.addf %sum, %1 : f32
    linalg.yield %2 : f32
  } -> tensor<5x3x2xf32>
  return %0 : tensor<5x3x2xf32>
}

// kernels 1
func.func @spare_padding(%x: tensor<2x6x3xf32>, %w: tensor<3x3x4xf32>, %c: tensor<2x6x4xf32>) -> tensor<2x6x4xf32> {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 1, 0] high[0, 4, 0] {
  ^bb0(%i: index, %j: index, %k: index):
    tensor.yield %zero : f32
  } : tensor<2x6x3xf32> to tensor<2x11x3xf32>
  %0 = linalg.conv_1d_nwc_wcf ins(%padded, %w : tensor<2x11x3xf32>, tensor<3x3x4xf32>) outs(%c : tensor<2x6x4xf32>) -> tensor<2x6x4xf32>
  return %0 : tensor<2x6x4xf32>
}

// kernels 1
func.func @elementwise(%a: tensor<1x7xf32>, %b: tensor<7x5xf32>) -> tensor<5x7xf32> {
  %e = tensor.empty() : tensor<7x5xf32>
  %0 = linalg.generic {indexing_maps = [affine_map<(m, n) -> (0, n)>, affine_map<(m, n) -> (n, m)>, affine_map<(m, n) -> (n, m)>], iterator_types = ["parallel", "parallel"]}
      ins(%a, %b : tensor<1x7xf32>, tensor<7x5xf32>) outs(%e : tensor<7x5xf32>) {
  ^bb0(%p: f32, %q: f32, %unused: f32):
    %1 = arith.subf %p, %q : f32
    linalg.yield %1 : f32
  } -> tensor<7x5xf32>
  %t = tensor.empty() : tensor<5x7xf32>
  %1 = linalg.transpose ins(%0 : tensor<7x5xf32>) outs(%t : tensor<5x7xf32>) permutation = [1, 0]
  return %1 : tensor<5x7xf32>
}

// kernels 1
func.func @tosa_depthwise(%x: tensor<2x5x5x6xi8>, %w: tensor<3x3x6x2xi8>, %bias: tensor<12xi32>) -> tensor<2x5x5x12xi8> {
  %zx = "tosa.const"() {values = dense<-3> : tensor<1xi8>} : () -> tensor<1xi8>
  %z = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %z32 = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %multiplier = "tosa.const"() {values = dense<1273741824> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<39> : tensor<1xi8>} : () -> tensor<1xi8>
  %0 = tosa.depthwise_conv2d %x, %w, %bias, %zx, %z {acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>} : (tensor<2x5x5x6xi8>, tensor<3x3x6x2xi8>, tensor<12xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<2x5x5x12xi32>
  %1 = tosa.rescale %0, %multiplier, %shift, %z32, %zx {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false} : (tensor<2x5x5x12xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<2x5x5x12xi8>
  return %1 : tensor<2x5x5x12xi8>
}

// kernels 1 3x7x7x4
func.func @tosa_float(%x: tensor<?x7x7x4xf32>, %w: tensor<6x3x3x4xf32>, %bias: tensor<1xf32>, %gate: tensor<1x1x1x6xf32>) -> tensor<?x96xf32> {
  %z = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %0 = tosa.conv2d %x, %w, %bias, %z, %z {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 2, 2>} : (tensor<?x7x7x4xf32>, tensor<6x3x3x4xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x4x4x6xf32>
  %1 = tosa.add %0, %gate : (tensor<?x4x4x6xf32>, tensor<1x1x1x6xf32>) -> tensor<?x4x4x6xf32>
  %2 = tosa.sigmoid %1 : (tensor<?x4x4x6xf32>) -> tensor<?x4x4x6xf32>
  %shape = tosa.const_shape {values = dense<[-1, 96]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %3 = tosa.reshape %2, %shape : (tensor<?x4x4x6xf32>, !tosa.shape<2>) -> tensor<?x96xf32>
  return %3 : tensor<?x96xf32>
}

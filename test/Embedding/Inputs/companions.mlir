// Each function's comment gives its number of kernels, and shapes for its dynamic arguments.

#each = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>

// kernels 2
func.func @parity(%x: tensor<7x50xi32>, %first: tensor<7xi32>) -> tensor<7xi32> {
  %0 = linalg.reduce { arith.xori } ins(%x : tensor<7x50xi32>) outs(%first : tensor<7xi32>) dimensions = [1]
  return %0 : tensor<7xi32>
}

// kernels 4
func.func @long_parity(%x: tensor<3x2500xi32>, %first: tensor<3xi32>) -> tensor<3xi32> {
  %0 = linalg.reduce { arith.xori } ins(%x : tensor<3x2500xi32>) outs(%first : tensor<3xi32>) dimensions = [1]
  return %0 : tensor<3xi32>
}

// The order of the terms matters.
// kernels 2 300x9 300
func.func @horner(%x: tensor<?x?xi32>, %first: tensor<?xi32>) -> tensor<?xi32> {
  %base = arith.constant 31 : i32
  %0 = linalg.reduce ins(%x : tensor<?x?xi32>) outs(%first : tensor<?xi32>) dimensions = [1] (%e: i32, %sum: i32) {
    %scaled = arith.muli %sum, %base : i32
    %next = arith.addi %scaled, %e : i32
    linalg.yield %next : i32
  }
  return %0 : tensor<?xi32>
}

// The position in the image of each window's greatest element.
// kernels 2
func.func @pool_with_indices(%x: tensor<3x9x9xf32>) -> tensor<3x4x4xi64> {
  %lowest = arith.constant dense<0xFF800000> : tensor<3x4x4xf32>
  %none = arith.constant dense<-1> : tensor<3x4x4xi64>
  %window = tensor.empty() : tensor<3x3xf32>
  %0:2 = linalg.generic {
      indexing_maps = [affine_map<(c, h, w, y, x) -> (c, h * 2 + y, w * 2 + x)>, affine_map<(c, h, w, y, x) -> (y, x)>,
                       affine_map<(c, h, w, y, x) -> (c, h, w)>, affine_map<(c, h, w, y, x) -> (c, h, w)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction"]}
      ins(%x, %window : tensor<3x9x9xf32>, tensor<3x3xf32>) outs(%lowest, %none : tensor<3x4x4xf32>, tensor<3x4x4xi64>) {
  ^bb0(%e: f32, %unused: f32, %best: f32, %where: i64):
    %h = linalg.index 1 : index
    %w = linalg.index 2 : index
    %dy = linalg.index 3 : index
    %dx = linalg.index 4 : index
    %place = affine.apply affine_map<(h, w, y, x) -> ((h * 2 + y) * 9 + w * 2 + x)>(%h, %w, %dy, %dx)
    %number = arith.index_cast %place : index to i64
    %wins = arith.cmpf ogt, %e, %best : f32
    %value = arith.select %wins, %e, %best : f32
    %position = arith.select %wins, %number, %where : i64
    linalg.yield %value, %position : f32, i64
  } -> (tensor<3x4x4xf32>, tensor<3x4x4xi64>)
  return %0#1 : tensor<3x4x4xi64>
}

// A transposed convolution as torch-mlir spells it: a spread image, and a reversed filter.
// kernels 1
func.func @spread_and_reversed(%x: tensor<2x8x5xf32>, %w: tensor<8x6x3xf32>, %first: tensor<2x6x11xf32>) -> tensor<2x6x11xf32> {
  %last = arith.constant 2 : index
  %zeros = arith.constant dense<0.0> : tensor<2x8x13xf32>
  %spread = tensor.insert_slice %x into %zeros[0, 0, 2] [2, 8, 5] [1, 1, 2] : tensor<2x8x5xf32> into tensor<2x8x13xf32>
  %room = tensor.empty() : tensor<6x8x3xf32>
  %reversed = linalg.generic {indexing_maps = [affine_map<(k, c, x) -> (k, c, x)>],
                              iterator_types = ["parallel", "parallel", "parallel"]} outs(%room : tensor<6x8x3xf32>) {
  ^bb0(%unused: f32):
    %k = linalg.index 0 : index
    %c = linalg.index 1 : index
    %tap = linalg.index 2 : index
    %other = arith.subi %last, %tap : index
    %e = tensor.extract %w[%c, %k, %other] : tensor<8x6x3xf32>
    linalg.yield %e : f32
  } -> tensor<6x8x3xf32>
  %0 = linalg.conv_1d_ncw_fcw ins(%spread, %reversed : tensor<2x8x13xf32>, tensor<6x8x3xf32>)
      outs(%first : tensor<2x6x11xf32>) -> tensor<2x6x11xf32>
  return %0 : tensor<2x6x11xf32>
}

// kernels 1
func.func @generated(%x: tensor<6x7xi32>) -> tensor<6x7xi32> {
  %0 = tensor.generate {
  ^bb0(%i: index, %j: index):
    %sum = affine.max affine_map<(i, j) -> (i * 3, j)>(%i, %j)
    %number = arith.index_cast %sum : index to i32
    tensor.yield %number : i32
  } : tensor<6x7xi32>
  %1 = arith.muli %0, %x : tensor<6x7xi32>
  return %1 : tensor<6x7xi32>
}

// kernels 1
func.func @three_bits(%x: tensor<6x7xi32>) -> tensor<6x7xi32> {
  %narrow = tensor.empty() : tensor<6x7xi3>
  %0 = linalg.map ins(%x : tensor<6x7xi32>) outs(%narrow : tensor<6x7xi3>) (%e: i32, %o: i3) {
    %cut = arith.trunci %e : i32 to i3
    linalg.yield %cut : i3
  }
  %1 = linalg.map ins(%0 : tensor<6x7xi3>) outs(%x : tensor<6x7xi32>) (%e: i3, %o: i32) {
    %wide = arith.extsi %e : i3 to i32
    linalg.yield %wide : i32
  }
  return %1 : tensor<6x7xi32>
}

// kernels 7
func.func @row_by_row(%x: tensor<3x8xf32>, %w: tensor<8x8xf32>) -> tensor<3x8xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %0 = scf.for %i = %zero to %three step %one iter_args(%all = %x) -> tensor<3x8xf32> {
    %row = tensor.extract_slice %all[%i, 0] [1, 8] [1, 1] : tensor<3x8xf32> to tensor<8xf32>
    %1 = linalg.vecmat ins(%row, %w : tensor<8xf32>, tensor<8x8xf32>) outs(%row : tensor<8xf32>) -> tensor<8xf32>
    %2 = tensor.insert_slice %1 into %all[%i, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<3x8xf32>
    scf.yield %2 : tensor<3x8xf32>
  }
  return %0 : tensor<3x8xf32>
}

// kernels 1
func.func @guarded_read(%x: tensor<6x7xi32>) -> tensor<6x9xi32> {
  %seven = arith.constant 7 : index
  %border = arith.constant -5 : i32
  %room = tensor.empty() : tensor<6x9xi32>
  %0 = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel", "parallel"]} outs(%room : tensor<6x9xi32>) {
  ^bb0(%unused: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %is_inside = arith.cmpi ult, %j, %seven : index
    %e = scf.if %is_inside -> i32 {
      %read = tensor.extract %x[%i, %j] : tensor<6x7xi32>
      scf.yield %read : i32
    } else {
      scf.yield %border : i32
    }
    linalg.yield %e : i32
  } -> tensor<6x9xi32>
  return %0 : tensor<6x9xi32>
}

// ONNX's MatMulInteger, as torch-mlir spells it.
// kernels 1
func.func @cut_to_32_bits(%a: tensor<20x40xi8>, %b: tensor<40x20xi8>) -> tensor<20x20xi32> {
  %point = arith.constant 200 : i32
  %zero = arith.constant 0 : i64
  %0 = tensor.empty() : tensor<20x40xi32>
  %left = linalg.map ins(%a : tensor<20x40xi8>) outs(%0 : tensor<20x40xi32>) (%e: i8, %o: i32) {
    %wide = arith.extui %e : i8 to i32
    %centred = arith.subi %wide, %point : i32
    linalg.yield %centred : i32
  }
  %1 = tensor.empty() : tensor<40x20xi32>
  %right = linalg.map ins(%b : tensor<40x20xi8>) outs(%1 : tensor<40x20xi32>) (%e: i8, %o: i32) {
    %wide = arith.extsi %e : i8 to i32
    %centred = arith.subi %wide, %point : i32
    linalg.yield %centred : i32
  }
  %2 = tensor.empty() : tensor<20x20xi64>
  %3 = linalg.fill ins(%zero : i64) outs(%2 : tensor<20x20xi64>) -> tensor<20x20xi64>
  %sums = linalg.matmul ins(%left, %right : tensor<20x40xi32>, tensor<40x20xi32>) outs(%3 : tensor<20x20xi64>) -> tensor<20x20xi64>
  %4 = tensor.empty() : tensor<20x20xi32>
  %5 = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%sums : tensor<20x20xi64>) outs(%4 : tensor<20x20xi32>) {
  ^bb0(%e: i64, %o: i32):
    %cut = arith.trunci %e : i64 to i32
    linalg.yield %cut : i32
  } -> tensor<20x20xi32>
  return %5 : tensor<20x20xi32>
}

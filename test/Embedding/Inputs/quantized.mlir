// Convolution, rescale per channel, clamp, matmul and rescale.
func.func @main(%x: tensor<2x9x9x8xi8>, %w: tensor<8x3x3x8xi8>, %bias: tensor<8xi32>, %m: tensor<2x8x12xi8>) -> tensor<2x25x12xi8> {
  %zx = "tosa.const"() {values = dense<-3> : tensor<1xi8>} : () -> tensor<1xi8>
  %zy = "tosa.const"() {values = dense<5> : tensor<1xi8>} : () -> tensor<1xi8>
  %z = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %z32 = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %multipliers = "tosa.const"() {values = dense<[1073741824, 1173741824, 1373741825, 2073741824, 1573741827, 1999999999, 1234567891, 1700000003]> : tensor<8xi32>} : () -> tensor<8xi32>
  %shifts = "tosa.const"() {values = dense<[40, 41, 40, 42, 40, 41, 41, 40]> : tensor<8xi8>} : () -> tensor<8xi8>
  %multiplier = "tosa.const"() {values = dense<1518500250> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<38> : tensor<1xi8>} : () -> tensor<1xi8>
  %0 = tosa.conv2d %x, %w, %bias, %zx, %z {acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 2, 2>} : (tensor<2x9x9x8xi8>, tensor<8x3x3x8xi8>, tensor<8xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<2x5x5x8xi32>
  %1 = tosa.rescale %0, %multipliers, %shifts, %z32, %zy {scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = true, input_unsigned = false, output_unsigned = false} : (tensor<2x5x5x8xi32>, tensor<8xi32>, tensor<8xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<2x5x5x8xi8>
  %2 = tosa.clamp %1 {min_val = 5 : i8, max_val = 100 : i8} : (tensor<2x5x5x8xi8>) -> tensor<2x5x5x8xi8>
  %shape = tosa.const_shape {values = dense<[2, 25, 8]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %3 = tosa.reshape %2, %shape : (tensor<2x5x5x8xi8>, !tosa.shape<3>) -> tensor<2x25x8xi8>
  %4 = tosa.matmul %3, %m, %zy, %zx : (tensor<2x25x8xi8>, tensor<2x8x12xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<2x25x12xi32>
  %5 = tosa.rescale %4, %multiplier, %shift, %z32, %zx {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false} : (tensor<2x25x12xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<2x25x12xi8>
  return %5 : tensor<2x25x12xi8>
}

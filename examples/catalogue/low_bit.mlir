// Weights of four bits, and block scales. Dequantized values never reach memory.

// A scale for each 128 weights.
func.func @gemm_i4(%a: tensor<?x512xf16>, %q: tensor<96x512xi4>, %s: tensor<96x4xf16>) -> tensor<?x96xf16> {
  %w = ck.dequant %q, %s block [1, 128] : tensor<96x512xi4>, tensor<96x4xf16> -> tensor<96x512xf16>
  %c = ck.gemm "mk,nk->mn" %a, %w : tensor<?x512xf16>, tensor<96x512xf16> -> tensor<?x96xf16>
  return %c : tensor<?x96xf16>
}

// A scale and a zero point for each 64.
func.func @gemm_ui4(%a: tensor<40x512xf16>, %q: tensor<96x512xui4>, %s: tensor<96x8xf16>, %z: tensor<96x8xui4>)
    -> tensor<40x96xf16> {
  %w = ck.dequant %q, %s zero_point %z block [1, 64]
     : tensor<96x512xui4>, tensor<96x8xf16>, tensor<96x8xui4> -> tensor<96x512xf16>
  %c = ck.gemm "mk,nk->mn" %a, %w : tensor<40x512xf16>, tensor<96x512xf16> -> tensor<40x96xf16>
  return %c : tensor<40x96xf16>
}

func.func @gemm_f4(%a: tensor<40x512xbf16>, %q: tensor<96x512xf4E2M1FN>, %s: tensor<96x16xbf16>) -> tensor<40x96xbf16> {
  %w = ck.dequant %q, %s block [1, 32] : tensor<96x512xf4E2M1FN>, tensor<96x16xbf16> -> tensor<96x512xbf16>
  %c = ck.gemm "mk,nk->mn" %a, %w : tensor<40x512xbf16>, tensor<96x512xbf16> -> tensor<40x96xbf16>
  return %c : tensor<40x96xbf16>
}

// MX: both operands have a power of two for each 32 values.
func.func @gemm_mx_fp8(%p: tensor<64x512xf8E4M3FN>, %t: tensor<64x16xf8E8M0FNU>, %q: tensor<96x512xf8E4M3FN>,
                       %s: tensor<96x16xf8E8M0FNU>) -> tensor<64x96xf16> {
  %a = ck.dequant %p, %t block [1, 32] : tensor<64x512xf8E4M3FN>, tensor<64x16xf8E8M0FNU> -> tensor<64x512xbf16>
  %w = ck.dequant %q, %s block [1, 32] : tensor<96x512xf8E4M3FN>, tensor<96x16xf8E8M0FNU> -> tensor<96x512xbf16>
  %c = ck.gemm "mk,nk->mn" %a, %w : tensor<64x512xbf16>, tensor<96x512xbf16> -> tensor<64x96xf16>
  return %c : tensor<64x96xf16>
}

func.func @gemm_mx_fp4(%p: tensor<64x512xf4E2M1FN>, %t: tensor<64x16xf8E8M0FNU>, %q: tensor<96x512xf4E2M1FN>,
                       %s: tensor<96x16xf8E8M0FNU>) -> tensor<64x96xf16> {
  %a = ck.dequant %p, %t block [1, 32] : tensor<64x512xf4E2M1FN>, tensor<64x16xf8E8M0FNU> -> tensor<64x512xbf16>
  %w = ck.dequant %q, %s block [1, 32] : tensor<96x512xf4E2M1FN>, tensor<96x16xf8E8M0FNU> -> tensor<96x512xbf16>
  %c = ck.gemm "mk,nk->mn" %a, %w : tensor<64x512xbf16>, tensor<96x512xbf16> -> tensor<64x96xf16>
  return %c : tensor<64x96xf16>
}

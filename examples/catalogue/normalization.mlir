// Layer, group and batch normalization differ only by their letters.

// Any number of rows. The statistics are saved for the gradients.
func.func @layernorm2d(%x: tensor<?x768xf16>, %gamma: tensor<768xf16>, %beta: tensor<768xf16>)
    -> (tensor<?x768xf16>, tensor<?xf32>, tensor<?xf32>) {
  %y, %mean, %inverse = ck.norm "mn,n,n->mn,m,m" over "n" %x, %gamma, %beta
      : tensor<?x768xf16>, tensor<768xf16>, tensor<768xf16> -> tensor<?x768xf16>, tensor<?xf32>, tensor<?xf32>
  return %y, %mean, %inverse : tensor<?x768xf16>, tensor<?xf32>, tensor<?xf32>
}

func.func @layernorm4d(%x: tensor<6x5x7x24xf16>, %gamma: tensor<5x7x24xf16>, %beta: tensor<5x7x24xf16>)
    -> tensor<6x5x7x24xf16> {
  %y = ck.norm "nhwc,hwc,hwc->nhwc" over "hwc" %x, %gamma, %beta
     : tensor<6x5x7x24xf16>, tensor<5x7x24xf16>, tensor<5x7x24xf16> -> tensor<6x5x7x24xf16>
  return %y : tensor<6x5x7x24xf16>
}

func.func @layernorm_bwd_data(%dy: tensor<40x200xf32>, %x: tensor<40x200xf32>, %mean: tensor<40xf32>,
                              %inverse: tensor<40xf32>, %gamma: tensor<200xf32>) -> tensor<40x200xf32> {
  %dx = ck.norm_bwd_data "mn,mn,m,m,n->mn" over "n" %dy, %x, %mean, %inverse, %gamma
      : tensor<40x200xf32>, tensor<40x200xf32>, tensor<40xf32>, tensor<40xf32>, tensor<200xf32> -> tensor<40x200xf32>
  return %dx : tensor<40x200xf32>
}

func.func @layernorm_bwd_gamma_beta(%dy: tensor<40x200xf32>, %x: tensor<40x200xf32>, %mean: tensor<40xf32>,
                                    %inverse: tensor<40xf32>) -> (tensor<200xf32>, tensor<200xf32>) {
  %dgamma, %dbeta = ck.norm_bwd_weight "mn,mn,m,m->n,n" %dy, %x, %mean, %inverse
      : tensor<40x200xf32>, tensor<40x200xf32>, tensor<40xf32>, tensor<40xf32> -> tensor<200xf32>, tensor<200xf32>
  return %dgamma, %dbeta : tensor<200xf32>, tensor<200xf32>
}

// norm(a + b), in one kernel.
func.func @add_layernorm(%a: tensor<48x512xf16>, %b: tensor<48x512xf16>, %gamma: tensor<512xf16>,
                         %beta: tensor<512xf16>) -> tensor<48x512xf16> {
  %x = arith.addf %a, %b : tensor<48x512xf16>
  %y = ck.norm "mn,n,n->mn" over "n" %x, %gamma, %beta
     : tensor<48x512xf16>, tensor<512xf16>, tensor<512xf16> -> tensor<48x512xf16>
  return %y : tensor<48x512xf16>
}

// v sigmoid(v) of v = norm(x), in one kernel.
func.func @groupnorm_swish(%x: tensor<2x9x9x4x32xf16>, %gamma: tensor<4x32xf32>, %beta: tensor<4x32xf32>)
    -> tensor<2x9x9x4x32xf16> {
  %v = ck.norm "nhwgc,gc,gc->nhwgc" over "hwc" %x, %gamma, %beta
     : tensor<2x9x9x4x32xf16>, tensor<4x32xf32>, tensor<4x32xf32> -> tensor<2x9x9x4x32xf32>
  %s = ck.activation silu %v : tensor<2x9x9x4x32xf32>
  %y = arith.truncf %s : tensor<2x9x9x4x32xf32> to tensor<2x9x9x4x32xf16>
  return %y : tensor<2x9x9x4x32xf16>
}

func.func @groupnorm_bwd_data(%dy: tensor<2x9x9x4x16xf32>, %x: tensor<2x9x9x4x16xf32>, %mean: tensor<2x4xf32>,
                              %inverse: tensor<2x4xf32>, %gamma: tensor<4x16xf32>) -> tensor<2x9x9x4x16xf32> {
  %dx = ck.norm_bwd_data "nhwgc,nhwgc,ng,ng,gc->nhwgc" over "hwc" %dy, %x, %mean, %inverse, %gamma
      : tensor<2x9x9x4x16xf32>, tensor<2x9x9x4x16xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<4x16xf32>
      -> tensor<2x9x9x4x16xf32>
  return %dx : tensor<2x9x9x4x16xf32>
}

func.func @groupnorm_bwd_gamma_beta(%dy: tensor<2x9x9x4x16xf32>, %x: tensor<2x9x9x4x16xf32>, %mean: tensor<2x4xf32>,
                                    %inverse: tensor<2x4xf32>) -> (tensor<4x16xf32>, tensor<4x16xf32>) {
  %dgamma, %dbeta = ck.norm_bwd_weight "nhwgc,nhwgc,ng,ng->gc,gc" %dy, %x, %mean, %inverse
      : tensor<2x9x9x4x16xf32>, tensor<2x9x9x4x16xf32>, tensor<2x4xf32>, tensor<2x4xf32>
      -> tensor<4x16xf32>, tensor<4x16xf32>
  return %dgamma, %dbeta : tensor<4x16xf32>, tensor<4x16xf32>
}

// With the statistics of the batch.
func.func @batchnorm(%x: tensor<4x7x7x64xf32>, %gamma: tensor<64xf32>, %beta: tensor<64xf32>)
    -> (tensor<4x7x7x64xf32>, tensor<64xf32>, tensor<64xf32>) {
  %y, %mean, %inverse = ck.norm "nhwc,c,c->nhwc,c,c" over "nhw" %x, %gamma, %beta
      : tensor<4x7x7x64xf32>, tensor<64xf32>, tensor<64xf32> -> tensor<4x7x7x64xf32>, tensor<64xf32>, tensor<64xf32>
  return %y, %mean, %inverse : tensor<4x7x7x64xf32>, tensor<64xf32>, tensor<64xf32>
}

// Both ops fold the same points of the same tensors, so they become one.
func.func @batchnorm_bwd(%dy: tensor<4x7x7x64xf32>, %x: tensor<4x7x7x64xf16>, %mean: tensor<64xf32>,
                         %inverse: tensor<64xf32>, %gamma: tensor<64xf16>)
    -> (tensor<4x7x7x64xf32>, tensor<64xf32>, tensor<64xf32>) {
  %dx = ck.norm_bwd_data "nhwc,nhwc,c,c,c->nhwc" over "nhw" %dy, %x, %mean, %inverse, %gamma
      : tensor<4x7x7x64xf32>, tensor<4x7x7x64xf16>, tensor<64xf32>, tensor<64xf32>, tensor<64xf16>
      -> tensor<4x7x7x64xf32>
  %dgamma, %dbeta = ck.norm_bwd_weight "nhwc,nhwc,c,c->c,c" %dy, %x, %mean, %inverse
      : tensor<4x7x7x64xf32>, tensor<4x7x7x64xf16>, tensor<64xf32>, tensor<64xf32> -> tensor<64xf32>, tensor<64xf32>
  return %dx, %dgamma, %dbeta : tensor<4x7x7x64xf32>, tensor<64xf32>, tensor<64xf32>
}

// With given statistics there is nothing to fold.
func.func @batchnorm_infer(%x: tensor<4x7x7x64xf32>, %mean: tensor<64xf32>, %variance: tensor<64xf32>,
                           %gamma: tensor<64xf32>, %beta: tensor<64xf32>) -> tensor<4x7x7x64xf32> {
  %y = ck.map "nhwc,c,c,c,c->nhwc" %x, %mean, %variance, %gamma, %beta
     : tensor<4x7x7x64xf32>, tensor<64xf32>, tensor<64xf32>, tensor<64xf32>, tensor<64xf32> -> tensor<4x7x7x64xf32> {
  ^bb0(%e: f32, %m: f32, %v: f32, %g: f32, %s: f32):
    %epsilon = arith.constant 1.0e-5 : f32
    %padded = arith.addf %v, %epsilon : f32
    %inverse = math.rsqrt %padded : f32
    %centred = arith.subf %e, %m : f32
    %unit = arith.mulf %centred, %inverse : f32
    %scaled = arith.mulf %unit, %g : f32
    %shifted = arith.addf %scaled, %s : f32
    ck.yield %shifted : f32
  }
  return %y : tensor<4x7x7x64xf32>
}

// softmax(alpha Q K^T + d) V in one kernel, whose scores never reach memory.

func.func @attention(%q: tensor<2x80x2x64xf16>, %k: tensor<2x144x2x64xf16>, %v: tensor<2x144x2x64xf16>, %alpha: f32)
    -> tensor<2x80x2x64xf16> {
  %o = ck.attention "bqhd,bkhd,bkhv->bqhv" %q, %k, %v scale %alpha
     : tensor<2x80x2x64xf16>, tensor<2x144x2x64xf16>, tensor<2x144x2x64xf16> -> tensor<2x80x2x64xf16>
  return %o : tensor<2x80x2x64xf16>
}

func.func @attention_bias(%q: tensor<2x80x2x64xf16>, %k: tensor<2x144x2x64xf16>, %v: tensor<2x144x2x64xf16>,
                          %d: tensor<2x2x80x144xf16>, %alpha: f32) -> tensor<2x80x2x64xf16> {
  %o = ck.attention "bqhd,bkhd,bkhv->bqhv" %q, %k, %v scale %alpha bias("bhqk", %d : tensor<2x2x80x144xf16>)
     : tensor<2x80x2x64xf16>, tensor<2x144x2x64xf16>, tensor<2x144x2x64xf16> -> tensor<2x80x2x64xf16>
  return %o : tensor<2x80x2x64xf16>
}

// Three heads of queries share each head of keys, and the sequence has any length.
func.func @attention_causal(%q: tensor<2x3x?x64xf16>, %k: tensor<2x?x64xf16>, %v: tensor<2x?x64xf16>)
    -> tensor<2x3x?x64xf16> {
  %o = ck.attention "hgqd,hkd,hkv->hgqv" %q, %k, %v causal
     : tensor<2x3x?x64xf16>, tensor<2x?x64xf16>, tensor<2x?x64xf16> -> tensor<2x3x?x64xf16>
  return %o : tensor<2x3x?x64xf16>
}

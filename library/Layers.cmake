# The library's attention, grouped GEMMs and quantized weights.

function(add_attention dtype)
  set(tensors q bhqd IN k bhkd IN v bhkv IN)
  set(op [[%o = ck.attention "bhqd,bhkd,bhkv->bhqv" %q, %k, %v scale %scale]])
  set(types ": <q>, <k>, <v> -> <o>")
  set(rest o bhqv OUT SCALARS "%scale: f32" ${ARGN})
  add_instance(gemm attention ${dtype} TENSORS ${tensors} ${rest} BODY "${op} ${types}")
  add_instance(gemm attention_causal ${dtype} TENSORS ${tensors} ${rest}
    BODY "${op} causal ${types}")
  add_instance(gemm attention_bias ${dtype} TENSORS ${tensors} bias bhqk IN ${rest}
    BODY "${op} bias(\"bhqk\", %bias : <bias>) ${types}")
endfunction()

function(add_low_bit_gemm dtype weights scales block)
  set(tensors a mk IN b nk ${weights} scales ng ${scales})
  set(zero_points "")
  set(types "<b>, <scales>")
  if(weights STREQUAL ui4)
    list(APPEND tensors zeros ng ui4)
    set(zero_points "zero_point %zeros")
    string(APPEND types ", <zeros>")
  endif()
  add_instance(gemm gemm_weights_${weights} ${dtype} TENSORS ${tensors} c mn OUT
    EXTENTS block ${block}
    BODY "%w = ck.dequant %b, %scales ${zero_points} block [1, ${block}] : ${types} -> <a>
  %c = ck.gemm \"mk,nk->mn\" %a, %w : <a>, <a> -> <c>")
endfunction()

foreach(dtype fp16 bf16)
  # Only a head whose size is known stays in registers.
  add_attention(${dtype} EXTENTS d 64 v 64)
  add_attention(${dtype} EXTENTS d 128 v 128)
  add_attention(${dtype})

  foreach(b nk kn)
    add_instance(gemm grouped_gemm ${dtype} TENSORS a gmk IN b g${b} IN sizes gs i32 c gmn OUT
      BODY "%c = ck.gemm \"gmk,g${b}->gmn\" %a, %b groups(\"mnk\", %sizes : <sizes>) : <a>, <b> -> <c>")
    add_instance(gemm stacked_gemm ${dtype} TENSORS a mk IN b g${b} IN sizes g i32 c mn OUT
      BODY "%c = ck.gemm \"mk,g${b}->mn\" %a, %b groups(\"m\", %sizes : <sizes>) : <a>, <b> -> <c>")
    string(FIND ${b} n axis)
    add_instance(gemm gemm_weights_i8 ${dtype} TENSORS a mk IN b ${b} i8 scales n IN c mn OUT
      BODY "%w = ck.scale %b, %scales axes [${axis}] : <b>, <scales> -> <a>
  %c = ck.gemm \"mk,${b}->mn\" %a, %w : <a>, <a> -> <c>")
  endforeach()

  foreach(block 32 128)
    add_low_bit_gemm(${dtype} i4 IN ${block})
    add_low_bit_gemm(${dtype} ui4 IN ${block})
  endforeach()
  add_low_bit_gemm(${dtype} f4E2M1FN f8E8M0FNU 32)
endforeach()

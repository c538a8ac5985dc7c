# The library's products. Tensors and scalars come in the order that src/ gives.

set(small_tiles 128x64x64 64x64x64)

function(add_gemm dtype a b)
  add_instance(gemm gemm ${dtype} TENSORS a ${a} IN b ${b} IN c bmn OUT ${ARGN}
    BODY "%c = ck.gemm \"${a},${b}->bmn\" %a, %b CLAUSES : <a>, <b> -> <c>")
endfunction()

# Sets `scalars` and `geometry` for a convolution with the clauses given.
function(describe_geometry rank)
  set(scalars "")
  set(geometry "")
  foreach(clause strides dilations pad_begin pad_end ${ARGN})
    set(values "")
    foreach(axis RANGE 1 ${rank})
      list(APPEND values %${clause}${axis})
      list(APPEND scalars "%${clause}${axis}: index")
    endforeach()
    list(JOIN values ", " values)
    string(APPEND geometry "${clause} [${values}] ")
  endforeach()
  return(PROPAGATE scalars geometry)
endfunction()

function(add_conv dtype rank direction a b c)
  set(op conv)
  describe_geometry(${rank})
  if(NOT direction STREQUAL fwd)
    set(op conv_${direction})
    describe_geometry(${rank} sizes)
  endif()
  add_instance(conv conv${rank}d_${direction} ${dtype} SCALARS ${scalars}
    TENSORS a ${a} IN b ${b} IN c ${c} OUT ${ARGN}
    BODY "%c = ck.${op} \"${a},${b}->${c}\" %a, %b ${geometry} CLAUSES : <a>, <b> -> <c>")
endfunction()

foreach(dtype IN LISTS dtypes)
  foreach(a bmk bkm)
    foreach(b bnk bkn)
      add_gemm(${dtype} ${a} ${b})
    endforeach()
  endforeach()
  add_conv(${dtype} 2 fwd nhwgc gkyxc nhwgk)
  add_conv(${dtype} 2 bwd_data nhwgk gkyxc nhwgc)
  add_conv(${dtype} 2 bwd_weight nhwgk nhwgc gkyxc)
  add_conv(${dtype} 3 fwd ndhwgc gkzyxc ndhwgk)
  add_conv(${dtype} 3 bwd_data ndhwgk gkzyxc ndhwgc)
  add_conv(${dtype} 3 bwd_weight ndhwgk ndhwgc gkzyxc)
endforeach()

foreach(dtype int8 fp16 bf16)
  foreach(tile IN LISTS small_tiles)
    add_gemm(${dtype} bmk bnk TILE ${tile})
    add_gemm(${dtype} bmk bkn TILE ${tile})
    add_conv(${dtype} 2 fwd nhwgc gkyxc nhwgk TILE ${tile})
  endforeach()
endforeach()

add_instance(gemm gemm_quantization int8 TENSORS a bmk IN b bnk IN c bmn OUT
  SCALARS "%scale: f32" BODY [[
%sum = ck.gemm "bmk,bnk->bmn" %a, %b : <a>, <b> -> <SUM>
  %c = ck.requant toward_zero %sum, %scale : <SUM>, f32 -> <c>]])

foreach(epilogue "" bias_relu_ bias_tanh_)
  foreach(scaling perlayer perchannel)
    describe_geometry(2)
    set(tensors a nhwgc IN b gkyxc IN)
    set(body "%0 = ck.conv \"nhwgc,gkyxc->nhwgk\" %a, %b ${geometry}: <a>, <b> -> <SUM>\n")
    if(epilogue)
      list(APPEND tensors bias gk i32)
      string(APPEND body "  %1 = ck.bias %0, %bias axes [3, 4] : <SUM>, <bias>\n")
    endif()
    if(scaling STREQUAL perlayer)
      list(APPEND scalars "%scale: f32")
      set(scale "%scale : <SUM>, f32")
    else()
      list(APPEND tensors scale gk f32)
      set(scale "%scale axes [3, 4] : <SUM>, <scale>")
    endif()
    if(epilogue STREQUAL bias_relu_)
      string(APPEND body "  %2 = ck.activation relu %1 : <SUM>\n"
        "  %c = ck.requant toward_zero %2, ${scale} -> <c>")
    elseif(epilogue STREQUAL bias_tanh_)
      list(APPEND scalars "%output_scale: f32")
      string(APPEND body "  %2 = ck.scale %1, ${scale} -> <f32>\n"
        "  %3 = ck.activation tanh %2 : <f32>\n"
        "  %c = ck.requant toward_zero %3, %output_scale : <f32>, f32 -> <c>")
    else()
      string(APPEND body "  %c = ck.requant toward_zero %0, ${scale} -> <c>")
    endif()
    add_instance(conv conv2d_fwd_${epilogue}${scaling}_quantization int8
      TENSORS ${tensors} c nhwgk OUT SCALARS ${scalars} BODY "${body}")
  endforeach()
endforeach()

foreach(dtype fp16 bf16 fp32 fp64)
  set(product [[%sum = ck.gemm "mokl,npkl->monp" %a, %b : <a>, <b> -> <SUM>]])
  add_instance(contraction contraction_scale ${dtype}
    TENSORS a mokl IN b npkl IN e monp OUT SCALARS "%alpha: f32" BODY "${product}
  %e = ck.scale %sum, %alpha : <SUM>, f32 -> <e>")

  set(narrow "")
  set(total e)
  if(dtype MATCHES 16)
    set(narrow "\n  %e = arith.truncf %total : <SUM> to <e>")
    set(total total)
  endif()
  add_instance(contraction contraction_bilinear ${dtype}
    TENSORS a mokl IN b npkl IN d monp IN e monp OUT
    SCALARS "%alpha: f32" "%beta: f32" BODY "${product}
  %0 = ck.scale %sum, %alpha : <SUM>, f32 -> <SUM>
  %1 = ck.scale %d, %beta : <d>, f32 -> <SUM>
  %${total} = arith.addf %0, %1 : <SUM>${narrow}")

  add_instance(reduction sum_of_products ${dtype} TENSORS a mk IN b mk IN sums m SUM
    BODY [[%sums = ck.gemm "mk,mk->m" %a, %b : <a>, <b> -> <sums>]])
  add_instance(other permute_scale ${dtype} TENSORS from abcde IN to abcde OUT
    SCALARS "%scale: f32" BODY "%to = ck.scale %from, %scale : <from>, f32 -> <to>")
endforeach()

# The library's reductions along axes and along windows.

# The library's epsilon is given at run time, which ck.norm's is not.
set(norm_body [[
^bb0(%element: IN, %factor: IN, %shift: IN):
    %wide = WIDEN %element : IN to f32
    %average, %variance = ck.fold moments %wide : f32
    %padded = arith.addf %variance, %epsilon : f32
    %reciprocal = math.rsqrt %padded : f32
    %centred = arith.subf %wide, %average : f32
    %unit = arith.mulf %centred, %reciprocal : f32
    %wide_factor = WIDEN %factor : IN to f32
    %wide_shift = WIDEN %shift : IN to f32
    %scaled = arith.mulf %unit, %wide_factor : f32
    %shifted = arith.addf %scaled, %wide_shift : f32
    %result = NARROW %shifted : f32 to IN
    ck.yield %result]])

function(add_norm dtype name data weights statistics over)
  set(casts arith.extf arith.truncf)
  if(dtype STREQUAL fp32)
    set(casts arith.bitcast arith.bitcast)
  endif()
  list(POP_FRONT casts widen narrow)
  string(REPLACE WIDEN ${widen} body "${norm_body}")
  string(REPLACE NARROW ${narrow} body "${body}")

  set(tensors x ${data} IN gamma ${weights} IN beta ${weights} IN y ${data} OUT)
  set(saved mean ${statistics} f32 inverse ${statistics} f32)
  set(layout "${data},${weights},${weights}->${data}")
  set(operands "over \"${over}\" %x, %gamma, %beta : <x>, <gamma>, <beta> -> <y>")
  add_instance(reduction ${name} ${dtype} TENSORS ${tensors} SCALARS "%epsilon: f32"
    BODY "%y = ck.reduce \"${layout}\" ${operands} {\n  ${body} : IN\n  }")
  add_instance(reduction ${name}_saved ${dtype} TENSORS ${tensors} ${saved} RESULTS 3
    SCALARS "%epsilon: f32"
    BODY "%y, %mean, %inverse = ck.reduce \"${layout},${statistics},${statistics}\" ${operands}, <mean>, <inverse> {
  ${body}, %average, %reciprocal : IN, f32, f32\n  }")

  set(layout "${data},${data},${statistics},${statistics}")
  set(operands "%dy, %x, %mean, %inverse")
  set(types "<dy>, <x>, <mean>, <inverse>")
  add_instance(reduction ${name}_bwd ${dtype} RESULTS 3
    TENSORS dy ${data} IN x ${data} IN ${saved} gamma ${weights} IN
            dx ${data} OUT dgamma ${weights} f32 dbeta ${weights} f32
    BODY "%dx = ck.norm_bwd_data \"${layout},${weights}->${data}\" over \"${over}\" ${operands}, %gamma : ${types}, <gamma> -> <dx>
  %dgamma, %dbeta = ck.norm_bwd_weight \"${layout}->${weights},${weights}\" ${operands} : ${types} -> <dgamma>, <dbeta>")
endfunction()

function(add_windows dtype)
  set(image ndhwc)
  set(columns ndhwzyxc)
  describe_geometry(3 window)
  add_instance(other max_pool ${dtype} TENSORS x ${image} IN y ${image} OUT SCALARS ${scalars}
    BODY "%y = ck.pool max \"${image}->${image}\" %x ${geometry}: <x> -> <y>")
  add_instance(other max_pool_positions ${dtype} RESULTS 2 SCALARS ${scalars}
    TENSORS x ${image} IN y ${image} OUT at ${image} i32
    BODY "%y, %at = ck.pool max \"${image}->${image},${image}\" %x ${geometry}: <x> -> <y>, <at>")
  add_instance(other average_pool ${dtype} TENSORS x ${image} IN y ${image} OUT SCALARS ${scalars}
    BODY "%y = ck.pool average \"${image}->${image}\" %x ${geometry}: <x> -> <y>")
  add_instance(other im2col ${dtype} TENSORS x ${image} IN y ${columns} OUT SCALARS ${scalars}
    BODY "%y = ck.im2col \"${image}->${columns}\" %x ${geometry}: <x> -> <y>")

  describe_geometry(3 window sizes)
  add_instance(other max_pool_bwd ${dtype} SCALARS ${scalars}
    TENSORS y ${image} IN at ${image} i32 x ${image} OUT
    BODY "%x = ck.pool_bwd max \"${image},${image}->${image}\" %y, %at ${geometry}: <y>, <at> -> <x>")
  add_instance(other average_pool_bwd ${dtype} TENSORS y ${image} IN x ${image} OUT SCALARS ${scalars}
    BODY "%x = ck.pool_bwd average \"${image}->${image}\" %y ${geometry}: <y> -> <x>")
  add_instance(other col2im ${dtype} TENSORS y ${columns} IN x ${image} OUT SCALARS ${scalars}
    BODY "%x = ck.col2im \"${columns}->${image}\" %y ${geometry}: <y> -> <x>")
endfunction()

set(aggregates sum mean max min amax argmax)
set(aggregated f32 f32 IN IN IN i32)
foreach(dtype fp16 bf16 fp32)
  foreach(x mkl klm)
    foreach(kind element IN ZIP_LISTS aggregates aggregated)
      add_instance(reduction reduce_${kind} ${dtype} TENSORS x ${x} IN y m ${element}
        BODY "%y = ck.aggregate ${kind} \"${x}->m\" %x : <x> -> <y>")
    endforeach()
    add_instance(reduction softmax ${dtype} TENSORS x ${x} IN y ${x} OUT
      BODY "%y = ck.softmax \"${x}->${x}\" over \"kl\" %x : <x> -> <y>")
  endforeach()
  add_norm(${dtype} layernorm mk k m k)
  add_norm(${dtype} groupnorm npgc gc ng pc)
  add_norm(${dtype} batchnorm pc c c p)
  add_windows(${dtype})
endforeach()

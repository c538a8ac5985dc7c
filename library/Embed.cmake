# Turns the instances' descriptions into programs, and embeds their code objects.

# The type of `a` and `b`, of their sum and of the result.
set(types_int8 i8 i32 i8)
set(types_fp8 FP8 f32 FP8)
set(types_bf8 BF8 f32 FP8)
set(types_fp16 f16 f32 f16)
set(types_bf16 bf16 f32 bf16)
set(types_fp32 f32 f32 f32)
set(types_tf32 f32 f32 f32)
set(types_fp64 f64 f64 f64)

# Sets `result` to the type of a tensor with an axis for each letter, and
# `result`_layout to open strides that end in `last`. Extents are open, but for
# the pairs of a letter and a number that follow.
function(describe_tensor result term element last)
  string(REGEX REPLACE "." "<\\0>" shape ${term})
  while(ARGN)
    list(POP_FRONT ARGN letter extent)
    string(REPLACE "<${letter}>" ${extent}x shape ${shape})
  endwhile()
  string(REGEX REPLACE "<.>" "?x" shape ${shape})
  string(REGEX REPLACE "." "?, " strides ${term})
  string(REGEX REPLACE "\\?, $" ${last} strides "${strides}")
  set(${result} "tensor<${shape}${element}>" PARENT_SCOPE)
  set(${result}_layout "{ck.layout = strided<[${strides}]>}" PARENT_SCOPE)
endfunction()

# add_instance(<family> <operation> <dtype> TENSORS (<name> <term> <element>)...
#              [SCALARS <declaration>...] [TILE <m>x<n>x<k>] [RESULTS <count>]
#              [EXTENTS (<letter> <extent>)...] BODY <text>)
#
# The last tensors, by default one, are the results. IN, SUM and OUT stand for
# the dtype's elements. In the body, <name> is a tensor's type, <SUM> the last
# one's with the sum's elements, <f32> with f32, and CLAUSES what a product adds
# to its own. An instance with a TILE takes only operands whose last axis is
# contiguous.
function(add_instance family operation dtype)
  cmake_parse_arguments(PARSE_ARGV 3 ARG "" "TILE;BODY;RESULTS" "TENSORS;SCALARS;EXTENTS")
  if(NOT dtype IN_LIST dtypes)
    return()
  endif()
  set(clauses "")
  set(last ?)
  if(dtype STREQUAL tf32)
    set(clauses "compute(tf32)")
  endif()
  if(ARG_TILE)
    string(REPLACE x ", " tile ${ARG_TILE})
    string(APPEND clauses " {schedule = #ck.schedule<tile = [${tile}]>}")
    set(last 1)
  endif()
  string(REPLACE CLAUSES "${clauses}" body "${ARG_BODY}")

  foreach(list arguments terms results types signature)
    set(${list} "")
  endforeach()
  if(NOT ARG_RESULTS)
    set(ARG_RESULTS 1)
  endif()
  math(EXPR result_words "3 * ${ARG_RESULTS}")
  while(ARG_TENSORS)
    list(POP_FRONT ARG_TENSORS name term element)
    list(LENGTH ARG_TENSORS words)
    if(words LESS result_words)
      describe_tensor(type ${term} ${element} ? ${ARG_EXTENTS})
      list(APPEND results %${name})
      list(APPEND types ${type})
      list(APPEND signature "${type} ${type_layout}")
    else()
      describe_tensor(type ${term} ${element} ${last} ${ARG_EXTENTS})
      list(APPEND arguments "%${name}: ${type} ${type_layout}")
    endif()
    string(REPLACE "<${name}>" "${type}" body "${body}")
    list(APPEND terms ${term})
  endwhile()
  foreach(element SUM f32)
    describe_tensor(wide ${term} ${element} ?)
    string(REPLACE "<${element}>" "${wide}" body "${body}")
  endforeach()
  string(JOIN ",\n    " arguments ${arguments} ${ARG_SCALARS})
  foreach(list results types signature)
    list(JOIN ${list} ", " ${list})
  endforeach()
  set(text "func.func @${operation}(${arguments})\n    -> (${signature}) {\n")
  string(APPEND text "  ${body}\n  return ${results} : ${types}\n}\n")
  set(placeholders IN SUM OUT)
  foreach(placeholder element IN ZIP_LISTS placeholders types_${dtype})
    string(REPLACE ${placeholder} ${element} text "${text}")
  endforeach()

  string(JOIN "," terms ${terms})
  string(JOIN " " title ${terms} ${ARG_TILE} ${ARG_EXTENTS})
  string(MAKE_C_IDENTIFIER "${operation} ${dtype} ${title}" stem)
  foreach(target IN LISTS targets)
    if(target MATCHES "^gfx(950|12)")
      set(float8 f8E4M3FN f8E5M2)
    elseif(target MATCHES "^gfx(90a|94)" OR NOT dtype MATCHES "fp8|bf8")
      set(float8 f8E4M3FNUZ f8E5M2FNUZ)
    else()
      continue()
    endif()
    list(POP_FRONT float8 fp8 bf8)
    string(REPLACE FP8 ${fp8} own "${text}")
    string(REPLACE BF8 ${bf8} own "${own}")
    set(source "${PROJECT_BINARY_DIR}/instances/${stem}.${fp8}.mlir")
    file(CONFIGURE OUTPUT "${source}" CONTENT "${own}" @ONLY)
    _ck_mlir_compile(object "${source}" ${target} "${PROJECT_BINARY_DIR}/instances/${stem}")
    add_custom_command(OUTPUT "${object}.zst" COMMAND ck_mlir::ck-bundle --compress "${object}"
      DEPENDS "${object}" ck_mlir::ck-bundle VERBATIM)
    set_property(DIRECTORY APPEND PROPERTY ${family}_objects "${object}.zst")
    set_property(DIRECTORY APPEND PROPERTY ${family}_fields
      "\"${operation} ${dtype}\", \"${title}\", \"${terms}\", \"${target}\"")
  endforeach()
endfunction()

# Writes the family's list for src/Code.h, and sets `result` to its source file.
function(write_codes result family)
  get_property(objects DIRECTORY PROPERTY ${family}_objects)
  get_property(descriptions DIRECTORY PROPERTY ${family}_fields)
  set(data "")
  set(rows "")
  set(number 0)
  foreach(object fields IN ZIP_LISTS objects descriptions)
    math(EXPR number "${number} + 1")
    set(symbol ck_mlir_${family}_${number})
    string(APPEND data "asm(R\"(.pushsection .rodata\n${symbol}: .incbin \"${object}\"\n"
      "${symbol}_end:\n.popsection)\");\n"
      "extern \"C\" [[gnu::visibility(\"hidden\")]] const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND rows "  {${fields}, ${symbol}, ${symbol}_end},\n")
  endforeach()
  set(source "${PROJECT_BINARY_DIR}/${family}-codes.cpp")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
#include "Code.h"

@data@
const ck_mlir::detail::Code ck_mlir::detail::@family@Codes[] = {
@rows@  {}};
]])
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${objects}")
  set(${result} "${source}" PARENT_SCOPE)
endfunction()

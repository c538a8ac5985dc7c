# ck_link_private_llvm(<target> [HOST])
#
# Links a copy of what the target uses of LLVM and MLIR into it. HOST adds the
# back end for this machine to those for GPUs.

find_package(Threads REQUIRED)

function(ck_link_private_llvm target)
  cmake_parse_arguments(ARG HOST "" "" ${ARGN})

  # lld starts every back end that LLVM has, which would double our size.
  set(unused ${LLVM_TARGETS_TO_BUILD})
  list(REMOVE_ITEM unused AMDGPU NVPTX)
  if(ARG_HOST)
    list(REMOVE_ITEM unused ${LLVM_NATIVE_ARCH})
  endif()
  # It also refers to Polly, for link-time optimization, which we never ask for.
  set(stubs "void _Z18getPollyPluginInfov(void) { __builtin_trap(); }\n")
  foreach(name ${unused})
    foreach(part AsmParser AsmPrinter Target TargetInfo TargetMC)
      string(APPEND stubs "void LLVMInitialize${name}${part}(void) {}\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${target}-stubs.c CONTENT "${stubs}")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}-stubs.c)

  # The archives alone: their targets would bring in the shared LLVM.
  set(archives "")
  foreach(library ${MLIR_EXPORTED_TARGETS} ${LLVM_AVAILABLE_LIBS})
    if(TARGET ${library})
      get_target_property(type ${library} TYPE)
      if(type STREQUAL STATIC_LIBRARY AND library MATCHES "^(LLVM|MLIR)")
        get_target_property(path ${library} LOCATION)
        list(APPEND archives ${path})
      endif()
    endif()
  endforeach()
  target_link_libraries(${target} PRIVATE
    -Wl,--start-group ${archives} -Wl,--end-group
    Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:--gc-sections LINKER:--as-needed)
endfunction()

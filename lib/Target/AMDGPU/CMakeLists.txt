# An installed ROCm's math library, or else the distribution's.
find_file(CK_OCML_BITCODE ocml.bc REQUIRED
  HINTS ENV ROCM_PATH /opt/rocm
  PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} ${LLVM_LIBRARY_DIR}/clang/22
  PATH_SUFFIXES amdgcn/bitcode)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${CK_OCML_BITCODE})
ck_embed_bytes(${CK_OCML_BITCODE} ocml.inc)

# The archives alone: their targets would bring in the shared LLVM.
ck_add_mlir_library(CKAMDGPU
  AMDGPU.cpp
  Linker.cpp
  MachineMiscompiles.cpp
  Miscompiles.cpp
  MissedWaitStates.cpp
  SlowCode.cpp
  Toolchain.cpp
  LINK CKLLVMBackend $<TARGET_FILE:lldELF> $<TARGET_FILE:lldCommon>
       ZLIB::ZLIB zstd::libzstd_shared)
target_include_directories(CKAMDGPU PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Linker.cpp says why lld must not call these.
set(reset_options _ZN4llvm2cl25ResetAllOptionOccurrencesEv)
set(create_output _ZN4llvm16FileOutputBuffer6createENS_9StringRefEmj)
set_source_files_properties(Linker.cpp PROPERTIES COMPILE_DEFINITIONS
  "CK_RESET_OPTIONS=\"${reset_options}\";CK_CREATE_OUTPUT=\"${create_output}\"")
target_link_options(CKAMDGPU INTERFACE
  LINKER:--wrap=${reset_options} LINKER:--wrap=${create_output})

# The scalar math functions of libclc, a thirtieth of the whole.
find_file(CK_LIBCLC_BITCODE nvptx64--.bc REQUIRED
  PATHS /usr/lib/clc /usr/share/clc /usr/lib64/clc ${LLVM_INSTALL_PREFIX}/share/clc)
find_program(CK_LLVM_OPT opt REQUIRED HINTS ${LLVM_TOOLS_BINARY_DIR})
execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${CK_LLVM_OPT}
  -passes=internalize,globaldce
  "-internalize-public-api-list=_Z?[a-z]*[a-z0-2][fd],_Z4pown[fd]i"
  ${CK_LIBCLC_BITCODE} -o ${CMAKE_CURRENT_BINARY_DIR}/libclc.bc)
ck_embed_bytes(${CMAKE_CURRENT_BINARY_DIR}/libclc.bc libclc.inc)

ck_add_mlir_library(CKNVPTX
  NVPTX.cpp
  Respellings.cpp
  SlowCode.cpp
  Workarounds.cpp
  LINK CKLLVMBackend)
target_include_directories(CKNVPTX PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

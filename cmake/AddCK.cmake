# Settings that every target of the project shares.

find_program(CK_CCACHE ccache)
if(CK_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let a second checkout reuse the objects of the first.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
    CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${CK_CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wno-unused-parameter
  $<$<BOOL:${CK_ENABLE_WERROR}>:-Werror>
  $<$<BOOL:${CK_ENABLE_ASSERTIONS}>:-UNDEBUG>)
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include)

# LLVM's and MLIR's headers without their libraries: each final target chooses
# between the shared and the static ones.
add_library(CKLLVMHeaders INTERFACE)
target_include_directories(CKLLVMHeaders SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

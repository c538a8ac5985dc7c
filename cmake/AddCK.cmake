# Settings that every target of the project shares.

find_program(CK_CCACHE ccache)
if(CK_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let a second checkout reuse the objects of the first.
  # Without the last two settings, each compilation would also be preprocessed,
  # and hash the precompiled header again.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
    CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    CCACHE_DEPEND=1
    CCACHE_INODECACHE=1
    ${CK_CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wno-unused-parameter
  $<$<BOOL:${CK_ENABLE_WERROR}>:-Werror>
  $<$<BOOL:${CK_ENABLE_ASSERTIONS}>:-UNDEBUG>)
if(CK_SANITIZERS)
  # The shared runtime serves libraries too, in a process such as Python's.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-x86_64.so
    OUTPUT_VARIABLE runtime)
  cmake_path(GET runtime PARENT_PATH runtime)
  add_compile_options(-fsanitize=${CK_SANITIZERS} -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${CK_SANITIZERS} -shared-libsan LINKER:-rpath,${runtime})
endif()
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include)

# LLVM's and MLIR's headers without their libraries: each final target chooses
# between the shared and the static ones.
add_library(CKLLVMHeaders INTERFACE)
target_include_directories(CKLLVMHeaders SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

# ck_tablegen(<file.td> [<output> <generator>]... [OPTIONS <option>...])
#
# Runs mlir-tblgen once per output. Libraries wait for all generated headers.
include(TableGen)
add_custom_target(CKIncGen)
function(ck_tablegen source)
  cmake_parse_arguments(ARG "" "" "OPTIONS" ${ARGN})
  set(LLVM_TARGET_DEFINITIONS ${source})
  while(ARG_UNPARSED_ARGUMENTS)
    list(POP_FRONT ARG_UNPARSED_ARGUMENTS output generator)
    tablegen(MLIR ${output} -${generator} ${ARG_OPTIONS}
      EXTRA_INCLUDES ${MLIR_INCLUDE_DIRS})
  endwhile()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/include
    ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_custom_target(${name} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(CKIncGen ${name})
endfunction()

# ck_add_mlir_library(<name> <source>... [LINK <library>...])
#
# A static library of compiler code. It leaves MLIR itself to the final target.
function(ck_add_mlir_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC CKLLVMHeaders ${ARG_LINK})
  target_compile_options(${name} PRIVATE -fno-exceptions
    $<$<CXX_COMPILER_ID:Clang>:-Xclang -fno-pch-timestamp>)
  add_dependencies(${name} CKIncGen)
  if(NOT name MATCHES "^CKPrecompiled")
    target_precompile_headers(${name} REUSE_FROM CKPrecompiled)
  endif()
endfunction()

# Parsing is most of a file's time. Our own headers here are those that nearly
# all files include, since a change to one rebuilds everything.
set(precompiled
  <CK/Dialect/CK/IR/Attention.h>
  <CK/Dialect/CK/IR/Reductions.h>
  <CK/Dialect/Kernel/IR/Kernel.h>
  <CK/Dialect/Plan/IR/Plan.h>
  <CK/Dialect/Plan/Utils/Int.h>
  <mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h>
  <mlir/Dialect/Affine/IR/AffineOps.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/LLVMIR/NVVMDialect.h>
  <mlir/Dialect/LLVMIR/ROCDLDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/Matchers.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>
  <llvm/ADT/TypeSwitch.h>
  <llvm/IR/IRBuilder.h>
  <llvm/IR/PatternMatch.h>
  <llvm/Support/FormatVariadic.h>
  <llvm/Support/JSON.h>)

file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
ck_add_mlir_library(CKPrecompiled ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_precompile_headers(CKPrecompiled PRIVATE ${precompiled})

# clang-tidy walks all of a precompiled header, so it gets a smaller one.
list(FILTER precompiled EXCLUDE REGEX "<CK/|<llvm/|LLVMIR|AMDGPU|Affine|ControlFlow|Linalg")
ck_add_mlir_library(CKPrecompiledForTidy ${PROJECT_BINARY_DIR}/Precompiled.cpp)
set_target_properties(CKPrecompiledForTidy PROPERTIES EXCLUDE_FROM_ALL ON)
target_precompile_headers(CKPrecompiledForTidy PRIVATE ${precompiled})

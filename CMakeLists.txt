cmake_minimum_required(VERSION 3.25)
project(ck_mlir VERSION 0.1.0 LANGUAGES C CXX)

option(CK_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CK_BUILD_PYTHON "Build the Python package" OFF)
option(CK_ENABLE_ASSERTIONS "Keep assertions in optimized builds" OFF)
option(CK_ENABLE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(MLIR 22.1 REQUIRED CONFIG PATHS /usr/lib/llvm-22)
find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

list(APPEND CMAKE_MODULE_PATH
  ${PROJECT_SOURCE_DIR}/cmake ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(AddCK)

add_subdirectory(include/CK)
add_subdirectory(lib)
add_subdirectory(tools)
if(CK_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(CK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
  add_subdirectory(bench)
endif()

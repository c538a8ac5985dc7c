# The ready-made library. It builds with the project, or by itself on an
# installed package, into whose prefix it then goes. See docs/library.md.
cmake_minimum_required(VERSION 3.25)
project(ck_mlir_library LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(ck_mlir REQUIRED COMPONENTS bundle)
  if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
    cmake_path(SET prefix NORMALIZE "${ck_mlir_DIR}/../../..")
    set_property(CACHE CMAKE_INSTALL_PREFIX PROPERTY VALUE "${prefix}")
  endif()
  set(CK_BUILD_LIBRARY ON)
else()
  add_library(ck_mlir::runtime ALIAS ckruntime)
  foreach(tool ck-bundle ck-opt ck-translate)
    add_executable(ck_mlir::${tool} ALIAS ${tool})
  endforeach()
  include(../cmake/package/bundle.cmake)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

_ck_mlir_select(dtypes DTYPES "${DTYPES}" "int8;fp8;bf8;fp16;bf16;fp32;fp64;tf32")
_ck_mlir_select_targets(targets "${GPU_TARGETS}")
if(NOT CK_BUILD_LIBRARY)
  # The C++ sources keep their rules, for the linters.
  set(targets "")
endif()

# Adds a component of find_package, whose file first imports the one it needs.
function(add_component name header needed)
  set(package lib/cmake/ck_mlir)
  add_library(ck_mlir_${name} STATIC ${ARGN})
  add_library(ck_mlir::${name} ALIAS ck_mlir_${name})
  set_target_properties(ck_mlir_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(ck_mlir_${name} PRIVATE cxx_std_20 INTERFACE cxx_std_17)
  target_include_directories(ck_mlir_${name} PRIVATE src
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(ck_mlir_${name} PUBLIC ck_mlir::${needed})

  install(TARGETS ck_mlir_${name} EXPORT ${name} COMPONENT ${name}
    DESTINATION lib INCLUDES DESTINATION include)
  install(FILES include/ck_mlir/${header} DESTINATION include/ck_mlir COMPONENT ${name})
  install(EXPORT ${name} NAMESPACE ck_mlir:: DESTINATION ${package}/library COMPONENT ${name})
  file(CONFIGURE OUTPUT components/${name}.cmake @ONLY CONTENT [[
include("${CMAKE_CURRENT_LIST_DIR}/@needed@.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/../library/@name@.cmake")
]])
  install(FILES ${PROJECT_BINARY_DIR}/components/${name}.cmake
    DESTINATION ${package}/components COMPONENT ${name})
endfunction()

add_component(utility Utility.h runtime src/Device.cpp src/Instance.cpp)
# Named by its file, so that clients need no development package of zstd.
target_link_libraries(ck_mlir_utility PRIVATE ${CMAKE_DL_LIBS} -l:libzstd.so.1)
# Only for the names of the simulator's options.
target_include_directories(ck_mlir_utility PRIVATE ../include)

include(Embed.cmake)
include(Instances.cmake)
include(Layers.cmake)
include(Reductions.cmake)
foreach(source Contraction Conv Gemm Other Reduction)
  string(TOLOWER ${source} family)
  write_codes(codes ${family})
  add_component(device_${family}_operations ${source}.h utility src/${source}.cpp ${codes})
endforeach()

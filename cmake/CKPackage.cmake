# The installed package. See docs/embedding.md for what it promises.

include(CMakePackageConfigHelpers)
set(CK_PACKAGE_DIR lib/cmake/ck_mlir)

# ck_add_component(<name> [TARGETS (<target> <exported name>)...]
#                  [HEADERS <path below include/>...] [SETUP <script>])
#
# Adds a component to both find_package and `cmake --install`. Each has files of
# its own, so that any subset can be installed. A SETUP script runs after the
# targets are imported, to find what they need; clients must then ask for the
# component by name.
function(ck_add_component name)
  cmake_parse_arguments(ARG "" SETUP "TARGETS;HEADERS" ${ARGN})
  while(ARG_TARGETS)
    list(POP_FRONT ARG_TARGETS target exported)
    set_target_properties(${target} PROPERTIES
      EXPORT_NAME ${exported} INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${target} EXPORT ${name} COMPONENT ${name}
      RUNTIME DESTINATION bin COMPONENT ${name}
      LIBRARY DESTINATION lib COMPONENT ${name}
      ARCHIVE DESTINATION lib COMPONENT ${name}
      INCLUDES DESTINATION include)
  endwhile()
  install(EXPORT ${name} NAMESPACE ck_mlir:: FILE ${name}.cmake
    DESTINATION ${CK_PACKAGE_DIR}/components COMPONENT ${name})

  foreach(header ${ARG_HEADERS})
    set(root ${PROJECT_SOURCE_DIR})
    if(header MATCHES "\\.inc$")
      set(root ${PROJECT_BINARY_DIR})
    endif()
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${root}/include/${header}
      DESTINATION include/${folder} COMPONENT ${name})
  endforeach()

  if(ARG_SETUP)
    configure_file(${ARG_SETUP} package/setup/${name}.cmake @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/package/setup/${name}.cmake
      DESTINATION ${CK_PACKAGE_DIR}/setup COMPONENT ${name})
  endif()
  install(FILES ${PROJECT_SOURCE_DIR}/cmake/package/ck_mlir-config.cmake
    ${PROJECT_BINARY_DIR}/package/ck_mlir-config-version.cmake
    DESTINATION ${CK_PACKAGE_DIR} COMPONENT ${name})
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE
    DESTINATION share/doc/ck_mlir COMPONENT ${name})
endfunction()

# A program written against one release works with every later one.
write_basic_package_version_file(package/ck_mlir-config-version.cmake
  COMPATIBILITY AnyNewerVersion)

ck_add_component(runtime TARGETS ckruntime runtime HEADERS CK-c/Runtime.h)
ck_add_component(simulator TARGETS ckhipsim simulator HEADERS CK-c/Simulator.h)
ck_add_component(compiler TARGETS ckcompiler compiler HEADERS CK-c/Compiler.h)
ck_add_component(tools TARGETS
  ck-iree ck-iree ck-lsp-server ck-lsp-server ck-opt ck-opt ck-run ck-run
  ck-profiler ck-profiler ck-translate ck-translate ckplugin plugin)
ck_add_component(bundle TARGETS ck-bundle ck-bundle
  SETUP ${PROJECT_SOURCE_DIR}/cmake/package/bundle.cmake)

# Two archives stand for the many of the build, whose names are internal.
set(parts CKDialectCAPI CKTransformOps)
set(objects "")
while(parts)
  list(POP_FRONT parts part)
  if(part MATCHES "^CK" AND NOT part MATCHES "^CK(Dialect|TileDialect|LLVMHeaders)$")
    list(APPEND objects $<TARGET_OBJECTS:${part}>)
    get_target_property(linked ${part} LINK_LIBRARIES)
    list(APPEND parts ${linked})
  endif()
endwhile()
list(REMOVE_DUPLICATES objects)
add_library(ckdialect STATIC $<TARGET_OBJECTS:CKDialect> $<TARGET_OBJECTS:CKTileDialect>)
add_library(ckpasses STATIC ${objects})
set_target_properties(ckdialect ckpasses PROPERTIES LINKER_LANGUAGE CXX)
target_compile_features(ckdialect INTERFACE cxx_std_20)
target_link_libraries(ckpasses INTERFACE ckdialect)
get_target_property(options CKAMDGPU INTERFACE_LINK_OPTIONS)
target_link_options(ckpasses INTERFACE ${options})

ck_add_component(mlir
  TARGETS ckdialect dialect ckpasses passes
  HEADERS
    CK-c/Dialect.h
    CK/Compiler.h
    CK/Conversion/Embedding.h
    CK/Conversion/Embedding.h.inc
    CK/Dialect/CK/IR/CK.h
    CK/Dialect/CK/IR/CKAttrs.h.inc
    CK/Dialect/CK/IR/CKAttrs.td
    CK/Dialect/CK/IR/CKBase.td
    CK/Dialect/CK/IR/CKEnums.h.inc
    CK/Dialect/CK/IR/CKInterfaces.h.inc
    CK/Dialect/CK/IR/CKInterfaces.td
    CK/Dialect/CK/IR/CKOps.h.inc
    CK/Dialect/CK/IR/CKOps.td
    CK/Dialect/CK/IR/CKOpsDialect.h.inc
    CK/Dialect/CK/IR/Notation.h
    CK/Dialect/CK/IR/Attention.h
    CK/Dialect/CK/IR/Attention.h.inc
    CK/Dialect/CK/IR/Attention.td
    CK/Dialect/CK/IR/Indexing.h
    CK/Dialect/CK/IR/Indexing.h.inc
    CK/Dialect/CK/IR/Indexing.td
    CK/Dialect/CK/IR/Layers.h
    CK/Dialect/CK/IR/Layers.h.inc
    CK/Dialect/CK/IR/Layers.td
    CK/Dialect/CK/IR/Reductions.h
    CK/Dialect/CK/IR/Reductions.h.inc
    CK/Dialect/CK/IR/Reductions.td
    CK/Dialect/CK/IR/Shapes.h
    CK/Dialect/CK/TransformOps/CKTransformOps.h
    CK/Dialect/CK/Transforms/Passes.h
    CK/Dialect/CK/Transforms/Passes.h.inc
    CK/Dialect/Tile/IR/Tile.h
    CK/Dialect/Tile/IR/TileBase.td
    CK/Dialect/Tile/IR/TileInterfaces.h.inc
    CK/Dialect/Tile/IR/TileInterfaces.td
    CK/Dialect/Tile/IR/TileOps.h.inc
    CK/Dialect/Tile/IR/TileOps.td
    CK/Dialect/Tile/IR/TileOpsDialect.h.inc
  SETUP ${PROJECT_SOURCE_DIR}/cmake/package/mlir.cmake.in)

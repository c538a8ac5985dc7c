find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ck_mlir
  native/Arguments.cpp
  native/Bindings.cpp
  native/Staging.cpp
  native/Summary.cpp
  native/Tensors.cpp
  native/Threads.cpp)
target_link_libraries(_native PRIVATE CKRuntimeCore)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)

# In the build tree the package is made of links, so edits count at once.
set(package ${CMAKE_CURRENT_BINARY_DIR}/ck_mlir)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB stale ${package}/*.py)
file(REMOVE ${stale} ${package}/bin)
file(GLOB sources CONFIGURE_DEPENDS ck_mlir/*.py)
file(GLOB folders CONFIGURE_DEPENDS ck_mlir/*/__init__.py)
list(TRANSFORM folders REPLACE "/__init__.py$" "")
list(APPEND sources ${folders})
foreach(source ${sources} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

# The metadata of an installed package, where torch.compile finds its back end.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/ck_mlir.dist-info)
file(WRITE ${metadata}/METADATA "Name: ck-mlir\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt
  "[torch_dynamo_backends]\nck = ck_mlir._aten.backend:backend\n")

# All tools as one program with its own LLVM: a fraction of the shared libraries.
set(tools ck-iree ck-lsp-server ck-opt ck-profiler ck-run ck-translate)
add_executable(ck-tools EXCLUDE_FROM_ALL native/ck-tools.cpp)
set(table "")
foreach(tool ${tools})
  string(MAKE_C_IDENTIFIER ${tool} main)
  string(APPEND table "CK_TOOL(\"${tool}\", ${main})\n")
  get_target_property(libraries ${tool} LINK_LIBRARIES)
  list(REMOVE_ITEM libraries MLIR LLVM)
  add_library(${main} OBJECT EXCLUDE_FROM_ALL
    ${PROJECT_SOURCE_DIR}/tools/${tool}/${tool}.cpp)
  target_compile_definitions(${main} PRIVATE main=${main})
  target_link_libraries(${main} PUBLIC ${libraries})
  target_link_libraries(ck-tools PRIVATE ${main})
endforeach()
file(CONFIGURE OUTPUT Tools.def CONTENT "${table}")
target_include_directories(ck-tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
ck_link_private_llvm(ck-tools HOST)
target_link_libraries(ck-tools PRIVATE CKManylinux)
set_target_properties(ck-tools PROPERTIES
  INSTALL_RPATH $ORIGIN/../lib BUILD_WITH_INSTALL_RPATH ON)
# The cache of kernels tells builds apart by their ids.
foreach(tool ck-tools ck-opt ck-translate)
  target_link_options(${tool} PRIVATE LINKER:--build-id=sha1)
endforeach()

if(NOT SKBUILD)
  return()
endif()

# A wheel may leave out the simulator, or the compiler, by its components.
install(TARGETS _native DESTINATION ck_mlir COMPONENT runtime)
set(CK_PREBUILT_DIR ${PROJECT_BINARY_DIR} CACHE PATH
  "The build that the wheel's simulator and tools come from")
function(ck_install_prebuilt path component)
  cmake_path(GET path PARENT_PATH folder)
  install(PROGRAMS ${CK_PREBUILT_DIR}/${path}
    DESTINATION ck_mlir/${folder} COMPONENT ${component})
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND \"${CMAKE_STRIP}\" \"\${CMAKE_INSTALL_PREFIX}/ck_mlir/${path}\")"
    COMPONENT ${component})
endfunction()
ck_install_prebuilt(lib/libckhipsim.so simulator)
ck_install_prebuilt(bin/ck-tools compiler)
include(Licenses.cmake)

# The tools bring all that they load but the C and C++ runtimes.
# A wheel holds no links, so each file gets the name that it is loaded by.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES
    EXECUTABLES ${CMAKE_INSTALL_PREFIX}/ck_mlir/bin/ck-tools
    PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so"
    RESOLVED_DEPENDENCIES_VAR libraries
    CONFLICTING_DEPENDENCIES_PREFIX ambiguous)
  foreach(name ${ambiguous_FILENAMES})
    list(GET ambiguous_${name} 0 library)
    list(APPEND libraries ${library})
  endforeach()
  foreach(library ${libraries})
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} library)
    file(INSTALL ${library} TYPE PROGRAM RENAME ${name}
      DESTINATION ${CMAKE_INSTALL_PREFIX}/ck_mlir/lib)
  endforeach()
]] COMPONENT compiler)

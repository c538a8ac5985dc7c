find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ck_mlir
  native/Arguments.cpp
  native/Bindings.cpp
  native/Staging.cpp
  native/Summary.cpp
  native/Tensors.cpp)
target_link_libraries(_native PRIVATE CKRuntimeCore)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)

# In the build tree the package is made of links, so edits count at once.
set(package ${CMAKE_CURRENT_BINARY_DIR}/ck_mlir)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS ck_mlir/*.py)
foreach(source ${sources} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

if(NOT SKBUILD)
  return()
endif()

# A wheel may leave out the simulator, or the compiler, by its components.
set(tools ck-opt ck-run ck-translate)
install(TARGETS _native DESTINATION ck_mlir COMPONENT runtime)
install(TARGETS ckhipsim DESTINATION ck_mlir/lib COMPONENT simulator)
install(TARGETS ${tools} DESTINATION ck_mlir/bin COMPONENT compiler)
# Unlike a RUNPATH, an RPATH also serves what our libraries need in turn.
set_target_properties(${tools} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
foreach(tool ${tools})
  target_link_options(${tool} PRIVATE LINKER:--disable-new-dtags)
endforeach()

# The tools bring LLVM, MLIR and all that those need but the C and C++ runtimes.
# A wheel holds no links, so each file gets the name that it is loaded by.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES
    EXECUTABLES $<TARGET_FILE:ck-run>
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

# Compiles .mlir files as part of a build. See docs/library.md.

foreach(_ck_mlir_needed runtime tools)
  if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/../components/${_ck_mlir_needed}.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/../components/${_ck_mlir_needed}.cmake")
  endif()
endforeach()
if(NOT TARGET ck_mlir::runtime OR NOT TARGET ck_mlir::ck-opt)
  set(_ck_mlir_problem "needs the components runtime and tools")
endif()

# Sets `result` to the names in `given`, or with none to `all`.
function(_ck_mlir_select result what given all)
  string(REGEX REPLACE "[, ]" ";" given "${given}")
  list(REMOVE_ITEM given "")
  foreach(name IN LISTS given)
    # A target's features are for the compiler to check.
    string(REGEX REPLACE "^(gfx[0-9a-f]+):.*" "\\1" plain "${name}")
    if(NOT plain IN_LIST all AND NOT plain IN_LIST ARGN)
      string(JOIN " " valid ${all} ${ARGN})
      message(FATAL_ERROR "${what} has '${name}', which is none of: ${valid}")
    endif()
  endforeach()
  if(NOT given)
    set(given ${all})
  endif()
  list(REMOVE_DUPLICATES given)
  set(${result} ${given} PARENT_SCOPE)
endfunction()

# Further arguments are targets that count only when they are named.
function(_ck_mlir_select_targets result given)
  set(all gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1031 gfx1032 gfx1033
    gfx1034 gfx1035 gfx1036 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151
    gfx1152 gfx1153 gfx1200 gfx1201 gfx1250)
  _ck_mlir_select(targets GPU_TARGETS "${given}" "${all}" ${ARGN})
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

# Adds the rule that makes a code object, and sets `result` to its path.
function(_ck_mlir_compile result source target stem)
  string(REPLACE "+" "on" suffix "${target}")
  string(MAKE_C_IDENTIFIER "${suffix}" suffix)
  set(format hsaco)
  if(target MATCHES "^sm_")
    set(format ptx)
  endif()
  set(object "${stem}.${suffix}.${format}")
  cmake_path(GET object FILENAME shown)
  add_custom_command(OUTPUT "${object}"
    COMMAND ck_mlir::ck-opt "--ck-pipeline=target=${target}" --emit-bytecode
      "${source}" -o "${object}.mlirbc"
    COMMAND ck_mlir::ck-translate --mlir-to-${format} "${object}.mlirbc" -o "${object}"
    COMMAND "${CMAKE_COMMAND}" -E rm "${object}.mlirbc"
    DEPENDS "${source}" ck_mlir::ck-opt ck_mlir::ck-translate
    COMMENT "Compiling ${shown}" VERBATIM)
  set(${result} "${object}" PARENT_SCOPE)
endfunction()

# ck_mlir_add_library(<name> SOURCES <file.mlir>... [GPU_TARGETS <chip>...])
#
# A static library with the programs' code, and their functions in <name>.h.
function(ck_mlir_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;GPU_TARGETS")
  if(ARG_UNPARSED_ARGUMENTS OR NOT ARG_SOURCES OR NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "Expected ck_mlir_add_library(<name that C allows> "
      "SOURCES <file.mlir>... [GPU_TARGETS <chip>...])")
  endif()
  if(NOT ARG_GPU_TARGETS)
    set(ARG_GPU_TARGETS "${GPU_TARGETS}")
  endif()
  _ck_mlir_select_targets(targets "${ARG_GPU_TARGETS}" sm_80 sm_86 sm_90a)

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.generated")
  file(MAKE_DIRECTORY "${folder}")
  set(objects "")
  foreach(source IN LISTS ARG_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM stem)
    list(LENGTH objects number)
    foreach(target IN LISTS targets)
      _ck_mlir_compile(object "${source}" "${target}" "${folder}/${number}-${stem}")
      list(APPEND objects "${object}")
    endforeach()
  endforeach()

  # The text is both C and C++.
  set(code "${folder}/${name}.cpp")
  if(CMAKE_C_COMPILER_LOADED)
    set(code "${folder}/${name}.c")
  endif()
  add_custom_command(OUTPUT "${folder}/${name}.h" "${code}"
    COMMAND ck_mlir::ck-bundle ${name} "${folder}/${name}.h" "${code}" ${objects}
    DEPENDS ${objects} ck_mlir::ck-bundle VERBATIM)
  add_library(${name} STATIC "${code}" "${folder}/${name}.h")
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${name} PUBLIC ck_mlir::runtime)
endfunction()

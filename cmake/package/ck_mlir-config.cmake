# find_package(ck_mlir [COMPONENTS <name>...]) imports targets ck_mlir::<name>.
# Without components, it imports those installed that need no other package.

function(_ck_mlir_find_installed result)
  file(GLOB files "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/components/*.cmake")
  list(TRANSFORM files REPLACE "^.*/([^/]*)\\.cmake$" "\\1")
  # The others belong to one build type each.
  list(FILTER files EXCLUDE REGEX "-")
  set(${result} ${files} PARENT_SCOPE)
endfunction()
_ck_mlir_find_installed(ck_mlir_COMPONENTS)

set(_ck_mlir_wanted ${ck_mlir_FIND_COMPONENTS})
if(NOT _ck_mlir_wanted)
  foreach(_ck_mlir_name IN LISTS ck_mlir_COMPONENTS)
    if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/setup/${_ck_mlir_name}.cmake")
      list(APPEND _ck_mlir_wanted ${_ck_mlir_name})
    endif()
  endforeach()
endif()

foreach(_ck_mlir_name IN LISTS _ck_mlir_wanted)
  # A setup script that fails gives its reason here.
  set(_ck_mlir_problem "")
  if(_ck_mlir_name IN_LIST ck_mlir_COMPONENTS)
    include("${CMAKE_CURRENT_LIST_DIR}/components/${_ck_mlir_name}.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/setup/${_ck_mlir_name}.cmake" OPTIONAL)
  else()
    string(JOIN ", " _ck_mlir_problem ${ck_mlir_COMPONENTS})
    string(PREPEND _ck_mlir_problem "is not among those installed: ")
  endif()
  set(ck_mlir_${_ck_mlir_name}_FOUND TRUE)
  if(_ck_mlir_problem)
    set(ck_mlir_${_ck_mlir_name}_FOUND FALSE)
    if(ck_mlir_FIND_REQUIRED_${_ck_mlir_name})
      set(ck_mlir_FOUND FALSE)
      set(ck_mlir_NOT_FOUND_MESSAGE
        "The component '${_ck_mlir_name}' ${_ck_mlir_problem}")
    endif()
  endif()
endforeach()
unset(_ck_mlir_problem)
unset(_ck_mlir_wanted)

# The runtime uses no LLVM, so that it stays small and can ship alone.
find_package(nlohmann_json 3.9 REQUIRED)

# The C++ classes are internal: the project's own tools link them statically.
add_library(CKRuntimeCore STATIC
  Call.cpp
  CudaDevice.cpp
  Error.cpp
  Evaluate.cpp
  HipDevice.cpp
  HipLibrary.cpp
  Module.cpp
  PlanParser.cpp
  Program.cpp
  Value.cpp)
target_compile_options(CKRuntimeCore PRIVATE -fno-exceptions)
if(CK_SANITIZERS)
  # We declare the drivers' enums as int, and tests compare that with their headers.
  target_compile_options(CKRuntimeCore PRIVATE -fno-sanitize=function)
endif()
target_link_libraries(CKRuntimeCore
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

add_library(ckruntime SHARED CAPI.cpp)
target_compile_options(ckruntime PRIVATE -fno-exceptions)
target_link_libraries(ckruntime PRIVATE CKRuntimeCore)
target_link_options(ckruntime PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ckruntime PROPERTIES SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# ck_add_fuzzer(<name> <harness> SOURCES <file below lib/>... [LINK <library>...])
#
# Only SOURCES are compiled again with the sanitizers and coverage. What else
# the harness needs comes from the libraries as they are.
add_custom_target(fuzzers)
function(ck_add_fuzzer name harness)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  list(TRANSFORM ARG_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/lib/)
  add_library(fuzzed-${name} OBJECT EXCLUDE_FROM_ALL ${ARG_SOURCES})
  set_target_properties(fuzzed-${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(fuzzed-${name} CKIncGen)
  set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr)
  target_compile_options(fuzzed-${name} PUBLIC
    ${sanitize} -fno-sanitize-recover=all -O1 -gline-tables-only -fno-exceptions)
  target_compile_definitions(fuzzed-${name} PUBLIC _GLIBCXX_ASSERTIONS)
  target_include_directories(fuzzed-${name} PUBLIC
    ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/lib/Runner)
  target_link_libraries(fuzzed-${name} PUBLIC CKLLVMHeaders)

  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${harness})
  target_link_libraries(fuzz-${name} PRIVATE fuzzed-${name} ${ARG_LINK} LLVM)
  target_link_options(fuzz-${name} PRIVATE ${sanitize})
  set_target_properties(fuzz-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(fuzzers fuzz-${name})
endfunction()

ck_add_fuzzer(code-object CodeObject.cpp
  SOURCES Runner/Resources.cpp Runtime/Program.cpp
    Simulator/Chip.cpp Simulator/CodeObject.cpp Simulator/LineTables.cpp
    Simulator/Memory.cpp
  LINK CKRuntimeCore)
ck_add_fuzzer(inputs Inputs.cpp
  SOURCES Runner/HostTensor.cpp Runner/Inputs.cpp Runner/Npy.cpp
  LINK CKReference CKRuntimeCore MLIR)
ck_add_fuzzer(layout Layout.cpp
  SOURCES Dialect/CK/IR/Notation.cpp Dialect/CK/IR/ProductOps.cpp
    Dialect/CK/IR/Verification.cpp
  LINK CKDialect MLIR)
ck_add_fuzzer(npy Npy.cpp
  SOURCES Runner/HostTensor.cpp Runner/Npy.cpp Runtime/Value.cpp
  LINK CKRuntimeCore)
ck_add_fuzzer(plan Plan.cpp
  SOURCES Runtime/Call.cpp Runtime/Error.cpp Runtime/Evaluate.cpp
    Runtime/Module.cpp Runtime/PlanParser.cpp Runtime/Value.cpp)
ck_add_fuzzer(profiler Profiler.cpp
  SOURCES Profiler/BlasArguments.cpp Profiler/CkProfilerArguments.cpp
    Profiler/Commands.cpp Profiler/Files.cpp Profiler/Flags.cpp
    Profiler/MIOpenConvolutions.cpp Profiler/MIOpenPooling.cpp
    Profiler/Problem.cpp Profiler/Program.cpp Profiler/Table.cpp
    Support/InputFiles.cpp)
file(GLOB dialects RELATIVE ${PROJECT_SOURCE_DIR}/lib CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/lib/Dialect/CK/IR/*.cpp
  ${PROJECT_SOURCE_DIR}/lib/Dialect/Tile/IR/*.cpp)
ck_add_fuzzer(program Program.cpp
  SOURCES ${dialects} Support/InputFiles.cpp
  LINK CKDialect MLIR)
target_precompile_headers(fuzzed-program PRIVATE <CK/Dialect/CK/IR/Reductions.h>)
ck_add_fuzzer(tuning Tuning.cpp
  SOURCES Compiler/TuningDatabase.cpp Support/InputFiles.cpp
  LINK CKDialect CKTileDialect MLIR)

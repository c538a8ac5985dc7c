ck_add_mlir_library(CKDialectCAPI
  Dialect.cpp
  LINK CKCompiler)

ck_add_mlir_library(CKCompilerCAPI
  Compiler.cpp
  LINK CKCompiler)

add_library(ckcompiler SHARED $<TARGET_OBJECTS:CKCompilerCAPI>)
target_link_libraries(ckcompiler PRIVATE CKCompiler)
ck_link_private_llvm(ckcompiler)
# LLVM registers destructors of thread-local objects, so it must stay loaded.
target_link_options(ckcompiler PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--no-undefined LINKER:-z,nodelete)
set_target_properties(ckcompiler PROPERTIES SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

ck_add_mlir_library(CKCompiler
  Compiler.cpp
  LINK CKAMDGPU CKConversion CKNVPTX CKPlanTransforms CKTileTransforms)

ck_add_mlir_library(CKCompiler
  Compiler.cpp
  Schedules.cpp
  TuningDatabase.cpp
  LINK CKAMDGPU CKConversion CKLinalgToCK CKNVPTX CKPlanTransforms
       CKSupport CKTileTransforms CKToGPU)

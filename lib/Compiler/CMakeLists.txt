ck_add_mlir_library(CKCompiler
  CheckLimits.cpp
  Compiler.cpp
  Schedules.cpp
  TuningDatabase.cpp
  LINK CKAMDGPU CKConversion CKLinalgToCK CKNVPTX CKPlanTransforms
       CKSupport CKTileTransforms CKToGPU)

ck_add_mlir_library(CKCompiler
  CheckLimits.cpp
  Compiler.cpp
  Schedules.cpp
  TuningDatabase.cpp
  LINK CKAMDGPU CKKernelToTile CKKernelTransforms CKKernelsToROCDL
       CKLaneToAMDGPU CKLaneToNVVM CKLaneTransforms CKLinalgToCK CKNVPTX
       CKPlanTransforms CKSupport CKTileToLane CKToGPU CKToKernel
       CKWaveTransforms)

ck_add_mlir_library(CKCompiler
  CheckLimits.cpp
  Compiler.cpp
  Schedules.cpp
  TuningDatabase.cpp
  LINK CKAMDGPU CKKernelToWave CKKernelTransforms CKKernelsToROCDL
       CKLaneToAMDGPU CKLaneToNVVM CKLaneTransforms CKLinalgToCK CKNVPTX
       CKPlanTransforms CKSupport CKTileToWave CKWaveToLane CKToGPU CKToKernel
       CKToLinalg CKWaveTransforms)

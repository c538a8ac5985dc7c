ck_add_mlir_library(CKWaveDialect
  IR/CrossLaneOps.cpp
  IR/KernelIndices.cpp
  IR/Layout.cpp
  IR/MmaOp.cpp
  IR/RegisterOps.cpp
  IR/SharedLayout.cpp
  IR/Shuffles.cpp
  IR/Swizzle.cpp
  IR/TileBuilder.cpp
  IR/Wave.cpp
  IR/WaveAttrs.cpp
  LINK CKKernelDialect CKModuleTarget)

ck_add_mlir_library(CKWaveTransforms
  Transforms/AllocateSharedMemory.cpp
  Transforms/BarrierPipeline.cpp
  Transforms/ChainedLoop.cpp
  Transforms/MbarrierPipeline.cpp
  Transforms/PipelineLoops.cpp
  Transforms/Slices.cpp
  LINK CKLaneDialect)

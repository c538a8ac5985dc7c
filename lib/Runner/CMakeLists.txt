ck_add_mlir_library(CKRunner
  Comparison.cpp
  GpuMachine.cpp
  HostTensor.cpp
  Inputs.cpp
  JsonText.cpp
  Modelled.cpp
  Npy.cpp
  OutputFiles.cpp
  Resources.cpp
  Runner.cpp
  SimulatedMachine.cpp
  Source.cpp
  LINK CKCompiler CKReference CKRuntimeCore)

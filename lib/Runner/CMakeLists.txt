ck_add_mlir_library(CKRunner
  Comparison.cpp
  Execution.cpp
  Explorer.cpp
  GpuMachine.cpp
  HostTensor.cpp
  Inputs.cpp
  Machine.cpp
  Modelled.cpp
  Npy.cpp
  Resources.cpp
  Runner.cpp
  SimulatedMachine.cpp
  Source.cpp
  Tool.cpp
  Trials.cpp
  Tuner.cpp
  LINK CKCompiler CKReference CKRuntimeCore)

add_library(ckhipsim SHARED
  Barriers.cpp
  Chip.cpp
  CodeObject.cpp
  Counters.cpp
  Disassembler.cpp
  Finding.cpp
  KernelStart.cpp
  Launch.cpp
  LdsBanks.cpp
  LineTables.cpp
  MainLoop.cpp
  Memory.cpp
  Options.cpp
  Program.cpp
  Syntax.cpp
  Wave.cpp
  Workgroup.cpp
  Checks/Definedness.cpp
  Checks/DualIssue.cpp
  Checks/GlobalRaces.cpp
  Checks/Hazards.cpp
  Checks/LdsRaces.cpp
  Checks/NamedBarrierRaces.cpp
  Checks/RegisterCount.cpp
  Checks/ScalarHazards.cpp
  Checks/WaitStateRules.cpp
  Checks/WaitStates.cpp
  Checks/Waits.cpp
  HIP/Bundle.cpp
  HIP/Device.cpp
  HIP/Driver.cpp
  HIP/Extensions.cpp
  HIP/FatBinary.cpp
  HIP/Graph.cpp
  HIP/Kernel.cpp
  HIP/Memory.cpp
  HIP/Module.cpp
  HIP/Pool.cpp
  HIP/Stream.cpp
  HIP/Threads.cpp
  Semantics/Addressing.cpp
  Semantics/Atomics.cpp
  Semantics/Barrier.cpp
  Semantics/BlockConvert.cpp
  Semantics/Control.cpp
  Semantics/CrossLane.cpp
  Semantics/DataFormat.cpp
  Semantics/Decoder.cpp
  Semantics/Lds.cpp
  Semantics/Matrix.cpp
  Semantics/MatrixDecode.cpp
  Semantics/MatrixTable.cpp
  Semantics/Numerics.cpp
  Semantics/RelativeMove.cpp
  Semantics/Scalar.cpp
  Semantics/ScalarMemory.cpp
  Semantics/TensorCopy.cpp
  Semantics/Transfer.cpp
  Semantics/Vector.cpp
  Semantics/VectorApproximate.cpp
  Semantics/VectorConvert.cpp
  Semantics/VectorDot.cpp
  Semantics/VectorFloat.cpp
  Semantics/VectorInteger.cpp
  Semantics/VectorMemory.cpp
  Semantics/VectorStep.cpp
  Semantics/VectorTable.cpp
  Semantics/VgprMsbs.cpp
  Timing/ComputeUnit.cpp
  Timing/Costs.cpp
  Timing/MemoryPath.cpp
  Timing/Parameters.cpp
  Timing/Placement.cpp
  Timing/Power.cpp
  Timing/Recorder.cpp
  Timing/Slice.cpp
  Timing/Timing.cpp
  Timing/Trace.cpp
  Timing/Traffic.cpp
)
target_include_directories(ckhipsim PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# An opcode's rounding is exactly what its source says.
target_compile_options(ckhipsim PRIVATE
  -ffp-contract=off -fno-math-errno -fno-exceptions -fno-rtti
  -fno-semantic-interposition -fvisibility-inlines-hidden
  $<$<CXX_COMPILER_ID:Clang>:-Xclang -fno-pch-timestamp>)

target_precompile_headers(ckhipsim PRIVATE
  <atomic> <cmath> <deque> <functional> <map> <memory> <mutex>
  <llvm/ADT/SmallVector.h> <llvm/ADT/StringExtras.h> <llvm/ADT/StringMap.h>
  <llvm/Support/Error.h>)

# A private copy of LLVM lets the library live in a process that has another.
find_package(Threads REQUIRED)
target_link_libraries(ckhipsim PRIVATE
  CKLLVMHeaders LLVMAMDGPUDesc LLVMAMDGPUDisassembler LLVMAMDGPUInfo
  LLVMBinaryFormat LLVMDebugInfoDWARF LLVMMCDisassembler LLVMObject LLVMSupport
  CKManylinux Threads::Threads)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ckhipsim PRIVATE
  LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:--as-needed
  LINKER:-z,nodelete)
set_target_properties(ckhipsim PROPERTIES LINK_DEPENDS ${exports})
# In a wheel, zlib and zstd lie beside it.
set_target_properties(ckhipsim PROPERTIES
  INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

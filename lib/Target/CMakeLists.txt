ck_add_mlir_library(CKLaunchPlan
  LaunchPlan/LaunchPlan.cpp
  LaunchPlan/Values.cpp
  LINK CKPlanDialect CKModuleTarget)

ck_add_mlir_library(CKLLVMBackend
  LLVM/Backend.cpp
  LLVM/LineTables.cpp
  LLVM/Miscompiles.cpp
  LLVM/Optimizer.cpp
  LLVM/Partitions.cpp
  LINK CKLaunchPlan CKSupport)

# Writes the bytes of `file` as the elements of an array.
function(ck_embed_bytes file output)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(CONFIGURE OUTPUT ${output} CONTENT "${bytes}")
endfunction()

add_subdirectory(NVPTX)
add_subdirectory(AMDGPU)
add_subdirectory(IREE)

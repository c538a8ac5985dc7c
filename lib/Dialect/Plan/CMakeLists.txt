ck_add_mlir_library(CKPlanDialect
  IR/Plan.cpp
  Utils/Buffers.cpp
  Utils/HostCode.cpp
  Utils/Int.cpp
  LINK CKDialect)

ck_add_mlir_library(CKPlanTransforms
  Transforms/AssignWorkspace.cpp
  Transforms/OutlineKernels.cpp
  LINK CKPlanDialect)

ck_add_mlir_library(CKTarget
  Instructions.cpp
  Targets.cpp
  LINK CKDialect)

ck_add_mlir_library(CKLaunchPlan
  LaunchPlan/LaunchPlan.cpp
  LaunchPlan/Values.cpp
  LINK CKPlanDialect CKTarget)

add_subdirectory(AMDGPU)

ck_add_mlir_library(CKKernelDialect
  IR/Expressions.cpp
  IR/Folds.cpp
  IR/Fusion.cpp
  IR/Inlining.cpp
  IR/KernelAttrs.cpp
  IR/KernelOps.cpp
  IR/KernelSpec.cpp
  IR/KernelSpecOps.cpp
  IR/Peeling.cpp
  IR/Schedule.cpp
  IR/TilesOp.cpp
  LINK CKPlanDialect CKTileDialect)

ck_add_mlir_library(CKKernelScheduling
  Scheduling/Candidates.cpp
  Scheduling/CostModel.cpp
  Scheduling/MatmulRegisters.cpp
  Scheduling/MatmulTiling.cpp
  Scheduling/MmaConfig.cpp
  Scheduling/Overshoot.cpp
  Scheduling/ProblemSize.cpp
  Scheduling/ScalarCost.cpp
  Scheduling/SimtCandidates.cpp
  Scheduling/Tiling.cpp
  Scheduling/TmaView.cpp
  LINK CKWaveDialect)

ck_add_mlir_library(CKKernelTransforms
  Transforms/Arrangement.cpp
  Transforms/ChooseSchedule.cpp
  Transforms/FoldCopies.cpp
  Transforms/FuseKernels.cpp
  Transforms/FuseTiles.cpp
  Transforms/OffsetWidth.cpp
  Transforms/ReductionSchedules.cpp
  Transforms/Repack.cpp
  Transforms/ShareKernels.cpp
  Transforms/SizeRanges.cpp
  Transforms/Specialize.cpp
  Transforms/SplitK.cpp
  Transforms/SplitReduction.cpp
  Transforms/Stencils.cpp
  LINK CKKernelScheduling)

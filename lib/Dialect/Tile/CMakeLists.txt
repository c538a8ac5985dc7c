ck_add_mlir_library(CKTileDialect
  IR/TileAttrs.cpp
  IR/TileOps.cpp
  Utils/AttentionTiling.cpp
  Utils/Contraction.cpp
  Utils/EngineView.cpp
  Utils/Expressions.cpp
  Utils/Folds.cpp
  Utils/KernelIndices.cpp
  Utils/Layout.cpp
  Utils/Peeling.cpp
  Utils/ProductTiling.cpp
  Utils/ScalarCost.cpp
  Utils/Schedule.cpp
  Utils/SharedLayout.cpp
  Utils/Shuffles.cpp
  Utils/Swizzle.cpp
  Utils/Tiling.cpp
  LINK CKPlanDialect CKTarget)

ck_add_mlir_library(CKTileTransforms
  Transforms/Arrangement.cpp
  Transforms/AttentionSchedules.cpp
  Transforms/Candidates.cpp
  Transforms/ChooseSchedule.cpp
  Transforms/CostModel.cpp
  Transforms/DirectCandidates.cpp
  Transforms/Excess.cpp
  Transforms/LoopBody.cpp
  Transforms/NearOffsets.cpp
  Transforms/OverlapLoops.cpp
  Transforms/ProblemSize.cpp
  Transforms/ReductionSchedules.cpp
  Transforms/Repack.cpp
  Transforms/Specialize.cpp
  Transforms/SplitFolds.cpp
  Transforms/SplitK.cpp
  LINK CKTileDialect)

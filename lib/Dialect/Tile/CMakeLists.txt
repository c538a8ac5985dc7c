ck_add_mlir_library(CKTileDialect
  IR/TileAttrs.cpp
  IR/TileOps.cpp
  Utils/Contraction.cpp
  Utils/Expressions.cpp
  Utils/KernelIndices.cpp
  Utils/Layout.cpp
  Utils/Swizzle.cpp
  Utils/Tiling.cpp
  LINK CKPlanDialect CKTarget)

ck_add_mlir_library(CKTileTransforms
  Transforms/Arrangement.cpp
  Transforms/ChooseSchedule.cpp
  Transforms/CostModel.cpp
  Transforms/NearOffsets.cpp
  Transforms/Specialize.cpp
  Transforms/SplitK.cpp
  LINK CKTileDialect)

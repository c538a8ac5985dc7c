ck_add_mlir_library(CKTileDialect
  IR/KernelOp.cpp
  IR/Shapes.cpp
  IR/TileDialect.cpp
  IR/TileOps.cpp
  LINK CKDialect)

ck_add_mlir_library(CKTileTransforms
  Transforms/Boxes.cpp
  Transforms/Candidates.cpp
  Transforms/CostModel.cpp
  Transforms/Dataflow.cpp
  Transforms/LayoutAssignment.cpp
  Transforms/MatmulCandidates.cpp
  Transforms/MmaTilings.cpp
  Transforms/Ranges.cpp
  Transforms/ScheduleTiles.cpp
  LINK CKKernelScheduling)

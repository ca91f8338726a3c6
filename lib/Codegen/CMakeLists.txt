ccv_add_library(CCVCodegen
  Bufferize.cpp
  CheckKernel.cpp
  KernelOperands.cpp
  LowerTileTransfers.cpp
  TileEmitter.cpp
  VectorizeTiles.cpp
  LINK CCVToLinalg)

ccv_add_library(CCVCodegenCPU
  CPU/AttachTarget.cpp
  CPU/ChooseSchedule.cpp
  CPU/ExpandNarrowFloats.cpp
  CPU/ExpandSchedule.cpp
  CPU/OutlineWorkItems.cpp
  CPU/Target.cpp
  LINK CCVCodegen)

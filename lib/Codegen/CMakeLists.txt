ccv_add_library(CCVCodegen
  AllowNegativeStrides.cpp
  Bufferize.cpp
  CheckKernel.cpp
  CheckLowered.cpp
  ComputeInF32.cpp
  ExpandMath.cpp
  FoldTransposes.cpp
  Fusion/UnfuseSlowRegions.cpp
  KernelOperands.cpp
  LowerTileTransfers.cpp
  Outline.cpp
  PrepareTensors.cpp
  ShareKernels.cpp
  Shuffles.cpp
  Storage.cpp
  TileEmitter.cpp
  VectorizeTiles.cpp
  LINK CCVArithmetic)

ccv_add_library(CCVCodegenCPU
  CPU/AttachTarget.cpp
  CPU/ChooseSchedule.cpp
  CPU/ExpandNarrowFloats.cpp
  CPU/ExpandSchedule.cpp
  CPU/ExpandStridedCopies.cpp
  CPU/KeepSmallResults.cpp
  CPU/MoveBF16AsIntegers.cpp
  CPU/OutlineWorkItems.cpp
  CPU/Positions.cpp
  CPU/Strategies/AlongTime.cpp
  CPU/Strategies/Bands.cpp
  CPU/Strategies/Decode.cpp
  CPU/Strategies/InMemory.cpp
  CPU/Strategies/InWindow.cpp
  CPU/Strategies/SingleChannels.cpp
  CPU/Target.cpp
  CPU/WorkItem.cpp
  LINK CCVCodegen)

ccv_add_library(CCVCodegenCUDA
  CUDA/AddStreamArgument.cpp
  CUDA/BufferClasses.cpp
  CUDA/ChooseSchedule.cpp
  CUDA/ExpandSchedule.cpp
  CUDA/KeepIntrinsics.cpp
  CUDA/Launch.cpp
  CUDA/LowerApproximateMath.cpp
  CUDA/MoveToDevice.cpp
  CUDA/OutlineNeighbours.cpp
  CUDA/StageHostBuffers.cpp
  CUDA/StatusWord.cpp
  CUDA/ThreadEmitter.cpp
  CUDA/Tile.cpp
  CUDA/WidenBF16.cpp
  CUDA/Window.cpp
  LINK CCVCodegen)

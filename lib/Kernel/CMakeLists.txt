ccv_add_library(CCVKernel
  Gradient/GradientEmitter.cpp
  Gradient/PrepareGradients.cpp
  KernelOperands.cpp
  Lowering/CheckKernel.cpp
  Lowering/ComputeInF32.cpp
  Lowering/ExpandExactly.cpp
  Lowering/ExpandMath.cpp
  Lowering/LowerTileTransfers.cpp
  Lowering/VectorizeTiles.cpp
  Positions.cpp
  Shuffles.cpp
  Storage.cpp
  TileEmitter.cpp
  LINK CCVEmit)

ccv_add_library(CCVKernelCPU
  CPU/AttachTarget.cpp
  CPU/ChooseSchedule.cpp
  CPU/ExpandGradient.cpp
  CPU/ExpandNarrowFloats.cpp
  CPU/ExpandSchedule.cpp
  CPU/FlatState.cpp
  CPU/LowerExp2ToAVX512.cpp
  CPU/ObjectEmitter.cpp
  CPU/OutlineWorkItems.cpp
  CPU/Pairs.cpp
  CPU/Plan.cpp
  CPU/ResultPipeline.cpp
  CPU/SlotInMemory.cpp
  CPU/Spans.cpp
  CPU/StateMover.cpp
  CPU/Strategies/AlongTime.cpp
  CPU/Strategies/Bands.cpp
  CPU/Strategies/Columns.cpp
  CPU/Strategies/Decode.cpp
  CPU/Strategies/DecodeInMemory.cpp
  CPU/Strategies/InMemory.cpp
  CPU/Strategies/InWindow.cpp
  CPU/Strategies/SingleChannels.cpp
  CPU/Streaming.cpp
  CPU/Target.cpp
  CPU/WorkItem.cpp
  CPU/WorkLoop.cpp
  LINK CCVKernel)

ccv_add_library(CCVKernelCUDA
  CUDA/ChooseSchedule.cpp
  CUDA/ExpandSchedule.cpp
  CUDA/Launch.cpp
  CUDA/LowerApproximateMath.cpp
  CUDA/RegisterWindow.cpp
  CUDA/SlotWithCursor.cpp
  CUDA/StatusWord.cpp
  CUDA/ThreadEmitter.cpp
  CUDA/Tile.cpp
  CUDA/WidenBF16.cpp
  LINK CCVKernel)

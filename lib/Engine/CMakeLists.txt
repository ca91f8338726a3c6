ccv_add_library(CCVEngine
  CPUCompiler.cpp
  CPUEngine.cpp
  CUDACompiler.cpp
  CUDAEngine.cpp
  KernelModule.cpp
  ObjectEmitter.cpp
  Specialization.cpp
  LINK CCVPipelines CCVRuntime)

ccv_add_library(CCVEngine
  CPUCompiler.cpp
  CPUEngine.cpp
  KernelModule.cpp
  ObjectEmitter.cpp
  Specialization.cpp
  LINK CCVPipelines CCVRuntime)

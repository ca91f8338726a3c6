ccv_add_library(CCVRuntime NO_MLIR
  Call.cpp
  CUDA/Driver.cpp
  CUDA/Kernel.cpp
  HostLaunch.cpp
  Overlap.cpp
  Rules.cpp
  ThreadPool.cpp
  LINK CCVContract pthreadpool::pthreadpool Threads::Threads ${CMAKE_DL_LIBS})

# What the output of ccv-cpu-pipeline needs when it runs outside the engine.
add_library(ccv_runtime SHARED ThreadPool.cpp)
target_link_libraries(ccv_runtime PRIVATE pthreadpool::pthreadpool)
set_target_properties(ccv_runtime PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

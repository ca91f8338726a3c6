file(GLOB_RECURSE fingerprinted
  ${PROJECT_SOURCE_DIR}/include/* ${PROJECT_SOURCE_DIR}/lib/*)
set(fingerprint ${CMAKE_CURRENT_BINARY_DIR}/Fingerprint.inc)
add_custom_command(OUTPUT ${fingerprint}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${fingerprint}
    -P ${PROJECT_SOURCE_DIR}/cmake/Fingerprint.cmake
  DEPENDS ${fingerprinted}
  VERBATIM)

ccv_add_library(CCVEngine
  AheadOfTime.cpp
  CUDADevice.cpp
  CallCopy.cpp
  Compiler.cpp
  CompilerLock.cpp
  Device.cpp
  DiskCache.cpp
  Engine.cpp
  EntryPoint.cpp
  Function/Checks.cpp
  Function/Describe.cpp
  Function/DeviceOps.cpp
  Function/DryRun.cpp
  Function/Prepare.cpp
  Function/Stack.cpp
  HeaderComments.cpp
  KernelName.cpp
  Linker.cpp
  Source.cpp
  Tuner/ScheduleSpace.cpp
  Tuner/Search.cpp
  Tuner/Tune.cpp
  ${fingerprint}
  LINK CCVPipelines CCVRuntime)
target_include_directories(CCVEngine SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

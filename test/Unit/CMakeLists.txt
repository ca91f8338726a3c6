find_package(GTest CONFIG REQUIRED)

add_executable(CCVUnitTests
  CAPITest.cpp
  CPUEngineTest.cpp
  CPUTilesTest.cpp
  CUDAEngineTest.cpp
  DialectTest.cpp
  DiskCacheTest.cpp
  DynamicModeTest.cpp
  GateTest.cpp
  GradientTest.cpp
  HostArrayTest.cpp
  KernelTest.cpp
  LayoutTest.cpp
  LoadedCacheTest.cpp
  NumericsTest.cpp
  PoolKindsTest.cpp
  PoolTest.cpp
  PropertyTest.cpp
  ScheduleTest.cpp
  ServingTest.cpp
  SimulatorTest.cpp
  SnapshotTest.cpp
  Support/CPUTarget.cpp
  Support/CUDATarget.cpp
  Support/Problem.cpp
  Support/RandomCase.cpp
  Support/Target.cpp
  Support/WriteFixture.cpp
  TreeTest.cpp
  TunerTest.cpp
  WorkloadTest.cpp
  # Linked as objects, so that the tests share the engine's CUDA driver.
  $<TARGET_OBJECTS:ccv>)
target_include_directories(CCVUnitTests PRIVATE ..)
target_link_libraries(CCVUnitTests PRIVATE
  CCVEngine CCVFixtures GTest::gtest_main)
ccv_precompile(Tests
  gmock/gmock.h
  llvm/Support/FileSystem.h
  llvm/Support/FormatVariadic.h
  mlir/IR/BuiltinOps.h
  random)
ccv_use_precompiled(CCVUnitTests Tests)
# The two must agree on these. The tests' time goes to compiling and running kernels.
foreach(target CCVPrecompiledTests CCVUnitTests)
  target_compile_options(${target} PRIVATE -O1 -fPIE)
  target_link_libraries(${target} PRIVATE GTest::gmock)
endforeach()

# These need no compiler, so they build quickly under a sanitizer.
add_executable(CCVRuntimeTests
  ExecutorTest.cpp RuntimeTest.cpp)
target_link_libraries(CCVRuntimeTests PRIVATE
  CCVRuntime GTest::gmock GTest::gtest_main)

set_target_properties(CCVRuntimeTests CCVUnitTests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# lit's GoogleTest format looks for programs in the source tree of a suite, so
# this folder of the build tree is a suite of its own.
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

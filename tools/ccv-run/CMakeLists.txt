# The unit tests use these too. They share no code with the compiler.
add_library(CCVFixtures STATIC
  CUDADevice.cpp
  Compare.cpp
  Fixture.cpp
  HostArray.cpp
  HostCall.cpp
  JSONFile.cpp
  Reference.cpp)
target_include_directories(CCVFixtures PUBLIC .)
target_link_libraries(CCVFixtures PUBLIC CCVRuntime nlohmann_json::nlohmann_json)
ccv_link_mlir(CCVFixtures)

set(LLVM_TARGET_DEFINITIONS Flags.td)
set(LLVM_TABLEGEN_EXE llvm-tblgen)
tablegen(LLVM Flags.inc -gen-opt-parser-defs)
add_public_tablegen_target(CCVRunFlagsIncGen)

add_executable(ccv-run
  Backend.cpp
  Benchmark.cpp
  CPUBackend.cpp
  CUDABackend.cpp
  Flags.cpp
  Reporter.cpp
  ccv-run.cpp)
add_dependencies(ccv-run CCVRunFlagsIncGen)
target_include_directories(ccv-run SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ccv-run PRIVATE CCVEngine CCVFixtures)
target_compile_definitions(ccv-run PRIVATE CCV_VERSION="${PROJECT_VERSION}")

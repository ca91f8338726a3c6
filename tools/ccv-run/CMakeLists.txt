# The unit tests use these too. They share no code with the compiler.
add_library(CCVFixtures STATIC
  Compare.cpp
  Fixture.cpp
  HostArray.cpp
  HostCall.cpp
  JSONFile.cpp
  Reference.cpp)
target_include_directories(CCVFixtures PUBLIC .)
target_link_libraries(CCVFixtures PUBLIC
  CCVRuntime CCVSupport nlohmann_json::nlohmann_json)
ccv_link_mlir(CCVFixtures)
ccv_use_precompiled(CCVFixtures LLVM)

file(READ Copy.ptx copy_kernel)
file(CONFIGURE OUTPUT Copy.inc CONTENT "R\"ptx(@copy_kernel@)ptx\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Copy.ptx)

ccv_add_tool(ccv-run ccvRunMain
  Benchmark.cpp
  Flags.cpp
  Npy.cpp
  PlainCopy.cpp
  Reporter.cpp
  RunFunction.cpp
  Runner.cpp
  ccv-run.cpp
  LINK CCVEngine CCVFixtures)

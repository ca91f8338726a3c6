# The unit tests, for a machine that has a GPU and no LLVM.

find_package(GTest CONFIG REQUIRED)
add_executable(unit-tests EXCLUDE_FROM_ALL
  $<TARGET_OBJECTS:CCVUnitTests> $<TARGET_OBJECTS:ccv>)
# These go first, because some of LLVM's archives define main too.
target_link_libraries(unit-tests PRIVATE GTest::gmock GTest::gtest_main)
ccv_link_standalone(unit-tests CCVFixtures CCVToolSupport)
set_target_properties(unit-tests PROPERTIES
  LINKER_LANGUAGE CXX
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  SKIP_BUILD_RPATH ON)

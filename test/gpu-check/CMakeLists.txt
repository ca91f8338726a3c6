# The archive that checks ccv on a machine with a GPU and nothing else.

find_package(GTest CONFIG REQUIRED)
# ccv_add_standalone(name output source... LINK library...)
function(ccv_add_standalone name output)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL ${ARG_UNPARSED_ARGUMENTS})
  # These go first, because some of LLVM's archives define main too.
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  ccv_link_standalone(${name} CCVFixtures CCVToolSupport)
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc
    -Wl,-rpath,$ORIGIN)
  set_target_properties(${name} PROPERTIES
    LINKER_LANGUAGE CXX
    OUTPUT_NAME ${output}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin
    SKIP_BUILD_RPATH ON)
endfunction()

ccv_add_standalone(ccv-run-standalone ccv-run
  $<TARGET_OBJECTS:ccv-run> $<TARGET_OBJECTS:ccv-run-objects>)
ccv_add_standalone(unit-tests-standalone unit-tests
  $<TARGET_OBJECTS:CCVUnitTests> $<TARGET_OBJECTS:ccv>
  LINK GTest::gmock GTest::gtest_main)
add_custom_target(gpu-check
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pack.sh ${CMAKE_CURRENT_BINARY_DIR}/bin
    ${PROJECT_BINARY_DIR}/ccv-gpu-check.tar.gz
  DEPENDS ccv-run-standalone unit-tests-standalone
  VERBATIM)

# The archive that checks ccv on a machine with a GPU and nothing else.

# MLIR's imported targets would pull in the shared LLVM, so name the archives.
file(GLOB llvm_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a
  ${LLVM_LIBRARY_DIR}/libLLVM*.a)
get_property(layers GLOBAL PROPERTY CCV_LAYERS)
list(TRANSFORM layers REPLACE "(.+)" "$<TARGET_FILE:\\1>")
find_package(GTest CONFIG REQUIRED)
find_library(CCV_ZSTD_LIBRARY NAMES zstd libzstd.so.1)

# Links the objects of `original` again, with no shared MLIR or LLVM.
function(ccv_add_standalone name original)
  add_executable(${name} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${original}>)
  add_dependencies(${name} ${original})
  # ARGN goes first, because some of LLVM's archives define main too.
  target_link_libraries(${name} PRIVATE ${ARGN}
    -Wl,--start-group $<TARGET_FILE:CCVFixtures> ${layers} ${llvm_archives}
    -Wl,--end-group pthreadpool::pthreadpool z ${CCV_ZSTD_LIBRARY}
    ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc -s
    -Wl,--gc-sections -Wl,-rpath,$ORIGIN)
  set_target_properties(${name} PROPERTIES
    LINKER_LANGUAGE CXX
    OUTPUT_NAME ${original}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin
    SKIP_BUILD_RPATH ON)
endfunction()

if(CCV_ZSTD_LIBRARY)
  ccv_add_standalone(ccv-run-standalone ccv-run)
  ccv_add_standalone(CCVUnitTests-standalone CCVUnitTests
    GTest::gmock GTest::gtest_main)
  set_target_properties(CCVUnitTests-standalone PROPERTIES
    OUTPUT_NAME unit-tests)
  add_custom_target(gpu-check
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pack.sh ${CMAKE_CURRENT_BINARY_DIR}/bin
      ${PROJECT_BINARY_DIR}/ccv-gpu-check.tar.gz
    DEPENDS ccv-run-standalone CCVUnitTests-standalone
    VERBATIM)
endif()

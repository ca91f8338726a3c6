ccv_add_library(CCVRuntime NO_MLIR
  AvailableCPUs.cpp
  CBoundary.cpp
  CUDA/Driver.cpp
  CUDA/LoadedCode.cpp
  CUDA/Mailbox.cpp
  CUDA/Services.cpp
  CallChecks.cpp
  Descriptor.cpp
  Executable.cpp
  Executor.cpp
  Frame.cpp
  HugePages.cpp
  Overlap.cpp
  Precompiled.cpp
  Processor.cpp
  Rules.cpp
  Signature.cpp
  ThreadPool.cpp
  LINK CCVContract Threads::Threads ${CMAKE_DL_LIBS})

# What generated code needs outside the engine: as a shared library, and as the
# archive that ccv-compile links.
set(objects $<TARGET_OBJECTS:CCVContract> $<TARGET_OBJECTS:CCVRuntime>)
add_library(ccv_runtime SHARED ${objects})
target_link_libraries(ccv_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(ccv_runtime PROPERTIES LINKER_LANGUAGE CXX)
ccv_export_as(ccv_runtime KernelRuntime)
ccv_export_c_only(ccv_runtime)

set(archives ${PROJECT_BINARY_DIR}/lib/ccv)
add_library(ccv_runtime_archive STATIC ${objects})
set_target_properties(ccv_runtime_archive PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${archives}/${CMAKE_SYSTEM_PROCESSOR}
  LINKER_LANGUAGE CXX OUTPUT_NAME ccv_runtime)

# The archive again for AArch64, where there is a cross compiler.
find_program(CCV_AARCH64_CXX aarch64-linux-gnu-g++)
if(NOT CCV_AARCH64_CXX OR CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  return()
endif()
set(objects)
foreach(layer CCVContract CCVRuntime)
  get_target_property(folder ${layer} SOURCE_DIR)
  get_target_property(sources ${layer} SOURCES)
  foreach(source IN LISTS sources)
    string(MAKE_C_IDENTIFIER aarch64-${source} object)
    list(APPEND objects ${object}.o)
    add_custom_command(OUTPUT ${object}.o
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CCV_AARCH64_CXX} -std=c++17 -O2
        -fPIC -ffunction-sections -I ${PROJECT_SOURCE_DIR}/include
        -MD -MF ${object}.d -c ${folder}/${source} -o ${object}.o
      DEPENDS ${folder}/${source}
      DEPFILE ${object}.d
      VERBATIM)
  endforeach()
endforeach()
add_library(ccv_runtime_aarch64 STATIC ${objects})
set_target_properties(ccv_runtime_aarch64 PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${archives}/aarch64
  LINKER_LANGUAGE CXX OUTPUT_NAME ccv_runtime)

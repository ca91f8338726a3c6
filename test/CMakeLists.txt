add_subdirectory(cuda-sim)
add_subdirectory(Unit)
add_subdirectory(fuzz)
add_subdirectory(gpu-check)

# The lit tests build these sources from outside the tree. This target is never
# built, and only shows them to clang-tidy.
set(examples ${PROJECT_SOURCE_DIR}/docs/examples)
add_library(CCVLintOnly OBJECT EXCLUDE_FROM_ALL
  ${examples}/compiler.cpp ${examples}/engine.c ${examples}/passes.c
  ${examples}/precompiled.c ${examples}/tutorial.c
  ${examples}/whole.c Compatibility/Inputs/0.1.c
  Install/Inputs/check-function.c Install/Inputs/check-kernel.c
  Install/Inputs/has-fma.c)
target_compile_definitions(CCVLintOnly PRIVATE TYPE=CcvF32)
target_include_directories(CCVLintOnly SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
if(TARGET ccv_onnxruntime)
  target_sources(CCVLintOnly PRIVATE ${examples}/provider.c)
  target_include_directories(CCVLintOnly SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
endif()
add_custom_target(lint-headers
  COMMAND ccv-compile --name=conv --taps=1 -o conv.o
  COMMAND ccv-compile --name=checked --taps=1 -o checked.o
  COMMAND ccv-compile ${examples}/layers.mlir -o layers.o)

find_program(CCV_LIT NAMES lit llvm-lit lit-22 REQUIRED
  HINTS ${LLVM_TOOLS_BINARY_DIR})
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

# Some tests install the project, so they need all of it.
add_custom_target(ccv-test-depends)
add_dependencies(ccv-test-depends CCVCUDASimulator CCVMLIRCAPI CCVMLIRRuntime CCVRuntimeTests
  CCVUnitTests ccv ccv-compile ccv-opt ccv-run ccv_runtime ccv_runtime_archive)
foreach(optional CCVPlugin ccv_onnxruntime ccv_runtime_aarch64)
  if(TARGET ${optional})
    add_dependencies(ccv-test-depends ${optional})
  endif()
endforeach()

add_custom_target(check-ccv
  COMMAND ${CCV_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS ccv-test-depends
  USES_TERMINAL)

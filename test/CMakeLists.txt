add_subdirectory(cuda-sim)
add_subdirectory(Unit)
add_subdirectory(gpu-check)

find_program(CCV_LIT NAMES lit llvm-lit lit-22 REQUIRED
  HINTS ${LLVM_TOOLS_BINARY_DIR})
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_custom_target(check-ccv
  COMMAND ${CCV_LIT} --succinct --verbose
    ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS ccv-opt ccv-run ccv_runtime CCVCUDASimulator CCVUnitTests
  USES_TERMINAL)

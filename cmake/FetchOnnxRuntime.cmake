# No package that pip can install has ONNX Runtime's headers, so a build that pip
# has started takes them from conda-forge.
set(ONNXRUNTIME_ROOT ${PROJECT_BINARY_DIR}/onnxruntime)
if(NOT EXISTS ${ONNXRUNTIME_ROOT}/include/onnxruntime)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(RESULT_VARIABLE failure COMMAND ${Python_EXECUTABLE}
    ${PROJECT_SOURCE_DIR}/utils/install_conda.py ${ONNXRUNTIME_ROOT}
    "onnxruntime-cpp 1.24.* *cpu")
  if(failure)
    message(WARNING "ONNX Runtime's headers could not be installed from conda-forge.")
  endif()
endif()

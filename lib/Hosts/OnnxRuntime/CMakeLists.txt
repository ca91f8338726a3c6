# The execution provider. It takes only headers from ONNX Runtime, and links only to
# the C API.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
  HINTS ${ONNXRUNTIME_ROOT}/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  message(STATUS "ONNXRUNTIME_ROOT is not set yet, so the execution provider is left out")
  return()
endif()

add_library(ccv_onnxruntime MODULE Claim.cpp Kernel.cpp Node.cpp Provider.cpp)
target_include_directories(ccv_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(ccv_onnxruntime PRIVATE ccv)
# To unload the library would lose the engine and its kernels.
target_link_options(ccv_onnxruntime PRIVATE -Wl,-z,nodelete)
set_target_properties(ccv_onnxruntime PROPERTIES CXX_VISIBILITY_PRESET hidden)
install(TARGETS ccv_onnxruntime LIBRARY DESTINATION lib)

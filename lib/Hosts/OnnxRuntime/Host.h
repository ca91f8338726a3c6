//===- Host.h - Calls to ONNX Runtime ---------------------------*- C++ -*-===//
//
// A process may hold several copies of ONNX Runtime, each with its own table of
// functions. Its C++ wrappers keep one table in a global, so they are not used.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_HOSTS_ONNXRUNTIME_HOST_H
#define CCV_LIB_HOSTS_ONNXRUNTIME_HOST_H

#include "ccv-c/Engine.h"

#include <onnxruntime_c_api.h>

#include <exception>
#include <string>

/// Returns the status of a call that has failed.
#define CCV_ORT_TRY(call)                                                      \
  do {                                                                         \
    if (OrtStatus *failure = (call))                                           \
      return failure;                                                          \
  } while (false)

namespace ccv::ort {

/// That of ONNX Runtime 1.24, whatever the headers' is. Later ones serve it.
inline constexpr uint32_t apiVersion = 24;

/// What a node's kernel runs on.
struct Host {
  OrtStatus *refuse(const std::string &message) const {
    return api->CreateStatus(ORT_INVALID_ARGUMENT, message.c_str());
  }

  OrtStatus *check(CcvStatus status, const char *message) const {
    if (status == CcvSuccess)
      return nullptr;
    if (status == CcvInvalidValue || status == CcvInvalidType)
      return refuse(message);
    return api->CreateStatus(ORT_FAIL, message);
  }

  /// No exception may pass into ONNX Runtime.
  template <typename Fn>
  OrtStatus *guard(Fn body) const noexcept {
    try {
      return body();
    } catch (const std::exception &error) {
      return api->CreateStatus(ORT_FAIL, error.what());
    }
  }

  const OrtApi *api;
  CcvEngine *engine;
};

inline CcvType toCcvType(ONNXTensorElementDataType type) {
  switch (type) {
  case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT:
    return CcvF32;
  case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16:
    return CcvF16;
  case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16:
    return CcvBF16;
  case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32:
    return CcvI32;
  default:
    return CcvAbsent;
  }
}

} // namespace ccv::ort

#endif // CCV_LIB_HOSTS_ONNXRUNTIME_HOST_H

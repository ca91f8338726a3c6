//===- OnnxRuntimeAPI.h - What ccv uses of ONNX Runtime ---------*- C++ -*-===//
//
// ONNX Runtime's wheels have no headers, and its C ABI only ever grows. So this
// declares a little of version 17, and the library builds without it.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_ONNXRUNTIME_ONNXRUNTIMEAPI_H
#define CCV_LIB_ONNXRUNTIME_ONNXRUNTIMEAPI_H

#include <cstddef>
#include <cstdint>

/// Returns a Status from the enclosing function if it is a failure.
#define CCV_ORT_TRY(expression)                                                \
  do {                                                                         \
    if (::ccv::ort::Status *tried = (expression))                              \
      return tried;                                                            \
  } while (false)

namespace ccv::ort {

inline constexpr uint32_t apiVersion = 17;

struct Context;
struct Domain;
struct KernelInfo;
struct SessionOptions;
/// Null means success.
struct Status;
struct TensorInfo;
struct TypeInfo;
struct Value;

// NOLINTBEGIN(performance-enum-size): the ABI has these as 32 bits.
enum class Error : int { Fail = 1, InvalidArgument = 2 };
enum class Type : int { Undefined = 0, F32 = 1, I32 = 6, F16 = 10, BF16 = 16 };
// NOLINTEND(performance-enum-size)

struct CustomOp;
using Op = const CustomOp *;

/// One entry of the table of functions.
template <size_t Index, typename Signature>
struct Function;

template <size_t Index, typename Result, typename... Parameters>
struct Function<Index, Result(Parameters...)> {
  using Pointer = Result (*)(Parameters...);
  Result operator()(void *const *table, Parameters... arguments) const {
    return reinterpret_cast<Pointer>(table[Index])(arguments...);
  }
};

using Api = void *const *;

struct ApiBase {
  Api (*getApi)(uint32_t version);
  /// Such as "1.32.0".
  const char *(*getVersion)();
};

// clang-format off
constexpr Function<0, Status *(Error, const char *)> createStatus;
constexpr Function<2, const char *(const Status *)> getMessage;
constexpr Function<26, Status *(const char *, Domain **)> createDomain;
constexpr Function<27, Status *(Domain *, const CustomOp *)> addOp;
constexpr Function<28, Status *(SessionOptions *, Domain *)> addDomain;
constexpr Function<51, Status *(const Value *, void **)> getData;
constexpr Function<55, Status *(const TypeInfo *, const TensorInfo **)> asTensorInfo;
constexpr Function<60, Status *(const TensorInfo *, Type *)> getElementType;
constexpr Function<61, Status *(const TensorInfo *, size_t *)> getRank;
constexpr Function<62, Status *(const TensorInfo *, int64_t *, size_t)> getShape;
constexpr Function<65, Status *(const Value *, TensorInfo **)> getTensorInfo;
constexpr Function<86, Status *(const KernelInfo *, const char *, int64_t *)> getInteger;
constexpr Function<87, Status *(const KernelInfo *, const char *, char *, size_t *)> getString;
constexpr Function<90, Status *(const Context *, size_t, const Value **)> getInput;
constexpr Function<91, Status *(Context *, size_t, const int64_t *, size_t, Value **)> getOutput;
constexpr Function<93, void(Status *)> releaseStatus;
constexpr Function<98, void(TypeInfo *)> releaseTypeInfo;
constexpr Function<99, void(TensorInfo *)> releaseTensorInfo;
constexpr Function<130, Status *(SessionOptions *, const char *, const char *)> addConfigEntry;
constexpr Function<230, Status *(const KernelInfo *, size_t *)> countNodeInputs;
constexpr Function<231, Status *(const KernelInfo *, size_t *)> countNodeOutputs;
constexpr Function<232, Status *(const KernelInfo *, size_t, char *, size_t *)> getNodeInputName;
constexpr Function<233, Status *(const KernelInfo *, size_t, char *, size_t *)> getNodeOutputName;
constexpr Function<234, Status *(const KernelInfo *, size_t, TypeInfo **)> getNodeInputType;
constexpr Function<237, Status *(const SessionOptions *, const char *, int *)> hasConfigEntry;
constexpr Function<274, Status *(const Context *, void (*)(void *, size_t), size_t, size_t, void *)> parallelFor;
// clang-format on

struct CustomOp {
  template <typename Result, typename... Parameters>
  using Method = Result (*)(const CustomOp *, Parameters...);

  uint32_t version;
  void *createKernelV1;
  Method<const char *> getName, getProvider;
  Method<Type, size_t> getInputType;
  Method<size_t> countInputs;
  Method<Type, size_t> getOutputType;
  Method<size_t> countOutputs;
  void *computeV1;
  void (*destroyKernel)(void *kernel);
  Method<int, size_t> isInputOptional, isOutputOptional, getInputMemoryType;
  void *variadicMethods[4];
  Method<Status *, Api, const KernelInfo *, void **> createKernel;
  Status *(*compute)(void *kernel, Context *context);
  void *inferShapes, *getStartVersion, *getEndVersion;
};

} // namespace ccv::ort

#endif // CCV_LIB_ONNXRUNTIME_ONNXRUNTIMEAPI_H

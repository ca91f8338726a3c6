// Holds our declarations of the driver API to NVIDIA's header.
// REQUIRES: cuda-tools
// RUN: %cxx -std=c++17 -fsyntax-only -I%ccv_include -isystem %cuda_include %s

#include "ccv/Runtime/CUDA/Driver.h"

#include <cuda.h>
#include <string_view>
#include <type_traits>

using namespace ccv::cuda;

/// Replaces our enums with the header's.
template <typename T>
struct Translate {
  using Type = T;
};
template <>
struct Translate<Result> : Translate<CUresult> {};
template <>
struct Translate<Attribute> : Translate<CUdevice_attribute> {};
template <>
struct Translate<JITOption *> : Translate<CUjit_option *> {};
template <>
struct Translate<CaptureMode> : Translate<CUstreamCaptureMode> {};
template <>
struct Translate<CaptureStatus *> : Translate<CUstreamCaptureStatus *> {};
template <>
struct Translate<const LaunchConfig *> : Translate<const CUlaunchConfig *> {};
template <typename... Parameters>
struct Translate<Result(Parameters...)>
    : Translate<CUresult(typename Translate<Parameters>::Type...)> {};

// The header now means a second version by this name. Every driver still has
// the first, with the same signature.
extern "C" decltype(cuEventElapsedTime) cuEventElapsedTimeFirst;
#undef cuEventElapsedTime
#define cuEventElapsedTime cuEventElapsedTimeFirst

#define SPELL(name) #name
#define CCV_CUDA_FUNCTION(name, suffix, parameters)                            \
  static_assert(std::is_same_v<Translate<Result parameters>::Type,             \
                               decltype(name##suffix)>);                       \
  static_assert(std::string_view(SPELL(name)) == #name #suffix ||              \
                std::string_view(#name) == "cuEventElapsedTime");
#include "ccv/Runtime/CUDA/DriverAPI.def"

template <typename Ours, typename Theirs>
static constexpr bool agree(Ours ours, Theirs theirs) {
  return sizeof(ours) == sizeof(theirs) &&
         static_cast<unsigned>(ours) == static_cast<unsigned>(theirs);
}
static_assert(agree(Result::Success, CUDA_SUCCESS));
static_assert(agree(Result::NotSupported, CUDA_ERROR_NOT_SUPPORTED));
static_assert(agree(Attribute::MultiprocessorCount,
                    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
static_assert(agree(Attribute::L2CacheSize, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
static_assert(agree(Attribute::ComputeCapabilityMajor,
                    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
static_assert(agree(Attribute::ComputeCapabilityMinor,
                    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
static_assert(agree(JITOption::ErrorLog, CU_JIT_ERROR_LOG_BUFFER));
static_assert(agree(JITOption::ErrorLogSize,
                    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES));
static_assert(agree(CaptureMode::Global, CU_STREAM_CAPTURE_MODE_GLOBAL));
static_assert(agree(CaptureStatus::None, CU_STREAM_CAPTURE_STATUS_NONE));
static_assert(agree(CaptureStatus::Active, CU_STREAM_CAPTURE_STATUS_ACTIVE));
static_assert(agree(LaunchOption::ProgrammaticStreamSerialization,
                    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION));

#define LIE_ALIKE(Ours, ours, Theirs, theirs)                                  \
  static_assert(sizeof(Ours) == sizeof(Theirs) &&                              \
                offsetof(Ours, ours) == offsetof(Theirs, theirs))
LIE_ALIKE(LaunchAttribute, value, CUlaunchAttribute, value);
LIE_ALIKE(LaunchConfig, threads, CUlaunchConfig, blockDimX);
LIE_ALIKE(LaunchConfig, sharedBytes, CUlaunchConfig, sharedMemBytes);
LIE_ALIKE(LaunchConfig, stream, CUlaunchConfig, hStream);
LIE_ALIKE(LaunchConfig, attributes, CUlaunchConfig, attrs);
LIE_ALIKE(LaunchConfig, numAttributes, CUlaunchConfig, numAttrs);

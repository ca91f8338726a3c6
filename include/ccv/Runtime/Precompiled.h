//===- Precompiled.h - The runtime of ccv-compile ---------------*- C++ -*-===//
//
// Each function in an object of ccv-compile is a stub, which calls one of these
// with a descriptor and the kernel's code before its own arguments. The names
// carry the version of that convention.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_RUNTIME_PRECOMPILED_H
#define CCV_RUNTIME_PRECOMPILED_H

#include "ccv-c/Types.h"
#include "ccv/Runtime/CUDA/Kernel.h"
#include "ccv/Runtime/HostLaunch.h"
#include "ccv/Runtime/Specialization.h"

namespace ccv {

/// Has the same bytes on every target.
struct KernelDescriptor {
  Specialization specialization;
  /// The 3 of x86-64-v3, or 0 for any other target.
  int64_t x86Level = 0;
};

/// What the descriptor of a GPU kernel continues with.
template <typename Geometry>
struct DeviceDescriptor {
  KernelDescriptor kernel;
  Geometry geometry;
};

static_assert(
    std::has_unique_object_representations_v<DeviceDescriptor<DeviceGeometry>>);

} // namespace ccv

extern "C" {

CcvStatus ccvRunHostKernelV1(const ccv::KernelDescriptor *descriptor,
                             ccv::HostKernel code, const CcvCall *call,
                             char *message);

CcvStatus ccvLoadDeviceKernelV1(
    const ccv::DeviceDescriptor<ccv::cuda::GeometryV1> *descriptor,
    const char *code, CcvLoadedKernel **kernel, char *message);
CcvStatus ccvLoadDeviceKernelV2(
    const ccv::DeviceDescriptor<ccv::DeviceGeometry> *descriptor,
    const char *code, CcvLoadedKernel **kernel, char *message);
CcvStatus ccvLaunchDeviceKernelV1(const ccv::KernelDescriptor *descriptor,
                                  const char *code, CcvLoadedKernel *kernel,
                                  const CcvCall *call, char *message);
CcvStatus ccvCheckDeviceKernelV1(const ccv::KernelDescriptor *descriptor,
                                 const char *code, CcvLoadedKernel *kernel,
                                 char *message);
CcvStatus ccvUnloadDeviceKernelV1(const ccv::KernelDescriptor *descriptor,
                                  const char *code, CcvLoadedKernel *kernel,
                                  char *message);
}

#endif // CCV_RUNTIME_PRECOMPILED_H

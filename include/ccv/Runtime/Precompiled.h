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
#include "ccv/Runtime/HostLaunch.h"

extern "C" {

// These take the words of KernelDescriptor::encode.
CcvStatus ccvRunHostKernelV2(const int64_t *descriptor, ccv::HostKernel code,
                             const CcvCall *call, char *message);
CcvStatus ccvLoadDeviceKernelV3(const int64_t *descriptor, const char *code,
                                CcvLoadedKernel **kernel, char *message);

// These use only the address of the descriptor.
CcvStatus ccvLaunchDeviceKernelV1(const void *descriptor, const char *code,
                                  CcvLoadedKernel *kernel, const CcvCall *call,
                                  char *message);
CcvStatus ccvCheckDeviceKernelV1(const void *descriptor, const char *code,
                                 CcvLoadedKernel *kernel, char *message);
CcvStatus ccvUnloadDeviceKernelV1(const void *descriptor, const char *code,
                                  CcvLoadedKernel *kernel, char *message);
}

#endif // CCV_RUNTIME_PRECOMPILED_H

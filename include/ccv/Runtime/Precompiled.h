//===- Precompiled.h - What a library of ccv-compile calls ------*- C++ -*-===//
//
// Each function in such a library is a stub, which calls one of these with the
// bytes of a Descriptor and the entry point before its own arguments.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_RUNTIME_PRECOMPILED_H
#define CCV_RUNTIME_PRECOMPILED_H

#include "ccv/Runtime/Executable.h"

namespace ccv {
/// What users know as a CcvLoadedKernel or a CcvLoadedFunction.
struct LoadedExecutable;
} // namespace ccv

extern "C" {
/// For a CPU. `call` is a CcvCall or a CcvFunctionCall.
CcvStatus ccvRunExecutable(const char *descriptor, ccv::EntryPoint entry,
                           const void *call, char *message);

// For a GPU.
CcvStatus ccvLoadExecutable(const char *descriptor, ccv::EntryPoint entry,
                            ccv::LoadedExecutable **loaded, char *message);
CcvStatus ccvLaunchExecutable(const char *descriptor, ccv::EntryPoint entry,
                              ccv::LoadedExecutable *loaded, const void *call,
                              char *message);
CcvStatus ccvCheckExecutable(const char *descriptor, ccv::EntryPoint entry,
                             ccv::LoadedExecutable *loaded, char *message);
CcvStatus ccvUnloadExecutable(const char *descriptor, ccv::EntryPoint entry,
                              ccv::LoadedExecutable *loaded, char *message);
}

#endif // CCV_RUNTIME_PRECOMPILED_H

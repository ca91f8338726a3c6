//===- Function.h - The runtime of whole functions --------------*- C++ -*-===//
//
// The names carry the version of the convention, since objects keep them.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_RUNTIME_FUNCTION_H
#define CCV_RUNTIME_FUNCTION_H

#include "ccv-c/Function.h"

namespace ccv {

/// Compiled code. It takes and gives 64-bit words, as MLIR flattens its types.
using FunctionCode = void (*)(const int64_t *arguments, int64_t *results);

} // namespace ccv

extern "C" {

// What the stubs call, with the words of a FunctionDescriptor. To load, `code`
// hands over the kernels and constants, and else it is the function.

CcvStatus ccvRunHostFunctionV1(const int64_t *descriptor,
                               ccv::FunctionCode code,
                               const CcvFunctionCall *call, char *message);
CcvStatus ccvLoadDeviceFunctionV1(const int64_t *descriptor,
                                  ccv::FunctionCode code,
                                  CcvLoadedFunction **function, char *message);
CcvStatus ccvLaunchDeviceFunctionV1(const int64_t *descriptor,
                                    ccv::FunctionCode code,
                                    CcvLoadedFunction *function,
                                    const CcvFunctionCall *call, char *message);
CcvStatus ccvCheckDeviceFunctionV1(const int64_t *descriptor,
                                   ccv::FunctionCode code,
                                   CcvLoadedFunction *function, char *message);
CcvStatus ccvUnloadDeviceFunctionV1(const int64_t *descriptor,
                                    ccv::FunctionCode code,
                                    CcvLoadedFunction *function, char *message);

// What the code calls. After a failure they do not return: the call ends, and
// what it has allocated is freed.

void ccvFailV1(const char *message);
/// Fails if little of the thread's stack is left.
void ccvCheckStackV1();
void *ccvAllocateV1(int64_t bytes);
/// Takes a buffer of the device too.
void ccvFreeV1(void *buffer);

/// These number the kernels and the constants in the order that they are given.
void ccvAddKernelV2(const char *code);
void ccvAddConstantV1(const void *data, int64_t bytes);
/// The message of an assertion in a kernel.
void ccvAddAssertionV1(const char *message);

void *ccvGetMailboxV1();
void *ccvGetConstantV1(int64_t number);
void *ccvAllocateOnDeviceV1(int64_t bytes);
void ccvCopyV1(void *to, const void *from, int64_t bytes, int64_t isToHost);
void ccvLaunchV1(int64_t number, int64_t x, int64_t y, int64_t z,
                 int64_t threads, void **parameters);
}

#endif // CCV_RUNTIME_FUNCTION_H

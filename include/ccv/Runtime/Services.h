//===- Services.h - What a whole function's code calls ----------*- C++ -*-===//
//
// After a failure these do not return: the call ends, and what it has allocated
// is freed.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_RUNTIME_SERVICES_H
#define CCV_RUNTIME_SERVICES_H

#include <cstdint>

extern "C" {
void ccvFail(const char *message);
/// Fails if little of the thread's stack is left.
void ccvCheckStack();
void *ccvAllocate(int64_t bytes);
/// Takes a buffer of the device too.
void ccvFree(void *buffer);

void *ccvAllocateOnDevice(int64_t bytes);
void ccvCopy(void *to, const void *from, int64_t bytes, int64_t isToHost);
void *ccvGetMailbox();
/// These two take a number in the lists of the Descriptor.
void *ccvGetConstant(int64_t number);
void ccvLaunchModule(int64_t number, int64_t x, int64_t y, int64_t z,
                     int64_t threads, void **parameters);
}

#endif // CCV_RUNTIME_SERVICES_H

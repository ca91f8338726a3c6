//===- ThreadPool.h - The process's worker threads --------------*- C++ -*-===//

#ifndef CCV_LIB_RUNTIME_THREADPOOL_H
#define CCV_LIB_RUNTIME_THREADPOOL_H

#include "ccv-c/Types.h"

namespace ccv {

/// Runs the items on up to `numThreads` threads, of which the caller is one.
/// While the pool is busy, other callers run their items alone.
void runOnThreadPool(CcvTask task, void *closure, int64_t count,
                     unsigned numThreads);

} // namespace ccv

#endif // CCV_LIB_RUNTIME_THREADPOOL_H

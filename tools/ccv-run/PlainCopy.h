//===- PlainCopy.h - What a benchmark is timed against ----------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_PLAINCOPY_H
#define CCV_TOOLS_CCV_RUN_PLAINCOPY_H

#include "ccv/Engine/Device.h"

namespace ccv {

/// Returns ways to move as many bytes as a call's tokens and states take, with
/// no arithmetic. They use the call's own memory, so that neither pushes the
/// other out of the cache. `calls` are the copies that Device::countCopies asks
/// for.
llvm::Expected<std::vector<TimedFn>>
recordPlainCopies(llvm::ArrayRef<Call> calls, Device &device);

/// Returns a way to copy this many bytes, in memory of its own.
llvm::Expected<TimedFn> recordPlainCopy(size_t bytes, Device &device);

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_PLAINCOPY_H

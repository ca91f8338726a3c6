//===- Pairs.h - bf16 channels, two to a word -------------------*- C++ -*-===//
//
// A word of two bf16 widens with one shift and one mask, and so with no
// shuffle, if f32 tiles keep their channels in pair order: in each group, the
// even ones and then the odd ones. The arithmetic does not care.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CPU_PAIRS_H
#define CCV_LIB_KERNEL_CPU_PAIRS_H

#include "ccv/Emit/Index.h"

namespace ccv {

/// Emits `to = from`, from bf16 or f32 in the order of memory to f32 in pair
/// order.
void widenToPairs(LocBuilder &b, mlir::Value from, mlir::Value to,
                  int64_t group);

/// The reverse, to bf16, which rounds to nearest even. `hasShortNaNs` promises
/// that bf16 can hold every NaN.
void narrowFromPairs(LocBuilder &b, mlir::Value from, mlir::Value to,
                     int64_t group, bool hasShortNaNs);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_PAIRS_H

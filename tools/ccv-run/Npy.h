//===- Npy.h - NumPy's .npy files -------------------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_NPY_H
#define CCV_TOOLS_CCV_RUN_NPY_H

#include "Support/Draft.h"
#include "ccv-c/Function.h"
#include "llvm/Support/MemoryBuffer.h"

namespace ccv {

/// A row-major array in the host's byte order.
struct NpyArray {
  /// The elements are not initialized. The shape must fit in memory.
  static llvm::Expected<NpyArray> allocate(const CcvTensor &like);

  /// Turns elements of i64 into i32, or names the first that does not fit.
  llvm::Error narrowIntegers();

  CcvTensor tensor;
  std::unique_ptr<llvm::WritableMemoryBuffer> memory;
};

/// Reads any version, order and byte order. Two-byte void elements are bf16.
llvm::Expected<NpyArray> readNpy(llvm::StringRef path);

/// `tensor` is row-major.
llvm::Error writeNpy(const CcvTensor &tensor, const Draft &file);

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_NPY_H

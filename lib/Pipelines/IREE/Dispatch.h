//===- Dispatch.h - An op as a kernel and what it is given ------*- C++ -*-===//

#ifndef CCV_LIB_PIPELINES_IREE_DISPATCH_H
#define CCV_LIB_PIPELINES_IREE_DISPATCH_H

#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Emit/Index.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ccv::iree {

/// A whole tensor in memory.
struct Binding {
  mlir::RankedTensorType type;
  llvm::SmallVector<mlir::Value> dynamicSizes;
  /// What it holds before the call, and what it stands for after. One may be
  /// null.
  mlir::Value argument, result;
};

struct Dispatch {
  /// Emits, before an op on tensors, the numbers that its kernel needs.
  static Dispatch describe(LocBuilder &host, StatefulOp op);

  /// Those that have an argument come first, as IREE wants.
  llvm::SmallVector<Binding> bindings;
  /// Sizes and offsets, as indices.
  llvm::SmallVector<mlir::Value> numbers;
  /// The op on memrefs. It takes its workgroup, the count of those, a memref of
  /// rank 0 for each binding, and the numbers.
  mlir::OwningOpRef<mlir::func::FuncOp> kernel;
};

} // namespace ccv::iree

#endif // CCV_LIB_PIPELINES_IREE_DISPATCH_H

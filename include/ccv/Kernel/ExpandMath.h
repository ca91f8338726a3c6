//===- ExpandMath.h - Math that calls no library ----------------*- C++ -*-===//

#ifndef CCV_KERNEL_EXPANDMATH_H
#define CCV_KERNEL_EXPANDMATH_H

#include "mlir/IR/PatternMatch.h"

namespace ccv {

/// What a processor has instructions for.
struct MathTarget {
  bool hasFMA = true;
  /// To add, subtract and multiply f16 and bf16.
  bool hasNarrowArithmetic = false;
};

/// Returns `element`, or a vector of it if `type` is one.
mlir::Type withElements(mlir::Type type, mlir::Type element);

/// Does 16-bit `arith` and `math` under `root` in f32, and rounds after each
/// op. The math dialect must be loaded, here and below.
void computeInF32(mlir::Operation *root, MathTarget target = {});

/// Expands the ops that neither LLVM nor libm has, such as integer powers.
void populateExactExpansions(mlir::RewritePatternSet &patterns);

/// Does both, drops all fast-math flags, and expands each function for which
/// there is an accurate polynomial.
void expandMath(mlir::Operation *root, MathTarget target);

/// Whether `op` would become a call.
bool needsLibrary(mlir::Operation *op);

bool isSignedDivision(mlir::Operation *op);

/// Whether `op` is an integer division, remainder or power that may divide by
/// zero or overflow.
bool isUnsafeDivision(mlir::Operation *op);

/// Returns why a tuned kernel cannot take the scalar ops of `body`, or nothing.
std::string findObstacle(mlir::Block &body);

} // namespace ccv

#endif // CCV_KERNEL_EXPANDMATH_H

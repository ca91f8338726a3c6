//===- Solver.h - What is known of sizes and indices ------------*- C++ -*-===//
//
// Front ends compute the bounds of a slice as Python does, with chains of
// `min`, `max` and `select` on i64. Upstream's analysis of bounds does not
// follow those.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_CONVERSION_LINALGTOCCV_SOLVER_H
#define CCV_LIB_CONVERSION_LINALGTOCCV_SOLVER_H

#include "Linear.h"
#include "ccv/Emit/Index.h"
#include "mlir/IR/AffineExpr.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/SetVector.h"

namespace ccv::raising {

class Solver {
public:
  /// Reads the body of a function. With `assumesPositive`, it takes a dynamic
  /// size to be at least 1 wherever that decides a comparison.
  Solver(mlir::Region &body, bool assumesPositive);

  /// Adds a symbol that runs over the indices below `size`.
  Symbol addAxis(const Linear &size);
  Linear getAxisSize(Symbol axis) const { return symbols[axis].axisSize; }
  /// Returns those in `index` that can be other than 0.
  llvm::SmallVector<Symbol> getAxes(const Linear &index) const;
  /// Returns `index` with all its axes at 0.
  Linear getOrigin(const Linear &index) const;

  Linear getSize(mlir::Value tensor, int64_t dim);
  /// For an integer that is in no linalg op.
  Linear evaluate(mlir::OpFoldResult value);
  /// The same, where `size` is known to be at least `least`.
  Linear evaluate(mlir::OpFoldResult value, const Linear &size, int64_t least);
  /// For one in the body of a linalg op, whose loops are at `loops`.
  std::optional<Linear> evaluate(mlir::Value value,
                                 llvm::ArrayRef<Linear> loops);
  /// Its symbols follow its `numDims` dimensions in `operands`.
  static std::optional<Linear> evaluate(mlir::AffineExpr expression,
                                        llvm::ArrayRef<Linear> operands,
                                        unsigned numDims = 0);

  // These are false where it cannot be proved.
  bool isEqual(const Linear &lhs, const Linear &rhs) const;
  bool isAtMost(const Linear &lhs, const Linear &rhs);

  /// Emits a number that has no axis.
  Index build(LocBuilder &b, const Linear &number) const;
  /// The sizes that have been taken to be at least 1.
  llvm::ArrayRef<Symbol> getAssumptions() const {
    return assumptions.getArrayRef();
  }
  /// Returns the integer, or the tensor that it is a size of.
  mlir::Value getValue(Symbol symbol) const { return symbols[symbol].value; }

private:
  enum class Kind : uint8_t { Axis, Size, Other };
  struct Meaning {
    Kind kind;
    /// An integer, or with `dim` a tensor.
    mlir::Value value;
    std::optional<int64_t> dim;
    Linear axisSize;
    /// Of a size.
    int64_t least = 0;
  };
  using Evaluator = llvm::function_ref<std::optional<Linear>(mlir::Value)>;

  Linear addSymbol(const Meaning &meaning);
  Linear normalize(const Linear &number) const;
  void equateSizes(mlir::Operation *op);
  void equate(const Linear &lhs, const Linear &rhs);
  std::optional<Linear> deriveSize(mlir::OpResult tensor, int64_t dim);
  std::optional<Linear> compute(mlir::Value value, Evaluator evaluateOperand);
  std::optional<Linear> recompute(mlir::Value value,
                                  llvm::ArrayRef<Linear> loops, int depth);
  std::optional<bool> decide(mlir::Value condition, Evaluator evaluateOperand);
  std::optional<bool> decideAtMost(const Linear &lhs, const Linear &rhs);
  bool cannotWrap(const Linear &number) const;

  bool assumesPositive;
  llvm::SmallVector<Meaning, 0> symbols;
  /// Sizes that an op requires to be equal. The first of each leads it.
  llvm::IntEqClasses equalSizes;
  llvm::SetVector<Symbol> assumptions;
  llvm::DenseMap<mlir::Value, Linear> integers;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, Linear> sizes;
};

/// Whether `value` is computed for each element of a linalg op.
bool isInLinalgOp(mlir::Value value);

} // namespace ccv::raising

#endif // CCV_LIB_CONVERSION_LINALGTOCCV_SOLVER_H

//===- Element.h - Follow one element through a program ---------*- C++ -*-===//
//
// An element's indices are formulas in axes, so that one Element stands for
// many. Whatever spelling a front end has for a view, it only changes those
// formulas.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_CONVERSION_LINALGTOCCV_ELEMENT_H
#define CCV_LIB_CONVERSION_LINALGTOCCV_ELEMENT_H

#include "Solver.h"
#include "mlir/IR/BuiltinTypes.h"

namespace ccv::raising {

/// The element of a tensor at `indices`, or a scalar in the body of a linalg op
/// when its loops are at `indices`, or any other scalar.
struct Element {
  bool isOfTensor() const {
    return llvm::isa<mlir::TensorType>(value.getType());
  }
  mlir::Type getType() const;
  template <typename OpT>
  bool isResultOf() const {
    return value.getDefiningOp<OpT>() != nullptr;
  }
  /// For the result of an op that works element by element.
  Element getOperand(unsigned number) const;
  Element substitute(Symbol symbol, const Linear &replacement) const;
  /// Returns the first dimension whose index has `symbol`.
  std::optional<size_t> findDim(Symbol symbol) const;

  bool operator==(const Element &other) const {
    return value == other.value && indices == other.indices;
  }

  mlir::Value value;
  llvm::SmallVector<Linear, 4> indices;
};

/// Stands for every element of `tensor`, by a new axis for each dimension whose
/// size is not 1.
Element spanWhole(Solver &solver, mlir::Value tensor);

/// Returns the axes that `element` varies along, in the order of its indices.
llvm::SmallVector<Symbol> getAxes(const Solver &solver, const Element &element);

/// Returns what `use`, of a linalg op, gives its body at `loops`.
std::optional<Element> readOperand(mlir::OpOperand &use,
                                   llvm::ArrayRef<Linear> loops);

/// Follows an element back through all that only moves it, to the op that
/// computes it or to a tensor that is not understood.
Element resolve(Solver &solver, Element element);

/// Does the same, also through `arith.extf`, and returns the last tensor on
/// the way of which a slice holds these elements.
std::optional<Element> findSource(Solver &solver, Element element);

/// If the op that gives a tensor only moves elements, returns where this is
/// from.
std::optional<Element> findCopied(Solver &solver, const Element &element);

/// Whether `element` is a constant, in whichever floating-point type.
std::optional<llvm::APFloat> findConstant(Solver &solver, Element element);

/// Whether `op` computes each element of its one tensor from the elements of
/// its operands alone, with no use of their indices.
bool isElementwise(mlir::Operation *op);

/// For an element of such an op, returns the operands that it reads, and what.
llvm::SmallVector<std::pair<mlir::OpOperand *, Element>>
getInputs(const Element &element);

/// Whether a use of a tensor needs more than its sizes.
bool needsElements(mlir::OpOperand &use);

/// Returns the op that has `use`, or the linalg op whose body that is in.
mlir::Operation *getUser(mlir::OpOperand &use);

} // namespace ccv::raising

#endif // CCV_LIB_CONVERSION_LINALGTOCCV_ELEMENT_H

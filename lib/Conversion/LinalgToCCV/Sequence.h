//===- Sequence.h - A tensor as pieces along time ---------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_LINALGTOCCV_SEQUENCE_H
#define CCV_LIB_CONVERSION_LINALGTOCCV_SEQUENCE_H

#include "Element.h"

namespace ccv::raising {

/// A stretch of time in which the samples have one source.
struct Piece {
  enum class Kind : uint8_t {
    Samples,
    /// +0.
    Zeros,
    /// Another constant, or elements that were never written.
    Filler
  };

  Kind kind;
  Linear begin, end;
  /// Of samples. If the piece has only one, it may lack the axis of time.
  Element element;
  /// The tensors that join it to other pieces, from the outermost on.
  llvm::SmallVector<mlir::Value> joins;
};

/// In the order of time.
using Sequence = llvm::SmallVector<Piece, 2>;

/// Says what `element`, of a tensor, is for each value of `time` that is within
/// that tensor. It looks through concatenations, padding and insertions, but
/// for those that are to be `kept` whole.
Sequence describe(Solver &solver, const Element &element, Symbol time,
                  llvm::ArrayRef<mlir::Value> kept = {});

/// Returns a dimension along which the tensor of `element` joins pieces.
std::optional<size_t> findJoinedDim(Solver &solver, const Element &element);

/// If `element` is all of one of the tensors in a stack, returns it there.
std::optional<Element> findPart(Solver &solver, const Element &element);

} // namespace ccv::raising

#endif // CCV_LIB_CONVERSION_LINALGTOCCV_SEQUENCE_H

//===- Index.h - Index arithmetic and control flow --------------*- C++ -*-===//

#ifndef CCV_EMIT_INDEX_H
#define CCV_EMIT_INDEX_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

namespace ccv {

using LocBuilder = mlir::ImplicitLocOpBuilder;

/// A signed index that is either a constant or an SSA value. Its operators emit
/// `arith` ops at the builder's insertion point and fold constants, so that an
/// emitter can spell a formula as a formula.
class Index {
public:
  /*implicit*/ Index(int64_t constant) : constant(constant) {}
  /// `value` is an index, or an integer to sign-extend to one.
  Index(LocBuilder &builder, mlir::OpFoldResult value);

  /// Returns the same number as an i32, which it must fit. Results that depend
  /// only on such numbers and constants are i32 too, and must also fit. On a
  /// GPU that halves their registers.
  Index narrow() const;
  Index narrowLike(Index other) const {
    return other.isNarrow() ? narrow() : *this;
  }
  /// Undoes that, for a result that might not fit.
  Index widen() const;
  bool isNarrow() const { return value && !value.getType().isIndex(); }

  std::optional<int64_t> getConstant() const {
    return value ? std::nullopt : std::optional(constant);
  }
  mlir::Value getValue(LocBuilder &b) const;
  mlir::OpFoldResult getFoldResult(LocBuilder &b) const;

  friend Index operator+(Index lhs, Index rhs);
  friend Index operator-(Index lhs, Index rhs);
  friend Index operator*(Index lhs, Index rhs);
  /// For division, neither side may be negative.
  friend Index operator/(Index lhs, Index rhs);
  friend Index operator%(Index lhs, Index rhs);
  friend Index min(Index lhs, Index rhs);
  friend Index max(Index lhs, Index rhs);

  /// Returns values of one type: i32 if that loses nothing, and else index.
  static llvm::SmallVector<mlir::Value> unify(LocBuilder &b,
                                              llvm::ArrayRef<Index> indices);
  /// Takes a result that was computed from such values, and keeps its type.
  static Index wrap(LocBuilder &b, mlir::Value result);

private:
  template <typename OpT, typename Fold>
  static Index combine(Index lhs, Index rhs, Fold fold);

  int64_t constant = 0;
  LocBuilder *builder = nullptr;
  mlir::Value value;
};

inline Index ceilDiv(Index lhs, Index rhs) { return (lhs + (rhs - 1)) / rhs; }
inline Index roundDown(Index lhs, Index rhs) { return lhs / rhs * rhs; }

mlir::Value getBool(LocBuilder &b, bool value);
mlir::Value negate(LocBuilder &b, mlir::Value condition);
mlir::Value allOf(LocBuilder &b, llvm::ArrayRef<mlir::Value> conditions);
mlir::Value anyOf(LocBuilder &b, llvm::ArrayRef<mlir::Value> conditions);
mlir::Value isEqual(LocBuilder &b, Index lhs, Index rhs);
mlir::Value isLess(LocBuilder &b, Index lhs, Index rhs);
mlir::Value isAtMost(LocBuilder &b, Index lhs, Index rhs);
inline mlir::Value isNonZero(LocBuilder &b, mlir::Value bits) {
  return negate(b, isEqual(b, Index::wrap(b, bits), 0));
}
Index select(LocBuilder &b, mlir::Value condition, Index ifTrue, Index ifFalse);
/// The same with a branch, so that `ifTrue` runs only if it is chosen. Both
/// must fit an i32, since the result is narrow.
Index selectLazily(LocBuilder &b, mlir::Value condition,
                   llvm::function_ref<Index()> ifTrue, Index ifFalse);

/// Emits `for (i = begin; i < end; i += step) body(i)`. Constant bounds that
/// give at most one iteration emit no loop.
void buildFor(LocBuilder &b, Index begin, Index end, Index step,
              llvm::function_ref<void(Index)> body);

/// Emits only the branch that is taken, if `condition` is a constant.
void buildIf(LocBuilder &b, mlir::Value condition,
             llvm::function_ref<void()> then,
             llvm::function_ref<void()> otherwise = nullptr);

/// The same two, for a body that assigns to the elements of `arrays`. Tensors
/// are carried through the op, and memrefs stay as they are.
void buildFor(LocBuilder &b, Index begin, Index end, Index step,
              llvm::MutableArrayRef<mlir::Value> arrays,
              llvm::function_ref<void(Index)> body);
void buildIf(LocBuilder &b, mlir::Value condition,
             llvm::MutableArrayRef<mlir::Value> arrays,
             llvm::function_ref<void()> then);

/// Returns an i1: whether `holds` for each index of such a loop. With no branch
/// in it, no load waits for another.
mlir::Value buildAll(LocBuilder &b, Index begin, Index end, Index step,
                     llvm::function_ref<mlir::Value(Index)> holds);

/// Emits a binary search for the first index in [begin, end) at which `holds`
/// is false, or `end`. `holds` must be true on a prefix of the range only.
Index buildPartitionPoint(LocBuilder &b, Index begin, Index end,
                          llvm::function_ref<mlir::Value(Index)> holds);

} // namespace ccv

#endif // CCV_EMIT_INDEX_H

//===- Linear.h - Sums of multiples of unknowns -----------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_LINALGTOCCV_LINEAR_H
#define CCV_LIB_CONVERSION_LINALGTOCCV_LINEAR_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>

namespace ccv::raising {

/// An unknown integer. The Solver that made it says what it stands for.
using Symbol = unsigned;

/// A constant plus multiples of symbols. Like an index, it wraps at 64 bits.
class Linear {
public:
  using Term = std::pair<Symbol, int64_t>;

  /*implicit*/ Linear(int64_t offset = 0) : offset(offset) {}
  static Linear of(Symbol symbol) {
    Linear result;
    result.terms.emplace_back(symbol, 1);
    return result;
  }

  std::optional<int64_t> getConstant() const {
    return terms.empty() ? std::optional(offset) : std::nullopt;
  }
  int64_t getOffset() const { return offset; }
  llvm::ArrayRef<Term> getTerms() const { return terms; }
  int64_t getFactor(Symbol symbol) const {
    for (auto [own, factor] : terms)
      if (own == symbol)
        return factor;
    return 0;
  }
  Linear substitute(Symbol symbol, const Linear &value) const {
    return *this + ((value - of(symbol)) * getFactor(symbol));
  }

  friend Linear operator+(Linear lhs, const Linear &rhs) {
    lhs.offset = add(lhs.offset, rhs.offset);
    for (Term term : rhs.terms) {
      auto *place = llvm::lower_bound(lhs.terms, term, llvm::less_first());
      if (place == lhs.terms.end() || place->first != term.first)
        lhs.terms.insert(place, term);
      else
        place->second = add(place->second, term.second);
    }
    lhs.dropZeros();
    return lhs;
  }
  friend Linear operator*(Linear lhs, int64_t factor) {
    lhs.offset = multiply(lhs.offset, factor);
    for (Term &term : lhs.terms)
      term.second = multiply(term.second, factor);
    lhs.dropZeros();
    return lhs;
  }
  friend Linear operator-(const Linear &lhs, const Linear &rhs) {
    return lhs + (rhs * -1);
  }
  friend bool operator==(const Linear &lhs, const Linear &rhs) {
    return lhs.offset == rhs.offset && lhs.terms == rhs.terms;
  }
  friend bool operator!=(const Linear &lhs, const Linear &rhs) {
    return !(lhs == rhs);
  }

private:
  void dropZeros() {
    llvm::erase_if(terms, [](Term term) { return term.second == 0; });
  }
  static int64_t add(uint64_t lhs, uint64_t rhs) { return lhs + rhs; }
  static int64_t multiply(uint64_t lhs, uint64_t rhs) { return lhs * rhs; }

  int64_t offset;
  /// In the order of their symbols, and with no factor of 0.
  llvm::SmallVector<Term, 2> terms;
};

} // namespace ccv::raising

#endif // CCV_LIB_CONVERSION_LINALGTOCCV_LINEAR_H

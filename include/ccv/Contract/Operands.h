//===- Operands.h - The ops and their operands ------------------*- C++ -*-===//
//
// The table of Operands.def, free of MLIR so that the verifier, the runtime and
// Python can share it. N is the number of tokens, B of sequences, C of channels
// and K of taps; d is the dilation, P = (K - 1) * d the samples of history and
// U the capture capacity. A pool has S slots of W samples. In the dynamic mode,
// a token has J deltas for each group of g channels. A *stacked* batch has B
// sequences of L tokens, and gives its tokens as [B, L, C] in place of [N, C].
// A sequence has M snapshots.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_CONTRACT_OPERANDS_H
#define CCV_CONTRACT_OPERANDS_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ccv {

enum class OpKind : uint8_t { Varlen, Pooled, Commit, Grad };

/// The ops' names in MLIR and in Python, by OpKind.
inline constexpr std::array<std::string_view, 4> opNames = {
    "varlen_causal_conv", "pooled_causal_conv", "commit_state",
    "varlen_causal_conv_grad"};

constexpr std::string_view getName(OpKind kind) {
  return opNames[static_cast<size_t>(kind)];
}

constexpr bool hasPool(OpKind kind) {
  return kind == OpKind::Pooled || kind == OpKind::Commit;
}

enum class Operand : uint8_t {
#define CCV_OPERAND(Id, ...) Id,
#include "ccv/Contract/Operands.def"
};

inline constexpr std::array allOperands = {
#define CCV_OPERAND(Id, ...) Operand::Id,
#include "ccv/Contract/Operands.def"
};

enum class Role : uint8_t { Read, Written, Updated };

enum class Elements : uint8_t {
  /// T, which is the type of the tokens.
  Data,
  /// The type of the weights: T or f32.
  Coefficients,
  /// i32.
  Integers,
  /// i1.
  Flags,
  /// T or f32.
  Samples,
  /// f32.
  Sums,
  /// T or f32, whatever the other operands are.
  Deltas,
};

/// What one dimension of an operand counts.
enum class Dim : uint8_t {
  None,
  Tokens,
  Sequences,
  Offsets,
  Channels,
  One,
  Taps,
  Capacity,
  History,
  Slots,
  Width,
  Deltas,
  Groups,
  Scratch,
  Length,
  Snapshots,
};

/// What the docs and the messages call each Dim.
inline constexpr std::array<std::string_view, 16> dimSymbols = {
    "",  "N", "B", "B + 1", "C",     "1", "K", "U",
    "P", "S", "W", "J",     "C / g", "X", "L", "M"};

constexpr std::string_view getSymbol(Dim dim) {
  return dimSymbols[static_cast<size_t>(dim)];
}

/// Whether a kernel is compiled for one size in `dim`. It serves any other.
constexpr bool isSpecialized(Dim dim) {
  return dim == Dim::One || dim == Dim::Taps || dim == Dim::Capacity ||
         dim == Dim::History || dim == Dim::Width;
}

/// One row of Operands.def.
struct OperandInfo {
  /// In the op's syntax and in messages.
  std::string_view name;
  Role role;
  Elements elements;
  /// The one that gives its shape.
  std::string_view constraint;
  /// Each has a bit for each OpKind.
  uint8_t requiredBy, optionalFor;
  /// Is padded with None.
  std::array<Dim, 3> dims;
};

namespace table {

constexpr uint8_t getBit(OpKind kind) { return 1 << static_cast<int>(kind); }

// The words that Operands.def and Attributes.def are written in.
inline constexpr uint8_t none = 0, varlen = getBit(OpKind::Varlen),
                         pooled = getBit(OpKind::Pooled),
                         commit = getBit(OpKind::Commit),
                         grad = getBit(OpKind::Grad), convs = varlen | pooled,
                         pools = pooled | commit, taps = convs | grad,
                         plain = varlen | grad, sparse = pooled | grad;
inline constexpr Dim n = Dim::Tokens, b = Dim::Sequences,
                     bPlusOne = Dim::Offsets, c = Dim::Channels, one = Dim::One,
                     k = Dim::Taps, u = Dim::Capacity, p = Dim::History,
                     s = Dim::Slots, w = Dim::Width, j = Dim::Deltas,
                     groups = Dim::Groups, x = Dim::Scratch, m = Dim::Snapshots;

inline constexpr std::array<OperandInfo, allOperands.size()> operandRows = {{
#define CCV_OPERAND(Id, name, field, role, elements, constraint, requiredBy,   \
                    optionalFor, ...)                                          \
  {name,       Role::role,  Elements::elements, constraint,                    \
   requiredBy, optionalFor, {__VA_ARGS__}},
#include "ccv/Contract/Operands.def"
}};

} // namespace table

constexpr const OperandInfo &getInfo(Operand operand) {
  return table::operandRows[static_cast<size_t>(operand)];
}

constexpr std::string_view getName(Operand operand) {
  return getInfo(operand).name;
}

constexpr const std::array<Dim, 3> &getDims(Operand operand) {
  return getInfo(operand).dims;
}

/// Whether it has an element for each token and channel.
constexpr bool isPerToken(Operand operand) {
  return getDims(operand)[0] == Dim::Tokens &&
         getDims(operand)[1] == Dim::Channels;
}

constexpr std::array<Dim, 3> getDims(Operand operand, bool isStacked) {
  if (isStacked && isPerToken(operand))
    return {Dim::Sequences, Dim::Length, Dim::Channels};
  return getDims(operand);
}

constexpr int64_t getRank(Operand operand, bool isStacked = false) {
  int64_t rank = 0;
  for (Dim dim : getDims(operand, isStacked))
    rank += dim == Dim::None ? 0 : 1;
  return rank;
}

constexpr bool isOutput(Operand operand) {
  return getInfo(operand).role != Role::Read;
}

constexpr bool isState(Operand operand) {
  Dim last = getDims(operand).back();
  return last == Dim::History || last == Dim::Width;
}

constexpr bool isFused(Operand operand) {
  return operand == Operand::InputGate || operand == Operand::OutputGate ||
         operand == Operand::Residual;
}

/// The input that may be the very same view as `output`, if there is one.
constexpr std::optional<Operand> getInPlaceSource(Operand output) {
  if (output == Operand::FinalState)
    return Operand::InitialState;
  if (output == Operand::Output)
    return Operand::Residual;
  return std::nullopt;
}

constexpr bool isRequired(OpKind kind, Operand operand) {
  return (getInfo(operand).requiredBy & table::getBit(kind)) != 0;
}

constexpr bool isOptional(OpKind kind, Operand operand) {
  return (getInfo(operand).optionalFor & table::getBit(kind)) != 0;
}

constexpr bool takes(OpKind kind, Operand operand) {
  return isRequired(kind, operand) || isOptional(kind, operand);
}

/// The operand that `kind` reads its states from, and the one it writes, which
/// a gradient lacks.
constexpr Operand getOldState(OpKind kind) {
  return hasPool(kind) ? Operand::StatePool : Operand::InitialState;
}
constexpr Operand getNewState(OpKind kind) {
  return hasPool(kind) ? Operand::StatePool : Operand::FinalState;
}

/// The [..., C] operand that holds the tokens.
constexpr Operand getTokens(OpKind kind) {
  return kind == OpKind::Commit ? Operand::Captured : Operand::Input;
}

/// Iterates in the table's order. A call has few of the operands, and its
/// checks are quicker for never visiting the others.
class OperandSet {
public:
  template <typename Predicate>
  static constexpr OperandSet where(Predicate holds) {
    OperandSet set;
    // Every call asks which operands it has, and a loop would not be unrolled.
#define CCV_OPERAND(Id, ...)                                                   \
  set.bits |= (holds(Operand::Id) ? 1ULL : 0ULL)                               \
              << static_cast<int>(Operand::Id);
#include "ccv/Contract/Operands.def"
    return set;
  }

  constexpr void insert(Operand operand) {
    bits |= 1ULL << static_cast<int>(operand);
  }
  constexpr OperandSet operator|(OperandSet other) const {
    other.bits |= bits;
    return other;
  }
  constexpr OperandSet operator-(OperandSet other) const {
    other.bits = bits & ~other.bits;
    return other;
  }

  // A set is its own iterator.
  OperandSet begin() const { return *this; }
  OperandSet end() const { return {}; }
  Operand operator*() const {
    return static_cast<Operand>(__builtin_ctzll(bits));
  }
  void operator++() { bits &= bits - 1; }
  bool operator!=(OperandSet other) const { return bits != other.bits; }

private:
  static_assert(allOperands.size() <= 64);
  uint64_t bits = 0;
};

/// One T for each operand, or none where the operand is absent.
template <typename T>
class PerOperand {
public:
  std::optional<T> &operator[](Operand operand) {
    return elements[static_cast<size_t>(operand)];
  }
  const std::optional<T> &operator[](Operand operand) const {
    return elements[static_cast<size_t>(operand)];
  }

  OperandSet getPresent() const {
    return OperandSet::where(
        [&](Operand operand) { return (*this)[operand].has_value(); });
  }

private:
  std::array<std::optional<T>, allOperands.size()> elements;
};

/// Returns the forward op that a call means, given which operands it `has`. A
/// fixture never names its op, and a CcvCall need not.
template <typename Has>
OpKind inferOpKind(Has has) {
  if (has(Operand::Captured) || has(Operand::Accepted))
    return OpKind::Commit;
  return has(Operand::StatePool) || has(Operand::Slots) ? OpKind::Pooled
                                                        : OpKind::Varlen;
}

} // namespace ccv

#endif // CCV_CONTRACT_OPERANDS_H

//===- Constraints.cpp - The constraints C1 to C14 ------------------------===//

#include "ccv/Contract/Constraints.h"
#include "ccv/Contract/GradientScratch.h"

using namespace ccv;
using std::to_string;

Status ccv::violation(std::string_view constraint, std::string_view subject,
                      std::string_view expected, std::string_view found,
                      Status::Kind kind) {
  std::string message(constraint);
  message.append(": ").append(subject).append(": expected ").append(expected);
  return Status::failure(message.append(", found ").append(found), kind);
}

Status ccv::violation(Rule rule, std::string_view found) {
  constexpr std::array<std::array<const char *, 3>, 9> rules = {{
      {"R1", "offsets", "a first offset of 0"},
      {"R2", "offsets", "none below the one before it"},
      {"R3", "offsets", "an end at N, or with a pool before it"},
      {"R4", "slots", "every slot below S"},
      {"R5", "slots", "no other use of a slot that is written"},
      {"R6", "accepted", "counts from 0 to U, and a path within the capture"},
      {"R7", "cursor",
       "a history and drafts within the slot, or in a ring no negative count"},
      {"R8", "parents", "-1 or an earlier token of the same sequence"},
      {"R9", "snapshot_ends", "ends from 0 to the sequence's length"},
  }};
  auto [name, subject, expected] = rules[static_cast<size_t>(rule)];
  return violation(name, subject, expected, found);
}

static bool isStatic(int64_t size) { return size != ArrayType::dynamic; }

static std::string describeShape(const ArrayType &type) {
  if (type.rank == ArrayType::unranked)
    return "no rank";
  if (type.rank > ArrayType::maxRank)
    return "rank " + to_string(type.rank);
  std::string text = "[";
  for (int64_t dim = 0; dim < type.rank; ++dim) {
    text += dim == 0 ? "" : ", ";
    text += isStatic(type.shape[dim]) ? to_string(type.shape[dim]) : "?";
  }
  return text + "]";
}

/// By OpKind.
static constexpr auto required = [] {
  std::array<OperandSet, opNames.size()> sets;
  for (size_t kind = 0; kind < sets.size(); ++kind)
    sets[kind] = OperandSet::where([&](Operand operand) {
      return isRequired(static_cast<OpKind>(kind), operand);
    });
  return sets;
}();

namespace {

/// Learns N, B, C, K and P from the operands in the constraints' order, and
/// holds each later operand to what is known by then. An operand that no check
/// names is held to its row of Operands.def. A check returns false once it has
/// recorded a violation.
class ConstraintChecker {
public:
  ConstraintChecker(OpKind kind, const Attributes &attributes,
                    const PerOperand<ArrayType> &types)
      : kind(kind), attributes(attributes), types(types),
        present(types.getPresent()) {
    sizes.fill(ArrayType::dynamic);
    size(Dim::One) = 1;
    isStacked = types[Operand::Input] && types[Operand::Input]->rank == 3 &&
                !types[Operand::Offsets];
  }

  Status check() {
    CCV_TRY(checkAttributes(kind, attributes));
    bool isValid =
        checkPresence() &&
        (kind == OpKind::Commit ? checkCommit() : checkConvolution()) &&
        checkGroups() && checkDynamicMode() && matchOthers(Role::Read) &&
        checkElementTypes() && matchOthers(Role::Updated) &&
        matchOthers(Role::Written) && checkScratch();
    return isValid ? Status::success() : status;
  }

private:
  bool checkConvolution() {
    size(Dim::Capacity) = attributes.captureCapacity;
    return checkInput() && checkWeight() && checkOffsets() &&
           matchIfPresent(Operand::Bias) &&
           (hasPool(kind) ? checkPool() : match(Operand::InitialState)) &&
           checkEqualLengths() && checkCaptureCount() &&
           checkApart(Operand::Padding,
                      {Operand::Cursor, Operand::FinalStateGrad,
                       Operand::InitialStateGrad});
  }

  bool checkCommit() {
    size(Dim::History) = 0;
    return checkPool() && checkChannels("C5", "state_pool") &&
           checkLimit("slots", "sequences", size(Dim::Sequences), maxCount) &&
           match(Operand::Captured) &&
           (size(Dim::Capacity) <= getMaxCapacity(kind) ||
            fail("C10", "state_update",
                 "U of at most " + to_string(getMaxCapacity(kind)),
                 to_string(size(Dim::Capacity))));
  }

  bool checkPresence() {
    for (Operand operand : present)
      if (!takes(kind, operand))
        return fail("C5", getName(operand),
                    "no operand in " + std::string(getName(kind)),
                    describeShape(*types[operand]));
    return true;
  }

  bool checkChannels(const char *constraint, const char *subject) {
    int64_t channels = size(Dim::Channels);
    return !isStatic(channels) || channels >= 1 ||
           fail(constraint, subject, "at least 1 channel", to_string(channels));
  }

  bool checkInput() {
    return match(Operand::Input) && checkChannels("C1", "input") &&
           (!isStacked || checkStack()) &&
           checkLimit("input", "tokens", size(Dim::Tokens), maxCount);
  }

  bool checkStack() {
    for (Operand operand : present)
      if (isFused(operand) || operand == Operand::KernelDelta)
        return fail("C1", "input",
                    "shape [N, C] with " + std::string(getName(operand)),
                    describeShape(*types[Operand::Input]));
    int64_t sequences = size(Dim::Sequences), length = size(Dim::Length);
    if (!checkLimit("input", "sequences", sequences, maxCount) ||
        !checkLimit("input", "tokens", length, maxCount))
      return false;
    if (isStatic(sequences) && isStatic(length))
      size(Dim::Tokens) = sequences * length;
    int64_t given = attributes.tokensPerSequence;
    return given == 0 || given == length || !isStatic(given) ||
           !isStatic(length) ||
           fail("C3", "tokens_per_sequence", "0 or L = " + to_string(length),
                to_string(given));
  }

  bool checkWeight() {
    if (!match(Operand::Weight) || !checkChannels("C2", "weight"))
      return false;
    int64_t taps = size(Dim::Taps);
    if (!isStatic(taps))
      return fail("C2", "weight", "a static number of taps", "?");
    if (taps < 1)
      return fail("C2", "weight", "at least 1 tap", to_string(taps));
    if (!checkLimit("weight", "taps", taps, maxTaps))
      return false;
    if (taps > 1 && attributes.dilation > maxHistory / (taps - 1))
      return fail("limit", "dilation",
                  "(K - 1) * dilation of at most " + to_string(maxHistory),
                  to_string(taps - 1) + " * " + to_string(attributes.dilation));
    size(Dim::History) = (taps - 1) * attributes.dilation;
    return true;
  }

  bool checkOffsets() {
    if (isStacked)
      return true;
    if (attributes.tokensPerSequence != 0)
      return checkTokensPerSequence();
    if (!match(Operand::Offsets))
      return false;
    int64_t count = size(Dim::Offsets);
    if (!isStatic(count))
      return true;
    // A pooled batch may be empty.
    if (!hasPool(kind) && count < 2)
      return fail("C3", "offsets", "at least 2 elements", to_string(count));
    if (count < 1)
      return fail("C3", "offsets", "at least 1 element", to_string(count));
    size(Dim::Sequences) = count - 1;
    return checkLimit("offsets", "sequences", count - 1, maxCount);
  }

  bool checkTokensPerSequence() {
    int64_t length = attributes.tokensPerSequence;
    int64_t tokens = size(Dim::Tokens);
    if (types[Operand::Offsets])
      return fail("C3", "tokens_per_sequence", "0, since there are offsets",
                  to_string(length));
    if (!isStatic(length) || !isStatic(tokens))
      return true;
    if (tokens % length != 0)
      return fail("C3", "tokens_per_sequence",
                  "a divisor of N = " + to_string(tokens), to_string(length));
    size(Dim::Sequences) = tokens / length;
    return true;
  }

  /// Without offsets, B is known only once the states are.
  bool checkEqualLengths() {
    int64_t tokens = size(Dim::Tokens);
    int64_t sequences = size(Dim::Sequences);
    if (types[Operand::Offsets] || !isStatic(sequences))
      return true;
    if (!hasPool(kind) && sequences == 0)
      return fail("C3", "initial_state", "at least 1 sequence", "0");
    if (isStatic(tokens) && (sequences ? tokens % sequences : tokens) != 0)
      return fail("C3", "input",
                  "a multiple of B = " + to_string(sequences) +
                      " tokens, since there are no offsets",
                  to_string(tokens));
    return checkLimit("input", "sequences", sequences, maxCount);
  }

  bool checkPool() {
    if (!match(Operand::StatePool))
      return false;
    int64_t width = size(Dim::Width);
    if (isStatic(width) && width < size(Dim::History))
      return fail("C5", "state_pool",
                  "W of at least P = " + to_string(size(Dim::History)),
                  to_string(width));
    return checkLimit("state_pool", "samples", width, maxHistory) &&
           checkLayoutOperands() && checkSnapshots() && checkSlots() &&
           matchIfPresent(Operand::HasInitialState) &&
           matchIfPresent(Operand::WriteSlots) &&
           (!hasCursor() || match(Operand::Cursor));
  }

  bool hasCursor() const {
    return attributes.get<StateLayout>(AttrKind::StateLayout) !=
           StateLayout::Shift;
  }

  bool checkLayoutOperands() {
    auto because = [&](const char *expected) {
      return expected +
             (", since state_layout is \"" + attributes.stateLayout) + '"';
    };
    auto lacks = [&](Operand operand) {
      return !types[operand] ||
             fail("C5", getName(operand), because("no operand"),
                  describeShape(*types[operand]));
    };
    if (!hasCursor())
      return lacks(Operand::Cursor);
    return lacks(Operand::HasInitialState) && lacks(Operand::WriteSlots) &&
           (attributes.captureCapacity == 0 ||
            fail("C5", "state_update_capacity", because("0"),
                 to_string(attributes.captureCapacity))) &&
           lacks(Operand::CaptureCount) && lacks(Operand::Parents) &&
           lacks(Operand::SnapshotEnds) && lacks(Operand::SnapshotSlots);
  }

  bool checkSlots() {
    if (types[Operand::Slots] || types[Operand::WriteSlots] ||
        isRequired(kind, Operand::Slots))
      return match(Operand::Slots);
    int64_t slots = size(Dim::Slots);
    int64_t &sequences = size(Dim::Sequences);
    // Where nothing else tells B, each slot has a sequence.
    if (!isStatic(attributes.tokensPerSequence) && isStatic(slots) &&
        !types[Operand::SnapshotSlots]) {
      if (isStatic(sequences) && sequences != slots)
        return fail("C5", "state_pool",
                    "S = B = " + to_string(sequences) +
                        ", since there are no slots",
                    to_string(slots));
      sequences = slots;
    }
    return !isStatic(slots) || sequences <= slots ||
           fail("C5", "state_pool",
                "S of at least B = " + to_string(sequences) +
                    ", since there are no slots",
                to_string(slots));
  }

  bool checkCaptureCount() {
    if (attributes.captureCapacity > 0)
      return match(Operand::CaptureCount);
    if (const auto &type = types[Operand::CaptureCount])
      return fail("C6", "capture_count",
                  "no operand, since state_update_capacity is 0",
                  describeShape(*type));
    return true;
  }

  bool checkSnapshots() {
    if (!types[Operand::SnapshotEnds] && !types[Operand::SnapshotSlots])
      return true;
    return match(Operand::SnapshotEnds) && match(Operand::SnapshotSlots) &&
           checkLimit("snapshot_ends", "snapshots of a sequence",
                      size(Dim::Snapshots),
                      maxCount / std::max<int64_t>(size(Dim::Sequences), 1));
  }

  bool checkApart(Operand operand, std::initializer_list<Operand> others) {
    for (Operand other : others)
      if (types[operand] && types[other])
        return fail(getInfo(operand).constraint, getName(operand),
                    "no operand with " + std::string(getName(other)),
                    describeShape(*types[operand]));
    return true;
  }

  bool checkGroups() {
    int64_t group = attributes.groupSize, channels = size(Dim::Channels);
    if (!types[Operand::KernelDelta] && !types[Operand::PreviousMask] &&
        !types[Operand::TapDelta])
      return group == 1 || kind == OpKind::Commit ||
             fail("C12", "group_size", "1 without kernel_delta or tap_delta",
                  to_string(group));
    if (isStatic(channels)) {
      if (channels % group != 0)
        return fail("C12", "group_size",
                    "a divisor of C = " + to_string(channels),
                    to_string(group));
      size(Dim::Groups) = channels / group;
    }
    return checkApart(Operand::TapDelta,
                      {Operand::KernelDelta, Operand::PreviousMask});
  }

  bool checkDynamicMode() {
    auto require = [&](bool holds, const char *subject, const char *expected,
                       int64_t found) {
      return holds || fail("C12", subject, expected, to_string(found));
    };
    int64_t offset = attributes.deltaOffset;
    if (!types[Operand::KernelDelta] && !types[Operand::PreviousMask])
      return require(offset == 0, "delta_offset", "0 without kernel_delta",
                     offset);
    if (!match(Operand::KernelDelta) || !match(Operand::PreviousMask))
      return false;
    if (int64_t deltas = size(Dim::Deltas);
        offset > (isStatic(deltas) ? deltas : maxCount) - 2)
      return fail("C12", "delta_offset",
                  "0 to J - 2" +
                      (isStatic(deltas) ? " = " + to_string(deltas - 2) : ""),
                  to_string(offset));
    if (types[Operand::Bias])
      return fail("C12", "bias", "no operand with kernel_delta",
                  describeShape(*types[Operand::Bias]));
    if (attributes.get<Activation>(AttrKind::Activation) != Activation::None)
      return fail("C12", "activation", "\"none\" with kernel_delta",
                  '"' + attributes.activation + '"');
    return require(size(Dim::Taps) == 2, "weight", "2 taps with kernel_delta",
                   size(Dim::Taps)) &&
           require(attributes.dilation == 1, "dilation", "1 with kernel_delta",
                   attributes.dilation);
  }

  bool checkElementTypes() {
    ElementType data = types[getTokens(kind)]->elementType;
    if (data != ElementType::F32 && data != ElementType::F16 &&
        data != ElementType::BF16)
      return failType("C7", getTokens(kind), "f32, f16 or bf16");
    ElementType weight =
        types[Operand::Weight] ? types[Operand::Weight]->elementType : data;
    if (types[Operand::KernelDelta] && !matchType("C12", Operand::Weight, data))
      return false;
    for (Operand operand :
         {Operand::Weight, Operand::StatePool, Operand::TapDelta})
      if (types[operand] && types[operand]->elementType != data &&
          types[operand]->elementType != ElementType::F32)
        return failType("C7", operand,
                        std::string(getName(data)) +
                            (data == ElementType::F32 ? "" : " or f32"));

    for (Operand operand : present) {
      Elements elements = getInfo(operand).elements;
      if ((elements == Elements::Data && !matchType("C7", operand, data)) ||
          (elements == Elements::Coefficients &&
           !matchType("C7", operand, weight)))
        return false;
    }
    return true;
  }

  /// An op may go without, and gets it from the pipeline.
  bool checkScratch() {
    if (!types[Operand::Scratch])
      return true;
    int64_t tokens = size(Dim::Tokens), sequences = size(Dim::Sequences),
            channels = size(Dim::Channels), found = size(Dim::Scratch);
    if (!isStatic(tokens) || !isStatic(sequences) || !isStatic(channels) ||
        !isStatic(found))
      return true;
    int64_t perChannel =
        countScratch<int64_t>(tokens, sequences, 1, size(Dim::Taps));
    return found / perChannel >= channels ||
           fail("C14", "scratch",
                "at least " + to_string(perChannel) + " * " +
                    to_string(channels) + " elements",
                to_string(found));
  }

  /// Matches the operands of one role that no check has named.
  bool matchOthers(Role role) {
    for (Operand operand :
         (present | required[static_cast<size_t>(kind)]) - matched)
      if (getInfo(operand).role == role && !match(operand))
        return false;
    return true;
  }

  bool matchIfPresent(Operand operand) {
    return !types[operand] || match(operand);
  }

  /// Requires the operand to be present as its row describes it. That leaves
  /// the floating-point types, which are C7's.
  bool match(Operand operand) {
    matched.insert(operand);
    const OperandInfo &info = getInfo(operand);
    if (!matchShape(operand))
      return false;
    if (info.elements == Elements::Integers)
      return matchType(info.constraint, operand, ElementType::I32);
    if (info.elements == Elements::Sums)
      return matchType(info.constraint, operand, ElementType::F32);
    return info.elements != Elements::Flags ||
           matchType(info.constraint, operand, ElementType::Bool);
  }

  /// Fills in the sizes that were not known yet.
  bool matchShape(Operand operand) {
    std::array<Dim, 3> dims = getDims(operand, isStacked);
    ArrayType expected{ElementType::Unsupported,
                       getRank(operand, isStacked),
                       {size(dims[0]), size(dims[1]), size(dims[2])}};
    const std::optional<ArrayType> &found = types[operand];
    bool matches = found && found->rank == expected.rank;
    for (int64_t dim = 0; matches && dim < expected.rank; ++dim) {
      int64_t &known = size(dims[dim]);
      if (!isStatic(known))
        known = found->shape[dim];
      matches = !isStatic(found->shape[dim]) || found->shape[dim] == known;
    }
    return matches || failShape(operand, expected);
  }

  bool matchType(std::string_view constraint, Operand operand,
                 ElementType expected) {
    return !types[operand] || types[operand]->elementType == expected ||
           failType(constraint, operand, getName(expected));
  }

  bool checkLimit(const char *subject, const char *unit, int64_t count,
                  int64_t limit) {
    return count <= limit ||
           fail("limit", subject, "at most " + to_string(limit) + " " + unit,
                to_string(count));
  }

  bool failShape(Operand operand, const ArrayType &expected) {
    std::string expectation = "shape [";
    for (int64_t dim = 0; dim < expected.rank; ++dim)
      expectation.append(dim == 0 ? "" : ", ")
          .append(getSymbol(getDims(operand, isStacked)[dim]));
    expectation += "]";
    std::string known = describeShape(expected);
    if (known.find_first_of("0123456789") != std::string::npos)
      expectation += " = " + known;
    return fail(getInfo(operand).constraint, getName(operand), expectation,
                types[operand] ? describeShape(*types[operand]) : "no operand");
  }

  bool failType(std::string_view constraint, Operand operand,
                std::string_view expected) {
    const ArrayType &found = *types[operand];
    return fail(constraint, getName(operand),
                "element type " + std::string(expected),
                found.elementType == ElementType::Unsupported
                    ? found.unsupportedTypeName
                    : getName(found.elementType),
                Status::Kind::InvalidType);
  }

  bool fail(std::string_view constraint, std::string_view subject,
            std::string_view expected, std::string_view found,
            Status::Kind cause = Status::Kind::InvalidValue) {
    status = violation(constraint, subject, expected, found, cause);
    return false;
  }

  int64_t &size(Dim dim) { return sizes[static_cast<size_t>(dim)]; }

  /// N and B are counted in i32.
  static constexpr int64_t maxCount = std::numeric_limits<int32_t>::max();

  OpKind kind;
  const Attributes &attributes;
  const PerOperand<ArrayType> &types;
  OperandSet present, matched;
  bool isStacked;
  std::array<int64_t, dimSymbols.size()> sizes;
  Status status = Status::success();
};

} // namespace

Status ccv::checkConstraints(OpKind kind, const Attributes &attributes,
                             const PerOperand<ArrayType> &types) {
  return ConstraintChecker(kind, attributes, types).check();
}

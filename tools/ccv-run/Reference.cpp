//===- Reference.cpp - The operator in float64 ----------------------------===//

#include "Reference.h"

#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <map>

using namespace ccv;
using llvm::seq;

/// Returns an element of an integer operand, or `absent` without one.
static int64_t getInteger(const HostCall &call, Operand operand, int64_t index,
                          int64_t absent = 0) {
  return call.arrays[operand] ? static_cast<int64_t>(call[operand].get(index))
                              : absent;
}

namespace {

/// One sequence of a call. Without a pool, its slot is its index.
struct ReferenceSequence {
  ReferenceSequence(const HostCall &call, int64_t index)
      : states(call.getOldStates()), tokens(call[getTokens(call.kind)]),
        gate(call.arrays[Operand::InputGate]), channels(states.getShape()[1]),
        width(states.getShape()[2]),
        slot(getInteger(call, Operand::Slots, index, index)),
        writeSlot(
            slot < 0 ? -1 : getInteger(call, Operand::WriteSlots, index, slot)),
        hasState(getInteger(call, Operand::HasInitialState, index, 1)) {
    if (call.arrays[Operand::Accepted]) {
      start = index * tokens.getShape()[1];
      length = getInteger(call, Operand::Accepted, index);
    } else if (!call.arrays[Operand::Offsets]) {
      length = call.attributes.tokensPerSequence;
      start = index * length;
    } else {
      start = getInteger(call, Operand::Offsets, index);
      length = getInteger(call, Operand::Offsets, index + 1) - start;
    }
  }

  /// The W old samples of channel `c`, followed by its tokens.
  double v(int64_t c, int64_t i) const {
    if (i >= width)
      return getSample(((start + i - width) * channels) + c);
    return hasState ? states.get((((slot * channels) + c) * width) + i) : 0;
  }

  /// A sample is a value of T, like those of the state. The product is exact.
  double getSample(int64_t index) const {
    if (!gate)
      return tokens.get(index);
    ElementType type = tokens.getElementType();
    return decode(type, encode(type, tokens.get(index) * gate->get(index)));
  }

  const HostArray &states, &tokens;
  const std::optional<HostArray> &gate;
  int64_t channels, width, slot, writeSlot;
  bool hasState;
  int64_t start = 0, length = 0;
};

} // namespace

using Sequences = std::vector<ReferenceSequence>;

static void computeOutput(const HostCall &call, const Sequences &sequences,
                          ElementSink sink) {
  const HostArray &weight = call[Operand::Weight];
  const std::optional<HostArray> &bias = call.arrays[Operand::Bias];
  int64_t taps = weight.getShape()[2];
  int64_t dilation = call.attributes.dilation;
  bool hasSiLU = call.attributes.activation != "none";
  auto convolve = [&](const ReferenceSequence &sequence, int64_t t, int64_t c) {
    int64_t first = sequence.width - ((taps - 1) * dilation) + t;
    double sum = bias ? bias->get(c) : 0;
    for (int64_t k : seq(taps))
      sum += weight.get((c * taps) + k) * sequence.v(c, first + (k * dilation));
    double result = hasSiLU ? sum / (1 + std::exp(-sum)) : sum;
    int64_t index = ((sequence.start + t) * sequence.channels) + c;
    if (const std::optional<HostArray> &gate = call.arrays[Operand::OutputGate])
      result *= gate->get(index);
    if (const std::optional<HostArray> &added = call.arrays[Operand::Residual])
      result += added->get(index);
    return result;
  };

  int64_t next = 0;
  for (const ReferenceSequence &sequence : sequences)
    for (int64_t t : seq(sequence.length))
      for (int64_t c : seq(sequence.channels))
        sink(next++, sequence.slot < 0 ? 0 : convolve(sequence, t, c));
  while (next < call[Operand::Output].getNumElements())
    sink(next++, 0);
}

static void computeStates(const HostArray &old, const Sequences &sequences,
                          ElementSink sink) {
  std::map<int64_t, const ReferenceSequence *> writers;
  for (const ReferenceSequence &sequence : sequences)
    writers[sequence.writeSlot] = &sequence;

  int64_t next = 0;
  for (int64_t slot : seq(old.getShape()[0])) {
    const ReferenceSequence *writer = writers[slot];
    for (int64_t c : seq(old.getShape()[1]))
      for (int64_t j : seq(old.getShape()[2])) {
        sink(next, writer ? writer->v(c, writer->length + j) : old.get(next));
        ++next;
      }
  }
}

static void computeStateUpdate(const HostCall &call, const Sequences &sequences,
                               ElementSink sink) {
  int64_t next = 0;
  for (auto [index, sequence] : llvm::enumerate(sequences))
    for (int64_t t : seq(call.attributes.captureCapacity)) {
      bool isCaptured = sequence.slot >= 0 && t < sequence.length &&
                        t < getInteger(call, Operand::CaptureCount, index);
      for (int64_t c : seq(sequence.channels))
        sink(next++, isCaptured ? sequence.v(c, sequence.width + t) : 0);
    }
}

static int64_t countSequences(const HostCall &call) {
  if (int64_t length = call.attributes.tokensPerSequence)
    return call[Operand::Input].getShape()[0] / length;
  if (call.arrays[Operand::Offsets])
    return call[Operand::Offsets].getNumElements() - 1;
  return call[Operand::Slots].getNumElements();
}

void ccv::computeReference(const HostCall &call, Operand output,
                           ElementSink sink) {
  Sequences sequences;
  for (int64_t index : seq(countSequences(call)))
    sequences.emplace_back(call, index);

  if (output == Operand::Output)
    computeOutput(call, sequences, sink);
  else if (output == Operand::StateUpdate)
    computeStateUpdate(call, sequences, sink);
  else
    computeStates(call.getOldStates(), sequences, sink);
}

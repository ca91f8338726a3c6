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

/// Returns -1 for the pad slot.
static int64_t getSlot(const HostCall &call, Operand operand, int64_t index,
                       int64_t absent) {
  int64_t slot = getInteger(call, operand, index, absent);
  return slot == call.attributes.padSlot ? -1 : slot;
}

static double roundTo(ElementType type, double value) {
  return decode(type, encode(type, value));
}

namespace {

/// One sequence of a call. Without a pool, its slot is its index.
struct ReferenceSequence {
  ReferenceSequence(const HostCall &call, int64_t index)
      : states(call.getOldStates()), tokens(call[getTokens(call.kind)]),
        gate(call.arrays[Operand::InputGate]), channels(states.getShape()[1]),
        width(states.getShape()[2]),
        slot(getInteger(call, Operand::Padding, index)
                 ? -1
                 : getSlot(call, Operand::Slots, index, index)),
        writeSlot(slot < 0 ? -1
                           : getSlot(call, Operand::WriteSlots, index, slot)),
        hasState(getInteger(call, Operand::HasInitialState, index, 1)),
        layout(call.attributes.stateLayout),
        cursor(getInteger(call, Operand::Cursor, index)) {
    if (const std::optional<HostArray> &weight = call.arrays[Operand::Weight])
      history = (weight->getShape()[2] - 1) * call.attributes.dilation;
    if (call.arrays[Operand::Accepted]) {
      start = index * tokens.getShape()[1];
      length = getInteger(call, Operand::Accepted, index);
    } else if (!call.arrays[Operand::Offsets]) {
      length = tokens.getShape().size() == 3
                   ? tokens.getShape()[1]
                   : call.attributes.tokensPerSequence;
      start = index * length;
    } else {
      start = getInteger(call, Operand::Offsets, index);
      length = getInteger(call, Operand::Offsets, index + 1) - start;
    }
    if (call.arrays[Operand::Path])
      for (int64_t j : seq(length))
        path.push_back(getInteger(call, Operand::Path, start + j));
  }

  /// The same sequence, had it ended with token `end` - 1.
  ReferenceSequence cut(const HostCall &call, int64_t end) const {
    ReferenceSequence result = *this;
    result.length = end;
    if (!call.arrays[Operand::Parents] || slot < 0)
      return result;
    // No tap and no state reaches further back.
    for (int64_t t = end - 1;
         t >= 0 && result.path.size() <= static_cast<size_t>(width);
         t = getInteger(call, Operand::Parents, start + t))
      result.path.push_back(t);
    std::reverse(result.path.begin(), result.path.end());
    result.length = static_cast<int64_t>(result.path.size());
    return result;
  }

  /// The row of the input that has token `t`.
  int64_t getRow(int64_t t) const {
    return start + (path.empty() ? t : path[t]);
  }

  /// The slot's row for channel `c`, before the call.
  double s(int64_t c, int64_t j) const {
    return hasState ? states.get((((slot * channels) + c) * width) + j) : 0;
  }

  /// The history of channel `c`, followed by its tokens. A slot that shifts has
  /// W - P more samples before those.
  double v(int64_t c, int64_t i) const {
    if (i >= history)
      return getSample((getRow(i - history) * channels) + c);
    if (layout == "draft")
      return s(c, cursor - 1 + i);
    if (layout == "ring")
      return s(c, (cursor - history + i + width) % width);
    return s(c, width - history + i);
  }

  /// The slot's row after the call.
  double getNew(int64_t c, int64_t j) const {
    if (layout == "draft")
      return j < history - 1 + length ? v(c, j + 1) : s(c, j);
    if (layout == "shift")
      return v(c, history + length - width + j);
    for (int64_t t = length - 1; t >= 0; --t)
      if ((cursor + t) % width == j)
        return v(c, history + t);
    return s(c, j);
  }

  /// A sample is a value of T, like those of the state. The product is exact.
  double getSample(int64_t index) const {
    if (!gate)
      return tokens.get(index);
    return roundTo(tokens.getElementType(),
                   tokens.get(index) * gate->get(index));
  }

  const HostArray &states, &tokens;
  const std::optional<HostArray> &gate;
  int64_t channels, width, slot, writeSlot;
  bool hasState;
  std::string_view layout;
  int64_t cursor, history = 0, start = 0, length = 0;
  /// Its tokens, unless they are 0, 1, 2 and so on.
  std::vector<int64_t> path;
};

} // namespace

using Sequences = std::vector<ReferenceSequence>;

/// Here alone, every step rounds to T.
static double convolveDynamic(const HostCall &call,
                              const ReferenceSequence &sequence, int64_t t,
                              int64_t c) {
  const HostArray &weight = call[Operand::Weight];
  const HostArray &deltas = call[Operand::KernelDelta];
  auto round = [&](double x) { return roundTo(weight.getElementType(), x); };
  int64_t n = sequence.start + t, o = call.attributes.deltaOffset;
  auto delta = [&](int64_t j) {
    return deltas.get(
        (((n * deltas.getShape()[1]) + j) * deltas.getShape()[2]) +
        (c / call.attributes.groupSize));
  };
  double current =
      round(round(weight.get((2 * c) + 1) + delta(o)) * sequence.v(c, t + 1));
  double previous =
      round(round(round(weight.get(2 * c) + delta(o + 1)) * sequence.v(c, t)) *
            call[Operand::PreviousMask].get(n));
  return round(current + previous);
}

/// The sum before the activation.
static double sumTaps(const HostCall &call, const ReferenceSequence &sequence,
                      int64_t t, int64_t c) {
  const HostArray &weight = call[Operand::Weight];
  const std::optional<HostArray> &bias = call.arrays[Operand::Bias];
  int64_t taps = weight.getShape()[2];
  double sum = bias ? bias->get(c) : 0;
  const std::optional<HostArray> &deltas = call.arrays[Operand::TapDelta];
  int64_t group = ((sequence.getRow(t) * sequence.channels) + c) /
                  call.attributes.groupSize;
  for (int64_t k : seq(taps))
    sum += (weight.get((c * taps) + k) +
            (deltas ? deltas->get((group * taps) + k) : 0)) *
           sequence.v(c, t + (k * call.attributes.dilation));
  return sum;
}

static void computeOutput(const HostCall &call, const Sequences &sequences,
                          ElementSink sink) {
  bool hasSiLU = call.attributes.activation != "none";
  auto convolve = [&](const ReferenceSequence &sequence, int64_t t, int64_t c) {
    double sum = sumTaps(call, sequence, t, c);
    double result = hasSiLU ? sum / (1 + std::exp(-sum)) : sum;
    if (call.arrays[Operand::KernelDelta])
      result = convolveDynamic(call, sequence, t, c);
    int64_t index = (sequence.getRow(t) * sequence.channels) + c;
    if (const std::optional<HostArray> &gate = call.arrays[Operand::OutputGate])
      result *= gate->get(index);
    if (const std::optional<HostArray> &added = call.arrays[Operand::Residual])
      result += added->get(index);
    return result;
  };

  int64_t next = 0;
  for (const ReferenceSequence &sequence : sequences)
    for (int64_t t : seq(sequence.length)) {
      ReferenceSequence upTo = sequence.cut(call, t + 1);
      for (int64_t c : seq(sequence.channels))
        sink(next++,
             sequence.slot < 0 ? 0 : convolve(upTo, upTo.length - 1, c));
    }
  while (next < call[Operand::Output].getNumElements())
    sink(next++, 0);
}

static void computeStates(const HostCall &call, const Sequences &sequences,
                          ElementSink sink) {
  const HostArray &old = call.getOldStates();
  std::map<int64_t, std::optional<ReferenceSequence>> writers;
  for (const ReferenceSequence &sequence : sequences)
    if (sequence.layout == "shift" || sequence.length > 0)
      writers[sequence.writeSlot].emplace(sequence.cut(call, sequence.length));
  if (const std::optional<HostArray> &ends = call.arrays[Operand::SnapshotEnds])
    for (int64_t index : seq(ends->getNumElements())) {
      const ReferenceSequence &sequence =
          sequences[index / ends->getShape()[1]];
      int64_t slot = getSlot(call, Operand::SnapshotSlots, index, -1);
      if (slot >= 0 && sequence.slot >= 0)
        writers[slot].emplace(
            sequence.cut(call, getInteger(call, Operand::SnapshotEnds, index)));
    }

  int64_t next = 0;
  for (int64_t slot : seq(old.getShape()[0])) {
    const std::optional<ReferenceSequence> &writer = writers[slot];
    for (int64_t c : seq(old.getShape()[1]))
      for (int64_t j : seq(old.getShape()[2])) {
        sink(next, writer ? writer->getNew(c, j) : old.get(next));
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
        sink(next++, isCaptured ? sequence.v(c, sequence.history + t) : 0);
    }
}

/// The gradient of the sum before the activation.
static double getSlope(const HostCall &call, const ReferenceSequence &sequence,
                       int64_t t, int64_t c) {
  double slope = call[Operand::OutputGrad].get(
      ((sequence.start + t) * sequence.channels) + c);
  if (call.attributes.activation == "none")
    return slope;
  double sum = sumTaps(call, sequence, t, c),
         sigmoid = 1 / (1 + std::exp(-sum));
  return slope * sigmoid * (1 + (sum * (1 - sigmoid)));
}

/// Each term of the forward formula adds to the gradients of its two factors.
static void computeGradient(const HostCall &call, const Sequences &sequences,
                            Operand output, ElementSink sink) {
  const HostArray &weight = call[Operand::Weight];
  int64_t channels = weight.getShape()[0], taps = weight.getShape()[2];
  std::vector<double> sums(call[output].getNumElements());
  auto add = [&](Operand to, int64_t index, double term) {
    if (to == output)
      sums[index] += term;
  };
  for (const ReferenceSequence &sequence : sequences) {
    if (sequence.slot < 0)
      continue;
    int64_t history = sequence.history;
    auto addToSample = [&](int64_t c, int64_t i, double term) {
      if (i < history)
        add(Operand::InitialStateGrad,
            (((sequence.slot * channels) + c) * history) + i, term);
      else
        add(Operand::InputGrad, ((sequence.start + i - history) * channels) + c,
            term);
    };
    for (int64_t t :
         seq(call.arrays[Operand::OutputGrad] ? sequence.length : 0))
      for (int64_t c : seq(channels)) {
        double slope = getSlope(call, sequence, t, c);
        add(Operand::BiasGrad, c, slope);
        for (int64_t k : seq(taps)) {
          int64_t i = t + (k * call.attributes.dilation);
          add(Operand::WeightGrad, (c * taps) + k, slope * sequence.v(c, i));
          addToSample(c, i, slope * weight.get((c * taps) + k));
        }
      }
    if (const std::optional<HostArray> &last =
            call.arrays[Operand::FinalStateGrad])
      for (int64_t c : seq(channels))
        for (int64_t j : seq(history))
          addToSample(
              c, sequence.length + j,
              last->get((((sequence.slot * channels) + c) * history) + j));
  }
  for (auto [index, sum] : llvm::enumerate(sums))
    sink(index, sum);
}

static int64_t countSequences(const HostCall &call) {
  if (const std::optional<HostArray> &input = call.arrays[Operand::Input];
      input && input->getShape().size() == 3)
    return input->getShape()[0];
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

  if (call.kind == OpKind::Grad)
    computeGradient(call, sequences, output, sink);
  else if (output == Operand::Output)
    computeOutput(call, sequences, sink);
  else if (output == Operand::StateUpdate)
    computeStateUpdate(call, sequences, sink);
  else
    computeStates(call, sequences, sink);
}

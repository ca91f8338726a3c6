//===- Reference.cpp - The operator in float64 ----------------------------===//

#include "Reference.h"

#include "llvm/ADT/Sequence.h"

#include <cmath>

using namespace ccv;
using llvm::seq;

namespace {

/// One sequence of a call.
class ReferenceSequence {
public:
  ReferenceSequence(const HostCall &call, int64_t index)
      : call(call), input(call[Operand::Input]), weight(call[Operand::Weight]),
        state(call[Operand::InitialState]), index(index),
        start(getInteger(Operand::Offsets, index)),
        length(getInteger(Operand::Offsets, index + 1) - start),
        channels(input.getShape()[1]), taps(weight.getShape()[2]),
        history(state.getShape()[2]) {}

  void computeOutput(ElementSink sink) const {
    const std::optional<HostArray> &bias = call.arrays[Operand::Bias];
    bool hasSiLU = call.attributes.activation != "none";
    for (int64_t t : seq(length))
      for (int64_t c : seq(channels)) {
        double sum = bias ? bias->get(c) : 0;
        for (int64_t k : seq(taps))
          sum += weight.get((c * taps) + k) *
                 v(c, t + (k * call.attributes.dilation));
        sink(((start + t) * channels) + c,
             hasSiLU ? sum / (1 + std::exp(-sum)) : sum);
      }
  }

  void computeFinalState(ElementSink sink) const {
    for (int64_t c : seq(channels))
      for (int64_t j : seq(history))
        sink((((index * channels) + c) * history) + j, v(c, length + j));
  }

  void computeStateUpdate(ElementSink sink) const {
    int64_t capacity = call.attributes.captureCapacity;
    for (int64_t t : seq(capacity)) {
      bool isCaptured =
          t < length && t < getInteger(Operand::CaptureCount, index);
      for (int64_t c : seq(channels))
        sink((((index * capacity) + t) * channels) + c,
             isCaptured ? v(c, history + t) : 0);
    }
  }

private:
  /// The history of channel `c`, followed by its samples.
  double v(int64_t c, int64_t i) const {
    if (i < history)
      return state.get((((index * channels) + c) * history) + i);
    return input.get(((start + i - history) * channels) + c);
  }

  int64_t getInteger(Operand operand, int64_t position) const {
    return static_cast<int64_t>(call[operand].get(position));
  }

  const HostCall &call;
  const HostArray &input, &weight, &state;
  int64_t index, start, length, channels, taps, history;
};

} // namespace

void ccv::computeReference(const HostCall &call, Operand output,
                           ElementSink sink) {
  for (int64_t index : seq(call[Operand::Offsets].getNumElements() - 1)) {
    ReferenceSequence sequence(call, index);
    if (output == Operand::Output)
      sequence.computeOutput(sink);
    else if (output == Operand::FinalState)
      sequence.computeFinalState(sink);
    else
      sequence.computeStateUpdate(sink);
  }
}

//===- Rules.cpp - The rules R1 to R7, on the host ------------------------===//

#include "ccv/Contract/Constraints.h"
#include "ccv/Runtime/CallChecks.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

using namespace ccv;
using std::to_string;

template <typename T = int32_t>
static T load(const Call &call, Operand operand, int64_t index) {
  const Buffer &buffer = *call.buffers[operand];
  return static_cast<const T *>(buffer.data)[index * buffer.strides[0]];
}

static int32_t load(const Call &call, Operand operand, int64_t row,
                    int64_t column) {
  const Buffer &buffer = *call.buffers[operand];
  return static_cast<const int32_t *>(
      buffer.data)[(row * buffer.strides[0]) + (column * buffer.strides[1])];
}

/// Returns -1 for the pad slot.
static int64_t loadSlot(const Call &call, Operand operand, int64_t index) {
  int64_t slot = call.buffers[operand] ? load(call, operand, index) : index;
  return slot == call.attributes.padSlot ? -1 : slot;
}

static int64_t getLength(const Call &call, int64_t index) {
  if (!call.buffers[Operand::Offsets])
    return call.getNumTokens() / call.getNumSequences();
  return load(call, Operand::Offsets, index + 1) -
         load(call, Operand::Offsets, index);
}

static bool touchesNoSlot(const Call &call, int64_t index) {
  return loadSlot(call, Operand::Slots, index) < 0 ||
         (call.buffers[Operand::Padding] &&
          load<uint8_t>(call, Operand::Padding, index)) ||
         (call.buffers[Operand::Cursor] && getLength(call, index) == 0);
}

static bool readsState(const Call &call, int64_t index) {
  return !call.buffers[Operand::HasInitialState] ||
         load<uint8_t>(call, Operand::HasInitialState, index);
}

static Operand getWriteSlots(const Call &call) {
  return call.buffers[Operand::WriteSlots] ? Operand::WriteSlots
                                           : Operand::Slots;
}

/// Calls `visit(slot, sequence)` for each sequence that writes a slot.
template <typename Visit>
static void forEachWriter(const Call &call, Visit visit) {
  for (int64_t index = 0, end = call.getNumSequences(); index < end; ++index)
    if (int64_t slot = loadSlot(call, getWriteSlots(call), index);
        slot >= 0 && !touchesNoSlot(call, index))
      visit(slot, index);
}

namespace {
struct Snapshot {
  int32_t slot, sequence, number;
};
} // namespace

/// Lists those that are written, by slot.
static std::vector<Snapshot> listSnapshots(const Call &call) {
  std::vector<Snapshot> snapshots;
  constexpr Operand slots = Operand::SnapshotSlots;
  int64_t count = call.buffers[slots] ? call.getSize(slots, 1) : 0;
  for (int32_t index = 0; count > 0 && index < call.getNumSequences(); ++index)
    for (int32_t number = 0; number < count && !touchesNoSlot(call, index);
         ++number)
      if (int32_t slot = load(call, slots, index, number);
          slot >= 0 && slot != call.attributes.padSlot)
        snapshots.push_back({slot, index, number});
  std::sort(snapshots.begin(), snapshots.end(), [](Snapshot x, Snapshot y) {
    return std::tie(x.slot, x.sequence, x.number) <
           std::tie(y.slot, y.sequence, y.number);
  });
  return snapshots;
}

std::vector<int32_t> ccv::listWrittenSlots(const Call &call) {
  std::vector<int32_t> slots;
  forEachWriter(call, [&](int32_t slot, int32_t) { slots.push_back(slot); });
  for (Snapshot snapshot : listSnapshots(call))
    slots.push_back(snapshot.slot);
  return slots;
}

static std::string nameElement(Operand operand, int64_t index) {
  return std::string(getName(operand)) + "[" + to_string(index) + "]";
}

static Status refuse(const char *rule, const Call &call, Operand operand,
                     int64_t index, const std::string &expected) {
  return violation(rule, nameElement(operand, index), expected,
                   to_string(load(call, operand, index)));
}

static Status refuse(const char *rule, const Call &call, Operand operand,
                     int64_t row, int64_t column, const std::string &expected) {
  return violation(rule,
                   std::string(getName(operand)) + "[" + to_string(row) + ", " +
                       to_string(column) + "]",
                   expected, to_string(load(call, operand, row, column)));
}

static Status checkOffsets(const Call &call) {
  constexpr Operand offsets = Operand::Offsets;
  int64_t sequences = call.getNumSequences();
  int64_t previous = load(call, offsets, 0);
  if (previous != 0)
    return refuse("R1", call, offsets, 0, "0");
  for (int64_t index = 1; index <= sequences; ++index) {
    if (load(call, offsets, index) < previous)
      return refuse("R2", call, offsets, index,
                    "at least " + nameElement(offsets, index - 1) + " = " +
                        to_string(previous));
    previous = load(call, offsets, index);
  }
  int64_t tokens = call.getNumTokens();
  bool mayEndEarly = call.kind == OpKind::Pooled;
  if (mayEndEarly ? previous > tokens : previous != tokens)
    return refuse("R3", call, offsets, sequences,
                  (mayEndEarly ? "at most N = " : "N = ") + to_string(tokens));
  return Status::success();
}

/// The kernel would take any other byte for true in one place and for false in
/// the next.
static Status checkFlags(const Call &call, Operand flags) {
  for (int64_t index = 0; call.buffers[flags] && index < call.getSize(flags, 0);
       ++index)
    if (unsigned flag = load<uint8_t>(call, flags, index); flag > 1)
      return violation("C5", nameElement(flags, index), "0 or 1",
                       to_string(flag));
  return Status::success();
}

static Status checkSlotRange(const Call &call) {
  int64_t numSlots = call.getSize(Operand::StatePool, 0);
  for (Operand slots : {Operand::Slots, Operand::WriteSlots})
    for (int64_t index = 0;
         call.buffers[slots] && index < call.getSize(slots, 0); ++index)
      if (loadSlot(call, slots, index) >= numSlots)
        return refuse("R4", call, slots, index,
                      "a slot below S = " + to_string(numSlots));
  return Status::success();
}

static Status checkSlotConflicts(const Call &call) {
  int64_t sequences = call.getNumSequences();
  Operand written = getWriteSlots(call);

  // Pairs of slot and sequence. Kept between calls, so as not to allocate.
  thread_local std::vector<std::pair<int32_t, int32_t>> writers;
  writers.clear();
  forEachWriter(call, [&](int32_t slot, int32_t index) {
    writers.emplace_back(slot, index);
  });
  std::sort(writers.begin(), writers.end());

  auto checkAccess = [&](Operand operand, int64_t index) {
    int32_t slot = load(call, operand, index);
    auto writer =
        std::lower_bound(writers.begin(), writers.end(), std::pair(slot, 0));
    if (writer == writers.end() || writer->first != slot ||
        writer->second == index)
      return Status::success();
    return violation("R5", nameElement(operand, index),
                     "a slot that no other sequence writes",
                     to_string(slot) + ", which sequence " +
                         to_string(writer->second) + " does");
  };
  for (int64_t index = 0; index < sequences; ++index) {
    if (touchesNoSlot(call, index))
      continue;
    CCV_TRY(checkAccess(written, index));
    if (readsState(call, index) && written != Operand::Slots)
      CCV_TRY(checkAccess(Operand::Slots, index));
  }
  return Status::success();
}

static Status checkSnapshots(const Call &call) {
  std::vector<int64_t> used;
  forEachWriter(call, [&](int64_t slot, int64_t) { used.push_back(slot); });
  for (int64_t index = 0; index < call.getNumSequences(); ++index)
    if (!touchesNoSlot(call, index) && readsState(call, index))
      used.push_back(loadSlot(call, Operand::Slots, index));
  std::sort(used.begin(), used.end());

  int64_t numSlots = call.getSize(Operand::StatePool, 0), previous = -1;
  for (auto [slot, index, number] : listSnapshots(call)) {
    if (slot >= numSlots)
      return refuse("R4", call, Operand::SnapshotSlots, index, number,
                    "a slot below S = " + to_string(numSlots));
    if (std::exchange(previous, slot) == slot ||
        std::binary_search(used.begin(), used.end(), slot))
      return refuse("R5", call, Operand::SnapshotSlots, index, number,
                    "a slot that nothing else reads or writes");
    if (int32_t end = load(call, Operand::SnapshotEnds, index, number);
        end < 0 || end > getLength(call, index))
      return refuse("R9", call, Operand::SnapshotEnds, index, number,
                    "0 to L = " + to_string(getLength(call, index)));
  }
  return Status::success();
}

static Status checkAccepted(const Call &call) {
  int64_t capacity = call.getSize(Operand::Captured, 1);
  for (int64_t index = 0; index < call.getNumSequences(); ++index) {
    int32_t count = load(call, Operand::Accepted, index);
    if (count < 0 || count > capacity)
      return refuse("R6", call, Operand::Accepted, index,
                    "0 to U = " + to_string(capacity));
    for (int64_t at = 0; call.buffers[Operand::Path] && at < count; ++at)
      if (int32_t token = load(call, Operand::Path, index, at);
          token < 0 || token >= capacity)
        return refuse("R6", call, Operand::Path, index, at,
                      "0 to U - 1 = " + to_string(capacity - 1));
  }
  return Status::success();
}

static Status checkParents(const Call &call) {
  for (int64_t index = 0, start = 0; index < call.getNumSequences(); ++index) {
    int64_t length = getLength(call, index);
    int64_t checked = touchesNoSlot(call, index) ? 0 : length;
    for (int64_t token = 0; token < checked; ++token)
      if (int32_t parent = load(call, Operand::Parents, start + token);
          parent < -1 || parent >= token)
        return refuse("R8", call, Operand::Parents, start + token,
                      "-1 or a token before " + to_string(token) +
                          " of sequence " + to_string(index));
    start += length;
  }
  return Status::success();
}

static Status checkCursors(const Call &call) {
  bool isRing = call.attributes.get<StateLayout>(AttrKind::StateLayout) ==
                StateLayout::Ring;
  int64_t history =
      (call.getSize(Operand::Weight, 2) - 1) * call.attributes.dilation;
  int64_t most = call.getStateWidth() - history + 1;
  auto describeMost = [&] { return "W - P + 1 = " + to_string(most); };
  for (int64_t index = 0; index < call.getNumSequences(); ++index) {
    if (touchesNoSlot(call, index))
      continue;
    int32_t cursor = load(call, Operand::Cursor, index);
    if (isRing ? cursor < 0 : cursor < 1 || cursor > most)
      return refuse("R7", call, Operand::Cursor, index,
                    isRing ? "no negative count" : "1 to " + describeMost());
    if (int64_t length = getLength(call, index); !isRing && length > most)
      return violation("R7", "sequence " + to_string(index),
                       "at most " + describeMost() + " tokens",
                       to_string(length));
  }
  return Status::success();
}

Status ccv::checkRules(const Call &call) {
  OpKind kind = call.kind;
  if (call.buffers[Operand::Offsets])
    CCV_TRY(checkOffsets(call));
  CCV_TRY(checkFlags(call, Operand::HasInitialState));
  CCV_TRY(checkFlags(call, Operand::Padding));
  if (call.buffers[Operand::Slots]) {
    CCV_TRY(checkSlotRange(call));
    CCV_TRY(checkSlotConflicts(call));
  }
  if (call.buffers[Operand::SnapshotSlots])
    CCV_TRY(checkSnapshots(call));
  if (call.buffers[Operand::Parents])
    CCV_TRY(checkParents(call));
  if (call.buffers[Operand::Cursor])
    return checkCursors(call);
  return kind == OpKind::Commit ? checkAccepted(call) : Status::success();
}

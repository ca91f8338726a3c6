//===- StateMover.h - Between a sequence's slot and the stack ---*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_CPU_STATEMOVER_H
#define CCV_LIB_KERNEL_CPU_STATEMOVER_H

#include "WorkItem.h"

namespace ccv {

/// Brings a sequence's old state into rows, and stores its new one. A prefill
/// moves all of an item's channels through the window. A decode step moves one
/// tile at a time, through registers.
class StateMover {
public:
  StateMover(WorkItem &item, const Sequence &sequence);

  void loadWindow();
  /// The window must still hold the old state.
  void storeWindow();

  // The rest is for a sequence of one token.

  /// A tile of the old state, with one more row for the token.
  struct Staged {
    mlir::Value rows;
    Span inBlock;
    /// The view that the rows were read from, if it is one.
    mlir::Value old;
  };
  Staged loadTile(Span inBlock);
  /// Returns the row of a token up to 0.
  mlir::Value getRow(const Staged &staged, Index token);
  void storeTile(const Staged &staged, bool streams);
  /// Returns the memory that `storeTile` writes.
  mlir::Value getNewState(Span inBlock);

  /// Whether one tile of the state fills the registers.
  bool isWide() const { return width >= item.plan.schedule.getFlatWidth(); }

private:
  /// How `storeTile` makes the new state. FlatState.h has the first three.
  enum class Method : uint8_t {
    /// A flat slot of drafts, which seen from its cursor shifts like any other.
    Slide,
    /// A flat state that is wide.
    Shift,
    /// A flat state of f32 that is narrow.
    Merge,
    /// Any other slot that has a cursor: each place picks its row.
    Pick,
    /// Any other state: all rows but the first are transposed back.
    Transpose,
  };

  Method chooseMethod();
  Span findWrittenPlaces();
  void storeWholeSlot();
  Index locate(Index token);
  mlir::Value getRows(mlir::Value tile, Index first, int64_t count);
  mlir::Value spillToken(const Staged &staged);

  WorkItem &item;
  LocBuilder &b;
  const Sequence &sequence;
  int64_t lanes, width;
  SlotMap slot;
  Method method;
  /// The places of the slot that one token changes.
  Span written;
  mlir::Value spilled;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_STATEMOVER_H

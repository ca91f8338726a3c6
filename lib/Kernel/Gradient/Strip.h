//===- Strip.h - A few channels, as rows on the stack -----------*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_GRADIENT_STRIP_H
#define CCV_LIB_KERNEL_GRADIENT_STRIP_H

#include "ccv/Emit/Arithmetic.h"
#include "ccv/Emit/Tiles.h"

namespace ccv {

/// Moves `lanes` channels, or the fewer that are left, between an operand in
/// any layout and rows of f32. All rows have `lanes` elements.
class Strip {
public:
  Strip(LocBuilder &b, mlir::Block *scratchBlock, const Arithmetic &arithmetic,
        int64_t lanes, Span channels)
      : b(b), scratchBlock(scratchBlock), arithmetic(arithmetic), lanes(lanes),
        channels(channels) {}

  /// Returns the operand's tile that goes with some rows.
  using Locate = llvm::function_ref<mlir::Value(Span rows, Span channels)>;
  /// The rows from `begin` to `end` of `array`, if there are any.
  struct Rows {
    mlir::Value array;
    Index begin, end;
  };

  /// Each has quick code for the operand's layout.
  void load(Locate from, const Rows &to) const {
    move(from, to, /*isLoad=*/true);
  }
  void store(const Rows &from, Locate to) const {
    move(to, from, /*isLoad=*/false);
  }
  /// Each has little code, and is for rows that are few beside the tokens.
  void loadFew(Locate from, const Rows &to) const {
    moveElements(from, to, /*isLoad=*/true);
  }
  void storeFew(const Rows &from, Locate to) const {
    moveElements(to, from, /*isLoad=*/false);
  }

  /// Prefetches a part of the strip that starts `rowsAhead` and `channelsAhead`
  /// after this one, and may lie outside the operand. A loop whose `rows` go
  /// over a strip from 0 on gets all of it.
  void prefetch(Locate locate, Index rowsAhead, Index channelsAhead,
                Span rows) const;

  Span getChannels() const { return channels; }

private:
  void move(Locate locate, const Rows &rows, bool isLoad) const;
  void moveElements(Locate locate, const Rows &rows, bool isLoad) const;
  void moveBlocks(Locate locate, const Rows &rows, bool isLoad) const;
  void moveRow(Locate locate, mlir::Value array, Index row, Span columns,
               bool isLoad) const;
  void loadBlock(mlir::Value block, mlir::Value to) const;
  void storeBlock(mlir::Value from, mlir::Value block) const;
  void loadPairs(mlir::Value block, mlir::Value to) const;
  void storePairs(mlir::Value from, mlir::Value block) const;
  bool goesInPairs(mlir::Value block) const;
  /// Widens or rounds the rows of a block.
  llvm::SmallVector<mlir::Value> convert(llvm::ArrayRef<mlir::Value> rows,
                                         mlir::Type element) const;

  LocBuilder &b;
  mlir::Block *scratchBlock;
  const Arithmetic &arithmetic;
  int64_t lanes;
  Span channels;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_GRADIENT_STRIP_H

//===- ForwardKernel.cpp - Which work each thread takes -------------------===//

#include "EarlyStart.h"
#include "Grid.h"
#include "Kernels.h"
#include "LoneTile.h"
#include "ThreadEmitter.h"
#include "ccv/Kernel/CUDA/Schedule.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace ccv;
using namespace mlir;

/// Returns how many bits an i32 has up to its highest that is set.
static Index countBits(LocBuilder &b, Value mask) {
  return warpSize - Index::wrap(b, math::CountLeadingZerosOp::create(b, mask));
}

namespace {

class KernelEmitter {
public:
  KernelEmitter(LocBuilder &b, StatefulOp op, CUDAScheduleAttr schedule,
                const DeviceGeometry &geometry, ValueRange parameters)
      : b(b), entry(b.getInsertionBlock()), schedule(schedule),
        geometry(geometry), operands(b, op, Batch::Trust::Unchecked),
        grid{Index(b, parameters[0]).narrow(), Index(b, parameters[1]),
             Index(b, parameters[2]).narrow(), Index(b, parameters[3]),
             Index(b, parameters[4])},
        thread(getThread(b)), lane((thread % warpSize).narrow()),
        warpBegin(roundDown(thread, warpSize) * schedule.getLanes()) {}

  void emit() {
    Index row = getRow(b);
    Index tile = row - countSequenceRows();
    if (geometry.canStartEarly)
      buildIf(b, isEqual(b, grid.startsEarly, 1), [&] {
        buildIf(b, allOf(b, {isLess(b, tile, 0), hasVector()}), [&] {
          buildEarlyPrefetches(b, operands, row, thread * schedule.getLanes());
        });
        buildWaitForPrevious(b);
      });
    auto emitWork = [&] {
      buildIf(b, isLess(b, warpBegin, operands.getNumChannels()), [&] {
        buildIf(
            b, isLess(b, tile, 0), [&] { emitSequences(row.narrow()); },
            [&] { emitTile(tile.narrow()); });
      });
    };
    buildIf(b, isLess(b, tile, grid.numTiles), emitWork,
            [&] { emitCheckRow(b, operands, geometry, tile - grid.numTiles); });
  }

private:
  using EmitFn = function_ref<void(const KernelOperands &, Span channels)>;

  Index countSequenceRows() {
    return ceilDiv(operands.getNumSequences(), geometry.sequencesPerRow);
  }

  /// With flags of padding, each lane looks at one sequence. The first ones are
  /// likely to be the real ones, so they get different rows.
  void emitSequences(Index row) {
    if (geometry.sequencesPerRow == 1) {
      emitSequence(row);
      return;
    }
    Index numRows = countSequenceRows();
    Index own = lane * numRows + row;
    Index hasWork = selectLazily(
        b, isLess(b, own, operands.getNumSequences()),
        [&] {
          // The capture of padding is zeros.
          if (operands.getOp().capturesTokens())
            return Index(1);
          return select(b, operands.loadSequence(own).isPadding, 0, 1);
        },
        0);
    Value mask = buildBallot(b, isEqual(b, hasWork, 1));
    buildIf(b, isNonZero(b, mask), [&] {
      buildFor(b, 0, countBits(b, mask), 1, [&](Index place) {
        buildIf(b, hasRow(b, mask, place),
                [&] { emitSequence((place * numRows + row).narrow()); });
      });
    });
  }

  void emitSequence(Index index) {
    onOwnChannels([&](const KernelOperands &views, Span channels) {
      ThreadEmitter(b, entry, schedule, views, channels)
          .emitSequence(index, grid.meanLength);
    });
  }

  Tile getTile(Index index) {
    Index begin = index * grid.tileLength + geometry.firstTiledToken;
    return {begin,
            min(grid.tileLength, operands.getNumTokens().narrow() - begin)};
  }

  void emitOwnTile(Index index) {
    KernelEmitter placed = *this;
    // The row takes the place of the lane, and the lane that of the row.
    if (geometry.tilesPerWarp > 1) {
      placed.lane = index % warpSize;
      placed.thread = roundDown(thread, warpSize) + placed.lane;
      index = roundDown(index, warpSize) + lane;
    }
    Value exists =
        isLess(b, index.widen() * schedule.getRows(), operands.getNumTokens());
    buildIf(b, exists, [&] {
      placed.onOwnChannels([&](const KernelOperands &views, Span channels) {
        emitLoneTile(b, entry, schedule, views, getTile(index), channels);
      });
    });
  }

  void emitTile(Index index) {
    if (!operands.getOp().convolves())
      return;
    if (hasLoneTiles(operands.getOp())) {
      emitOwnTile(index);
      return;
    }
    Tile tile = getTile(index);
    auto findWork = [&] {
      return findTileWork(b, operands, tile, lane, geometry.headLength,
                          grid.sequencesPerToken);
    };
    // A thread with no channels must still vote, so it only stores nothing.
    auto findOwnWork = [&] {
      TileWork work = findWork();
      Value none = arith::ConstantIntOp::create(b, 0, 32);
      for (Value *mask : {&work.computed, &work.zeroed, &work.broken})
        if (!isZeroInteger(*mask))
          *mask = arith::SelectOp::create(b, hasVector(), *mask, none);
      return work;
    };
    auto emitVector = [&] {
      // Among short sequences most tiles have no work, and should load nothing.
      Value isLong = geometry.sequencesPerRow > 1
                         ? getBool(b, true)
                         : isLess(b, geometry.headLength, grid.meanLength);
      Index hasWork = selectLazily(
          b, negate(b, isLong),
          [&] { return select(b, findWork().hasAny(b), 1, 0); }, 1);
      buildIf(b, isEqual(b, hasWork, 1), [&] {
        onVector([&](const KernelOperands &views, Span channels) {
          ThreadEmitter(b, entry, schedule, views, channels)
              .emitTile(tile, findOwnWork);
        });
      });
    };
    choosePath(emitVector, [&] {
      TileWork work = findWork();
      buildIf(b, work.hasAny(b), [&] {
        onEachChannel([&](const KernelOperands &views, Span channels) {
          ThreadEmitter(b, entry, schedule, views, channels)
              .emitTile(tile, [&] { return work; });
        });
      });
    });
  }

  void onOwnChannels(EmitFn emit) {
    choosePath([&] { buildIf(b, hasVector(), [&] { onVector(emit); }); },
               [&] { onEachChannel(emit); });
  }

  /// Alignment is no part of a specialization, so each warp picks its path.
  void choosePath(function_ref<void()> vectors, function_ref<void()> channels) {
    if (schedule.getLanes() == 1) {
      channels();
      return;
    }
    Value isWhole = isEqual(b, getWarpEnd() % schedule.getLanes(), 0);
    Value isAligned = operands.buildIsAligned(getVectorBytes());
    buildIf(b, arith::AndIOp::create(b, isWhole, isAligned), vectors, channels);
  }

  Value hasVector() {
    return isLess(b, thread * schedule.getLanes(), operands.getNumChannels());
  }

  /// A thread that has no vector gets the first of its warp.
  void onVector(EmitFn emit) {
    Index first =
        select(b, hasVector(), thread * schedule.getLanes(), warpBegin);
    emit(operands.assumeAligned(getVectorBytes()),
         {first, schedule.getLanes()});
  }

  /// Neighbouring threads take neighbouring channels, so accesses coalesce.
  void onEachChannel(EmitFn emit) {
    buildFor(b, warpBegin + lane, getWarpEnd(), warpSize,
             [&](Index channel) { emit(operands, {channel, 1}); });
  }

  Index getWarpEnd() {
    return min(warpBegin + warpSize * schedule.getLanes(),
               operands.getNumChannels());
  }

  int64_t getVectorBytes() {
    return schedule.getLanes() *
           operands.getStorageType().getIntOrFloatBitWidth() / 8;
  }

  LocBuilder &b;
  Block *entry;
  CUDAScheduleAttr schedule;
  DeviceGeometry geometry;
  KernelOperands operands;
  GridParameters<Index> grid;
  /// Its number in its row of the grid, and in its warp.
  Index thread, lane;
  /// The warp's first channel.
  Index warpBegin;
};

} // namespace

void ccv::emitForwardKernel(LocBuilder &b, StatefulOp op,
                            CUDAScheduleAttr schedule,
                            const DeviceGeometry &geometry,
                            ValueRange parameters) {
  KernelEmitter(b, op, schedule, geometry, parameters).emit();
}

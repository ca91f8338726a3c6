//===- PlainCopy.cpp - What a benchmark is timed against ------------------===//

#include "PlainCopy.h"

#include "ccv/Engine/CUDADevice.h"
#include "ccv/Runtime/Overlap.h"
#include "ccv/Support/Errors.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace ccv;
using namespace llvm;
using cuda::getDriver;

static constexpr const char *copyKernel =
#include "Copy.inc"
    ;

/// An operand's memory, from its first element to its last, or none.
static MutableArrayRef<char> getBytes(const Call &call, Operand operand) {
  const std::optional<Buffer> &buffer = call.buffers[operand];
  if (!buffer || buffer->isEmpty())
    return {};
  return {static_cast<char *>(buffer->data),
          static_cast<size_t>(Extent(*buffer).getSize())};
}

namespace {
struct Move {
  ArrayRef<char> from;
  char *to = nullptr;
};

/// The memory traffic of a call.
struct Traffic {
  Traffic() = default;

  /// `spare` takes the states that are updated in place.
  Traffic(const Call &call, char *spare) {
    auto takeRows = [&](Operand operand, int64_t count) {
      // An input may be broadcast, and a padded batch larger than its pool.
      ArrayRef<char> bytes = getBytes(call, operand);
      if (bytes.empty())
        return bytes;
      return bytes.take_front(
          count * call.getNumChannels() *
          getByteWidth(call.buffers[operand]->type.elementType));
    };
    char *output =
        getBytes(call, takes(call.kind, Operand::Output) ? Operand::Output
                                                         : Operand::InputGrad)
            .data();
    moves.push_back(
        {takeRows(Operand::Input, output ? call.getNumTokens() : 0), output});

    char *newStates = getBytes(call, getNewState(call.kind)).data();
    ArrayRef<char> states =
        takeRows(getOldState(call.kind),
                 newStates ? call.getNumSequences() * call.getStateWidth() : 0);
    moves.push_back({states, newStates == states.data() ? spare : newStates});

    for (Operand operand : make_filter_range(allOperands, isFused))
      reads.push_back(takeRows(operand, call.getNumTokens()));
    for (Operand operand : {Operand::Weight, Operand::KernelDelta,
                            Operand::TapDelta, Operand::OutputGrad})
      reads.push_back(getBytes(call, operand));
  }

  /// Has the states come from the slots of `call`, which the host can read.
  void followSlots(const Call &call) {
    const std::optional<Buffer> &slots = call.buffers[Operand::Slots];
    if (!slots || moves.back().from.empty())
      return;
    Move states = moves.pop_back_val();
    const Buffer &pool = *call.buffers[Operand::StatePool];
    int64_t width = getByteWidth(pool.type.elementType);
    for (int64_t index = 0; index < call.getNumSequences(); ++index) {
      int64_t slot =
          static_cast<const int32_t *>(slots->data)[index * slots->strides[0]];
      if (slot < 0 || slot == call.attributes.padSlot)
        continue;
      size_t size =
          std::min<size_t>(call.getNumChannels() * call.getStateWidth() * width,
                           states.from.size());
      moves.push_back({getBytes(call, Operand::StatePool)
                           .drop_front(slot * pool.strides[0] * width)
                           .take_front(size),
                       states.to});
      states = {states.from.drop_front(size), states.to + size};
    }
  }

  Error runOnHost(const Executor &executor) {
    numParts = executor.getNumOwnThreads();
    executor.run(runPart, this, numParts);
    return Error::success();
  }

  Error copyByDriver(cuda::Stream stream) const {
    for (auto [from, to] : moves)
      if (!from.empty())
        if (Error error = toError(getDriver().cuMemcpyDtoDAsync(
                reinterpret_cast<cuda::Pointer>(to),
                reinterpret_cast<cuda::Pointer>(from.data()), from.size(),
                stream)))
          return error;
    return Error::success();
  }

  /// Takes two moves, in whole aligned words. Allocations start at one, so all
  /// are inside.
  Error copyByKernel(cuda::Function kernel, cuda::Stream stream) const {
    constexpr uint64_t wordBytes = 16, threads = 256;
    SmallVector<uint64_t> arguments;
    uint64_t words = 0;
    for (auto [from, to] : moves) {
      arguments.append(
          {alignDown(reinterpret_cast<uint64_t>(to), wordBytes),
           alignDown(reinterpret_cast<uint64_t>(from.data()), wordBytes),
           from.size() / wordBytes});
      words += from.size() / wordBytes;
    }
    SmallVector<void *> parameters(make_pointer_range(arguments));
    return toError(getDriver().cuLaunchKernel(
        kernel, (words / threads) + 1, 1, 1, threads, 1, 1, /*sharedBytes=*/0,
        stream, parameters.data(), nullptr));
  }

  static void runPart(void *closure, int64_t part) {
    constexpr size_t cacheLineBytes = 64;
    const auto &traffic = *static_cast<const Traffic *>(closure);
    auto getPart = [&](ArrayRef<char> bytes) {
      size_t share =
          alignTo(divideCeil(bytes.size(), traffic.numParts), cacheLineBytes);
      return bytes.drop_front(std::min(bytes.size(), share * part))
          .take_front(share);
    };
    for (auto [from, to] : traffic.moves) {
      ArrayRef<char> own = getPart(from);
      llvm::copy(own, to + (own.data() - from.data()));
    }
    for (ArrayRef<char> bytes : traffic.reads) {
      ArrayRef<char> own = getPart(bytes);
      for (size_t line = 0; line < own.size(); line += cacheLineBytes)
        std::ignore = +static_cast<const volatile char &>(own[line]);
    }
  }

  SmallVector<Move> moves;
  /// The inputs that are not copied. Only the host reads them.
  SmallVector<ArrayRef<char>> reads;
  unsigned numParts = 1;
};
} // namespace

static Expected<std::vector<TimedFn>> recordOnHost(const Call &call,
                                                   Device &device) {
  Expected<std::shared_ptr<char>> spare =
      device.allocate(getBytes(call, getOldState(call.kind)).size());
  if (!spare)
    return spare.takeError();
  Traffic traffic(call, spare->get());
  traffic.followSlots(call);
  return std::vector{cantFail(
      device.record(1, [&device, traffic, spare = *spare](size_t) mutable {
        return traffic.runOnHost(device.getExecutor());
      }))};
}

/// One is the driver's copy, and one a plain kernel.
static Expected<std::vector<TimedFn>> recordOnGPU(ArrayRef<Call> calls,
                                                  Device &device) {
  auto module =
      std::make_shared<Owned<cuda::Module, &cuda::Driver::cuModuleUnload>>();
  cuda::Function kernel = nullptr;
  if (Error error = toError(getDriver().cuModuleLoadDataEx(
          &module->handle, copyKernel, 0, nullptr, nullptr)))
    return error;
  if (Error error = toError(
          getDriver().cuModuleGetFunction(&kernel, module->handle, "copy")))
    return error;

  std::vector<TimedFn> copies;
  for (bool byKernel : {false, true}) {
    auto enqueue = [&device, calls, module, kernel, byKernel](size_t number) {
      const Call &next = calls[(number + 1) % calls.size()];
      Traffic traffic(calls[number],
                      getBytes(next, getOldState(next.kind)).data());
      cuda::Stream stream = device.getExecutor().stream;
      return byKernel ? traffic.copyByKernel(kernel, stream)
                      : traffic.copyByDriver(stream);
    };
    if (Error error = device.record(calls.size(), enqueue)
                          .moveInto(copies.emplace_back()))
      return error;
  }
  return copies;
}

Expected<std::vector<TimedFn>> ccv::recordPlainCopies(ArrayRef<Call> calls,
                                                      Device &device) {
  return device.isHost() ? recordOnHost(calls.front(), device)
                         : recordOnGPU(calls, device);
}

Expected<TimedFn> ccv::recordPlainCopy(size_t bytes, Device &device) {
  Expected<std::shared_ptr<char>> memory = device.allocate(2 * bytes);
  if (!memory)
    return memory.takeError();
  // Pages that were never written would all be one page of zeros.
  if (device.isHost())
    std::fill_n(memory->get(), bytes, 1);
  Traffic traffic;
  traffic.moves.push_back({{memory->get(), bytes}, memory->get() + bytes});
  return [&device, traffic, memory = *memory](int64_t repeats) mutable {
    auto copy = [&] {
      return device.isHost()
                 ? traffic.runOnHost(device.getExecutor())
                 : traffic.copyByDriver(device.getExecutor().stream);
    };
    return device.time([&] { return timeRepeats(repeats, copy).takeError(); });
  };
}

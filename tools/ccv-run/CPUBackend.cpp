//===- CPUBackend.cpp - Run cases on this CPU -----------------------------===//

#include "Backend.h"
#include "HostArray.h"
#include "ccv/Engine/CPUEngine.h"
#include "llvm/Support/MathExtras.h"

#include <vector>

using namespace ccv;
using namespace llvm;

static constexpr size_t cacheLineBytes = 64;

namespace {

/// The memory traffic of a call without its arithmetic, in equal parts. It uses
/// the call's own memory, so that neither pushes the other out of the cache.
struct Copy {
  /// A state that is updated in place is copied to `spare`.
  Copy(const Call &call, MutableArrayRef<char> spare, unsigned numParts)
      : numParts(numParts) {
    CopySizes sizes(call);
    reads.push_back(getBytes(call, Operand::Weight));
    for (Operand operand : llvm::make_filter_range(allOperands, isFused))
      reads.push_back(getBytes(call, operand).take_front(sizes.tokens));
    for (Operand operand : {Operand::KernelDelta, Operand::OutputGrad})
      reads.push_back(getBytes(call, operand));
    moves.emplace_back(getBytes(call, Operand::Input).take_front(sizes.tokens),
                       getBytes(call, sizes.destination).data());
    ArrayRef<char> states = getBytes(call, getOldState(call.kind));
    if (!hasPool(call.kind)) {
      moves.emplace_back(states.take_front(sizes.states),
                         isInPlace(call)
                             ? spare.data()
                             : getBytes(call, Operand::FinalState).data());
      return;
    }

    const Buffer &pool = *call.buffers[Operand::StatePool];
    const std::optional<Buffer> &slots = call.buffers[Operand::Slots];
    int64_t width = getByteWidth(pool.type.elementType);
    for (int64_t index = 0; index < call.getNumSequences() && !states.empty();
         ++index) {
      int64_t slot = slots ? static_cast<const int32_t *>(
                                 slots->data)[index * slots->strides[0]]
                           : index;
      if (slot < 0 || slot == call.attributes.padSlot)
        continue;
      size_t size = std::min<size_t>(
          call.getNumChannels() * call.getStateWidth() * width, spare.size());
      moves.emplace_back(
          states.drop_front(slot * pool.strides[0] * width).take_front(size),
          spare.data());
      spare = spare.drop_front(size);
    }
  }
  static void runPart(void *closure, int64_t part) {
    const Copy &copy = *static_cast<const Copy *>(closure);
    auto getPart = [&](ArrayRef<char> bytes) {
      size_t share =
          alignTo(divideCeil(bytes.size(), copy.numParts), cacheLineBytes);
      return bytes.drop_front(std::min(bytes.size(), share * part))
          .take_front(share);
    };
    for (auto [from, to] : copy.moves) {
      ArrayRef<char> own = getPart(from);
      llvm::copy(own, to + (own.data() - from.data()));
    }
    for (ArrayRef<char> bytes : copy.reads) {
      ArrayRef<char> own = getPart(bytes);
      for (size_t line = 0; line < own.size(); line += cacheLineBytes)
        std::ignore = +static_cast<const volatile char &>(own[line]);
    }
  }

  std::vector<std::pair<ArrayRef<char>, char *>> moves;
  /// The inputs that are not copied.
  std::vector<ArrayRef<char>> reads;
  unsigned numParts;
};

class CPUBackend : public Backend {
public:
  CPUBackend(std::unique_ptr<CPUEngine> engine, unsigned numThreads)
      : engine(std::move(engine)), executor{numThreads} {}

  Error run(const Call &call) override { return engine->run(call, executor); }

  Expected<Timing> benchmark(const Call &call) override {
    Expected<HostArray> spare = HostArray::allocate(
        ElementType::Bool, isInPlace(call) ? CopySizes(call).states : 0);
    if (!spare)
      return spare.takeError();
    Copy copy(call, {spare->getData(), spare->getNumBytes()},
              executor.getNumOwnThreads());

    Expected<double> compileSeconds = engine->prepare(call);
    if (!compileSeconds)
      return compileSeconds.takeError();
    auto timeKernel = [&](int64_t repeats) {
      return timeRepeats(repeats, [&] { return run(call); });
    };
    auto timeCopy = [&](int64_t repeats) {
      return timeRepeats(repeats, [&] {
        executor.run(Copy::runPart, &copy, copy.numParts);
        return Error::success();
      });
    };
    Expected<std::vector<double>> seconds =
        timeInterleaved({timeKernel, timeCopy});
    if (!seconds)
      return seconds.takeError();
    return Timing{(*seconds)[0], (*seconds)[1], *compileSeconds};
  }

  Expected<Tuning> tune(const Call &call,
                        const TuningOptions &options) override {
    return engine->tune(call, executor, options);
  }

private:
  std::unique_ptr<CPUEngine> engine;
  Executor executor;
};

} // namespace

Expected<std::unique_ptr<Backend>>
ccv::createCPUBackend(const CPUOptions &options, unsigned numThreads,
                      const std::string &cacheFolder) {
  Expected<std::unique_ptr<CPUEngine>> engine =
      CPUEngine::create(options, cacheFolder);
  if (!engine)
    return engine.takeError();
  return std::make_unique<CPUBackend>(std::move(*engine), numThreads);
}

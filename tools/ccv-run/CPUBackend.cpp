//===- CPUBackend.cpp - Run cases on this CPU -----------------------------===//

#include "Backend.h"
#include "HostArray.h"
#include "ccv/Engine/CPUEngine.h"
#include "llvm/Support/MathExtras.h"

#include <chrono>
#include <cstring>

using namespace ccv;
using namespace llvm;

static constexpr size_t cacheLineBytes = 64;

template <typename Fn>
static Expected<double> timeRepeats(int64_t repeats, Fn run) {
  auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < repeats; ++i)
    if (Error error = run())
      return error;
  std::chrono::duration<double> elapsed =
      std::chrono::steady_clock::now() - start;
  return elapsed.count();
}

namespace {

/// The memory traffic of a call without its arithmetic, in equal parts.
struct Copy {
  static void runPart(void *closure, int64_t part) {
    const Copy &copy = *static_cast<const Copy *>(closure);
    auto getPart = [&](auto bytes) {
      size_t share =
          alignTo(divideCeil(bytes.size(), copy.numParts), cacheLineBytes);
      return bytes.drop_front(std::min(bytes.size(), share * part))
          .take_front(share);
    };
    for (auto [from, to] : {copy.tokens, copy.state})
      std::memcpy(getPart(to).data(), getPart(from).data(),
                  getPart(from).size());
    ArrayRef<char> weights = getPart(copy.weights);
    for (size_t line = 0; line < weights.size(); line += cacheLineBytes)
      std::ignore = +static_cast<const volatile char &>(weights[line]);
  }

  std::pair<ArrayRef<char>, MutableArrayRef<char>> tokens, state;
  ArrayRef<char> weights;
  unsigned numParts;
};

class CPUBackend : public Backend {
public:
  CPUBackend(std::unique_ptr<CPUEngine> engine, unsigned numThreads)
      : engine(std::move(engine)), pool(numThreads) {}

  Error run(const Call &call) override { return engine->run(call, pool); }

  Expected<Timing> benchmark(const Call &call) override {
    Copy copy{{getBytes(call, Operand::Input), getBytes(call, Operand::Output)},
              {getBytes(call, Operand::InitialState),
               getBytes(call, Operand::FinalState)},
              getBytes(call, Operand::Weight),
              pool.getNumThreads()};
    // A state that is updated in place needs somewhere else to be copied to.
    std::optional<HostArray> spare;
    if (isInPlace(call)) {
      const ArrayType &type = call.buffers[Operand::FinalState]->type;
      if (Error error =
              HostArray::allocate(type.elementType, type.shape).moveInto(spare))
        return error;
      copy.state.second = {spare->getData(), spare->getNumBytes()};
    }

    Expected<double> compileSeconds = engine->prepare(call);
    if (!compileSeconds)
      return compileSeconds.takeError();
    Expected<Timing> timing = timeInterleaved(
        [&](int64_t repeats) {
          return timeRepeats(repeats, [&] { return run(call); });
        },
        [&](int64_t repeats) {
          return timeRepeats(repeats, [&] {
            pool.run(Copy::runPart, &copy, copy.numParts);
            return Error::success();
          });
        });
    if (timing)
      timing->compileSeconds = *compileSeconds;
    return timing;
  }

private:
  std::unique_ptr<CPUEngine> engine;
  ThreadPool pool;
};

} // namespace

Expected<std::unique_ptr<Backend>>
ccv::createCPUBackend(const CPUOptions &options, unsigned numThreads) {
  Expected<std::unique_ptr<CPUEngine>> engine = CPUEngine::create(options);
  if (!engine)
    return engine.takeError();
  return std::make_unique<CPUBackend>(std::move(*engine), numThreads);
}

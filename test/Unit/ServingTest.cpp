//===- ServingTest.cpp - A serving loop, on every target ------------------===//
//
// Admits requests, prefills them in chunks, decodes, speculates, rolls back and
// reuses their slots, all in mixed and padded batches.
//
//===----------------------------------------------------------------------===//

#include "Support/Target.h"

#include <cmath>
#include <map>
#include <random>

using namespace ccv;
using namespace ccv::test;

static constexpr int numSlots = 6;
static constexpr int capacity = 4;

namespace {

struct Request {
  int64_t promptLeft, stepsLeft;
  /// The accepted tokens, and their outputs' bits.
  std::vector<double> tokens;
  std::vector<uint32_t> outputs;
};

/// One sequence of a step. A negative slot is padding.
struct Entry {
  int slot;
  int64_t length;
  bool isSpeculative = false;
  int64_t accepted = 0;
};

class Server {
public:
  Server(Target &target, Problem model, int64_t width, Placement placement)
      : target(target), model(std::move(model)), width(width),
        placement(placement), random(width),
        pool(numSlots * this->model.channels * width,
             encode(this->model.type, NAN)) {}

  void step() {
    admit();
    std::vector<Entry> batch = schedule();
    PoolUse use{numSlots, width};
    use.tail = pick(0, 2);
    Problem problem = model;
    problem.lengths.clear();
    for (const Entry &entry : batch) {
      problem.lengths.push_back(entry.length);
      use.slots.push_back(entry.slot);
      use.hasInitialState.push_back(entry.slot < 0 ||
                                    !requests.at(entry.slot).tokens.empty());
      use.writeSlots.push_back(entry.isSpeculative ? -1 : entry.slot);
    }

    FixtureCase fixture = getPooled(problem, use);
    fixture.tensors[Operand::Input]->data = getNoise(random(), 2);
    fixture.tensors[Operand::CaptureCount]->data = getCycle({capacity});
    HostCall call = runOnPool(fixture, use.writeSlots);
    commit(batch, use, call[Operand::StateUpdate]);
    record(batch, call);
  }

  int numFinished = 0;
  /// How often each number of drafts was accepted.
  std::map<int64_t, int> acceptances;

private:
  int64_t pick(int64_t low, int64_t high) {
    return low + (random() % (high - low + 1));
  }

  void admit() {
    int slot = pick(0, numSlots - 1);
    requests.try_emplace(
        slot, Request{pick(0, 5) == 0 ? 0 : pick(1, 90), pick(1, 8)});
  }

  std::vector<Entry> schedule() {
    std::vector<Entry> batch = {{-1, pick(0, 3)}};
    for (auto &[slot, request] : requests) {
      if (pick(0, 4) == 0) {
        batch.push_back({pick(0, 1) ? slot : -1, 0});
      } else if (request.promptLeft > 0) {
        int64_t chunk =
            std::min(request.promptLeft, pick(1, pick(0, 1) ? 3 : 70));
        request.promptLeft -= chunk;
        batch.push_back({slot, chunk});
      } else {
        --request.stepsLeft;
        int64_t drafts = pick(0, 1) ? capacity : pick(1, capacity);
        batch.push_back(pick(0, 1)
                            ? Entry{slot, 1}
                            : Entry{slot, drafts, true, pick(0, drafts)});
      }
    }
    std::shuffle(batch.begin(), batch.end(), random);
    return batch;
  }

  /// Runs on the server's pool, of which only the `written` slots may change.
  HostCall runOnPool(const FixtureCase &fixture,
                     const std::vector<double> &written) {
    HostCall call = cantFail(HostCall::create(fixture));
    for (auto [index, bits] : llvm::enumerate(pool))
      call.arrays[Operand::StatePool]->setBits(index, bits);
    EXPECT_TRUE(succeeds(target.run(call, placement)));

    std::vector<uint32_t> before =
        std::exchange(pool, getBits(call[Operand::StatePool]));
    size_t size = pool.size() / numSlots;
    for (int slot = 0; slot < numSlots; ++slot)
      if (!llvm::is_contained(written, slot))
        EXPECT_EQ(llvm::ArrayRef(pool).slice(slot * size, size),
                  llvm::ArrayRef(before).slice(slot * size, size));
    return call;
  }

  void commit(const std::vector<Entry> &batch, PoolUse use,
              const HostArray &captured) {
    Problem problem = model;
    problem.lengths.clear();
    use.writeSlots.clear();
    for (auto [entry, slot] : llvm::zip_equal(batch, use.slots)) {
      problem.lengths.push_back(entry.accepted);
      if (entry.isSpeculative)
        ++acceptances[entry.accepted];
      else
        slot = -1;
    }
    FixtureCase fixture = getCommit(problem, use);
    fixture.tensors[Operand::Captured]->data = [&](int64_t index) {
      return captured.get(index);
    };
    runOnPool(fixture, use.slots);
  }

  void record(const std::vector<Entry> &batch, const HostCall &call) {
    int64_t first = 0;
    for (const Entry &entry : batch) {
      if (entry.slot >= 0) {
        Request &request = requests.at(entry.slot);
        int64_t kept = entry.isSpeculative ? entry.accepted : entry.length;
        for (int64_t index = 0; index < kept * model.channels; ++index) {
          request.tokens.push_back(call[Operand::Input].get(first + index));
          request.outputs.push_back(
              call[Operand::Output].getBits(first + index));
        }
        if (request.stepsLeft == 0) {
          compareWithOneCall(request);
          requests.erase(entry.slot);
        }
      }
      first += entry.length * model.channels;
    }
  }

  void compareWithOneCall(const Request &request) {
    Problem alone = model;
    alone.lengths = {static_cast<int64_t>(request.tokens.size()) /
                     model.channels};
    FixtureCase fixture = alone.getFixture();
    fixture.tensors[Operand::Input]->data = getCycle(request.tokens);
    fixture.tensors[Operand::InitialState]->data = getCycle({0});
    HostCall call = cantFail(HostCall::create(fixture));
    EXPECT_TRUE(succeeds(target.run(call)));
    EXPECT_EQ(request.outputs, getBits(call[Operand::Output]));
    ++numFinished;
  }

  Target &target;
  Problem model;
  int64_t width;
  Placement placement;
  std::mt19937_64 random;
  /// Starts as NaN, so that a leak from a slot's past shows.
  std::vector<uint32_t> pool;
  std::map<int, Request> requests;
};

class Serving : public EveryTarget {
protected:
  void serve(const Problem &model, int64_t width, const Placement &placement) {
    Server server(target, model, width, placement);
    for (int step = 0; step < 300 && !HasFailure(); ++step)
      server.step();
    EXPECT_GE(server.numFinished, 50);
    for (int count = 0; count <= capacity; ++count)
      EXPECT_GE(server.acceptances[count], 5) << count;
  }
};

TEST_P(Serving, EachRequestGetsTheBitsOfOneCall) {
  serve({ElementType::BF16, 4, 1, capacity}, 3, {});
}

TEST_P(Serving, TheSameWithDilationAndAWidePool) {
  Placement placement;
  placement.strides[Operand::StatePool] = {133, 1, 19};
  placement.strides[Operand::Input] = {45, 1};
  serve({ElementType::F32, 3, 2, capacity, 19}, 7, placement);
}

CCV_RUN_ON_EVERY_TARGET(Serving);

} // namespace

//===- LoadedCacheTest.cpp - Which kernels stay loaded --------------------===//

#include "ccv/Engine/LoadedCache.h"

#include <gmock/gmock.h>
#include <random>
#include <thread>

using namespace ccv;
using llvm::Error;
using llvm::Expected;
using testing::ElementsAre;

namespace {

/// A kernel is its number of taps.
class LoadedKernels : public testing::Test {
protected:
  Expected<LoadedCache<int>::Lease> get(int taps) {
    return cache.get(
        std::to_string(taps),
        [&] {
          ++numCompiled;
          return std::string();
        },
        [&](llvm::StringRef) -> Expected<int> {
          if (failsToLoad)
            return llvm::createStringError("cannot load");
          EXPECT_FALSE(isLoaded[taps].exchange(true));
          return taps;
        },
        [&](int kernel) -> Error {
          if (failsToUnload)
            return llvm::createStringError("cannot unload");
          EXPECT_TRUE(isLoaded[kernel].exchange(false));
          return Error::success();
        });
  }

  void use(std::initializer_list<int> kernels) {
    for (int taps : kernels)
      EXPECT_EQ(cantFail(get(taps)).getKernel(), taps);
  }

  std::vector<int> listLoaded() const {
    std::vector<int> loaded;
    for (size_t taps = 0; taps < isLoaded.size(); ++taps)
      if (isLoaded[taps])
        loaded.push_back(static_cast<int>(taps));
    return loaded;
  }

  LoadedCache<int> cache{/*maxKernels=*/3};
  int numCompiled = 0;
  std::array<std::atomic<bool>, 200> isLoaded = {};
  bool failsToLoad = false, failsToUnload = false;
};

TEST_F(LoadedKernels, AreThoseUsedLast) {
  use({1, 2, 3, 1, 4});
  EXPECT_THAT(listLoaded(), ElementsAre(1, 3, 4));
  use({2});
  EXPECT_THAT(listLoaded(), ElementsAre(1, 2, 4));
  EXPECT_EQ(numCompiled, 5);
}

TEST_F(LoadedKernels, IncludeThoseInUseOrPinned) {
  cantFail(get(1)).pin();
  {
    auto lease = cantFail(get(2));
    use({3, 4, 5, 6});
    EXPECT_THAT(listLoaded(), ElementsAre(1, 2, 4, 5, 6));
  }
  use({7});
  EXPECT_THAT(listLoaded(), ElementsAre(1, 5, 6, 7));
}

TEST_F(LoadedKernels, SurviveAFailureToLoadOrUnload) {
  use({1, 2, 3});
  failsToUnload = true;
  EXPECT_EQ(toString(get(4).takeError()), "cannot unload");
  use({1, 2, 3});
  failsToUnload = false;
  failsToLoad = true;
  EXPECT_EQ(toString(get(4).takeError()), "cannot load");
  std::vector<int> visited;
  EXPECT_FALSE(cache
                   .forEach([&](int kernel) {
                     visited.push_back(kernel);
                     return Status::success();
                   })
                   .failed());
  EXPECT_EQ(visited, listLoaded());
  failsToLoad = false;
  use({4});
  EXPECT_THAT(listLoaded(), ElementsAre(2, 3, 4));
}

TEST_F(LoadedKernels, StayWhileAnotherThreadHasThem) {
  std::array<std::thread, 4> callers;
  for (auto [index, caller] : llvm::enumerate(callers))
    caller = std::thread([this, seed = index + 1] {
      std::minstd_rand random(seed);
      for (int call = 0; call < 20000; ++call) {
        int taps = static_cast<int>(random() % (call % 2 ? 4 : 200));
        auto lease = cantFail(get(taps));
        if (call % 64 == 0)
          std::this_thread::yield();
        ASSERT_EQ(lease.getKernel(), taps);
        ASSERT_TRUE(isLoaded[taps]);
      }
    });
  for (std::thread &caller : callers)
    caller.join();
  EXPECT_LE(listLoaded().size(), 3 + callers.size());
}

TEST(ReplacedKernel, ServesLaterCallsWhileTheOldOneIsInUse) {
  LoadedCache<std::string> cache(/*maxKernels=*/1);
  std::string version = "default ";
  std::vector<std::string> unloaded;
  auto get = [&](int taps) {
    return cantFail(cache.get(
        std::to_string(taps), [&] { return version + std::to_string(taps); },
        [](llvm::StringRef code) { return code.str(); },
        [&](const std::string &kernel) {
          unloaded.push_back(kernel);
          return Error::success();
        }));
  };
  {
    auto old = get(1);
    version = "tuned ";
    cache.forgetAll([](const std::string &) { return true; });
    EXPECT_EQ(get(1).getKernel(), "tuned 1");
    EXPECT_EQ(get(2).getKernel(), "tuned 2");
    EXPECT_EQ(old.getKernel(), "default 1");
    EXPECT_THAT(unloaded, ElementsAre("tuned 1"));
  }
  get(3);
  EXPECT_THAT(unloaded, testing::Contains("default 1"));
}

} // namespace

//===- DiskCacheTest.cpp - Kernels between runs ---------------------------===//

#include "ccv/Engine/DiskCache.h"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <sys/resource.h>

using namespace ccv;
namespace fs = std::filesystem;

namespace {

class Disk : public testing::Test {
protected:
  ~Disk() override { fs::remove_all(root); }

  std::vector<fs::path> list() const {
    std::vector<fs::path> paths;
    for (const fs::directory_entry &file : fs::directory_iterator(folder))
      if (file.path().extension() != ".timestamp")
        paths.push_back(file.path());
    return paths;
  }

  fs::path root = testing::TempDir() + "ccv-" + std::to_string(getpid());
  fs::path folder = root / "kernels";
  DiskCache cache{folder};
};

TEST_F(Disk, KeepsBytesByKeyInPrivate) {
  std::string code("a\nb\0c", 5);
  EXPECT_EQ(cache.find("key"), std::nullopt);
  cache.insert("key", code);
  EXPECT_EQ(DiskCache(folder).find("key"), code);
  EXPECT_EQ(cache.find("other"), std::nullopt);
  for (const fs::path &path : {folder, list().at(0)})
    EXPECT_EQ(status(path).permissions() & ~fs::perms::owner_all,
              fs::perms::none);
}

TEST_F(Disk, DamageIsAMiss) {
  cache.insert("key", "code");
  fs::path entry = list().at(0);
  for (size_t size = file_size(entry); size > 0;) {
    resize_file(entry, --size);
    ASSERT_EQ(cache.find("key"), std::nullopt) << size;
  }
  cache.insert("key", "code");
  EXPECT_EQ(cache.find("key"), "code");
  std::ofstream(entry, std::ios::app) << 'x';
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(Disk, TrustsNoFolderThatOthersCanWrite) {
  cache.insert("key", "code");
  permissions(folder, fs::perms::all);
  EXPECT_EQ(cache.find("key"), std::nullopt);
  cache.insert("other", "code");
  EXPECT_EQ(list().size(), 1U);
}

TEST_F(Disk, StaysInItsSizeAndDeletesOnlyItsOwn) {
  DiskCache small(folder, /*maxBytes=*/5000);
  small.insert("first", "");
  std::ofstream(folder / "notes.txt") << std::string(9000, 'x');
  for (int key = 0; key < 20; ++key)
    small.insert(std::to_string(key), std::string(1000, 'x'));
  EXPECT_TRUE(exists(folder / "notes.txt"));
  uintmax_t total = 0;
  for (const fs::path &path : list())
    total += file_size(path);
  EXPECT_GT(total, 9000U + 3000U);
  EXPECT_LE(total, 9000U + 5000U);
}

TEST_F(Disk, AFolderThatCannotBeMadeKeepsNothing) {
  create_directories(root);
  std::ofstream(folder) << "a file";
  cache.insert("key", "code");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(Disk, AFullDiskLeavesNoPartialEntry) {
  auto fill = [&] {
    rlimit limit = {100, 100};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    cache.insert("key", std::string(1000, 'x'));
    _exit(0);
  };
  EXPECT_EXIT(fill(), testing::ExitedWithCode(0), "");
  EXPECT_TRUE(list().empty());
}

} // namespace

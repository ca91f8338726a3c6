//===- AvailableCPUs.cpp - How many CPUs the process may use --------------===//

#include "AvailableCPUs.h"
#include "ccv/Runtime/Executor.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <thread>

#include <sched.h>

using namespace ccv;

/// Reads the limit of one group, in either version's files.
static std::optional<int64_t> readGroupQuota(const std::string &folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return quota / period;
}

std::optional<unsigned> ccv::readCPUQuota(const std::string &root) {
  std::optional<unsigned> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is "id:controllers:path". Version 2 names no controllers.
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') &&
       std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    std::string mount = root + "/sys/fs/cgroup";
    if (("," + controllers + ",").find(",cpu,") != std::string::npos)
      mount += "/cpu";
    else if (!controllers.empty())
      continue;
    // The limits of the enclosing groups apply too.
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      if (std::optional<int64_t> quota = readGroupQuota(mount + path))
        least = std::clamp<int64_t>(*quota, 1,
                                    least.value_or(Executor::maxThreads));
    }
  }
  return least;
}

static unsigned countAvailableCPUs() {
  cpu_set_t cpus;
  unsigned count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0
                       ? CPU_COUNT(&cpus)
                       : std::thread::hardware_concurrency();
  return std::clamp(count, 1U, readCPUQuota().value_or(Executor::maxThreads));
}

unsigned Executor::getNumAvailableCPUs() {
  // A guarded static could be caught half initialized by a fork.
  static std::atomic<unsigned> known = 0;
  if (known == 0)
    known = countAvailableCPUs();
  return known;
}

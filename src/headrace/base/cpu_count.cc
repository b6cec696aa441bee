#include "headrace/base/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include "headrace/base/arithmetic.h"

namespace headrace {
namespace {

int64_t CapByQuota(int64_t cpus, std::istream& quota_text, std::istream& period_text) {
  int64_t quota = 0;
  int64_t period = 0;
  const bool limited = quota_text >> quota && period_text >> period && quota > 0 && period > 0;
  return limited ? std::min(cpus, CeilDiv(quota, period)) : cpus;
}

int64_t CapByCgroups(int64_t cpus) {
  const std::string root = "/sys/fs/cgroup";
  std::ifstream v1_quota(root + "/cpu/cpu.cfs_quota_us");
  std::ifstream v1_period(root + "/cpu/cpu.cfs_period_us");
  cpus = CapByQuota(cpus, v1_quota, v1_period);

  std::ifstream membership("/proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    if (!line.starts_with("0::/")) continue;
    // In version 2 every ancestor's quota binds too.
    for (std::filesystem::path group = line.substr(3);; group = group.parent_path()) {
      std::ifstream both(root + group.string() + "/cpu.max");
      cpus = CapByQuota(cpus, both, both);
      if (group == group.parent_path()) break;
    }
  }
  return cpus;
}

int64_t AffinityCpus() {
  cpu_set_t mask;
  return sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
}

}  // namespace

int AvailableCpus() { return static_cast<int>(std::max<int64_t>(1, CapByCgroups(AffinityCpus()))); }

}  // namespace headrace

#include "headrace/base/parallel_shares.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "headrace/base/parallel.h"

namespace headrace {
namespace {

// A number that this thread keeps for life.
int64_t ThreadNumber() {
  static std::atomic<int64_t> next = 0;
  static thread_local const int64_t number = next++;
  return number;
}

struct alignas(64) Share {
  std::atomic<int64_t> taken = 0;
};

}  // namespace

void ParallelShares(int64_t count, double cycles_each, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  const int64_t tasks = TaskCount(count, cycles_each);
  if (tasks == 1) return body(0, count);
  const int64_t threads = std::min<int64_t>(tasks, CurrentThreads());
  const int64_t each = tasks / threads;
  const int64_t caller = ThreadNumber();
  std::vector<Share> shares(threads);
  ParallelTasks(threads, [&](int64_t /*unused*/) {
    const int64_t home = ThreadNumber() == caller ? 0 : 1 + ThreadNumber() % (threads - 1);
    for (int64_t i = 0; i < threads; ++i) {
      const int64_t share = (home + i) % threads;
      for (int64_t at = shares[share].taken++; at < each; at = shares[share].taken++) {
        const int64_t task = share * each + at;
        body(count * task / (threads * each), count * (task + 1) / (threads * each));
      }
    }
  });
}

}  // namespace headrace

#pragma once

#include <cstdint>

#include "headrace/base/function_ref.h"

namespace headrace {

// Sets how many threads, this one included, the parallel loops started from this thread may use. The default is 1.
class ScopedThreads {
 public:
  explicit ScopedThreads(int threads);
  ~ScopedThreads();
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;

 private:
  int saved_;
};

// The count in force. It is 1 inside a parallel loop, so loops do not nest.
int CurrentThreads();

// Calls task(i) for each i in [0, count), in any order, and returns when all have finished. If tasks throw, the
// exception of the lowest i is rethrown, which is the one that a serial loop would give.
void ParallelTasks(int64_t count, FunctionRef<void(int64_t)> task);

// Work below this many cycles stays on one thread: waking a worker and moving data to its cache would cost more.
inline constexpr int64_t kMinCyclesPerTask = 20'000;

// How many tasks are worth making of `count` items that take about `cycles_each`.
int64_t TaskCount(int64_t count, double cycles_each);

// Calls body(begin, end) on ranges that cover [0, count).
template <class Body>
void ParallelFor(int64_t count, double cycles_each, const Body& body) {
  if (count <= 0) return;
  const bool small = static_cast<double>(count) * cycles_each < 2 * kMinCyclesPerTask;
  const int64_t tasks = small ? 1 : TaskCount(count, cycles_each);
  if (tasks == 1) {
    body(int64_t{0}, count);
  } else {
    ParallelTasks(tasks, [&](int64_t i) { body(count * i / tasks, count * (i + 1) / tasks); });
  }
}

}  // namespace headrace

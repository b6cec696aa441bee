#include "headrace/base/parallel.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <csignal>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "headrace/base/float_mode.h"

namespace headrace {
namespace {

thread_local int current_threads = 1;

// Long enough to bridge the gap between two instructions or two calls, short enough that an idle process sleeps.
constexpr std::chrono::microseconds kSpinTime{200};

// More tasks than threads let the others cover for a thread that starts late or is descheduled.
constexpr int64_t kTasksPerThread = 4;

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// A word that threads wait on: briefly by spinning, then asleep.
class alignas(64) Signal {
 public:
  uint32_t Load() const { return word_.load(); }

  void Add(int amount) {
    word_.fetch_add(static_cast<uint32_t>(amount));
    if (sleepers_.load() > 0) syscall(SYS_futex, &word_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
  }

  void WaitWhile(uint32_t value) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    for (unsigned spins = 1; word_.load() == value; ++spins) {
      Pause();
      if (spins % 64 != 0 || std::chrono::steady_clock::now() < deadline) continue;
      sleepers_.fetch_add(1);
      while (word_.load() == value) syscall(SYS_futex, &word_, FUTEX_WAIT_PRIVATE, value, nullptr, nullptr, 0);
      sleepers_.fetch_sub(1);
    }
  }

 private:
  std::atomic<uint32_t> word_{0};
  std::atomic<int> sleepers_{0};
};

class Job {
 public:
  Job(int64_t count, FunctionRef<void(int64_t)> task) : count_(count), task_(task) {}

  void Work() {
    for (int64_t i = next_.fetch_add(1); i < count_; i = next_.fetch_add(1)) {
      try {
        task_(i);
      } catch (...) {
        next_.store(count_);
        const std::lock_guard lock(mutex_);
        if (!error_ || i < error_index_) {
          error_ = std::current_exception();
          error_index_ = i;
        }
      }
    }
  }

  void RethrowError() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  int64_t count_;
  FunctionRef<void(int64_t)> task_;
  std::atomic<int64_t> next_{0};
  std::mutex mutex_;
  std::exception_ptr error_;
  int64_t error_index_ = 0;
};

// Workers help with one job at a time. A caller that finds them taken works alone, which keeps the cores as busy.
class Pool {
 public:
  void Run(Job& job, int helpers) {
    if (taken_.exchange(true, std::memory_order_acquire)) {
      job.Work();
      return;
    }
    Grow(helpers);
    job_ = &job;
    seats_.store(helpers);
    posted_.Add(1);
    job.Work();
    seats_.store(0);
    for (uint32_t inside = inside_.Load(); inside != 0; inside = inside_.Load()) inside_.WaitWhile(inside);
    taken_.store(false, std::memory_order_release);
  }

 private:
  void Grow(int helpers) {
    if (workers_ >= helpers) return;
    // Workers inherit a full mask, so that the host's signals go to the host's threads.
    sigset_t all;
    sigset_t saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    try {
      for (; workers_ < helpers; ++workers_) std::thread([this] { Serve(); }).detach();
    } catch (const std::system_error&) {
      workers_ = INT_MAX;  // The system allows no more threads, so work goes on with those that exist.
    }
    pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  }

  [[noreturn]] void Serve() {
    const ScopedFloatMode float_mode;
    while (true) {
      const uint32_t seen = posted_.Load();
      // Counted as inside before taking a seat, so that the caller cannot leave while this thread holds its job.
      inside_.Add(1);
      if (TakeSeat()) job_->Work();
      inside_.Add(-1);
      posted_.WaitWhile(seen);
    }
  }

  bool TakeSeat() {
    int seats = seats_.load();
    while (seats > 0 && !seats_.compare_exchange_weak(seats, seats - 1)) {
    }
    return seats > 0;
  }

  Signal posted_;
  Signal inside_;
  std::atomic<bool> taken_{false};
  std::atomic<int> seats_{0};
  Job* job_ = nullptr;
  int workers_ = 0;
};

// Never destroyed, since workers outlive main(). A forked child has none of its threads, so it starts afresh.
constinit Pool pool;
[[maybe_unused]] const int kRegistered = pthread_atfork(nullptr, nullptr, [] { std::construct_at(&pool); });

}  // namespace

ScopedThreads::ScopedThreads(int threads) : saved_(current_threads) { current_threads = threads; }

ScopedThreads::~ScopedThreads() { current_threads = saved_; }

int CurrentThreads() { return current_threads; }

int64_t TaskCount(int64_t count, double cycles_each) {
  const int64_t threads = current_threads;
  if (threads == 1) return 1;
  const double worth = static_cast<double>(count) * cycles_each / kMinCyclesPerTask;
  auto tasks = static_cast<int64_t>(std::min(worth, static_cast<double>(threads * kTasksPerThread)));
  if (tasks > threads) tasks -= tasks % threads;
  return std::max<int64_t>(1, std::min(tasks, count));
}

void ParallelTasks(int64_t count, FunctionRef<void(int64_t)> task) {
  const auto helpers = static_cast<int>(std::min<int64_t>(current_threads, count) - 1);
  if (helpers <= 0) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  const ScopedThreads no_nesting(1);
  Job job(count, task);
  pool.Run(job, helpers);
  job.RethrowError();
}

}  // namespace headrace

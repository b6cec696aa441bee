#include "headrace/base/mutex.h"

#include <pthread.h>

#include <atomic>
#include <thread>

namespace headrace {
namespace {

// How many mutexes are held or wanted, or kForking. A waiting fork() does not hold back new lockers, because one
// holder may be waiting for a worker that needs another lock.
constexpr int kForking = -1;
std::atomic<int> holders{0};

void BeforeFork() {
  for (int none = 0; !holders.compare_exchange_weak(none, kForking); none = 0) std::this_thread::yield();
}

void AfterFork() { holders.store(0); }

[[maybe_unused]] const int kRegistered = pthread_atfork(BeforeFork, AfterFork, AfterFork);

}  // namespace

void Mutex::lock() {
  int count = holders.load();
  while (count == kForking || !holders.compare_exchange_weak(count, count + 1)) {
    if (count == kForking) {
      std::this_thread::yield();
      count = holders.load();
    }
  }
  mutex_.lock();
}

void Mutex::unlock() {
  mutex_.unlock();
  holders.fetch_sub(1);
}

}  // namespace headrace

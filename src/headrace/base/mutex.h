#pragma once

#include <mutex>

namespace headrace {

// A mutex that fork() waits for, so that a child never inherits a held lock or half-changed state.
// Guard everything that a session shares with one.
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

using Lock = std::lock_guard<Mutex>;

}  // namespace headrace

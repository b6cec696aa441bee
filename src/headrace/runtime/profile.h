#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "headrace/base/mutex.h"
#include "headrace/compile/step.h"

namespace headrace {

// A record of every instruction that runs while it is in use, on any thread.
class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  // What is kept of an instruction, whose program may not last.
  struct Label {
    std::string_view op;
    std::string node;
  };

  struct Event {
    const Label* label;
    Clock::time_point start;
    Clock::duration duration;  // That of a call includes the function's instructions.
    int thread;
    double multiplies;
    int64_t bytes;  // Of its inputs and outputs, but of no input more than it can have used.
  };

  // Has the runs on this thread recorded, until the end of the scope. Null records nothing.
  class Scope {
   public:
    explicit Scope(Profile* profile) : saved_(std::exchange(current, profile)) {}
    ~Scope() { current = saved_; }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Profile* saved_;
  };

  static Profile* Current() { return current; }

  // Runs a step and records it.
  void Run(Step& step, const RunState& state, double multiplies);

  // In the order in which they ended. No run may be under way.
  const std::vector<Event>& events() const { return events_; }

 private:
  static inline thread_local Profile* current = nullptr;

  Mutex mutex_;
  std::map<const Instruction*, Label> labels_;
  std::vector<Event> events_;
};

}  // namespace headrace

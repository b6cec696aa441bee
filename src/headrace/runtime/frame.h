#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "headrace/runtime/plan.h"

namespace headrace {

// What one run needs to itself: an arena, and the plans that were made for the shapes seen lately.
class Frame {
 public:
  // Null if there is none for these shapes, or if its program is stale.
  Plan* FindPlan(std::span<Tensor* const> feeds);
  Plan& AddPlan(std::shared_ptr<const Program> program, std::span<Tensor* const> feeds);
  void Run(Plan& plan, const RunState& state, Feeds feeds, std::span<Tensor> results);

 private:
  struct Entry {
    size_t hash;
    std::unique_ptr<Plan> plan;
  };

  std::vector<Entry> plans_;  // The latest first.
  Buffer arena_;
  int64_t arena_bytes_ = -1;
};

// Frames that no run is using. A thread tends to get back the one that is still in its cache. It takes no lock.
class FramePool {
 public:
  // A frame for as long as it exists.
  class Lease {
   public:
    explicit Lease(FramePool& pool);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    Frame* operator->() const { return frame_; }

   private:
    FramePool& pool_;
    Frame* frame_ = nullptr;
    size_t home_;
  };

  FramePool();
  ~FramePool();
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;

 private:
  struct alignas(64) Slot {
    std::atomic<Frame*> frame{nullptr};
  };

  std::vector<Slot> slots_;  // A power of two of them.
};

}  // namespace headrace

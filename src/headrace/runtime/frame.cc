#include "headrace/runtime/frame.h"

#include <algorithm>
#include <bit>
#include <thread>

namespace headrace {
namespace {

// A frame keeps plans for about this many values in all, a few megabytes, and never fewer than a few plans.
constexpr size_t kValueBudget = 8192;
constexpr size_t kFewestPlans = 4;
constexpr size_t kMostPlans = 256;

const size_t kSlotsPerPool = std::bit_ceil(std::max(8U, 2 * std::thread::hardware_concurrency()));

size_t HashShapes(std::span<Tensor* const> feeds) {
  size_t hash = 0;
  for (const Tensor* feed : feeds) hash = hash * 0x9E3779B97F4A7C15U + feed->size();
  return hash;
}

size_t ThreadNumber() {
  static std::atomic<size_t> next{1};
  static thread_local size_t number = 0;
  if (number == 0) number = next.fetch_add(1, std::memory_order_relaxed);
  return number;
}

}  // namespace

Plan* Frame::FindPlan(std::span<Tensor* const> feeds) {
  if (plans_.empty()) return nullptr;
  if (!plans_[0].plan->Fits(feeds)) {
    const size_t hash = HashShapes(feeds);
    const auto found =
        std::ranges::find_if(plans_, [&](const Entry& entry) { return entry.hash == hash && entry.plan->Fits(feeds); });
    if (found == plans_.end()) return nullptr;
    std::rotate(plans_.begin(), found, found + 1);
  }
  if (!plans_[0].plan->program().IsStale()) return plans_[0].plan.get();
  plans_.clear();
  return nullptr;
}

Plan& Frame::AddPlan(std::shared_ptr<const Program> program, std::span<Tensor* const> feeds) {
  const size_t most = std::clamp(kValueBudget / (program->values.size() + 1), kFewestPlans, kMostPlans);
  if (plans_.size() >= most) plans_.resize(most - 1);
  plans_.insert(plans_.begin(), {HashShapes(feeds), std::make_unique<Plan>(std::move(program), feeds)});
  return *plans_[0].plan;
}

void Frame::Run(Plan& plan, const RunState& state, Feeds feeds, std::span<Tensor> results) {
  if (plan.arena_bytes() > arena_bytes_) {
    arena_bytes_ = -1;
    arena_ = Buffer();
    arena_ = Buffer(plan.arena_bytes());
    arena_bytes_ = plan.arena_bytes();
  }
  plan.Run(state, arena_.data(), feeds, results);
}

FramePool::FramePool() : slots_(kSlotsPerPool) {}

FramePool::~FramePool() {
  for (const Slot& slot : slots_) delete slot.frame.load();
}

FramePool::Lease::Lease(FramePool& pool) : pool_(pool), home_(ThreadNumber()) {
  const size_t mask = pool_.slots_.size() - 1;
  for (size_t i = 0; i <= mask && frame_ == nullptr; ++i) {
    std::atomic<Frame*>& slot = pool_.slots_[(home_ + i) & mask].frame;
    if (slot.load(std::memory_order_relaxed) != nullptr) frame_ = slot.exchange(nullptr, std::memory_order_acquire);
  }
  if (frame_ == nullptr) frame_ = new Frame;
}

FramePool::Lease::~Lease() {
  const size_t mask = pool_.slots_.size() - 1;
  for (size_t i = 0; i <= mask; ++i) {
    Frame* empty = nullptr;
    if (pool_.slots_[(home_ + i) & mask].frame.compare_exchange_strong(empty, frame_, std::memory_order_release))
      return;
  }
  delete frame_;
}

}  // namespace headrace

#include "headrace/runtime/plan.h"

#include <algorithm>

#include "headrace/runtime/profile.h"

namespace headrace {

bool Plan::Fits(std::span<Tensor* const> feeds) const {
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (feeds[i]->dtype() != slots_[i].dtype() || feeds[i]->shape() != feed_shapes_[i]) return false;
  }
  return true;
}

void Plan::Run(const RunState& state, std::byte* arena, Feeds feeds, std::span<Tensor> results) {
  if (arena != arena_) {
    arena_ = arena;
    for (const ArenaSlot& slot : arena_slots_) slot.tensor->PointAt(arena + slot.offset);
  }
  for (size_t i = 0; i < feeds.tensors.size(); ++i) {
    Tensor& feed = *feeds.tensors[i];
    slots_[i].ShareElementsOf(feed);
    if (feeds.take) feed.PointAt(nullptr);
  }
  try {
    RunSteps(state);
    TakeResults(results);
  } catch (...) {
    ReleaseAll();
    throw;
  }
  for (Tensor* tensor : leftovers_) tensor->PointAt(nullptr);
}

void Plan::RunSteps(const RunState& state) {
  Profile* const profile = Profile::Current();
  for (Entry& entry : entries_) {
    try {
      const bool runs = !entry.step.instruction().may_be_dead || !SkipIfDead(entry);
      if (runs && profile == nullptr) entry.step.Run(state);
      if (runs && profile != nullptr) profile->Run(entry.step, state, entry.multiplies);
    } catch (const std::exception&) {
      throw CurrentError().In(ToString(entry.step.instruction().origin));
    }
    for (Tensor* tensor : entry.releases) tensor->PointAt(nullptr);
  }
}

bool Plan::SkipIfDead(Entry& entry) {
  const Step& step = entry.step;
  const Instruction& instruction = step.instruction();
  if (instruction.Has(Trait::kMerge)) {
    entry.is_dead = std::ranges::none_of(step.inputs(), &Tensor::valid);
  } else {
    entry.is_dead =
        !std::ranges::all_of(step.inputs(), &Tensor::valid) ||
        std::ranges::any_of(instruction.controls, [&](int source) { return entries_[entry_of_[source]].is_dead; });
  }
  for (int i = 0; entry.is_dead && i < step.num_outputs(); ++i) step.Output(i) = Tensor();
  return entry.is_dead;
}

void Plan::TakeResults(std::span<Tensor> results) {
  for (size_t i = 0; i < results.size(); ++i) {
    Tensor& result = *tensors_[program_->results[i]];
    if (!result.valid()) throw InvalidArgument("result ", i, " has no value: it is on a branch that was not taken");
    if (moves_result_[i] && !result.borrowed()) {
      results[i] = std::move(result);
    } else {
      results[i] = result;
    }
  }
}

void Plan::ReleaseAll() {
  for (size_t value = 0; value < slots_.size(); ++value) {
    if (is_transient_[value]) slots_[value].PointAt(nullptr);
  }
}

}  // namespace headrace

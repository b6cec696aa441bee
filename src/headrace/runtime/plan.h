#pragma once

#include <memory>
#include <span>
#include <vector>

#include "headrace/compile/program.h"
#include "headrace/compile/step.h"

namespace headrace {

// The tensors that a run is given.
struct Feeds {
  std::span<Tensor* const> tensors;
  bool take = false;  // Whether the run may move from them. If not, it only reads them.
};

// A program bound to one set of feed shapes: what follows from those shapes is computed, memory is laid out, and each
// instruction knows its tensors. It belongs to one frame, and so to one run at a time.
class Plan {
 public:
  Plan(std::shared_ptr<const Program> program, std::span<Tensor* const> feeds);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const Program& program() const { return *program_; }
  bool Fits(std::span<Tensor* const> feeds) const;

  int64_t arena_bytes() const { return arena_bytes_; }
  // Estimates, for choosing how to split a batch: the time on one thread, and the weights that products stream.
  double cycles() const { return cycles_; }
  double multiplies() const { return multiplies_; }
  int64_t weight_bytes() const { return weight_bytes_; }

  // `arena` has arena_bytes(). The results are owned.
  void Run(const RunState& state, std::byte* arena, Feeds feeds, std::span<Tensor> results);

 private:
  class Planner;
  struct Entry {
    Step step;
    double multiplies = 0;
    std::vector<Tensor*> releases = {};
    bool is_dead = false;
  };
  struct ArenaSlot {
    Tensor* tensor;
    int64_t offset;
  };

  void RunSteps(const RunState& state);
  bool SkipIfDead(Entry& entry);
  void TakeResults(std::span<Tensor> results);
  void ReleaseAll();

  std::shared_ptr<const Program> program_;
  std::vector<Shape> feed_shapes_;
  std::vector<Tensor> slots_;       // By value. A constant's is unused.
  std::vector<Tensor*> tensors_;    // By value: its slot or its constant.
  std::vector<Tensor*> operands_;   // Every step's inputs, end to end.
  std::vector<bool> is_transient_;  // By value: a run fills its slot and must release it.
  std::vector<Entry> entries_;
  std::vector<int> entry_of_;  // By instruction, for those that may be dead.
  std::vector<ArenaSlot> arena_slots_;
  std::vector<Tensor*> leftovers_;  // What is still held when the last step is done.
  std::vector<bool> moves_result_;
  std::byte* arena_ = nullptr;
  int64_t arena_bytes_ = 0;
  double cycles_ = 0;
  double multiplies_ = 0;
  int64_t weight_bytes_ = 0;
};

}  // namespace headrace

#include "headrace/runtime/executable.h"

#include <algorithm>

#include "headrace/base/arithmetic.h"
#include "headrace/base/parallel.h"
#include "headrace/runtime/profile.h"

namespace headrace {
namespace {

// A block's tensors should stay in L2 beside the weights that stream through it.
constexpr int64_t kBlockArenaBytes = int64_t{192} << 10;
// Weights that do not fit there come from memory for every block, which costs less than the arithmetic only if each is
// used about this often.
constexpr int64_t kCachedWeightBytes = int64_t{256} << 10;
constexpr double kUsesPerWeight = 48;
// Products work on this many rows at once.
constexpr int64_t kRowMultiple = 12;

bool Accepts(const Program& program, std::span<Tensor* const> feeds) {
  Dim batch;
  for (size_t i = 0; i < feeds.size(); ++i) {
    const PartialShape& assumed = program.values[i].shape;
    if (program.values[i].dtype != feeds[i]->dtype() || !assumed.Admits(feeds[i]->shape())) return false;
    if (assumed.rank() < 1 || !assumed[0].is_batch()) continue;
    if (batch.Differs(feeds[i]->dim(0))) return false;
    batch = feeds[i]->dim(0);
  }
  return true;
}

// A feed need not have its declared shape, so only the sizes that it confirms are assumed. First axes that are left
// open and agree are taken to be the batch.
PartialShape AssumedShape(const PartialShape& declared, const Shape& actual, Dim& batch) {
  PartialShape assumed = PartialShape::OfRank(actual.rank());
  for (int axis = 0; axis < actual.rank() && declared.rank() == actual.rank(); ++axis) {
    if (declared[axis].Is(actual[axis])) assumed.Set(axis, actual[axis]);
  }
  if (actual.rank() > 0 && !assumed[0].known() && !batch.Differs(actual[0])) {
    batch = actual[0];
    assumed.Set(0, Dim::Batch());
  }
  return assumed;
}

bool IsBatched(const Program& program, size_t feed) {
  const PartialShape& shape = program.values[feed].shape;
  return shape.rank() > 0 && shape[0].is_batch();
}

// How many rows to run at a time; all of them if splitting would not pay.
int64_t BlockRows(const Plan& plan, int64_t rows) {
  const int64_t threads = CurrentThreads();
  const int64_t for_threads = std::min(TaskCount(rows, plan.cycles() / static_cast<double>(rows)), threads);
  int64_t blocks = std::max(for_threads, plan.arena_bytes() / kBlockArenaBytes);
  if (plan.weight_bytes() > kCachedWeightBytes) {
    const double uses = plan.multiplies() * sizeof(float) / static_cast<double>(plan.weight_bytes());
    blocks = std::min(blocks, static_cast<int64_t>(uses / kUsesPerWeight));
  }
  blocks = std::min(blocks, rows);
  // With too few blocks to share out evenly, the kernels' own threads do better.
  if (blocks < for_threads || blocks < 2) return rows;
  int64_t block_rows = CeilDiv(rows, std::min(rows, RoundUp(blocks, threads)));
  if (block_rows > 4 * kRowMultiple) block_rows = RoundUp(block_rows, kRowMultiple);
  const int64_t count = CeilDiv(rows, block_rows);
  return count % threads != 0 && count < 4 * threads ? rows : block_rows;
}

}  // namespace

Executable::Executable(Environment environment, std::function<Graph()> import, std::vector<std::string> feed_names)
    : environment_(std::move(environment)), import_(std::move(import)), feed_names_(std::move(feed_names)) {}

void Executable::Run(const RunState& state, Feeds feeds, std::span<Tensor> results) const {
  const FramePool::Lease frame(frames_);
  Plan& plan = PlanFor(frame, feeds.tensors);
  const bool is_large = plan.cycles() >= 2 * kMinCyclesPerTask;
  if (is_large && RunInRowBlocks(plan, state, feeds, results)) return;
  frame->Run(plan, state, feeds, results);
}

Plan& Executable::PlanFor(const FramePool::Lease& frame, std::span<Tensor* const> feeds) const {
  Plan* plan = frame->FindPlan(feeds);
  return plan != nullptr ? *plan : frame->AddPlan(ProgramFor(feeds), feeds);
}

std::shared_ptr<const Program> Executable::ProgramFor(std::span<Tensor* const> feeds) const {
  const Lock lock(mutex_);
  std::erase_if(programs_, [](const auto& program) { return program->IsStale(); });
  const auto found = std::ranges::find_if(programs_, [&](const auto& program) { return Accepts(*program, feeds); });
  return found != programs_.end() ? *found : programs_.emplace_back(CompileFor(feeds));
}

std::shared_ptr<const Program> Executable::CompileFor(std::span<Tensor* const> feeds) const {
  Graph graph = import_();
  HEADRACE_CHECK(graph.feeds.size() == feeds.size());
  Dim batch;
  for (size_t i = 0; i < feeds.size(); ++i) {
    SetFeedType(graph, i, feeds[i]->dtype());
    graph.feeds[i]->shape = AssumedShape(graph.feeds[i]->shape, feeds[i]->shape(), batch);
  }
  return Compile(environment_, std::move(graph));
}

std::shared_ptr<const Program> Executable::CompileAhead(std::span<const FeedSpec> feeds) const {
  const Lock lock(mutex_);
  const auto is_same = [&](const std::shared_ptr<const Program>& program) {
    return !program->IsStale() &&
           std::ranges::equal(feeds, std::span(program->values).first(feeds.size()),
                              [](const auto& a, const auto& b) { return a.dtype == b.dtype && a.shape == b.shape; });
  };
  if (const auto found = std::ranges::find_if(programs_, is_same); found != programs_.end()) return *found;
  Graph graph = import_();
  HEADRACE_CHECK(graph.feeds.size() == feeds.size());
  for (size_t i = 0; i < feeds.size(); ++i) {
    SetFeedType(graph, i, feeds[i].dtype);
    graph.feeds[i]->shape = feeds[i].shape;
  }
  return programs_.emplace_back(Compile(environment_, std::move(graph)));
}

void Executable::SetFeedType(Graph& graph, size_t feed, DataType dtype) const {
  DataType& declared = graph.feeds[feed]->dtype;
  // The output of an op that we do not know has whatever type it is fed.
  if (declared == DataType::kInvalid) declared = dtype;
  if (declared != dtype || dtype == DataType::kInvalid)
    throw InvalidArgument(feed_names_[feed], " must be ", declared, ", but is given as ", dtype);
}

bool Executable::RunInRowBlocks(const Plan& plan, const RunState& state, Feeds feeds, std::span<Tensor> results) const {
  const Program& program = plan.program();
  if (program.rows.kind != RowUse::Kind::kIndependent || !environment_.session->options.optimize) return false;
  int64_t rows = 0;
  for (size_t i = 0; i < feeds.tensors.size(); ++i) {
    if (IsBatched(program, i)) rows = feeds.tensors[i]->dim(0);
  }
  const int64_t block_rows = rows < 2 ? rows : BlockRows(plan, rows);
  if (block_rows >= rows) return false;

  const int64_t blocks = CeilDiv(rows, block_rows);
  const size_t width = results.size();
  std::vector<Tensor> parts(blocks * width);
  try {
    ParallelTasks(blocks, [&, profile = Profile::Current()](int64_t block) {
      const Profile::Scope profiled(profile);
      std::vector<Tensor> slices;
      std::vector<Tensor*> pointers(feeds.tensors.begin(), feeds.tensors.end());
      slices.reserve(pointers.size());
      for (size_t i = 0; i < pointers.size(); ++i) {
        if (!IsBatched(program, i)) continue;
        pointers[i] =
            &slices.emplace_back(pointers[i]->Rows(block * block_rows, std::min(rows, (block + 1) * block_rows)));
      }
      const FramePool::Lease frame(frames_);
      frame->Run(PlanFor(frame, pointers), state, {pointers}, std::span(parts).subspan(block * width, width));
    });
  } catch (const Error&) {
    return false;  // A run of the whole batch gives the same error with the caller's own row numbers.
  }
  for (size_t i = 0; i < width; ++i) {
    std::vector<const Tensor*> column;
    for (int64_t block = 0; block < blocks; ++block) column.push_back(&parts[block * width + i]);
    if (!std::ranges::all_of(column, [&](auto* part) { return part->shape().From(1) == column[0]->shape().From(1); }))
      return false;
    results[i] = Tensor(column[0]->dtype(), column[0]->shape().With(0, rows));
    const int64_t block_size = column[0]->size();
    ParallelFor(blocks, static_cast<double>(column[0]->byte_size()) / 8, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) results[i].CopyFrom(*column[block], block * block_size);
    });
    results[i].Keep(column);
  }
  return true;
}

}  // namespace headrace

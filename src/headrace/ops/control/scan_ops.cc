#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "headrace/ops/control/result_shapes.h"
#include "headrace/ops/control/scan_stage.h"
#include "headrace/ops/op.h"

// A recurrence is a chain of operations that are each too small to share out. So threads take different rows of the
// batch through all the steps or, if there are too few rows, different stages.
namespace headrace {
namespace {

// A thread's part of the batch has enough rows to fill a product's register tile.
constexpr int64_t kFewestRowsPerThread = 4;
// How many elements of states and outputs, over all steps, pay for waking a thread.
constexpr double kFewestElementsPerThread = 2048;
// A stage passes on this many steps at once: the next one starts soon, and its pipe's product still fills a tile.
constexpr int32_t kStepsPerHandover = 6;
// Some tens of microseconds, within which a stage that is running hands over.
constexpr int64_t kLooksBeforeYielding = 100'000;
// Steps with larger states than this have kernels that use threads by themselves.
constexpr int64_t kLargestPipedStates = 512;

Dim StepCount(ShapeContext& c) {
  Dim least;
  for (int i = 0; i < c.attrs().Int("N"); ++i) {
    c.InputOfRank(i, 0);
    const Dim limit = c.InputScalar(i);
    if (i == 0 || (limit.known() && least.known() && limit.value() < least.value())) {
      least = limit;
    } else if (!limit.Is(least) && !(limit.known() && least.known())) {
      least = Dim();
    }
  }
  return least.known() ? std::max<int64_t>(least.value(), 0) : least;
}

Dim RowsKept(Dim steps, bool keeps_last) {
  if (!keeps_last) return steps;
  return steps.known() ? std::min<int64_t>(steps.value(), 1) : Dim();
}

void ScanShape(ShapeContext& c) {
  const Dim steps = StepCount(c);
  c.SetOutput(0, PartialShape::Scalar());
  c.SetOutputDims({steps});
  int output = 1;
  for (const FunctionName& name : c.attrs().List("stages").functions) {
    const ScanStage stage = ScanStage::From(name);
    const ResultShapes shapes(name.attrs);
    for (int i = 0; i < stage.num_outputs(); ++i) {
      const PartialShape shape = shapes.At(i, [&](int input) { return c.Input(input); });
      const int collected = i - stage.states;
      c.SetOutput(output++,
                  collected < 0 ? shape : PartialShape{RowsKept(steps, stage.keeps_last[collected] != 0)} + shape);
    }
  }
}

struct PreparedStage : ScanStage {
  std::shared_ptr<const Function> step;
  std::shared_ptr<const Function> piped_rows;
  int first_input;
  int first_output;
};

// Some of the steps, or some of the batch's rows.
struct Interval {
  int64_t begin;
  int64_t end;
};

// One stage during one run.
class StageRun {
 public:
  // It reads the shapes of any inputs, so it comes before any stage's TakeArguments.
  StageRun(const PreparedStage& stage, const RunContext& run, int32_t steps)
      : stage_(stage), state_(run.state()), steps_(steps) {
    const ResultShapes shapes(stage.body.attrs);
    for (int i = stage.states; i < stage.num_outputs(); ++i) {
      const PartialShape row = shapes.At(i, [&](int input) { return run.Input(input).shape(); });
      const PartialShape shape = PartialShape{RowsKept(steps, stage.keeps_last[i - stage.states] != 0)} + row;
      collected_.emplace_back(run.output_type(stage.first_output + i), shape.ToShape());
    }
  }

  void TakeArguments(RunContext& run) {
    arguments_.resize(stage_.arguments);
    for (int i = 0, input = stage_.first_input; i < stage_.arguments; ++i) {
      if (IsPiped(i)) continue;
      const Tensor& given = run.Input(input);
      if (i >= stage_.first_sequence && given.dim(0) < steps_) {
        throw InvalidArgument("the loop takes ", steps_, " steps, but reads a list of ", given.dim(0), " elements");
      }
      arguments_[i] = i < stage_.first_sequence ? run.TakeInput(input) : given.View(given.shape());
      ++input;
    }
  }

  bool has_pipe() const { return stage_.pipe.has_value(); }

  // Makes the piped sequence's rows for these steps, which the stage before has done.
  void Receive(const StageRun& earlier, Interval steps) {
    Tensor rows = earlier.collected_[stage_.pipe->collected].Rows(steps.begin, steps.end);
    stage_.piped_rows->Call(state_, std::span(&rows, 1), std::span(&arguments_[stage_.pipe->argument], 1));
  }

  void RunSteps(Interval steps) { Iterate(States(), steps, std::nullopt); }

  void RunAllSteps() {
    const int64_t parts = PartCount();
    if (parts < 2) {
      RunSteps({0, steps_});
      return;
    }
    const int64_t rows = BatchSize();
    std::vector<std::vector<Tensor>> states(parts);
    ParallelTasks(parts, [&](int64_t part) {
      const Interval own = {rows * part / parts, rows * (part + 1) / parts};
      for (const Tensor& whole : States()) states[part].push_back(whole.Rows(own.begin, own.end));
      Iterate(states[part], {0, steps_}, own);
    });
    for (int i = 0; i < stage_.states; ++i) {
      Tensor whole(states[0][i].dtype(), states[0][i].shape().With(0, rows));
      std::vector<const Tensor*> sources;
      int64_t offset = 0;
      for (const std::vector<Tensor>& part : states) {
        whole.CopyFrom(*sources.emplace_back(&part[i]), offset);
        offset += part[i].size();
      }
      whole.Keep(sources);
      arguments_[i] = std::move(whole);
    }
  }

  void SetOutputs(RunContext& run) {
    int output = stage_.first_output;
    for (Tensor& state : States()) run.SetOutput(output++, std::move(state));
    for (Tensor& rows : collected_) run.SetOutput(output++, std::move(rows));
  }

  int64_t StateSize() const {
    int64_t size = 0;
    for (int i = 0; i < stage_.states; ++i) size += arguments_[i].size();
    return size;
  }

  int64_t WorthwhileThreads() const {
    double elements = static_cast<double>(StateSize()) * steps_;
    for (const Tensor& output : collected_) elements += static_cast<double>(output.size());
    return static_cast<int64_t>(std::min<double>(elements / kFewestElementsPerThread, CurrentThreads()));
  }

  int64_t PartCount() const { return std::min(BatchSize() / kFewestRowsPerThread, WorthwhileThreads()); }

 private:
  bool IsPiped(int argument) const { return stage_.pipe && stage_.pipe->argument == argument; }
  std::span<Tensor> States() { return std::span(arguments_).first(stage_.states); }

  // 0 if the rows cannot be run apart.
  int64_t BatchSize() const {
    const auto first = std::ranges::find(stage_.has_rows, 1) - stage_.has_rows.begin();
    return first == std::ssize(stage_.has_rows) ? 0 : arguments_[first].dim(first < stage_.first_sequence ? 0 : 1);
  }

  // Takes `states`, which are those of these rows or of the whole batch, through some steps.
  void Iterate(std::span<Tensor> states, Interval steps, std::optional<Interval> rows) {
    std::vector<Tensor> args(1 + stage_.arguments);
    std::vector<Tensor> results(stage_.num_outputs());
    std::ranges::move(states, results.begin());
    for (auto step = static_cast<int32_t>(steps.begin); step < steps.end; ++step) {
      args[0] = Tensor::Borrow(DataType::kInt32, {}, &step);
      for (int i = 0; i < stage_.states; ++i) args[1 + i] = std::move(results[i]);
      for (int i = stage_.states; i < stage_.arguments; ++i) {
        Tensor& arg = args[1 + i];
        arg = i < stage_.first_sequence ? arguments_[i] : arguments_[i].Row(step - (IsPiped(i) ? steps.begin : 0));
        if (rows && stage_.has_rows[i] != 0) arg = arg.Rows(rows->begin, rows->end);
      }
      stage_.step->Call(state_, args, results);
      Collect(std::span(results).subspan(stage_.states), step, rows ? rows->begin : 0);
    }
    std::move(results.begin(), results.begin() + stage_.states, states.begin());
  }

  void Collect(std::span<Tensor> values, int64_t step, int64_t first_row) {
    for (size_t i = 0; i < values.size(); ++i) {
      Tensor& output = collected_[i];
      const int64_t place = stage_.keeps_last[i] != 0 ? step + 1 - steps_ : step;
      const int64_t skipped = first_row * output.shape().ProductFrom(2);
      if (place >= 0) output.CopyFrom(values[i], place * output.shape().ProductFrom(1) + skipped);
      values[i].PointAt(nullptr);  // A state that shares its elements may then be changed in place.
    }
  }

  const PreparedStage& stage_;
  const RunState& state_;
  int32_t steps_;
  std::vector<Tensor> arguments_;
  std::vector<Tensor> collected_;
};

bool PaysToOverlap(std::span<const StageRun> stages, int32_t steps) {
  const StageRun& first = stages[0];
  if (stages.size() < 2 || steps <= kStepsPerHandover || first.WorthwhileThreads() < 2 || first.PartCount() >= 2)
    return false;
  return CurrentThreads() <= std::ssize(stages) || first.StateSize() <= kLargestPipedStates;
}

// Tasks start in order, so the stage that one waits for is always running or done.
void Overlap(std::span<StageRun> stages, int32_t steps) {
  struct alignas(64) Progress {
    std::atomic<int64_t> steps{0};
  };
  std::vector<Progress> done(stages.size());
  std::atomic<bool> failed{false};
  const auto run_stage = [&](int64_t i) {
    for (int64_t begin = 0; begin < steps; begin += kStepsPerHandover) {
      const Interval some = {begin, std::min<int64_t>(begin + kStepsPerHandover, steps)};
      if (stages[i].has_pipe()) {
        for (int64_t looks = 0; done[i - 1].steps.load(std::memory_order_acquire) < some.end; ++looks) {
          if (failed.load()) return;
          if (looks > kLooksBeforeYielding) std::this_thread::yield();
        }
        stages[i].Receive(stages[i - 1], some);
      }
      stages[i].RunSteps(some);
      done[i].steps.store(some.end, std::memory_order_release);
    }
  };
  ParallelTasks(std::ssize(stages), [&](int64_t i) {
    try {
      run_stage(i);
    } catch (...) {
      failed.store(true);
      throw;
    }
  });
}

void RunScan(RunContext& run, std::span<const PreparedStage> prepared) {
  int32_t steps = INT32_MAX;
  for (int i = 0; i < prepared[0].first_input; ++i) steps = std::clamp(run.Input(i).scalar<int32_t>(), 0, steps);
  std::vector<StageRun> stages;
  stages.reserve(prepared.size());
  for (const PreparedStage& stage : prepared) stages.emplace_back(stage, run, steps);
  for (StageRun& stage : stages) stage.TakeArguments(run);
  if (PaysToOverlap(stages, steps)) {
    Overlap(stages, steps);
  } else {
    for (size_t i = 0; i < stages.size(); ++i) {
      if (stages[i].has_pipe()) stages[i].Receive(stages[i - 1], {0, steps});
      stages[i].RunAllSteps();
    }
  }
  run.SetOutput(0, Tensor::Scalar(steps));
  for (StageRun& stage : stages) stage.SetOutputs(run);
}

Kernel MakeScan(const KernelSetup& setup) {
  std::vector<PreparedStage> stages;
  auto input = static_cast<int>(setup.attrs().Int("N"));
  int output = 1;
  for (const FunctionName& name : setup.attrs().List("stages").functions) {
    const ScanStage stage = ScanStage::From(name);
    stages.push_back({stage, setup.PrepareFunction(name, {}),
                      stage.pipe ? setup.PrepareFunction(stage.pipe->function, {}) : nullptr, input, output});
    input += stage.num_inputs();
    output += stage.num_outputs();
  }
  return [stages](RunContext& run) { RunScan(run, stages); };
}

constexpr OpDef ScanOp(std::string_view name, Trait purity) {
  return {.name = name,
          .summary = "Loops of a known number of steps over the rows of tensors; see ScanStage.",
          .signature = "(limits: N*int32, arguments: Tin) -> (steps: int32, outputs: Tout)",
          .attrs = "N: int >= 1; Tin: list(type); Tout: list(type); stages: list(func) >= 1",
          .traits = purity | Trait::kPassesTensors,
          .shape = ScanShape,
          .kernel = MakeScan};
}

constexpr std::array kOps = {ScanOp("_Scan", Trait::kNone), ScanOp("_StatelessScan", Trait::kReadsState)};

}  // namespace

OpTable ScanOps() { return kOps; }

}  // namespace headrace

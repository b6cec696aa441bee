#include <algorithm>
#include <vector>

#include "headrace/ops/control/result_shapes.h"
#include "headrace/ops/op.h"

// A loop whose number of steps is known when it starts: the least of its limits. Its body takes the step's number, the
// states, the shared values and one row of each sequence. It gives the next states, and then one row of each collected
// output. An output that `keeps_last` has only the last row.
//
// `has_rows` says which of the body's arguments have the batch as their first axis. It is empty unless each row of
// every result follows from the same row of those alone.
namespace headrace {
namespace {

// A thread's part of the batch has enough rows to fill a product's register tile, and enough work to pay for waking it.
constexpr int64_t kFewestRowsPerThread = 4;
constexpr int64_t kFewestElementsPerThread = 2048;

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
  const ResultShapes shapes(c.attrs());
  const std::vector<int64_t>& keeps_last = c.attrs().Ints("keeps_last");
  const int states = c.num_outputs() - 1 - static_cast<int>(keeps_last.size());
  for (int i = 0; i + 1 < c.num_outputs(); ++i) {
    const PartialShape shape = shapes.At(i, [&](int input) { return c.Input(input); });
    c.SetOutput(1 + i, i < states ? shape : PartialShape{RowsKept(steps, keeps_last[i - states] != 0)} + shape);
  }
}

class Scan {
 public:
  explicit Scan(const KernelSetup& setup)
      : attrs_(setup.attrs()),
        shapes_(attrs_),
        body_(setup.PrepareFunction(attrs_.Function("body"), {})),
        limits_(static_cast<int>(attrs_.Int("N"))),
        states_(static_cast<int>(attrs_.Types("Tstates").size())),
        first_sequence_(states_ + static_cast<int>(attrs_.Types("Tshared").size())),
        keeps_last_(attrs_.Ints("keeps_last")),
        has_rows_(attrs_.Ints("has_rows")) {}

  void Run(RunContext& run) const {
    Work work = Start(run);
    const int64_t rows = BatchSize(work);
    const int64_t parts = PartCount(work, rows);
    if (parts < 2) {
      std::vector<Tensor> states = Iterate(work, work.inputs, 0, -1);
      for (int i = 0; i < states_; ++i) run.SetOutput(1 + i, std::move(states[i]));
    } else {
      RunInParts(run, work, rows, parts);
    }
    for (int i = 0; i < std::ssize(work.collected); ++i) run.SetOutput(1 + states_ + i, std::move(work.collected[i]));
    run.SetOutput(0, Tensor::Scalar(work.steps));
  }

 private:
  struct Work {
    const RunState* state;
    int32_t steps = INT32_MAX;
    std::vector<Tensor> inputs = {};  // Without the limits.
    std::vector<Tensor> collected = {};
  };

  Work Start(RunContext& run) const {
    Work work{&run.state()};
    for (int i = 0; i < limits_; ++i) work.steps = std::clamp(run.Input(i).scalar<int32_t>(), 0, work.steps);
    for (int i = 0; i < std::ssize(keeps_last_); ++i) {
      const PartialShape row = shapes_.At(states_ + i, [&](int input) { return run.Input(input).shape(); });
      const PartialShape shape = PartialShape{RowsKept(work.steps, keeps_last_[i] != 0)} + row;
      work.collected.emplace_back(run.output_type(1 + states_ + i), shape.ToShape());
    }
    for (int i = 0; limits_ + i < run.num_inputs(); ++i) {
      const Tensor& input = run.Input(limits_ + i);
      if (i >= first_sequence_ && input.dim(0) < work.steps) {
        throw InvalidArgument("the loop takes ", work.steps, " steps, but reads a list of ", input.dim(0), " elements");
      }
      work.inputs.push_back(i < first_sequence_ ? run.TakeInput(limits_ + i) : input.View(input.shape()));
    }
    return work;
  }

  // 0 if the rows cannot be run apart.
  int64_t BatchSize(const Work& work) const {
    const auto first = static_cast<size_t>(std::ranges::find(has_rows_, 1) - has_rows_.begin());
    return first == has_rows_.size() ? 0 : work.inputs[first].dim(std::cmp_less(first, first_sequence_) ? 0 : 1);
  }

  // A recurrence is a chain of small operations, so threads that each take some rows through all of it do better than
  // threads that meet after every one.
  int64_t PartCount(const Work& work, int64_t rows) const {
    double elements = 0;
    for (int i = 0; i < states_; ++i) elements += static_cast<double>(work.inputs[i].size()) * work.steps;
    for (const Tensor& output : work.collected) elements += static_cast<double>(output.size());
    const auto worthwhile =
        static_cast<int64_t>(std::min<double>(elements / kFewestElementsPerThread, CurrentThreads()));
    return std::min(rows / kFewestRowsPerThread, worthwhile);
  }

  void RunInParts(RunContext& run, Work& work, int64_t rows, int64_t parts) const {
    std::vector<std::vector<Tensor>> states(parts);
    ParallelTasks(parts, [&](int64_t part) {
      const int64_t begin = rows * part / parts;
      const int64_t end = rows * (part + 1) / parts;
      std::vector<Tensor> inputs;
      for (int i = 0; i < std::ssize(work.inputs); ++i) {
        const Tensor& input = work.inputs[i];
        inputs.push_back(i < first_sequence_ && has_rows_[i] != 0 ? input.Rows(begin, end) : input.View(input.shape()));
      }
      states[part] = Iterate(work, inputs, begin, end);
    });
    for (int i = 0; i < states_; ++i) {
      Tensor& whole = run.AllocateOutput(1 + i, states[0][i].shape().With(0, rows));
      std::vector<const Tensor*> sources;
      int64_t offset = 0;
      for (const std::vector<Tensor>& part : states) {
        whole.CopyFrom(*sources.emplace_back(&part[i]), offset);
        offset += part[i].size();
      }
      whole.Keep(sources);
    }
  }

  // Takes the batch's rows [begin, end), or all of them if `end` is negative, through every step. It moves from the
  // states among `inputs`, and returns the last ones.
  std::vector<Tensor> Iterate(Work& work, std::span<Tensor> inputs, int64_t begin, int64_t end) const {
    std::vector<Tensor> args(1 + inputs.size());
    std::vector<Tensor> results(states_ + work.collected.size());
    std::ranges::move(inputs.first(states_), results.begin());
    for (int32_t step = 0; step < work.steps; ++step) {
      args[0] = Tensor::Borrow(DataType::kInt32, {}, &step);
      for (int i = 0; i < states_; ++i) args[1 + i] = std::move(results[i]);
      for (int i = states_; i < first_sequence_; ++i) args[1 + i] = inputs[i];
      for (int i = first_sequence_; i < std::ssize(inputs); ++i) {
        args[1 + i] = inputs[i].Row(step);
        if (end >= 0 && has_rows_[i] != 0) args[1 + i] = args[1 + i].Rows(begin, end);
      }
      body_->Call(*work.state, args, results);
      for (size_t i = 0; i < work.collected.size(); ++i) {
        Tensor& output = work.collected[i];
        const int64_t row = keeps_last_[i] != 0 ? step + 1 - work.steps : step;
        const int64_t skipped = begin == 0 ? 0 : begin * output.shape().ProductFrom(2);
        if (row >= 0) output.CopyFrom(results[states_ + i], row * output.shape().ProductFrom(1) + skipped);
        results[states_ + i].PointAt(nullptr);  // A state that shares its elements may then be changed in place.
      }
    }
    results.resize(states_);
    return results;
  }

  Attrs attrs_;
  ResultShapes shapes_;
  std::shared_ptr<const Function> body_;
  int limits_;
  int states_;
  int first_sequence_;
  std::vector<int64_t> keeps_last_;
  std::vector<int64_t> has_rows_;
};

Kernel MakeScan(const KernelSetup& setup) {
  return [scan = std::make_shared<const Scan>(setup)](RunContext& run) { scan->Run(run); };
}

constexpr OpDef ScanOp(std::string_view name, Trait purity) {
  return {.name = name,
          .summary = "A loop of a known number of steps over the rows of tensors.",
          .signature =
              "(limits: N*int32, states: Tstates, shared: Tshared, sequences: Tsequences) -> "
              "(steps: int32, last_states: Tstates, collected: Tcollected)",
          .attrs =
              "N: int >= 1; Tstates: list(type); Tshared: list(type); Tsequences: list(type); "
              "Tcollected: list(type); body: func; keeps_last: list(int); has_rows: list(int); "
              "result_shapes: list(shape); batch_place: list(int)",
          .traits = purity | Trait::kPassesTensors,
          .shape = ScanShape,
          .kernel = MakeScan};
}

constexpr std::array kOps = {ScanOp("_Scan", Trait::kNone), ScanOp("_StatelessScan", Trait::kReadsState)};

}  // namespace

OpTable ScanOps() { return kOps; }

}  // namespace headrace

#include "headrace/formats/checkpoint.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

void RestoreShape(ShapeContext& c) {
  if (c.Input(0).num_elements().Differs(1))
    throw InvalidArgument("the prefix must be one string, but has the shape ", c.Input(0));
  c.SameDim(c.InputOfRank(1, 1)[0], c.num_outputs(), "number of names and of dtypes");
  c.SameDim(c.InputOfRank(2, 1)[0], c.num_outputs(), "number of slices and of dtypes");
}

void RunRestore(RunContext& run) {
  const CheckpointReader checkpoint(std::string(run.Input(0).scalar<std::string_view>()),
                                    [&](const std::string& path) { run.state().CheckAccess(Access::kRead, path); });
  std::vector<Tensor> tensors(run.num_outputs());
  ParallelTasks(run.num_outputs(), [&](int64_t i) {
    const std::string_view name = run.Input<std::string_view>(1)[i];
    tensors[i] = checkpoint.Read(name, run.Input<std::string_view>(2)[i]);
    const DataType wanted = run.output_type(static_cast<int>(i));
    if (tensors[i].dtype() != wanted) {
      throw InvalidArgument(Quote(name), " is ", tensors[i].dtype(), " in the checkpoint, but is restored as ", wanted);
    }
  });
  for (int i = 0; i < run.num_outputs(); ++i) run.SetOutput(i, std::move(tensors[i]));
}

constexpr std::array kOps = {
    OpDef{.name = "RestoreV2",
          .summary = "Reads tensors, or slices of them, from a checkpoint.",
          .signature = "(prefix: string, tensor_names: string, shape_and_slices: string) -> (tensors: dtypes)",
          .attrs = "dtypes: list(type) >= 1",
          .traits = Trait::kReadsState | Trait::kPassesTensors,
          .shape = RestoreShape,
          .kernel = Plain<RunRestore>},
};

}  // namespace

OpTable CheckpointOps() { return kOps; }

}  // namespace headrace

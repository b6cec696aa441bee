#include "absl/strings/str_format.h"
#include "headrace/formats/checkpoint.h"
#include "headrace/formats/checkpoint_writer.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/string_writer.h"

namespace headrace {
namespace {

// Inputs 0 to 2 of SaveV2 and RestoreV2.
void CheckNames(const ShapeContext& c, int tensors) {
  if (c.Input(0).num_elements().Differs(1)) {
    throw InvalidArgument("the prefix must be one string, but has the shape ", c.Input(0));
  }
  c.SameDim(c.InputOfRank(1, 1)[0], tensors, "number of names and of dtypes");
  c.SameDim(c.InputOfRank(2, 1)[0], tensors, "number of slices and of dtypes");
}

void RestoreShape(ShapeContext& c) { CheckNames(c, c.num_outputs()); }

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

void SaveShape(ShapeContext& c) { CheckNames(c, c.num_inputs() - 3); }

PathCheck MayWrite(const RunContext& run) {
  return [&run](const std::string& path) { run.state().CheckAccess(Access::kWrite, path); };
}

void RunSave(RunContext& run) {
  std::vector<SavedTensor> tensors(run.num_inputs() - 3);
  for (int i = 0; i < std::ssize(tensors); ++i) {
    tensors[i] = {run.Input<std::string_view>(1)[i], run.Input<std::string_view>(2)[i], &run.Input(3 + i)};
  }
  WriteCheckpoint(std::string(run.Input(0).scalar<std::string_view>()), tensors, MayWrite(run));
}

void MergeShape(ShapeContext& c) {
  c.InputOfRank(0, 1);
  c.InputOfRank(1, 0);
}

Kernel MakeMerge(const KernelSetup& setup) {
  const MergeOptions options = {.remove_emptied_folders = setup.attrs().Bool("delete_old_dirs"),
                                .skip_missing = setup.attrs().Bool("allow_missing_files")};
  return [options](RunContext& run) {
    MergeCheckpoints(run.Input<std::string_view>(0), std::string(run.Input(1).scalar<std::string_view>()), options,
                     MayWrite(run));
  };
}

void ShardedNameShape(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) c.InputOfRank(i, 0);
  ScalarShape(c);
}

// ShardedFilespec has no shard, and gives a pattern that matches them all.
void RunShardedName(RunContext& run) {
  const auto digits = [&](int i) { return absl::StrFormat("%05d", run.Input(i).scalar<int32_t>()); };
  const std::string name = StrCat(run.Input(0).scalar<std::string_view>(), "-",
                                  run.num_inputs() > 2 ? digits(1) : "?????", "-of-", digits(run.num_inputs() - 1));
  StringWriter(run.Output(0)).Set(0, name);
}

constexpr std::array kOps = {
    OpDef{.name = "RestoreV2",
          .summary = "Reads tensors, or slices of them, from a checkpoint.",
          .signature = "(prefix: string, tensor_names: string, shape_and_slices: string) -> (tensors: dtypes)",
          .attrs = "dtypes: list(type) >= 1",
          .traits = Trait::kReadsState | Trait::kPassesTensors,
          .shape = RestoreShape,
          .kernel = Plain<RunRestore>},
    OpDef{.name = "SaveV2",
          .summary = "Writes tensors, or slices of larger ones, to a checkpoint.",
          .signature = "(prefix: string, tensor_names: string, shape_and_slices: string, tensors: dtypes) -> ()",
          .attrs = "dtypes: list(type) >= 1",
          .shape = SaveShape,
          .kernel = Plain<RunSave>},
    OpDef{.name = "MergeV2Checkpoints",
          .summary = "Makes one checkpoint of several.",
          .signature = "(checkpoint_prefixes: string, destination_prefix: string) -> ()",
          .attrs = "delete_old_dirs: bool = true; allow_missing_files: bool = false",
          .shape = MergeShape,
          .kernel = MakeMerge},
    OpDef{.name = "ShardedFilename",
          .summary = "The name of one shard of a file.",
          .signature = "(basename: string, shard: int32, num_shards: int32) -> (filename: string)",
          .traits = Trait::kPure,
          .shape = ShardedNameShape,
          .kernel = Plain<RunShardedName>},
    OpDef{.name = "ShardedFilespec",
          .summary = "The pattern that matches all shards of a file.",
          .signature = "(basename: string, num_shards: int32) -> (filename: string)",
          .traits = Trait::kPure,
          .shape = ShardedNameShape,
          .kernel = Plain<RunShardedName>},
};

}  // namespace

OpTable CheckpointOps() { return kOps; }

}  // namespace headrace

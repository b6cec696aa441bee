#include "headrace/graph/resources.h"
#include "headrace/ops/lookup/table.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

Kernel MakeHashTable(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  const std::string& shared_name = attrs.String("shared_name");
  const auto make = [&] { return MakeStaticTable(attrs.Type("key_dtype"), attrs.Type("value_dtype")); };
  const Tensor handle = Tensor::OfObject(
      DataType::kResource, setup.resources().FindOrMake(Table::kKind, attrs.String("container"),
                                                        shared_name.empty() ? setup.name() : shared_name, make));
  return [handle](RunContext& run) { run.SetOutput(0, handle); };
}

void FindShape(ShapeContext& c) {
  if (c.Input(2).rank() == 0) c.SetOutput(0, c.Input(1));
}

Table& TableFor(const RunContext& run) {
  auto& table = run.Input(0).object<Table>();
  table.CheckTypes(run.Input(1).dtype(), run.Input(2).dtype());
  return table;
}

void RunFind(RunContext& run) {
  TableFor(run).Find(run.Input(1), run.Input(2), run.AllocateOutput(0, run.Input(1).shape()));
}

void RunImport(RunContext& run) { TableFor(run).Import(run.Input(1), run.Input(2)); }

constexpr std::array kOps = {
    OpDef{.name = "HashTableV2",
          .summary = "A lookup table that is filled once.",
          .signature = "() -> (table_handle: resource)",
          .attrs =
              "container: string = ''; shared_name: string = ''; use_node_name_sharing: bool = false; key_dtype: type; "
              "value_dtype: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = ScalarShape,
          .kernel = MakeHashTable},
    OpDef{.name = "LookupTableFindV2",
          .summary = "The values of keys in a table, or a default.",
          .signature = "(table_handle: resource, keys: Tin, default_value: Tout) -> (values: Tout)",
          .attrs = "Tin: type; Tout: type",
          .traits = Trait::kReadsState | Trait::kRowWise,
          .shape = FindShape,
          .kernel = Plain<RunFind>},
    OpDef{.name = "LookupTableImportV2",
          .summary = "Sets a table's contents.",
          .signature = "(table_handle: resource, keys: Tin, values: Tout) -> ()",
          .attrs = "Tin: type; Tout: type",
          .traits = Trait::kWritesState,
          .kernel = Plain<RunImport>},
};

}  // namespace

OpTable TableOps() { return kOps; }

}  // namespace headrace

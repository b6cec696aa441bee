#include "headrace/graph/resources.h"
#include "headrace/ops/lookup/table.h"
#include "headrace/ops/op.h"
#include "headrace/ops/reference_form.h"

// Most of these have a first version whose handle is a reference, which at run time is a resource too.
namespace headrace {
namespace {

using MakeTable = std::shared_ptr<Table> (*)(const Attrs&, const RunContext&);

Table::Layout LayoutOf(const Attrs& attrs) {
  Table::Layout layout{attrs.Type("key_dtype"), attrs.Type("value_dtype")};
  if (!attrs.Has("value_shape")) return layout;
  const PartialShape& shape = attrs.ShapeOf("value_shape");
  if (!shape.known()) throw InvalidArgument("value_shape is ", shape, ", but must be fully known");
  layout.value_shape = shape.ToShape();
  return layout;
}

std::shared_ptr<Table> NewStatic(const Attrs& attrs, const RunContext& /*run*/) {
  return MakeStaticTable(attrs.Type("key_dtype"), attrs.Type("value_dtype"));
}

std::shared_ptr<Table> NewMutable(const Attrs& attrs, const RunContext& /*run*/) {
  const Table::Layout layout = LayoutOf(attrs);
  if (attrs.Has("value_shape") && layout.value_shape.rank() != 1) {
    throw InvalidArgument("value_shape is ", layout.value_shape, ", but must be that of a vector");
  }
  return MakeMutableTable(layout);
}

std::shared_ptr<Table> NewDense(const Attrs& attrs, const RunContext& run) {
  Table::Layout layout = LayoutOf(attrs);
  layout.key_shape = run.Input(0).shape();
  return MakeDenseTable(layout, {.empty_key = run.Input(0),
                                 .deleted_key = run.num_inputs() > 1 ? run.Input(1) : Tensor(),
                                 .buckets = attrs.Int("initial_num_buckets"),
                                 .max_load_factor = attrs.Float("max_load_factor")});
}

// Where a session keeps the table of a name. The first node that runs makes it, since that may take the node's inputs.
struct NamedTable final : Object {
  std::string_view kind() const override { return Table::kKind; }

  Mutex mutex;
  Tensor handle;
};

template <MakeTable kMake>
Kernel MakeNamed(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  const std::string& shared_name = attrs.String("shared_name");
  const std::shared_ptr<NamedTable> named = std::static_pointer_cast<NamedTable>(setup.resources().FindOrMake(
      Table::kKind, attrs.String("container"), shared_name.empty() ? setup.name() : shared_name,
      [] { return std::make_shared<NamedTable>(); }));
  return [named, attrs, key_type = attrs.Type("key_dtype"), value_type = attrs.Type("value_dtype")](RunContext& run) {
    const Lock lock(named->mutex);
    if (!named->handle.valid()) named->handle = Tensor::OfObject(DataType::kResource, kMake(attrs, run));
    named->handle.object<Table>().CheckTypes(key_type, value_type);
    run.SetOutput(0, named->handle);
  };
}

template <MakeTable kMake>
Kernel MakeAnonymous(const KernelSetup& setup) {
  return [attrs = setup.attrs()](RunContext& run) {
    run.SetOutput(0, Tensor::OfObject(DataType::kResource, kMake(attrs, run)));
  };
}

// A table's layout never changes, so a handle that is known settles the shape.
void FindShape(ShapeContext& c) {
  const Tensor* handle = c.InputValue(0);
  if (handle == nullptr) return;
  const Table& table = handle->object<Table>();
  table.CheckTypes(c.input_type(1), c.input_type(2));
  const PartialShape values = table.ShapeOfValues(c.Input(1));
  if (!c.Input(2).Admits(table.layout().value_shape) && !c.Input(2).Admits(values)) {
    throw InvalidArgument("the default has the shape ", c.Input(2), ", but must have that of one value, ",
                          table.layout().value_shape, ", or of all, ", values);
  }
  c.SetOutput(0, values);
}

Table& TableOf(const RunContext& run) { return run.Input(0).object<Table>(); }

// For ops whose inputs 1 and 2 are keys and values.
Table& CheckedTableOf(const RunContext& run) {
  Table& table = TableOf(run);
  table.CheckTypes(run.Input(1).dtype(), run.Input(2).dtype());
  return table;
}

void RunFind(RunContext& run) { TableOf(run).Find(run.Input(1), run.Input(2), run.Output(0)); }

void RunInsert(RunContext& run) { CheckedTableOf(run).Insert(run.Input(1), run.Input(2)); }

void RunImport(RunContext& run) { CheckedTableOf(run).Import(run.Input(1), run.Input(2)); }

void InitializeShape(ShapeContext& c) {
  c.SameDim(c.InputOfRank(1, 1)[0], c.InputOfRank(2, 1)[0], "number of keys and of values");
}

void RunInitialize(RunContext& run) {
  TableOf(run).CheckStatic();
  RunImport(run);
}

void RunRemove(RunContext& run) {
  Table& table = TableOf(run);
  table.CheckTypes(run.Input(1).dtype(), table.layout().value_type);
  table.Remove(run.Input(1));
}

void RunSize(RunContext& run) { run.Output<int64_t>(0)[0] = TableOf(run).size(); }

void RunExport(RunContext& run) {
  auto [keys, values] = TableOf(run).Export();
  run.SetOutput(0, std::move(keys));
  run.SetOutput(1, std::move(values));
}

// The parts that the attributes of the table ops are made of. Only literals can be joined while compiling.
#define HEADRACE_NAME_ATTRS "container: string = ''; shared_name: string = ''; use_node_name_sharing: bool = false; "
#define HEADRACE_TYPE_ATTRS "key_dtype: type; value_dtype: type"
#define HEADRACE_TENSOR_ATTRS HEADRACE_TYPE_ATTRS "; value_shape: shape = []"
#define HEADRACE_DENSE_ATTRS HEADRACE_TENSOR_ATTRS "; initial_num_buckets: int = 131072; max_load_factor: float = 0.8"

constexpr std::string_view kGivesResource = "() -> (table_handle: resource)";
constexpr std::string_view kGivesReference = "() -> (table_handle: Ref(string))";
constexpr std::string_view kTakesReservedKeys =
    "(empty_key: key_dtype, deleted_key: key_dtype) -> (table_handle: resource)";
// A handle is the same on every run of a session, which is what purity asks.
constexpr Trait kNamed = Trait::kPure | Trait::kPassesTensors;
constexpr Trait kAnonymous = Trait::kReadsState | Trait::kPassesTensors;

constexpr OpDef kStatic = {"HashTableV2",
                           "A lookup table that is filled once.",
                           kGivesResource,
                           HEADRACE_NAME_ATTRS HEADRACE_TYPE_ATTRS,
                           kNamed,
                           ScalarShape,
                           MakeNamed<NewStatic>};
constexpr OpDef kMutable = {"MutableHashTableV2",
                            "A lookup table of scalars that can change.",
                            kGivesResource,
                            HEADRACE_NAME_ATTRS HEADRACE_TYPE_ATTRS,
                            kNamed,
                            ScalarShape,
                            MakeNamed<NewMutable>};
constexpr OpDef kOfTensors = {"MutableHashTableOfTensorsV2",
                              "A lookup table of vectors that can change.",
                              kGivesResource,
                              HEADRACE_NAME_ATTRS HEADRACE_TENSOR_ATTRS,
                              kNamed,
                              ScalarShape,
                              MakeNamed<NewMutable>};
constexpr OpDef kDense = {"MutableDenseHashTableV2",
                          "A lookup table that can change, and is saved as an array of buckets.",
                          kTakesReservedKeys,
                          HEADRACE_NAME_ATTRS HEADRACE_DENSE_ATTRS,
                          kNamed,
                          ScalarShape,
                          MakeNamed<NewDense>};
constexpr OpDef kFind = {"LookupTableFindV2",
                         "The values of keys in a table, or a default.",
                         "(table_handle: resource, keys: Tin, default_value: Tout) -> (values: Tout)",
                         "Tin: type; Tout: type",
                         Trait::kReadsState | Trait::kRowWise,
                         FindShape,
                         Plain<RunFind>};
constexpr OpDef kInsert = {"LookupTableInsertV2",
                           "Adds entries to a table, or replaces them.",
                           "(table_handle: resource, keys: Tin, values: Tout) -> ()",
                           "Tin: type; Tout: type",
                           Trait::kWritesState,
                           nullptr,
                           Plain<RunInsert>};
constexpr OpDef kImport = {
    "LookupTableImportV2",   "Sets a table's contents.", "(table_handle: resource, keys: Tin, values: Tout) -> ()",
    "Tin: type; Tout: type", Trait::kWritesState,        nullptr,
    Plain<RunImport>};
constexpr OpDef kInitialize = {
    "InitializeTableV2",      "Fills a static table.", "(table_handle: resource, keys: Tkey, values: Tval) -> ()",
    "Tkey: type; Tval: type", Trait::kWritesState,     InitializeShape,
    Plain<RunInitialize>};
constexpr OpDef kSize = {"LookupTableSizeV2",
                         "How many entries a table has.",
                         "(table_handle: resource) -> (size: int64)",
                         "",
                         Trait::kReadsState,
                         ScalarShape,
                         Plain<RunSize>};
constexpr OpDef kExport = {"LookupTableExportV2",
                           "A table's keys and values, in no particular order.",
                           "(table_handle: resource) -> (keys: Tkeys, values: Tvalues)",
                           "Tkeys: type; Tvalues: type",
                           Trait::kReadsState | Trait::kPassesTensors,
                           nullptr,
                           Plain<RunExport>};

constexpr std::array kOps = {
    kStatic,
    kMutable,
    kOfTensors,
    kDense,
    kFind,
    kInsert,
    kImport,
    kInitialize,
    kSize,
    kExport,
    WithReference(kStatic, "HashTable", kGivesReference),
    WithReference(kMutable, "MutableHashTable", kGivesReference),
    WithReference(kOfTensors, "MutableHashTableOfTensors", kGivesReference),
    WithReference(kDense, "MutableDenseHashTable", "(empty_key: key_dtype) -> (table_handle: Ref(string))"),
    WithReference(kFind, "LookupTableFind",
                  "(table_handle: Ref(string), keys: Tin, default_value: Tout) -> (values: Tout)"),
    WithReference(kInsert, "LookupTableInsert", "(table_handle: Ref(string), keys: Tin, values: Tout) -> ()"),
    WithReference(kImport, "LookupTableImport", "(table_handle: Ref(string), keys: Tin, values: Tout) -> ()"),
    WithReference(kInitialize, "InitializeTable", "(table_handle: Ref(string), keys: Tkey, values: Tval) -> ()"),
    WithReference(kSize, "LookupTableSize", "(table_handle: Ref(string)) -> (size: int64)"),
    WithReference(kExport, "LookupTableExport", "(table_handle: Ref(string)) -> (keys: Tkeys, values: Tvalues)"),
    OpDef{"LookupTableRemoveV2", "Removes entries from a table.", "(table_handle: resource, keys: Tin) -> ()",
          "Tin: type", Trait::kWritesState, nullptr, Plain<RunRemove>},
    OpDef{"AnonymousHashTable", "A HashTable that is new on every run.", kGivesResource, HEADRACE_TYPE_ATTRS,
          kAnonymous, ScalarShape, MakeAnonymous<NewStatic>},
    OpDef{"AnonymousMutableHashTable", "A MutableHashTable that is new on every run.", kGivesResource,
          HEADRACE_TYPE_ATTRS, kAnonymous, ScalarShape, MakeAnonymous<NewMutable>},
    OpDef{"AnonymousMutableHashTableOfTensors", "A MutableHashTableOfTensors that is new on every run.", kGivesResource,
          HEADRACE_TENSOR_ATTRS, kAnonymous, ScalarShape, MakeAnonymous<NewMutable>},
    OpDef{"AnonymousMutableDenseHashTable", "A MutableDenseHashTable that is new on every run.", kTakesReservedKeys,
          HEADRACE_DENSE_ATTRS, kAnonymous, ScalarShape, MakeAnonymous<NewDense>},
};

}  // namespace

OpTable TableOps() { return kOps; }

}  // namespace headrace

#include <algorithm>
#include <array>

#include "absl/strings/str_split.h"
#include "headrace/api/attr_inference.h"
#include "headrace/ops/registry.h"

namespace headrace {
namespace {

using Specs = std::vector<ValueSpec>;

std::vector<DataType> TypesOf(std::span<const ValueSpec> specs) {
  std::vector<DataType> types;
  for (const ValueSpec& spec : specs) types.push_back(spec.dtype);
  return types;
}

std::vector<PartialShape> ShapesOf(std::span<const ValueSpec> specs) {
  std::vector<PartialShape> shapes;
  for (const ValueSpec& spec : specs) shapes.push_back(spec.shape);
  return shapes;
}

Specs Joined(Specs first, const Specs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Specs Scalars(std::span<const DataType> types) {
  Specs specs;
  for (const DataType type : types) specs.push_back({type, {}});
  return specs;
}

// What holds of both. Their types must be the same.
Specs Relaxed(Specs specs, const Specs& others, std::string_view what) {
  if (TypesOf(specs) != TypesOf(others)) {
    throw InvalidArgument(what, " must have the same types, but have (", StrJoin(TypesOf(specs)), ") and (",
                          StrJoin(TypesOf(others)), ")");
  }
  for (size_t i = 0; i < specs.size(); ++i) {
    PartialShape& shape = specs[i].shape;
    if (shape.rank() != others[i].shape.rank()) shape = PartialShape();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (!shape[axis].Is(others[i].shape[axis])) shape.Set(axis, Dim());
    }
  }
  return specs;
}

// The node that is being added.
struct Site {
  // The inputs of an argument, by its name.
  Specs Arg(std::string_view name) const {
    size_t first = 0;
    for (const ArgDef& arg : signature.inputs) {
      const int length = ArgLength(arg, attrs);
      if (arg.name == name) return {inputs.data() + first, inputs.data() + first + length};
      first += length;
    }
    return {};
  }

  // What the handle in input 0 holds. Empty if that is unknown.
  const Specs& Source() const { return inputs.front().contents; }

  const BuiltFunction& Function(const FunctionName& name) const {
    const auto found = library.find(name.name);
    if (found == library.end()) throw NotFound("the graph has no function named ", Quote(name.name));
    return found->second;
  }

  // The function's results, once it is known to take these arguments.
  const Specs& Call(const FunctionName& name, const Specs& args) const {
    const BuiltFunction& function = Function(name);
    if (TypesOf(args) != TypesOf(function.params)) {
      throw InvalidArgument("the function ", Quote(name.name), " takes (", StrJoin(TypesOf(function.params)),
                            "), but is given (", StrJoin(TypesOf(args)), ")");
    }
    for (size_t i = 0; i < args.size(); ++i) {
      if (args[i].shape.Admits(function.params[i].shape)) continue;
      throw InvalidArgument("parameter ", i, " of the function ", Quote(name.name), " has the shape ",
                            function.params[i].shape, ", but is given ", args[i].shape);
    }
    return function.results;
  }

  // A dataset's function takes `state`, an element, and the other arguments.
  const Specs& CallOnElement(std::string_view attr, const Specs& state = {}) const {
    const FunctionName& name = attrs.Function(attr);
    if (Source().empty()) return Function(name).results;
    return Call(name, Joined(Joined(state, Source()), Arg("other_arguments")));
  }

  const Signature& signature;
  std::span<const ValueSpec> inputs;
  const FunctionLibrary& library;
  const Attrs& attrs;
};

Specs WithBatchAxis(Specs specs) {
  for (ValueSpec& spec : specs) spec.shape.Insert(0, Dim());
  return specs;
}

Specs WithoutFirstAxis(Specs specs) {
  for (ValueSpec& spec : specs) {
    if (spec.shape.rank() == 0) throw InvalidArgument("a component is a scalar, which has no rows");
    spec.shape.Erase(0);
  }
  return specs;
}

Specs Same(const Site& site) { return site.Source(); }
Specs Inputs(const Site& site) { return {site.inputs.begin(), site.inputs.end()}; }
Specs Slices(const Site& site) { return WithoutFirstAxis(Inputs(site)); }
Specs Integers(const Site& /*site*/) { return {{DataType::kInt64, {}}}; }
Specs Strings(const Site& /*site*/) { return {{DataType::kString, {}}}; }
Specs Columns(const Site& site) { return Scalars(site.attrs.Types("output_types")); }
Specs Batches(const Site& site) { return WithBatchAxis(site.Source()); }
Specs Rows(const Site& site) { return WithoutFirstAxis(site.Source()); }
Specs Mapped(const Site& site) { return site.CallOnElement("f"); }
Specs MappedBatches(const Site& site) { return WithBatchAxis(Mapped(site)); }
Specs Called(const Site& site) { return site.Call(site.attrs.Function("f"), Inputs(site)); }
Specs Stored(const Site& site) { return {{site.attrs.Type("dtype"), site.attrs.ShapeOf("shape")}}; }

Specs Gathered(const Site& site) { return site.Source().empty() ? Specs() : Specs{{site.Source().front().dtype}}; }

Specs PaddedBatches(const Site& site) {
  Specs specs = site.Source();
  for (ValueSpec& spec : specs) {
    if (spec.shape.has_rank()) spec.shape = PartialShape::OfRank(spec.shape.rank() + 1);
  }
  return specs;
}

Specs Filtered(const Site& site) {
  const std::vector<DataType> verdict = TypesOf(site.CallOnElement("predicate"));
  if (verdict != std::vector{DataType::kBool}) {
    throw InvalidArgument("the predicate must return one bool, but returns (", StrJoin(verdict), ")");
  }
  return site.Source();
}

Specs FlatMapped(const Site& site) {
  const Specs results = Mapped(site);
  if (TypesOf(results) != std::vector{DataType::kVariant}) {
    throw InvalidArgument("the function must return one dataset, but returns (", StrJoin(TypesOf(results)), ")");
  }
  return results.front().contents;
}

Specs Zipped(const Site& site) {
  Specs specs;
  for (const ValueSpec& input : site.inputs) {
    if (input.contents.empty()) return {};
    specs = Joined(std::move(specs), input.contents);
  }
  return specs;
}

Specs Concatenated(const Site& site) {
  if (site.Source().empty() || site.inputs[1].contents.empty()) return {};
  return Relaxed(site.Source(), site.inputs[1].contents, "the datasets");
}

Specs Windows(const Site& site) {
  Specs specs;
  for (const ValueSpec& component : site.Source()) specs.push_back({DataType::kVariant, {}, {component}});
  return specs;
}

Specs Reduced(const Site& site) {
  const Specs state = site.Arg("initial_state");
  return Relaxed(state, site.CallOnElement("f", state), "the state and the function's results");
}

// The function returns the new state, and then the element.
Specs Scanned(const Site& site) {
  const Specs state = site.Arg("initial_state");
  const Specs& results = site.CallOnElement("f", state);
  return {results.begin() + std::min(std::ssize(state), std::ssize(results)), results.end()};
}

Specs Branches(const Site& site, std::span<const FunctionName> branches) {
  if (branches.empty()) return {};
  const Specs args = site.Arg("input");
  Specs results = site.Call(branches.front(), args);
  for (const FunctionName& branch : branches)
    results = Relaxed(results, site.Call(branch, args), "the branches' results");
  return results;
}

Specs IfResults(const Site& site) {
  return Branches(site, std::array{site.attrs.Function("then_branch"), site.attrs.Function("else_branch")});
}

Specs CaseResults(const Site& site) { return Branches(site, site.attrs.List("branches").functions); }

Specs LoopResults(const Site& site) {
  const Specs state = Inputs(site);
  if (const size_t count = site.Call(site.attrs.Function("cond"), state).size(); count != 1) {
    throw InvalidArgument("the condition must return one tensor, but returns ", count);
  }
  return Relaxed(state, site.Call(site.attrs.Function("body"), state), "the inputs and the body's results");
}

// For some ops, the tensors that they give, or that the handle which they give holds. Empty if that is unknown.
struct Deduction {
  std::string_view ops;
  Specs (*specs)(const Site&);
};

constexpr std::array kDeductions = std::to_array<Deduction>({
    {"AssertCardinalityDataset CacheDataset CacheDatasetV2 ChooseFastestDataset DatasetToSingleElement "
     "FinalizeDataset GetElementAtIndex IgnoreErrorsDataset IteratorGetNext IteratorGetNextAsOptional "
     "IteratorGetNextSync MaxIntraOpParallelismDataset ModelDataset NonSerializableDataset OptimizeDataset "
     "OptimizeDatasetV2 OptionalGetValue OptionsDataset PrefetchDataset PrivateThreadPoolDataset ReadVariableOp "
     "RepeatDataset RewriteDataset ShardDataset ShuffleAndRepeatDataset ShuffleAndRepeatDatasetV2 ShuffleDataset "
     "ShuffleDatasetV2 ShuffleDatasetV3 SkipDataset TakeDataset UniqueDataset UnwrapDatasetVariant "
     "WrapDatasetVariant",
     Same},
    {"OptionalFromValue TensorDataset", Inputs},
    {"TensorSliceDataset", Slices},
    {"RandomDataset RandomDatasetV2 RangeDataset", Integers},
    {"FixedLengthRecordDataset FixedLengthRecordDatasetV2 MatchingFilesDataset TextLineDataset TFRecordDataset "
     "TFRecordDatasetV2",
     Strings},
    {"CSVDataset CSVDatasetV2", Columns},
    {"BatchDataset BatchDatasetV2 ParallelBatchDataset SlidingWindowDataset", Batches},
    {"PaddedBatchDataset PaddedBatchDatasetV2", PaddedBatches},
    {"UnbatchDataset", Rows},
    {"MapDataset ParallelMapDataset ParallelMapDatasetV2", Mapped},
    {"MapAndBatchDataset", MappedBatches},
    {"FilterDataset ParallelFilterDataset TakeWhileDataset", Filtered},
    {"FlatMapDataset InterleaveDataset LegacyParallelInterleaveDatasetV2 ParallelInterleaveDataset "
     "ParallelInterleaveDatasetV2 ParallelInterleaveDatasetV3 ParallelInterleaveDatasetV4",
     FlatMapped},
    {"ZipDataset", Zipped},
    {"ConcatenateDataset", Concatenated},
    {"WindowDataset", Windows},
    {"ReduceDataset", Reduced},
    {"ScanDataset", Scanned},
    {"PartitionedCall StatefulPartitionedCall", Called},
    {"If StatelessIf", IfResults},
    {"Case StatelessCase", CaseResults},
    {"While StatelessWhile", LoopResults},
    {"VarHandleOp", Stored},
    {"ResourceGather ResourceGatherNd", Gathered},
});

// An op whose name starts with Experimental is the first version of the one without that.
const Deduction* FindDeduction(const OpDef& op) {
  constexpr std::string_view kExperimental = "Experimental";
  const std::string_view name = op.name.substr(op.name.starts_with(kExperimental) ? kExperimental.size() : 0);
  for (const Deduction& deduction : kDeductions) {
    if (deduction.ops.find(name) == std::string_view::npos) continue;
    const std::vector<std::string> names = absl::StrSplit(std::string(deduction.ops), ' ');
    if (std::ranges::count(names, name) > 0) return &deduction;
  }
  return nullptr;
}

// What the user said of an iterator's or a dataset's components, which goes before anything deduced.
Specs Declared(const Attrs& attrs, Specs deduced) {
  const AttrValue* types = attrs.Has("output_types") ? attrs.Find("output_types") : attrs.Find("Toutput_types");
  if (types == nullptr || !attrs.Has("output_shapes")) return deduced;
  const std::vector<PartialShape>& shapes = attrs.Shapes("output_shapes");
  if (shapes.size() != types->AsList().types.size()) {
    throw InvalidArgument("there are ", types->AsList().types.size(), " output types, but ", shapes.size(), " shapes");
  }
  deduced.resize(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    deduced[i].dtype = types->AsList().types[i];
    deduced[i].shape = shapes[i];
  }
  return deduced;
}

}  // namespace

bool IsDeducible(const OpDef& op, const AttrDef& attr) {
  const Signature& signature = SignatureOf(op);
  if (attr.default_value.kind() != AttrValue::Kind::kNone || DescribesInput(signature, attr)) return false;
  if (signature.inputs.empty() || FindDeduction(op) == nullptr) return false;
  return attr.name == "output_types" || attr.name == "output_shapes" || attr.name == "Tout" || attr.name == "dtype";
}

std::vector<ValueSpec> DeduceAttrs(const OpDef& op, std::span<const ValueSpec> inputs, const FunctionLibrary& library,
                                   Attrs& attrs) {
  const Signature& signature = SignatureOf(op);
  const Site site{signature, inputs, library, attrs};
  for (const FunctionName* function : FunctionsIn(attrs)) site.Function(*function);
  const Deduction* deduction = FindDeduction(op);
  const Specs specs = deduction != nullptr ? deduction->specs(site) : Specs();
  for (const AttrDef& attr : signature.attrs) {
    if (attrs.Has(attr.name) || !IsDeducible(op, attr)) continue;
    if (specs.empty() && attr.name != "Tout") {
      throw InvalidArgument("give the attribute ", Quote(attr.name), ", since it is unknown what the inputs hold");
    }
    if (attr.kind == AttrValue::Kind::kShape) {
      attrs.Set(attr.name, ShapesOf(specs));
    } else {
      attrs.Set(attr.name, attr.is_list ? AttrValue(TypesOf(specs)) : AttrValue(specs.front().dtype));
    }
  }
  if (op.Has(Trait::kIdentity)) return Inputs(site);
  const ArgDef* first = signature.outputs.empty() ? nullptr : &signature.outputs.front();
  if (first == nullptr || first->is_list() || !HoldsObjects(first->type)) return Declared(attrs, specs);
  return {{first->type, PartialShape(), Declared(attrs, specs)}};
}

}  // namespace headrace

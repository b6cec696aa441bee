#include <map>

#include "headrace/graph/resources.h"
#include "headrace/graph/rewriter.h"
#include "headrace/ops/containers/elements.h"
#include "headrace/ops/containers/tensor_array.h"
#include "headrace/ops/op.h"
#include "headrace/ops/reference_form.h"

// The first version's handle is a reference and the third's a resource, which are the same at run time. The second's is
// a name, so its ops lower to the third's. A `flow` carries nothing: it only orders the ops.
namespace headrace {
namespace {

TensorArray& ArrayOf(const RunContext& run) { return run.Input(0).object<TensorArray>(); }

void PassFlow(RunContext& run) { run.SetOutput(0, run.TakeInput(run.num_inputs() - 1)); }

void FlowShape(ShapeContext& c) { c.SetOutput(0, c.Input(c.num_inputs() - 1)); }

void CreateShape(ShapeContext& c) {
  c.InputOfRank(0, 0);
  ScalarShape(c);
}

Kernel MakeCreate(const KernelSetup& setup) {
  return [options = TensorArray::Options(setup.attrs()), flow = Tensor::Scalar(0.0F)](RunContext& run) {
    auto array = std::make_shared<TensorArray>(options, run.Input(0).scalar<int32_t>());
    run.SetOutput(0, Tensor::OfObject(DataType::kResource, std::move(array)));
    if (run.num_outputs() > 1) run.SetOutput(1, flow);
  };
}

void WriteShape(ShapeContext& c) {
  c.InputOfRank(1, 0);
  FlowShape(c);
}

void RunWrite(RunContext& run) {
  ArrayOf(run).Write(run.Input(1).scalar<int32_t>(), run.TakeInput(2));
  PassFlow(run);
}

void ReadShape(ShapeContext& c) { c.InputOfRank(1, 0); }

void RunRead(RunContext& run) {
  TensorArray& array = ArrayOf(run);
  array.Expect(run.output_type(0));
  run.SetOutput(0, array.Read(run.Input(1).scalar<int32_t>()));
}

void ScatterShape(ShapeContext& c) {
  CheckIndexPerRow(c, 1, 2);
  FlowShape(c);
}

void RunScatter(RunContext& run) {
  TensorArray& array = ArrayOf(run);
  const Tensor rows = run.TakeInput(2);
  array.Expect(rows.dtype());
  for (int64_t i = 0; i < rows.dim(0); ++i) array.Write(run.Input<int32_t>(1)[i], rows.Row(i));
  PassFlow(run);
}

void CheckFills(const TensorArray& array, int64_t count) {
  if (count == array.size() || (count > array.size() && array.grows())) return;
  throw InvalidArgument("there are ", count, " values, but the tensor array has ", array.size(), " elements");
}

void UnpackShape(ShapeContext& c) {
  c.InputOfMinRank(1, 1);
  FlowShape(c);
}

void RunUnpack(RunContext& run) {
  TensorArray& array = ArrayOf(run);
  const Tensor rows = run.TakeInput(1);
  CheckFills(array, rows.dim(0));
  for (int64_t i = 0; i < rows.dim(0); ++i) array.Write(i, rows.Row(i));
  PassFlow(run);
}

void SplitShape(ShapeContext& c) {
  c.InputOfRank(2, 1);
  UnpackShape(c);
}

void RunSplit(RunContext& run) {
  TensorArray& array = ArrayOf(run);
  array.Expect(run.Input(1).dtype());
  std::vector<Tensor> parts = SplitRows(run.TakeInput(1), run.Input<int64_t>(2));
  CheckFills(array, std::ssize(parts));
  for (int64_t i = 0; i < std::ssize(parts); ++i) array.Write(i, std::move(parts[i]));
  PassFlow(run);
}

// The elements at the indices of input 1, or all of them for an op that has no such input.
class ReadElements {
 public:
  ReadElements(const RunContext& run, const PartialShape& shape) {
    TensorArray& array = ArrayOf(run);
    const bool has_indices = run.num_inputs() > 2;
    values_.resize(has_indices ? run.Input(1).size() : array.size());
    if (values_.empty() && !shape.known()) {
      throw Unimplemented("there are no elements to join, and their shape ", shape, " is not fully known");
    }
    for (int64_t i = 0; i < std::ssize(values_); ++i) {
      values_[i] = array.Read(has_indices ? run.Input<int32_t>(1)[i] : i);
      pointers_.push_back(&values_[i]);
    }
  }

  const ElementPointers& pointers() const { return pointers_; }

 private:
  std::vector<Tensor> values_;
  ElementPointers pointers_;
};

void GatherShape(ShapeContext& c) {
  const Dim count = c.num_inputs() > 2 ? c.InputOfRank(1, 1)[0] : Dim();
  c.SetOutput(0, PartialShape{count} + c.attrs().ShapeOf("element_shape"));
}

Kernel MakeGather(const KernelSetup& setup) {
  return [shape = setup.attrs().ShapeOf("element_shape")](RunContext& run) {
    ArrayOf(run).Expect(run.output_type(0), shape);
    StackElements(run, ReadElements(run, shape).pointers(), shape);
  };
}

void ConcatShape(ShapeContext& c) {
  c.SetOutput(0, PartialShape{Dim()} + c.attrs().ShapeOf("element_shape_except0"));
  c.SetOutput(1, {Dim()});
}

Kernel MakeConcat(const KernelSetup& setup) {
  return [rest = setup.attrs().ShapeOf("element_shape_except0")](RunContext& run) {
    ArrayOf(run).Expect(run.output_type(0));
    const ReadElements elements(run, rest);
    std::vector<int64_t> lengths;
    for (const Tensor* element : elements.pointers()) lengths.push_back(LengthOf(*element));
    ConcatElements(run, elements.pointers(), rest, lengths);
  };
}

void RunSize(RunContext& run) { run.Output<int32_t>(0)[0] = static_cast<int32_t>(ArrayOf(run).size()); }

void RunClose(RunContext& run) { ArrayOf(run).Close(); }

// The arrays of a session that have names. A name keeps its array alive, and not the other way round.
class ArrayNames final : public Object {
 public:
  static constexpr std::string_view kKind = "the names of tensor arrays";

  static std::shared_ptr<ArrayNames> Of(const KernelSetup& setup) {
    return std::static_pointer_cast<ArrayNames>(
        setup.resources().FindOrMake(kKind, "", "", [] { return std::make_shared<ArrayNames>(); }));
  }

  std::string_view kind() const override { return kKind; }

  Tensor Name(const std::shared_ptr<Object>& array) {
    const Lock lock(mutex_);
    if (arrays_.size() >= sweep_at_) {
      std::erase_if(arrays_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * arrays_.size() + 1;
    }
    const std::string& name = arrays_.emplace(StrCat("TensorArray_", count_++), array).first->first;
    Tensor handle = Tensor::Vector<std::string_view>(std::array<std::string_view, 2>{"_tensor_arrays", name});
    handle.Hold(array);
    return handle;
  }

  std::shared_ptr<Object> Find(std::string_view name) {
    const Lock lock(mutex_);
    const auto found = arrays_.find(name);
    std::shared_ptr<Object> array = found == arrays_.end() ? nullptr : found->second.lock();
    if (!array) throw NotFound("there is no tensor array named ", Quote(name));
    return array;
  }

 private:
  Mutex mutex_;
  std::map<std::string, std::weak_ptr<Object>, std::less<>> arrays_;
  size_t sweep_at_ = 0;
  int64_t count_ = 0;
};

Kernel MakeName(const KernelSetup& setup) {
  return [names = ArrayNames::Of(setup)](RunContext& run) {
    run.SetOutput(0, names->Name(ArrayOf(run).shared_from_this()));
  };
}

void NamedShape(ShapeContext& c) {
  if (c.Input(0).num_elements().Differs(2)) {
    throw InvalidArgument("the handle has the shape ", c.Input(0), ", but must be a container and a name");
  }
  ScalarShape(c);
}

Kernel MakeNamed(const KernelSetup& setup) {
  return [names = ArrayNames::Of(setup)](RunContext& run) {
    run.SetOutput(0, Tensor::OfObject(DataType::kResource, names->Find(run.Input<std::string_view>(0)[1])));
  };
}

void LowerCreateV2(Rewriter& rw, const Node& node) {
  rw.Replace("_TensorArrayName", {rw.Add("TensorArrayV3", node.inputs, node.attrs)});
}

void LowerV2(Rewriter& rw, const Node& node) {
  std::vector<Value*> inputs = node.inputs;
  inputs[0] = rw.Add("_TensorArrayNamed", {inputs[0]});
  std::string op(node.op->name);
  op.back() = '3';
  rw.Replace(op, std::move(inputs), node.attrs);
}

// An array lasts for one run, so writing one is an effect, but not one that a later run would notice.
constexpr Trait kWrites = Trait::kPassesTensors;
constexpr Trait kReads = Trait::kReadsState | Trait::kPassesTensors;

constexpr OpDef kCreate = {
    "TensorArrayV3",
    "A new array of tensors.",
    "(size: int32) -> (handle: resource, flow: float)",
    "dtype: type; element_shape: shape = ?; dynamic_size: bool = false; clear_after_read: bool = true; "
    "identical_element_shapes: bool = false; tensor_array_name: string = ''",
    kReads,
    CreateShape,
    MakeCreate};
constexpr OpDef kWrite = {"TensorArrayWriteV3",
                          "Writes one element of a tensor array.",
                          "(handle: resource, index: int32, value: T, flow_in: float) -> (flow_out: float)",
                          "T: type",
                          kWrites,
                          WriteShape,
                          Plain<RunWrite>};
constexpr OpDef kScatter = {"TensorArrayScatterV3",
                            "Writes a tensor's rows to some elements of a tensor array.",
                            "(handle: resource, indices: int32, value: T, flow_in: float) -> (flow_out: float)",
                            "T: type",
                            kWrites,
                            ScatterShape,
                            Plain<RunScatter>};
constexpr OpDef kSplit = {"TensorArraySplitV3",
                          "Fills a tensor array with runs of a tensor's rows.",
                          "(handle: resource, value: T, lengths: int64, flow_in: float) -> (flow_out: float)",
                          "T: type",
                          kWrites,
                          SplitShape,
                          Plain<RunSplit>};
constexpr OpDef kRead = {"TensorArrayReadV3",
                         "One element of a tensor array.",
                         "(handle: resource, index: int32, flow_in: float) -> (value: dtype)",
                         "dtype: type",
                         kReads,
                         ReadShape,
                         Plain<RunRead>};
constexpr OpDef kGather = {"TensorArrayGatherV3",
                           "Elements of a tensor array along a new first axis.",
                           "(handle: resource, indices: int32, flow_in: float) -> (value: dtype)",
                           "dtype: type; element_shape: shape = ?",
                           Trait::kReadsState,
                           GatherShape,
                           MakeGather};
constexpr OpDef kConcat = {"TensorArrayConcatV3",
                           "A tensor array's elements joined along their first axis.",
                           "(handle: resource, flow_in: float) -> (value: dtype, lengths: int64)",
                           "dtype: type; element_shape_except0: shape = ?",
                           Trait::kReadsState,
                           ConcatShape,
                           MakeConcat};
constexpr OpDef kSize = {"TensorArraySizeV3",
                         "How many elements a tensor array has.",
                         "(handle: resource, flow_in: float) -> (size: int32)",
                         "",
                         Trait::kReadsState,
                         ScalarShape,
                         Plain<RunSize>};
constexpr OpDef kClose = {
    "TensorArrayCloseV3", "Drops a tensor array's elements.", "(handle: resource) -> ()", "", Trait::kNone, nullptr,
    Plain<RunClose>};

constexpr OpDef V2(const OpDef& op, std::string_view name, std::string_view signature) {
  return {.name = name,
          .summary = op.summary,
          .signature = signature,
          .attrs = op.attrs,
          .traits = op.traits,
          .lower = LowerV2};
}

constexpr std::array kOps = {
    kCreate,
    kWrite,
    kScatter,
    kSplit,
    kRead,
    kGather,
    kConcat,
    kSize,
    kClose,
    OpDef{"TensorArray", kCreate.summary, "(size: int32) -> (handle: Ref(string))",
          "dtype: type; dynamic_size: bool = false; clear_after_read: bool = true; tensor_array_name: string = ''; "
          "element_shape: shape = ?",
          kReads, CreateShape, MakeCreate},
    WithReference(kWrite, "TensorArrayWrite",
                  "(handle: Ref(string), index: int32, value: T, flow_in: float) -> (flow_out: float)"),
    WithReference(kScatter, "TensorArrayScatter",
                  "(handle: Ref(string), indices: int32, value: T, flow_in: float) -> (flow_out: float)"),
    WithReference(kSplit, "TensorArraySplit",
                  "(handle: Ref(string), value: T, lengths: int64, flow_in: float) -> (flow_out: float)"),
    WithReference(kRead, "TensorArrayRead", "(handle: Ref(string), index: int32, flow_in: float) -> (value: dtype)"),
    WithReference(kGather, "TensorArrayGather",
                  "(handle: Ref(string), indices: int32, flow_in: float) -> (value: dtype)"),
    WithReference(kGather, "TensorArrayPack", "(handle: Ref(string), flow_in: float) -> (value: dtype)"),
    WithReference(kConcat, "TensorArrayConcat",
                  "(handle: Ref(string), flow_in: float) -> (value: dtype, lengths: int64)"),
    WithReference(kSize, "TensorArraySize", "(handle: Ref(string), flow_in: float) -> (size: int32)"),
    WithReference(kClose, "TensorArrayClose", "(handle: Ref(string)) -> ()"),
    OpDef{"TensorArrayUnpack", "Fills a tensor array with a tensor's rows.",
          "(handle: Ref(string), value: T, flow_in: float) -> (flow_out: float)", "T: type", kWrites, UnpackShape,
          Plain<RunUnpack>},
    OpDef{.name = "TensorArrayV2",
          .summary = kCreate.summary,
          .signature = "(size: int32) -> (handle: string)",
          .attrs = "dtype: type; element_shape: shape = ?; dynamic_size: bool = false; clear_after_read: bool = true; "
                   "tensor_array_name: string = ''",
          .traits = kReads,
          .lower = LowerCreateV2},
    V2(kWrite, "TensorArrayWriteV2", "(handle: string, index: int32, value: T, flow_in: float) -> (flow_out: float)"),
    V2(kScatter, "TensorArrayScatterV2",
       "(handle: string, indices: int32, value: T, flow_in: float) -> (flow_out: float)"),
    V2(kSplit, "TensorArraySplitV2", "(handle: string, value: T, lengths: int64, flow_in: float) -> (flow_out: float)"),
    V2(kRead, "TensorArrayReadV2", "(handle: string, index: int32, flow_in: float) -> (value: dtype)"),
    V2(kGather, "TensorArrayGatherV2", "(handle: string, indices: int32, flow_in: float) -> (value: dtype)"),
    V2(kConcat, "TensorArrayConcatV2", "(handle: string, flow_in: float) -> (value: dtype, lengths: int64)"),
    V2(kSize, "TensorArraySizeV2", "(handle: string, flow_in: float) -> (size: int32)"),
    V2(kClose, "TensorArrayCloseV2", "(handle: string) -> ()"),
    OpDef{"_TensorArrayName", "A container and a name by which to find a tensor array.",
          "(handle: resource) -> (name: string)", "", kReads, nullptr, MakeName},
    OpDef{"_TensorArrayNamed", "The tensor array of a container and a name.", "(name: string) -> (handle: resource)",
          "", kReads, NamedShape, MakeNamed},
};

}  // namespace

OpTable TensorArrayOps() { return kOps; }

}  // namespace headrace

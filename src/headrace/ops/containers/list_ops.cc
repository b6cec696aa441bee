#include <algorithm>

#include "headrace/ops/containers/elements.h"
#include "headrace/ops/containers/tensor_list.h"
#include "headrace/ops/op.h"

namespace headrace {

namespace {

// An `element_shape` input is a vector with -1 for each unknown size, or the scalar -1 for an unknown rank.
PartialShape ReadElementShape(const Tensor& sizes) {
  if (sizes.rank() == 1) return PartialShape::FromSizes(IndexView(sizes).span());
  if (sizes.rank() == 0 && sizes.IntAt(0) == -1) return {};
  throw InvalidArgument("element_shape has the shape ", sizes.shape(), ", but must be a vector or the scalar -1");
}

// What is known of the element shape that input i gives.
PartialShape StatedShape(ShapeContext& c, int i) {
  std::optional<Dims> dims = c.Input(i).rank() == 1 ? c.InputDims(i) : std::nullopt;
  if (!dims) return {};
  std::ranges::replace(*dims, Dim(-1), Dim());
  return PartialShape(*dims);
}

// For ops that give a list, and whose input `kScalar` is an index or a count.
template <int kScalar>
void ListAndScalarShape(ShapeContext& c) {
  c.InputOfRank(kScalar, 0);
  ScalarShape(c);
}

const TensorList& ListOf(const RunContext& run, DataType dtype) {
  const TensorList& list = run.Input(0).object<TensorList>();
  CheckElementType(list.dtype, dtype);
  return list;
}

TensorList& NewList(RunContext& run, DataType dtype, const Tensor& element_shape) {
  const auto list = std::make_shared<TensorList>(dtype, ReadElementShape(element_shape));
  run.SetOutput(0, Tensor::OfObject(DataType::kVariant, list));
  return *list;
}

// What the list and the op's own `element_shape` say together.
PartialShape ElementShape(const TensorList& list, const Tensor& stated) {
  return ShapeContext::SameShape(list.element_shape, ReadElementShape(stated), "the list's elements");
}

void CheckFits(const TensorList& list, const Tensor& element) {
  CheckElementType(list.dtype, element.dtype());
  CheckElementShape(list.element_shape, element.shape());
}

void CheckRowsFit(const TensorList& list, const Tensor& rows) {
  CheckElementType(list.dtype, rows.dtype());
  CheckElementShape(list.element_shape, rows.shape().From(1));
}

void CheckIndex(const TensorList& list, int64_t index) {
  if (index >= 0 && index < std::ssize(list.elements)) return;
  throw InvalidArgument("the index is ", index, ", but the list has ", list.elements.size(), " elements");
}

void Resize(TensorList& list, int64_t count) {
  CheckElementCount(count, sizeof(Tensor));
  list.elements.resize(count);
}

ElementPointers AllElements(const TensorList& list) {
  ElementPointers elements(list.elements.size());
  std::ranges::transform(list.elements, elements.begin(), [](const Tensor& element) { return &element; });
  return elements;
}

Kernel MakeEmpty(const KernelSetup& setup) {
  return [dtype = setup.attrs().Type("element_dtype")](RunContext& run) {
    NewList(run, dtype, run.Input(0)).most_elements = run.Input(1).scalar<int32_t>();
  };
}

Kernel MakeReserve(const KernelSetup& setup) {
  return [dtype = setup.attrs().Type("element_dtype")](RunContext& run) {
    Resize(NewList(run, dtype, run.Input(0)), run.Input(1).scalar<int32_t>());
  };
}

void FromTensorShape(ShapeContext& c) {
  CheckElementShape(StatedShape(c, 1), c.InputOfMinRank(0, 1).From(1));
  ScalarShape(c);
}

void RunFromTensor(RunContext& run) {
  const Tensor rows = run.TakeInput(0);
  TensorList& list = NewList(run, rows.dtype(), run.Input(1));
  Resize(list, rows.dim(0));
  for (int64_t i = 0; i < rows.dim(0); ++i) list.elements[i] = rows.Row(i);
}

void SplitShape(ShapeContext& c) {
  const PartialShape stated = StatedShape(c, 1);
  if (stated.rank() == 0) throw InvalidArgument("element_shape is that of a scalar, but must have an axis to split");
  CheckElementShape(stated, c.InputOfMinRank(0, 1).With(0, Dim()));
  c.InputOfRank(2, 1);
  ScalarShape(c);
}

void RunSplit(RunContext& run) {
  const Tensor rows = run.TakeInput(0);
  NewList(run, rows.dtype(), run.Input(1)).elements = SplitRows(rows, run.Input<int64_t>(2));
}

// The list grows to hold the highest index.
void Scatter(TensorList& list, const Tensor& rows, std::span<const int32_t> indices) {
  CheckRowsFit(list, rows);
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const int64_t index = indices[i];
    if (index >= std::ssize(list.elements)) Resize(list, index + 1);
    CheckIndex(list, index);
    list.elements[index] = rows.Row(i);
  }
}

void ScatterShape(ShapeContext& c) {
  CheckIndexPerRow(c, 1, 0);
  if (c.num_inputs() > 3) c.InputOfRank(3, 0);
  ScalarShape(c);
}

void RunScatter(RunContext& run) {
  const Tensor rows = run.TakeInput(0);
  TensorList& list = NewList(run, rows.dtype(), run.Input(2));
  const int64_t count = run.num_inputs() > 3 ? run.Input(3).scalar<int32_t>() : -1;
  if (count != -1) {
    Resize(list, count);
    for (const int32_t index : run.Input<int32_t>(1)) CheckIndex(list, index);
  }
  Scatter(list, rows, run.Input<int32_t>(1));
}

void ScatterIntoShape(ShapeContext& c) {
  CheckIndexPerRow(c, 2, 1);
  ScalarShape(c);
}

void RunScatterInto(RunContext& run) {
  Scatter(PassOnForChange<TensorList>(run), run.TakeInput(1), run.Input<int32_t>(2));
}

void RunResize(RunContext& run) { Resize(PassOnForChange<TensorList>(run), run.Input(1).scalar<int32_t>()); }

Kernel MakeSetItem(const KernelSetup& setup) {
  return [grows = setup.attrs().Bool("resize_if_index_out_of_bounds")](RunContext& run) {
    auto& list = PassOnForChange<TensorList>(run);
    const int64_t index = run.Input(1).scalar<int32_t>();
    CheckFits(list, run.Input(2));
    if (grows && index >= std::ssize(list.elements)) Resize(list, index + 1);
    CheckIndex(list, index);
    list.elements[index] = run.TakeInput(2);
  };
}

void RunPushBack(RunContext& run) {
  auto& list = PassOnForChange<TensorList>(run);
  CheckFits(list, run.Input(1));
  if (list.most_elements != -1 && std::ssize(list.elements) >= list.most_elements) {
    throw InvalidArgument("the list is full: it may have ", list.most_elements, " elements");
  }
  list.elements.push_back(run.TakeInput(1));
}

// Makes output 0 a copy of each list of input 0, which `change` gets with its position.
void ChangeEachList(RunContext& run, FunctionRef<void(TensorList&, int64_t)> change) {
  Tensor lists(DataType::kVariant, run.Input(0).shape());
  for (int64_t i = 0; i < lists.size(); ++i) {
    const auto list = std::make_shared<TensorList>(ObjectCast<TensorList>(run.Input<Object*>(0)[i]));
    change(*list, i);
    lists.SetObject(i, list);
  }
  run.SetOutput(0, std::move(lists));
}

void PushBackBatchShape(ShapeContext& c) {
  c.SetOutput(0, {c.SameDim(c.InputOfRank(0, 1)[0], c.InputOfMinRank(1, 1)[0], "number of lists and of rows")});
}

void RunPushBackBatch(RunContext& run) {
  const Tensor rows = run.TakeInput(1);
  ChangeEachList(run, [&](TensorList& list, int64_t i) {
    CheckRowsFit(list, rows);
    list.elements.push_back(rows.Row(i));
  });
}

void ConcatListsShape(ShapeContext& c) { c.SetOutput(0, c.SameShape(c.Input(0), c.Input(1), "the two inputs")); }

Kernel MakeConcatLists(const KernelSetup& setup) {
  return [dtype = setup.attrs().Type("element_dtype")](RunContext& run) {
    ChangeEachList(run, [&](TensorList& list, int64_t i) {
      const TensorList& more = ObjectCast<TensorList>(run.Input<Object*>(1)[i]);
      CheckElementType(list.dtype, dtype);
      CheckElementType(more.dtype, dtype);
      if (list.element_shape != more.element_shape) {
        throw InvalidArgument("the lists must have one element shape, but have ", list.element_shape, " and ",
                              more.element_shape);
      }
      list.elements.insert(list.elements.end(), more.elements.begin(), more.elements.end());
    });
  };
}

void RunLength(RunContext& run) {
  run.Output<int32_t>(0)[0] = static_cast<int32_t>(run.Input(0).object<TensorList>().elements.size());
}

void RunElementShape(RunContext& run) {
  const PartialShape& shape = run.Input(0).object<TensorList>().element_shape;
  Ints sizes(shape.has_rank() ? 0 : 1, -1);
  for (const Dim dim : shape) sizes.push_back(dim.known() ? dim.value() : -1);
  StoreIndices(sizes, run.AllocateOutput(0, shape.has_rank() ? Shape{shape.rank()} : Shape()));
}

void GetItemShape(ShapeContext& c) {
  c.InputOfRank(1, 0);
  c.SetOutput(0, StatedShape(c, 2));
}

void RunGetItem(RunContext& run) {
  const TensorList& list = ListOf(run, run.output_type(0));
  const int64_t index = run.Input(1).scalar<int32_t>();
  CheckIndex(list, index);
  if (const Tensor& item = list.elements[index]; item.valid()) {
    CheckElementShape(ReadElementShape(run.Input(2)), item.shape());
    run.SetOutput(0, item);
    return;
  }
  PartialShape shape = ElementShape(list, run.Input(2));
  if (!shape.known()) {
    for (const Tensor& other : list.elements) {
      if (other.valid()) shape = ShapeContext::SameShape(shape, other.shape(), "the list's elements");
    }
  }
  run.SetOutput(0, Tensor::Zeros(list.dtype, ShapeOfUnsetElement(shape)));
}

void PopBackShape(ShapeContext& c) { c.SetOutput(0, PartialShape::Scalar()); }

void RunPopBack(RunContext& run) {
  auto& list = PassOnForChange<TensorList>(run);
  CheckElementType(list.dtype, run.output_type(1));
  if (list.elements.empty()) throw InvalidArgument("the list is empty, so nothing can be popped");
  Tensor& last = list.elements.back();
  if (!last.valid()) last = Tensor::Zeros(list.dtype, ShapeOfUnsetElement(ElementShape(list, run.Input(1))));
  run.SetOutput(1, std::move(last));
  list.elements.pop_back();
}

void StackShape(ShapeContext& c) {
  const int64_t count = c.attrs().Int("num_elements");
  c.SetOutput(0, PartialShape{count == -1 ? Dim() : Dim(count)} + StatedShape(c, 1));
}

Kernel MakeStack(const KernelSetup& setup) {
  return [count = setup.attrs().Int("num_elements")](RunContext& run) {
    const TensorList& list = ListOf(run, run.output_type(0));
    if (count != -1 && count != std::ssize(list.elements)) {
      throw InvalidArgument("the list has ", list.elements.size(), " elements, but num_elements is ", count);
    }
    StackElements(run, AllElements(list), ElementShape(list, run.Input(1)));
  };
}

void GatherShape(ShapeContext& c) { c.SetOutput(0, PartialShape{c.Input(1).num_elements()} + StatedShape(c, 2)); }

void RunGather(RunContext& run) {
  const TensorList& list = ListOf(run, run.output_type(0));
  ElementPointers elements;
  for (const int32_t index : run.Input<int32_t>(1)) {
    CheckIndex(list, index);
    elements.push_back(&list.elements[index]);
  }
  StackElements(run, elements, ElementShape(list, run.Input(2)));
}

// The length that all set elements share, if they do.
Dim CommonLength(const TensorList& list) {
  Dim common;
  for (const Tensor& element : list.elements) {
    if (!element.valid()) continue;
    if (common.Differs(LengthOf(element))) return {};
    common = LengthOf(element);
  }
  return common;
}

// An unset element has the length that `unset_lengths` gives it, or else the one that the others share.
void Concat(RunContext& run, const TensorList& list, const PartialShape& shape,
            std::span<const int64_t> unset_lengths) {
  if (shape.rank() == 0) throw InvalidArgument("the elements are scalars, but must have an axis to be joined along");
  const Dim common = shape[0].known() ? shape[0] : CommonLength(list);
  std::vector<int64_t> lengths;
  for (const Tensor& element : list.elements) {
    const size_t i = lengths.size();
    if (element.valid()) {
      if (!list.element_shape.known()) CheckElementShape(shape, element.shape());
      lengths.push_back(LengthOf(element));
    } else if (i < unset_lengths.size() || common.known()) {
      lengths.push_back(i < unset_lengths.size() ? unset_lengths[i] : common.value());
    } else {
      throw InvalidArgument("element ", i, " is not set, and nothing says how many rows it has");
    }
  }
  ConcatElements(run, AllElements(list), shape.From(1), lengths);
}

void ConcatShape(ShapeContext& c) { c.SetOutput(1, {Dim()}); }

Kernel MakeConcat(const KernelSetup& setup) {
  const PartialShape& shape = setup.attrs().ShapeOf("element_shape");
  return [shape = shape.rank() > 0 ? shape.With(0, Dim()) : shape](RunContext& run) {
    Concat(run, ListOf(run, run.output_type(0)), shape, {});
  };
}

void RunConcatV2(RunContext& run) {
  const TensorList& list = ListOf(run, run.output_type(0));
  Concat(run, list, ElementShape(list, run.Input(1)), run.Input<int64_t>(2));
}

constexpr Trait kPasses = Trait::kPure | Trait::kPassesTensors;
// An empty list is made on every run rather than folded, so that whatever fills it is its sole owner.
constexpr Trait kFresh = Trait::kReadsState | Trait::kPassesTensors;
constexpr std::string_view kTyped = "element_dtype: type";
constexpr std::string_view kShaped = "element_dtype: type; shape_type: {int32, int64}";

constexpr std::array kOps = {
    OpDef{"EmptyTensorList", "A list without elements.",
          "(element_shape: shape_type, max_num_elements: int32) -> (handle: variant)", kShaped, kFresh,
          ListAndScalarShape<1>, MakeEmpty},
    OpDef{"TensorListReserve", "A list of elements that are not set yet.",
          "(element_shape: shape_type, num_elements: int32) -> (handle: variant)", kShaped, kFresh,
          ListAndScalarShape<1>, MakeReserve},
    OpDef{"TensorListFromTensor", "A list of a tensor's rows.",
          "(tensor: element_dtype, element_shape: shape_type) -> (output_handle: variant)", kShaped, kPasses,
          FromTensorShape, Plain<RunFromTensor>},
    OpDef{"TensorListSplit", "A list of runs of a tensor's rows.",
          "(tensor: element_dtype, element_shape: shape_type, lengths: int64) -> (output_handle: variant)", kShaped,
          kPasses, SplitShape, Plain<RunSplit>},
    OpDef{"TensorListScatter", "A list with a tensor's rows at given positions.",
          "(tensor: element_dtype, indices: int32, element_shape: shape_type) -> (output_handle: variant)", kShaped,
          kPasses, ScatterShape, Plain<RunScatter>},
    OpDef{"TensorListScatterV2", "A list of a given length with a tensor's rows at given positions.",
          "(tensor: element_dtype, indices: int32, element_shape: shape_type, num_elements: int32) -> "
          "(output_handle: variant)",
          kShaped, kPasses, ScatterShape, Plain<RunScatter>},
    OpDef{"TensorListScatterIntoExistingList", "A list with some elements replaced by a tensor's rows.",
          "(input_handle: variant, tensor: element_dtype, indices: int32) -> (output_handle: variant)", kTyped, kPasses,
          ScatterIntoShape, Plain<RunScatterInto>},
    OpDef{"TensorListResize", "A list cut short, or extended with unset elements.",
          "(input_handle: variant, size: int32) -> (output_handle: variant)", "", kPasses, ListAndScalarShape<1>,
          Plain<RunResize>},
    OpDef{"TensorListSetItem", "A list with one element replaced.",
          "(input_handle: variant, index: int32, item: element_dtype) -> (output_handle: variant)",
          "element_dtype: type; resize_if_index_out_of_bounds: bool = false", kPasses, ListAndScalarShape<1>,
          MakeSetItem},
    OpDef{"TensorListPushBack", "A list with one more element.",
          "(input_handle: variant, tensor: element_dtype) -> (output_handle: variant)", kTyped, kPasses, ScalarShape,
          Plain<RunPushBack>},
    OpDef{"TensorListPushBackBatch", "Lists, each with one row of a tensor added.",
          "(input_handles: variant, tensor: element_dtype) -> (output_handles: variant)", kTyped, kPasses,
          PushBackBatchShape, Plain<RunPushBackBatch>},
    OpDef{"TensorListConcatLists", "Lists, each followed by the elements of another.",
          "(input_a: variant, input_b: variant) -> (output: variant)", kTyped, kPasses, ConcatListsShape,
          MakeConcatLists},
    OpDef{"TensorListPopBack", "A list without its last element, and that element.",
          "(input_handle: variant, element_shape: int32) -> (output_handle: variant, tensor: element_dtype)", kTyped,
          kPasses, PopBackShape, Plain<RunPopBack>},
    OpDef{"TensorListGetItem", "One element of a list.",
          "(input_handle: variant, index: int32, element_shape: Tshape) -> (item: element_dtype)",
          "element_dtype: type; Tshape: {int32, int64} = int32", kPasses, GetItemShape, Plain<RunGetItem>},
    OpDef{"TensorListLength", "How many elements a list has.", "(input_handle: variant) -> (length: int32)", "",
          Trait::kPure, ScalarShape, Plain<RunLength>},
    OpDef{"TensorListElementShape", "The shape that a list's elements must fit.",
          "(input_handle: variant) -> (element_shape: shape_type)", "shape_type: {int32, int64}", Trait::kPure, nullptr,
          Plain<RunElementShape>},
    OpDef{"TensorListStack", "A list's elements along a new first axis.",
          "(input_handle: variant, element_shape: int32) -> (tensor: element_dtype)",
          "element_dtype: type; num_elements: int = -1", Trait::kPure, StackShape, MakeStack},
    OpDef{"TensorListGather", "Some of a list's elements along a new first axis.",
          "(input_handle: variant, indices: int32, element_shape: int32) -> (values: element_dtype)", kTyped,
          Trait::kPure, GatherShape, Plain<RunGather>},
    OpDef{"TensorListConcat", "A list's elements joined along their first axis.",
          "(input_handle: variant) -> (tensor: element_dtype, lengths: int64)",
          "element_dtype: type; element_shape: shape = ?", Trait::kPure, ConcatShape, MakeConcat},
    OpDef{"TensorListConcatV2", "A list's elements joined along their first axis, with zeros for the unset ones.",
          "(input_handle: variant, element_shape: shape_type, leading_dims: int64) -> "
          "(tensor: element_dtype, lengths: int64)",
          kShaped, Trait::kPure, ConcatShape, Plain<RunConcatV2>},
};

}  // namespace

OpTable ListOps() { return kOps; }

}  // namespace headrace

// The ops that change a variable in place. Its shape is known only once it is locked, so the kernels check it.
#include <algorithm>

#include "headrace/ops/array/fill.h"
#include "headrace/ops/array/scatter.h"
#include "headrace/ops/array/slice_spec.h"
#include "headrace/ops/op.h"
#include "headrace/ops/state/variable_input.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// Lets `update` change the variable of input 0, whose type must be the last input's. An op on a reference, unlike one
// on a resource, has an output, which is that reference.
void UpdateVariable(RunContext& run, FunctionRef<void(Tensor&)> update) {
  const bool is_reference = run.num_outputs() > 0;
  Variable& variable = is_reference ? run.Input(0).object<Variable>() : ExistingResourceVariable(run);
  variable.Update([&](Tensor& value) {
    const DataType given = run.inputs().back()->dtype();
    if (value.dtype() != given) {
      throw InvalidArgument("the variable ", Quote(variable.name()), " is ", value.dtype(), ", but is updated with ",
                            given);
    }
    update(value);
  });
  if (is_reference) run.SetOutput(0, run.TakeInput(0));
}

template <Combine kCombine>
void RunUpdateAll(RunContext& run) {
  UpdateVariable(run, [&](Tensor& value) {
    ShapeContext::SameShape(value.shape(), run.Input(1).shape(), "the variable and the update");
    ScatterRows(kCombine, std::array<int64_t, 1>{0}, value.size(), run.Input(1), value);
  });
}

// The indices name rows of axis 0. A scalar update goes to all their elements.
void UpdateRows(Combine combine, const Tensor& indices, const Tensor& given, Tensor& value) {
  if (value.rank() == 0) throw InvalidArgument("the variable is a scalar, but must have at least rank 1");
  const Shape wanted = indices.shape() + value.shape().From(1);
  if (given.rank() > 0 && given.shape() != wanted) {
    throw InvalidArgument("the updates have the shape ", given.shape(), ", but must be a scalar or ", wanted);
  }
  const Scratch<int64_t> rows = SliceNumbers(indices, indices.size(), value.shape(), 1, BadIndices::kReject);
  ScatterRows(combine, rows, value.shape().ProductFrom(1), BroadcastTo(given, wanted), value);
}

template <Combine kCombine>
void RunScatter(RunContext& run) {
  UpdateVariable(run, [&](Tensor& value) { UpdateRows(kCombine, run.Input(1), run.Input(2), value); });
}

// Alone among the divisions, this one rejects a zero of any type.
void RunResourceScatterDiv(RunContext& run) {
  const bool has_zero = Dispatch(kNumbers + kNarrowFloats, run.Input(2).dtype(), [&]<class T>() {
    return std::ranges::any_of(run.Input<T>(2), [](Wide<T> divisor) { return divisor == Wide<T>(0); });
  });
  if (has_zero) throw InvalidArgument("the updates hold a zero, which cannot be divided by");
  RunScatter<Combine::kDivide>(run);
}

template <Combine kCombine>
Kernel MakeScatterNd(const KernelSetup& setup) {
  return [bad = BadIndicesOf(setup.attrs())](RunContext& run) {
    UpdateVariable(run, [&](Tensor& value) {
      CheckScatterTuples(run.Input(1).shape(), run.Input(2).shape(), value.shape());
      ScatterTuples(kCombine, run.Input(1), bad, run.Input(2), value);
    });
  };
}

void SliceAssignShape(ShapeContext& c) {
  SliceSpecOf(c, PartialShape(), 1);
  ScalarShape(c);
}

Kernel MakeSliceAssign(const KernelSetup& setup) {
  return [masks = SliceMasks(setup.attrs())](RunContext& run) {
    UpdateVariable(run, [&](Tensor& value) {
      SliceSpec(value.shape(), run.Input(1), run.Input(2), run.Input(3), masks).Assign(run.Input(4), value);
    });
  };
}

template <bool kIsReference>
Kernel MakeCountUpTo(const KernelSetup& setup) {
  return [limit = setup.attrs().Int("limit")](RunContext& run) {
    Variable& variable = kIsReference ? run.Input(0).object<Variable>() : ExistingResourceVariable(run);
    variable.Update([&](Tensor& value) {
      if (value.rank() != 0 || value.dtype() != run.output_type(0)) {
        throw InvalidArgument("the counter is ", value.dtype(), value.shape(), ", but must be a scalar of ",
                              run.output_type(0));
      }
      const int64_t count = value.IntAt(0);
      if (count >= limit) throw OutOfRange("the counter has reached its limit, ", limit);
      run.Output(0).CopyFrom(value);
      StoreIndices(std::array{count + 1}, value);
    });
  };
}

// What the ops of a family share.
struct Family {
  constexpr OpDef operator()(std::string_view name, std::string_view summary, Kernel (*kernel)(const KernelSetup&),
                             std::string_view own_attrs = {}) const {
    return {.name = name,
            .summary = summary,
            .signature = signature,
            .attrs = own_attrs.empty() ? attrs : own_attrs,
            .traits = traits,
            .shape = shape,
            .kernel = kernel};
  }

  std::string_view signature;
  std::string_view attrs;
  void (*shape)(ShapeContext&) = ScalarShape;
  Trait traits = Trait::kWritesState | Trait::kPassesTensors;
};

constexpr Family kResourceWhole = {"(resource: resource, value: dtype) -> ()", "dtype: type"};
constexpr Family kReferenceWhole = {"(ref: Ref(T), value: T) -> (output_ref: Ref(T))",
                                    "T: {numbertype}; use_locking: bool = false"};
constexpr Family kResourceRows = {"(resource: resource, indices: Tindices, updates: dtype) -> ()",
                                  "dtype: {numbertype}; Tindices: {int32, int64}"};
constexpr Family kReferenceRows = {"(ref: Ref(T), indices: Tindices, updates: T) -> (output_ref: Ref(T))",
                                   "T: {numbertype}; Tindices: {int32, int64}; use_locking: bool = false"};
constexpr std::string_view kOrderedRowAttrs =
    "T: {half, bfloat16, float, double, int32, int64}; Tindices: {int32, int64}; use_locking: bool = false";
constexpr Family kResourceTuples = {
    "(ref: resource, indices: Tindices, updates: T) -> ()",
    "T: type; Tindices: {int32, int64}; use_locking: bool = true; bad_indices_policy: string = ''"};
constexpr Family kReferenceTuples = {
    kReferenceRows.signature,
    "T: {numbertype}; Tindices: {int32, int64}; use_locking: bool = false; bad_indices_policy: string = ''"};
constexpr Family kResourceSlice = {"(ref: resource, begin: Index, end: Index, strides: Index, value: T) -> ()",
                                   kSliceAssignmentAttrs, SliceAssignShape};
constexpr Family kReferenceSlice = {
    "(ref: Ref(T), begin: Index, end: Index, strides: Index, value: T) -> (output_ref: Ref(T))", kSliceAssignmentAttrs,
    SliceAssignShape};
constexpr std::string_view kCounterAttrs = "limit: int; T: {int32, int64}";
constexpr Family kResourceCounter = {"(resource: resource) -> (output: T)", kCounterAttrs, ScalarShape,
                                     Trait::kWritesState};
constexpr Family kReferenceCounter = {"(ref: Ref(T)) -> (output: T)", kCounterAttrs, ScalarShape, Trait::kWritesState};

using enum Combine;

constexpr std::array kOps = {
    kResourceWhole("AssignAddVariableOp", "Adds to a variable.", Plain<RunUpdateAll<kAdd>>),
    kResourceWhole("AssignSubVariableOp", "Subtracts from a variable.", Plain<RunUpdateAll<kSubtract>>),
    kReferenceWhole("AssignAdd", "Adds to a TensorFlow 1 variable.", Plain<RunUpdateAll<kAdd>>),
    kReferenceWhole("AssignSub", "Subtracts from a TensorFlow 1 variable.", Plain<RunUpdateAll<kSubtract>>),

    kResourceRows("ResourceScatterUpdate", "Replaces rows of a variable.", Plain<RunScatter<kAssign>>,
                  "dtype: type; Tindices: {int32, int64}"),
    kResourceRows("ResourceScatterAdd", "Adds to rows of a variable.", Plain<RunScatter<kAdd>>),
    kResourceRows("ResourceScatterSub", "Subtracts from rows of a variable.", Plain<RunScatter<kSubtract>>),
    kResourceRows("ResourceScatterMul", "Multiplies rows of a variable.", Plain<RunScatter<kMultiply>>),
    kResourceRows("ResourceScatterDiv", "Divides rows of a variable.", Plain<RunResourceScatterDiv>),
    kResourceRows("ResourceScatterMin", "Lowers rows of a variable to the updates.", Plain<RunScatter<kMinimum>>),
    kResourceRows("ResourceScatterMax", "Raises rows of a variable to the updates.", Plain<RunScatter<kMaximum>>),
    kReferenceRows("ScatterUpdate", "Replaces rows of a TensorFlow 1 variable.", Plain<RunScatter<kAssign>>,
                   "T: type; Tindices: {int32, int64}; use_locking: bool = true"),
    kReferenceRows("ScatterAdd", "ScatterUpdate that adds.", Plain<RunScatter<kAdd>>),
    kReferenceRows("ScatterSub", "ScatterUpdate that subtracts.", Plain<RunScatter<kSubtract>>),
    kReferenceRows("ScatterMul", "ScatterUpdate that multiplies.", Plain<RunScatter<kMultiply>>),
    kReferenceRows("ScatterDiv", "ScatterUpdate that divides.", Plain<RunScatter<kDivide>>),
    kReferenceRows("ScatterMin", "ScatterUpdate that keeps the lesser.", Plain<RunScatter<kMinimum>>, kOrderedRowAttrs),
    kReferenceRows("ScatterMax", "ScatterUpdate that keeps the greater.", Plain<RunScatter<kMaximum>>,
                   kOrderedRowAttrs),

    kResourceTuples("ResourceScatterNdUpdate", "Replaces the slices of a variable at tuples of coordinates.",
                    MakeScatterNd<kAssign>),
    kResourceTuples("ResourceScatterNdAdd", "ResourceScatterNdUpdate that adds.", MakeScatterNd<kAdd>),
    kResourceTuples("ResourceScatterNdSub", "ResourceScatterNdUpdate that subtracts.", MakeScatterNd<kSubtract>),
    kResourceTuples("ResourceScatterNdMin", "ResourceScatterNdUpdate that keeps the lesser.", MakeScatterNd<kMinimum>),
    kResourceTuples("ResourceScatterNdMax", "ResourceScatterNdUpdate that keeps the greater.", MakeScatterNd<kMaximum>),
    kReferenceTuples("ScatterNdUpdate", "ResourceScatterNdUpdate of a TensorFlow 1 variable.", MakeScatterNd<kAssign>,
                     kResourceTuples.attrs),
    kReferenceTuples("ScatterNdAdd", "ScatterNdUpdate that adds.", MakeScatterNd<kAdd>),
    kReferenceTuples("ScatterNdSub", "ScatterNdUpdate that subtracts.", MakeScatterNd<kSubtract>),
    kReferenceTuples("ScatterNdMin", "ScatterNdUpdate that keeps the lesser.", MakeScatterNd<kMinimum>),
    kReferenceTuples("ScatterNdMax", "ScatterNdUpdate that keeps the greater.", MakeScatterNd<kMaximum>),

    kResourceSlice("ResourceStridedSliceAssign", "Replaces a strided slice of a variable.", MakeSliceAssign),
    kReferenceSlice("StridedSliceAssign", "Replaces a strided slice of a TensorFlow 1 variable.", MakeSliceAssign),
    kResourceCounter("ResourceCountUpTo", "A variable's value, which then grows by one unless it is at a limit.",
                     MakeCountUpTo<false>),
    kReferenceCounter("CountUpTo", "ResourceCountUpTo of a TensorFlow 1 variable.", MakeCountUpTo<true>),
};

}  // namespace

OpTable UpdateOps() { return kOps; }

}  // namespace headrace

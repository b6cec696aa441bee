#pragma once

#include <exception>
#include <map>
#include <optional>
#include <string>

#include "headrace/ops/data/dataset.h"
#include "headrace/ops/op.h"

// What the files of dataset ops share.

// The attributes that nearly all of them have.
#define HEADRACE_SPEC_ATTRS "output_types: list(type) >= 1; output_shapes: list(shape) >= 1"
#define HEADRACE_METADATA_ATTR "; metadata: string = ''"

namespace headrace {

// A function of the graph, with the tensors that it captured as its last arguments.
class BoundFunction {
 public:
  BoundFunction(std::shared_ptr<const Function> function, Element captured)
      : function_(std::move(function)), captured_(std::move(captured)) {}

  Element operator()(const RunState& state, Element args) const;
  // For functions that must give one scalar of a type. `what` names the function in the error.
  Tensor Scalar(const RunState& state, Element args, DataType type, std::string_view what) const;
  DatasetPtr MakeDataset(const RunState& state, Element args) const;

 private:
  std::shared_ptr<const Function> function_;
  Element captured_;
};

// A node that makes or reads a dataset, on one run. Inputs count from the last one if their index is negative.
class DatasetNode {
 public:
  using Make = std::shared_ptr<Dataset> (*)(const DatasetNode&);
  using Read = Element (*)(const DatasetNode&);

  // The kernels whose output is what `make` gives, and whose outputs are what `read` gives.
  static Kernel MakerKernel(const KernelSetup& setup, Make make);
  static Kernel ReaderKernel(const KernelSetup& setup, Read read);

  const RunState& state() const { return run_.state(); }
  int num_inputs() const { return run_.num_inputs(); }
  std::span<const Tensor* const> inputs() const { return run_.inputs(); }
  const Attrs& attrs() const { return fixed_.attrs; }
  // An attribute that older versions of the op lack.
  bool Flag(std::string_view attr) const { return attrs().Has(attr) && attrs().Bool(attr); }
  int Length(std::string_view attr) const { return static_cast<int>(attrs().List(attr).size()); }
  const ElementSpec& spec() const { return fixed_.spec; }

  const Tensor& Input(int i) const { return run_.Input(i < 0 ? num_inputs() + i : i); }
  Element Inputs(int first, int count) const;
  DatasetPtr Source(int i = 0) const { return DatasetIn(Input(i)); }
  int64_t Int(int i) const { return Input(i).IntAt(0); }
  bool Bool(int i) const { return Input(i).scalar<bool>(); }
  std::string Text(int i) const { return std::string(Input(i).scalar<std::string_view>()); }
  int64_t AtLeast(int64_t least, int i, std::string_view name) const;
  // The same for an input that may also be kAutotune.
  int64_t Tunable(int64_t least, int i, std::string_view name) const;
  // A function attribute, whose captures are the inputs from `first` on that the attribute `types` lists, if any.
  BoundFunction Bind(std::string_view function, int first = 1, std::string_view types = "Targuments") const;

 private:
  struct Fixed {
    explicit Fixed(const KernelSetup& setup);

    Attrs attrs;
    ElementSpec spec;
    std::map<std::string, std::shared_ptr<const Function>, std::less<>> functions;
  };

  DatasetNode(const Fixed& fixed, const RunContext& run) : fixed_(fixed), run_(run) {}

  const Fixed& fixed_;
  const RunContext& run_;
};

// TensorFlow's way of leaving a size or a number of threads to the engine.
inline constexpr int64_t kAutotune = -1;

// A dataset that is made from the one in the node's first input.
class Transformation : public Dataset {
 protected:
  explicit Transformation(const DatasetNode& node) : Transformation(node.spec(), node.Source()) {}
  Transformation(ElementSpec spec, DatasetPtr input) : Dataset(std::move(spec)), input_(std::move(input)) {}

  // What `count` makes of the input's cardinality, if that is finite.
  int64_t FromInputCardinality(const RunState& state, Effort effort, FunctionRef<int64_t(int64_t)> count) const {
    const int64_t size = input_->Cardinality(state, effort);
    return size < 0 ? size : count(size);
  }

  DatasetPtr input_;
};

// An error that every later request to the same iterator would meet again, so that ignoring it would never end.
class LastingError : public Error {
 public:
  explicit LastingError(const Error& error) : Error(error) {}
};

// An element that was fetched ahead, or the error that came in its place.
struct Fetched {
  // Nothing at the end.
  static std::optional<Fetched> From(DatasetIterator& iterator, const RunState& state);
  void RethrowError() const {
    if (error) std::rethrow_exception(error);
  }

  Element element;
  std::exception_ptr error;
};

IteratorPtr EmptyIterator();

// The dataset of these elements.
std::shared_ptr<Dataset> DatasetOf(ElementSpec spec, std::vector<Element> elements);

// Sets a node's first output to the resource, and its second, if it has one, to what TensorFlow deletes it by. Here a
// resource goes with its last handle.
void SetNewResource(RunContext& run, std::shared_ptr<Object> resource);

// The T that a resource scalar holds, or null if it is a NoResource op's.
template <class T>
std::shared_ptr<T> SharedResource(const Tensor& handle) {
  if (handle.scalar<Object*>() == nullptr) return nullptr;
  return std::static_pointer_cast<T>(handle.object<T>().shared_from_this());
}

// What a node's output_types and output_shapes say.
ElementSpec DeclaredSpec(const Attrs& attrs);

// For OpDef::shape. The outputs are scalars, and so are the last inputs, or all.
void CheckScalars(const ShapeContext& c, int first, int last);
template <int kCount>
void LastAreScalars(ShapeContext& c) {
  CheckScalars(c, c.num_inputs() - kCount, c.num_inputs());
  ScalarShape(c);
}
void AllAreScalars(ShapeContext& c);
// The outputs are the components of an element, as output_shapes has them.
void ElementShapes(ShapeContext& c);

// For OpDef::kernel. T is a dataset that is constructed from its node.
template <class T>
Kernel Makes(const KernelSetup& setup) {
  return DatasetNode::MakerKernel(
      setup, [](const DatasetNode& node) -> std::shared_ptr<Dataset> { return std::make_shared<T>(node); });
}
template <DatasetNode::Make kMake>
Kernel MakesBy(const KernelSetup& setup) {
  return DatasetNode::MakerKernel(setup, kMake);
}
template <DatasetNode::Read kRead>
Kernel Reads(const KernelSetup& setup) {
  return DatasetNode::ReaderKernel(setup, kRead);
}

// Making a dataset does none of its work, so it has no effects. One that remembers earlier passes must be made anew on
// each run, though.
inline constexpr Trait kMakesDataset = Trait::kPure | Trait::kPassesTensors;
inline constexpr Trait kMakesStatefulDataset = Trait::kReadsState | Trait::kPassesTensors;
// A pass over a dataset may call any function.
inline constexpr Trait kRunsDataset = Trait::kWritesState | Trait::kPassesTensors;

constexpr OpDef NoResource(std::string_view name) {
  return {.name = name,
          .summary = "A handle to nothing, which has a dataset keep a state of its own.",
          .signature = "() -> (handle: resource)",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = ScalarShape,
          .kernel = [](const KernelSetup& /*setup*/) -> Kernel {
            return [](RunContext& run) { SetNewResource(run, nullptr); };
          }};
}

constexpr OpDef Release(std::string_view name) {
  return {.name = name,
          .summary = "Gives up a handle. The resource goes with its last user.",
          .signature = "(handle: resource, deleter: variant) -> ()",
          .kernel = [](const KernelSetup& /*setup*/) -> Kernel { return [](RunContext& /*run*/) {}; }};
}

// Another version of an op, with another name and, if they are given, other attributes and another signature.
constexpr OpDef Version(OpDef op, std::string_view name, std::string_view attrs = {}, std::string_view signature = {}) {
  op.name = name;
  if (!attrs.empty()) op.attrs = attrs;
  if (!signature.empty()) op.signature = signature;
  return op;
}

// The op under an earlier name, without the attributes from `first_new_attr` on.
constexpr OpDef Earlier(OpDef op, std::string_view name, std::string_view first_new_attr = "metadata") {
  op.name = name;
  const size_t end = op.attrs.find(first_new_attr);
  if (end != std::string_view::npos) op.attrs = op.attrs.substr(0, end < 2 ? 0 : end - 2);
  return op;
}

}  // namespace headrace

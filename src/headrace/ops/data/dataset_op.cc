#include "headrace/ops/data/dataset_op.h"

namespace headrace {
namespace {

// Passes and destructors recurse through a dataset's inputs, and a loop can chain any number of them.
constexpr int kMaxDatasetDepth = 1000;

class ListedDataset final : public Dataset {
 public:
  ListedDataset(ElementSpec spec, std::vector<Element> elements)
      : Dataset(std::move(spec)), elements_(std::move(elements)) {}

  int64_t Cardinality(const RunState& /*state*/, Effort /*effort*/) const override { return std::ssize(elements_); }

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    return elements_[index];
  }

 private:
  IteratorPtr MakeIterator(const RunState& /*state*/) const override {
    return IteratorOf([this, next = size_t{0}](const RunState& /*state*/, Element& element) mutable {
      if (next == elements_.size()) return false;
      element = elements_[next++];
      return true;
    });
  }

  std::vector<Element> elements_;
};

}  // namespace

Element BoundFunction::operator()(const RunState& state, Element args) const {
  args.insert(args.end(), captured_.begin(), captured_.end());
  Element results(function_->result_types().size());
  function_->Call(state, args, results);
  return results;
}

Tensor BoundFunction::Scalar(const RunState& state, Element args, DataType type, std::string_view what) const {
  Element results = (*this)(state, std::move(args));
  if (results.size() != 1 || results[0].dtype() != type || results[0].rank() != 0) {
    throw InvalidArgument(what, " must give one scalar of ", type);
  }
  return std::move(results[0]);
}

DatasetPtr BoundFunction::MakeDataset(const RunState& state, Element args) const {
  return DatasetIn(Scalar(state, std::move(args), DataType::kVariant, "a function that makes a dataset"));
}

DatasetNode::Fixed::Fixed(const KernelSetup& setup) : attrs(setup.attrs()), spec(DeclaredSpec(attrs)) {
  for (const auto& [name, value] : attrs) {
    if (value.kind() == AttrValue::Kind::kFunction) functions[name] = setup.PrepareFunction(value.AsFunction(), {});
  }
}

Kernel DatasetNode::MakerKernel(const KernelSetup& setup, Make make) {
  return [fixed = Fixed(setup), make](RunContext& run) {
    const std::shared_ptr<Dataset> dataset = make(DatasetNode(fixed, run));
    for (const Tensor* input : run.inputs()) {
      if (input->dtype() != DataType::kVariant) continue;
      for (const Object* object : input->values<Object*>()) {
        const auto* source = dynamic_cast<const Dataset*>(object);
        if (source != nullptr) dataset->depth_ = std::max(dataset->depth_, source->depth_ + 1);
      }
    }
    if (dataset->depth_ > kMaxDatasetDepth) {
      throw ResourceExhausted("a dataset is made by a chain of more than ", kMaxDatasetDepth, " others");
    }
    run.SetOutput(0, TensorOf(dataset));
  };
}

Kernel DatasetNode::ReaderKernel(const KernelSetup& setup, Read read) {
  return [fixed = Fixed(setup), read](RunContext& run) {
    Element results = read(DatasetNode(fixed, run));
    if (!fixed.spec.types.empty()) fixed.spec.Check(results);
    for (int i = 0; i < run.num_outputs(); ++i) run.SetOutput(i, std::move(results[i]));
  };
}

Element DatasetNode::Inputs(int first, int count) const {
  Element tensors;
  for (int i = first; i < first + count; ++i) tensors.push_back(Input(i));
  return tensors;
}

int64_t DatasetNode::AtLeast(int64_t least, int i, std::string_view name) const {
  if (Int(i) < least) throw InvalidArgument(name, " is ", Int(i), ", but must be at least ", least);
  return Int(i);
}

int64_t DatasetNode::Tunable(int64_t least, int i, std::string_view name) const {
  return Int(i) == kAutotune ? kAutotune : AtLeast(least, i, name);
}

BoundFunction DatasetNode::Bind(std::string_view function, int first, std::string_view types) const {
  return {fixed_.functions.find(function)->second, Inputs(first, types.empty() ? 0 : Length(types))};
}

std::optional<Fetched> Fetched::From(DatasetIterator& iterator, const RunState& state) {
  Fetched fetched;
  try {
    if (!iterator.Next(state, fetched.element)) return std::nullopt;
  } catch (const Error&) {
    fetched.error = std::current_exception();
  }
  return fetched;
}

IteratorPtr EmptyIterator() {
  return IteratorOf([](const RunState& /*state*/, Element& /*element*/) { return false; });
}

std::shared_ptr<Dataset> DatasetOf(ElementSpec spec, std::vector<Element> elements) {
  return std::make_shared<ListedDataset>(std::move(spec), std::move(elements));
}

void SetNewResource(RunContext& run, std::shared_ptr<Object> resource) {
  run.SetOutput(0, Tensor::OfObject(DataType::kResource, std::move(resource)));
  if (run.num_outputs() > 1) run.SetOutput(1, Tensor(DataType::kVariant, {}));
}

ElementSpec DeclaredSpec(const Attrs& attrs) {
  if (!attrs.Has("output_shapes")) return {};
  return {attrs.Types(attrs.Has("Toutput_types") ? "Toutput_types" : "output_types"), attrs.Shapes("output_shapes")};
}

void CheckScalars(const ShapeContext& c, int first, int last) {
  for (int i = first; i < last; ++i) c.InputOfRank(i, 0);
}

void AllAreScalars(ShapeContext& c) {
  CheckScalars(c, 0, c.num_inputs());
  ScalarShape(c);
}

void ElementShapes(ShapeContext& c) {
  c.InputOfRank(0, 0);
  const std::vector<PartialShape>& shapes = c.attrs().Shapes("output_shapes");
  if (std::ssize(shapes) != c.num_outputs()) {
    throw InvalidArgument("there are ", c.num_outputs(), " output_types, but ", shapes.size(), " output_shapes");
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, shapes[i]);
}

}  // namespace headrace

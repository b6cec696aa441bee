#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/graph/run_context.h"
#include "headrace/tensor/partial_shape.h"

namespace headrace {

// What a dataset is a sequence of: an owned tensor for each component.
using Element = std::vector<Tensor>;

// The types and shapes that a dataset says its components have.
struct ElementSpec {
  std::vector<DataType> types;
  std::vector<PartialShape> shapes;

  // Both throw INVALID_ARGUMENT unless the types are the same and the shapes could be.
  void Check(const Element& element) const;
  void Check(const ElementSpec& other) const;
};

// One pass over a dataset, for one thread at a time. It works only while it is asked for an element. After an error it
// may be asked again, and most then go on past the element that failed.
class DatasetIterator {
 public:
  virtual ~DatasetIterator() = default;

  // Replaces `element` by the next one. False at the end.
  virtual bool Next(const RunState& state, Element& element) = 0;
  // Replaces `batch` by the next `count` elements stacked along a new first axis, or by all that are left. False if
  // none is. An error loses the elements before it. Sources that hold columns never take them apart for this.
  virtual bool NextBatch(const RunState& state, int64_t count, Element& batch);
  // The next `count` elements, or all that are left.
  std::vector<Element> NextFew(const RunState& state, int64_t count);
  // Passes over `count` elements. False if there were fewer.
  virtual bool Skip(const RunState& state, int64_t count);

 private:
  friend class Dataset;
  std::shared_ptr<const Object> dataset_;
};

using IteratorPtr = std::unique_ptr<DatasetIterator>;

// A recipe for a sequence of elements, held by a scalar variant tensor: `tensor.object<Dataset>()`.
// It is safe from many threads and may outlive its session.
class Dataset : public Object {
 public:
  static constexpr std::string_view kKind = "a dataset";
  // Cardinalities, as TensorFlow numbers them.
  static constexpr int64_t kInfinite = -1;
  static constexpr int64_t kUnknown = -2;
  // How hard Cardinality tries: whether it may call functions and read the inputs of a flat map.
  enum class Effort { kLow, kModerate };

  explicit Dataset(ElementSpec spec) : spec_(std::move(spec)) {}
  std::string_view kind() const final { return kKind; }
  const ElementSpec& spec() const { return spec_; }

  // Starts a pass, which keeps the dataset alive.
  IteratorPtr Iterate(const RunState& state) const;
  // The number of elements, kInfinite or kUnknown.
  virtual int64_t Cardinality(const RunState& state, Effort effort) const;
  // The element at an index, without a pass. Throws OUT_OF_RANGE past the end, and another error if the dataset cannot
  // tell.
  virtual Element At(const RunState& state, int64_t index) const;

 protected:
  virtual IteratorPtr MakeIterator(const RunState& state) const = 0;
  // Throws unless the cardinality is finite and the index below it.
  void CheckIndex(const RunState& state, int64_t index) const;

 private:
  friend class DatasetNode;
  ElementSpec spec_;
  int depth_ = 0;  // The longest chain of datasets that this one is made from.
};

using DatasetPtr = std::shared_ptr<const Dataset>;

// The dataset in a scalar variant tensor, and the reverse.
DatasetPtr DatasetIn(const Tensor& tensor);
Tensor TensorOf(const DatasetPtr& dataset);

// The elements, of which there is at least one, stacked along a new first axis. Throws unless their shapes agree.
Element Stack(std::span<const Element> elements);

// An iterator whose Next is a mutable lambda.
template <class Step>
IteratorPtr IteratorOf(Step step) {
  class Stepper final : public DatasetIterator {
   public:
    explicit Stepper(Step&& step) : step_(std::move(step)) {}
    bool Next(const RunState& state, Element& element) override { return step_(state, element); }

   private:
    Step step_;
  };
  return std::make_unique<Stepper>(std::move(step));
}

}  // namespace headrace

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "headrace/graph/run_context.h"
#include "headrace/graph/shape_context.h"

// What the containers share. An element that is not valid() has never been set.
namespace headrace {

using ElementPointers = std::vector<const Tensor*>;

// Passes the variant of input 0 on to output 0, and returns it for the kernel to change. It is copied only if something
// else still has it, which keeps a loop of changes linear.
template <class T>
T& PassOnForChange(RunContext& run) {
  Tensor handle = run.TakeInput(0);
  T* object = &handle.object<T>();
  if (!handle.unique() || object->weak_from_this().use_count() != 1) {
    auto copy = std::make_shared<T>(*object);
    object = copy.get();
    handle = Tensor::OfObject(DataType::kVariant, std::move(copy));
  }
  run.SetOutput(0, handle.rank() == 0 ? std::move(handle) : handle.View({}));
  return *object;
}

// Throws unless a container may have this many elements of `bytes_each`.
void CheckElementCount(int64_t count, int64_t bytes_each);

// Each throws unless a container of such elements may hold the other.
void CheckElementType(DataType held, DataType given);
void CheckElementShape(const PartialShape& held, const PartialShape& given);

// The shape that stands in for an element which was never set. Throws unless it is fully known.
Shape ShapeOfUnsetElement(const PartialShape& shape);

// Fills output 0 with the elements along a new first axis, zeros standing in for the unset ones. All must have one
// shape, which `shape` admits.
void StackElements(RunContext& run, const ElementPointers& elements, PartialShape shape);

// Fills output 0 with the elements joined along their first axis. Their other axes must agree, and with `rest`.
// `lengths` has the size of each one's first axis.
void ConcatElements(RunContext& run, const ElementPointers& elements, PartialShape rest,
                    std::span<const int64_t> lengths);

// The size of the first axis of an element that is to be joined. Throws if it is a scalar.
int64_t LengthOf(const Tensor& element);

// Views of consecutive rows of a tensor. Throws unless the lengths cover it.
std::vector<Tensor> SplitRows(const Tensor& tensor, std::span<const int64_t> lengths);

// For shape rules: checks that input `indices` is a vector with an index for each row of input `rows`.
void CheckIndexPerRow(const ShapeContext& c, int indices, int rows);

}  // namespace headrace

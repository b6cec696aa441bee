#pragma once

#include <span>
#include <vector>

#include "headrace/graph/attr_value.h"
#include "headrace/graph/ir.h"

namespace headrace {

// What is known of a tensor that has one shape or the other.
PartialShape CommonShape(const PartialShape& a, const PartialShape& b);

// The shapes that the compiler has proven for the results of a node's functions, kept in the node's attributes. They
// may have the batch size, which is then read from one of the node's inputs.
class ResultShapes {
 public:
  static void Record(std::span<const PartialShape> shapes, std::span<Value* const> inputs, Attrs& attrs);
  static bool AreRecorded(const Attrs& attrs);
  // The first axis that has the batch size, or -1.
  static int BatchAxis(const PartialShape& shape);

  explicit ResultShapes(const Attrs& attrs);

  // `shape_of` gives the shape of the node's input i.
  template <class ShapeOf>
  PartialShape At(size_t result, const ShapeOf& shape_of) const {
    PartialShape shape = shapes_[result];
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis].is_batch())
        shape.Set(axis, batch_.empty() ? Dim() : SizeIn(shape_of(static_cast<int>(batch_[0]))));
    }
    return shape;
  }

 private:
  Dim SizeIn(const PartialShape& carrier) const { return carrier[static_cast<int>(batch_[1])]; }

  std::span<const PartialShape> shapes_;
  std::span<const int64_t> batch_;  // An input and its axis, or nothing.
};

}  // namespace headrace

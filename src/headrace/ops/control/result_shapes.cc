#include "headrace/ops/control/result_shapes.h"

#include <algorithm>

namespace headrace {

PartialShape CommonShape(const PartialShape& a, const PartialShape& b) {
  PartialShape common = a.rank() == b.rank() ? a : PartialShape();
  for (int axis = 0; axis < common.rank(); ++axis) {
    if (a[axis] != b[axis]) common.Set(axis, Dim());
  }
  return common;
}

void ResultShapes::Record(std::span<const PartialShape> shapes, std::span<Value* const> inputs, Attrs& attrs) {
  const auto carrier = std::ranges::find_if(inputs, [](const Value* input) { return BatchAxis(input->shape) >= 0; });
  std::vector<int64_t> batch;
  if (carrier != inputs.end()) batch = {carrier - inputs.begin(), BatchAxis((*carrier)->shape)};
  attrs.Set("result_shapes", std::vector(shapes.begin(), shapes.end()));
  attrs.Set("batch_place", std::move(batch));
}

bool ResultShapes::AreRecorded(const Attrs& attrs) { return attrs.Has("result_shapes"); }

int ResultShapes::BatchAxis(const PartialShape& shape) {
  const Dim* found = std::ranges::find_if(shape, &Dim::is_batch);
  return found == shape.end() ? -1 : static_cast<int>(found - shape.begin());
}

ResultShapes::ResultShapes(const Attrs& attrs)
    : shapes_(attrs.Shapes("result_shapes")), batch_(attrs.Ints("batch_place")) {}

}  // namespace headrace

#pragma once

#include "headrace/tensor/partial_shape.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

namespace proto {
class Tensor;
class TensorShape;
}  // namespace proto

// A reference type gives the type that it refers to.
DataType TypeFromProto(int number);
PartialShape ShapeFromProto(const proto::TensorShape& shape);
// Throws if the shape is not fully known.
Shape FullShapeFromProto(const proto::TensorShape& shape);
Tensor TensorFromProto(const proto::Tensor& tensor);

// Makes every element of a bool tensor that came from outside 0 or 1. It leaves other tensors alone.
void NormalizeBools(Tensor& tensor);

}  // namespace headrace

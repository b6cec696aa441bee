#pragma once

#include <string>
#include <string_view>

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

void ShapeToProto(const PartialShape& shape, proto::TensorShape& out);
// Byte for byte as TensorFlow's SerializeTensor writes it. Resources and variants are UNIMPLEMENTED.
void TensorToProto(const Tensor& tensor, proto::Tensor& out);

// The same as the bytes of a TensorProto. Parsing throws INVALID_ARGUMENT if they are none.
std::string SerializeTensorProto(const Tensor& tensor);
// The same with strings packed into tensor_content, which is how TensorFlow serializes a sparse tensor's parts.
std::string SerializePackedTensorProto(const Tensor& tensor);
Tensor ParseTensorProto(std::string_view bytes);

// Makes every element of a bool tensor that came from outside 0 or 1. It leaves other tensors alone.
void NormalizeBools(Tensor& tensor);

}  // namespace headrace

#pragma once

#include "headrace/ops/sparse/sparse_tensor.h"

// A serialized sparse tensor is a vector of its three parts, as TensorProto strings or as variants that each hold a
// tensor. Stacking such vectors and deserializing the stack makes a batch of sparse tensors.
namespace headrace {

// `encoding` is kString or kVariant.
Tensor SerializeSparse(const SparseTensor& tensor, DataType encoding);

// The leading axes of `serialized` become those of the result, whose other sizes are the largest of any part.
// Throws unless the values are of this dtype.
SparseTensor DeserializeSparse(const Tensor& serialized, DataType dtype);

}  // namespace headrace

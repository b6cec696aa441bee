#pragma once

#include "headrace/tensor/tensor.h"
#include "tensorflow/c/c_api.h"

struct TF_Tensor {
  // Takes a run's result. The client may write to it, so elements that are shared are copied.
  explicit TF_Tensor(headrace::Tensor result);
  // Uninitialised numbers, or empty strings.
  TF_Tensor(headrace::DataType dtype, const headrace::Shape& shape);

  // The tensor as a run may read it, valid as long as this one and `views`. The client keeps the right to change its
  // memory afterwards, so the result is borrowed.
  headrace::Tensor Lend(headrace::Buffer& views) const;

  // For strings the client sees `strings`, whose long elements may point into the tensor's.
  headrace::Tensor tensor;
  headrace::Buffer strings;
};

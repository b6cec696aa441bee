#pragma once

#include <string_view>
#include <vector>

#include "headrace/ops/containers/release.h"
#include "headrace/tensor/partial_shape.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// A sequence of tensors of one dtype, held in a variant.
struct TensorList final : Object {
  static constexpr std::string_view kKind = "a tensor list";

  TensorList(DataType type, const PartialShape& shape) : dtype(type), element_shape(shape) {}
  TensorList(const TensorList&) = default;
  ~TensorList() override { ReleaseContents(std::move(elements)); }
  std::string_view kind() const override { return kKind; }

  DataType dtype;
  PartialShape element_shape;
  int64_t most_elements = -1;    // What pushing stops at, or -1.
  std::vector<Tensor> elements;  // Those that were never set are not valid().
};

}  // namespace headrace

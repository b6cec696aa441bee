#pragma once

#include <optional>

#include "headrace/graph/attr_value.h"
#include "headrace/graph/shape_context.h"
#include "headrace/tensor/strided_copy.h"

namespace headrace {

// The five masks of StridedSlice and of the ops that assign to such a slice.
struct SliceMasks {
  explicit SliceMasks(const Attrs& attrs);

  uint32_t begin;
  uint32_t end;
  uint32_t ellipsis;
  uint32_t new_axis;
  uint32_t shrink;
};

inline constexpr std::string_view kSliceAssignmentAttrs =
    "T: type; Index: {int32, int64}; begin_mask: int = 0; end_mask: int = 0; ellipsis_mask: int = 0; "
    "new_axis_mask: int = 0; shrink_axis_mask: int = 0";

// A Python-style slice resolved against a shape, as far as both are known.
struct SliceSpec {
  // What is taken along one axis of the input.
  struct Range {
    Dim first = 0;
    Dim count;
    Dim step = 1;
    bool is_whole = false;
  };

  // The input has a rank. Throws if the slice is invalid for it.
  SliceSpec(const PartialShape& input, const Dims& begin, const Dims& end, const Dims& strides,
            const SliceMasks& masks);
  // From tensors, for a kernel.
  SliceSpec(const Shape& input, const Tensor& begin, const Tensor& end, const Tensor& strides, const SliceMasks& masks);

  // Copies from the sliced tensor to a dense one, or, for an assignment, the other way. Everything must be known.
  StridedCopy Copier(const Shape& input, int64_t element_size, bool into_slice = false) const;
  // Broadcasts `value` into this slice of `target`, which is owned and shares its elements with nothing.
  void Assign(const Tensor& value, Tensor& target) const;

  absl::InlinedVector<Range, kMaxRank> ranges;  // By axis of the input.
  PartialShape output = PartialShape::Scalar();
};

// For a shape rule: input `first` and the two after it are begin, end and strides. Nothing if too little is known.
std::optional<SliceSpec> SliceSpecOf(ShapeContext& c, const PartialShape& input, int first);

}  // namespace headrace

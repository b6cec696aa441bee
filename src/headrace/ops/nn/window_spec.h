#pragma once

#include <span>
#include <string_view>

#include "headrace/graph/rewriter.h"
#include "headrace/graph/shape_context.h"
#include "headrace/simd/window.h"

namespace headrace {

// Whether the attribute data_format, if there is one, puts the channels before the spatial axes.
bool IsChannelsFirst(const Attrs& attrs);

// How a convolution or a pooling moves its window, as its attributes say. The lists have an entry per spatial axis.
struct WindowSpec {
  // These throw unless the attributes are valid for images of `rank` spatial axes.
  WindowSpec(const Attrs& attrs, int rank) : WindowSpec(attrs, rank, attrs.Ints("strides")) {}
  WindowSpec(const Attrs& attrs, int rank, std::span<const int64_t> all_strides);

  int tensor_rank() const { return batch_axes + rank + 1; }
  int channel_axis() const { return channels_first ? batch_axes : batch_axes + rank; }
  int spatial_axis(int i) const { return batch_axes + (channels_first ? 1 : 0) + i; }

  // The spatial entries of a list that also has a 1 for the batch and for the channels.
  Ints Spatial(std::span<const int64_t> list, std::string_view name) const;

  // The shape that windows of these sizes make of an input of tensor_rank(). The channels stay.
  PartialShape OutputShape(ShapeContext& c, const PartialShape& input, const PartialShape& sizes) const;
  // For an input that has passed OutputShape. If the channels come first, each counts as an image.
  simd::Window Bind(const Shape& input, std::span<const int64_t> sizes) const;

  // `attrs` with the strides and the padding set to these, for channels-last images.
  Attrs ChannelsLastAttrs(Attrs attrs) const;
  // The value with its channels moved last, and moved back to where this has them.
  Value* ToChannelsLast(Rewriter& rw, Value* value) const;
  Value* FromChannelsLast(Rewriter& rw, Value* value) const;

  int rank;
  int batch_axes = 1;
  bool channels_first;
  bool pads_to_same;  // Then `before` and `after` are zero, and the amounts follow from the input.
  Ints strides;
  Ints dilations;
  Ints before;
  Ints after;

 private:
  simd::WindowAxis BindAxis(int i, int64_t input, int64_t size) const;
};

// The reverse of WindowSpec::Spatial, for channels-last images.
std::vector<int64_t> WithBatchAndChannels(std::span<const int64_t> spatial);

}  // namespace headrace

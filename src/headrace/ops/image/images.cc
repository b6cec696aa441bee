#include "headrace/ops/image/images.h"

#include <algorithm>

namespace headrace {

std::array<Dim, 2> InputHeightAndWidth(ShapeContext& c, int i, int64_t least) {
  c.SameDim(c.InputOfRank(i, 1)[0], 2, "length of the size and the number of an image's axes");
  const Dims size = c.InputDims(i).value_or(Dims(2));
  for (const Dim dim : size) {
    if (dim.known() && dim.value() < least) {
      throw InvalidArgument("the size is [", StrJoin(size), "], but height and width must be at least ", least);
    }
  }
  return {size[0], size[1]};
}

PartialShape InputImages(ShapeContext& c) {
  const PartialShape images = c.InputOfRank(0, 4);
  if (images.From(1).num_elements().Is(0)) throw InvalidArgument("the images have no pixels: their shape is ", images);
  c.MixesAlong(images[1]);
  c.MixesAlong(images[2]);
  return images;
}

void ResizedShape(ShapeContext& c) {
  const PartialShape images = InputImages(c);
  const auto [height, width] = InputHeightAndWidth(c, 1, 1);
  c.SetOutput(0, {images[0], height, width, images[3]});
}

void LowerToFloatImages(Rewriter& rw, const Node& node) {
  if (node.input(0)->dtype == DataType::kFloat) return;
  std::vector<Value*> inputs = node.inputs;
  inputs[0] = rw.Add("Cast", {inputs[0]}, {{"DstT", DataType::kFloat}});
  rw.Replace(node.op->name, std::move(inputs), node.attrs.With("T", DataType::kFloat));
}

int64_t TruncateCoordinate(float coordinate) {
  constexpr float kFar = 0x1p60F;
  return static_cast<int64_t>(coordinate > -kFar ? std::min(coordinate, kFar) : -kFar);
}

AxisScale::Mode::Mode(const Attrs& attrs)
    : align_corners(attrs.Bool("align_corners")),
      half_pixel_centers(attrs.Has("half_pixel_centers") && attrs.Bool("half_pixel_centers")) {
  if (align_corners && half_pixel_centers) {
    throw InvalidArgument("align_corners and half_pixel_centers cannot both be true");
  }
}

AxisScale::AxisScale(Mode mode, int64_t from, int64_t to) : half_pixel_centers_(mode.half_pixel_centers) {
  const int64_t ends = mode.align_corners && to > 1 ? 1 : 0;
  step_ = static_cast<float>(from - ends) / static_cast<float>(to - ends);
}

float AxisScale::Position(int64_t pixel) const {
  const auto at = static_cast<float>(pixel);
  return half_pixel_centers_ ? (at + 0.5F) * step_ - 0.5F : at * step_;
}

}  // namespace headrace

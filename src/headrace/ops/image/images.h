#pragma once

#include <array>

#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"

// What the ops on batches of images, [batch, height, width, channels], share.
namespace headrace {

struct ImageSizes {
  explicit ImageSizes(const Tensor& images)
      : batch(images.dim(0)), height(images.dim(1)), width(images.dim(2)), channels(images.dim(3)) {}

  int64_t row_size() const { return width * channels; }
  int64_t image_size() const { return height * row_size(); }

  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t channels;
};

// For shape rules. Throws unless input i is a vector of a height and a width, neither below `least`.
std::array<Dim, 2> InputHeightAndWidth(ShapeContext& c, int i, int64_t least);
// Throws unless input 0 is a batch of images that have pixels.
PartialShape InputImages(ShapeContext& c);
// The shape rule of an op that gives the images of input 0 the size in input 1.
void ResizedShape(ShapeContext& c);

// For OpDef::lower, on an op whose result is float whatever its attribute T: casts input 0 to float.
void LowerToFloatImages(Rewriter& rw, const Node& node);

// A coordinate without its fraction. Huge ones and NaN give one that is still outside every image, and safe to add to.
int64_t TruncateCoordinate(float coordinate);

// Where the pixels of a resized axis lie among those of the original.
class AxisScale {
 public:
  // Reads align_corners and, if the op has it, half_pixel_centers.
  struct Mode {
    explicit Mode(const Attrs& attrs);

    bool align_corners;
    bool half_pixel_centers;
  };

  AxisScale(Mode mode, int64_t from, int64_t to);

  float step() const { return step_; }
  // Of the pixel's centre, where whole numbers are the original's centres.
  float Position(int64_t pixel) const;

 private:
  float step_;
  bool half_pixel_centers_;
};

}  // namespace headrace

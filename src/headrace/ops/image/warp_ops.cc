#include <algorithm>
#include <cmath>

#include "headrace/ops/image/images.h"
#include "headrace/tensor/convert_element.h"

namespace headrace {
namespace {

// What lies beyond an image's edges.
enum class Fill { kConstant, kReflect, kWrap, kNearest };

Fill ParseFill(std::string_view name) {
  if (name == "CONSTANT") return Fill::kConstant;
  if (name == "REFLECT") return Fill::kReflect;
  if (name == "WRAP") return Fill::kWrap;
  if (name == "NEAREST") return Fill::kNearest;
  throw InvalidArgument("fill_mode is ", Quote(name), ", but must be CONSTANT, REFLECT, WRAP or NEAREST");
}

float BringInside(Fill fill, float at, int64_t pixels) {
  const auto size = static_cast<float>(pixels);
  if (fill == Fill::kConstant || (at >= 0 && at <= size - 1)) return at;
  if (pixels <= 1) return 0;
  if (fill == Fill::kReflect) {
    at -= 2 * size * std::trunc(at / (2 * size));
    if (at < -size) {
      at += 2 * size;
    } else if (at < 0 || at >= size) {
      at = (at < 0 ? 0 : 2 * size) - at - 1;
    }
  } else if (fill == Fill::kWrap) {
    // TensorFlow counts the periods by the distance between the first and last pixels, yet moves by the whole size.
    at -= size * (std::trunc(at / (size - 1)) - (at < 0 ? 1.0F : 0.0F));
  }
  return std::clamp(at, 0.0F, size - 1);
}

template <class T>
void Warp(RunContext& run, Fill fill, bool bilinear) {
  const ImageSizes in(run.Input(0));
  const ImageSizes out(run.Output(0));
  if (run.Output(0).size() == 0) return;
  const Scratch<T> outside(in.channels);
  std::ranges::fill(outside, ConvertElement<T>(run.num_inputs() > 3 ? run.Input<float>(3)[0] : 0));

  const auto warp_row = [&](int64_t row) {
    const int64_t image = row / out.height;
    const T* pixels = run.Input<T>(0).data() + image * in.image_size();
    const auto pixel_at = [&](int64_t y, int64_t x) -> const T* {
      const bool is_inside = y >= 0 && y < in.height && x >= 0 && x < in.width;
      return is_inside ? pixels + (y * in.width + x) * in.channels : outside.data();
    };
    const float* m = run.Input<float>(1).data() + (run.Input(1).dim(0) == 1 ? 0 : 8 * image);
    T* to = run.Output<T>(0).data() + row * out.row_size();
    const auto out_y = static_cast<float>(row % out.height);
    for (int64_t column = 0; column < out.width; ++column, to += in.channels) {
      const auto out_x = static_cast<float>(column);
      const float depth = m[6] * out_x + m[7] * out_y + 1;
      const float x = BringInside(fill, (m[0] * out_x + m[1] * out_y + m[2]) / depth, in.width);
      const float y = BringInside(fill, (m[3] * out_x + m[4] * out_y + m[5]) / depth, in.height);
      if (depth == 0 || !bilinear) {
        const T* nearest = pixel_at(TruncateCoordinate(std::round(y)), TruncateCoordinate(std::round(x)));
        std::copy_n(depth == 0 ? outside.data() : nearest, in.channels, to);
        continue;
      }
      const float left = std::floor(x);
      const float top = std::floor(y);
      const int64_t i = TruncateCoordinate(top);
      const int64_t j = TruncateCoordinate(left);
      const std::array corners = {pixel_at(i, j), pixel_at(i, j + 1), pixel_at(i + 1, j), pixel_at(i + 1, j + 1)};
      for (int64_t k = 0; k < in.channels; ++k) {
        const auto across = [&](const T* a, const T* b) {
          return (left + 1 - x) * static_cast<float>(a[k]) + (x - left) * static_cast<float>(b[k]);
        };
        to[k] = ConvertElement<T>((top + 1 - y) * across(corners[0], corners[1]) +
                                  (y - top) * across(corners[2], corners[3]));
      }
    }
  };
  const auto cycles = static_cast<double>(40 * out.width + 5 * out.row_size());
  ParallelFor(out.batch * out.height, cycles, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) warp_row(row);
  });
}

Kernel MakeWarp(const KernelSetup& setup) {
  const std::string& interpolation = setup.attrs().String("interpolation");
  if (interpolation != "BILINEAR" && interpolation != "NEAREST") {
    throw InvalidArgument("interpolation is ", Quote(interpolation), ", but must be BILINEAR or NEAREST");
  }
  return
      [fill = ParseFill(setup.attrs().String("fill_mode")), bilinear = interpolation == "BILINEAR"](RunContext& run) {
        Dispatch(kFloats + kIndexTypes + Types<uint8_t>(), run.output_type(0),
                 [&]<class T>() { Warp<T>(run, fill, bilinear); });
      };
}

void WarpShape(ShapeContext& c) {
  const PartialShape images = c.InputOfRank(0, 4);
  const PartialShape transforms = c.InputOfRank(1, 2);
  c.SameDim(transforms[1], 8, "number of a transform's parameters");
  if (transforms[0].Differs(1)) c.SameDim(transforms[0], images[0], "number of transforms and of images");
  if (c.num_inputs() > 3) c.InputOfRank(3, 0);
  const auto [height, width] = InputHeightAndWidth(c, 2, 1);
  c.SetOutput(0, {images[0], height, width, images[3]});
}

constexpr OpDef WarpOp(std::string_view name, std::string_view summary, std::string_view signature) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs =
              "dtype: {uint8, int32, int64, half, bfloat16, float, double}; interpolation: string; "
              "fill_mode: string = 'CONSTANT'",
          .traits = Trait::kPure,
          .shape = WarpShape,
          .kernel = MakeWarp,
          .lower = ComputeNarrowFloatsAsFloat};
}

constexpr std::array kOps = {
    WarpOp("ImageProjectiveTransformV2", "Warps images by projective transforms.",
           "(images: dtype, transforms: float, output_shape: int32) -> (transformed_images: dtype)"),
    WarpOp("ImageProjectiveTransformV3", "ImageProjectiveTransformV2 with a value for what lies outside.",
           "(images: dtype, transforms: float, output_shape: int32, fill_value: float) -> (transformed_images: dtype)"),
};

}  // namespace

OpTable WarpOps() { return kOps; }

}  // namespace headrace

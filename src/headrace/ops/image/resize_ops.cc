#include <algorithm>
#include <cmath>

#include "headrace/base/small_copy.h"
#include "headrace/ops/image/images.h"
#include "headrace/simd/convert.h"
#include "headrace/simd/resample.h"

namespace headrace {
namespace {

using simd::Between;

Between PlaceAt(float position, int64_t size) {
  const auto inside = [&](float at) { return std::clamp<int64_t>(TruncateCoordinate(at), 0, size - 1); };
  return {inside(std::floor(position)), inside(std::ceil(position)), position - std::floor(position)};
}

// Interpolates rows of float or uint8 images: across first, so that neighbouring rows of the result share that work.
class RowInterpolator {
 public:
  struct Code {
    const simd::ResampleCode* resample = &simd::FindResampleCode();
    simd::Tile widen = simd::ConvertTile(DataType::kUInt8, DataType::kFloat);
  };

  RowInterpolator(const Code& code, const Tensor& images, std::span<const Between> columns)
      : code_(code),
        images_(images),
        sizes_(images),
        columns_(columns),
        length_(std::ssize(columns) * sizes_.channels),
        rows_(2 * (length_ + simd::kRowSlack)),
        widened_(images.dtype() == DataType::kUInt8 ? sizes_.row_size() : 0) {}

  void Interpolate(int64_t image, Between place, float* out) {
    const int64_t top = image * sizes_.height + place.from;
    const int64_t bottom = image * sizes_.height + place.to;
    const float* top_row = Across(top, bottom);
    code_.resample->lerp_down(top_row, Across(bottom, top), place.fraction, length_, out);
  }

 private:
  // Two rows are kept, and `spared` stays one of them.
  const float* Across(int64_t row, int64_t spared) {
    const int slot = held_[0] == row || (held_[1] != row && held_[0] != spared) ? 0 : 1;
    float* out = rows_.data() + slot * (length_ + simd::kRowSlack);
    if (std::exchange(held_[slot], row) == row) return out;
    const void* pixels = images_.bytes() + row * sizes_.row_size() * images_.element_size();
    if (widened_.size() > 0) {
      code_.widen.run(&pixels, widened_.data(), sizes_.row_size(), code_.widen.parameter);
      pixels = widened_.data();
    }
    code_.resample->lerp_across(static_cast<const float*>(pixels), sizes_.width, sizes_.channels, columns_, out);
    return out;
  }

  Code code_;
  const Tensor& images_;
  ImageSizes sizes_;
  std::span<const Between> columns_;
  int64_t length_;
  Scratch<float> rows_;
  Scratch<float> widened_;
  std::array<int64_t, 2> held_ = {-1, -1};
};

void LowerToFloatOrBytes(Rewriter& rw, const Node& node) {
  if (node.input(0)->dtype != DataType::kUInt8) LowerToFloatImages(rw, node);
}

Kernel MakeBilinear(const KernelSetup& setup) {
  return [mode = AxisScale::Mode(setup.attrs()), code = RowInterpolator::Code()](RunContext& run) {
    const Tensor& images = run.Input(0);
    const ImageSizes in(images);
    const ImageSizes out(run.Output(0));
    if (out.batch == 0) return;
    if (images.shape() == run.Output(0).shape() && images.dtype() == DataType::kFloat) {
      run.Output(0).CopyFrom(images);
      return;
    }
    const std::vector<Between>& columns = run.Memo([&] {
      const AxisScale scale(mode, in.width, out.width);
      std::vector<Between> places(out.width);
      for (int64_t x = 0; x < out.width; ++x) places[x] = PlaceAt(scale.Position(x), in.width);
      return places;
    });
    const AxisScale down(mode, in.height, out.height);
    ParallelFor(out.batch * out.height, 2 * static_cast<double>(out.row_size()), [&](int64_t begin, int64_t end) {
      RowInterpolator rows(code, images, columns);
      for (int64_t row = begin; row < end; ++row) {
        rows.Interpolate(row / out.height, PlaceAt(down.Position(row % out.height), in.height),
                         run.Output<float>(0).data() + row * out.row_size());
      }
    });
  };
}

std::vector<int64_t> NearestPixels(AxisScale::Mode mode, int64_t from, int64_t to) {
  const float step = AxisScale(mode, from, to).step();
  std::vector<int64_t> pixels(to);
  for (int64_t i = 0; i < to; ++i) {
    const float at = (static_cast<float>(i) + (mode.half_pixel_centers ? 0.5F : 0)) * step;
    pixels[i] = std::min(TruncateCoordinate(mode.align_corners ? std::round(at) : at), from - 1);
  }
  return pixels;
}

Kernel MakeNearest(const KernelSetup& setup) {
  return [mode = AxisScale::Mode(setup.attrs())](RunContext& run) {
    const ImageSizes in(run.Input(0));
    const ImageSizes out(run.Output(0));
    if (out.batch == 0) return;
    const auto& picks = run.Memo([&] {
      return std::array{NearestPixels(mode, in.height, out.height), NearestPixels(mode, in.width, out.width)};
    });
    const int64_t pixel_bytes = in.channels * run.Input(0).element_size();
    const double cycles = static_cast<double>(out.width) * (2 + static_cast<double>(pixel_bytes) / 8);
    ParallelFor(out.batch * out.height, cycles, [&, pixel_bytes](int64_t begin, int64_t end) {
      std::byte* to = run.Output(0).bytes() + begin * out.width * pixel_bytes;
      const std::byte* previous = nullptr;
      for (int64_t row = begin; row < end; ++row) {
        const int64_t source = row / out.height * in.height + picks[0][row % out.height];
        const std::byte* from = run.Input(0).bytes() + source * in.width * pixel_bytes;
        if (std::exchange(previous, from) == from) {
          to = std::copy_n(to - out.width * pixel_bytes, out.width * pixel_bytes, to);
          continue;
        }
        for (const int64_t column : picks[1]) {
          CopyBytes(from + column * pixel_bytes, to, pixel_bytes);
          to += pixel_bytes;
        }
      }
    });
  };
}

void CropAndResizeShape(ShapeContext& c) {
  const PartialShape images = c.InputOfRank(0, 4);
  if (images[1].Is(0) || images[2].Is(0)) throw InvalidArgument("the images have no pixels: their shape is ", images);
  const auto [height, width] = InputHeightAndWidth(c, 3, 1);
  const PartialShape boxes = c.InputOfRank(1, 2);
  c.SameDim(boxes[1], 4, "number of a box's coordinates");
  const Dim count = c.SameDim(boxes[0], c.InputOfRank(2, 1)[0], "number of boxes and of their indices");
  c.SetOutput(0, {count, height, width, images[3]});
}

// The samples of one side of a box: `places` has those from `first` on, and the others miss the image.
struct Samples {
  Samples(float start, float stop, int64_t size, int64_t count, bool nearest) {
    const auto last = static_cast<float>(size - 1);
    const float step = count > 1 ? (stop - start) * last / static_cast<float>(count - 1) : 0;
    for (int64_t i = 0; i < count; ++i) {
      const float at = count > 1 ? start * last + static_cast<float>(i) * step : 0.5F * (start + stop) * last;
      if (!(at >= 0 && at <= last)) continue;
      if (places.empty()) first = i;
      places.push_back(PlaceAt(nearest ? std::round(at) : at, size));
    }
  }

  int64_t first = 0;
  std::vector<Between> places;
};

Kernel MakeCropAndResize(const KernelSetup& setup) {
  return [nearest = setup.attrs().String("method") == "nearest", outside = setup.attrs().Float("extrapolation_value"),
          code = RowInterpolator::Code()](RunContext& run) {
    const ImageSizes in(run.Input(0));
    const ImageSizes out(run.Output(0));
    const std::span<const float> boxes = run.Input<float>(1);
    if (!std::ranges::all_of(boxes, [](float value) { return std::isfinite(value); })) {
      throw InvalidArgument("the boxes must be finite");
    }
    const std::span<const int32_t> images = run.Input<int32_t>(2);
    for (const int32_t image : images) {
      if (image < 0 || image >= in.batch) throw OutOfRange("a box is in image ", image, ", but there are ", in.batch);
    }
    if (out.channels == 0) return;
    ParallelFor(out.batch, 3 * static_cast<double>(out.image_size()), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Samples rows(boxes[4 * i], boxes[4 * i + 2], in.height, out.height, nearest);
        const Samples columns(boxes[4 * i + 1], boxes[4 * i + 3], in.width, out.width, nearest);
        float* to = run.Output<float>(0).data() + i * out.image_size();
        if (std::ssize(rows.places) < out.height || std::ssize(columns.places) < out.width) {
          Repeat(outside, out.image_size(), to);
        }
        to += rows.first * out.row_size() + columns.first * out.channels;
        RowInterpolator interpolator(code, run.Input(0), columns.places);
        for (size_t y = 0; y < rows.places.size(); ++y) {
          interpolator.Interpolate(images[i], rows.places[y], to + y * out.row_size());
        }
      }
    });
  };
}

constexpr std::string_view kResizeAttrs =
    "T: {int8, uint8, int16, uint16, int32, int64, bfloat16, half, float, double}; align_corners: bool = false; "
    "half_pixel_centers: bool = false";

constexpr std::array kOps = {
    OpDef{.name = "ResizeBilinear",
          .summary = "Resizes images by linear interpolation along both axes.",
          .signature = "(images: T, size: int32) -> (resized_images: float)",
          .attrs = kResizeAttrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = ResizedShape,
          .kernel = MakeBilinear,
          .lower = LowerToFloatOrBytes},
    OpDef{.name = "ResizeNearestNeighbor",
          .summary = "Resizes images by repeating or dropping pixels.",
          .signature = "(images: T, size: int32) -> (resized_images: T)",
          .attrs = kResizeAttrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = ResizedShape,
          .kernel = MakeNearest},
    OpDef{.name = "CropAndResize",
          .summary = "Cuts boxes out of images and resizes them all to one size.",
          .signature = "(image: T, boxes: float, box_ind: int32, crop_size: int32) -> (crops: float)",
          .attrs = "T: {uint8, uint16, int8, int16, int32, int64, half, float, double}; "
                   "method: {'bilinear', 'nearest'} = 'bilinear'; extrapolation_value: float = 0.0",
          .traits = Trait::kPure,
          .shape = CropAndResizeShape,
          .kernel = MakeCropAndResize,
          .lower = LowerToFloatOrBytes},
};

}  // namespace

OpTable ResizeOps() { return kOps; }

}  // namespace headrace

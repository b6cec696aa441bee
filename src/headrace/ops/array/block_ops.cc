// The ops that move blocks of an image's pixels to its channels or to the batch, and back.
#include <algorithm>

#include "headrace/graph/rewriter.h"
#include "headrace/ops/array/pad.h"
#include "headrace/ops/nn/window_spec.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

using Axes = absl::InlinedVector<StridedCopy::Axis, size_t{2} * kMaxRank>;

enum class Direction { kFromSpace, kToSpace };

// The axes say how to go from space.
StridedCopy CopierOf(Axes axes, Direction direction, int64_t element_size) {
  if (direction == Direction::kToSpace) {
    for (StridedCopy::Axis& axis : axes) std::swap(axis.from_stride, axis.to_stride);
  }
  return {axes, element_size};
}

Dim DivideEvenly(Dim size, Dim divisor, std::string_view what) {
  if (size.known() && divisor.known() && size.value() % divisor.value() != 0) {
    throw InvalidArgument(what, ", ", size, ", is not a multiple of ", divisor);
  }
  return size / divisor;
}

// NCHW_VECT_C has a fifth axis, of four neighbouring channels.
constexpr int64_t kVectorChannels = 4;

template <Direction kDirection>
void DepthShape(ShapeContext& c) {
  const std::string& format = c.attrs().String("data_format");
  PartialShape shape = c.InputOfRank(0, format == "NCHW_VECT_C" ? 5 : 4);
  if (shape.rank() == 5) c.SameDim(shape[4], kVectorChannels, "size of the last axis of NCHW_VECT_C");
  const Dim block = c.attrs().Int("block_size");
  const int channels = format == "NHWC" ? 3 : 1;
  for (int axis = 1; axis < 4; ++axis) {
    const Dim factor = axis == channels ? block * block : block;
    const bool grows = (axis == channels) == (kDirection == Direction::kFromSpace);
    shape.Set(axis,
              grows ? shape[axis] * factor : DivideEvenly(shape[axis], factor, StrCat("the size of axis ", axis)));
  }
  c.SetOutput(0, shape);
}

// Every layout is [batch, outer channels, height, width, inner channels]. A block's pixels go in front of all channels.
Axes SpaceToDepthAxes(const Shape& space, bool channels_last, int64_t block) {
  const int64_t outer = channels_last ? 1 : space[1];
  const int64_t height = space[channels_last ? 1 : 2];
  const int64_t width = space[channels_last ? 2 : 3];
  const int64_t inner = space.ProductFrom(channels_last ? 3 : 4);
  const int64_t plane = height * width * inner;
  const int64_t small_plane = plane / block / block;
  const int64_t pixel = channels_last ? block * block * inner : inner;
  const int64_t place_in_block = channels_last ? inner : outer * small_plane;
  return {{space[0], outer * plane, outer * plane},
          {outer, plane, small_plane},
          {height / block, block * width * inner, width / block * pixel},
          {block, width * inner, block * place_in_block},
          {width / block, block * inner, pixel},
          {block, inner, place_in_block},
          {inner, 1, 1}};
}

template <Direction kDirection>
Kernel MakeDepth(const KernelSetup& setup) {
  return [channels_last = setup.attrs().String("data_format") == "NHWC",
          block = setup.attrs().Int("block_size")](RunContext& run) {
    const Tensor& input = run.Input(0);
    Tensor& output = run.Output(0);
    if (output.size() == 0) return;
    const StridedCopy& copy = run.Memo([&] {
      const Shape& space = kDirection == Direction::kFromSpace ? input.shape() : output.shape();
      return CopierOf(SpaceToDepthAxes(space, channels_last, block), kDirection, input.element_size());
    });
    copy.Run(input.bytes(), output.bytes());
  };
}

// Input 1 is the block's shape, and input 2 what is added to space before, or cropped from it after.
template <Direction kDirection>
void BatchShape(ShapeContext& c) {
  const Dim axes = c.InputOfRank(1, 1)[0];
  const std::optional<Dims> margins = InputPaddings(c, 2, axes);
  const std::optional<Dims> block = c.InputDims(1);
  PartialShape shape = c.InputOfMinRank(0, block ? static_cast<int>(block->size()) + 1 : 1);
  if (!shape.has_rank()) return;
  c.SetOutput(0, PartialShape::OfRank(shape.rank()));
  if (!block || !margins) return;
  Dim volume = 1;
  for (size_t i = 0; i < block->size(); ++i) {
    const Dim side = (*block)[i];
    if (side.known() && side.value() < 1)
      throw InvalidArgument("the block is [", StrJoin(*block), "], but its sizes must be positive");
    const Dim margin = (*margins)[2 * i] + (*margins)[2 * i + 1];
    const auto axis = static_cast<int>(i + 1);
    shape.Set(axis, kDirection == Direction::kFromSpace ? DivideEvenly(shape[axis] + margin, side, "a padded size")
                                                        : shape[axis] * side - margin);
    volume = volume * side;
  }
  shape.Set(0,
            kDirection == Direction::kFromSpace ? shape[0] * volume : DivideEvenly(shape[0], volume, "the batch size"));
  c.SetOutput(0, shape);
}

// The place in the block goes in front of the batch. `space` includes the margins.
Axes SpaceToBatchAxes(const Shape& space, const Shape& batch, const IndexView& block) {
  const auto rank = static_cast<int>(block.size()) + 1;
  Axes axes = {{space[0], space.ProductFrom(1), batch.ProductFrom(1)}, {space.ProductFrom(rank), 1, 1}};
  int64_t place_in_block = batch.num_elements();
  for (int axis = 1; axis < rank; ++axis) {
    const int64_t side = block[axis - 1];
    place_in_block /= side;
    axes.push_back({batch[axis], side * space.ProductFrom(axis + 1), batch.ProductFrom(axis + 1)});
    axes.push_back({side, space.ProductFrom(axis + 1), place_in_block});
  }
  return axes;
}

// Input 2 as paddings of all the axes.
Ints MarginsOf(const RunContext& run) {
  Ints margins(size_t{2} * run.Input(0).rank(), 0);
  std::ranges::copy(run.InputIndices(2), margins.begin() + 2);
  return margins;
}

void RunSpaceToBatch(RunContext& run) {
  Tensor& batch = run.Output(0);
  if (batch.size() == 0) return;
  const Tensor space = PadWithZeros(run.Input(0), MarginsOf(run));
  StridedCopy(SpaceToBatchAxes(space.shape(), batch.shape(), run.InputIndices(1)), batch.element_size())
      .Run(space.bytes(), batch.bytes());
}

void RunBatchToSpace(RunContext& run) {
  const Tensor& batch = run.Input(0);
  Tensor& output = run.Output(0);
  if (output.size() == 0) return;
  const Ints margins = MarginsOf(run);
  const Shape shape = PaddedShape(output.shape(), margins);
  const bool crops = shape != output.shape();
  Tensor space = crops ? Tensor(output.dtype(), shape) : output.View(shape);
  CopierOf(SpaceToBatchAxes(shape, batch.shape(), run.InputIndices(1)), Direction::kToSpace, batch.element_size())
      .Run(batch.bytes(), space.bytes());
  if (crops)
    BoxExtractor(output.shape(), shape, AmountsBefore(margins), output.element_size())
        .Run(space.bytes(), output.bytes());
}

void ImageShape(ShapeContext& c) { c.SetOutput(0, PartialShape::OfRank(c.InputOfRank(0, 4).rank())); }

void LowerSquareBlock(Rewriter& rw, const Node& node) {
  const int64_t side = node.attrs.Int("block_size");
  rw.Replace(StrCat(node.op->name, "ND"),
             {node.input(0), rw.Constant(Tensor::Vector<int64_t>(std::array{side, side})), node.input(1)});
}

template <int kRank>
void PatchesShape(ShapeContext& c) {
  const WindowSpec spec(c.attrs(), kRank);
  const PartialShape sizes = Shape(spec.Spatial(c.attrs().Ints("ksizes"), "ksizes"));
  const PartialShape shape = spec.OutputShape(c, c.InputOfRank(0, spec.tensor_rank()), sizes);
  c.SetOutput(0, shape.With(spec.channel_axis(), shape.back() * sizes.num_elements()));
}

// `windows` has an entry for each spatial axis.
void ExtractPatches(const Tensor& input, std::span<const simd::WindowAxis> windows, Tensor& output) {
  Ints paddings = {0, 0};
  for (const simd::WindowAxis& window : windows) {
    const int64_t last = window.Place(window.output - 1, window.size - 1);
    paddings.insert(paddings.end(), {window.before, std::max<int64_t>(0, last + 1 - window.input)});
  }
  paddings.insert(paddings.end(), {0, 0});
  const Tensor image = PadWithZeros(input, paddings);
  Axes axes = {{image.dim(0), image.shape().ProductFrom(1), output.shape().ProductFrom(1)},
               {image.shape().back(), 1, 1}};
  int64_t place_in_patch = output.shape().back();
  for (int axis = 1; axis <= std::ssize(windows); ++axis) {
    const simd::WindowAxis& window = windows[axis - 1];
    // A step that is never taken may be too long to multiply.
    const auto step = [&](int64_t pixels) {
      return std::min(pixels, image.dim(axis)) * image.shape().ProductFrom(axis + 1);
    };
    place_in_patch /= window.size;
    axes.push_back({window.output, step(window.stride), output.shape().ProductFrom(axis + 1)});
    axes.push_back({window.size, step(window.dilation), place_in_patch});
  }
  StridedCopy(axes, image.element_size()).Run(image.bytes(), output.bytes());
}

template <int kRank>
Kernel MakePatches(const KernelSetup& setup) {
  const WindowSpec spec(setup.attrs(), kRank);
  return [spec, sizes = spec.Spatial(setup.attrs().Ints("ksizes"), "ksizes")](RunContext& run) {
    if (run.Output(0).size() == 0) return;
    const simd::Window window = spec.Bind(run.Input(0).shape(), sizes);
    ExtractPatches(run.Input(0), std::span(window.axes).last(kRank), run.Output(0));
  };
}

constexpr Trait kRowWise = Trait::kPure | Trait::kRowWise;

template <Direction kDirection>
constexpr OpDef DepthOp(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .signature = "(input: T) -> (output: T)",
          .attrs = "T: type; block_size: int >= 2; data_format: {'NHWC', 'NCHW', 'NCHW_VECT_C'} = 'NHWC'",
          .traits = kRowWise,
          .shape = DepthShape<kDirection>,
          .kernel = MakeDepth<kDirection>};
}

constexpr std::array kOps = {
    DepthOp<Direction::kFromSpace>("SpaceToDepth", "Moves each square block of pixels into the channels of one."),
    DepthOp<Direction::kToSpace>("DepthToSpace", "Spreads the channels of each pixel over a square block."),
    OpDef{.name = "SpaceToBatchND",
          .summary = "Pads the spatial axes, and makes an image of each place in a block.",
          .signature = "(input: T, block_shape: Tblock_shape, paddings: Tpaddings) -> (output: T)",
          .attrs = "T: type; Tblock_shape: {int32, int64} = int32; Tpaddings: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = BatchShape<Direction::kFromSpace>,
          .kernel = Plain<RunSpaceToBatch>},
    OpDef{.name = "BatchToSpaceND",
          .summary = "Interleaves images into blocks, and crops the spatial axes.",
          .signature = "(input: T, block_shape: Tblock_shape, crops: Tcrops) -> (output: T)",
          .attrs = "T: type; Tblock_shape: {int32, int64} = int32; Tcrops: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = BatchShape<Direction::kToSpace>,
          .kernel = Plain<RunBatchToSpace>},
    OpDef{.name = "SpaceToBatch",
          .summary = "SpaceToBatchND of images, with a square block.",
          .signature = "(input: T, paddings: Tpaddings) -> (output: T)",
          .attrs = "T: type; Tpaddings: {int32, int64} = int32; block_size: int >= 2",
          .traits = Trait::kPure,
          .shape = ImageShape,
          .lower = LowerSquareBlock},
    OpDef{.name = "BatchToSpace",
          .summary = "BatchToSpaceND of images, with a square block.",
          .signature = "(input: T, crops: Tidx) -> (output: T)",
          .attrs = "T: type; block_size: int >= 2; Tidx: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = ImageShape,
          .lower = LowerSquareBlock},
    OpDef{.name = "ExtractImagePatches",
          .summary = "Puts the window at each place of an image into the channels.",
          .signature = "(images: T) -> (patches: T)",
          .attrs = "ksizes: list(int) >= 4; strides: list(int) >= 4; rates: list(int) >= 4; "
                   "T: {realnumbertype, complex64, complex128, bool}; padding: {'SAME', 'VALID'}",
          .traits = kRowWise,
          .shape = PatchesShape<2>,
          .kernel = MakePatches<2>},
    OpDef{.name = "ExtractVolumePatches",
          .summary = "ExtractImagePatches in three dimensions.",
          .signature = "(input: T) -> (patches: T)",
          .attrs = "ksizes: list(int) >= 5; strides: list(int) >= 5; T: {realnumbertype}; padding: {'SAME', 'VALID'}",
          .traits = kRowWise,
          .shape = PatchesShape<3>,
          .kernel = MakePatches<3>},
};

}  // namespace

OpTable BlockOps() { return kOps; }

}  // namespace headrace

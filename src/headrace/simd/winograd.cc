#include "headrace/simd/winograd.h"

#include <algorithm>
#include <atomic>

#include "headrace/base/parallel.h"
#include "headrace/base/parallel_shares.h"

namespace headrace::simd {
namespace {

// Tiles that are transformed and multiplied together. Fewer would wait for the weights, and more would leave L2.
constexpr int64_t kBlockTiles = 4 * int64_t{kGemmRows};
// Keeps the elements of a tile, and the tiles, from falling into the same sets of the cache.
constexpr int64_t kStagger = 16;

int64_t PointsOf(int tile) { return int64_t{tile + 2} * (tile + 2); }

// Along one axis. With a dilation, a tile's outputs lie that far apart, and that many tiles interleave.
int64_t CountTiles(const WindowAxis& axis, int tile) {
  const int64_t span = tile * axis.dilation;
  return axis.output / span * axis.dilation + std::min(axis.dilation, axis.output % span);
}

int64_t CountTiles(const Window& window, int tile) {
  return window.batch * CountTiles(window.height(), tile) * CountTiles(window.width(), tile);
}

// Where a tile's first output lies.
struct TilePlace {
  TilePlace(const Window& window, int tile, int64_t index) {
    for (const auto& [axis, at] : {std::pair(&window.width(), &x), std::pair(&window.height(), &y)}) {
      const int64_t count = CountTiles(*axis, tile);
      const int64_t i = index % count;
      *at = axis->dilation == 1 ? i * tile : i / axis->dilation * tile * axis->dilation + i % axis->dilation;
      index /= count;
    }
    image = index;
  }

  int64_t image;
  int64_t y = 0;
  int64_t x = 0;
};

}  // namespace

int ChooseWinogradTile(int64_t inputs, int64_t outputs, const Window& window) {
  // In multiplies: fetching a weight from memory, and transforming an element of a tile.
  constexpr double kFetch = 12;
  constexpr double kTransform = 24;
  if (std::min(inputs, outputs) < kFewestWinogradChannels) return 0;
  const auto pairs = static_cast<double>(inputs * outputs);
  int best = 0;
  double least = 9 * pairs * (static_cast<double>(window.output_pixels()) + kFetch);
  for (const int tile : {2, 4}) {
    const auto tiles = static_cast<double>(CountTiles(window, tile));
    const double cost = static_cast<double>(PointsOf(tile)) *
                        (pairs * (tiles + kFetch) + kTransform * tiles * static_cast<double>(inputs + outputs));
    // A larger tile has larger weights and rounds worse, so it must win clearly.
    if (cost > 0.9 * least) continue;
    best = tile;
    least = cost;
  }
  return best;
}

WinogradFilter::WinogradFilter(const Filter& filter, int tile) : code_(&FindWinogradCode(tile)) {
  constexpr int64_t kRowsAtOnce = 4;
  const int64_t points = PointsOf(tile);
  const int64_t outputs = filter.outputs;
  for (int64_t i = 0; i < points; ++i) points_.emplace_back(filter.inputs, outputs);
  ParallelFor(filter.inputs, static_cast<double>(points * outputs), [&](int64_t first, int64_t last) {
    const int64_t stride = kRowsAtOnce * outputs + kStagger;
    const Scratch<float> transformed(points * stride);
    for (; first < last; first += kRowsAtOnce) {
      const Range rows = {first, std::min(last, first + kRowsAtOnce)};
      for (int64_t row = rows.first; row < rows.last; ++row) {
        code_->from_filter(filter.weights + row * outputs, filter.inputs * outputs, filter.scale, outputs,
                           &transformed[(row - first) * outputs], stride);
      }
      for (int64_t i = 0; i < points; ++i) points_[i].PackRows(&transformed[i * stride], outputs, rows);
    }
  });
}

bool WinogradFilter::Apply(const Convolution& convolution) const {
  const int64_t tiles = CountTiles(convolution.window, code_->tile);
  // With too few tiles for a block on each thread, the threads share the steps of one block instead.
  const int64_t threads = CurrentThreads();
  if (tiles < threads * kBlockTiles * 3 / 4) return ApplyToTiles(convolution, {0, tiles});
  const int64_t blocks = std::max<int64_t>(1, tiles / (threads * kBlockTiles)) * threads;
  std::atomic<bool> all_finite = true;
  ParallelShares(blocks, kMinCyclesPerTask, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      if (!ApplyToTiles(convolution, {tiles * i / blocks, tiles * (i + 1) / blocks})) all_finite = false;
    }
  });
  return all_finite;
}

bool WinogradFilter::ApplyToTiles(const Convolution& convolution, Range tiles) const {
  const WindowAxis& y = convolution.window.height();
  const WindowAxis& x = convolution.window.width();
  const int tile = code_->tile;
  const int64_t points = PointsOf(tile);
  const int64_t inputs = points_[0].depth();
  const int64_t outputs = points_[0].columns();
  const int64_t in_stride = inputs + kStagger;
  const int64_t out_stride = outputs + kStagger;
  const Scratch<float> factors(tiles.size() * points * in_stride);
  const Scratch<float> products(tiles.size() * points * out_stride);
  const Scratch<float> zeros(inputs);
  std::ranges::fill(zeros, 0.0F);

  ParallelShares(tiles.size(), static_cast<double>(points * inputs), [&](int64_t i, int64_t end) {
    std::array<const float*, 36> pixels;
    for (; i < end; ++i) {
      const TilePlace place(convolution.window, tile, tiles.first + i);
      const float** next = pixels.data();
      for (int down = 0; down < tile + 2; ++down) {
        const int64_t row = y.Place(place.y, down);
        for (int across = 0; across < tile + 2; ++across) {
          const int64_t column = x.Place(place.x, across);
          const bool is_inside = Range{0, y.input}.Contains(row) && Range{0, x.input}.Contains(column);
          *next++ = is_inside ? convolution.input + ((place.image * y.input + row) * x.input + column) * inputs
                              : zeros.data();
        }
      }
      code_->from_input(pixels.data(), inputs, &factors[i * points * in_stride], in_stride);
    }
  });
  ParallelShares(points, static_cast<double>(tiles.size() * inputs * outputs) / 16, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      points_[i].Multiply(
          {&factors[i * in_stride], points * in_stride, tiles.size(), &products[i * out_stride], points * out_stride},
          0, outputs);
    }
  });
  std::atomic<bool> all_finite = true;
  ParallelShares(tiles.size(), static_cast<double>(points * outputs), [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      const TilePlace place(convolution.window, tile, tiles.first + i);
      if (!code_->to_output(&products[i * points * out_stride], out_stride, outputs, convolution,
                            (place.image * y.output + place.y) * x.output + place.x,
                            Inside(place.y, y.dilation, tile, y.output).last,
                            Inside(place.x, x.dilation, tile, x.output).last)) {
        all_finite = false;
      }
    }
  });
  return all_finite;
}

}  // namespace headrace::simd

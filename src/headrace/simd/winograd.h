#pragma once

#include <cstdint>
#include <vector>

#include "headrace/simd/convolution.h"

// Winograd's method for 3 x 3 filters with a stride of 1 (Lavin and Gray, 2016). A square tile of outputs takes
// (tile + 2)^2 multiplies per pair of channels instead of 9 tile^2: 2.25 times fewer for a tile of 2, and 4 for one
// of 4.
namespace headrace::simd {

// The transforms take whole vectors of channels, and with fewer than this they would cost more than they save.
inline constexpr int64_t kFewestWinogradChannels = 16;

// The fastest tile for a filter of one group: 2, 4, or 0 if the direct method wins.
int ChooseWinogradTile(int64_t inputs, int64_t outputs, const Window& window);

struct WinogradCode;

class WinogradFilter {
 public:
  WinogradFilter(const Filter& filter, int tile);

  // Returns false, with the output undefined, if it meets an infinity or a NaN: the transforms would spread that over
  // a whole tile, beyond the windows that hold it.
  [[nodiscard]] bool Apply(const Convolution& convolution) const;

 private:
  bool ApplyToTiles(const Convolution& convolution, Range tiles) const;

  const WinogradCode* code_;
  std::vector<PackedMatrix> points_;  // One for each element of a transformed tile.
};

// One tile size on one instruction set. A transformed tile has its elements `stride` floats apart.
struct WinogradCode {
  int tile;
  // `pixels` are the (tile + 2)^2 inputs, row-major.
  void (*from_input)(const float* const* pixels, int64_t channels, float* transformed, int64_t stride);
  // The 9 taps lie `tap_stride` floats apart. `scale` may be null.
  void (*from_filter)(const float* taps, int64_t tap_stride, const float* scale, int64_t channels, float* transformed,
                      int64_t stride);
  // Writes `rows` x `columns` outputs, the first at `pixel`, and returns whether the tile was finite.
  bool (*to_output)(const float* transformed, int64_t stride, int64_t channels, const Convolution& convolution,
                    int64_t pixel, int64_t rows, int64_t columns);
};

const WinogradCode& FindWinogradCode(int tile);

}  // namespace headrace::simd

#include "headrace/tensor/strided_copy.h"

#include <algorithm>
#include <bit>

#include "headrace/base/arithmetic.h"
#include "headrace/base/parallel.h"
#include "headrace/base/small_copy.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// A tile of this many rows and columns keeps the lines of both sides in L1 while a plane is transposed.
constexpr int64_t kTileSide = 32;

using Axis = StridedCopy::Axis;

template <class Move>
void CopyBand(const std::byte* from, std::byte* to, Axis inner, Axis outer, int64_t rows, const Move& move) {
  for (int64_t first = 0; first < inner.size; first += kTileSide) {
    const int64_t last = std::min(inner.size, first + kTileSide);
    for (int64_t row = 0; row < rows; ++row) {
      const std::byte* source = from + row * outer.from_stride;
      std::byte* target = to + row * outer.to_stride;
      for (int64_t i = first; i < last; ++i) move(source + i * inner.from_stride, target + i * inner.to_stride);
    }
  }
}

}  // namespace

StridedCopy::StridedCopy(std::span<const Axis> axes, int64_t element_size, int64_t from_offset, int64_t to_offset)
    : unit_(element_size), from_offset_(from_offset * element_size), to_offset_(to_offset * element_size) {
  HEADRACE_CHECK(axes.size() <= axes_.size());
  if (std::ranges::any_of(axes, [](const Axis& axis) { return axis.size == 0; })) return;
  for (auto given = axes.rbegin(); given != axes.rend(); ++given) {
    if (given->size == 1) continue;
    const Axis axis = {given->size, given->from_stride * element_size, given->to_stride * element_size};
    Axis* inner = rank_ > 0 ? &axes_[rank_ - 1] : nullptr;
    if (inner == nullptr && axis.from_stride == unit_ && axis.to_stride == unit_) {
      unit_ *= axis.size;
    } else if (inner != nullptr && axis.from_stride == inner->from_stride * inner->size &&
               axis.to_stride == inner->to_stride * inner->size) {
      inner->size *= axis.size;
    } else {
      axes_[rank_++] = axis;
    }
  }
  // The axis along which the source is densest joins the plane, so that a transposition reads whole lines.
  if (rank_ > 2) {
    const auto density = [](const Axis& axis) { return std::abs(axis.from_stride); };
    std::swap(axes_[1], *std::ranges::min_element(axes_.begin() + 1, axes_.begin() + rank_, {}, density));
  }
  // A single axis is the plane's outer one, which threads can share.
  if (rank_ == 1) axes_[rank_++] = std::exchange(axes_[0], {1, 0, 0});
  while (rank_ < 2) axes_[rank_++] = {1, 0, 0};
  band_ = axes_[0].size == 1 ? CeilDiv(kTileSide * kTileSide * 4, unit_) : kTileSide;
  pieces_ = bands_ = CeilDiv(axes_[1].size, band_);
  for (int axis = 2; axis < rank_; ++axis) pieces_ *= axes_[axis].size;
}

void StridedCopy::Run(const std::byte* from, std::byte* to) const {
  const double units = static_cast<double>(std::min(band_, axes_[1].size)) * static_cast<double>(axes_[0].size);
  ParallelFor(pieces_, units * (1 + static_cast<double>(unit_) / 8),
              [&](int64_t begin, int64_t end) { CopyPlanes(from + from_offset_, to + to_offset_, begin, end); });
}

void StridedCopy::CopyPlanes(const std::byte* from, std::byte* to, int64_t begin, int64_t end) const {
  for (int64_t piece = begin; piece < end; ++piece) {
    int64_t rest = piece < bands_ ? 0 : piece / bands_;
    const int64_t first_row = (piece - rest * bands_) * band_;
    const std::byte* source = from + first_row * axes_[1].from_stride;
    std::byte* target = to + first_row * axes_[1].to_stride;
    for (int axis = 2; rest > 0; rest /= axes_[axis++].size) {
      source += rest % axes_[axis].size * axes_[axis].from_stride;
      target += rest % axes_[axis].size * axes_[axis].to_stride;
    }
    Axis inner = axes_[0];
    int64_t rows = std::min(band_, axes_[1].size - first_row);
    if (inner.size == 1) inner = {std::exchange(rows, 1), axes_[1].from_stride, axes_[1].to_stride};
    if (unit_ <= 16 && std::has_single_bit(static_cast<uint64_t>(unit_))) {
      DispatchSize(unit_, [&]<class T>() {
        CopyBand(source, target, inner, axes_[1], rows,
                 [](const std::byte* a, std::byte* b) { std::memcpy(b, a, sizeof(T)); });
      });
    } else {
      CopyBand(source, target, inner, axes_[1], rows,
               [unit = unit_](const std::byte* a, std::byte* b) { CopyBytes(a, b, unit); });
    }
  }
}

std::array<int64_t, kMaxRank> StridesOf(const Shape& shape) {
  std::array<int64_t, kMaxRank> strides{};
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = shape.ProductFrom(axis + 1);
  return strides;
}

}  // namespace headrace

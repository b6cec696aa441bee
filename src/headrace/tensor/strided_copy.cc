#include "headrace/tensor/strided_copy.h"

#include <algorithm>
#include <bit>

#include "absl/container/inlined_vector.h"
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

// Calls `visit(move)` with a function that copies `width` bytes, which is one instruction for an element's widths.
template <class Visit>
void WithMove(int64_t width, const Visit& visit) {
  if (width <= 16 && std::has_single_bit(static_cast<uint64_t>(width))) {
    DispatchSize(width,
                 [&]<class T>() { visit([](const std::byte* a, std::byte* b) { std::memcpy(b, a, sizeof(T)); }); });
  } else {
    visit([width](const std::byte* a, std::byte* b) { CopyBytes(a, b, width); });
  }
}

StridedCopy BoxCopier(const Shape& box, const Shape& whole, std::span<const int64_t> corner, int64_t element_size,
                      bool inserts) {
  if (box.num_elements() == 0) return {std::array{Axis{0, 0, 0}}, element_size};
  std::array<Axis, kMaxRank> axes{};
  int64_t offset = 0;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const int64_t stride = whole.ProductFrom(axis + 1);
    axes[axis] = {box[axis], stride, box.ProductFrom(axis + 1)};
    if (inserts) std::swap(axes[axis].from_stride, axes[axis].to_stride);
    offset += corner[axis] * stride;
  }
  return {std::span(axes).first(box.rank()), element_size, inserts ? 0 : offset, inserts ? offset : 0};
}

}  // namespace

StridedCopy::StridedCopy(std::span<const Axis> axes, int64_t element_size, int64_t from_offset, int64_t to_offset)
    : unit_(element_size), from_offset_(from_offset * element_size), to_offset_(to_offset * element_size) {
  HEADRACE_CHECK(axes.size() <= axes_.size());
  if (std::ranges::any_of(axes, [](const Axis& axis) { return axis.size == 0; })) return;
  // The target is written in order.
  absl::InlinedVector<Axis, size_t{2} * kMaxRank> sorted(axes.rbegin(), axes.rend());
  std::ranges::sort(sorted, {}, [](const Axis& axis) { return std::abs(axis.to_stride); });
  for (const Axis& given : sorted) {
    if (given.size == 1) continue;
    const Axis axis = {given.size, given.from_stride * element_size, given.to_stride * element_size};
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
    WithMove(unit_, [&](const auto& move) { CopyBand(source, target, inner, axes_[1], rows, move); });
  }
}

StridedCopy BoxExtractor(const Shape& box, const Shape& whole, std::span<const int64_t> corner, int64_t element_size) {
  return BoxCopier(box, whole, corner, element_size, /*inserts=*/false);
}

StridedCopy BoxInserter(const Shape& box, const Shape& whole, std::span<const int64_t> corner, int64_t element_size) {
  return BoxCopier(box, whole, corner, element_size, /*inserts=*/true);
}

void CopyRows(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t rows,
              int64_t width) {
  WithMove(width, [=](const auto& move) {
    for (int64_t row = 0; row < rows; ++row) move(from + row * from_stride, to + row * to_stride);
  });
}

void GatherRows(const std::byte* from, std::span<const int64_t> rows, int64_t width, std::byte* to) {
  ParallelFor(std::ssize(rows), 3 + static_cast<double>(width) / 8, [&](int64_t begin, int64_t end) {
    WithMove(width, [=](const auto& move) {
      for (int64_t i = begin; i < end; ++i) {
        if (rows[i] >= 0) move(from + rows[i] * width, to + i * width);
      }
    });
  });
}

std::array<int64_t, kMaxRank> StridesOf(const Shape& shape) {
  std::array<int64_t, kMaxRank> strides{};
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = shape.ProductFrom(axis + 1);
  return strides;
}

}  // namespace headrace

#include "headrace/tensor/strided_copy.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "headrace/base/arithmetic.h"
#include "headrace/base/parallel.h"
#include "headrace/tensor/fixed_move.h"

namespace headrace {
namespace {

// A tile of this many rows and columns keeps the lines of both sides in L1 while a plane is transposed.
constexpr int64_t kTileSide = 32;
// A piece of work is at least this large where the plane allows, so that finding its place costs little.
constexpr int64_t kPieceBytes = 4096;
constexpr int64_t kCacheLine = 64;
// A loop shorter than this costs more than its moves.
constexpr int64_t kShortLoop = 8;
// The width of the vectors that every target has. Transposing is bound by memory before wider ones would help.
constexpr int64_t kVectorBytes = 16;

using Axis = StridedCopy::Axis;

// Moves the units of a plane one by one.
void CopyUnits(const std::byte* from, std::byte* to, Axis inner, Axis outer, int64_t unit) {
  if (inner.size == 0 || outer.size == 0) return;
  if (inner.size < kShortLoop && inner.size < outer.size && unit < kCacheLine) std::swap(inner, outer);
  const int64_t tile = std::abs(outer.from_stride) < std::abs(inner.from_stride) ? kTileSide : inner.size;
  WithFixedMove(unit, [=](const auto move) {
    for (int64_t first = 0; first < inner.size; first += tile) {
      const int64_t last = std::min(inner.size, first + tile);
      for (int64_t row = 0; row < outer.size; ++row) {
        const std::byte* source = from + row * outer.from_stride;
        std::byte* target = to + row * outer.to_stride;
#pragma GCC unroll 4
        for (int64_t i = first; i < last; ++i) move(source + i * inner.from_stride, target + i * inner.to_stride);
      }
    }
  });
}

// Fills each row of a plane with one unit.
void RepeatUnits(const std::byte* from, std::byte* to, Axis inner, Axis outer, int64_t unit) {
  DispatchSize(unit, [=]<class T>() {
    for (int64_t row = 0; row < outer.size; ++row) {
      Repeat(*reinterpret_cast<const T*>(from + row * outer.from_stride), inner.size,
             reinterpret_cast<T*>(to + row * outer.to_stride));
    }
  });
}

// Transposes a square with one vector in each row. Each round interleaves row i with the one half a square further.
template <class T, size_t... kLane>
inline void TransposeSquare(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                            std::index_sequence<kLane...> /*lanes*/) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  constexpr size_t kSide = sizeof...(kLane);
  Vector rows[kSide];  // NOLINT(modernize-avoid-c-arrays): a template argument would lose the attribute.
  (std::memcpy(&rows[kLane], from + int64_t{kLane} * from_stride, kVectorBytes), ...);
#pragma GCC unroll 4
  for (size_t round = 1; round < kSide; round *= 2) {
    const Vector before[kSide] = {rows[kLane]...};  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 8
    for (size_t i = 0; i < kSide / 2; ++i) {
      const Vector a = before[i];
      const Vector b = before[i + kSide / 2];
      rows[2 * i] = __builtin_shufflevector(a, b, (kLane / 2 + kLane % 2 * kSide)...);
      rows[2 * i + 1] = __builtin_shufflevector(a, b, (kSide / 2 + kLane / 2 + kLane % 2 * kSide)...);
    }
  }
  (std::memcpy(to + int64_t{kLane} * to_stride, &rows[kLane], kVectorBytes), ...);
}

// For a plane whose source is dense along the outer axis and whose target is dense along the inner one.
template <class T>
void TransposeUnits(const std::byte* from, std::byte* to, Axis inner, Axis outer) {
  constexpr int64_t kUnit = sizeof(T);
  constexpr int64_t kSide = kVectorBytes / kUnit;
  const int64_t columns = inner.size / kSide * kSide;
  const int64_t rows = outer.size / kSide * kSide;
  // Each line of the target is finished before the next is begun.
  for (int64_t first = 0; first < columns; first += kCacheLine / kUnit) {
    const int64_t last = std::min(columns, first + kCacheLine / kUnit);
    for (int64_t row = 0; row < rows; row += kSide) {
      for (int64_t i = first; i < last; i += kSide) {
        TransposeSquare<T>(from + i * inner.from_stride + row * kUnit, inner.from_stride,
                           to + row * outer.to_stride + i * kUnit, outer.to_stride, std::make_index_sequence<kSide>());
      }
    }
  }
  CopyUnits(from + columns * inner.from_stride, to + columns * kUnit, {inner.size - columns, inner.from_stride, kUnit},
            outer, kUnit);
  CopyUnits(from + rows * kUnit, to + rows * outer.to_stride, {columns, inner.from_stride, kUnit},
            {outer.size - rows, kUnit, outer.to_stride}, kUnit);
}

void CopyPlane(const std::byte* from, std::byte* to, Axis inner, Axis outer, int64_t unit) {
  const bool dense_target = inner.to_stride == unit && IsElementSize(unit);
  if (dense_target && inner.from_stride == 0 && inner.size >= kShortLoop) {
    RepeatUnits(from, to, inner, outer, unit);
  } else if (dense_target && outer.from_stride == unit && unit < kVectorBytes) {
    constexpr std::array kBySize = {TransposeUnits<uint8_t>, TransposeUnits<uint16_t>, TransposeUnits<uint32_t>,
                                    TransposeUnits<uint64_t>};
    kBySize[std::countr_zero(static_cast<uint64_t>(unit))](from, to, inner, outer);
  } else {
    CopyUnits(from, to, inner, outer, unit);
  }
}

void CopyInParallel(const std::byte* from, std::byte* to, int64_t size) {
  ParallelFor(size, 1.0 / 32, [&](int64_t begin, int64_t end) { CopyBytes(from + begin, to + begin, end - begin); });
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
  const auto sparsity = [](const Axis& axis) { return axis.from_stride == 0 ? INT64_MAX : std::abs(axis.from_stride); };
  auto* densest = std::ranges::min_element(axes_.begin(), axes_.begin() + rank_, {}, sparsity);
  const bool transposes = densest != axes_.begin() && axes_[0].from_stride != 0 && unit_ < kCacheLine;
  if (transposes) std::rotate(axes_.begin() + 1, densest, densest + 1);
  // A single axis is the plane's outer one, which threads can share.
  if (rank_ == 1) axes_[rank_++] = std::exchange(axes_[0], {1, 0, 0});
  while (rank_ < 2) axes_[rank_++] = {1, 0, 0};
  band_ = CeilDiv(kPieceBytes, axes_[0].size * unit_);
  if (transposes) band_ = RoundUp(band_, std::max(kTileSide, kCacheLine / unit_));
  pieces_ = bands_ = CeilDiv(axes_[1].size, band_);
  for (int axis = 2; axis < rank_; ++axis) pieces_ *= axes_[axis].size;
}

void StridedCopy::Run(const std::byte* from, std::byte* to) const {
  if (pieces_ == 1 && axes_[0].size == 1 && axes_[1].size == 1) {
    CopyInParallel(from + from_offset_, to + to_offset_, unit_);
    return;
  }
  const double units = static_cast<double>(std::min(band_, axes_[1].size)) * static_cast<double>(axes_[0].size);
  ParallelFor(pieces_, units * (0.5 + static_cast<double>(unit_) / 16),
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
    const Axis band = {std::min(band_, axes_[1].size - first_row), axes_[1].from_stride, axes_[1].to_stride};
    if (axes_[0].size == 1) {
      CopyPlane(source, target, band, axes_[0], unit_);
    } else {
      CopyPlane(source, target, axes_[0], band, unit_);
    }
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
  if (rows == 1) {
    CopyInParallel(from, to, width);
    return;
  }
  WithFixedMove(width, [=](const auto move) {
    for (int64_t row = 0; row < rows; ++row) move(from + row * from_stride, to + row * to_stride);
  });
}

void GatherRows(const std::byte* from, std::span<const int64_t> rows, int64_t width, std::byte* to) {
  ParallelFor(std::ssize(rows), 3 + static_cast<double>(width) / 8, [&](int64_t begin, int64_t end) {
    WithFixedMove(width, [=](const auto move) {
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

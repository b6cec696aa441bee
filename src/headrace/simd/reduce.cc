#include "headrace/simd/reduce.h"

#include <limits>

#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/simd/targets.h"
#include "headrace/tensor/type_dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/reduce.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

template <Arithmetic kOp, class T>
HWY_INLINE T Combine(T a, T b) {
  if constexpr (kOp == Arithmetic::kAdd) return scalar::Add(a, b);
  if constexpr (kOp == Arithmetic::kMultiply) return scalar::Multiply(a, b);
  return kOp == Arithmetic::kMaximum ? scalar::Maximum(a, b) : scalar::Minimum(a, b);
}

template <Arithmetic kOp, class V>
HWY_INLINE V CombineLanes(V a, V b) {
  if constexpr (kOp == Arithmetic::kAdd) return hn::Add(a, b);
  if constexpr (kOp == Arithmetic::kMultiply) return hn::Mul(a, b);
  return hn::IfThenElse(hn::Or(kOp == Arithmetic::kMaximum ? hn::Gt(a, b) : hn::Lt(a, b), hn::IsNaN(a)), a, b);
}

// Combines a vector's lanes by halving it.
template <Arithmetic kOp, class Tag>
HWY_INLINE hn::TFromD<Tag> CombineAcross(Tag tag, hn::Vec<Tag> lanes) {
  if constexpr (hn::MaxLanes(Tag()) <= 4) {
    HWY_ALIGN std::array<hn::TFromD<Tag>, hn::MaxLanes(Tag())> few;
    hn::Store(lanes, tag, few.data());
    for (size_t i = 1; i < few.size(); ++i) few[0] = Combine<kOp>(few[0], few[i]);
    return few[0];
  } else {
    const hn::Half<Tag> half;
    return CombineAcross<kOp>(half, CombineLanes<kOp>(LowerHalf(half, lanes), UpperHalf(half, lanes)));
  }
}

template <Arithmetic kOp, class T>
void PlainRows(const void* in, void* out, int64_t rows, int64_t length) {
  const T* x = static_cast<const T*>(in);
  for (int64_t row = 0; row < rows; ++row, x += length) {
    T result = x[0];
    for (int64_t i = 1; i < length; ++i) result = Combine<kOp>(result, x[i]);
    static_cast<T*>(out)[row] = result;
  }
}

template <Arithmetic kOp, class T>
void FloatRows(const void* in, void* out, int64_t rows, int64_t length) {
  constexpr hn::ScalableTag<T> kTag;
  constexpr int kStep = hn::MaxLanes(kTag);
  using Vector = hn::Vec<decltype(kTag)>;
  if (length < kStep) {
    PlainRows<kOp, T>(in, out, rows, length);
    return;
  }
  const auto* x = static_cast<const T*>(in);
  for (int64_t row = 0; row < rows; ++row, x += length) {
    Vector a = hn::LoadU(kTag, x);
    int64_t i = kStep;
    if (length >= 4 * kStep) {
      // Four chains hide the latency of one.
      Vector b = hn::LoadU(kTag, x + kStep);
      Vector c = hn::LoadU(kTag, x + 2 * kStep);
      Vector d = hn::LoadU(kTag, x + 3 * kStep);
      for (i = 4 * kStep; i + 4 * kStep <= length; i += 4 * kStep) {
        a = CombineLanes<kOp>(a, hn::LoadU(kTag, x + i));
        b = CombineLanes<kOp>(b, hn::LoadU(kTag, x + i + kStep));
        c = CombineLanes<kOp>(c, hn::LoadU(kTag, x + i + 2 * kStep));
        d = CombineLanes<kOp>(d, hn::LoadU(kTag, x + i + 3 * kStep));
      }
      a = CombineLanes<kOp>(CombineLanes<kOp>(a, b), CombineLanes<kOp>(c, d));
    }
    for (; i + kStep <= length; i += kStep) a = CombineLanes<kOp>(a, hn::LoadU(kTag, x + i));
    if (i < length) {
      // The last vector overlaps the one before, and only its new lanes count.
      const Vector with_end = CombineLanes<kOp>(a, hn::LoadU(kTag, x + length - kStep));
      a = hn::IfThenElse(hn::FirstN(kTag, kStep - (length - i)), a, with_end);
    }
    static_cast<T*>(out)[row] = CombineAcross<kOp>(kTag, a);
  }
}

// `start(i)` is where row i begins.
template <Arithmetic kOp, int kVectors, class Tag, class Start>
HWY_INLINE void Strip(Tag tag, const float* x, float* y, int64_t length, Start start) {
  constexpr int kStep = hn::MaxLanes(Tag());
  std::array<hn::Vec<Tag>, kVectors> sums;
  for (int k = 0; k < kVectors; ++k) sums[k] = hn::LoadU(tag, x + start(0) + k * kStep);
  for (int64_t i = 1; i < length; ++i) {
    for (int k = 0; k < kVectors; ++k) sums[k] = CombineLanes<kOp>(sums[k], hn::LoadU(tag, x + start(i) + k * kStep));
  }
  for (int k = 0; k < kVectors; ++k) hn::StoreU(sums[k], tag, y + k * kStep);
}

template <Arithmetic kOp, class Start>
HWY_INLINE void Strips(const void* in, void* out, int64_t length, int64_t width, Start start) {
  const auto* x = static_cast<const float*>(in);
  auto* y = static_cast<float*>(out);
  if (width < kLanes) {
    for (int64_t c = 0; c < width; ++c) Strip<kOp, 1>(hn::CappedTag<float, 1>(), x + c, y + c, length, start);
    return;
  }
  int64_t c = 0;
  for (; c + 8 * kLanes <= width; c += 8 * kLanes) Strip<kOp, 8>(kF, x + c, y + c, length, start);
  for (; c + 2 * kLanes <= width; c += 2 * kLanes) Strip<kOp, 2>(kF, x + c, y + c, length, start);
  for (; c < width; c += kLanes) {
    const int64_t first = std::min(c, width - kLanes);
    Strip<kOp, 1>(kF, x + first, y + first, length, start);
  }
}

template <Arithmetic kOp>
void FloatColumns(const void* in, void* out, int64_t length, int64_t width, int64_t stride) {
  Strips<kOp>(in, out, length, width, [=](int64_t i) { return i * stride; });
}

void SumOfPickedRows(const void* in, void* out, const int64_t* rows, int64_t length, int64_t width) {
  Strips<Arithmetic::kAdd>(in, out, length, width, [=](int64_t i) { return rows[i] * width; });
}

template <Arithmetic kOp, class T>
void Scatter(const void* in, void* out, const int64_t* places, int64_t count) {
  T* y = static_cast<T*>(out);
  for (int64_t i = 0; i < count; ++i) {
    if (places[i] >= 0) y[places[i]] = Combine<kOp>(y[places[i]], static_cast<const T*>(in)[i]);
  }
}

template <Arithmetic kOp>
ReduceLoops LoopsOf(DataType type) {
  if (type == DataType::kFloat) {
    return {FloatRows<kOp, float>, FloatColumns<kOp>, kOp == Arithmetic::kAdd ? SumOfPickedRows : nullptr,
            Scatter<kOp, float>};
  }
  if (type == DataType::kDouble) return {.rows = FloatRows<kOp, double>, .scatter = Scatter<kOp, double>};
  if (type == DataType::kBool) type = DataType::kUInt8;
  constexpr Types<int32_t, int64_t, uint8_t> kCommon;
  if (!kCommon.Contains(type)) return {};
  return Dispatch(kCommon, type,
                  []<class T>() { return ReduceLoops{.rows = PlainRows<kOp, T>, .scatter = Scatter<kOp, T>}; });
}

// One pass finds the value and a second its place, both a vector at a time.
template <bool kLargest>
int64_t PlaceOfExtreme(const float* values, int64_t length) {
  constexpr float kWorst = kLargest ? std::numeric_limits<float>::lowest() : std::numeric_limits<float>::max();
  if (length < kLanes) {
    int64_t place = 0;
    float best = kWorst;
    for (int64_t i = 0; i < length; ++i) {
      const bool better = kLargest ? values[i] > best : values[i] < best;
      place = better ? i : place;
      best = better ? values[i] : best;
    }
    return place;
  }
  Floats best = Splat(kWorst);
  for (int64_t i = 0; i < length; i += kLanes) {
    const Floats next = hn::LoadU(kF, values + std::min(i, length - kLanes));
    best = hn::IfThenElse(kLargest ? hn::Gt(next, best) : hn::Lt(next, best), next, best);
  }
  best = kLargest ? hn::MaxOfLanes(kF, best) : hn::MinOfLanes(kF, best);
  for (int64_t i = 0; i < length; i += kLanes) {
    const int64_t first = std::min(i, length - kLanes);
    const intptr_t lane = hn::FindFirstTrue(kF, hn::Eq(hn::LoadU(kF, values + first), best));
    if (lane >= 0) return first + lane;
  }
  return 0;
}

}  // namespace

ReduceLoops FindLoops(Arithmetic op, DataType type) {
  if (op == Arithmetic::kAdd) return LoopsOf<Arithmetic::kAdd>(type);
  if (op == Arithmetic::kMultiply) return LoopsOf<Arithmetic::kMultiply>(type);
  return op == Arithmetic::kMaximum ? LoopsOf<Arithmetic::kMaximum>(type) : LoopsOf<Arithmetic::kMinimum>(type);
}

FindExtreme FindFinder(bool largest) { return largest ? PlaceOfExtreme<true> : PlaceOfExtreme<false>; }

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

ReduceLoops FindReduceLoops(Arithmetic op, DataType type) { return HEADRACE_FOR_CURRENT_ISA(FindLoops)(op, type); }
FindExtreme FindExtremeFinder(bool largest) { return HEADRACE_FOR_CURRENT_ISA(FindFinder)(largest); }

}  // namespace headrace::simd
#endif

#include "headrace/ops/reduction/reducer.h"

#include <limits>

#include "absl/container/inlined_vector.h"
#include "headrace/base/arithmetic.h"
#include "headrace/base/parallel.h"
#include "headrace/base/small_copy.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

using simd::Arithmetic;

// Longer axes are cut into pieces, whose results are reduced in turn. That bounds the rounding error of a sum, and
// gives threads something to share. A row is spread over some 32 partial sums, so it may be longer than a column.
constexpr int64_t kLongestRow = 8192;
constexpr int64_t kLongestColumn = 128;
// So many columns of such a piece stay in L2 while strips of them are read.
constexpr int64_t kWidestBand = 512;

template <class T>
T IdentityOf(Arithmetic op, bool finite) {
  if constexpr (!kIsComplex<T>) {
    using Limits = std::numeric_limits<T>;
    const bool infinite = Limits::has_infinity && !finite;
    if (op == Arithmetic::kMaximum) return infinite ? -Limits::infinity() : Limits::lowest();
    if (op == Arithmetic::kMinimum) return infinite ? Limits::infinity() : Limits::max();
  }
  return op == Arithmetic::kMultiply ? T(1) : T(0);
}

}  // namespace

Reducer::Reducer(Arithmetic op, DataType type)
    : op_(op),
      type_(StorageType(type)),
      tile_(simd::ArithmeticTile(op, type)),
      loops_(simd::FindReduceLoops(op, type_)) {
  if (!tile_) throw InvalidArgument("there is no kernel for ", type);
}

void Reducer::FillIdentity(std::byte* out, int64_t count, bool finite) const {
  Dispatch(kNumbers + kBools, type_, [&]<class T>() {
    const T identity = IdentityOf<T>(op_, finite);
    Repeat(std::bit_cast<Bytes<sizeof(T)>>(identity), count, reinterpret_cast<Bytes<sizeof(T)>*>(out));
  });
}

void Reducer::Rows(const std::byte* in, std::byte* out, int64_t rows, int64_t length) const {
  if (loops_.rows != nullptr) {
    loops_.rows(in, out, rows, length);
    return;
  }
  // Each step folds the back half of a row onto the front half.
  const int64_t size = element_size();
  const Scratch<std::byte> row(length * size);
  for (int64_t r = 0; r < rows; ++r) {
    CopyBytes(in + r * length * size, row.data(), length * size);
    for (int64_t left = length; left > 1; left -= left / 2) {
      Combine(row.data(), row.data() + (left - left / 2) * size, row.data(), left / 2);
    }
    CopyBytes(row.data(), out + r * size, size);
  }
}

void Reducer::Columns(const std::byte* in, std::byte* out, int64_t length, int64_t width, int64_t stride) const {
  if (stride == 1) {
    Rows(in, out, 1, length);
  } else if (loops_.columns != nullptr) {
    loops_.columns(in, out, length, width, stride);
  } else {
    CopyBytes(in, out, width * element_size());
    for (int64_t i = 1; i < length; ++i) Combine(out, in + i * stride * element_size(), out, width);
  }
}

void Reducer::PickedRows(const std::byte* in, std::byte* out, std::span<const int64_t> rows, int64_t width) const {
  if (loops_.picked_rows != nullptr) {
    loops_.picked_rows(in, out, rows.data(), std::ssize(rows), width);
    return;
  }
  const int64_t row_bytes = width * element_size();
  CopyBytes(in + rows.front() * row_bytes, out, row_bytes);
  for (const int64_t row : rows.subspan(1)) Combine(out, in + row * row_bytes, out, width);
}

void Reducer::Scatter(const Tensor& in, std::span<const int64_t> places, Tensor& out) const {
  const int64_t width = out.shape().ProductFrom(1);
  if (width == 1 && loops_.scatter != nullptr) {
    loops_.scatter(in.bytes(), out.bytes(), places.data(), std::ssize(places));
    return;
  }
  // Each task reads all places and takes those in its own rows. Narrow rows are not worth the branch it then misses.
  const int64_t row_bytes = width * element_size();
  const int64_t tasks = row_bytes < 128 ? 1 : std::min<int64_t>(CurrentThreads(), TaskCount(in.size(), tile_.cycles));
  ParallelTasks(tasks, [&](int64_t task) {
    const int64_t begin = out.dim(0) * task / tasks;
    const int64_t end = out.dim(0) * (task + 1) / tasks;
    for (int64_t i = 0; i < std::ssize(places); ++i) {
      if (places[i] < begin || places[i] >= end) continue;
      std::byte* into = out.bytes() + places[i] * row_bytes;
      Combine(into, in.bytes() + i * row_bytes, into, width);
    }
  });
}

void Reducer::Pass(const std::byte* in, std::byte* out, AxisSplit split) const {
  const int64_t size = element_size();
  const int64_t pieces = CeilDiv(split.length, split.inner == 1 ? kLongestRow : kLongestColumn);
  if (pieces == 1 && split.inner == 1) {
    ParallelFor(split.outer, 5 + tile_.cycles * static_cast<double>(split.length), [&](int64_t begin, int64_t end) {
      Rows(in + begin * split.length * size, out + begin * size, end - begin, split.length);
    });
    return;
  }
  const Buffer partial = pieces > 1 ? Buffer(split.outer * pieces * split.inner * size) : Buffer();
  std::byte* into = pieces > 1 ? partial.data() : out;
  const int64_t longest = CeilDiv(split.length, pieces);
  const int64_t bands = CeilDiv(split.inner, kWidestBand);
  const double cycles = 20 + tile_.cycles * static_cast<double>(longest * split.inner) / static_cast<double>(bands);
  ParallelFor(split.outer * pieces * bands, cycles, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t piece = task / bands;
      const int64_t column = task % bands * kWidestBand;
      const int64_t first = piece % pieces * longest;
      Columns(in + ((piece / pieces * split.length + first) * split.inner + column) * size,
              into + (piece * split.inner + column) * size, std::min(longest, split.length - first),
              std::min(kWidestBand, split.inner - column), split.inner);
    }
  });
  if (pieces > 1) Pass(into, out, {split.outer, pieces, split.inner});
}

void Reducer::Reduce(const Tensor& in, AxisSet axes, Tensor& out) const {
  if (in.size() == 0) {
    FillIdentity(out.bytes(), out.size());
    return;
  }
  if (in.size() == out.size()) {
    out.CopyFrom(in);
    return;
  }
  // Each run of reduced axes takes a pass. Going from the outermost gives the largest pass the widest columns.
  Buffer earlier;
  int64_t outer = 1;
  int64_t length = 1;
  for (int axis = 0; axis <= in.rank(); ++axis) {
    if (axis < in.rank() && (axes[axis] || in.dim(axis) == 1)) {
      length *= in.dim(axis);
      continue;
    }
    if (length > 1) {
      const int64_t inner = in.shape().ProductFrom(axis);
      Buffer next = outer * inner == out.size() ? Buffer() : Buffer(outer * inner * element_size());
      Pass(earlier ? earlier.data() : in.bytes(), next ? next.data() : out.bytes(), {outer, length, inner});
      earlier = std::move(next);
    }
    if (axis < in.rank()) outer *= in.dim(axis);
    length = 1;
  }
}

void DivideElements(DataType type, std::byte* elements, int64_t count, double divisor) {
  if (IsComplex(type)) {
    DivideElements(type == DataType::kComplex64 ? DataType::kFloat : DataType::kDouble, elements, 2 * count, divisor);
    return;
  }
  Dispatch(kReals, StorageType(type), [&]<class T>() {
    if (std::is_integral_v<T> && divisor == 0) return;
    using Divisor = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
    const auto by = static_cast<Divisor>(divisor);
    T* values = reinterpret_cast<T*>(elements);
    // Blocks of a fixed length become vector code.
    constexpr int kBlock = std::is_integral_v<T> ? 1 : 8;
    int64_t i = 0;
    for (; i + kBlock <= count; i += kBlock) {
      for (int k = 0; k < kBlock; ++k) values[i + k] = static_cast<T>(values[i + k] / by);
    }
    for (; i < count; ++i) values[i] = static_cast<T>(values[i] / by);
  });
}

}  // namespace headrace

#include "headrace/ops/array/scatter.h"

#include <algorithm>
#include <vector>

#include "headrace/base/parallel.h"
#include "headrace/base/small_copy.h"
#include "headrace/simd/arithmetic.h"
#include "headrace/tensor/string_writer.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// From this many elements on, a row is worth a call to vector code, and worth a thread's looking for its own rows.
constexpr int64_t kWideRow = 16;

// One thread's share: some columns of the updates that land on some rows of the target.
struct Share {
  template <class Visit>
  void ForEachRow(const Visit& visit) const {
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      if (rows[i] >= first_row && rows[i] < end_row) visit(updates + i * row_bytes, target + rows[i] * row_bytes);
    }
  }

  std::span<const int64_t> rows;
  int64_t first_row;
  int64_t end_row;
  int64_t row_bytes;
  int64_t columns;
  const std::byte* updates;  // Both are at the first column.
  std::byte* target;
};

// Integers wrap around, and a NaN gives a NaN.
template <Combine kCombine, class T>
T Combined(T a, T b) {
  using Ring = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if constexpr (kCombine == Combine::kAdd) {
    return static_cast<T>(static_cast<Ring>(a) + static_cast<Ring>(b));
  } else if constexpr (kCombine == Combine::kSubtract) {
    return static_cast<T>(static_cast<Ring>(a) - static_cast<Ring>(b));
  } else if constexpr (kCombine == Combine::kMultiply) {
    return static_cast<T>(static_cast<Ring>(a) * static_cast<Ring>(b));
  } else if constexpr (kCombine == Combine::kDivide) {
    if constexpr (std::is_integral_v<T>) {
      if (b == 0) throw InvalidArgument("an integer is divided by zero");
      if (std::is_signed_v<T> && b == static_cast<T>(-1)) return Combined<Combine::kSubtract>(T{0}, a);
    }
    return static_cast<T>(a / b);
  } else if constexpr (kIsComplex<T>) {
    throw InvalidArgument("complex numbers have no minimum or maximum");
  } else {
    return (kCombine == Combine::kMinimum ? b < a : b > a) || std::isnan(b) ? b : a;
  }
}

template <Combine kCombine>
void CombineNumbers(const Share share, DataType dtype) {
  Dispatch(kNumbers + kNarrowFloats + kBools, StorageType(dtype), [&]<class T>() {
    share.ForEachRow([columns = share.columns](const std::byte* from, std::byte* to) {
      const auto* update = reinterpret_cast<const T*>(from);
      auto* element = reinterpret_cast<T*>(to);
      for (int64_t i = 0; i < columns; ++i) element[i] = T(Combined<kCombine, Wide<T>>(element[i], update[i]));
    });
  });
}

// The two forms of a Combine other than kAssign.
struct Arithmetic {
  simd::Arithmetic vector;
  void (*scalar)(Share, DataType);
};

constexpr std::array kArithmetic = {
    Arithmetic{simd::Arithmetic::kAdd, CombineNumbers<Combine::kAdd>},
    Arithmetic{simd::Arithmetic::kSubtract, CombineNumbers<Combine::kSubtract>},
    Arithmetic{simd::Arithmetic::kMultiply, CombineNumbers<Combine::kMultiply>},
    Arithmetic{simd::Arithmetic::kDivide, CombineNumbers<Combine::kDivide>},
    Arithmetic{simd::Arithmetic::kMinimum, CombineNumbers<Combine::kMinimum>},
    Arithmetic{simd::Arithmetic::kMaximum, CombineNumbers<Combine::kMaximum>},
};

void RunShare(Combine combine, const Share& share, DataType dtype) {
  if (combine == Combine::kAssign) {
    share.ForEachRow(
        [size = share.columns * SizeOf(dtype)](const std::byte* from, std::byte* to) { CopyBytes(from, to, size); });
    return;
  }
  const Arithmetic& arithmetic = kArithmetic[static_cast<size_t>(combine) - 1];
  const simd::Tile tile = share.columns >= kWideRow ? simd::ArithmeticTile(arithmetic.vector, dtype) : simd::Tile();
  if (!tile) {
    arithmetic.scalar(share, dtype);
    return;
  }
  share.ForEachRow([&](const std::byte* from, std::byte* to) {
    const std::array<const void*, 2> operands = {to, from};
    tile.run(operands.data(), to, share.columns, tile.parameter);
  });
}

void AppendStrings(std::span<const int64_t> rows, int64_t width, const Tensor& updates, Tensor& target) {
  const std::span<const std::string_view> old = target.values<std::string_view>();
  const std::span<const std::string_view> added = updates.values<std::string_view>();
  std::vector<std::string> joined(old.begin(), old.end());
  for (int64_t i = 0; i < updates.size(); ++i) {
    if (rows[i / width] >= 0) joined[rows[i / width] * width + i % width] += added[i];
  }
  target = Tensor(DataType::kString, target.shape());
  StringWriter writer(target);
  for (int64_t i = 0; i < target.size(); ++i) writer.Set(i, joined[i]);
}

// The indices' axes that count tuples, and the number of coordinates in each.
std::pair<int, Dim> TupleLayout(const PartialShape& indices) {
  return indices.rank() == 1 ? std::pair(1, Dim(1)) : std::pair(indices.rank() - 1, indices.back());
}

}  // namespace

void ScatterRows(Combine combine, std::span<const int64_t> rows, int64_t width, const Tensor& updates, Tensor& target) {
  HEADRACE_CHECK(updates.dtype() == target.dtype() && updates.size() == std::ssize(rows) * width);
  if (updates.size() == 0) return;
  if (combine == Combine::kAdd && target.dtype() == DataType::kString) {
    AppendStrings(rows, width, updates, target);
    return;
  }
  const int64_t size = target.element_size();
  const int64_t target_rows = target.size() / width;
  const auto run = [&](int64_t first_row, int64_t end_row, int64_t first_column, int64_t end_column) {
    RunShare(combine,
             {rows, first_row, end_row, width * size, end_column - first_column, updates.bytes() + first_column * size,
              target.bytes() + first_column * size},
             target.dtype());
  };
  const double cycles = static_cast<double>(updates.byte_size()) / 8;
  if (width < kWideRow || target_rows == 0) {
    run(0, target_rows, 0, width);
  } else if (width > std::ssize(rows)) {
    ParallelFor(width, cycles / static_cast<double>(width),
                [&](int64_t begin, int64_t end) { run(0, target_rows, begin, end); });
  } else {
    ParallelFor(target_rows, cycles / static_cast<double>(target_rows),
                [&](int64_t begin, int64_t end) { run(begin, end, 0, width); });
  }
  target.Keep(updates);
}

void CheckScatterTuples(const PartialShape& indices, const PartialShape& updates, const PartialShape& target) {
  const auto reject = [&](std::string_view why) {
    throw InvalidArgument("the indices have the shape ", indices, ", the updates ", updates, " and the target ", target,
                          ", but ", why);
  };
  if (indices.rank() == 0 || updates.rank() == 0 || target.rank() == 0) reject("none may be a scalar");
  if (!indices.known() || !updates.known() || !target.known()) return;
  const auto [batch_rank, depth] = TupleLayout(indices);
  if (depth.value() > target.rank()) reject("an index cannot have more coordinates than the target has axes");
  const PartialShape wanted = indices.Sub(0, batch_rank) + target.From(static_cast<int>(depth.value()));
  if (updates != wanted) reject(StrCat("the updates must be ", wanted));
  const bool no_indices = indices.num_elements().Is(0);
  if (no_indices != updates.num_elements().Is(0) || (!no_indices && target.num_elements().Is(0))) {
    reject("if any is empty, both the indices and the updates must be");
  }
}

void ScatterTuples(Combine combine, const Tensor& indices, BadIndices bad, const Tensor& updates, Tensor& target) {
  if (updates.size() == 0) return;
  const auto depth = static_cast<int>(TupleLayout(indices.shape()).second.value());
  ScatterRows(combine, SliceNumbers(indices, indices.size() / depth, target.shape(), depth, bad),
              target.shape().ProductFrom(depth), updates, target);
}

Tensor TakeAsTarget(RunContext& run, int i) {
  Tensor tensor = run.TakeInput(i);
  return tensor.unique() ? std::move(tensor) : tensor.Clone();
}

}  // namespace headrace

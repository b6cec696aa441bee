#include "headrace/ops/matmul/contraction.h"

#include <algorithm>

#include "headrace/base/parallel.h"
#include "headrace/graph/retype.h"
#include "headrace/simd/gemm.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

using Index = Contraction::Index;
using enum Contraction::Operand;

// Up to this many multiplies, a plain loop has finished before a packed product has started.
constexpr int64_t kTinyProduct = 48;

bool Continues(const Index& outer, const Index& inner, int operand) {
  return outer.strides[operand] == inner.size * inner.strides[operand];
}

// Whether the indices walk through the operand as a single one would.
bool IsOneRun(const std::vector<Index>& group, int operand) {
  for (size_t i = 1; i < group.size(); ++i) {
    if (!Continues(group[i - 1], group[i], operand)) return false;
  }
  return true;
}

bool EndsDense(const std::vector<Index>& group, int operand) {
  return group.empty() || group.back().strides[operand] == 1;
}

template <class T>
void MultiplyPlainly(const linear::ProductLayout& layout, bool b_is_transposed, const T* a, const T* b, T* c) {
  const int64_t depth_step = b_is_transposed ? 1 : layout.b_stride;
  const int64_t column_step = b_is_transposed ? layout.b_stride : 1;
  for (int64_t row = 0; row < layout.rows; ++row, a += layout.a_stride, c += layout.c_stride) {
    std::fill_n(c, layout.columns, T());
    for (int64_t k = 0; k < layout.depth; ++k) {
      const T factor = a[k];
      for (int64_t n = 0; n < layout.columns; ++n) c[n] += factor * b[k * depth_step + n * column_step];
    }
  }
}

}  // namespace

Contraction::Contraction(DataType dtype, std::vector<Index> indices) : dtype_(dtype) {
  std::erase_if(indices, [](const Index& index) { return index.size == 1; });
  const auto is_only_in = [](int operand) {
    return [=](const Index& index) { return index.strides[kResult] != 0 && index.strides[1 - operand] == 0; };
  };
  // Columns must lie side by side in the result, so the operand that has its last index goes on the right.
  const auto last = std::ranges::find(indices, 1, [](const Index& index) { return index.strides[kResult]; });
  swapped_ = last != indices.end() && is_only_in(kLeft)(*last) && std::ranges::any_of(indices, is_only_in(kRight));
  for (Index& index : indices) {
    if (swapped_) std::swap(index.strides[kLeft], index.strides[kRight]);
  }
  std::ranges::sort(indices, std::greater(),
                    [](const Index& index) { return std::pair(index.strides[kResult], index.strides[kLeft]); });

  std::vector<Index> rows;
  std::vector<Index> depth;
  std::vector<Index> columns;
  for (const Index& index : indices) {
    std::vector<Index>& kept = is_only_in(kLeft)(index) ? rows : is_only_in(kRight)(index) ? columns : batch_;
    (index.strides[kResult] == 0 ? depth : kept).push_back(index);
  }

  if (!IsOneRun(depth, kLeft) || !EndsDense(depth, kLeft)) MakeDense(kLeft, {&batch_, &rows, &depth});
  const bool can_be_transposed = dtype == DataType::kFloat && EndsDense(depth, kRight);
  if (!IsOneRun(depth, kRight) || !(EndsDense(columns, kRight) || can_be_transposed)) {
    MakeDense(kRight, {&batch_, &depth, &columns});
  }
  if (!EndsDense(columns, kResult)) MakeDense(kResult, {&batch_, &rows, &columns});
  right_is_transposed_ = !EndsDense(columns, kRight);

  // Spare rows go last in the batch, where one product after another finds its right-hand side packed already.
  const Index column = TakeInnermostRun(columns);
  const Index row = TakeInnermostRun(rows);
  const Index sum = TakeInnermostRun(depth);
  layout_ = {.rows = row.size,
             .depth = sum.size,
             .columns = column.size,
             .a_stride = row.size > 1 ? row.strides[kLeft] : sum.size,
             .b_stride = (right_is_transposed_ ? column : sum).strides[kRight],
             .c_stride = row.size > 1 ? row.strides[kResult] : column.size};
  if (sum.size == 1 && !right_is_transposed_) layout_.b_stride = column.size;
}

// Has the products use a copy of the operand, whose axes are these indices in this order.
void Contraction::MakeDense(Operand operand, std::initializer_list<std::vector<Index>*> groups) {
  std::vector<StridedCopy::Axis> axes;
  int64_t size = 1;
  for (auto group = std::rbegin(groups); group != std::rend(groups); ++group) {
    for (auto index = (*group)->rbegin(); index != (*group)->rend(); ++index) {
      const int64_t given = std::exchange(index->strides[operand], size);
      axes.push_back({index->size, operand == kResult ? size : given, operand == kResult ? given : size});
      size *= index->size;
    }
  }
  std::ranges::sort(axes, std::greater(), &StridedCopy::Axis::to_stride);
  detours_[operand] = Detour{StridedCopy(axes, SizeOf(dtype_)), size};
}

// The last indices of a group, as far as they act as one. The others join the batch.
Index Contraction::TakeInnermostRun(std::vector<Index>& group) {
  Index run;
  for (; !group.empty(); group.pop_back()) {
    const Index& next = group.back();
    if (run.size == 1) {
      run = next;
    } else if (Continues(next, run, kLeft) && Continues(next, run, kRight) && Continues(next, run, kResult)) {
      run.size *= next.size;
    } else {
      break;
    }
  }
  batch_.insert(batch_.end(), group.begin(), group.end());
  return run;
}

std::array<int64_t, 3> Contraction::OffsetsOf(int64_t product) const {
  std::array<int64_t, 3> offsets{};
  for (auto index = batch_.rbegin(); index != batch_.rend(); ++index) {
    for (int operand = 0; operand < 3; ++operand) offsets[operand] += product % index->size * index->strides[operand];
    product /= index->size;
  }
  return offsets;
}

template <class T>
void Contraction::MultiplyRange(const T* a, const T* b, T* c, int64_t begin, int64_t end) const {
  const int64_t row_work = layout_.depth * layout_.columns;
  std::optional<simd::PackedMatrix> packed;
  const T* packed_from = nullptr;
  for (int64_t i = begin; i < end; ++i) {
    const std::array<int64_t, 3> offsets = OffsetsOf(i);
    const T* left = a + offsets[kLeft];
    const T* right = b + offsets[kRight];
    T* result = c + offsets[kResult];
    if (row_work <= kTinyProduct && layout_.rows * row_work <= kTinyProduct) {
      MultiplyPlainly(layout_, right_is_transposed_, left, right, result);
    } else if constexpr (std::is_same_v<T, float>) {
      if (!packed) packed.emplace(layout_.depth, layout_.columns);
      if (std::exchange(packed_from, right) != right) packed->Pack(right, layout_.b_stride, right_is_transposed_);
      packed->Multiply(
          {.a = left, .a_stride = layout_.a_stride, .rows = layout_.rows, .c = result, .c_stride = layout_.c_stride});
    } else {
      ParallelFor(layout_.rows, static_cast<double>(row_work) / 2, [&](int64_t first, int64_t last) {
        linear::ProductLayout band = layout_;
        band.rows = last - first;
        if constexpr (std::is_integral_v<T>) {
          MultiplyPlainly(band, false, left + first * band.a_stride, right, result + first * band.c_stride);
        } else {
          linear::Multiply(band, left + first * band.a_stride, right, result + first * band.c_stride);
        }
      });
    }
  }
}

void Contraction::Multiply(const std::byte* a, const std::byte* b, std::byte* c) const {
  const auto multiply = [&](int64_t begin, int64_t end) {
    // Unsigned integers wrap.
    const DataType type = dtype_ == DataType::kInt64 ? DataType::kUInt64 : dtype_;
    Dispatch(kFloats + Types<uint64_t, Complex128>(), type, [&]<class T>() {
      MultiplyRange(reinterpret_cast<const T*>(a), reinterpret_cast<const T*>(b), reinterpret_cast<T*>(c), begin, end);
    });
  };
  int64_t count = 1;
  for (const Index& index : batch_) count *= index.size;
  const double per_cycle = dtype_ == DataType::kFloat ? 16 : 2;
  const double cycles =
      30 + static_cast<double>(layout_.depth * layout_.columns) * (1 + static_cast<double>(layout_.rows) / per_cycle);
  // A few large products share out their own rows or columns better.
  if (count < 4 * int64_t{CurrentThreads()} && count % CurrentThreads() != 0) {
    multiply(0, count);
  } else {
    ParallelFor(count, cycles, multiply);
  }
}

void Contraction::Run(const Tensor& left, const Tensor& right, Tensor& result) const {
  std::array<const std::byte*, 2> inputs = {left.bytes(), right.bytes()};
  if (swapped_) std::swap(inputs[kLeft], inputs[kRight]);
  std::array<Buffer, 3> copies;
  for (const Operand operand : {kLeft, kRight, kResult}) {
    if (!detours_[operand]) continue;
    copies[operand] = Buffer(detours_[operand]->size * SizeOf(dtype_));
    if (operand == kResult) continue;
    detours_[operand]->copy.Run(inputs[operand], copies[operand].data());
    inputs[operand] = copies[operand].data();
  }
  Multiply(inputs[kLeft], inputs[kRight], copies[kResult] ? copies[kResult].data() : result.bytes());
  if (copies[kResult]) detours_[kResult]->copy.Run(copies[kResult].data(), result.bytes());
}

void LowerToContractedTypes(Rewriter& rw, const Node& node) {
  ComputeInTypes(rw, node, [](DataType type) {
    if (IsInteger(type)) return DataType::kInt64;
    if (IsComplex(type)) return DataType::kComplex128;
    return IsNarrowFloat(type) ? DataType::kFloat : type;
  });
}

bool SettleEmptyProduct(const Tensor& left, const Tensor& right, Tensor& result) {
  if (left.size() > 0 && right.size() > 0) return false;
  std::fill_n(result.bytes(), result.byte_size(), std::byte{0});
  return true;
}

}  // namespace headrace

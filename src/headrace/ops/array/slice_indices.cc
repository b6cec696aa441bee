#include "headrace/ops/array/slice_indices.h"

#include "headrace/base/parallel.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {

BadIndices BadIndicesOf(const Attrs& attrs) {
  if (!attrs.Has("bad_indices_policy")) return BadIndices::kReject;
  const std::string& policy = attrs.String("bad_indices_policy");
  if (policy == "IGNORE") return BadIndices::kIgnore;
  if (policy.empty() || policy == "DEFAULT" || policy == "ERROR") return BadIndices::kReject;
  throw InvalidArgument("bad_indices_policy is ", Quote(policy), ", but must be DEFAULT, ERROR or IGNORE");
}

Scratch<int64_t> SliceNumbers(const Tensor& indices, int64_t count, const Shape& shape, int depth, BadIndices bad) {
  Scratch<int64_t> numbers(count);
  Dispatch(kIndexTypes + Types<int16_t, uint16_t>(), indices.dtype(), [&]<class Index>() {
    const std::span<const Index> all = indices.values<Index>();
    ParallelFor(count, 2 + depth, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const std::span<const Index> tuple = all.subspan(i * depth, depth);
        uint64_t number = 0;
        bool inside = true;
        for (int axis = 0; axis < depth; ++axis) {
          const auto index = static_cast<uint64_t>(tuple[axis]);
          inside &= index < static_cast<uint64_t>(shape[axis]);
          number = number * shape[axis] + index;
        }
        if (!inside && bad == BadIndices::kReject) {
          throw InvalidArgument("indices[", i, "] is [", StrJoin(tuple), "], which is outside the shape ", shape);
        }
        numbers[i] = inside ? static_cast<int64_t>(number) : -1;
      }
    });
  });
  return numbers;
}

}  // namespace headrace

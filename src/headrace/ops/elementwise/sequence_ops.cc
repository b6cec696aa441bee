#include <cmath>

#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"
#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

template <class T>
int64_t RangeLength(T start, T limit, T delta) {
  if (delta == 0) throw InvalidArgument("delta must not be 0");
  if (!(delta > 0 ? start <= limit : start >= limit)) {
    throw InvalidArgument("steps of ", delta, " do not lead from ", start, " to ", limit);
  }
  if constexpr (std::is_integral_v<T>) {
    const uint64_t distance =
        static_cast<uint64_t>(std::max(start, limit)) - static_cast<uint64_t>(std::min(start, limit));
    const uint64_t step = delta > 0 ? delta : -static_cast<uint64_t>(delta);
    const uint64_t length = distance / step + (distance % step != 0 ? 1 : 0);
    if (length <= INT64_MAX) return static_cast<int64_t>(length);
  } else {
    const T length = std::ceil(std::abs((limit - start) / delta));
    if (length < 0x1p63) return static_cast<int64_t>(length);
  }
  throw InvalidArgument("there are too many steps of ", delta, " from ", start, " to ", limit);
}

void RangeShape(ShapeContext& c) {
  for (int i = 0; i < 3; ++i) {
    if (c.Input(i).rank() > 1 || c.Input(i).num_elements().Differs(1)) c.InputOfRank(i, 0);
  }
  const std::array values = {c.InputValue(0), c.InputValue(1), c.InputValue(2)};
  Dim length;
  if (values[0] != nullptr && values[1] != nullptr && values[2] != nullptr) {
    length = Dispatch(kReals + kNarrowFloats, c.input_type(0), [&]<class T>() {
      return RangeLength<Wide<T>>(values[0]->scalar<T>(), values[1]->scalar<T>(), values[2]->scalar<T>());
    });
  } else if (c.TracksDims(1) && c.InputScalar(0).Is(0) && c.InputScalar(1).is_batch() && c.InputScalar(2).Is(1)) {
    length = Dim::Batch();
  }
  c.SetOutput(0, {length});
}

void RunRange(RunContext& run) {
  Dispatch(kReals, run.output_type(0), [&]<class T>() {
    const T start = run.Input(0).scalar<T>();
    const T delta = run.Input(2).scalar<T>();
    const std::span<T> out = run.Output<T>(0);
    for (int64_t i = 0; i < std::ssize(out); ++i)
      out[i] = scalar::Add(start, scalar::Multiply(static_cast<T>(i), delta));
  });
}

void LinSpaceShape(ShapeContext& c) {
  for (int i = 0; i < 3; ++i) c.InputOfRank(i, 0);
  const Dim count = c.InputScalar(2);
  if (count.known() && count.value() <= 0) throw InvalidArgument("num is ", count, ", but must be positive");
  c.SetOutput(0, {count});
}

void RunLinSpace(RunContext& run) {
  Dispatch(kFloats, run.output_type(0), [&]<class T>() {
    const T start = run.Input(0).scalar<T>();
    const T stop = run.Input(1).scalar<T>();
    const std::span<T> out = run.Output<T>(0);
    const int64_t steps = std::ssize(out) - 1;
    const T step = (stop - start) / static_cast<T>(steps);
    for (int64_t i = 1; i < steps; ++i) out[i] = start + step * static_cast<T>(i);
    out.back() = stop;
    out.front() = start;
  });
}

constexpr std::array kOps = {
    OpDef{.name = "Range",
          .summary = "The numbers from start up to but not including limit, in steps of delta.",
          .signature = "(start: Tidx, limit: Tidx, delta: Tidx) -> (output: Tidx)",
          .attrs = "Tidx: {bfloat16, half, float, double, int8, int16, int32, int64, uint16, uint32, uint64} = int32",
          .traits = Trait::kPure,
          .shape = RangeShape,
          .kernel = Plain<RunRange>,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "LinSpace",
          .summary = "Evenly spaced numbers from start to stop.",
          .signature = "(start: T, stop: T, num: Tidx) -> (output: T)",
          .attrs = "T: {bfloat16, half, float, double}; Tidx: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = LinSpaceShape,
          .kernel = Plain<RunLinSpace>,
          .lower = ComputeNarrowFloatsAsFloat},
};

}  // namespace

OpTable SequenceOps() { return kOps; }

}  // namespace headrace

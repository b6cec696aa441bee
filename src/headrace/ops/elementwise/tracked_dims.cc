#include "headrace/ops/elementwise/tracked_dims.h"

#include "headrace/simd/scalar_arithmetic.h"

namespace headrace {

void BroadcastShapeAndDims(ShapeContext& c, Dim (*combine)(Dim, Dim)) {
  BroadcastShape(c);
  if (!c.TracksDims(0) || !c.TracksDims(1)) return;
  const Dims x = c.InputDims(0).value();
  const Dims y = c.InputDims(1).value();
  Dims z(x.size() == 1 ? y.size() : x.size());
  for (size_t i = 0; i < z.size(); ++i) z[i] = combine(x[i % x.size()], y[i % y.size()]);
  SetWrappedDims(c, std::move(z));
}

Dim WrappingProduct(Dim a, Dim b) { return a.known() && b.known() ? scalar::Multiply(a.value(), b.value()) : a * b; }

void SetWrappedDims(ShapeContext& c, Dims dims) {
  for (Dim& dim : dims) {
    if (dim.known() && c.input_type(0) == DataType::kInt32) dim = static_cast<int32_t>(dim.value());
    // Dim holds the lowest three numbers as one.
    if (dim.Is(std::numeric_limits<int64_t>::min())) dim = Dim();
  }
  c.SetOutputDims(std::move(dims));
}

}  // namespace headrace

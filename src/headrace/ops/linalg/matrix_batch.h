#pragma once

#include "headrace/graph/rewriter.h"
#include "headrace/linear/decompositions.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

// What the ops on batches of matrices share. They compute in double or complex128, whatever their type.
namespace headrace {

using linear::Matrix;

// An input's shape in a rule. It notes that the last two axes are mixed.
struct MatricesShape {
  MatricesShape(ShapeContext& c, int input);
  // The size of a side. Throws unless the matrices are square.
  Dim Side() const;

  PartialShape batch;
  Dim rows;
  Dim columns;
};

// One place in the batch during a run. Inputs whose batch is smaller are broadcast.
class BatchItem {
 public:
  BatchItem(RunContext& run, const Shape& batch, int64_t index) : run_(run), batch_(batch), index_(index) {}

  const RunContext& run() const { return run_; }
  // The distance from 1 to the next number of the op's type.
  double epsilon() const;

  // T is double or Complex128.
  template <class T>
  Matrix<T> Read(int input) const;
  // The output's share has as many elements as the matrix. If it is real, it takes their real parts.
  template <class T>
  void Write(int output, const Matrix<T>& matrix) const;

 private:
  RunContext& run_;
  const Shape& batch_;
  int64_t index_;
};

// Calls `work` for each place in the batch, on as many threads as pay, unless there is no result to give. Only the
// first `results` outputs have the batch. The others are scalars that stand in for what was not asked for, and become
// zero.
void ForEachInBatch(RunContext& run, int results, FunctionRef<void(const BatchItem&)> work);

// A kernel that calls `work.operator()<T>(item)` so, with the T that the op's type is computed in.
template <class Work>
Kernel BatchKernel(const KernelSetup& setup, int results, Work work) {
  return [=, is_complex = IsComplex(setup.input_type(0))](RunContext& run) {
    ForEachInBatch(run, results, [&](const BatchItem& item) {
      is_complex ? work.template operator()<Complex128>(item) : work.template operator()<double>(item);
    });
  };
}

// Throws unless the matrix has no zero, or NaN, among these pivots.
template <class T>
void CheckPivots(const T* pivots, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; ++i) {
    if (!(std::abs(pivots[i * stride]) > 0)) throw InvalidArgument("the matrix is not invertible");
  }
}

constexpr OpDef MatrixOp(std::string_view name, std::string_view summary, std::string_view signature,
                         std::string_view attrs, void (*shape)(ShapeContext&), Kernel (*kernel)(const KernelSetup&)) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = shape,
          .kernel = kernel,
          .lower = ComputeNarrowFloatsAsFloat};
}

// The same op under the name that it had for batches, when it took fewer types.
constexpr OpDef OldName(OpDef op, std::string_view name, std::string_view attrs) {
  op.name = name;
  op.summary = "The old name of the op without 'Batch'.";
  op.attrs = attrs;
  return op;
}

}  // namespace headrace

#pragma once

#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "headrace/graph/op_def.h"
#include "headrace/simd/tile.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// Elementwise operations that run one after another on a tile, so that only the last result goes to memory.
// One op is a short chain, and fusion joins chains.
struct Chain {
  // Inputs and links together. Past this the tiles would be too short to be worth a call each.
  static constexpr size_t kMostValues = 40;

  struct Link {
    simd::Tile tile;
    // Values are numbered with the inputs first, and then the links' results.
    absl::InlinedVector<int, 3> operands;
    DataType type;
  };

  // One tile. 16-bit floats are widened for it, and its result is narrowed.
  static Chain Of(simd::Tile tile, std::span<const DataType> inputs, DataType output);

  // This chain with `producer` computing input `input`. That input is dropped, and the producer's inputs follow the
  // rest.
  Chain Absorb(int input, const Chain& producer) const;
  // This chain with input `duplicate` dropped, and `kept`, an earlier one, used in its place.
  Chain Merge(int kept, int duplicate) const;

  // This chain with one input moved in front of the others.
  Chain WithInputFirst(int input) const;

  size_t num_values() const { return inputs.size() + links.size(); }
  double cycles() const;

  std::vector<DataType> inputs;
  std::vector<Link> links;  // The last one gives the result.
};

// A chain bound to the shapes of its inputs, which broadcast to the output's.
class BoundChain {
 public:
  // The chain must outlive this.
  BoundChain(const Chain& chain, std::span<const Shape> inputs, const Shape& output);
  BoundChain(const Chain& chain, std::span<const Tensor* const> inputs, const Shape& output);

  // Computes the output's elements [begin, end). The output may be an input of its size.
  void Run(std::span<const Tensor* const> inputs, Tensor& output, int64_t begin, int64_t end) const;
  // Computes all of them, on as many threads as pay.
  void Run(std::span<const Tensor* const> inputs, Tensor& output) const;

 private:
  using Strides = std::array<int64_t, kMaxRank>;
  struct Operand {
    Strides strides{};  // In elements, by collapsed axis, the innermost first.
    bool is_dense = false;
    bool repeats_by_row = false;  // Every row of the output sees the same elements.
  };

  void CollapseAxes(std::span<const Shape> inputs, const Shape& output);
  int64_t RowOffset(const Operand& operand, int64_t row) const;
  void Expand(const Operand& operand, const Tensor& input, int64_t row, int64_t column, int64_t count,
              std::byte* into) const;

  const Chain* chain_;
  std::vector<Operand> operands_;
  std::vector<int64_t> scratch_offsets_;  // By value.
  Strides sizes_{};
  int rank_ = 0;
  int64_t tile_ = 0;
  double cycles_;
};

Kernel MakeChainKernel(Chain chain);

}  // namespace headrace

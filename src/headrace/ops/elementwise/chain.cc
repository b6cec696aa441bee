#include "headrace/ops/elementwise/chain.h"

#include <algorithm>

#include "headrace/base/small_copy.h"
#include "headrace/ops/op.h"
#include "headrace/simd/convert.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// Half of L1, which leaves room for the inputs and the output that stream through.
constexpr int64_t kScratchBytes = 16384;
constexpr int64_t kLongestTile = 1024;
// Rows this long are tiled one by one, so that a broadcast row is read in place. Shorter ones are laid end to end.
constexpr int64_t kLongRow = 128;

template <class Map>
void AppendLinks(const Chain& from, const Map& renumber, Chain& to) {
  for (Chain::Link link : from.links) {
    for (int& operand : link.operands) operand = renumber(operand);
    to.links.push_back(std::move(link));
  }
}

std::vector<Shape> ShapesOf(std::span<const Tensor* const> tensors) {
  std::vector<Shape> shapes;
  for (const Tensor* tensor : tensors) shapes.push_back(tensor->shape());
  return shapes;
}

}  // namespace

Chain Chain::Of(simd::Tile tile, std::span<const DataType> inputs, DataType output) {
  HEADRACE_CHECK(tile);
  Chain chain{.inputs = {inputs.begin(), inputs.end()}, .links = {}};
  const auto add = [&](Link link) {
    chain.links.push_back(std::move(link));
    return static_cast<int>(chain.num_values()) - 1;
  };
  Link main{tile, {}, IsNarrowFloat(output) ? DataType::kFloat : output};
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const bool widen = IsNarrowFloat(inputs[i]);
    main.operands.push_back(widen ? add({simd::ConvertTile(inputs[i], DataType::kFloat), {i}, DataType::kFloat}) : i);
  }
  const int result = add(std::move(main));
  if (IsNarrowFloat(output)) add({simd::ConvertTile(DataType::kFloat, output), {result}, output});
  return chain;
}

Chain Chain::Absorb(int input, const Chain& producer) const {
  Chain joined{.inputs = inputs, .links = {}};
  joined.inputs.erase(joined.inputs.begin() + input);
  const auto kept = static_cast<int>(joined.inputs.size());
  joined.inputs.insert(joined.inputs.end(), producer.inputs.begin(), producer.inputs.end());
  AppendLinks(producer, [&](int value) { return kept + value; }, joined);
  const int produced = static_cast<int>(joined.num_values()) - 1;
  const auto renumber = [&](int value) {
    if (value > kept) return produced + value - kept;
    if (value == input) return produced;
    return value > input ? value - 1 : value;
  };
  AppendLinks(*this, renumber, joined);
  return joined;
}

Chain Chain::Merge(int kept, int duplicate) const {
  Chain merged{.inputs = inputs, .links = {}};
  merged.inputs.erase(merged.inputs.begin() + duplicate);
  const auto renumber = [&](int value) {
    if (value == duplicate) return kept;
    return value > duplicate ? value - 1 : value;
  };
  AppendLinks(*this, renumber, merged);
  return merged;
}

Chain Chain::WithInputFirst(int input) const {
  Chain moved{.inputs = inputs, .links = {}};
  std::rotate(moved.inputs.begin(), moved.inputs.begin() + input, moved.inputs.begin() + input + 1);
  const auto renumber = [&](int value) {
    if (value == input) return 0;
    return value < input ? value + 1 : value;
  };
  AppendLinks(*this, renumber, moved);
  return moved;
}

double Chain::cycles() const {
  double total = 0;
  for (const Link& link : links) total += link.tile.cycles;
  return total;
}

BoundChain::BoundChain(const Chain& chain, std::span<const Tensor* const> inputs, const Shape& output)
    : BoundChain(chain, ShapesOf(inputs), output) {}

BoundChain::BoundChain(const Chain& chain, std::span<const Shape> inputs, const Shape& output)
    : chain_(&chain), operands_(inputs.size()), cycles_(chain.cycles()) {
  HEADRACE_CHECK(chain.num_values() <= Chain::kMostValues && inputs.size() == chain.inputs.size());
  CollapseAxes(inputs, output);
  int64_t bytes_per_element = 0;
  for (size_t value = 0; value < chain.num_values(); ++value) {
    scratch_offsets_.push_back(bytes_per_element);
    if (value >= inputs.size()) {
      bytes_per_element += SizeOf(chain.links[value - inputs.size()].type);
    } else if (!operands_[value].is_dense) {
      bytes_per_element += SizeOf(chain.inputs[value]);
    }
  }
  // A multiple of 16 elements keeps every value's scratch aligned.
  tile_ = std::min(kLongestTile, kScratchBytes / bytes_per_element / 16 * 16);
  for (int64_t& offset : scratch_offsets_) offset *= tile_;
  if (rank_ > 1 && sizes_[0] < kLongRow && sizes_[0] > 0 && sizes_[0] < tile_) tile_ -= tile_ % sizes_[0];
}

void BoundChain::CollapseAxes(std::span<const Shape> inputs, const Shape& output) {
  std::vector<int64_t> next_strides(inputs.size(), 1);
  uint64_t previous = 0;
  for (int back = 1; back <= output.rank(); ++back) {
    const int64_t size = output[output.rank() - back];
    if (size == 1) continue;
    // Which inputs move along this axis. Neighbouring axes on which they agree are one.
    uint64_t moving = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (back <= inputs[i].rank() && inputs[i][inputs[i].rank() - back] != 1) moving |= uint64_t{1} << i;
    }
    const bool continues = rank_ > 0 && moving == previous;
    if (!continues) sizes_[rank_++] = 1;
    sizes_[rank_ - 1] *= size;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if ((moving >> i & 1) == 0) continue;
      if (!continues) operands_[i].strides[rank_ - 1] = next_strides[i];
      next_strides[i] *= size;
    }
    previous = moving;
  }
  if (rank_ == 0) sizes_[rank_++] = 1;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Operand& operand = operands_[i];
    operand.is_dense = inputs[i].num_elements() == output.num_elements();
    operand.repeats_by_row =
        std::all_of(operand.strides.begin() + 1, operand.strides.end(), [](int64_t s) { return s == 0; });
  }
}

int64_t BoundChain::RowOffset(const Operand& operand, int64_t row) const {
  int64_t offset = 0;
  int axis = 1;
  for (; axis + 1 < rank_; ++axis) {
    offset += row % sizes_[axis] * operand.strides[axis];
    row /= sizes_[axis];
  }
  return offset + row * operand.strides[axis];
}

void BoundChain::Expand(const Operand& operand, const Tensor& input, int64_t row, int64_t column, int64_t count,
                        std::byte* into) const {
  DispatchSize(input.element_size(), [&]<class T>() {
    T* to = reinterpret_cast<T*>(into);
    if (input.size() == 1) to = Repeat(*reinterpret_cast<const T*>(input.bytes()), std::exchange(count, 0), to);
    for (; count > 0; ++row, column = 0) {
      const T* from = reinterpret_cast<const T*>(input.bytes()) + RowOffset(operand, row);
      const int64_t length = std::min(count, sizes_[0] - column);
      to = operand.strides[0] == 0 ? Repeat(*from, length, to) : std::copy_n(from + column, length, to);
      count -= length;
    }
  });
}

void BoundChain::Run(std::span<const Tensor* const> inputs, Tensor& output, int64_t begin, int64_t end) const {
  alignas(64) std::array<std::byte, kScratchBytes> scratch;
  std::array<const void*, Chain::kMostValues> values;
  // What an input's scratch holds: the expansion that starts at this place in a row, of this many elements.
  int64_t expanded_column = -1;
  int64_t expanded_count = 0;
  const int64_t width = sizes_[0];
  const size_t num_inputs = inputs.size();
  for (int64_t at = begin; at < end;) {
    const int64_t row = at < width ? 0 : at / width;
    const int64_t column = at - row * width;
    const int64_t count = std::min({tile_, end - at, width >= kLongRow ? width - column : tile_});
    const bool in_one_row = column + count <= width;
    const bool same_place = count <= expanded_count && column == expanded_column;
    for (size_t i = 0; i < num_inputs; ++i) {
      const Operand& operand = operands_[i];
      const Tensor& input = *inputs[i];
      if (operand.is_dense) {
        values[i] = input.bytes() + at * input.element_size();
      } else if (in_one_row && operand.strides[0] != 0) {
        values[i] = input.bytes() + (RowOffset(operand, row) + column) * input.element_size();
      } else {
        std::byte* into = scratch.data() + scratch_offsets_[i];
        const bool is_scalar = input.size() == 1;
        if (is_scalar ? at == begin : !(same_place && operand.repeats_by_row)) {
          Expand(operand, input, row, column, is_scalar ? std::min(tile_, end - at) : count, into);
        }
        values[i] = into;
      }
    }
    if (!same_place) {
      expanded_column = in_one_row ? -1 : column;
      expanded_count = count;
    }
    size_t value = num_inputs;
    for (const Chain::Link& link : chain_->links) {
      std::array<const void*, 4> operands;
      for (size_t k = 0; k < link.operands.size(); ++k) operands[k] = values[link.operands[k]];
      const bool is_last = &link == &chain_->links.back();
      std::byte* into =
          is_last ? output.bytes() + at * output.element_size() : scratch.data() + scratch_offsets_[value];
      link.tile.run(operands.data(), into, count, link.tile.parameter);
      values[value++] = into;
    }
    at += count;
  }
}

void BoundChain::Run(std::span<const Tensor* const> inputs, Tensor& output) const {
  // Threads split between whole cache lines.
  constexpr int64_t kUnit = 64;
  const int64_t size = output.size();
  ParallelFor((size + kUnit - 1) / kUnit, cycles_ * kUnit,
              [&](int64_t begin, int64_t end) { Run(inputs, output, begin * kUnit, std::min(size, end * kUnit)); });
}

Kernel MakeChainKernel(Chain chain) {
  return [chain = std::move(chain)](RunContext& run) {
    const BoundChain& bound = run.Memo([&] { return BoundChain(chain, run.inputs(), run.Output(0).shape()); });
    bound.Run(run.inputs(), run.Output(0));
  };
}

}  // namespace headrace

#include "headrace/ops/data/slices.h"

#include "headrace/base/parallel.h"

namespace headrace {
namespace {

Tensor JoinColumn(std::span<const Element> blocks, size_t c, int64_t rows) {
  const Tensor& first = blocks.front()[c];
  Tensor joined(first.dtype(), first.shape().With(0, rows));
  std::vector<const Tensor*> parts;
  int64_t offset = 0;
  for (const Element& block : blocks) {
    const Tensor& part = *parts.emplace_back(&block[c]);
    if (part.dtype() != first.dtype() || part.shape().From(1) != first.shape().From(1)) {
      throw InvalidArgument("cannot batch component ", c, ": it is ", first.dtype(), first.shape().From(1),
                            " in one element, but ", part.dtype(), part.shape().From(1), " in another");
    }
    joined.CopyFrom(part, std::exchange(offset, offset + part.size()));
  }
  joined.Keep(parts);
  return joined;
}

}  // namespace

Slices::Slices(Element columns) : columns_(std::move(columns)) {
  for (const Tensor& column : columns_) {
    if (column.rank() == 0) throw InvalidArgument("cannot slice a scalar: each component needs a first axis");
    rows_ = columns_[0].dim(0);
    if (column.dim(0) != rows_) {
      throw InvalidArgument("components must have as many rows each, but have ", rows_, " and ", column.dim(0));
    }
  }
}

bool Slices::Next(const RunState& /*state*/, Element& element) {
  if (rows_left() == 0) return false;
  element.clear();
  element.reserve(columns_.size());
  for (const Tensor& column : columns_) element.push_back(column.Row(next_));
  ++next_;
  return true;
}

bool Slices::NextBatch(const RunState& /*state*/, int64_t count, Element& batch) {
  if (rows_left() == 0) return false;
  const int64_t first = std::exchange(next_, next_ + std::min(count, rows_left()));
  if (first == 0 && next_ == rows_) {
    batch = std::move(columns_);
    return true;
  }
  batch.clear();
  batch.reserve(columns_.size());
  for (const Tensor& column : columns_) batch.push_back(column.Rows(first, next_));
  return true;
}

bool Slices::Skip(const RunState& /*state*/, int64_t count) {
  const int64_t skipped = std::min(count, rows_left());
  next_ += skipped;
  return skipped == count;
}

bool BlockIterator::HasRows(const RunState& state, int64_t wanted) {
  while (block_.rows_left() == 0) {
    block_ = Slices();
    Element columns;
    if (!NextBlock(state, wanted, columns)) return false;
    block_ = Slices(std::move(columns));
  }
  return true;
}

bool BlockIterator::Next(const RunState& state, Element& element) {
  return HasRows(state, 1) && block_.Next(state, element);
}

bool BlockIterator::NextBatch(const RunState& state, int64_t count, Element& batch) {
  std::vector<Element> blocks;
  int64_t rows = 0;
  double bytes = 0;
  while (rows < count && HasRows(state, count - rows)) {
    Element& block = blocks.emplace_back();
    block_.NextBatch(state, count - rows, block);
    if (block.size() != blocks[0].size()) throw InvalidArgument("cannot batch elements with different components");
    rows += block[0].dim(0);
    for (const Tensor& column : block) bytes += static_cast<double>(column.byte_size());
  }
  if (blocks.empty()) return false;
  if (blocks.size() == 1) {
    batch = std::move(blocks[0]);
    return true;
  }
  batch.assign(blocks[0].size(), Tensor());
  ParallelFor(std::ssize(batch), bytes / 8 / static_cast<double>(batch.size()), [&](int64_t begin, int64_t end) {
    for (int64_t c = begin; c < end; ++c) batch[c] = JoinColumn(blocks, c, rows);
  });
  return true;
}

bool BlockIterator::Skip(const RunState& state, int64_t count) {
  while (count > 0 && HasRows(state, 1)) {
    const int64_t skipped = std::min(count, block_.rows_left());
    block_.Skip(state, skipped);
    count -= skipped;
  }
  return count <= 0;
}

}  // namespace headrace

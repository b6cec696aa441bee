#pragma once

#include "headrace/ops/data/dataset.h"

namespace headrace {

// Hands out the rows of some columns, one by one or in batches, without copying them.
class Slices final : public DatasetIterator {
 public:
  Slices() = default;
  // Throws unless the columns have a first axis, and agree on its size.
  explicit Slices(Element columns);

  int64_t rows_left() const { return rows_ - next_; }

  bool Next(const RunState& state, Element& element) override;
  bool NextBatch(const RunState& state, int64_t count, Element& batch) override;
  bool Skip(const RunState& state, int64_t count) override;

 private:
  Element columns_;
  int64_t rows_ = 0;
  int64_t next_ = 0;
};

// An iterator whose elements come in blocks of rows. A batch is cut from the blocks, and so costs nothing per row.
class BlockIterator : public DatasetIterator {
 public:
  bool Next(const RunState& state, Element& element) final;
  bool NextBatch(const RunState& state, int64_t count, Element& batch) final;
  bool Skip(const RunState& state, int64_t count) final;

 protected:
  // Replaces `columns` by some more rows, or by none. `wanted` are asked for; any other number will do. False at the
  // end.
  virtual bool NextBlock(const RunState& state, int64_t wanted, Element& columns) = 0;

 private:
  bool HasRows(const RunState& state, int64_t wanted);

  Slices block_;
};

}  // namespace headrace

#pragma once

#include "headrace/ops/data/dataset.h"

// Datasets that the ops which fuse two steps are made of.
namespace headrace {

// `count` passes over the input, or passes without end if it is negative.
std::shared_ptr<Dataset> Repeated(DatasetPtr input, int64_t count);

// The input's elements, stacked `size` at a time. The size is positive.
std::shared_ptr<Dataset> Batched(ElementSpec spec, DatasetPtr input, int64_t size, bool drop_remainder);

}  // namespace headrace

#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "headrace/tensor/tensor.h"

// Writes checkpoints in TensorFlow's version 2 format, the tensor bundle.
namespace headrace {

// Sees each file's path before the file is written, moved or removed, and may throw.
using PathCheck = std::function<void(const std::string&)>;

struct SavedTensor {
  std::string_view name;
  // Empty for a whole tensor, or else the part of a larger one that this is, as CheckpointReader::Read takes it.
  std::string_view slice;
  const Tensor* tensor;
};

// Writes one shard and its index, and makes their folder if there is none.
void WriteCheckpoint(const std::string& prefix, std::span<const SavedTensor> tensors, const PathCheck& check_path);

struct MergeOptions {
  bool remove_emptied_folders = true;
  bool skip_missing = false;
};

// Moves the shards of several checkpoints to `prefix`, and replaces their indexes with one.
void MergeCheckpoints(std::span<const std::string_view> sources, const std::string& prefix, MergeOptions options,
                      const PathCheck& check_path);

}  // namespace headrace

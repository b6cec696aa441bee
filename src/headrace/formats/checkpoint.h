#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "headrace/formats/checkpoint_index.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// A checkpoint in TensorFlow's version 2 format, the tensor bundle. Safe from many threads.
class CheckpointReader {
 public:
  // `check_path` sees each file's path before it is opened, and may throw.
  CheckpointReader(std::string prefix, std::function<void(const std::string&)> check_path);

  // `slice` is empty for the whole tensor, or else as in "200 2 100,100:-": the full shape, then each axis's start and
  // length. Throws NOT_FOUND if there is no such tensor, and DATA_LOSS if it is damaged.
  Tensor Read(std::string_view name, std::string_view slice) const;
  bool Contains(std::string_view name) const { return index_.entries.contains(name); }

  // For a checkpoint of TensorFlow 2 objects: the name that each variable is stored under, by its object's number.
  std::map<int, std::string> VariableKeys() const;

 private:
  proto::BundleEntry FindEntry(std::string_view key) const;
  Tensor ReadStored(const proto::BundleEntry& entry) const;
  Tensor ReadSlice(std::string_view name, std::string_view slice) const;

  std::string prefix_;
  std::function<void(const std::string&)> check_path_;
  CheckpointIndex index_;
};

}  // namespace headrace

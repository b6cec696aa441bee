#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/tensor/data_type.h"

// Reads tf.Example and tf.SequenceExample in place, without building messages. Damage throws INVALID_ARGUMENT.
namespace headrace {

// The values of one Feature message, still encoded.
class EncodedFeature {
 public:
  EncodedFeature() = default;
  explicit EncodedFeature(std::string_view message);

  // kFloat, kInt64 or kString, or kInvalid if the feature holds no list at all.
  DataType dtype() const { return dtype_; }
  int64_t size() const { return size_; }
  // Writes size() elements of dtype(). Strings point into the message.
  void ReadInto(std::byte* elements) const;

 private:
  void MeasureList(std::string_view message);

  std::string_view bytes_;  // The list, or the contents of its only field.
  int32_t size_ = 0;
  DataType dtype_ = DataType::kInvalid;
  bool is_one_field_ = false;
};

// Appends the steps of a FeatureList message.
void ReadFeatureList(std::string_view message, std::vector<EncodedFeature>& steps);

// The fields of a record that map names to messages.
enum class ExamplePart {
  kFeatures = 1,  // Of an Example, or the context of a SequenceExample.
  kFeatureLists = 2,
};

// Numbers the names that are wanted, from 0 on.
using FeatureSlots = absl::flat_hash_map<std::string, int>;

// Finds the wanted names in one record after another. It serves one thread.
class FeatureFinder {
 public:
  FeatureFinder(const FeatureSlots& slots, ExamplePart part) : slots_(slots), part_(part), found_(slots.size()) {}

  // The message under each name, by slot: the last if there are several, and with a null data() if there is none.
  // The record must outlive the finder.
  std::span<const std::string_view> Find(std::string_view record);

 private:
  struct Entry {
    std::string_view name;
    int slot;
  };

  int LookUp(std::string_view name, size_t position);

  const FeatureSlots& slots_;
  ExamplePart part_;
  std::vector<std::string_view> found_;
  // Records from one writer list their features in the same order, which saves hashing the names.
  std::vector<Entry> last_order_;
};

}  // namespace headrace

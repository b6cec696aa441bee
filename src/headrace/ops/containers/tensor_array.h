#pragma once

#include <string_view>
#include <vector>

#include "headrace/base/mutex.h"
#include "headrace/graph/attr_value.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// TensorFlow 1's array of tensors, each of which is written once. Safe from many threads.
class TensorArray final : public Object {
 public:
  static constexpr std::string_view kKind = "a tensor array";

  struct Options {
    // Those of a TensorArray node of any version.
    explicit Options(const Attrs& attrs);

    DataType dtype;
    PartialShape element_shape;
    bool grows;
    bool clears_after_read;
    bool has_identical_shapes;
  };

  TensorArray(const Options& options, int64_t size);
  std::string_view kind() const override { return kKind; }

  bool grows() const { return options_.grows; }
  int64_t size() const;
  // Throws unless the elements are of this type and may have this shape, which they must have from now on.
  void Expect(DataType dtype, const PartialShape& element_shape = {});
  void Write(int64_t index, Tensor value);
  // An element that was not written is zeros, if its shape is known.
  Tensor Read(int64_t index);
  // Drops the elements. Any later use throws.
  void Close();

 private:
  struct Element {
    Tensor value;
    bool is_used = false;  // It was written or read, and so cannot be written.
  };

  void CheckOpen() const;
  Element& At(int64_t index);

  mutable Mutex mutex_;
  Options options_;
  std::vector<Element> elements_;
  bool is_closed_ = false;
};

}  // namespace headrace

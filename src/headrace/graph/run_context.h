#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/base/file_policy.h"
#include "headrace/tensor/index_view.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// What one run shares with the functions that it calls.
struct RunState {
  // Null allows no file.
  const FilePolicy* files = nullptr;
  // The caller's own feeds. A string among them names a file that the run may touch.
  std::span<const Tensor* const> granting_feeds = {};

  // Throws PERMISSION_DENIED unless the run may touch the file. Every op that opens one asks first.
  void CheckAccess(Access access, std::string_view path) const;
};

// What a kernel sees of one execution of its node. Inputs have the types of the signature and have passed the shape
// rule.
class RunContext {
 public:
  // What the planner has settled about one input.
  struct InputPlan {
    bool is_fixed = false;  // It is the same on every run of this plan.
    bool may_take = false;  // This is its last use.
  };

  int num_inputs() const { return num_inputs_; }
  int num_outputs() const { return num_outputs_; }

  const Tensor& Input(int i) const { return *inputs_[i]; }
  template <class T>
  std::span<const T> Input(int i) const {
    return Input(i).values<T>();
  }
  IndexView InputIndices(int i) const { return IndexView(Input(i)); }
  std::span<const Tensor* const> inputs() const { return {inputs_, static_cast<size_t>(num_inputs_)}; }
  // The input as a tensor to keep. Its last user takes it without sharing, and may then find it unique() and change it
  // in place. Input(i) must not be used afterwards.
  Tensor TakeInput(int i);

  // An output whose full shape the rule gave. Numbers are uninitialised.
  //
  // Strings and objects that are moved from inputs to an output stay alive by themselves. Once the kernel has put a
  // StringWriter on an output, though, every string of that output must go through one.
  Tensor& Output(int i) const { return outputs_[i]; }
  template <class T>
  std::span<T> Output(int i) const {
    return Output(i).values<T>();
  }
  // For an output whose shape only the kernel knows.
  Tensor& AllocateOutput(int i, const Shape& shape);
  void SetOutput(int i, Tensor value);
  DataType output_type(int i) const { return output_types_[i]; }

  // With Trait::kStridedOutput: how many elements lie between the starts of two rows (axis 0) of output 0.
  int64_t output_row_stride() const { return row_stride_ != 0 ? row_stride_ : Output(0).shape().ProductFrom(1); }

  // What `make` returned last time, as long as the inputs' shapes, and the values that the shape rule asked for, stay
  // the same. Work that depends only on those goes here. A kernel has one memo.
  template <class Make>
  auto& Memo(const Make& make) {
    using T = decltype(make());
    if (!memo_) memo_ = std::make_shared<T>(make());
    return *static_cast<T*>(memo_.get());
  }

  const RunState& state() const { return *state_; }

 protected:
  bool IsPlanned(int i) const { return outputs_[i].valid() && outputs_[i].borrowed(); }

  Tensor* const* inputs_ = nullptr;
  Tensor* outputs_ = nullptr;
  int num_inputs_ = 0;
  int num_outputs_ = 0;
  const RunState* state_ = nullptr;
  std::shared_ptr<void> memo_;
  int64_t row_stride_ = 0;
  std::vector<InputPlan> input_plans_;
  const DataType* output_types_ = nullptr;
};

}  // namespace headrace

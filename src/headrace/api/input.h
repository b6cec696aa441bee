#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "headrace/api/operation.h"

namespace headrace {

// A C++ type that a tensor's elements can be written as.
template <class T>
concept LiteralElement = kDataTypeOf<T> != DataType::kInvalid || std::convertible_to<const T&, std::string_view>;

// What an op is given for one tensor: a node's output, a Tensor, or a literal such as 2, "a" or {{1, 2}, {3, 4}}.
//
// A literal takes the type that its place asks for, so 2 may become a float or an int64, and {} an empty vector of
// anything. It is an error if that would drop a fraction or overflow an integer. A Tensor keeps its type.
// An Input never changes; it copies literals, and shares a Tensor's elements.
class HEADRACE_API Input {
 public:
  template <std::convertible_to<Output> T>
  Input(const T& output) : output_(output) {}
  Input(const Tensor& tensor);
  template <LiteralElement T>
  Input(const T& value) : Input(Tensor::Scalar(Stored<T>(value)), Literal()) {}
  template <LiteralElement T>
  Input(const std::vector<T>& values) : Input(Tensor(kDataTypeOf<Stored<T>>, {std::ssize(values)}), Literal()) {
    std::ranges::copy(values, tensor_.values<Stored<T>>().begin());
    if (tensor_.dtype() == DataType::kString) tensor_ = tensor_.Clone();
  }
  // Stacks literals or tensors of one shape.
  Input(std::initializer_list<Input> rows);

  // Null unless it is a node's output.
  const Output* output() const { return tensor_.valid() ? nullptr : &output_; }
  bool is_literal() const { return is_literal_; }
  // Of a literal, the type that it has where nothing asks for another: that of its C++ elements, or float if it has
  // none.
  DataType dtype() const { return tensor_.valid() ? tensor_.dtype() : output_.dtype(); }

  // These throw INVALID_ARGUMENT if it is a node's output, or cannot have the type.
  Tensor ToTensor() const { return ToTensor(dtype()); }
  Tensor ToTensor(DataType dtype) const;

 private:
  struct Literal {};
  template <class T>
  using Stored = std::conditional_t<kDataTypeOf<T> != DataType::kInvalid, T, std::string_view>;

  Input(Tensor tensor, Literal /*unused*/) : tensor_(std::move(tensor)), is_literal_(true) {}

  Output output_;
  Tensor tensor_;
  bool is_literal_ = false;
};

// What an op is given for one argument of its signature: one Input, or any number if the argument is a list.
struct HEADRACE_API InputList : std::vector<Input> {
  InputList() = default;
  InputList(std::initializer_list<Input> inputs) : vector(inputs) {}
  InputList(std::vector<Input> inputs) : vector(std::move(inputs)) {}
  InputList(const OutputList& outputs) : vector(outputs.begin(), outputs.end()) {}
  template <std::convertible_to<Input> T>
  InputList(const T& input) : vector(1, input) {}
};

}  // namespace headrace

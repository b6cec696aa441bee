#include "headrace/api/input.h"

#include <utility>

#include "headrace/api/literal_type.h"
#include "headrace/tensor/convert_element.h"
#include "headrace/tensor/tensor_text.h"

namespace headrace {
namespace {

// Every number of a literal fits one of these exactly.
struct Number {
  int64_t negative = 0;
  uint64_t positive = 0;
  double real = 0;
};

Number NumberAt(const Tensor& tensor, int64_t i) {
  return Dispatch(kReals + kNarrowFloats, tensor.dtype(), [&]<class T>() {
    const T value = tensor.values<T>()[i];
    Number number{.real = static_cast<double>(value)};
    if constexpr (std::is_integral_v<T>) {
      if (std::cmp_less(value, 0)) {
        number.negative = static_cast<int64_t>(value);
      } else {
        number.positive = static_cast<uint64_t>(value);
      }
    }
    return number;
  });
}

bool MayBecome(DataType from, DataType to) {
  const bool to_fraction = IsFloating(to) || IsComplex(to);
  return IsInteger(from) ? to_fraction || IsInteger(StorageType(to)) : IsFloating(from) && to_fraction;
}

Tensor Convert(const Tensor& literal, DataType dtype) {
  Tensor result(dtype, literal.shape());
  if (result.size() == 0) return result;
  if (!MayBecome(literal.dtype(), dtype)) throw InvalidArgument("the literal ", literal, " cannot be read as ", dtype);
  Dispatch(kNumbers + kNarrowFloats, StorageType(dtype), [&]<class T>() {
    for (int64_t i = 0; i < result.size(); ++i) {
      const Number number = NumberAt(literal, i);
      if constexpr (std::is_integral_v<T>) {
        if (!std::in_range<T>(number.negative) || !std::in_range<T>(number.positive)) {
          throw InvalidArgument("the literal ", literal, " is out of the range of ", dtype);
        }
        result.values<T>()[i] = static_cast<T>(number.positive + number.negative);
      } else {
        result.values<T>()[i] = ConvertElement<T>(number.real);
      }
    }
  });
  return result;
}

}  // namespace

DataType CommonType(std::span<const Input* const> inputs) {
  const auto weight = [](const Input* input) {
    const DataType dtype = input->dtype();
    if (!input->is_literal()) return std::pair(4, int64_t{0});
    if (input->ToTensor().size() == 0) return std::pair(0, int64_t{0});
    return std::pair(IsComplex(dtype) ? 3 : IsFloating(dtype) ? 2 : 1, SizeOf(dtype));
  };
  return inputs.empty() ? DataType::kFloat : std::ranges::max(inputs, {}, weight)->dtype();
}

Input::Input(const Tensor& tensor) : tensor_(tensor) {
  if (!tensor.valid()) throw InvalidArgument("an input is a default-constructed Tensor, which has no type");
}

Input::Input(std::initializer_list<Input> rows) {
  std::vector<const Input*> pointers;
  for (const Input& row : rows) pointers.push_back(&row);
  const DataType dtype = CommonType(pointers);
  std::vector<Tensor> parts;
  for (const Input& row : rows) parts.push_back(row.ToTensor(dtype));
  tensor_ = parts.empty() ? Tensor(dtype, {0}) : Tensor(dtype, Shape{std::ssize(parts)} + parts.front().shape());
  std::vector<const Tensor*> sources;
  for (const Tensor& part : parts) {
    if (part.shape() != parts.front().shape()) {
      throw InvalidArgument("the rows of a literal must have one shape, but have ", parts.front().shape(), " and ",
                            part.shape());
    }
    tensor_.CopyFrom(part, std::ssize(sources) * part.size());
    sources.push_back(&part);
  }
  tensor_.Keep(sources);
  is_literal_ = std::ranges::all_of(rows, &Input::is_literal);
}

Tensor Input::ToTensor(DataType dtype) const {
  if (!tensor_.valid()) throw InvalidArgument("expected a literal or a Tensor, but got ", output_);
  if (dtype == tensor_.dtype()) return tensor_;
  if (!is_literal_) throw InvalidArgument("expected ", dtype, ", but got a Tensor of ", tensor_.dtype());
  return Convert(tensor_, dtype);
}

}  // namespace headrace

#include "headrace/tensor/tensor_text.h"

#include <cmath>

#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

template <class T>
void AppendValue(std::string& out, T value) {
  if constexpr (kIsComplex<T>) {
    AppendValue(out, value.real());
    if (!std::signbit(value.imag()) || std::isnan(value.imag())) out += '+';
    AppendValue(out, value.imag());
    out += 'j';
  } else if constexpr (IsFloating(kDataTypeOf<T>)) {
    // A NaN's sign means nothing, and few programs read "-nan".
    const Wide<T> wide = value;
    Append(out, std::isnan(wide) ? std::abs(wide) : wide);
  } else {
    Append(out, value);
  }
}

void AppendNested(std::string& out, const Tensor& tensor, int64_t& budget) {
  if (tensor.rank() == 0) {
    if (tensor.dtype() == DataType::kString) {
      out += Quote(tensor.scalar<std::string_view>());
    } else {
      AppendElement(out, tensor, 0);
    }
    --budget;
    return;
  }
  out += '[';
  for (int64_t i = 0; i < tensor.dim(0) && tensor.size() > 0; ++i) {
    if (i > 0) out += ", ";
    if (budget <= 0) {
      out += "...";
      break;
    }
    AppendNested(out, tensor.Row(i), budget);
  }
  out += ']';
}

}  // namespace

void AppendElement(std::string& out, const Tensor& tensor, int64_t i) {
  if (HoldsObjects(tensor.dtype())) {
    const Object* object = tensor.values<Object*>()[i];
    out += StrCat("<", object != nullptr ? object->kind() : "nothing", ">");
    return;
  }

  Dispatch(kNumbers + kNarrowFloats + kBools + kStrings, StorageType(tensor.dtype()),
           [&]<class T>() { AppendValue(out, tensor.values<T>()[i]); });
}

std::string ElementsToString(const Tensor& tensor, int64_t most) {
  std::string out;
  AppendNested(out, tensor, most);
  return out;
}

std::string ToString(const Tensor& tensor) {
  constexpr int64_t kShown = 64;
  if (!tensor.valid()) return "no tensor";
  return StrCat(tensor.dtype(), tensor.shape(), " ", ElementsToString(tensor, kShown));
}

}  // namespace headrace

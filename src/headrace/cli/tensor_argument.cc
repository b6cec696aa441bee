#include "headrace/cli/tensor_argument.h"

#include <nlohmann/json.hpp>

#include "headrace/base/file.h"
#include "headrace/formats/csv/cells.h"
#include "headrace/formats/npy.h"
#include "headrace/tensor/convert_element.h"
#include "headrace/tensor/tensor_text.h"

namespace headrace::cli {
namespace {

using Json = nlohmann::json;

Tensor Convert(const Tensor& source, DataType dtype) {
  if (source.dtype() == dtype || dtype == DataType::kInvalid) return source;
  constexpr auto kTypes = kReals + kNarrowFloats + kBools;
  if (!kTypes.Contains(source.dtype()) || !kTypes.Contains(dtype))
    throw InvalidArgument("the array is ", source.dtype(), ", which does not convert to ", dtype);
  Tensor result(dtype, source.shape());
  // A long double holds every value of all these types.
  std::vector<long double> exact;
  Dispatch(kTypes, source.dtype(),
           [&]<class T>() { exact.assign(source.values<T>().begin(), source.values<T>().end()); });
  Dispatch(kTypes, dtype, [&]<class T>() {
    for (int64_t i = 0; i < result.size(); ++i) {
      if constexpr (std::is_integral_v<T>) {
        const bool fits = exact[i] >= std::numeric_limits<T>::lowest() && exact[i] <= std::numeric_limits<T>::max() &&
                          exact[i] == std::trunc(exact[i]);
        if (!fits)
          throw InvalidArgument("element ", i, " is ", ElementsToString(source.View({}, i), 1), ", which ", dtype,
                                " cannot hold");
      }
      result.values<T>()[i] = static_cast<T>(static_cast<Wide<T>>(exact[i]));
    }
  });
  return result;
}

void CollectCells(const Json& value, const Shape& shape, int axis, std::vector<std::string>& cells) {
  if (axis == shape.rank() ? value.is_structured() : !value.is_array() || std::ssize(value) != shape[axis]) {
    throw InvalidArgument("the literal is not a rectangular array of the shape ", shape);
  }
  if (axis == shape.rank()) {
    cells.push_back(value.is_string() ? value.get<std::string>() : value.dump());
    return;
  }
  for (const Json& item : value) CollectCells(item, shape, axis + 1, cells);
}

Tensor FromLiteral(const std::string& text, DataType dtype) {
  Shape shape;
  std::vector<std::string> cells;
  if (text.starts_with('[') || text.starts_with('"')) {
    const Json value = Json::parse(text, nullptr, false);
    if (value.is_discarded())
      throw InvalidArgument(Quote(text), " is not a JSON literal, such as [[1, 2.5]] or [\"a\"]");
    for (const Json* level = &value; level != nullptr && level->is_array();
         level = level->empty() ? nullptr : &level->front()) {
      shape = shape + Shape{std::ssize(*level)};
    }
    CollectCells(value, shape, 0, cells);
  } else {
    cells.push_back(text);
  }
  if (dtype == DataType::kString)
    return Tensor::Of<std::string_view>(shape, std::vector<std::string_view>(cells.begin(), cells.end()));
  Tensor tensor(dtype == DataType::kInvalid ? DataType::kFloat : dtype, shape);
  if (!IsCellType(tensor.dtype())) throw InvalidArgument("a tensor of ", dtype, " must come from an npy file");
  for (int64_t i = 0; i < tensor.size(); ++i) ParseCell(cells[i], DecimalMark::kPoint, tensor, i);
  return tensor;
}

Tensor FromFile(const std::string& path, DataType dtype) {
  const std::string bytes = ReadFile(path);
  try {
    return Convert(ParseNpy(bytes), dtype);
  } catch (const Error& error) {
    throw error.In(Quote(path));
  }
}

}  // namespace

Tensor TensorFromArgument(const TensorSpec& input, const std::string& text) {
  try {
    Tensor tensor =
        text.ends_with(".npy") || text.ends_with(".npz") ? FromFile(text, input.dtype) : FromLiteral(text, input.dtype);
    Shape shape = tensor.shape();
    while (shape.rank() < input.shape.rank()) shape = Shape{1} + shape;
    if (!input.shape.Admits(shape))
      throw InvalidArgument("it has the shape ", tensor.shape(), ", but the model takes ", input.shape);
    return tensor.View(shape);
  } catch (const Error& error) {
    throw error.In(StrCat("the input ", Quote(input.name)));
  }
}

}  // namespace headrace::cli

#include "headrace/tensor/data_type.h"

#include <algorithm>

#include "headrace/base/text.h"

namespace headrace {
namespace {

// By number. Those from float8_e5m2 on appear in op signatures only.
constexpr auto kNames = std::to_array<std::string_view>({"invalid",
                                                         "float",
                                                         "double",
                                                         "int32",
                                                         "uint8",
                                                         "int16",
                                                         "int8",
                                                         "string",
                                                         "complex64",
                                                         "int64",
                                                         "bool",
                                                         "qint8",
                                                         "quint8",
                                                         "qint32",
                                                         "bfloat16",
                                                         "qint16",
                                                         "quint16",
                                                         "uint16",
                                                         "complex128",
                                                         "half",
                                                         "resource",
                                                         "variant",
                                                         "uint32",
                                                         "uint64",
                                                         "float8_e5m2",
                                                         "float8_e4m3fn",
                                                         "float8_e4m3fnuz",
                                                         "float8_e4m3b11fnuz",
                                                         "float8_e5m2fnuz",
                                                         "int4",
                                                         "uint4",
                                                         "int2",
                                                         "uint2",
                                                         "float4_e2m1fn"});

}  // namespace

std::string ToString(DataType type) {
  const auto index = static_cast<size_t>(type);
  return index < kNames.size() ? std::string(kNames[index]) : StrCat("type ", static_cast<int>(type));
}

std::optional<DataType> ParseDataType(std::string_view name) {
  const auto* found = std::find(kNames.begin() + 1, kNames.end(), name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<DataType>(found - kNames.begin());
}

DataType StorageType(DataType type) {
  switch (type) {
    case DataType::kQInt8:
      return DataType::kInt8;
    case DataType::kQUInt8:
      return DataType::kUInt8;
    case DataType::kQInt16:
      return DataType::kInt16;
    case DataType::kQUInt16:
      return DataType::kUInt16;
    case DataType::kQInt32:
      return DataType::kInt32;
    default:
      return type;
  }
}

}  // namespace headrace

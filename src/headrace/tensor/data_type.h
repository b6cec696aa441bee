#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/base/export.h"
#include "headrace/tensor/half.h"

namespace headrace {

// Numbered as in TensorFlow. A graph may hold other numbers, which are kept but cannot be computed with.
enum class DataType : int32_t {
  kInvalid = 0,
  kFloat = 1,
  kDouble = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQInt8 = 11,
  kQUInt8 = 12,
  kQInt32 = 13,
  kBFloat16 = 14,
  kQInt16 = 15,
  kQUInt16 = 16,
  kUInt16 = 17,
  kComplex128 = 18,
  kHalf = 19,
  kResource = 20,
  kVariant = 21,
  kUInt32 = 22,
  kUInt64 = 23,
};

// As op signatures spell it: float, double, int32, half, ...
HEADRACE_API std::string ToString(DataType type);
HEADRACE_API std::optional<DataType> ParseDataType(std::string_view name);

// Bytes per element, or 0 for a type that tensors cannot have. A string element is a std::string_view, and a resource
// or variant element an Object*, so every element moves by memcpy.
constexpr int64_t SizeOf(DataType type) {
  constexpr std::array<int8_t, 24> kSizes = {0, 4, 8, 4, 1, 2, 1, 16, 8, 8, 1, 1, 1, 4, 2, 2, 2, 2, 16, 2, 8, 8, 4, 8};
  const auto index = static_cast<size_t>(type);
  return index < kSizes.size() ? kSizes[index] : 0;
}

constexpr bool IsNarrowFloat(DataType type) { return type == DataType::kHalf || type == DataType::kBFloat16; }
constexpr bool IsFloating(DataType type) {
  return type == DataType::kFloat || type == DataType::kDouble || IsNarrowFloat(type);
}
constexpr bool IsComplex(DataType type) { return type == DataType::kComplex64 || type == DataType::kComplex128; }
constexpr bool IsSignedInteger(DataType type) {
  return type == DataType::kInt8 || type == DataType::kInt16 || type == DataType::kInt32 || type == DataType::kInt64;
}
constexpr bool IsUnsignedInteger(DataType type) {
  return type == DataType::kUInt8 || type == DataType::kUInt16 || type == DataType::kUInt32 ||
         type == DataType::kUInt64;
}
constexpr bool IsInteger(DataType type) { return IsSignedInteger(type) || IsUnsignedInteger(type); }
constexpr bool HoldsObjects(DataType type) { return type == DataType::kResource || type == DataType::kVariant; }
// Whether elements point at memory that the tensor must keep alive.
constexpr bool HoldsPointers(DataType type) { return type == DataType::kString || HoldsObjects(type); }

// The integer type that a quantized type is stored as; any other type is its own.
HEADRACE_API DataType StorageType(DataType type);

// The DataType of a C++ element type. type_dispatch.h adds the complex ones.
template <class T>
inline constexpr DataType kDataTypeOf = DataType::kInvalid;
template <>
inline constexpr DataType kDataTypeOf<float> = DataType::kFloat;
template <>
inline constexpr DataType kDataTypeOf<double> = DataType::kDouble;
template <>
inline constexpr DataType kDataTypeOf<Half> = DataType::kHalf;
template <>
inline constexpr DataType kDataTypeOf<BFloat16> = DataType::kBFloat16;
template <>
inline constexpr DataType kDataTypeOf<int8_t> = DataType::kInt8;
template <>
inline constexpr DataType kDataTypeOf<int16_t> = DataType::kInt16;
template <>
inline constexpr DataType kDataTypeOf<int32_t> = DataType::kInt32;
template <>
inline constexpr DataType kDataTypeOf<int64_t> = DataType::kInt64;
template <>
inline constexpr DataType kDataTypeOf<uint8_t> = DataType::kUInt8;
template <>
inline constexpr DataType kDataTypeOf<uint16_t> = DataType::kUInt16;
template <>
inline constexpr DataType kDataTypeOf<uint32_t> = DataType::kUInt32;
template <>
inline constexpr DataType kDataTypeOf<uint64_t> = DataType::kUInt64;
template <>
inline constexpr DataType kDataTypeOf<bool> = DataType::kBool;
template <>
inline constexpr DataType kDataTypeOf<std::string_view> = DataType::kString;

}  // namespace headrace

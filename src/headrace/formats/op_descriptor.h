#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/formats/encoding.h"
#include "headrace/tensor/tensor.h"

// ND4J's descriptions of ops, as plain values. Two are equal if they serialize alike, so floats compare by their bits.
// An enum may hold a number that has no name here, and `other_fields` holds, serialized, the fields that have no
// member: both are written back as they were read. Each Parse throws INVALID_ARGUMENT if the bytes are no such message.
namespace headrace {

// ND4J's numbering, which is not TensorFlow's.
enum class Nd4jDataType : int32_t {
  kUndefined = 0,
  kFloat = 1,
  kUInt8 = 2,
  kInt8 = 3,
  kUInt16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kHalf = 10,
  kDouble = 11,
  kUInt32 = 12,
  kUInt64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBFloat16 = 16,
};

// A type that the other side lacks gives kUndefined or kInvalid.
HEADRACE_API Nd4jDataType ToNd4j(DataType type);
HEADRACE_API DataType FromNd4j(Nd4jDataType type);

// ND4J's TensorProto, serialized.
struct HEADRACE_API Nd4jTensor {
  // Throws INVALID_ARGUMENT if ND4J lacks the tensor's type.
  static Nd4jTensor Of(const Tensor& tensor);
  // Throws unless the message holds a whole tensor by itself.
  Tensor ToTensor() const;

  std::string message;
};

// One argument of an op. Of the values, the one that goes with `type` is the argument's default.
struct HEADRACE_API ArgDescriptor {
  enum class Type : int32_t {
    kFloat = 0,
    kDouble = 1,
    kInt32 = 2,
    kInt64 = 3,
    kBool = 4,
    kDataType = 5,
    kInputTensor = 6,
    kOutputTensor = 7,
    kString = 8,
  };

  static ArgDescriptor Parse(std::string_view bytes, Encoding encoding = Encoding::kBinary);
  std::string Serialize(Encoding encoding = Encoding::kBinary) const;
  bool operator==(const ArgDescriptor& other) const { return Serialize() == other.Serialize(); }

  std::string name;
  Type type = Type::kFloat;
  int32_t index = 0;  // Among the op's arguments of this type.
  bool is_optional = false;
  bool is_array = false;
  bool convert_bool_to_int = false;
  float float_value = 0;
  double double_value = 0;
  int32_t int32_value = 0;
  int64_t int64_value = 0;
  bool bool_value = false;
  Nd4jDataType data_type_value = Nd4jDataType::kUndefined;
  std::string string_value = {};
  std::optional<Nd4jTensor> input_value = {};  // Also the default of an array.
  std::optional<Nd4jTensor> output_value = {};
  std::string other_fields = {};
};

struct HEADRACE_API OpDescriptor {
  // The kind of op, after the macro that ND4J would define it with.
  enum class Declaration : int32_t {
    kCustom = 0,
    kBoolean = 1,
    kList = 2,
    kLogic = 3,
    kOp = 4,
    kDivergent = 6,
    kConfigurable = 7,
    kReduction = 8,
    kBroadcastable = 9,
    kBroadcastableBool = 10,
    kLegacy = 11,
    kPlatform = 12,
  };

  static OpDescriptor Parse(std::string_view bytes, Encoding encoding = Encoding::kBinary);
  std::string Serialize(Encoding encoding = Encoding::kBinary) const;
  bool operator==(const OpDescriptor& other) const { return Serialize() == other.Serialize(); }

  std::string name;
  std::vector<ArgDescriptor> args = {};
  Declaration declaration = Declaration::kCustom;
  std::string other_fields = {};
};

struct HEADRACE_API OpDescriptorList {
  static OpDescriptorList Parse(std::string_view bytes, Encoding encoding = Encoding::kBinary);
  std::string Serialize(Encoding encoding = Encoding::kBinary) const;
  bool operator==(const OpDescriptorList& other) const { return Serialize() == other.Serialize(); }

  // Null if there is none.
  const OpDescriptor* Find(std::string_view name) const;

  std::vector<OpDescriptor> ops;
  std::string other_fields = {};
};

// As ND4J spells them, such as INPUT_TENSOR and CUSTOM_OP_IMPL, or else the number.
HEADRACE_API std::string ToString(ArgDescriptor::Type type);
HEADRACE_API std::string ToString(OpDescriptor::Declaration declaration);

// A binary message with its length in front, as Java's writeDelimitedTo gives it, so that several can follow each
// other.
HEADRACE_API std::string Delimited(std::string_view message);
// Takes the first such message off `stream`, into which the result points. Throws if it is cut short.
HEADRACE_API std::string_view TakeDelimited(std::string_view& stream);

// One of SameDiff's import rules: it turns `source_op` of a framework into its own `nd4j_op`.
struct Nd4jMapping {
  std::string framework;
  std::string source_op;
  std::string nd4j_op;
};

// Reads a MappingDefinitionSet.
HEADRACE_API std::vector<Nd4jMapping> ParseNd4jMappings(std::string_view bytes, Encoding encoding);

struct HashOfSerialized {
  size_t operator()(const auto& message) const { return std::hash<std::string>()(message.Serialize()); }
};

}  // namespace headrace

template <>
struct std::hash<headrace::ArgDescriptor> : headrace::HashOfSerialized {};
template <>
struct std::hash<headrace::OpDescriptor> : headrace::HashOfSerialized {};
template <>
struct std::hash<headrace::OpDescriptorList> : headrace::HashOfSerialized {};

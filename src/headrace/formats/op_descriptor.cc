#include "headrace/formats/op_descriptor.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>

#include "headrace/formats/byte_reader.h"
#include "headrace/formats/proto/nd4j.pb.h"
#include "headrace/formats/proto/tensor.pb.h"
#include "headrace/formats/proto_io.h"
#include "headrace/formats/tensor_proto.h"

namespace headrace {
namespace {

namespace nd4j = proto::nd4j;
namespace pb = google::protobuf;

// In the order of Nd4jDataType.
constexpr std::array kTypes = {DataType::kInvalid, DataType::kFloat,  DataType::kUInt8,     DataType::kInt8,
                               DataType::kUInt16,  DataType::kInt16,  DataType::kInt32,     DataType::kInt64,
                               DataType::kString,  DataType::kBool,   DataType::kHalf,      DataType::kDouble,
                               DataType::kUInt32,  DataType::kUInt64, DataType::kComplex64, DataType::kComplex128,
                               DataType::kBFloat16};

template <class Message>
Message Parsed(std::string_view bytes, Encoding encoding = Encoding::kBinary) {
  Message message;
  ParseProto(bytes, encoding, "an ND4J " + Message::descriptor()->name(), message);
  return message;
}

ArgDescriptor FromProto(const nd4j::ArgDescriptor& source) {
  ArgDescriptor arg{.name = source.name(),
                    .type = static_cast<ArgDescriptor::Type>(source.argtype()),
                    .index = source.argindex(),
                    .is_optional = source.argoptional(),
                    .is_array = source.isarray(),
                    .convert_bool_to_int = source.convertbooltoint(),
                    .float_value = source.floatvalue(),
                    .double_value = source.doublevalue(),
                    .int32_value = source.int32value(),
                    .int64_value = source.int64value(),
                    .bool_value = source.boolvalue(),
                    .data_type_value = static_cast<Nd4jDataType>(source.datatypevalue()),
                    .string_value = source.stringvalue(),
                    .other_fields = UnknownFieldsOf(source)};
  if (source.has_inputvalue()) arg.input_value = {source.inputvalue().SerializeAsString()};
  if (source.has_outputvalue()) arg.output_value = {source.outputvalue().SerializeAsString()};
  return arg;
}

nd4j::ArgDescriptor ToProto(const ArgDescriptor& arg) {
  auto out = Parsed<nd4j::ArgDescriptor>(arg.other_fields);
  out.set_name(arg.name);
  out.set_argtype(static_cast<nd4j::ArgDescriptor::Type>(arg.type));
  out.set_argindex(arg.index);
  out.set_argoptional(arg.is_optional);
  out.set_isarray(arg.is_array);
  out.set_convertbooltoint(arg.convert_bool_to_int);
  out.set_floatvalue(arg.float_value);
  out.set_doublevalue(arg.double_value);
  out.set_int32value(arg.int32_value);
  out.set_int64value(arg.int64_value);
  out.set_boolvalue(arg.bool_value);
  out.set_datatypevalue(static_cast<nd4j::DataType>(arg.data_type_value));
  out.set_stringvalue(arg.string_value);
  if (arg.input_value) *out.mutable_inputvalue() = Parsed<nd4j::Tensor>(arg.input_value->message);
  if (arg.output_value) *out.mutable_outputvalue() = Parsed<nd4j::Tensor>(arg.output_value->message);
  return out;
}

OpDescriptor FromProto(const nd4j::OpDescriptor& source) {
  OpDescriptor op{.name = source.name(),
                  .declaration = static_cast<OpDescriptor::Declaration>(source.opdeclarationtype()),
                  .other_fields = UnknownFieldsOf(source)};
  for (const nd4j::ArgDescriptor& arg : source.argdescriptor()) op.args.push_back(FromProto(arg));
  return op;
}

nd4j::OpDescriptor ToProto(const OpDescriptor& op) {
  auto out = Parsed<nd4j::OpDescriptor>(op.other_fields);
  out.set_name(op.name);
  for (const ArgDescriptor& arg : op.args) *out.add_argdescriptor() = ToProto(arg);
  out.set_opdeclarationtype(static_cast<nd4j::OpDescriptor::Declaration>(op.declaration));
  return out;
}

std::string NameOrNumber(const pb::EnumDescriptor& type, int number) {
  const pb::EnumValueDescriptor* value = type.FindValueByNumber(number);
  return value != nullptr ? value->name() : StrCat(number);
}

// Puts the values where TensorFlow's message has those of their type, and returns how many elements they make.
int64_t CopyValues(const nd4j::Tensor& source, DataType dtype, proto::Tensor& out) {
  const auto copy = [](const auto& from, auto* to) {
    to->Add(from.begin(), from.end());
    return from.size();
  };
  switch (dtype) {
    case DataType::kFloat:
      return copy(source.float_data(), out.mutable_float_val());
    case DataType::kDouble:
      return copy(source.double_data(), out.mutable_double_val());
    case DataType::kComplex64:
      return copy(source.float_data(), out.mutable_scomplex_val()) / 2;
    case DataType::kComplex128:
      return copy(source.double_data(), out.mutable_dcomplex_val()) / 2;
    case DataType::kHalf:
    case DataType::kBFloat16:
      return copy(source.half_val().empty() ? source.int32_data() : source.half_val(), out.mutable_half_val());
    case DataType::kBool:
      return copy(source.bool_val(), out.mutable_bool_val()) + copy(source.int32_data(), out.mutable_bool_val());
    case DataType::kInt64:
      return copy(source.int64_data(), out.mutable_int64_val());
    case DataType::kUInt32:
      return copy(source.uint64_data(), out.mutable_uint32_val());
    case DataType::kUInt64:
      return copy(source.uint64_data(), out.mutable_uint64_val());
    case DataType::kString:
      return copy(source.string_data(), out.mutable_string_val());
    default:
      return copy(source.int32_data(), out.mutable_int_val());
  }
}

}  // namespace

Nd4jDataType ToNd4j(DataType type) {
  const auto* found = std::ranges::find(kTypes, type);
  return found == kTypes.end() ? Nd4jDataType::kUndefined : static_cast<Nd4jDataType>(found - kTypes.begin());
}

DataType FromNd4j(Nd4jDataType type) {
  const auto index = static_cast<size_t>(type);
  return index < kTypes.size() ? kTypes[index] : DataType::kInvalid;
}

Nd4jTensor Nd4jTensor::Of(const Tensor& tensor) {
  const Nd4jDataType type = ToNd4j(tensor.dtype());
  if (type == Nd4jDataType::kUndefined) throw InvalidArgument("ND4J has no tensors of ", tensor.dtype());
  nd4j::Tensor out;
  out.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  out.set_data_type(static_cast<int32_t>(type));
  if (tensor.dtype() == DataType::kString) {
    for (const std::string_view text : tensor.values<std::string_view>()) out.add_string_data(std::string(text));
  } else if (tensor.size() > 0) {
    out.set_raw_data(tensor.bytes(), tensor.byte_size());
  }
  return {SerializeProto(out, Encoding::kBinary)};
}

Tensor Nd4jTensor::ToTensor() const {
  const auto source = Parsed<nd4j::Tensor>(message);
  const DataType dtype = FromNd4j(static_cast<Nd4jDataType>(source.data_type()));
  if (dtype == DataType::kInvalid) throw InvalidArgument("an ND4J tensor has the unknown type ", source.data_type());
  const Shape shape(std::span(source.dims().data(), source.dims_size()));
  proto::Tensor out;
  out.set_dtype(static_cast<proto::DataType>(dtype));
  ShapeToProto(shape, *out.mutable_tensor_shape());
  if (dtype != DataType::kString && !source.raw_data().empty()) {
    out.set_tensor_content(source.raw_data());
  } else if (const int64_t count = CopyValues(source, dtype, out); count != shape.num_elements()) {
    throw InvalidArgument("an ND4J tensor of shape ", shape, " holds ", count, " values");
  }
  return TensorFromProto(out);
}

ArgDescriptor ArgDescriptor::Parse(std::string_view bytes, Encoding encoding) {
  return FromProto(Parsed<nd4j::ArgDescriptor>(bytes, encoding));
}

std::string ArgDescriptor::Serialize(Encoding encoding) const { return SerializeProto(ToProto(*this), encoding); }

OpDescriptor OpDescriptor::Parse(std::string_view bytes, Encoding encoding) {
  return FromProto(Parsed<nd4j::OpDescriptor>(bytes, encoding));
}

std::string OpDescriptor::Serialize(Encoding encoding) const { return SerializeProto(ToProto(*this), encoding); }

OpDescriptorList OpDescriptorList::Parse(std::string_view bytes, Encoding encoding) {
  const auto source = Parsed<nd4j::OpDescriptorList>(bytes, encoding);
  OpDescriptorList list{.ops = {}, .other_fields = UnknownFieldsOf(source)};
  for (const nd4j::OpDescriptor& op : source.oplist()) list.ops.push_back(FromProto(op));
  return list;
}

std::string OpDescriptorList::Serialize(Encoding encoding) const {
  auto out = Parsed<nd4j::OpDescriptorList>(other_fields);
  for (const OpDescriptor& op : ops) *out.add_oplist() = ToProto(op);
  return SerializeProto(out, encoding);
}

const OpDescriptor* OpDescriptorList::Find(std::string_view name) const {
  const auto found = std::ranges::find(ops, name, &OpDescriptor::name);
  return found == ops.end() ? nullptr : &*found;
}

std::string ToString(ArgDescriptor::Type type) {
  return NameOrNumber(*nd4j::ArgDescriptor::Type_descriptor(), static_cast<int>(type));
}

std::string ToString(OpDescriptor::Declaration declaration) {
  return NameOrNumber(*nd4j::OpDescriptor::Declaration_descriptor(), static_cast<int>(declaration));
}

std::string Delimited(std::string_view message) {
  std::array<uint8_t, 10> length{};
  uint8_t* end = pb::io::CodedOutputStream::WriteVarint64ToArray(message.size(), length.data());
  return std::string(length.data(), end).append(message);
}

std::string_view TakeDelimited(std::string_view& stream) {
  ByteReader in(stream, "a length-delimited message");
  const std::string_view message = in.Bytes(in.Varint());
  stream.remove_prefix(message.data() + message.size() - stream.data());
  return message;
}

std::vector<Nd4jMapping> ParseNd4jMappings(std::string_view bytes, Encoding encoding) {
  const auto set = Parsed<nd4j::MappingSet>(bytes, encoding);
  std::vector<Nd4jMapping> mappings;
  for (const nd4j::MappingSet::Mapping& mapping : set.mappings()) {
    mappings.push_back({mapping.frameworkname(), mapping.inputframeworkopname(), mapping.opname()});
  }
  return mappings;
}

}  // namespace headrace

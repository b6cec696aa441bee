#include "headrace/formats/tensor_proto.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>

#include "headrace/base/arithmetic.h"
#include "headrace/formats/byte_reader.h"
#include "headrace/formats/proto/tensor.pb.h"
#include "headrace/formats/proto_io.h"
#include "headrace/tensor/string_writer.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// A list that is short is filled up with its last value, and an empty one with zeros.
template <class Stored, class Values>
void FillFrom(const Values& values, Tensor& tensor, int64_t per_element = 1) {
  const std::span<Stored> out(reinterpret_cast<Stored*>(tensor.bytes()), tensor.size() * per_element);
  const int64_t given = std::min<int64_t>(values.size() / per_element * per_element, std::ssize(out));
  std::transform(values.begin(), values.begin() + given, out.begin(),
                 [](auto value) { return static_cast<Stored>(value); });
  for (int64_t i = given; i < std::ssize(out); ++i) out[i] = given == 0 ? Stored() : out[i - per_element];
}

void FillStrings(const proto::Tensor& source, Tensor& tensor) {
  StringWriter writer(tensor);
  if (!source.tensor_content().empty()) {
    // All the lengths come first.
    ByteReader in(source.tensor_content(), "a string tensor");
    std::vector<uint64_t> lengths;
    for (int64_t i = 0; i < tensor.size(); ++i) lengths.push_back(in.Varint());
    for (int64_t i = 0; i < tensor.size(); ++i) writer.Set(i, in.Bytes(lengths[i]));
    return;
  }
  const std::span<std::string_view> strings = tensor.values<std::string_view>();
  const int given = static_cast<int>(std::min<int64_t>(source.string_val_size(), tensor.size()));
  for (int i = 0; i < given; ++i) writer.Set(i, source.string_val(i));
  if (given > 0) std::fill(strings.begin() + given, strings.end(), strings[given - 1]);
}

void FillNumbers(const proto::Tensor& source, Tensor& tensor) {
  switch (tensor.dtype()) {
    case DataType::kFloat:
      return FillFrom<float>(source.float_val(), tensor);
    case DataType::kDouble:
      return FillFrom<double>(source.double_val(), tensor);
    case DataType::kComplex64:
      return FillFrom<float>(source.scomplex_val(), tensor, 2);
    case DataType::kComplex128:
      return FillFrom<double>(source.dcomplex_val(), tensor, 2);
    case DataType::kHalf:
    case DataType::kBFloat16:
      return FillFrom<uint16_t>(source.half_val(), tensor);
    case DataType::kBool:
      return FillFrom<bool>(source.bool_val(), tensor);
    case DataType::kInt64:
      return FillFrom<int64_t>(source.int64_val(), tensor);
    case DataType::kUInt32:
      return FillFrom<uint32_t>(source.uint32_val(), tensor);
    case DataType::kUInt64:
      return FillFrom<uint64_t>(source.uint64_val(), tensor);
    default:
      Dispatch(Types<int32_t, int16_t, int8_t, uint16_t, uint8_t>(), StorageType(tensor.dtype()),
               [&]<class T>() { FillFrom<T>(source.int_val(), tensor); });
  }
}

}  // namespace

DataType TypeFromProto(int number) {
  constexpr int kReferenceOffset = 100;
  const bool is_reference = number > kReferenceOffset && proto::DataType_IsValid(number);
  return static_cast<DataType>(is_reference ? number - kReferenceOffset : number);
}

PartialShape ShapeFromProto(const proto::TensorShape& shape) {
  if (shape.unknown_rank()) return {};
  PartialShape result = PartialShape::Scalar();
  for (const auto& dim : shape.dim()) result.Append(dim.size() < 0 ? Dim() : Dim(dim.size()));
  return result;
}

Shape FullShapeFromProto(const proto::TensorShape& shape) {
  const PartialShape partial = ShapeFromProto(shape);
  if (!partial.known()) throw InvalidArgument("a stored tensor has the incomplete shape ", partial);
  return partial.ToShape();
}

Tensor TensorFromProto(const proto::Tensor& tensor) {
  const DataType dtype = TypeFromProto(tensor.dtype());
  if (HoldsObjects(dtype)) throw Unimplemented("constants of type ", dtype, " are not supported");
  const Shape shape = FullShapeFromProto(tensor.tensor_shape());
  const std::string& content = tensor.tensor_content();
  if (dtype != DataType::kString && !content.empty() &&
      std::ssize(content) != CheckedMul(shape.num_elements(), SizeOf(dtype))) {
    throw InvalidArgument("a stored ", dtype, " tensor of shape ", shape, " has ", content.size(), " bytes");
  }
  Tensor result(dtype, shape);
  if (dtype == DataType::kString) {
    FillStrings(tensor, result);
  } else if (content.empty()) {
    FillNumbers(tensor, result);
  } else {
    std::memcpy(result.bytes(), content.data(), content.size());
    NormalizeBools(result);
  }
  return result;
}

void ShapeToProto(const PartialShape& shape, proto::TensorShape& out) {
  out.set_unknown_rank(!shape.has_rank());
  for (const Dim dim : shape) out.add_dim()->set_size(dim.known() ? dim.value() : -1);
}

void TensorToProto(const Tensor& tensor, proto::Tensor& out) {
  if (HoldsObjects(tensor.dtype())) throw Unimplemented("a tensor of type ", tensor.dtype(), " cannot be serialized");
  out.set_dtype(static_cast<proto::DataType>(tensor.dtype()));
  ShapeToProto(tensor.shape(), *out.mutable_tensor_shape());
  if (tensor.dtype() == DataType::kString) {
    for (const std::string_view text : tensor.values<std::string_view>()) out.add_string_val(std::string(text));
  } else if (tensor.byte_size() > 0) {
    out.set_tensor_content(tensor.bytes(), tensor.byte_size());
  }
}

std::string SerializeTensorProto(const Tensor& tensor) {
  proto::Tensor message;
  TensorToProto(tensor, message);
  return SerializeProto(message, Encoding::kBinary);
}

std::string SerializePackedTensorProto(const Tensor& tensor) {
  proto::Tensor message;
  TensorToProto(tensor, message);
  for (const std::string& text : message.string_val()) {
    std::array<uint8_t, 10> varint{};
    uint8_t* end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(text.size(), varint.data());
    message.mutable_tensor_content()->append(varint.data(), end);
  }
  for (const std::string& text : message.string_val()) message.mutable_tensor_content()->append(text);
  message.clear_string_val();
  return SerializeProto(message, Encoding::kBinary);
}

Tensor ParseTensorProto(std::string_view bytes) {
  proto::Tensor message;
  ParseProto(bytes, Encoding::kBinary, "a TensorProto", message);
  return TensorFromProto(message);
}

void NormalizeBools(Tensor& tensor) {
  if (tensor.dtype() != DataType::kBool) return;
  for (uint8_t& value : tensor.values<uint8_t>()) value = value != 0 ? 1 : 0;
}

}  // namespace headrace

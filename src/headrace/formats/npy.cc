#include "headrace/formats/npy.h"

#include <isa-l/crc.h>
#include <unicode/utf8.h>

#include <algorithm>

#include "absl/strings/str_split.h"
#include "headrace/base/arithmetic.h"
#include "headrace/formats/byte_reader.h"
#include "headrace/formats/csv/numbers.h"
#include "headrace/formats/tensor_proto.h"
#include "headrace/tensor/strided_copy.h"
#include "headrace/tensor/string_writer.h"

namespace headrace {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::array<std::pair<std::string_view, DataType>, 14> kTypes = {{
    {"b1", DataType::kBool},
    {"i1", DataType::kInt8},
    {"i2", DataType::kInt16},
    {"i4", DataType::kInt32},
    {"i8", DataType::kInt64},
    {"u1", DataType::kUInt8},
    {"u2", DataType::kUInt16},
    {"u4", DataType::kUInt32},
    {"u8", DataType::kUInt64},
    {"f2", DataType::kHalf},
    {"f4", DataType::kFloat},
    {"f8", DataType::kDouble},
    {"c8", DataType::kComplex64},
    {"c16", DataType::kComplex128},
}};

// The header is a Python dict. This gives what follows a key, up to `close`.
std::string_view HeaderValue(std::string_view header, std::string_view key, std::string_view open, char close) {
  const size_t at = header.find(StrCat("'", key, "':"));
  const std::string_view rest = at == std::string_view::npos ? "" : TrimSpace(header.substr(at + key.size() + 3));
  const size_t end = rest.find(close, open.size());
  if (!rest.starts_with(open) || end == std::string_view::npos)
    throw InvalidArgument("the npy header has no plain ", Quote(key));
  return rest.substr(open.size(), end - open.size());
}

Shape HeaderShape(std::string_view header) {
  std::vector<int64_t> sizes;
  for (const auto word :
       absl::StrSplit(std::string(HeaderValue(header, "shape", "(", ')')), ',', absl::SkipWhitespace())) {
    if (!ParseNumber({word.data(), word.size()}, sizes.emplace_back()))
      throw InvalidArgument("the npy header's shape is not numbers");
  }
  return Shape(sizes);
}

std::string Utf8Of(std::string_view code_points) {
  std::string text(code_points.size(), '\0');
  auto* bytes = reinterpret_cast<uint8_t*>(text.data());
  int64_t size = 0;
  for (ByteReader in(code_points, "a string"); !in.empty();) {
    const auto code_point = in.Fixed<uint32_t>();
    if (code_point > 0x10FFFF) in.Fail();
    U8_APPEND_UNSAFE(bytes, size, code_point);
  }
  text.resize(size);
  return text;
}

Tensor DecodeStrings(std::string_view data, const Shape& shape, int64_t item_bytes, bool is_unicode) {
  Tensor tensor(DataType::kString, shape);
  StringWriter writer(tensor);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const std::string_view item = data.substr(i * item_bytes, item_bytes);
    const std::string text = is_unicode ? Utf8Of(item) : std::string(item);
    writer.Set(i, std::string_view(text).substr(0, text.find_last_not_of('\0') + 1));
  }
  return tensor;
}

Tensor FromColumnMajor(const Tensor& stored) {
  const auto strides = StridesOf(stored.shape());
  std::vector<StridedCopy::Axis> axes;
  for (int axis = 0; axis < stored.rank(); ++axis)
    axes.push_back({stored.dim(axis), stored.shape().Product(0, axis), strides[axis]});
  Tensor tensor(stored.dtype(), stored.shape());
  StridedCopy(axes, stored.element_size()).Run(stored.bytes(), tensor.bytes());
  tensor.Keep(stored);
  return tensor;
}

template <class T>
void AppendFixed(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

}  // namespace

Tensor ParseNpy(std::string_view file) {
  if (file.starts_with("PK")) throw InvalidArgument("this is an npz archive; give one of its arrays as an npy file");
  if (!file.starts_with(kMagic)) throw InvalidArgument("this is not an npy file");
  ByteReader in(file.substr(kMagic.size()), "the npy file");
  const bool is_version_1 = in.Bytes(2)[0] == 1;
  const std::string_view header = in.Bytes(is_version_1 ? in.Fixed<uint16_t>() : in.Fixed<uint32_t>());
  const std::string_view descr = HeaderValue(header, "descr", "'", '\'');
  const Shape shape = HeaderShape(header);
  const char kind = descr.size() < 2 ? '?' : descr[1];
  if (kind == 'O') throw InvalidArgument("the array holds Python objects; save it with a dtype such as str or float32");
  const bool is_text = kind == 'S' || kind == 'U';
  const auto* type = std::ranges::find_if(
      kTypes, [&](const auto& entry) { return descr.size() > 1 && entry.first == descr.substr(1); });
  int32_t length = 0;
  if ((!is_text && type == kTypes.end()) || !ParseNumber(descr.substr(2), length) || length <= 0) {
    throw InvalidArgument("the NumPy type ", Quote(descr), " is not supported");
  }
  const int64_t item_bytes = kind == 'U' ? int64_t{4} * length : length;
  std::string data(in.Bytes(CheckedMul(shape.num_elements(), item_bytes)));
  const int64_t word = is_text ? (kind == 'U' ? 4 : 1) : length / (kind == 'c' ? 2 : 1);
  for (auto at = data.begin(); descr[0] == '>' && at != data.end(); at += word) std::reverse(at, at + word);
  Tensor tensor = is_text ? DecodeStrings(data, shape, item_bytes, kind == 'U')
                          : Tensor::Borrow(type->second, shape, data.data()).Clone();
  NormalizeBools(tensor);
  return HeaderValue(header, "fortran_order", "", 'e') == "Tru" ? FromColumnMajor(tensor) : tensor;
}

std::string SerializeNpy(const Tensor& tensor) {
  std::string descr;
  std::string data;
  if (tensor.dtype() == DataType::kString) {
    size_t width = 1;
    for (const std::string_view text : tensor.values<std::string_view>()) width = std::max(width, text.size());
    descr = StrCat("|S", width);
    for (const std::string_view text : tensor.values<std::string_view>())
      data.append(text).append(width - text.size(), '\0');
  } else if (tensor.dtype() == DataType::kBFloat16) {
    descr = "<f4";
    for (const float value : tensor.values<BFloat16>()) AppendFixed(data, value);
  } else {
    const auto* type =
        std::ranges::find(kTypes, StorageType(tensor.dtype()), [](const auto& entry) { return entry.second; });
    if (type == kTypes.end()) throw InvalidArgument("NumPy has no type for ", tensor.dtype());
    descr = StrCat("<", type->first);
    data.assign(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
  }
  std::string header = StrCat("{'descr': '", descr, "', 'fortran_order': False, 'shape': (", StrJoin(tensor.shape()),
                              tensor.rank() == 1 ? "," : "", "), }");
  constexpr int64_t kPreambleBytes = 10;
  header.resize(RoundUp(kPreambleBytes + std::ssize(header) + 1, 64) - kPreambleBytes - 1, ' ');
  std::string file = StrCat(kMagic, '\x01', '\0');
  AppendFixed(file, static_cast<uint16_t>(header.size() + 1));
  return file.append(header).append("\n").append(data);
}

std::string SerializeNpz(const std::map<std::string, Tensor>& tensors) {
  std::string archive;
  std::string directory;
  for (const auto& [key, tensor] : tensors) {
    const std::string name = key + ".npy";
    const std::string data = SerializeNpy(tensor);
    if (archive.size() + directory.size() + data.size() > UINT32_MAX - (size_t{1} << 20) || name.size() > UINT16_MAX ||
        tensors.size() > UINT16_MAX) {
      throw ResourceExhausted("the outputs are too large for an npz file, which holds 4 GiB");
    }
    // What a file's own header and its directory entry share: version 2.0, UTF-8 names, stored, dated 1980-01-01.
    std::string common("\x14\x00\x00\x08\x00\x00\x00\x00\x21\x00", 10);
    AppendFixed(common, crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(data.data()), data.size()));
    AppendFixed(common, static_cast<uint32_t>(data.size()));
    AppendFixed(common, static_cast<uint32_t>(data.size()));
    AppendFixed(common, static_cast<uint32_t>(name.size()));  // And no extra field.
    directory.append("PK\x01\x02\x14\x00", 6).append(common).append(10, '\0');
    AppendFixed(directory, static_cast<uint32_t>(archive.size()));
    directory += name;
    archive.append("PK\x03\x04").append(common).append(name).append(data);
  }
  std::string end("PK\x05\x06\x00\x00\x00\x00", 8);
  AppendFixed(end, static_cast<uint16_t>(tensors.size()));
  AppendFixed(end, static_cast<uint16_t>(tensors.size()));
  AppendFixed(end, static_cast<uint32_t>(directory.size()));
  AppendFixed(end, static_cast<uint32_t>(archive.size()));
  return archive.append(directory).append(end).append(2, '\0');
}

}  // namespace headrace

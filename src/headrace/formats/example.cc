#include "headrace/formats/example.h"

#include <algorithm>
#include <array>
#include <new>

#include "headrace/base/small_copy.h"
#include "headrace/formats/byte_reader.h"

namespace headrace {
namespace {

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Walks the fields of a protobuf message.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : reader_(message, "the record") {}

  [[gnu::always_inline]] bool Next() {
    if (reader_.empty()) return false;
    // Nearly every field has a tag and a length of one byte each.
    const std::string_view rest = reader_.rest();
    if (rest.size() >= 2 && (rest[0] & 0x87) == kDelimited && (rest[1] & 0x80) == 0) [[likely]] {
      tag_ = rest[0];
      bytes_ = reader_.Bytes(2 + rest[1]);
      bytes_.remove_prefix(2);
    } else {
      ReadAnyField();
    }
    return true;
  }

  bool Is(int number, WireType type) const { return tag_ == static_cast<uint64_t>(number << 3 | type); }
  // The field's value as it is encoded, without a length.
  std::string_view bytes() const { return bytes_; }
  [[noreturn]] void Fail() const { reader_.Fail(); }

 private:
  void ReadAnyField() {
    tag_ = reader_.Varint();
    const std::string_view rest = reader_.rest();
    switch (tag_ & 7) {
      case kVarint:
        reader_.Varint();
        bytes_ = rest.substr(0, rest.size() - reader_.rest().size());
        break;
      case kFixed64:
        bytes_ = reader_.Bytes(8);
        break;
      case kDelimited:
        bytes_ = reader_.Bytes(reader_.Varint());
        break;
      case kFixed32:
        bytes_ = reader_.Bytes(4);
        break;
      default:
        Fail();
    }
  }

  ByteReader reader_;
  uint64_t tag_ = 0;
  std::string_view bytes_;
};

// A record comes as an op's input, so damage is the caller's fault rather than lost data.
template <class Read>
[[gnu::always_inline]] inline void AsInput(const Read& read) {
  try {
    read();
  } catch (const Error& error) {
    throw InvalidArgument(error.message());
  }
}

// Whether the message is one delimited field with this number, and short enough for a length of one byte.
bool IsOneShortField(std::string_view message, int number) {
  return message.size() >= 2 && message[0] == (number << 3 | kDelimited) &&
         static_cast<int8_t>(message[1]) == std::ssize(message) - 2;
}

// The type of list in each field of a Feature.
constexpr std::array kListTypes = {DataType::kInvalid, DataType::kString, DataType::kFloat, DataType::kInt64};

// How many values one field of a list holds, or -1 if the last is cut short. Numbers come packed, or one to a field.
int64_t CountValues(std::string_view field, DataType dtype) {
  if (dtype == DataType::kString) return 1;
  if (dtype == DataType::kFloat) return field.size() % sizeof(float) == 0 ? std::ssize(field) / 4 : -1;
  const auto ends_varint = [](char byte) { return (byte & 0x80) == 0; };
  return field.empty() || ends_varint(field.back()) ? std::ranges::count_if(field, ends_varint) : -1;
}

// For a field that CountValues has passed. Gives the end of what it wrote.
[[gnu::always_inline]] inline std::byte* ReadValues(std::string_view field, DataType dtype, std::byte* elements) {
  if (dtype == DataType::kString) return reinterpret_cast<std::byte*>(new (elements) std::string_view(field) + 1);
  if (dtype == DataType::kFloat) {
    CopyBytes(field.data(), elements, field.size());
    return elements + field.size();
  }
  auto* numbers = reinterpret_cast<uint64_t*>(elements);
  uint64_t number = 0;
  unsigned shift = 0;
  for (const char byte : field) {
    if (shift < 64) number |= uint64_t{byte & 0x7FU} << std::exchange(shift, shift + 7);
    if ((byte & 0x80) != 0) continue;
    *numbers++ = std::exchange(number, 0);
    shift = 0;
  }
  return reinterpret_cast<std::byte*>(numbers);
}

// The name and the message, which is not null even if it is absent.
[[gnu::always_inline]] inline std::pair<std::string_view, std::string_view> ReadMapEntry(std::string_view entry) {
  const size_t name_end = entry.size() >= 2 ? 2 + static_cast<uint8_t>(entry[1]) : SIZE_MAX;
  if (name_end <= entry.size() && IsOneShortField(entry.substr(0, name_end), 1) &&
      IsOneShortField(entry.substr(name_end), 2)) [[likely]] {
    return {entry.substr(2, name_end - 2), entry.substr(name_end + 2)};
  }
  std::string_view name;
  std::string_view message = "";
  for (FieldReader field(entry); field.Next();) {
    if (field.Is(1, kDelimited)) {
      name = field.bytes();
    } else if (field.Is(2, kDelimited)) {
      message = field.bytes();
    } else {
      field.Fail();
    }
  }
  return {name, message};
}

// Names are short, so calling memcmp would cost more than comparing.
bool IsSameName(std::string_view a, std::string_view b) {
  const auto same_word = [&](size_t at) { return std::memcmp(a.data() + at, b.data() + at, sizeof(uint64_t)) == 0; };
  if (a.size() != b.size()) return false;
  if (a.size() < sizeof(uint64_t)) return std::ranges::equal(a, b, [](char x, char y) { return x == y; });
  for (size_t at = 0; at + sizeof(uint64_t) < a.size(); at += sizeof(uint64_t)) {
    if (!same_word(at)) return false;
  }
  return same_word(a.size() - sizeof(uint64_t));
}

}  // namespace

EncodedFeature::EncodedFeature(std::string_view message) {
  // Nearly every feature is a short list that has one field.
  if (message.size() >= 4) {
    const int kind = (message[0] >> 3) & 3;
    if (kind != 0 && IsOneShortField(message, kind) && IsOneShortField(message.substr(2), 1)) {
      dtype_ = kListTypes[kind];
      bytes_ = message.substr(4);
      size_ = static_cast<int32_t>(CountValues(bytes_, dtype_));
      is_one_field_ = size_ >= 0;
    }
  }
  if (!is_one_field_ && !message.empty()) MeasureList(message);
}

void EncodedFeature::MeasureList(std::string_view message) {
  AsInput([&] {
    FieldReader list(message);
    list.Next();
    for (int kind = 1; kind < std::ssize(kListTypes); ++kind) {
      if (list.Is(kind, kDelimited)) dtype_ = kListTypes[kind];
    }
    if (dtype_ == DataType::kInvalid || message.size() > INT32_MAX) list.Fail();
    const WireType unpacked = dtype_ == DataType::kFloat ? kFixed32 : dtype_ == DataType::kInt64 ? kVarint : kDelimited;
    bytes_ = list.bytes();
    size_ = 0;
    for (FieldReader field(bytes_); field.Next();) {
      const int64_t count = CountValues(field.bytes(), dtype_);
      if (count < 0 || !(field.Is(1, kDelimited) || field.Is(1, unpacked))) field.Fail();
      size_ += static_cast<int32_t>(count);
    }
  });
}

void EncodedFeature::ReadInto(std::byte* elements) const {
  if (is_one_field_) {
    ReadValues(bytes_, dtype_, elements);
  } else {
    for (FieldReader field(bytes_); field.Next();) elements = ReadValues(field.bytes(), dtype_, elements);
  }
}

void ReadFeatureList(std::string_view message, std::vector<EncodedFeature>& steps) {
  AsInput([&] {
    for (FieldReader step(message); step.Next();) {
      if (!step.Is(1, kDelimited)) step.Fail();
      steps.emplace_back(step.bytes());
    }
  });
}

int FeatureFinder::LookUp(std::string_view name, size_t position) {
  const auto wanted = slots_.find(absl::string_view(name.data(), name.size()));
  if (position == last_order_.size()) last_order_.emplace_back();
  last_order_[position] = {name, wanted == slots_.end() ? -1 : wanted->second};
  return last_order_[position].slot;
}

std::span<const std::string_view> FeatureFinder::Find(std::string_view record) {
  std::ranges::fill(found_, std::string_view());
  AsInput([&] {
    size_t position = 0;
    // Records that were concatenated read as one.
    for (FieldReader part(record); part.Next();) {
      if (!part.Is(static_cast<int>(part_), kDelimited)) continue;
      for (FieldReader entry(part.bytes()); entry.Next();) {
        if (!entry.Is(1, kDelimited)) entry.Fail();
        const auto [name, message] = ReadMapEntry(entry.bytes());
        const bool as_before = position < last_order_.size() && IsSameName(last_order_[position].name, name);
        const int slot = as_before ? last_order_[position].slot : LookUp(name, position);
        if (slot >= 0) found_[slot] = message;
        ++position;
      }
    }
  });
  return found_;
}

}  // namespace headrace

#include "headrace/formats/example.h"

#include <algorithm>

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

// How many values one field of a list holds. Numbers come packed, or one to a field.
int64_t CountValues(const FieldReader& field, DataType dtype) {
  const std::string_view bytes = field.bytes();
  const bool is_delimited = field.Is(1, kDelimited);
  if (dtype == DataType::kString && is_delimited) return 1;
  if (dtype == DataType::kFloat && (is_delimited || field.Is(1, kFixed32)) && bytes.size() % 4 == 0) {
    return std::ssize(bytes) / 4;
  }
  const auto ends_varint = [](char byte) { return (byte & 0x80) == 0; };
  if (dtype == DataType::kInt64 && (is_delimited || field.Is(1, kVarint)) &&
      (bytes.empty() || ends_varint(bytes.back()))) {
    return std::ranges::count_if(bytes, ends_varint);
  }
  field.Fail();
}

}  // namespace

EncodedFeature::EncodedFeature(std::string_view message) {
  AsInput([&] {
    FieldReader kind(message);
    if (!kind.Next()) return;
    dtype_ = kind.Is(1, kDelimited) ? DataType::kString : kind.Is(2, kDelimited) ? DataType::kFloat : DataType::kInt64;
    if ((dtype_ == DataType::kInt64 && !kind.Is(3, kDelimited)) || message.size() > INT32_MAX) kind.Fail();
    list_ = kind.bytes();
    for (FieldReader field(list_); field.Next();) size_ += static_cast<int32_t>(CountValues(field, dtype_));
  });
}

void EncodedFeature::ReadInto(std::byte* elements) const {
  const auto append = [&](const void* from, size_t size) {
    CopyBytes(from, elements, size);
    elements += size;
  };
  AsInput([&] {
    for (FieldReader field(list_); field.Next();) {
      const std::string_view bytes = field.bytes();
      if (dtype_ == DataType::kString) {
        append(&bytes, sizeof(bytes));
      } else if (dtype_ == DataType::kFloat) {
        append(bytes.data(), bytes.size());
      } else {
        for (ByteReader numbers(bytes, "the record"); !numbers.empty();) {
          const uint64_t number = numbers.Varint();
          append(&number, sizeof(number));
        }
      }
    }
  });
}

void ReadFeatureList(std::string_view message, std::vector<EncodedFeature>& steps) {
  AsInput([&] {
    for (FieldReader step(message); step.Next();) {
      if (!step.Is(1, kDelimited)) step.Fail();
      steps.emplace_back(step.bytes());
    }
  });
}

int FeatureFinder::SlotOf(std::string_view name, size_t position) {
  if (position < last_order_.size() && last_order_[position].name == name) return last_order_[position].slot;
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
        std::string_view name;
        std::string_view message = "";
        for (FieldReader field(entry.bytes()); field.Next();) {
          if (!field.Is(1, kDelimited) && !field.Is(2, kDelimited)) field.Fail();
          (field.Is(1, kDelimited) ? name : message) = field.bytes();
        }
        if (const int slot = SlotOf(name, position++); slot >= 0) found_[slot] = message;
      }
    }
  });
  return found_;
}

}  // namespace headrace

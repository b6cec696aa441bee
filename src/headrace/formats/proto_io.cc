#include "headrace/formats/proto_io.h"

#include <google/protobuf/empty.pb.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <climits>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "headrace/base/error.h"
#include "headrace/formats/proto/saved_model.pb.h"

namespace headrace {
namespace {

namespace pb = google::protobuf;

class FirstError final : public pb::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    if (text_.empty()) text_ = StrCat("line ", line + 1, ", column ", column + 1, ": ", message);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// Text spells out the message inside an Any. Assets are the only ones that matter.
class AnyTypes final : public pb::TextFormat::Finder {
  const pb::Descriptor* FindAnyType(const pb::Message& /*message*/, const std::string& /*prefix*/,
                                    const std::string& name) const override {
    return name == "tensorflow.AssetFileDef" ? proto::AssetFileDef::descriptor() : pb::Empty::descriptor();
  }
};

constexpr const char* kUnknownFields = "# unknown fields, base64: ";

// Empty if the message has none.
std::string UnknownFieldsComment(const pb::Message& message) {
  const std::string bytes = UnknownFieldsOf(message);
  return bytes.empty() ? "" : kUnknownFields + absl::Base64Escape(bytes);
}

class CommentingPrinter final : public pb::TextFormat::FastFieldValuePrinter {
  void PrintMessageStart(const pb::Message& message, int /*index*/, int /*count*/, bool /*single_line*/,
                         pb::TextFormat::BaseTextGenerator* out) const override {
    const std::string comment = UnknownFieldsComment(message);
    out->PrintString(comment.empty() ? " {\n" : " { " + comment + "\n");
  }
};

// `start` is the line on which the message starts, and `places` says where its own fields do.
void ReadUnknownFields(const std::vector<absl::string_view>& lines, absl::string_view start, const std::string& opening,
                       const pb::TextFormat::ParseInfoTree& places, pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    const bool repeated = field->is_repeated();
    for (int i = 0; i < (repeated ? reflection.FieldSize(message, field) : 1); ++i) {
      const pb::TextFormat::ParseInfoTree* inner = places.GetTreeForNested(field, repeated ? i : -1);
      const auto line = static_cast<size_t>(places.GetLocation(field, repeated ? i : -1).line);
      if (inner == nullptr || line >= lines.size()) continue;
      ReadUnknownFields(lines, lines[line], field->name() + " { ", *inner,
                        *(repeated ? reflection.MutableRepeatedMessage(&message, field, i)
                                   : reflection.MutableMessage(&message, field)));
    }
  }
  start = absl::StripAsciiWhitespace(start);
  if (!absl::ConsumePrefix(&start, opening + kUnknownFields)) return;
  std::string bytes;
  if (!absl::Base64Unescape(start, &bytes) || !message.MergeFromString(bytes)) {
    throw InvalidArgument("the comment that holds unknown fields, ", Quote(std::string(start)), ", is damaged");
  }
}

}  // namespace

void ParseProto(std::string_view bytes, Encoding encoding, std::string_view what, pb::Message& message) {
  if (bytes.size() > INT_MAX)
    throw InvalidArgument("this is not ", what, ": it is larger than the format's limit of 2 GiB");
  if (encoding == Encoding::kBinary) {
    if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return;
    throw InvalidArgument("this is not ", what, ", or it is cut short or damaged");
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  constexpr int kDeepestNesting = 100;
  FirstError error;
  const AnyTypes any_types;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetFinder(&any_types);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDeepestNesting);
  const bool has_unknown_fields = bytes.find(kUnknownFields) != std::string_view::npos;
  pb::TextFormat::ParseInfoTree places;
  if (has_unknown_fields) parser.WriteLocationsTo(&places);
  pb::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  if (!parser.Parse(&stream, &message)) throw InvalidArgument("this is not ", what, " in text form: ", error.text());
  if (!has_unknown_fields) return;
  const std::vector<absl::string_view> lines = absl::StrSplit(absl::string_view(bytes.data(), bytes.size()), '\n');
  ReadUnknownFields(lines, lines.front(), "", places, message);
}

std::string SerializeProto(const pb::Message& message, Encoding encoding) {
  if (const size_t size = message.ByteSizeLong(); size > INT_MAX) {
    throw ResourceExhausted("the message has ", size, " bytes, but the format's limit is 2 GiB");
  }
  if (encoding == Encoding::kBinary) return message.SerializeAsString();
  pb::TextFormat::Printer printer;
  printer.SetHideUnknownFields(true);
  printer.SetDefaultFieldValuePrinter(new CommentingPrinter);
  std::string text;
  HEADRACE_CHECK(printer.PrintToString(message, &text));
  const std::string comment = UnknownFieldsComment(message);
  return comment.empty() ? text : StrCat(comment, "\n", text);
}

std::string UnknownFieldsOf(const pb::Message& message) {
  std::string bytes;
  message.GetReflection()->GetUnknownFields(message).SerializeToString(&bytes);
  return bytes;
}

}  // namespace headrace

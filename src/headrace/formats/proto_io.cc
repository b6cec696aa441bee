#include "headrace/formats/proto_io.h"

#include <google/protobuf/empty.pb.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <climits>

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
  pb::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  if (!parser.Parse(&stream, &message)) throw InvalidArgument("this is not ", what, " in text form: ", error.text());
}

std::string SerializeProto(const pb::Message& message, Encoding encoding) {
  if (const size_t size = message.ByteSizeLong(); size > INT_MAX) {
    throw ResourceExhausted("the message has ", size, " bytes, but the format's limit is 2 GiB");
  }
  if (encoding == Encoding::kBinary) return message.SerializeAsString();
  pb::TextFormat::Printer printer;
  printer.SetHideUnknownFields(true);
  std::string text;
  HEADRACE_CHECK(printer.PrintToString(message, &text));
  return text;
}

}  // namespace headrace

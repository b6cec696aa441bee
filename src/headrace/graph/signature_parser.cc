#include <algorithm>
#include <cctype>
#include <charconv>

#include "absl/strings/escaping.h"
#include "headrace/graph/attr_list.h"
#include "headrace/graph/signature.h"

namespace headrace {
namespace {

using Kind = AttrValue::Kind;

// Reads text of our own, so a fault in it is INTERNAL.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : whole_(text), rest_(text) {}

  bool AtEnd() {
    SkipSpaces();
    return rest_.empty();
  }

  bool At(std::string_view token) {
    SkipSpaces();
    return rest_.starts_with(token);
  }

  bool Accept(std::string_view token) {
    if (!At(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Fail();
  }

  // A name or a number.
  std::string_view Word() {
    SkipSpaces();
    const auto* end = std::ranges::find_if(
        rest_, [](char c) { return std::isalnum(c) == 0 && c != '_' && c != '-' && c != '+' && c != '.'; });
    if (end == rest_.begin()) Fail();
    return Take(end - rest_.begin());
  }

  template <class T>
  T Number() {
    const std::string_view word = Word();
    T value{};
    if (std::from_chars(word.data(), word.data() + word.size(), value).ptr != word.data() + word.size()) Fail();
    return value;
  }

  DataType Type() { return TypeNamed(Word()); }

  DataType TypeNamed(std::string_view name) const {
    const std::optional<DataType> type = name == "invalid" ? DataType::kInvalid : ParseDataType(name);
    if (!type) Fail();
    return *type;
  }

  std::string Quoted() {
    Expect("'");
    std::string text;
    if (!absl::CUnescape(std::string(Take(std::min(rest_.find('\''), rest_.size()))), &text)) Fail();
    Expect("'");
    return text;
  }

  // Calls `item` for each of the comma-separated items up to `close`.
  template <class Item>
  void Items(std::string_view open, std::string_view close, const Item& item) {
    Expect(open);
    if (Accept(close)) return;
    item();
    while (Accept(",")) item();
    Expect(close);
  }

  [[noreturn]] void Fail() const {
    throw Internal("cannot read the op definition ", Quote(whole_), " at ", Quote(rest_));
  }

 private:
  void SkipSpaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  std::string_view Take(size_t size) { return std::exchange(rest_, rest_.substr(size)).substr(0, size); }

  std::string_view whole_;
  std::string_view rest_;
};

void ReadAllowed(Scanner& in, AttrDef& attr) {
  constexpr std::string_view kReal =
      "float, double, int32, uint8, int16, int8, int64, bfloat16, uint16, half, uint32, uint64";
  constexpr std::string_view kQuantized = "qint8, quint8, qint32, qint16, quint16";
  attr.kind = Kind::kType;
  in.Items("{", "}", [&] {
    if (in.At("'")) {
      attr.kind = Kind::kString;
      attr.allowed.strings.push_back(in.Quoted());
      return;
    }
    const std::string_view word = in.Word();
    std::string members;
    if (word == "realnumbertype") members = StrCat("{", kReal, "}");
    if (word == "quantizedtype") members = StrCat("{", kQuantized, "}");
    if (word == "numbertype") members = StrCat("{", kReal, ", complex64, complex128, ", kQuantized, "}");
    if (members.empty()) {
      attr.allowed.types.push_back(in.TypeNamed(word));
    } else {
      Scanner group(members);
      ReadAllowed(group, attr);
    }
  });
}

PartialShape ReadShape(Scanner& in) {
  if (in.Accept("?")) return {};
  std::vector<int64_t> sizes;
  in.Items("[", "]", [&] { sizes.push_back(in.Number<int64_t>()); });
  return PartialShape::FromSizes(sizes);
}

AttrValue ReadValue(Scanner& in, Kind kind) {
  switch (kind) {
    case Kind::kString:
      return in.Quoted();
    case Kind::kInt:
      return in.Number<int64_t>();
    case Kind::kFloat:
      return in.Number<float>();
    case Kind::kBool:
      return in.Word() == "true";
    case Kind::kType:
      return in.Type();
    case Kind::kShape:
      return ReadShape(in);
    case Kind::kFunction:
      return FunctionName{in.Quoted()};
    default:
      in.Fail();
  }
}

AttrValue ReadList(Scanner& in, Kind kind) {
  AttrList list;
  in.Items("[", "]", [&] { AppendTo(list, ReadValue(in, kind)); });
  return list;
}

AttrDef ReadAttr(Scanner& in) {
  AttrDef attr{.name = std::string(in.Word())};
  in.Expect(":");
  const bool is_list = in.Accept("list(");
  if (in.At("{")) {
    ReadAllowed(in, attr);
  } else {
    SetKind(attr, in.Word());
  }
  if (attr.kind == Kind::kNone) in.Fail();
  if (is_list) in.Expect(")");
  attr.is_list = is_list;
  attr.has_minimum = in.Accept(">=");
  if (attr.has_minimum) attr.minimum = in.Number<int64_t>();
  if (in.Accept("=")) attr.default_value = is_list ? ReadList(in, attr.kind) : ReadValue(in, attr.kind);
  return attr;
}

ArgDef ReadArg(Scanner& in, const Signature& signature) {
  ArgDef arg{.name = std::string(in.Word())};
  in.Expect(":");
  arg.is_ref = in.Accept("Ref(");
  std::string_view type = in.Word();
  if (in.Accept("*")) arg.number_attr = std::exchange(type, in.Word());
  if (const AttrDef* attr = signature.FindAttr(type)) {
    (attr->is_list ? arg.type_list_attr : arg.type_attr) = type;
  } else {
    arg.type = in.TypeNamed(type);
  }
  if (arg.is_ref) in.Expect(")");
  return arg;
}

}  // namespace

Signature ParseSignature(std::string_view arguments, std::string_view attrs) {
  Signature signature;
  for (Scanner in(attrs); !in.AtEnd();) {
    signature.attrs.push_back(ReadAttr(in));
    if (!in.AtEnd()) in.Expect(";");
  }
  Scanner in(arguments);
  in.Items("(", ")", [&] { signature.inputs.push_back(ReadArg(in, signature)); });
  in.Expect("->");
  in.Items("(", ")", [&] { signature.outputs.push_back(ReadArg(in, signature)); });
  if (!in.AtEnd()) in.Fail();
  return signature;
}

}  // namespace headrace

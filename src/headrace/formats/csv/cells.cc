#include "headrace/formats/csv/cells.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "headrace/formats/csv/numbers.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

constexpr auto kCellNumbers = kReals + kNarrowFloats + kBools;

bool IsWord(std::string_view text, std::string_view word) {
  return absl::EqualsIgnoreCase({text.data(), text.size()}, {word.data(), word.size()});
}

// The number with no thousands marks and a point for the decimal mark. Nothing if its groups are not of three digits.
std::optional<std::string> PlainForm(std::string_view text, DecimalMark mark) {
  const char decimal = mark == DecimalMark::kComma ? ',' : '.';
  const char group = mark == DecimalMark::kComma ? '.' : ',';
  const size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const std::string_view whole = text.substr(sign, text.find(decimal) - sign);
  if (whole.find(group) != std::string_view::npos) {
    if (whole.size() % 4 == 0 || whole.starts_with('0')) return std::nullopt;
    for (size_t i = 0; i < whole.size(); ++i) {
      if ((whole.size() - i) % 4 == 0 ? whole[i] != group : !absl::ascii_isdigit(whole[i])) return std::nullopt;
    }
  }
  if (text.find(group, sign + whole.size()) != std::string_view::npos) return std::nullopt;
  std::string plain(text);
  std::erase(plain, group);
  std::ranges::replace(plain, decimal, '.');
  return plain;
}

bool IsNumberUnder(std::string_view text, DecimalMark mark) {
  const std::optional<std::string> plain = PlainForm(text, mark);
  double ignored = 0;
  return plain && ParseNumber(*plain, ignored);
}

template <class T>
T ToFloat(std::string_view text, std::string_view plain) {
  Wide<T> wide = 0;
  if (!ParseNumber(plain, wide)) throw InvalidArgument(Quote(text), " is not a number");
  const auto value = static_cast<T>(wide);
  if (std::isinf(static_cast<Wide<T>>(value)) && plain.find_first_of("iI") == std::string_view::npos) {
    throw InvalidArgument(Quote(text), " is too large for ", kDataTypeOf<T>);
  }
  return value;
}

template <class T>
T ToInteger(std::string_view text, std::string_view plain) {
  constexpr std::string_view kWanted = std::is_same_v<T, bool> ? " is not true, false, 1 or 0" : " is not an integer";
  if (const size_t point = plain.find('.');
      point > 0 && point < plain.size() && plain.find_first_not_of('0', point + 1) == std::string_view::npos) {
    plain = plain.substr(0, point);
  }
  std::conditional_t<std::is_same_v<T, uint64_t>, uint64_t, int64_t> whole = 0;
  double real = 0;
  if (!ParseNumber(plain, whole)) {
    if (!ParseNumber(plain, real) || real != std::trunc(real)) throw InvalidArgument(Quote(text), kWanted);
    // A spreadsheet writes a long id as 1.23457E+11, having dropped its last digits.
    const size_t point = plain.find('.');
    const bool may_be_rounded = point != std::string_view::npos && std::abs(real) >= 1e11 && plain.size() < 17;
    if (may_be_rounded)
      throw InvalidArgument(Quote(text), " looks like an integer that was rounded for display; write all its digits");
    if (std::abs(real) >= 0x1p53 || (real < 0 && std::is_unsigned_v<T>))
      throw InvalidArgument(Quote(text), " does not fit ", kDataTypeOf<T>);
    whole = static_cast<decltype(whole)>(real);
  }
  if (static_cast<decltype(whole)>(static_cast<T>(whole)) != whole) {
    throw std::is_same_v<T, bool> ? InvalidArgument(Quote(text), kWanted)
                                  : InvalidArgument(Quote(text), " does not fit ", kDataTypeOf<T>);
  }
  return static_cast<T>(whole);
}

}  // namespace

bool IsMissingNumber(std::string_view text) {
  constexpr std::array<std::string_view, 8> kWords = {"", "NA", "N/A", "#N/A", "<NA>", "null", "None", "\\N"};
  text = TrimSpace(text);
  if (!text.empty() && text.back() <= '9') return false;
  return std::ranges::any_of(kWords, [&](std::string_view word) { return IsWord(text, word); });
}

DecimalMark MarkShownBy(std::string_view text) {
  text = TrimSpace(text);
  if (text.find_first_of(".,") == std::string_view::npos) return DecimalMark::kUnsettled;
  const bool point = IsNumberUnder(text, DecimalMark::kPoint);
  if (point == IsNumberUnder(text, DecimalMark::kComma)) return DecimalMark::kUnsettled;
  return point ? DecimalMark::kPoint : DecimalMark::kComma;
}

void ParseCell(std::string_view text, DecimalMark mark, Tensor& into, int64_t i) {
  std::string_view plain = TrimSpace(text);
  std::optional<std::string> rewritten;
  if (IsWord(plain, "true") || IsWord(plain, "false")) {
    plain = plain.size() == 4 ? "1" : "0";
  } else if (mark == DecimalMark::kComma || plain.find(',') != std::string_view::npos) {
    if (mark == DecimalMark::kUnsettled) mark = MarkShownBy(plain);
    if (mark == DecimalMark::kUnsettled && IsNumberUnder(plain, DecimalMark::kComma)) {
      throw InvalidArgument("the comma in ", Quote(text),
                            " may mark a fraction or thousands; say which with --decimal , or --decimal .");
    }
    rewritten = PlainForm(plain, mark);
    if (!rewritten) {
      throw InvalidArgument(Quote(text), " is not a number with the decimal mark '",
                            mark == DecimalMark::kComma ? ',' : '.', "'");
    }
    plain = *rewritten;
  }
  Dispatch(kCellNumbers, into.dtype(), [&]<class T>() {
    if constexpr (std::is_integral_v<T>) {
      into.values<T>()[i] = ToInteger<T>(text, plain);
    } else {
      into.values<T>()[i] = ToFloat<T>(text, plain);
    }
  });
}

bool IsCellType(DataType type) { return (kCellNumbers + kStrings).Contains(type); }

std::optional<size_t> FindInvalidUtf8(std::string_view text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  const auto size = std::ssize(text);
  for (int64_t at = 0; at < size;) {
    const int64_t start = at;
    UChar32 code_point = 0;
    U8_NEXT(bytes, at, size, code_point);  // NOLINT(bugprone-inc-dec-in-conditions): inside ICU's macro
    if (code_point < 0) return start;
  }
  return std::nullopt;
}

void AppendCell(std::string& out, std::string_view text, bool verbatim) {
  const char first = text.empty() ? '\0' : text[0];
  const bool is_formula = first == '=' || ((first == '+' || first == '-' || first == '@') &&
                                           text.find_first_of("(|!") != std::string_view::npos);
  // Semicolons and tabs split cells in some spreadsheets, which would bring what follows them to a cell's start.
  const bool needs_quotes = std::ranges::any_of(
      text, [](char c) { return c == ',' || c == '"' || c == '\n' || c == '\r' || c == ';' || c == '\t'; });
  if (needs_quotes) out += '"';
  if (is_formula && !verbatim) out += '\'';
  if (!needs_quotes) {
    out += text;
    return;
  }
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

}  // namespace headrace

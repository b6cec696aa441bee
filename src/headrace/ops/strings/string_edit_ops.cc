#include <unicode/locid.h>
#include <unicode/unistr.h>

#include "absl/strings/escaping.h"
#include "headrace/formats/csv/numbers.h"
#include "headrace/ops/array/fill.h"
#include "headrace/ops/strings/string_map.h"

namespace headrace {
namespace {

// Flips the case of the 26 letters from `first` on, eight bytes at a time.
std::string_view FlipLetters(std::string_view text, char first, std::string& buffer) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  buffer = text;
  buffer.resize(RoundUp(std::ssize(text), 8));
  for (size_t at = 0; at < text.size(); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, buffer.data() + at, 8);
    // Adding to seven bits carries into the eighth exactly for the bytes from some value on.
    const uint64_t low_bits = word & 0x7F * kEachByte;
    const uint64_t from_first = low_bits + (0x80 - first) * kEachByte;
    const uint64_t past_last = low_bits + (0x80 - first - 26) * kEachByte;
    word ^= (from_first & ~past_last & ~word & 0x80 * kEachByte) >> 2;
    std::memcpy(buffer.data() + at, &word, 8);
  }
  return {buffer.data(), text.size()};
}

template <bool kUpper>
Kernel MakeChangeCase(const KernelSetup& setup) {
  const std::string& encoding = setup.attrs().String("encoding");
  if (!encoding.empty() && encoding != "utf-8") {
    throw InvalidArgument("the encoding is ", Quote(encoding), ", but must be '' or 'utf-8'");
  }
  return [unicode = !encoding.empty()](RunContext& run) {
    MapStrings(run, 0.5, [&](std::string_view text, std::string& buffer) -> std::string_view {
      if (!unicode || IsAscii(text)) return FlipLetters(text, kUpper ? 'a' : 'A', buffer);
      if (text.size() > INT32_MAX / 3) throw InvalidArgument("a string of ", text.size(), " bytes is too long for ICU");
      icu::UnicodeString wide = icu::UnicodeString::fromUTF8(text);
      return (kUpper ? wide.toUpper(icu::Locale::getRoot()) : wide.toLower(icu::Locale::getRoot()))
          .toUTF8String(buffer);
    });
  };
}

void StringStrip(RunContext& run) { MapStringsTo<std::string_view>(run, 0, TrimSpace); }

bool CountsCharacters(const KernelSetup& setup) { return setup.attrs().String("unit") == "UTF8_CHAR"; }
bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

Kernel MakeStringLength(const KernelSetup& setup) {
  return [characters = CountsCharacters(setup)](RunContext& run) {
    MapStringsTo<int32_t>(run, characters ? 1 : 0, [&](std::string_view text) {
      return static_cast<int32_t>(characters ? std::ranges::count_if(text, StartsCharacter) : std::ssize(text));
    });
  };
}

// Moves a byte offset by `count` characters, backwards if that is negative. False if the text ends first.
bool Advance(std::string_view text, int64_t count, int64_t& at) {
  for (; count > 0 && at < std::ssize(text); --count) {
    do ++at;
    while (at < std::ssize(text) && !StartsCharacter(text[at]));
  }
  for (; count < 0 && at > 0; ++count) {
    do --at;
    while (at > 0 && !StartsCharacter(text[at]));
  }
  return count == 0;
}

// A negative length takes all the remaining bytes, but no characters.
std::string_view Substring(std::string_view text, int64_t position, int64_t length, bool characters) {
  int64_t start = position < 0 ? std::ssize(text) : 0;
  if (!characters) start += position;
  if (characters ? !Advance(text, position, start) : start < 0 || start > std::ssize(text)) {
    throw InvalidArgument("the position ", position, " is outside ", Quote(text));
  }
  if (!characters) return text.substr(start, length);
  int64_t end = start;
  Advance(text, std::max<int64_t>(length, 0), end);
  return text.substr(start, end - start);
}

void SubstrShape(ShapeContext& c) {
  c.SetOutput(0, c.Broadcast(c.Input(0), c.SameShape(c.Input(1), c.Input(2), "pos and len")));
}

Kernel MakeSubstr(const KernelSetup& setup) {
  return [characters = CountsCharacters(setup)](RunContext& run) {
    const Shape& shape = run.Output(0).shape();
    const int64_t step = run.Input(1).rank() == 0 ? 0 : 1;
    const Tensor texts = BroadcastTo(run.Input(0), shape);
    const Tensor all_positions = BroadcastTo(run.Input(1), step == 0 ? Shape() : shape);
    const Tensor all_lengths = BroadcastTo(run.Input(2), all_positions.shape());
    const IndexView positions(all_positions);
    const IndexView lengths(all_lengths);
    const std::span<std::string_view> parts = run.Output<std::string_view>(0);
    ParallelFor(texts.size(), characters ? 40 : 10, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        parts[i] = Substring(texts.values<std::string_view>()[i], positions[i * step], lengths[i * step], characters);
      }
    });
    run.Output(0).Keep(texts);
  };
}

Kernel MakeEncodeBase64(const KernelSetup& setup) {
  return [pad = setup.attrs().Bool("pad")](RunContext& run) {
    MapStrings(run, 2, [&](std::string_view text, std::string& buffer) -> std::string_view {
      absl::WebSafeBase64Escape({text.data(), text.size()}, &buffer);
      if (pad) buffer.resize(RoundUp(std::ssize(buffer), 4), '=');
      return buffer;
    });
  };
}

void DecodeBase64(RunContext& run) {
  MapStrings(run, 2, [](std::string_view text, std::string& buffer) -> std::string_view {
    // Abseil would skip whitespace and take dots for padding.
    const bool is_plain = std::ranges::none_of(text, [](char byte) { return byte <= ' ' || byte == '.'; });
    if (!is_plain || !absl::WebSafeBase64Unescape({text.data(), text.size()}, &buffer)) {
      throw InvalidArgument(Quote(text), " is not web-safe base64, which has - and _ in place of + and /");
    }
    return buffer;
  });
}

constexpr std::array kOps = {
    OpDef{.name = "StringLower",
          .summary = "Each string in lower case: its ASCII letters, or all if it is UTF-8.",
          .signature = "(input: string) -> (output: string)",
          .attrs = "encoding: string = ''",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeChangeCase<false>},
    OpDef{.name = "StringUpper",
          .summary = "Each string in upper case: its ASCII letters, or all if it is UTF-8.",
          .signature = "(input: string) -> (output: string)",
          .attrs = "encoding: string = ''",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeChangeCase<true>},
    OpDef{.name = "StringStrip",
          .summary = "Each string without whitespace at its ends.",
          .signature = "(input: string) -> (output: string)",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = Plain<StringStrip>},
    OpDef{.name = "StringLength",
          .summary = "Each string's length in bytes or UTF-8 characters.",
          .signature = "(input: string) -> (output: int32)",
          .attrs = "unit: {'BYTE', 'UTF8_CHAR'} = 'BYTE'",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeStringLength},
    OpDef{.name = "Substr",
          .summary = "A part of each string, by position and length in bytes or UTF-8 characters.",
          .signature = "(input: string, pos: T, len: T) -> (output: string)",
          .attrs = "T: {int32, int64}; unit: {'BYTE', 'UTF8_CHAR'} = 'BYTE'",
          .traits = Trait::kPure,
          .shape = SubstrShape,
          .kernel = MakeSubstr},
    OpDef{.name = "EncodeBase64",
          .summary = "Each string in web-safe base64.",
          .signature = "(input: string) -> (output: string)",
          .attrs = "pad: bool = false",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeEncodeBase64},
    OpDef{.name = "DecodeBase64",
          .summary = "The bytes of each string of web-safe base64.",
          .signature = "(input: string) -> (output: string)",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = Plain<DecodeBase64>},
};

}  // namespace

OpTable StringEditOps() { return kOps; }

}  // namespace headrace

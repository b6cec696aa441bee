#include <unicode/ucnv.h>
#include <unicode/uscript.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <memory>

#include "headrace/ops/ragged/row_splits.h"
#include "headrace/ops/strings/string_map.h"
#include "headrace/tensor/string_writer.h"

namespace headrace {
namespace {

constexpr UChar32 kInvalid = U_SENTINEL;
constexpr UChar32 kLastCodePoint = 0x10FFFF;

// What becomes of a character that is not valid.
class ErrorPolicy {
 public:
  explicit ErrorPolicy(const Attrs& attrs)
      : strict_(attrs.String("errors") == "strict"),
        ignores_(attrs.String("errors") == "ignore"),
        replaces_controls_(attrs.Has("replace_control_characters") && attrs.Bool("replace_control_characters")) {
    const int64_t replacement = attrs.Int("replacement_char");
    if (replacement < 0 || replacement > kLastCodePoint) {
      throw InvalidArgument("replacement_char is ", replacement, ", but code points go from 0 to ", kLastCodePoint);
    }
    replacement_ = static_cast<UChar32>(replacement);
  }

  bool strict() const { return strict_; }
  bool ignores() const { return ignores_; }
  bool Rejects(UChar32 c) const { return c < (replaces_controls_ ? 0x20 : 0); }
  // The character to use in its place, or kInvalid for none.
  UChar32 Mend(UChar32 c) const { return !Rejects(c) ? c : ignores_ ? kInvalid : replacement_; }

 private:
  bool strict_;
  bool ignores_;
  bool replaces_controls_;
  UChar32 replacement_ = 0;
};

// Reads strings in one encoding. It serves one thread.
class Decoder {
 public:
  explicit Decoder(const std::string& encoding) : encoding_(encoding) {
    if (ucnv_compareNames(encoding.c_str(), "UTF-8") == 0) return;
    UErrorCode status = U_ZERO_ERROR;
    // ICU would take a name with a slash for the path of a table to load.
    if (encoding.find('/') == std::string::npos) converter_.adoptInstead(ucnv_open(encoding.c_str(), &status));
    if (converter_.isNull()) throw InvalidArgument("the encoding ", Quote(encoding), " is unknown");
    ucnv_setToUCallBack(converter_.getAlias(), NoteError, this, nullptr, nullptr, &status);
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  // Calls visit(character or kInvalid, offset of its first byte).
  template <class Visit>
  void ForEach(std::string_view text, const Visit& visit) {
    if (text.size() > INT32_MAX) throw InvalidArgument("a string of ", text.size(), " bytes is too long for ICU");
    const auto size = static_cast<int32_t>(text.size());
    if (converter_.isValid()) ucnv_reset(converter_.getAlias());
    for (int32_t at = 0; at < size;) {
      const int32_t start = at;
      UChar32 c = kInvalid;
      if (converter_.isValid()) {
        c = Convert(text, at);
      } else {
        U8_NEXT(text.data(), at, size, c);  // NOLINT(bugprone-inc-dec-in-conditions): inside ICU's macro.
      }
      visit(c, start);
    }
  }

  [[noreturn]] void Fail(std::string_view text, int64_t offset) const {
    throw InvalidArgument("byte ", offset, " of ", Quote(text), " starts no valid character of ", encoding_);
  }

 private:
  static void NoteError(const void* decoder, UConverterToUnicodeArgs* args, const char* bytes, int32_t size,
                        UConverterCallbackReason reason, UErrorCode* status) {
    if (reason <= UCNV_IRREGULAR) static_cast<const Decoder*>(decoder)->saw_error_ = true;
    UCNV_TO_U_CALLBACK_SUBSTITUTE(nullptr, args, bytes, size, reason, status);
  }

  UChar32 Convert(std::string_view text, int32_t& at) {
    const char* next = text.data() + at;
    UErrorCode status = U_ZERO_ERROR;
    const UChar32 c = ucnv_getNextUChar(converter_.getAlias(), &next, text.data() + text.size(), &status);
    at = static_cast<int32_t>(U_FAILURE(status) ? text.size() : next - text.data());
    return std::exchange(saw_error_, false) ? kInvalid : c;
  }

  const std::string& encoding_;
  mutable bool saw_error_ = false;
  icu::LocalUConverterPointer converter_;  // Null for UTF-8.
};

// Bytes per code unit.
int UnitSize(const Attrs& attrs) {
  const std::string& encoding = attrs.String("output_encoding");
  return encoding == "UTF-8" ? 1 : encoding == "UTF-16-BE" ? 2 : 4;
}

// Appends nothing for kInvalid.
void AppendCharacter(std::string& out, UChar32 c, int unit_size) {
  const auto append_unit = [&](UChar32 unit) {
    for (int byte = unit_size - 1; byte >= 0; --byte) out += static_cast<char>(unit >> 8 * byte);
  };
  if (c == kInvalid) return;
  if (unit_size == 1 && c >= 0x80) {
    std::array<char, U8_MAX_LENGTH> bytes{};
    size_t size = 0;
    U8_APPEND_UNSAFE(bytes, size, U_IS_SURROGATE(c) ? 0xFFFD : c);
    out.append(bytes.data(), size);
  } else if (unit_size == 2 && c > 0xFFFF) {
    append_unit(U16_LEAD(c));
    append_unit(U16_TRAIL(c));
  } else {
    append_unit(c);
  }
}

// Throws now if the encoding is unknown.
const std::string& InputEncoding(const Attrs& attrs) {
  const Decoder check(attrs.String("input_encoding"));
  return attrs.String("input_encoding");
}

void DecodeShape(ShapeContext& c) {
  c.SetOutputs({Dim()});
  c.SetOutput(0, {c.Input(0).num_elements() + 1});
}

Kernel MakeDecode(const KernelSetup& setup) {
  return [encoding = InputEncoding(setup.attrs()), policy = ErrorPolicy(setup.attrs())](RunContext& run) {
    const std::span<const std::string_view> texts = run.Input<std::string_view>(0);
    // Calls emit(string, place in its row, character, offset): once to count, and once to store.
    const auto decode = [&](const auto& emit) {
      ParallelFor(std::ssize(texts), CyclesPerString(texts, 4), [&](int64_t begin, int64_t end) {
        Decoder decoder(encoding);
        for (int64_t i = begin; i < end; ++i) {
          int64_t place = 0;
          decoder.ForEach(texts[i], [&](UChar32 c, int64_t offset) {
            if (c == kInvalid && policy.strict()) decoder.Fail(texts[i], offset);
            if (const UChar32 mended = policy.Mend(c); mended != kInvalid) emit(i, place++, mended, offset);
          });
        }
      });
    };
    const RowSplits rows = RowSplits::OfLengths(std::ssize(texts), [&](std::span<int64_t> counts) {
      decode([&](int64_t i, int64_t place, UChar32, int64_t) { counts[i] = place + 1; });
    });
    run.SetOutput(0, rows.ToTensor(run.output_type(0)));
    const std::span<int32_t> characters = run.AllocateOutput(1, {rows.total()}).values<int32_t>();
    int64_t* offsets = run.num_outputs() > 2 ? run.AllocateOutput(2, {rows.total()}).values<int64_t>().data() : nullptr;
    decode([&](int64_t i, int64_t place, UChar32 c, int64_t offset) {
      characters[rows[i] + place] = c;
      if (offsets != nullptr) offsets[rows[i] + place] = offset;
    });
  };
}

Kernel MakeTranscode(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  return [encoding = InputEncoding(attrs), policy = ErrorPolicy(attrs), unit_size = UnitSize(attrs)](RunContext& run) {
    const std::span<const std::string_view> texts = run.Input<std::string_view>(0);
    ParallelFor(std::ssize(texts), CyclesPerString(texts, 8), [&](int64_t begin, int64_t end) {
      Decoder decoder(encoding);
      StringWriter writer(run.Output(0));
      std::string buffer;
      for (int64_t i = begin; i < end; ++i, buffer.clear()) {
        decoder.ForEach(texts[i], [&](UChar32 c, int64_t offset) {
          if (policy.Rejects(c) && policy.strict()) decoder.Fail(texts[i], offset);
          AppendCharacter(buffer, policy.Mend(c), unit_size);
        });
        writer.Set(i, buffer);
      }
    });
  };
}

void EncodeShape(ShapeContext& c) {
  c.InputOfRank(0, 1);
  c.SetOutput(0, {c.InputOfRank(1, 1)[0] - 1});
}

Kernel MakeEncode(const KernelSetup& setup) {
  return [policy = ErrorPolicy(setup.attrs()), unit_size = UnitSize(setup.attrs())](RunContext& run) {
    const std::span<const int32_t> characters = run.Input<int32_t>(0);
    const RowSplits rows(run.Input(1), std::ssize(characters));
    WriteStrings(run.Output(0), 20 + 8 * rows.MeanLength(), [&](int64_t row, std::string& buffer) {
      for (int64_t i = rows[row], end = rows[row + 1]; i < end; ++i) {
        UChar32 c = characters[i];
        if (!U_IS_UNICODE_CHAR(c)) {
          if (policy.strict()) throw InvalidArgument(c, " is not the code point of a character");
          // Ignoring errors drops only what is no code point at all. It keeps noncharacters and joins surrogates.
          if (!policy.ignores() || c < 0 || c > kLastCodePoint) {
            c = policy.Mend(kInvalid);
          } else if (U_IS_LEAD(c) && i + 1 < end && U_IS_TRAIL(characters[i + 1])) {
            c = U16_GET_SUPPLEMENTARY(c, characters[++i]);
          }
        }
        AppendCharacter(buffer, c, unit_size);
      }
      return std::string_view(buffer);
    });
  };
}

void UnicodeScript(RunContext& run) {
  std::ranges::transform(run.Input<int32_t>(0), run.Output<int32_t>(0).begin(), [](UChar32 c) {
    UErrorCode status = U_ZERO_ERROR;
    return uscript_getScript(c, &status);
  });
}

constexpr std::array kOps = {
    OpDef{.name = "UnicodeDecode",
          .summary = "The code points of each string, as a ragged matrix.",
          .signature = "(input: string) -> (row_splits: Tsplits, char_values: int32)",
          .attrs = "input_encoding: string; errors: {'strict', 'replace', 'ignore'} = 'replace'; replacement_char: int "
                   "= 65533; replace_control_characters: bool = false; Tsplits: {int32, int64} = int64",
          .traits = Trait::kPure,
          .shape = DecodeShape,
          .kernel = MakeDecode},
    OpDef{.name = "UnicodeDecodeWithOffsets",
          .summary = "UnicodeDecode that also says at which byte each character starts.",
          .signature = "(input: string) -> (row_splits: Tsplits, char_values: int32, char_to_byte_starts: int64)",
          .attrs = "input_encoding: string; errors: {'strict', 'replace', 'ignore'} = 'replace'; replacement_char: int "
                   "= 65533; replace_control_characters: bool = false; Tsplits: {int32, int64} = int64",
          .traits = Trait::kPure,
          .shape = DecodeShape,
          .kernel = MakeDecode},
    OpDef{.name = "UnicodeEncode",
          .summary = "Each row of a ragged matrix of code points as a string.",
          .signature = "(input_values: int32, input_splits: Tsplits) -> (output: string)",
          .attrs = "errors: {'ignore', 'replace', 'strict'} = 'replace'; output_encoding: {'UTF-8', 'UTF-16-BE', "
                   "'UTF-32-BE'}; replacement_char: int = 65533; Tsplits: {int32, int64} = int64",
          .traits = Trait::kPure,
          .shape = EncodeShape,
          .kernel = MakeEncode},
    OpDef{
        .name = "UnicodeTranscode",
        .summary = "Each string in another encoding.",
        .signature = "(input: string) -> (output: string)",
        .attrs =
            "input_encoding: string; output_encoding: {'UTF-8', 'UTF-16-BE', 'UTF-32-BE'}; errors: {'strict', "
            "'replace', 'ignore'} = 'replace'; replacement_char: int = 65533; replace_control_characters: bool = false",
        .traits = Trait::kPure | Trait::kRowWise,
        .shape = UnchangedShape,
        .kernel = MakeTranscode},
    OpDef{.name = "UnicodeScript",
          .summary = "ICU's number for the script of each code point, or -1.",
          .signature = "(input: int32) -> (output: int32)",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = Plain<UnicodeScript>},
};

}  // namespace

OpTable UnicodeOps() { return kOps; }

}  // namespace headrace

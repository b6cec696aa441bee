#include <re2/re2.h>

#include <memory>

#include "headrace/ops/strings/string_map.h"

namespace headrace {
namespace {

constexpr double kCyclesPerMatchedByte = 20;

std::shared_ptr<const RE2> Compile(std::string_view pattern) {
  auto regex = std::make_shared<const RE2>(pattern, RE2::Quiet);
  if (!regex->ok()) throw InvalidArgument(Quote(pattern), " is no regular expression: ", regex->error());
  return regex;
}

// Whether the pattern is one pair of brackets or a shorthand such as \s, and so matches one character wherever it is.
bool IsCharacterClass(std::string_view pattern) {
  if (pattern.size() == 2 && pattern[0] == '\\') return std::string_view("dDsSwW").find(pattern[1]) != pattern.npos;
  if (!pattern.starts_with('[')) return false;
  const size_t first = pattern.starts_with("[^") ? 2 : 1;
  for (size_t i = first; i < pattern.size(); ++i) {
    if (pattern[i] == '\\') {
      ++i;
    } else if (pattern.substr(i).starts_with("[:")) {
      if (const size_t end = pattern.find(":]", i + 2); end != pattern.npos) i = end + 1;
    } else if (pattern[i] == ']' && i > first) {
      return i + 1 == pattern.size();
    }
  }
  return false;
}

class Replacer {
 public:
  Replacer(std::string_view pattern, std::string_view rewrite, bool global)
      : regex_(Compile(pattern)), rewrite_(rewrite), global_(global) {
    by_table_ = global && IsCharacterClass(pattern) && rewrite.find('\\') == std::string_view::npos;
    if (!by_table_) return;
    for (int byte = 0; byte < 0x80; ++byte) is_kept_[byte] = !RE2::FullMatch(std::string(1, byte), *regex_);
    std::fill(is_kept_.begin() + 0x80, is_kept_.end(), true);
    std::string lowest;
    std::string highest;
    matches_only_ascii_ = regex_->PossibleMatchRange(&lowest, &highest, 4) && IsAscii(highest);
  }

  void Run(RunContext& run) const {
    MapStrings(run, by_table_ ? 2 : kCyclesPerMatchedByte, [&](std::string_view text, std::string& buffer) {
      if (by_table_ && (matches_only_ascii_ || IsAscii(text))) return ReplaceBytes(text, buffer);
      buffer = text;
      if (global_) {
        RE2::GlobalReplace(&buffer, *regex_, rewrite_);
      } else {
        RE2::Replace(&buffer, *regex_, rewrite_);
      }
      return std::string_view(buffer);
    });
  }

 private:
  std::string_view ReplaceBytes(std::string_view text, std::string& buffer) const {
    if (!rewrite_.empty()) {
      for (const char byte : text) is_kept_[static_cast<uint8_t>(byte)] ? buffer += byte : buffer += rewrite_;
      return buffer;
    }
    buffer.resize(text.size());
    char* out = buffer.data();
#pragma GCC unroll 4
    for (const char byte : text) {
      *out = byte;
      out += static_cast<int>(is_kept_[static_cast<uint8_t>(byte)]);
    }
    return {buffer.data(), out};
  }

  std::shared_ptr<const RE2> regex_;
  std::string rewrite_;
  bool global_;
  // A character class, such as the punctuation that TextVectorization strips, needs no search.
  bool by_table_ = false;
  bool matches_only_ascii_ = false;
  std::array<bool, 256> is_kept_{};
};

void MatchEach(RunContext& run, const RE2& regex) {
  MapStringsTo<bool>(run, kCyclesPerMatchedByte, [&](std::string_view text) { return RE2::FullMatch(text, regex); });
}

Kernel ReplaceKernel(const Replacer& replacer) {
  return [replacer](RunContext& run) { replacer.Run(run); };
}

Kernel MatchKernel(std::string_view pattern) {
  return [regex = Compile(pattern)](RunContext& run) { MatchEach(run, *regex); };
}

void RegexShape(ShapeContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i) c.InputOfRank(i, 0);
  UnchangedShape(c);
}

std::string_view TextOf(const Tensor& scalar) { return scalar.scalar<std::string_view>(); }

Kernel MakeStaticRegexReplace(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  return ReplaceKernel(Replacer(attrs.String("pattern"), attrs.String("rewrite"), attrs.Bool("replace_global")));
}

Kernel MakeRegexReplace(const KernelSetup& setup) {
  const bool global = setup.attrs().Bool("replace_global");
  if (setup.Constant(1) != nullptr && setup.Constant(2) != nullptr) {
    return ReplaceKernel(Replacer(TextOf(*setup.Constant(1)), TextOf(*setup.Constant(2)), global));
  }
  return [global](RunContext& run) { Replacer(TextOf(run.Input(1)), TextOf(run.Input(2)), global).Run(run); };
}

Kernel MakeStaticRegexFullMatch(const KernelSetup& setup) { return MatchKernel(setup.attrs().String("pattern")); }

Kernel MakeRegexFullMatch(const KernelSetup& setup) {
  if (setup.Constant(1) != nullptr) return MatchKernel(TextOf(*setup.Constant(1)));
  return [](RunContext& run) { MatchEach(run, *Compile(TextOf(run.Input(1)))); };
}

constexpr std::array kOps = {
    OpDef{.name = "StaticRegexReplace",
          .summary = "Rewrites the matches of an RE2 pattern in each string.",
          .signature = "(input: string) -> (output: string)",
          .attrs = "pattern: string; rewrite: string; replace_global: bool = true",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeStaticRegexReplace},
    OpDef{.name = "RegexReplace",
          .summary = "StaticRegexReplace with the pattern and the rewrite as inputs.",
          .signature = "(input: string, pattern: string, rewrite: string) -> (output: string)",
          .attrs = "replace_global: bool = true",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = RegexShape,
          .kernel = MakeRegexReplace},
    OpDef{.name = "StaticRegexFullMatch",
          .summary = "Whether an RE2 pattern matches the whole of each string.",
          .signature = "(input: string) -> (output: bool)",
          .attrs = "pattern: string",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeStaticRegexFullMatch},
    OpDef{.name = "RegexFullMatch",
          .summary = "StaticRegexFullMatch with the pattern as an input.",
          .signature = "(input: string, pattern: string) -> (output: bool)",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = RegexShape,
          .kernel = MakeRegexFullMatch},
};

}  // namespace

OpTable RegexOps() { return kOps; }

}  // namespace headrace

#include "headrace/simd/csv_scan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "headrace/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/csv_scan.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

// Bit i says whether byte i of a block of 64 is of some kind.
using Bits = uint64_t;

#if HWY_TARGET == HWY_SCALAR
// Eight bytes at a time in a word: the top bits of its bytes, gathered by a multiplication.
template <class Test>
HWY_INLINE Bits TopBits(const char* block, const Test& test) {
  Bits bits = 0;
  for (int i = 0; i < 64; i += 8) {
    uint64_t word = 0;
    std::memcpy(&word, block + i, sizeof(word));
    bits |= ((test(word) & 0x8080808080808080U) * 0x0002040810204081U >> 56) << i;
  }
  return bits;
}

HWY_INLINE Bits Matches(const char* block, char byte) {
  constexpr uint64_t kLow = 0x7F7F7F7F7F7F7F7FU;
  const uint64_t pattern = 0x0101010101010101U * static_cast<uint8_t>(byte);
  return TopBits(block, [=](uint64_t word) { return ~((((word ^ pattern) & kLow) + kLow) | (word ^ pattern)); });
}

HWY_INLINE Bits Separators(const char* block, char delimiter) {
  return Matches(block, delimiter) | Matches(block, '\r') | Matches(block, '\n');
}

HWY_INLINE Bits NonAscii(const char* block) {
  return TopBits(block, [](uint64_t word) { return word; });
}
#else
constexpr hn::CappedTag<int8_t, 64> kBytes;

template <class Test>
HWY_INLINE Bits MaskBits(const char* block, const Test& test) {
  Bits bits = 0;
  for (size_t i = 0; i < 64; i += hn::Lanes(kBytes)) {
    // Exactly as wide as the mask, so that it stays in a register.
    hwy::UnsignedFromSize<hn::MaxLanes(kBytes) / 8> part = 0;
    hn::StoreMaskBits(kBytes, test(hn::LoadU(kBytes, reinterpret_cast<const int8_t*>(block) + i)),
                      reinterpret_cast<uint8_t*>(&part));
    bits |= Bits{part} << i;
  }
  return bits;
}

HWY_INLINE Bits Matches(const char* block, char byte) {
  return MaskBits(block, [=](auto bytes) HWY_ATTR { return hn::Eq(bytes, hn::Set(kBytes, byte)); });
}

HWY_INLINE Bits Separators(const char* block, char delimiter) {
  return MaskBits(block, [=](auto bytes) HWY_ATTR {
    const auto line_ends = hn::Or(hn::Eq(bytes, hn::Set(kBytes, '\r')), hn::Eq(bytes, hn::Set(kBytes, '\n')));
    return hn::Or(line_ends, hn::Eq(bytes, hn::Set(kBytes, delimiter)));
  });
}

HWY_INLINE Bits NonAscii(const char* block) {
  return MaskBits(block, [](auto bytes) HWY_ATTR { return hn::Lt(bytes, hn::Zero(kBytes)); });
}
#endif

// Bit i becomes the parity of bits 0 to i: set from an opening quote up to, not including, its closing one.
HWY_INLINE Bits PrefixParity(Bits bits) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  const hn::Full128<uint64_t> d;
  return hn::GetLane(hn::CLMulLower(hn::Set(d, bits), hn::Set(d, ~Bits{0})));
#else
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
#endif
}

// The bytes of a block that are among the next `size`.
HWY_INLINE Bits Present(size_t size) { return size >= 64 ? ~Bits{0} : (Bits{1} << size) - 1; }

// Follows quotes from one block to the next.
struct QuoteState {
  // Returns the bytes that are in quotes. A quote may open only after a separator or a quote, and close only before
  // one: two in a row are an escaped quote.
  HWY_INLINE Bits Advance(Bits quotes, Bits separators, Bits present) {
    const Bits edges = separators | quotes;
    const Bits quoted = PrefixParity(quotes) ^ inside;
    const Bits closing = quotes & ~quoted;
    irregular |= (quotes & quoted & ~(edges << 1 | after_edge)) | ((closing << 1 | after_closing) & ~edges & present);
    inside = static_cast<Bits>(static_cast<int64_t>(quoted) >> 63);
    after_closing = closing >> 63;
    after_edge = edges >> 63;
    return quoted;
  }

  // What the last byte of the previous block was, as bit 0, or for `inside` as all bits.
  Bits inside = 0;
  Bits after_edge = 1;
  Bits after_closing = 0;
  Bits irregular = 0;
};

// For each byte, the positions of its set bits.
alignas(32) constexpr auto kPositions = [] {
  std::array<std::array<uint32_t, 8>, 256> table{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    for (unsigned rest = byte, i = 0; rest != 0; rest &= rest - 1) table[byte][i++] = std::countr_zero(rest);
  }
  return table;
}();

// Up to this many fields in a block are found faster one by one.
constexpr int kSparseFields = 6;

// Writes more positions than there are, since a loop that ends at the last one would be mispredicted in most blocks.
HWY_INLINE void WritePositions(Bits bits, uint32_t base, uint32_t* out) {
  constexpr hn::CappedTag<uint32_t, 8> kWords;
  if constexpr (hn::MaxLanes(kWords) == 8) {
    if (std::popcount(bits) > kSparseFields) {
      auto bases = hn::Set(kWords, base);
#pragma GCC unroll 8
      for (int shift = 0; shift < 64; shift += 8) {
        const auto byte = static_cast<uint32_t>(bits >> shift & 0xFF);
        hn::StoreU(hn::Add(hn::Load(kWords, kPositions[byte].data()), bases), kWords, out);
        bases = hn::Add(bases, hn::Set(kWords, 8));
        out += std::popcount(byte);
      }
      return;
    }
  }
  do {
#pragma GCC unroll 6
    for (int i = 0; i < kSparseFields; ++i) {
      out[i] = base + std::countr_zero(bits);
      bits &= bits - 1;
    }
    out += kSparseFields;
  } while (bits != 0);
}

template <bool kWritesEnds>
void ScanBlocks(std::string_view text, CsvScan& result) {
  CsvScan scan = result;
  QuoteState state;
  Bits after_return = 0;
  Bits non_ascii = 0;
  bool any_quotes = false;
  for (size_t at = 0; at < text.size(); at += 64) {
    const char* block = text.data() + at;
    const Bits present = Present(text.size() - at);
    const Bits returns = Matches(block, '\r') & present;
    const Bits feeds = Matches(block, '\n') & present;
    const Bits delimiters = Matches(block, scan.delimiter) & present;
    const Bits quotes = scan.has_quotes ? Matches(block, '"') & present : 0;
    non_ascii |= NonAscii(block) & present;
    Bits line_ends = returns | (feeds & ~(returns << 1 | after_return));
    Bits separators = line_ends | delimiters;
    after_return = returns >> 63;
    scan.num_lines += std::popcount(line_ends);

    if ((quotes | state.inside | state.after_closing) != 0) {
      any_quotes = true;
      const Bits quoted = state.Advance(quotes, returns | feeds | delimiters, present);
      line_ends &= ~quoted;
      separators &= ~quoted;
    } else {
      state.after_edge = (returns | feeds | delimiters) >> 63;
    }
    if constexpr (!kWritesEnds) continue;
    WritePositions(separators, static_cast<uint32_t>(at), scan.field_ends + scan.num_fields);
    // The first is written even if there is none, for the same reason.
    uint32_t* record = scan.record_ends + scan.num_records;
    scan.num_records += std::popcount(line_ends);
    do {
      *record++ = static_cast<uint32_t>(scan.num_fields + std::popcount(separators & (line_ends ^ (line_ends - 1))));
      line_ends &= line_ends - 1;
    } while (line_ends != 0);
    scan.num_fields += std::popcount(separators);
  }
  scan.ends_in_quotes = state.inside != 0;
  scan.is_irregular = state.irregular != 0;
  scan.found_quotes = any_quotes;
  scan.is_ascii = non_ascii == 0;
  result = scan;
}

#if HWY_TARGET != HWY_SCALAR
// Up to eight characters in each lane, as the numbers that their four-digit halves spell.
template <class D>
HWY_INLINE auto SpellHalves(D d, hn::Vec<D> digits) {
  const hn::Repartition<uint16_t, D> d16;
  const hn::Repartition<uint32_t, D> d32;
  const auto pairs = hn::ShiftRight<8>(hn::Mul(hn::BitCast(d16, digits), hn::Set(d16, 1 + (10 << 8))));
  return hn::ShiftRight<16>(hn::Mul(hn::BitCast(d32, pairs), hn::Set(d32, 1 + (100 << 16))));
}

// Each word starts with `sizes` characters. Gives the number that they spell without their point, and the power of ten
// that it is to be divided by, which is 0 if they are no number.
template <bool kTakesPoint>
HWY_INLINE void SpellNumbers(const uint64_t* words, const uint64_t* sizes, uint32_t* wholes, uint32_t* scales) {
  const hn::ScalableTag<uint64_t> d;
  const hn::Repartition<uint8_t, decltype(d)> d8;
  const hn::Repartition<uint32_t, decltype(d)> d32;
  const auto zero = hn::Zero(d);
  const auto one = hn::Set(d, 1);
  const auto ones_place = hn::Set(d, uint64_t{1} << 56);
  std::array<hn::Vec<decltype(d32)>, 2> whole_halves;
  std::array<hn::Vec<decltype(d32)>, 2> scale_halves;
  for (size_t half = 0; half < 2; ++half) {
    const auto spare = hn::Sub(hn::Set(d, 8), hn::LoadU(d, sizes + half * hn::Lanes(d)));
    auto faults = hn::ShiftRight<3>(spare);
    // The first digit is the lowest byte, so shifting up drops what follows the number and pads it with leading zeros.
    auto digits = hn::Xor(hn::LoadU(d, words + half * hn::Lanes(d)), hn::Set(d, 0x3030303030303030U));
    digits = hn::Shl(digits, hn::ShiftLeft<3>(hn::And(spare, hn::Set(d, 7))));
    auto unit = ones_place;
    if constexpr (kTakesPoint) {
      const auto point = hn::BitCast(d, hn::VecFromMask(d8, hn::Eq(hn::BitCast(d8, digits), hn::Set(d8, '.' ^ '0'))));
      const auto mark = hn::And(point, hn::Set(d, 0x0101010101010101U));
      const auto has_none = hn::Eq(mark, zero);
      const auto before = hn::IfThenZeroElse(has_none, hn::Sub(mark, one));
      const auto is_alone = hn::VecFromMask(d, hn::Eq(spare, hn::Set(d, 7)));
      faults = hn::Or(faults, hn::And(mark, hn::Or(before, is_alone)));
      // The digits before the point move up into its place.
      digits = hn::Or(hn::AndNot(hn::Or(before, point), digits), hn::ShiftLeft<8>(hn::And(digits, before)));
      // A 1 in the point's place spells the divisor.
      unit = hn::IfThenElse(has_none, ones_place, mark);
    }
    faults = hn::Or(faults, hn::BitCast(d, hn::SaturatedSub(hn::BitCast(d8, digits), hn::Set(d8, 9))));
    whole_halves[half] = SpellHalves(d, digits);
    scale_halves[half] = SpellHalves(d, hn::IfThenElseZero(hn::Eq(faults, zero), unit));
  }
  const auto join = [&](const auto& halves, uint32_t* out) HWY_ATTR {
    const auto high = hn::Mul(hn::ConcatEven(d32, halves[1], halves[0]), hn::Set(d32, 10000));
    hn::StoreU(hn::Add(high, hn::ConcatOdd(d32, halves[1], halves[0])), d32, out);
  };
  join(whole_halves, wholes);
  join(scale_halves, scales);
}

template <class T, bool kMayBeQuoted>
Bits ParseNumbers(const CsvFields& fields, T* values) {
  constexpr int64_t kStep = hn::MaxLanes(hn::ScalableTag<uint32_t>());
  const int64_t count = fields.count;
  HWY_ALIGN std::array<uint64_t, kMostCsvFields> words;
  HWY_ALIGN std::array<uint64_t, kMostCsvFields> sizes;
  HWY_ALIGN std::array<int32_t, kMostCsvFields> is_negative;
  const uint32_t* end = fields.ends;
  const char* const text = fields.text;
  const int64_t stride = fields.stride;
  for (int64_t i = 0; i < count; ++i, end += stride) {
    uint32_t begin = end[-1] + 1;
    const uint32_t is_quoted = kMayBeQuoted && text[begin] == '"' ? 1 : 0;
    begin += is_quoted;
    is_negative[i] = text[begin] == '-' ? 1 : 0;
    begin += is_negative[i];
    std::memcpy(&words[i], text + begin, sizeof(uint64_t));
    sizes[i] = *end - is_quoted - begin;
  }
  for (int64_t i = count; i % kStep != 0; ++i) words[i] = sizes[i] = 0;

  HWY_ALIGN std::array<uint32_t, kMostCsvFields> wholes;
  HWY_ALIGN std::array<uint32_t, kMostCsvFields> scales;
  for (int64_t i = 0; i < count; i += kStep) {
    SpellNumbers<std::is_floating_point_v<T>>(&words[i], &sizes[i], &wholes[i], &scales[i]);
  }
  int32_t least_scale = 1;
  for (int64_t i = 0; i < count; ++i) {
    const auto whole = static_cast<int32_t>(wholes[i]);
    const auto scale = static_cast<int32_t>(scales[i]);
    least_scale = std::min(least_scale, scale);
    if constexpr (std::is_integral_v<T>) {
      values[i] = (whole ^ -is_negative[i]) + is_negative[i];
    } else {
      // With a point there are at most seven digits, so both operands are exact and the division rounds once.
      values[i] = static_cast<T>(whole) / static_cast<T>((scale ^ -is_negative[i]) + is_negative[i]);
    }
  }
  Bits left = 0;
  for (int64_t i = 0; least_scale == 0 && i < count; ++i) left |= Bits{scales[i] == 0} << i;
  return left;
}
#else
template <class T, bool kMayBeQuoted>
Bits ParseNumbers(const CsvFields& fields, T* /*values*/) {
  return ~Bits{0} >> (64 - fields.count);
}
#endif

// The quotes among the next `size` bytes, or among the next 64.
HWY_INLINE Bits QuotesIn(const char* text, size_t size) { return Matches(text, '"') & Present(size); }

}  // namespace

void Scan(std::string_view text, CsvScan& scan) {
  (scan.field_ends != nullptr ? ScanBlocks<true> : ScanBlocks<false>)(text, scan);
}

std::optional<bool> EndsQuoted(std::string_view text, char delimiter) {
  QuoteState state;
  const auto advance = [&](size_t at, Bits present) HWY_ATTR {
    state.Advance(Matches(text.data() + at, '"') & present, Separators(text.data() + at, delimiter), present);
  };
  size_t at = 0;
  for (; at + 64 <= text.size(); at += 64) advance(at, ~Bits{0});
  advance(at, Present(text.size() - at));
  if (state.irregular != 0) return std::nullopt;
  return state.inside != 0;
}

template <class T>
uint64_t ParseShort(const CsvFields& fields, T* values) {
  return fields.may_be_quoted ? ParseNumbers<T, true>(fields, values) : ParseNumbers<T, false>(fields, values);
}

uint64_t Strip(std::span<std::string_view> fields) {
  Bits escaped = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string_view field = fields[i];
    if (field.empty() || field[0] != '"') continue;
    const char* const text = field.data() + 1;
    const size_t size = field.size() - 2;
    fields[i] = {text, size};
    Bits quotes = QuotesIn(text, size);
    for (size_t at = 64; at < size; at += 64) quotes |= QuotesIn(text + at, size - at);
    escaped |= Bits{quotes != 0} << i;
  }
  return escaped;
}

size_t Unescape(std::string_view text, char* out) {
  char* const start = out;
  for (size_t at = 0; at < text.size();) {
    const size_t size = text.size() - at;
    const Bits quotes = QuotesIn(text.data() + at, size);
    std::memcpy(out, text.data() + at, 64);
    // The bytes up to the first quote stay, and that quote too, but not the one after it.
    const size_t kept = std::min<size_t>({static_cast<size_t>(std::countr_zero(quotes)) + 1, size, 64});
    out += kept;
    at += kept + (quotes != 0 ? 1 : 0);
  }
  return out - start;
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

void ScanCsv(std::string_view text, CsvScan& scan) { HEADRACE_FOR_CURRENT_ISA(Scan)(text, scan); }

std::optional<bool> EndsInQuotes(std::string_view text, char delimiter) {
  return HEADRACE_FOR_CURRENT_ISA(EndsQuoted)(text, delimiter);
}

template <class T>
uint64_t ParseShortFields(const CsvFields& fields, T* values) {
  return HEADRACE_FOR_CURRENT_ISA(ParseShort<T>)(fields, values);
}
template uint64_t ParseShortFields(const CsvFields&, float*);
template uint64_t ParseShortFields(const CsvFields&, double*);
template uint64_t ParseShortFields(const CsvFields&, int32_t*);
template uint64_t ParseShortFields(const CsvFields&, int64_t*);

uint64_t StripQuotes(std::span<std::string_view> fields) { return HEADRACE_FOR_CURRENT_ISA(Strip)(fields); }

size_t UnescapeQuotes(std::string_view text, char* out) { return HEADRACE_FOR_CURRENT_ISA(Unescape)(text, out); }

}  // namespace headrace::simd
#endif

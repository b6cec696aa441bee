#include "headrace/simd/csv_scan.h"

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

HWY_INLINE Bits NonAscii(const char* block) {
  return TopBits(block, [](uint64_t word) { return word; });
}
#else
constexpr hn::CappedTag<int8_t, 64> kBytes;

template <class Test>
HWY_INLINE Bits MaskBits(const char* block, const Test& test) {
  Bits bits = 0;
  for (size_t i = 0; i < 64; i += hn::Lanes(kBytes)) {
    Bits part = 0;
    hn::StoreMaskBits(kBytes, test(hn::LoadU(kBytes, reinterpret_cast<const int8_t*>(block) + i)),
                      reinterpret_cast<uint8_t*>(&part));
    bits |= part << i;
  }
  return bits;
}

HWY_INLINE Bits Matches(const char* block, char byte) {
  return MaskBits(block, [=](auto bytes) HWY_ATTR { return hn::Eq(bytes, hn::Set(kBytes, byte)); });
}

HWY_INLINE Bits NonAscii(const char* block) {
  return MaskBits(block, [](auto bytes) HWY_ATTR { return hn::Lt(bytes, hn::Zero(kBytes)); });
}
#endif

// Bit i becomes the parity of bits 0 to i: set from an opening quote up to, not including, its closing one.
HWY_INLINE Bits PrefixParity(Bits bits) {
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

// Writes eight positions at a time, whether or not there are that many, since a loop that ends at the last one would be
// mispredicted in most blocks.
HWY_INLINE void WritePositions(Bits bits, uint32_t base, uint32_t* out) {
  do {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      out[i] = base + std::countr_zero(bits);
      bits &= bits - 1;
    }
    out += 8;
  } while (bits != 0);
}

}  // namespace

void Scan(std::string_view text, CsvScan& result) {
  CsvScan scan = result;
  // What the last byte of the previous block was, as bit 0, or for `inside` as all bits.
  Bits inside = 0;
  Bits after_return = 0;
  Bits after_edge = 1;
  Bits after_closing = 0;
  Bits irregular = 0;
  Bits non_ascii = 0;
  for (size_t at = 0; at < text.size(); at += 64) {
    const char* block = text.data() + at;
    const Bits present = text.size() - at >= 64 ? ~Bits{0} : (Bits{1} << (text.size() - at)) - 1;
    const Bits returns = Matches(block, '\r') & present;
    const Bits feeds = Matches(block, '\n') & present;
    const Bits delimiters = Matches(block, scan.delimiter) & present;
    const Bits quotes = scan.has_quotes ? Matches(block, '"') & present : 0;
    non_ascii |= NonAscii(block) & present;
    Bits line_ends = returns | (feeds & ~(returns << 1 | after_return));
    Bits separators = line_ends | delimiters;
    after_return = returns >> 63;
    scan.num_lines += std::popcount(line_ends);

    // A quote may open only after one of these, and close only before one. Two in a row are an escaped quote.
    const Bits edges = returns | feeds | delimiters | quotes;
    if ((quotes | inside | after_closing) != 0) {
      const Bits quoted = PrefixParity(quotes) ^ inside;
      const Bits closing = quotes & ~quoted;
      irregular |= (quotes & quoted & ~(edges << 1 | after_edge)) | ((closing << 1 | after_closing) & ~edges & present);
      inside = static_cast<Bits>(static_cast<int64_t>(quoted) >> 63);
      after_closing = closing >> 63;
      line_ends &= ~quoted;
      separators &= ~quoted;
    }
    after_edge = edges >> 63;

    if (line_ends != 0) scan.last_line_end = static_cast<int64_t>(at) + 63 - std::countl_zero(line_ends);
    if (scan.field_ends == nullptr) continue;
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
  scan.ends_in_quotes = inside != 0;
  scan.is_irregular = irregular != 0;
  scan.is_ascii = non_ascii == 0;
  result = scan;
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

void ScanCsv(std::string_view text, CsvScan& scan) { HEADRACE_FOR_CURRENT_ISA(Scan)(text, scan); }

}  // namespace headrace::simd
#endif

#include <gtest/gtest.h>

#include <charconv>
#include <cstdlib>
#include <random>

#include "headrace/formats/csv/chunk_reader.h"
#include "headrace/formats/csv/numbers.h"
#include "headrace/formats/decompress.h"
#include "tests/each_isa.h"

namespace headrace {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::string RandomText(std::mt19937& random, std::string_view alphabet, size_t longest) {
  std::string text(random() % (longest + 1), ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

// With `loosely`, a quote inside a field that needs no quoting is written bare.
std::string Write(const Table& table, std::mt19937& random, bool loosely) {
  const std::string line_end = std::array{"\n", "\r\n", "\r"}[random() % 3];
  std::string text;
  for (const auto& record : table) {
    for (const std::string& field : record) {
      if (&field != record.data()) text += ',';
      const bool needs_quotes = field.find_first_of(loosely ? ",\r\n" : ",\r\n\"") != std::string::npos;
      if (!needs_quotes && !field.starts_with('"') && random() % 4 != 0) {
        text += field;
        continue;
      }
      text += '"';
      for (const char c : field) text.append(c == '"' ? 2 : 1, c);
      text += '"';
    }
    if (&record != &table.back() || text.ends_with(line_end) || text.empty() || random() % 2 == 0) text += line_end;
  }
  return text;
}

Table Read(const std::string& text, size_t chunk_bytes, int64_t& lines) {
  CsvChunkReader reader(SourceOfBytes(text));
  PaddedText chunk;
  CsvIndex index;
  StringHeap heap;
  Table table;
  while (reader.Next({}, chunk_bytes, chunk)) {
    index.Scan(chunk.view(), {});
    EXPECT_TRUE(index.bad_quotes().empty());
    lines += index.num_lines();
    for (int64_t record = 0; record < index.num_records(); ++record) {
      auto& fields = table.emplace_back();
      for (int64_t i = 0; i < index.num_fields(record); ++i) {
        const std::string_view field = index.Field(record, i);
        fields.emplace_back(field.starts_with('"') ? UnquoteField(field, heap) : field);
      }
    }
  }
  return table;
}

int64_t LinesByHand(const std::string& text) {
  int64_t lines = 0;
  for (size_t i = 0; i < text.size(); ++i) lines += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
  return lines;
}

TEST(CsvScanner, RandomTablesReadBackAtAnyChunkSize) {
  ForEachIsa([] {
    std::mt19937 random(1);
    for (int round = 0; round < 400; ++round) {
      Table table(1 + random() % 30);
      for (auto& record : table) {
        record.resize(1 + random() % 6);
        for (std::string& field : record) field = RandomText(random, round % 3 == 0 ? "abc1 " : "aaaab,\"\r\n\xC3", 12);
      }
      const std::string text = Write(table, random, round % 2 == 0);
      int64_t lines = 0;
      ASSERT_EQ(Read(text, 1 + random() % 300, lines), table) << text;
      ASSERT_EQ(lines, LinesByHand(text)) << text;
    }
  });
}

TEST(CsvScanner, ReportsTextAfterAClosingQuoteAndAQuoteLeftOpen) {
  PaddedText text;
  text.Assign("a,b\n1,\"x\"y\n\"open,2\n");
  CsvIndex index;
  index.Scan(text.view(), {});
  ASSERT_EQ(index.bad_quotes().size(), 2U);
  EXPECT_EQ(index.bad_quotes()[0].record, 1);
  EXPECT_EQ(index.bad_quotes()[0].field, 1);
  EXPECT_FALSE(index.bad_quotes()[0].is_unclosed);
  EXPECT_EQ(index.bad_quotes()[1].record, 2);
  EXPECT_TRUE(index.bad_quotes()[1].is_unclosed);
}

template <class T>
void ExpectShortNumbersExact() {
  std::mt19937 random(2);
  int accepted = 0;
  for (int round = 0; round < 100'000; ++round) {
    const std::string text = RandomText(random, "01234567890123456789012345678901234567..-e/:\xB5", 10);
    const std::string padded = text + "7.77777777";
    T fast = 0;
    T exact = 0;
    if (!ParseShortNumber(std::string_view(padded).substr(0, text.size()), fast)) continue;
    ++accepted;
    ASSERT_TRUE(ParseNumber(text, exact)) << text;
    ASSERT_TRUE(fast == exact && std::signbit(fast) == std::signbit(exact)) << text;
  }
  EXPECT_GT(accepted, 20'000);
}

TEST(CsvNumbers, TheShortPathAgreesWithTheGeneralOne) {
  ExpectShortNumbersExact<float>();
  ExpectShortNumbersExact<double>();
  ExpectShortNumbersExact<int32_t>();
}

TEST(Decompress, JoinedPiecesReadAsOneAndATruncatedOneIsDataLoss) {
  std::mt19937 random(3);
  std::string text(300'000, ' ');
  for (char& c : text) c = static_cast<char>(random());
  for (const Compression kind : {Compression::kGzip, Compression::kZstd}) {
    const std::string packed = Compress(text, kind) + Compress("", kind) + Compress("tail", kind);
    EXPECT_EQ(DecompressByMagic(SourceOfBytes(packed))->ReadAll(), text + "tail");
    for (const size_t size : {size_t{5}, packed.size() / 2, packed.size() - 1}) {
      try {
        DecompressByMagic(SourceOfBytes(packed.substr(0, size)))->ReadAll();
        ADD_FAILURE() << "no error at " << size;
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), Code::kDataLoss);
      }
    }
  }
}

}  // namespace
}  // namespace headrace

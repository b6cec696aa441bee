#include <bit>

#include "headrace/ops/sparse/sparse_tensor.h"
#include "headrace/ops/strings/string_map.h"

namespace headrace {
namespace {

class ByteSet {
 public:
  constexpr explicit ByteSet(std::string_view bytes) {
    for (const char byte : bytes) has_[static_cast<uint8_t>(byte)] = 1;
  }

  bool Has(char byte) const { return has_[static_cast<uint8_t>(byte)] != 0; }

  // Calls emit(word) for each run of bytes that are not in the set. Finding their edges in a mask of 64 bytes spares
  // the two mispredicted branches that each word would cost.
  template <class Emit>
  void ForEachWord(std::string_view text, const Emit& emit) const {
    const char* start = nullptr;
    for (size_t base = 0; base < text.size(); base += 64) {
      const uint64_t in_word = ~Mask(text.substr(base, 64));
      for (uint64_t edges = in_word ^ (in_word << 1 | (start != nullptr ? 1 : 0)); edges != 0; edges &= edges - 1) {
        const char* edge = text.data() + base + std::countr_zero(edges);
        if (start != nullptr) emit(std::string_view(start, edge));
        start = start == nullptr ? edge : nullptr;
      }
    }
    if (start != nullptr) emit(std::string_view(start, text.data() + text.size()));
  }

 private:
  // Bits past the end are set.
  uint64_t Mask(std::string_view block) const {
    uint64_t mask = ~uint64_t{0};
#pragma GCC unroll 8
    for (size_t i = block.size(); i > 0; --i) mask = mask * 2 + has_[static_cast<uint8_t>(block[i - 1])];
    return mask;
  }

  std::array<uint8_t, 256> has_{};
};

constexpr ByteSet kWhitespace(" \t\n\v\f\r");

// `split(text, emit)` runs twice on each string: to count its tokens, and to store them. They share the input's bytes.
template <class Split>
void SplitEach(RunContext& run, const Split& split) {
  const std::span<const std::string_view> texts = run.Input<std::string_view>(0);
  const double cycles = CyclesPerString(texts, 2);
  const RowSplits rows = RowSplits::OfLengths(std::ssize(texts), [&](std::span<int64_t> counts) {
    ParallelFor(std::ssize(texts), cycles, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        int64_t count = 0;
        split(texts[i], [&](std::string_view) { ++count; });
        counts[i] = count;
      }
    });
  });
  Tensor tokens(DataType::kString, {rows.total()});
  ParallelFor(std::ssize(texts), cycles, [&](int64_t begin, int64_t end) {
    std::string_view* next = tokens.values<std::string_view>().data() + rows[begin];
    for (int64_t i = begin; i < end; ++i) split(texts[i], [&](std::string_view token) { *next++ = token; });
  });
  tokens.Keep(run.Input(0));
  SetSparseOutput(run, LeftAligned(rows, std::move(tokens)));
}

void SplitShape(ShapeContext& c) {
  c.InputOfRank(0, 1);
  c.InputOfRank(1, 0);
  SetSparseOutput(c, {Dim(), 2});
}

// Any byte of the delimiter ends a token, and with no delimiter every byte is one. An empty string has no tokens.
Kernel MakeStringSplit(const KernelSetup& setup) {
  return [skip_empty = setup.attrs().Bool("skip_empty")](RunContext& run) {
    const std::string_view delimiter = run.Input(1).scalar<std::string_view>();
    const ByteSet delimiters(delimiter);
    SplitEach(run, [&](std::string_view text, const auto& emit) {
      if (delimiter.empty()) {
        for (size_t i = 0; i < text.size(); ++i) emit(text.substr(i, 1));
      } else if (skip_empty) {
        delimiters.ForEachWord(text, emit);
      } else if (!text.empty()) {
        for (size_t i = 0, start = 0; i <= text.size(); ++i) {
          if (i < text.size() && !delimiters.Has(text[i])) continue;
          emit(text.substr(start, i - start));
          start = i + 1;
        }
      }
    });
  };
}

// After `limit` splits the rest is a token, even if it is empty. A negative limit is none.
template <class Emit>
void SplitAtWhitespace(std::string_view text, int64_t limit, const Emit& emit) {
  if (limit < 0) return kWhitespace.ForEachWord(text, emit);
  const auto take_while = [&](bool is_space) {
    const auto end = std::ranges::find_if(text, [&](char byte) { return kWhitespace.Has(byte) != is_space; });
    const std::string_view taken(text.begin(), end);
    text.remove_prefix(taken.size());
    return taken;
  };
  if (limit > 0) take_while(true);
  for (; limit > 0; --limit) {
    if (text.empty()) return;
    emit(take_while(false));
    take_while(true);
  }
  emit(text);
}

Kernel MakeStringSplitV2(const KernelSetup& setup) {
  return [limit = setup.attrs().Int("maxsplit")](RunContext& run) {
    const std::string_view separator = run.Input(1).scalar<std::string_view>();
    SplitEach(run, [&](std::string_view text, const auto& emit) {
      if (separator.empty()) return SplitAtWhitespace(text, limit, emit);
      for (int64_t splits = 0; splits != limit; ++splits) {
        const size_t end = text.find(separator);
        if (end == std::string_view::npos) break;
        emit(text.substr(0, end));
        text.remove_prefix(end + separator.size());
      }
      emit(text);
    });
  };
}

constexpr std::array kOps = {
    OpDef{.name = "StringSplit",
          .summary = "Cuts strings into a sparse matrix of tokens at any of the delimiter's bytes.",
          .signature = "(input: string, delimiter: string) -> (indices: int64, values: string, shape: int64)",
          .attrs = "skip_empty: bool = true",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SplitShape,
          .kernel = MakeStringSplit},
    OpDef{.name = "StringSplitV2",
          .summary = "Cuts strings into a sparse matrix of tokens at a separator, or at runs of whitespace.",
          .signature = "(input: string, sep: string) -> (indices: int64, values: string, shape: int64)",
          .attrs = "maxsplit: int = -1",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SplitShape,
          .kernel = MakeStringSplitV2},
};

}  // namespace

OpTable StringSplitOps() { return kOps; }

}  // namespace headrace

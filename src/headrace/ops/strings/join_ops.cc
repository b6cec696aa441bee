#include "headrace/ops/array/transpose.h"
#include "headrace/ops/ragged/row_splits.h"
#include "headrace/ops/strings/string_map.h"
#include "headrace/tensor/string_writer.h"

namespace headrace {
namespace {

constexpr double kCyclesPerPart = 25;

// Scalars go with any shape.
void StringJoinShape(ShapeContext& c) {
  PartialShape shape;
  int scalars = 0;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.Input(i).rank() > 0) shape = c.SameShape(shape, c.Input(i), "the inputs that are not scalars");
    scalars += c.Input(i).rank() == 0 ? 1 : 0;
  }
  c.SetOutput(0, scalars == c.num_inputs() ? PartialShape::Scalar() : shape);
}

Kernel MakeStringJoin(const KernelSetup& setup) {
  return [separator = setup.attrs().String("separator")](RunContext& run) {
    WriteStrings(run.Output(0), kCyclesPerPart * run.num_inputs(), [&](int64_t i, std::string& buffer) {
      return JoinInto(buffer, run.num_inputs(), separator, [&](int64_t part) {
        const Tensor& input = *run.inputs()[part];
        return input.values<std::string_view>()[input.rank() == 0 ? 0 : i];
      });
    });
  };
}

// The axes that are kept, and then those that are joined. The one that is listed first changes fastest.
Ints JoinOrder(std::span<const int64_t> axes, int rank) {
  Ints joined;
  for (const int64_t given : axes) {
    if (given < -rank || given >= rank) throw OutOfRange("cannot join along axis ", given, " at rank ", rank);
    const int axis = NormalizeAxis(given, rank);
    if (std::ranges::count(joined, axis) > 0) throw InvalidArgument("the axes [", StrJoin(axes), "] name one twice");
    joined.insert(joined.begin(), axis);
  }
  Ints order;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(joined, axis) == 0) order.push_back(axis);
  }
  order.insert(order.end(), joined.begin(), joined.end());
  return order;
}

void ReduceJoinShape(ShapeContext& c) {
  const PartialShape input = c.Input(0);
  const std::optional<Ints> axes = c.InputInts(1);
  if (!input.has_rank() || !axes) return;
  const Ints order = JoinOrder(*axes, input.rank());
  const auto joined = std::span(order).last(axes->size());
  PartialShape output = PartialShape::Scalar();
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool is_joined = std::ranges::count(joined, axis) > 0;
    if (is_joined) c.MixesAlong(input[axis]);
    if (!is_joined || c.attrs().Bool("keep_dims")) output.Append(is_joined ? 1 : input[axis]);
  }
  c.SetOutput(0, output);
}

Kernel MakeReduceJoin(const KernelSetup& setup) {
  return [separator = setup.attrs().String("separator")](RunContext& run) {
    if (run.Output(0).size() == 0) return;
    const Ints order = JoinOrder(run.InputIndices(1).span(), run.Input(0).rank());
    const Tensor moved = std::ranges::is_sorted(order) ? Tensor() : Transpose(run.Input(0), order);
    const std::span<const std::string_view> parts = (moved.valid() ? moved : run.Input(0)).values<std::string_view>();
    const int64_t count = std::ssize(parts) / run.Output(0).size();
    WriteStrings(run.Output(0), kCyclesPerPart * count, [&](int64_t i, std::string& buffer) {
      return JoinInto(buffer, count, separator, [&](int64_t part) { return parts[i * count + part]; });
    });
  };
}

void SegmentJoinShape(ShapeContext& c) {
  const PartialShape ids = c.InputOfMinRank(1, 1);
  c.InputOfRank(2, 0);
  const PartialShape input = c.InputOfMinRank(0, ids.rank());
  if (!ids.has_rank() || !input.has_rank()) return;
  c.SameShape(input.Sub(0, ids.rank()), ids, "the inputs' first axes and the segment ids");
  c.SetOutput(0, PartialShape{c.InputScalar(2)} + input.From(ids.rank()));
}

// As in TensorFlow, empty strings at the start of a segment get no separator.
Kernel MakeSegmentJoin(const KernelSetup& setup) {
  return [separator = setup.attrs().String("separator")](RunContext& run) {
    Tensor& output = run.Output(0);
    const IndexView ids = run.InputIndices(1);
    bool sorted = true;
    const RowSplits segments = RowSplits::OfRowIds(ids.span(), 1, output.dim(0), &sorted);
    const Scratch<int64_t> places(ids.size());
    segments.PlaceByRow(ids.span(), 1, places);
    const Scratch<int64_t> rows(ids.size());
    for (int64_t i = 0; i < ids.size(); ++i) rows[places[i]] = i;
    const std::span<const std::string_view> parts = run.Input<std::string_view>(0);
    const int64_t width = output.shape().ProductFrom(1);
    WriteStrings(output, kCyclesPerPart * segments.MeanLength(), [&](int64_t i, std::string& buffer) {
      for (int64_t k = segments[i / width]; k < segments[i / width + 1]; ++k) {
        if (!buffer.empty()) buffer += separator;
        buffer += parts[rows[k] * width + i % width];
      }
      return std::string_view(buffer);
    });
  };
}

class NGrams {
 public:
  explicit NGrams(const Attrs& attrs)
      : separator_(attrs.String("separator")),
        left_pad_(attrs.String("left_pad")),
        right_pad_(attrs.String("right_pad")),
        widths_(attrs.Ints("ngram_widths")),
        pad_width_(attrs.Int("pad_width")),
        keeps_short_(attrs.Bool("preserve_short_sequences")) {
    constexpr int64_t kWidest = 1 << 20;
    if (pad_width_ > kWidest || std::ranges::any_of(widths_, [](int64_t n) { return n < 1 || n > kWidest; })) {
      throw InvalidArgument("the widths are [", StrJoin(widths_), "] and pad_width ", pad_width_,
                            ", but must be from 1 to ", kWidest);
    }
  }

  void operator()(RunContext& run) const {
    const std::span<const std::string_view> tokens = run.Input<std::string_view>(0);
    if (run.Input(1).size() == 0) return run.SetOutput(0, Tensor(DataType::kString, {0}));
    const RowSplits rows(run.Input(1), std::ssize(tokens));
    // With no tokens at all, TensorFlow does not even pad.
    const RowSplits grams = RowSplits::OfLengths(rows.rows(), [&](std::span<int64_t> counts) {
      for (int64_t row = 0; row < rows.rows() && !tokens.empty(); ++row) {
        ForEachWidth(rows.length(row), [&](int64_t, int64_t, int64_t count) { counts[row] += count; });
      }
    });
    run.SetOutput(1, grams.ToTensor(run.output_type(1)));
    Tensor& output = run.AllocateOutput(0, {grams.total()});
    if (grams.total() == 0) return;
    ParallelFor(rows.rows(), 2 * kCyclesPerPart * grams.MeanLength(), [&](int64_t begin, int64_t end) {
      StringWriter writer(output);
      std::string buffer;
      for (int64_t row = begin, next = grams[begin]; row < end; ++row) {
        const int64_t length = rows.length(row);
        const auto token = [&](int64_t i) -> std::string_view {
          return i < 0 ? left_pad_ : i < length ? tokens[rows[row] + i] : right_pad_;
        };
        ForEachWidth(length, [&](int64_t width, int64_t pad, int64_t count) {
          for (int64_t start = -pad; start < count - pad; ++start, buffer.clear()) {
            writer.Set(next++, JoinInto(buffer, width, separator_, [&](int64_t i) { return token(start + i); }));
          }
        });
      }
    });
  }

 private:
  // Calls visit(width, pads on each side, number of n-grams) for a row of this length.
  template <class Visit>
  void ForEachWidth(int64_t length, const Visit& visit) const {
    bool has_any = false;
    for (const int64_t width : widths_) {
      const int64_t pad = pad_width_ < 0 ? width - 1 : std::min(pad_width_, width - 1);
      if (length + 2 * pad < width) continue;
      visit(width, pad, length + 2 * pad - width + 1);
      has_any = true;
    }
    if (has_any || !keeps_short_ || length == 0) return;
    if (pad_width_ < 0) throw InvalidArgument("with no widths, keeping short sequences needs a pad_width of 0 or more");
    visit(length + 2 * pad_width_, pad_width_, 1);
  }

  std::string separator_;
  std::string left_pad_;
  std::string right_pad_;
  std::vector<int64_t> widths_;
  int64_t pad_width_;
  bool keeps_short_;
};

void NGramsShape(ShapeContext& c) {
  c.InputOfRank(0, 1);
  c.SetOutput(0, {Dim()});
  c.SetOutput(1, c.InputOfRank(1, 1));
}

Kernel MakeNGrams(const KernelSetup& setup) { return NGrams(setup.attrs()); }

constexpr std::array kOps = {
    OpDef{.name = "StringJoin",
          .summary = "Joins the strings at the same place in each input.",
          .signature = "(inputs: N*string) -> (output: string)",
          .attrs = "N: int >= 0; separator: string = ''",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = StringJoinShape,
          .kernel = MakeStringJoin},
    OpDef{.name = "ReduceJoin",
          .summary = "Joins strings along axes.",
          .signature = "(inputs: string, reduction_indices: int32) -> (output: string)",
          .attrs = "keep_dims: bool = false; separator: string = ''",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = ReduceJoinShape,
          .kernel = MakeReduceJoin},
    OpDef{.name = "UnsortedSegmentJoin",
          .summary = "Joins the strings that have the same segment id.",
          .signature = "(inputs: string, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: string)",
          .attrs = "separator: string = ''; Tindices: {int32, int64}; Tnumsegments: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = SegmentJoinShape,
          .kernel = MakeSegmentJoin},
    OpDef{.name = "StringNGrams",
          .summary = "Joins each run of n neighbours in the rows of a ragged matrix.",
          .signature = "(data: string, data_splits: Tsplits) -> (ngrams: string, ngrams_splits: Tsplits)",
          .attrs = "separator: string; ngram_widths: list(int) >= 0; left_pad: string; right_pad: string; pad_width: "
                   "int; preserve_short_sequences: bool; Tsplits: {int32, int64} = int64",
          .traits = Trait::kPure,
          .shape = NGramsShape,
          .kernel = MakeNGrams},
};

}  // namespace

OpTable JoinOps() { return kOps; }

}  // namespace headrace
